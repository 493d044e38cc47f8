import { afterAll, describe, expect, test } from 'vitest';
import { connectHost } from '../../src/host/connect.ts';
import { findStrayParts } from '../../src/instance/data/stray-parts.ts';
import { instancesOn } from '../support/instances.ts';
import { useRig } from '../support/rig.ts';

const rig = useRig({ bare: ['debian', 'rhel', 'external'] });
const hosts = [];
afterAll(() => Promise.all(hosts.map((host) => host.close())));

async function hostOf(node, access = {}) {
  const host = await connectHost({ ...rig.access(node), ...access });
  hosts.push(host);
  return host;
}
const instancesOf = async (node, declared = {}, access = {}) =>
  instancesOn(await hostOf(node, access), declared);
const factsOn = async (...where) => (await instancesOf(...where))[0].facts();
const eventually = (ask) => expect.poll(ask, { timeout: 180_000, interval: 250 });
const pidOn = async (node) => Number(await rig.exec(node, 'pgrep -x etcd || true'));
const healthy = (node) => eventually(() => rig.etcdctl(node, ['endpoint', 'health'])).toBeDefined();

describe.for([
  ['cp1', "Debian's package", 'systemd', '/etc/default/etcd', '/var/lib/etcd/default'],
  ['cp2', "RHEL's files", 'systemd', '/etc/etcd/etcd.conf', '/var/lib/etcd/default.etcd'],
  ['cp3', 'a standalone kubelet', 'kubeadm', '/etc/kubelet.d/etcd.yaml', '/var/lib/etcd'],
])('%s, with %s', ([node, , layout, file, dataDir]) => {
  test('is found, whether or not its file is named', async () => {
    const instances = await instancesOf(node);
    expect(instances.map(({ cluster }) => cluster)).toEqual(['main']);
    const expected = {
      layout,
      hostname: node,
      addresses: expect.arrayContaining([rig.address(node)]),
      privileged: true,
      config: { kind: 'read', settings: { name: node }, problems: [], unresolved: [] },
      process: { kind: 'running', pid: await pidOn(node), settings: { name: node } },
      supervisor: { armed: true, controllable: true },
      dataDir,
    };
    expect(await instances[0].facts()).toMatchObject(expected);
    expect(await factsOn(node, { config: file })).toMatchObject(expected);
    expect((await (await instances[0].credentials()).client[0].withKey()).key).toBeDefined();
    const unprivileged = await factsOn(node, {}, { sudo: false });
    expect(unprivileged).toMatchObject({ layout, process: { pid: expected.process.pid } });
  });

  test('stops, runs tools, says why it will not start, and starts', async () => {
    const state = () => rig.exec(node, `stat -c '%U %a' ${file}; cat ${file}`);
    const before = await state();
    const [instance] = await instancesOf(node);
    await instance.stop();
    await eventually(() => pidOn(node)).toBe(0);
    const [later] = await instancesOf(node);
    const stopped = { layout, process: { kind: 'none' }, supervisor: { armed: false } };
    expect(await later.facts()).toMatchObject(stopped);
    const status = ['snapshot', 'status', '-w', 'json', `${dataDir}/member/snap/db`];
    const result = await later.runTool('etcdutl', status, {
      folders: [dataDir],
      timeoutMs: 60_000,
    });
    expect(JSON.parse(result.stdout.toString()).totalSize).toBeGreaterThan(0);

    const taken = `https://${rig.address(node)}:2380`;
    await later.configure({ 'listen-client-urls': taken });
    await later.start();
    await eventually(async () => (await later.facts()).lastWords?.line).toMatch(/already in use/);
    const urls = `https://127.0.0.1:2379,https://${rig.address(node)}:2379`;
    await later.configure({ 'listen-client-urls': urls });
    await later.start();
    await healthy(node);
    expect(await state()).toBe(before);
  });
});

test('a tool that runs out of time leaves no container', async () => {
  const [instance] = await instancesOf('cp3');
  const urls = ['listen-client', 'advertise-client', 'listen-peer'].map(
    (flag, i) => `--${flag}-urls=http://127.0.0.1:${i < 2 ? 3379 : 3380}`,
  );
  const running = instance.runTool('etcd', urls, { folders: [], timeoutMs: 5000 });
  await expect(running).rejects.toMatchObject({ fault: 'timeout' });
  expect(await rig.exec('cp3', 'ctr -n k8s.io containers ls -q')).not.toContain('quorate');
  expect((await rig.exec('cp3', 'pgrep -cx etcd')).trim()).toBe('1');
});

test('each etcd of a host is an instance, and a helper unit is none', async () => {
  const flags = (name, port) =>
    `--data-dir /var/lib/etcd-${name} --listen-peer-urls http://127.0.0.1:${port + 1} ` +
    `--listen-client-urls http://127.0.0.1:${port} --advertise-client-urls http://127.0.0.1:${port}`;
  await rig.exec(
    'cp1',
    `cd /etc/systemd/system
    printf '%s\\n' [Service] 'ExecStart=/usr/bin/etcd ${flags('%i', 4001)}' >etcd@.service
    printf '%s\\n' [Service] 'ExecStart=/usr/bin/etcdctl snapshot save /x' >etcd-backup.service
    systemctl daemon-reload
    systemctl start etcd@events
    systemd-run --unit=by-hand /usr/bin/etcd ${flags('loose', 5001)}`,
  );
  const clusters = async () => (await instancesOf('cp1')).map(({ cluster }) => cluster);
  await eventually(clusters).toEqual(['main', 'events', 'port-5001']);
  const [, events, loose] = await instancesOf('cp1');
  expect(await loose.facts()).toMatchObject({
    config: { kind: 'absent' },
    process: { kind: 'running' },
    supervisor: { controllable: false },
    dataDir: '/var/lib/etcd-loose',
  });

  await events.stop();
  const [, stopped] = await instancesOf('cp1');
  expect(await stopped.facts()).toMatchObject({
    process: { kind: 'none' },
    dataDir: '/var/lib/etcd-events',
  });
  await stopped.configure({ name: 'renamed' });
  await events.start();
  await eventually(() => rig.exec('cp1', 'pgrep -ax etcd')).toMatch(/name[= ]renamed/);
  await rig.exec('cp1', 'systemctl stop by-hand etcd@events');
});

test("another user's etcd that may be this one is unknown, not absent", async () => {
  const declare = async (port) => {
    const settings = `ETCD_DATA_DIR=/srv/etcd\\nETCD_LISTEN_PEER_URLS=https://127.0.0.1:${port}\\n`;
    await rig.exec('cp2', `printf '${settings}' >/home/ops/etcd.env`);
    return (await factsOn('cp2', { config: '/home/ops/etcd.env' }, { sudo: false })).process.kind;
  };
  expect([await declare(2380), await declare(2390)]).toEqual(['unknown', 'none']);
});

test('a volume in fstab is missing until it is mounted, also behind a link', async () => {
  await rig.exec(
    'cp2',
    `systemctl stop etcd
    mv /var/lib/etcd /var/lib/elsewhere
    ln -s /mnt/disk/etcd /var/lib/etcd
    mkdir /mnt/disk
    echo 'tmpfs /mnt/disk tmpfs size=1m' >>/etc/fstab`,
  );
  const volume = { path: '/mnt/disk', declaredBy: '/etc/fstab' };
  expect((await factsOn('cp2')).volume).toEqual({ ...volume, mounted: false });
  await rig.exec('cp2', 'mount /mnt/disk');
  expect(await factsOn('cp2')).toMatchObject({
    volume: { ...volume, mounted: true },
    freeBytes: 1 << 20,
  });
});

test('the newest backups that installers left are found, for their data folder alone', async () => {
  const upgrade = (day) => `/etc/kubernetes/tmp/kubeadm-backup-etcd-2026-01-0${day}-10-00-00/etcd`;
  const playbook = (day) => `/var/backups/etcd-2026-01-0${day}_10:00:00`;
  const found = async (node) => {
    for (const day of [1, 2])
      await rig.exec(
        node,
        `mkdir -p ${upgrade(day)}/member/snap ${upgrade(day)}/member/wal ${playbook(day)}
        touch ${upgrade(day)}/member/snap/db ${playbook(day)}/snapshot.db`,
      );
    return findStrayParts(await hostOf(node), await factsOn(node));
  };
  expect(await found('cp3')).toEqual([
    { wal: `${upgrade(2)}/member/wal`, database: `${upgrade(2)}/member/snap/db` },
    { database: `${playbook(2)}/snapshot.db` },
  ]);
  expect(await found('cp1')).toEqual([]);
});

test('an edit on a full disk leaves the old file whole', async () => {
  await rig.exec(
    'cp2',
    `mkdir /mnt/full
    mount -t tmpfs -o size=64k tmpfs /mnt/full
    cp /etc/etcd/etcd.conf /mnt/full/
    cat /dev/zero >/mnt/full/filler || true`,
  );
  const [instance] = await instancesOf('cp2', { config: '/mnt/full/etcd.conf' });
  await expect(instance.configure({ name: 'new' })).rejects.toThrow('No space left');
  const left = await rig.exec('cp2', 'cd /mnt/full; cmp etcd.conf /etc/etcd/etcd.conf; ls -A');
  expect(left).toBe('etcd.conf\nfiller\n');
});

test('a machine is vacant only when its data has gone as well', async () => {
  const [instance] = await instancesOf('cp3');
  await rig.exec('cp3', 'rm /etc/kubelet.d/etcd.yaml');
  await eventually(() => instance.facts()).toMatchObject({
    layout: 'none',
    traces: ['etcd data in /var/lib/etcd'],
  });
  await rig.exec('cp3', 'rm -r /var/lib/etcd/member');
  const vacant = { layout: 'none', process: { kind: 'none' }, traces: [], kubernetesNode: true };
  expect(await factsOn('cp3')).toMatchObject(vacant);
});
