import { copyFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import type { Lab } from '../../src/lab/lab.ts';
import {
  caughtUp,
  deadPeerUrl,
  exited,
  leaderless,
  ledBy,
  namesOf,
} from '../../src/lab/scenarios/steps.ts';
import { Operator } from '../advice/follow.ts';
import { addVoter, listOf, restoreOn, saveSnapshot, startUntil } from '../reports/by-hand.ts';
import { followToWhole, keepSide } from '../reports/outcome.ts';
import { mends } from '../advice/mends.ts';
import { withLab } from '../support/lab.ts';

const heavy = { tags: ['heavy'] };

/** As a restore with no flags leaves it, with a port of the lab's in place of localhost:2380. */
function likeDefaults(lab: Lab): Record<string, string> {
  const url = deadPeerUrl(lab).origin;
  return {
    name: 'default',
    'initial-cluster': `default=${url}`,
    'initial-advertise-peer-urls': url,
  };
}

// https://github.com/etcd-io/etcd/issues/9096
test(
  'one member restored from a snapshot, under the IDs of the running cluster',
  heavy,
  async () => {
    const lab = await withLab({ tls: false });
    await ledBy(lab, 'cp1');
    const snapshot = await saveSnapshot(lab);
    await lab.write(10);
    await lab.stop('cp3');
    await restoreOn(lab, 'cp3', snapshot);
    await startUntil(lab, 'cp3', /tocommit\(\d+\) is out of range/);
    await exited(lab.host('cp3'));

    const { first } = await followToWhole(lab);
    expect(first).toContain('member-data-lost');
  },
);

// https://github.com/etcd-io/etcd/issues/9094
test('one member restored from a snapshot, with another token', heavy, async () => {
  const lab = await withLab({ tls: false });
  await ledBy(lab, 'cp1');
  const snapshot = await saveSnapshot(lab);
  await lab.write(10);
  await lab.stop('cp3');
  await restoreOn(lab, 'cp3', snapshot, { 'initial-cluster-token': 'restored' });
  await startUntil(lab, 'cp3', /cluster ID mismatch/);

  const operator = new Operator(lab);
  const { first, report } = await operator.follow();
  expect(first, operator.transcript).toContain('split-brain');
  expect(report, operator.transcript).toMatch(/with\s+--keep\s+for\s+each/);
  await keepSide(lab, operator, 'cp1');
});

// https://github.com/etcd-io/etcd/issues/7533
test('a snapshot restored on one host of three, while the others start empty', heavy, async () => {
  const lab = await withLab({ tls: false });
  const snapshot = await saveSnapshot(lab);
  await lab.wipe(...namesOf(lab));
  for (const host of lab.hosts) host.setConfig({ 'initial-cluster-state': 'new' });
  await lab.start('cp2', 'cp3');
  await restoreOn(lab, 'cp1', snapshot);
  await lab.start('cp1');

  // No client has written to the other side, so there is nothing to choose.
  expect((await mends(lab, 'data-diverged')).commands).toEqual(['quorate recover --keep cp1']);
});

// https://github.com/rancher/rancher/issues/18419
test('hosts that restored different snapshots', heavy, async () => {
  const lab = await withLab({ tls: false });
  const older = await saveSnapshot(lab, 'older.db');
  await lab.write(10);
  const newer = await saveSnapshot(lab, 'newer.db');
  await lab.kill(...namesOf(lab));
  for (const name of namesOf(lab)) await restoreOn(lab, name, name === 'cp3' ? newer : older);
  await lab.start(...namesOf(lab));
  await lab.write(5);
  await caughtUp(lab);

  const operator = new Operator(lab);
  const { first, report } = await operator.follow();
  expect(first, operator.transcript).toContain('data-diverged');
  expect(report).toMatch(/with\s+--keep\s+for\s+each/);
  await keepSide(lab, operator, 'cp3');
});

// https://github.com/etcd-io/etcd/issues/13763
test('a restore into a folder that etcd does not read', heavy, async () => {
  const lab = await withLab({ tls: false });
  const snapshot = await saveSnapshot(lab);
  await lab.wipe(...namesOf(lab));
  for (const host of lab.hosts) {
    await restoreOn(lab, host.name, snapshot, { 'data-dir': `${host.dataDir}/${host.name}.etcd` });
    host.setConfig({ 'initial-cluster-state': 'new' });
  }
  await lab.start(...namesOf(lab));

  const { first } = await followToWhole(lab);
  expect(first).toContain('data-misplaced');
});

// https://github.com/kubernetes/kubeadm/issues/2641
test('a restore on each host with a list of its own', heavy, async () => {
  const lab = await withLab({ tls: false });
  const snapshot = await saveSnapshot(lab);
  await lab.kill(...namesOf(lab));
  const defaults = likeDefaults(lab);
  for (const { name } of lab.hosts) await restoreOn(lab, name, snapshot, defaults);
  await lab.start(...namesOf(lab));
  await lab.write(5, { on: 'cp2' });

  const operator = new Operator(lab);
  const { first, report } = await operator.follow();
  expect(first, operator.transcript).toContain('split-brain');
  expect(report).toMatch(/with\s+--keep\s+for\s+each/);
  await keepSide(lab, operator, 'cp2');
});

// https://github.com/kubernetes/kubeadm/issues/2071
test('a join to a member that was restored with the default peer URL', heavy, async () => {
  const lab = await withLab({ tls: false, size: 1 });
  const snapshot = await saveSnapshot(lab);
  await lab.stop('cp1');
  const defaults = likeDefaults(lab);
  await restoreOn(lab, 'cp1', snapshot, defaults);
  await lab.start('cp1');
  const second = await lab.addHost();
  await addVoter(lab, second.name, second.peerUrl);
  const list = `cp1=${defaults['initial-advertise-peer-urls']},${listOf(lab, [second.name])}`;
  second.setConfig({ 'initial-cluster': list });
  await startUntil(lab, second.name, /cannot fetch cluster info/);
  await exited(second);
  await leaderless(lab, 'cp1');

  const { first } = await followToWhole(lab);
  expect(first).toEqual(expect.arrayContaining(['no-quorum', 'peer-url-mismatch']));
});

// https://github.com/bitnami/bitnami-docker-etcd/issues/7
test('a restored database copied under the old log', heavy, async () => {
  const lab = await withLab({ tls: false, settings: { 'snapshot-count': '10' } });
  await lab.write(20);
  const snapshot = await saveSnapshot(lab);
  await lab.stop(...namesOf(lab));
  for (const { name, dataDir } of lab.hosts) {
    const restored = `${lab.folder}/${name}.etcd`;
    await restoreOn(lab, name, snapshot, { 'data-dir': restored });
    copyFileSync(`${restored}/member/snap/db`, `${dataDir}/member/snap/db`);
    await startUntil(lab, name, /failed to find database snapshot file/);
    await exited(lab.host(name));
  }

  const { first, commands, transcript } = await followToWhole(lab);
  expect([first, commands], transcript).toEqual([
    expect.arrayContaining(['member-data-corrupt']),
    ['quorate recover'],
  ]);
  expect(transcript.replaceAll(/\s+/g, ' ')).toContain('holds later writes than its index says');
});
