import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { KopsEstate, manifestOf, volumeOf, whyNoEstate, ZONES } from '../kops/estate.ts';
import { asOneStory } from '../support/rig-operator.ts';

let kops: KopsEstate;
const obstacle = whyNoEstate();
if (obstacle) beforeEach(({ skip }) => skip(obstacle));
else {
  beforeAll(async () => {
    kops = new KopsEstate();
    await kops.up();
    for (const cluster of ['main', 'events', 'cilium'] as const)
      await kops.etcdctl(cluster, 'a', `put mark ${cluster}`);
  });
  afterAll(() => kops.down());
}
asOneStory();

/** By cluster, each finding as its code and host. */
async function findings(args: string[] = [], zone = 'a') {
  const { clusters } = (await kops.quorate(['check', '--json', ...args], zone)).json();
  return Object.fromEntries(
    clusters.map((cluster) => [
      cluster.name,
      cluster.findings.map(({ code, host = '' }) => `${code} ${host}`.trim()),
    ]),
  );
}

async function expectRejoined(cluster, zone: string, name: string, before: Record<string, string>) {
  const after = await kops.memberIds(cluster, zone);
  expect(after).toEqual({ ...before, [name]: expect.not.stringMatching(before[name]!) });
  const status = await kops.etcdctl(cluster, zone, 'endpoint status');
  expect(BigInt(`0x${status.split(', ')[1]}`)).toBe(BigInt(`0x${after[name]}`));
  expect(await kops.etcdctl(cluster, zone, 'get mark --consistency=s')).toBe(`mark\n${cluster}\n`);
}

const etcdPids = (zone: string) => kops.on(zone, 'pgrep -x etcd');

test('from one host, all three clusters are found healthy, with nothing to harden', async () => {
  expect(await findings()).toEqual({ main: [], events: [], cilium: [] });
  const { code, stdout } = await kops.quorate(['harden', '--yes', '--cluster', 'main']);
  expect(stdout).toMatch(/Nothing to do\. etcd-manager starts no etcd on an empty volume/);
  expect(code).toBe(0);
});

test('the false join is found in that cluster alone, and repaired without a restart', async () => {
  const before = await kops.memberIds('cilium', 'a');
  await kops.whileStopped('cilium', 'b', `rm -r ${volumeOf('cilium', 'b')}/*`);
  const found = ['member-data-lost', 'wrong-responder', 'false-healthy'];
  // From the very host, whose blank volume has no certificate and no member list.
  expect(await findings([], 'b')).toEqual({
    main: [],
    events: [],
    cilium: found.map((code) => `${code} etcd-cilium-b`),
  });
  const [alone] = (await kops.quorateOn('b', ['check', '--cluster', 'cilium'])).clusters;
  expect(alone).toMatchObject({ hasQuorum: true, votersUp: 2 });
  expect(alone.findings.slice(0, 3).map(({ code }) => code)).toEqual(found);
  const gate = (await kops.quorate(['check', '--can-lose', 'etcd-a', '--json'])).json();
  expect(gate.clusters.filter(({ safe }) => !safe)).toMatchObject([{ cluster: 'cilium' }]);

  const bystanders = await Promise.all(['a', 'c'].map(etcdPids));
  const { clusters, outcome } = (await kops.quorate(['repair', '--yes', '--json'])).json();
  expect(outcome).toBe('done');
  const steps = clusters.flatMap((one) => one.steps ?? []).map(({ step }) => step.kind);
  expect(steps).toEqual(['snapshot', 'remove', 'admit', 'verify']);
  await expectRejoined('cilium', 'b', 'etcd-cilium-b', before);
  expect(await Promise.all(['a', 'c'].map(etcdPids))).toEqual(bystanders);
});

test('a rejoin sets state and data aside, and one that was cut short is resumed', async () => {
  const before = await kops.memberIds('events', 'a');
  const volume = volumeOf('events', 'c');
  await kops.whileStopped('events', 'c', `truncate -s 100 ${volume}/data/*/member/wal/*.wal`);
  const rejoin = ['member', 'rejoin', 'etcd-events-c', '--cluster', 'events', '--yes'];
  const cut = await kops.quorate(rejoin, 'a', /set aside the data/);
  expect(cut.code).not.toBe(0);
  const { code, stdout } = await kops.quorate(rejoin, 'c');
  expect(stdout).toContain('Resuming');
  expect(code).toBe(0);
  await expectRejoined('events', 'c', 'etcd-events-c', before);
  expect(await kops.on('c', `ls ${volume}/data/*.quorate-aside-*`)).toBe('member\nstate\n');
});

test('a parked manager is started from its own host, which then has no hosts file', async () => {
  const before = await kops.memberIds('main', 'a');
  const parking = '/etc/kubernetes/manifests.parked-by-quorate';
  await kops.on('c', `mkdir -p ${parking}; mv ${manifestOf('main')} ${parking}`);
  await expect.poll(() => etcdPids('c'), { timeout: 30_000 }).toMatch(/^\d+\n\d+\n$/);
  expect(await findings(['--cluster', 'main'], 'c')).toEqual({ main: ['member-down etcd-c'] });
  expect((await kops.quorate(['repair', '--cluster', 'main', '--yes'], 'c')).code).toBe(0);
  expect(await kops.memberIds('main', 'c')).toEqual(before);
});

test('a quarantine is reported, and nothing is changed during it', async () => {
  await kops.whileStopped('events', 'a', `printf ' \\001' >>${volumeOf('events', 'a')}/state`);
  await kops.serves('events', 'a', 3995);
  expect(await findings(['--cluster', 'events'], 'b')).toEqual({ events: ['member-quarantined'] });
  const args = ['member', 'rejoin', 'etcd-events-b', '--cluster', 'events', '--yes', '--json'];
  expect((await kops.quorate(args)).json()).toMatchObject({
    outcome: 'refused',
    reason: expect.stringContaining('quarantine'),
  });
});

test("on lost quorum, the survivor's last write is in a backup of the store's format", async () => {
  await kops.etcdctl('cilium', 'a', 'put last written-just-before');
  for (const zone of ZONES.slice(1))
    await kops.whileStopped('cilium', zone, `rm -r ${volumeOf('cilium', zone)}/*`);
  const store = join(kops.store, 'cilium');
  const running = await etcdPids('a');
  const args = ['recover', '--cluster', 'cilium', '--yes', '--snapshot-to', store, '--json'];
  const { code, json } = await kops.quorate(args, 'b');
  expect(json()).toMatchObject({ outcome: 'stopped' });
  expect(code).toBe(4);
  expect(await etcdPids('a')).toBe(running);

  const [name = ''] = readdirSync(store).filter((one) => one !== 'control');
  expect(json().clusters[0].sequel[0].command).toBe(
    `etcd-manager-ctl --backup-store=file://${store} restore-backup ${name}`,
  );
  expect(JSON.parse(readFileSync(join(store, name, '_etcd_backup.meta'), 'utf8'))).toEqual({
    etcdVersion: kops.bin.split('etcd-v').at(-1),
    timestamp: String(Date.parse(name.slice(0, 20)) / 1000),
    clusterSpec: { memberCount: 3, etcdVersion: kops.bin.split('etcd-v').at(-1) },
  });
  const snapshot = join(kops.home, 'snapshot.db');
  writeFileSync(snapshot, gunzipSync(readFileSync(join(store, name, 'etcd.backup.gz'))));
  expect(await kops.readRestored(snapshot, 'last')).toBe('last\nwritten-just-before\n');
});

test('a machine that is gone leaves no orphan, since its volumes will come back', async () => {
  await kops.powerOff('c');
  const before = await kops.memberIds('main', 'a');
  const config = join(kops.home, 'quorate.yaml');
  const hosts = ['a', 'b'].map((zone) => ({ name: zone, exec: kops.prefixOf(zone) }));
  writeFileSync(config, JSON.stringify({ version: 1, clusters: [{ name: 'main', hosts }] }));
  const args = ['repair', '--config', config, '--yes', '--grace', '0s', '--json'];
  const { clusters } = (await kops.quorate([...args, '--timeout', '2s'], null)).json();
  expect(clusters[0].report.findings.map(({ code }) => code)).toEqual(['member-down']);
  expect(await kops.memberIds('main', 'a')).toEqual(before);
});
