import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import {
  asOneStory,
  check,
  eventually,
  expectWhole,
  from,
  installQuorate,
  loseDisk,
  makeLeader,
  memberIds,
  NODES,
  onEach,
  quorate,
} from '../support/rig-operator.ts';
import { useRig } from '../support/rig.ts';

const rig = useRig({ bare: ['debian', 'rhel', 'external'] });
asOneStory();

const MANIFEST = '/etc/kubelet.d/etcd.yaml';
const UNSAFE = NODES.map((node) => `unsafe-bootstrap ${node}`);
const unitPids = () => onEach(['cp1', 'cp2'], 'pgrep -x etcd');

test('from any one host, the three layouts are one cluster', async () => {
  await rig.etcdctl('cp1', ['put', 'mark', 'kept']);
  for (const node of NODES) {
    const report = await check(from(node));
    // The package and the image are two releases of etcd.
    expect(report.found.filter((one) => one !== 'version-skew').toSorted()).toEqual(UNSAFE);
    expect(report.about('evidence-missing')).toBe('[]');
  }
});

test('a second cluster on two of the hosts is found, and told apart', async () => {
  const url = (node, port) => `http://${rig.address(node)}:${port}`;
  const hosts = ['cp1', 'cp2'];
  onTestFinished(async () => {
    await onEach(hosts, 'systemctl stop etcd-events; rm /etc/systemd/system/etcd-events.service');
  });
  for (const node of hosts) {
    const flags = [
      `--name ${node} --data-dir /var/lib/events`,
      `--listen-peer-urls ${url(node, 4380)} --initial-advertise-peer-urls ${url(node, 4380)}`,
      `--listen-client-urls ${url(node, 4379)} --advertise-client-urls ${url(node, 4379)}`,
      `--initial-cluster ${hosts.map((one) => `${one}=${url(one, 4380)}`).join()}`,
    ];
    await rig.exec(
      node,
      'cat >/etc/systemd/system/etcd-events.service; systemctl start etcd-events',
      { input: `[Service]\nExecStart=/usr/bin/etcd ${flags.join(' ')}\n` },
    );
  }
  const healthy = async () =>
    (await check(from('cp1'))).clusters.map(({ name, members }) => [
      name,
      members.filter((member) => member.healthy).map(({ host }) => host),
    ]);
  await eventually(healthy).toEqual([
    ['main', NODES],
    ['events', hosts],
  ]);
  const { stdout } = await quorate(['check', '--can-lose', 'cp2', ...from('cp1')], 2);
  expect(stdout).toMatch(/main can lose cp2.*\nevents cannot lose cp2/);
});

test('harden rolls back a pod whose etcd does not return', { tags: 'heavy' }, async () => {
  const manifest = () => rig.exec('cp3', `cat ${MANIFEST}`);
  const before = { pids: await unitPids(), manifest: await manifest() };
  // The member is cut off for exactly as long as its manifest has the edit.
  await rig.exec('cp3', 'cat >/root/saboteur; systemd-run --unit=saboteur sh /root/saboteur', {
    input: `until grep -qs state=existing /etc/kubelet.d*/etcd.yaml; do sleep 0.1; done
      echo 'table inet cut { chain in { type filter hook input priority 0
        tcp dport 2380 drop; tcp sport 2380 drop; }; }' | nft -f -
      until grep -qs state=new /etc/kubelet.d*/etcd.yaml; do sleep 0.1; done
      nft delete table inet cut`,
  });

  const { stdout } = await quorate(['harden', '--yes', ...from('cp1')], 4);
  expect(stdout).toMatch(/rolled\s+back/);
  await expectWhole();
  expect({ pids: await unitPids(), manifest: await manifest() }).toEqual(before);
});

test('harden restarts no unit', async () => {
  const before = await unitPids();
  await quorate(['harden', '--yes', ...from('cp1')]);
  expect((await check(from('cp1'))).about('unsafe-bootstrap')).toBe('[]');
  expect(await unitPids()).toEqual(before);
});

test.for([
  ["Debian's package", 'cp1', '/var/lib/etcd/default', 'etcd'],
  ["RHEL's files", 'cp2', '/var/lib/etcd/default.etcd', 'etcd'],
  ['an external etcd pod', 'cp3', '/var/lib/etcd', 'root'],
])('repair rejoins a lost disk under %s', async ([, node, dataDir, owner]) => {
  const other = node === 'cp1' ? 'cp2' : 'cp1';
  await makeLeader(other);
  const before = await memberIds(other);
  await loseDisk(node, dataDir);
  await eventually(async () => (await check(from(node))).found[0]).toBe(`member-data-lost ${node}`);

  await quorate(['repair', '--yes', ...from(node)]);
  await expectWhole();
  expect((await memberIds(other))[node]).not.toBe(before[node]);
  expect(await rig.etcdctl(node, ['get', 'mark', '--consistency=s'])).toBe('mark\nkept\n');
  expect(await rig.exec(node, `stat -c %U ${dataDir}/member`)).toBe(`${owner}\n`);
});

test('repair starts units that were stopped, with no quorum to ask', async () => {
  const before = await memberIds('cp1');
  await onEach(['cp1', 'cp2'], 'systemctl stop etcd');
  expect((await check(from('cp1'))).found[0]).toMatch(/^no-quorum/);
  await quorate(['repair', '--yes', ...from('cp1')]);
  await expectWhole();
  expect(await memberIds('cp1')).toEqual(before);
});

test("the daemon's own unit heals a lost disk over ssh, reloads, and leaves nothing behind", async () => {
  await installQuorate('cp1');
  const unit = readFileSync(join(import.meta.dirname, '../../contrib/systemd/quorate.service'));
  await rig.exec(
    'cp1',
    `cat >/etc/systemd/system/quorate.service
    mkdir -p /root/.ssh; cp ~ops/.ssh/id_ed25519 ~ops/.ssh/known_hosts /root/.ssh
    echo 'QUORATE_FLAGS=--ssh ops@cp1 --timeout 10s --heal --grace 5s' >/etc/default/quorate
    systemctl enable --now quorate`,
    { input: unit },
  );
  const journal = () => rig.exec('cp1', 'journalctl -u quorate -o cat');
  const get = (path) =>
    rig.exec(
      'cp1',
      `bash -c 'exec 3<>/dev/tcp/127.0.0.1/9379; printf "GET ${path} HTTP/1.0\\r\\n\\r\\n" >&3; cat <&3' || :`,
    );
  await eventually(() => get('/probe/main/cp2')).toMatch(/^HTTP\S+ 200/);

  await makeLeader('cp1');
  const before = await memberIds('cp1');
  await loseDisk('cp2', '/var/lib/etcd/default.etcd');
  await eventually(journal).toContain('"outcome":"done"');
  await expectWhole();
  expect((await memberIds('cp1')).cp2).not.toBe(before.cp2);

  await rig.exec('cp1', 'systemctl reload quorate; sudo quorate watch pause');
  await eventually(journal).toContain('"event":"reloaded"');
  await eventually(() => get('/metrics')).toContain('quorate_heal_paused{cluster="main"} 1');
  const stop = 'systemctl stop quorate; systemctl show -p Result -p NRestarts quorate | sort';
  expect(await rig.exec('cp1', stop)).toBe('NRestarts=0\nResult=success\n');
  await eventually(() => rig.exec('cp1', 'pgrep -ax ssh || :')).toBe('');
});
