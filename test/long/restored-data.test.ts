// A restored member has lost its snap folder, and with it the data that its log goes on from.
import { cpSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import type { Lab } from '../../src/lab/lab.ts';
import { etcdFolder } from '../../src/lab/binaries.ts';
import { namesOf, restoreByHand } from '../../src/lab/scenarios/steps.ts';
import { Operator } from '../advice/follow.ts';
import { whyNotWhole } from '../advice/judge.ts';
import { mends } from '../advice/mends.ts';
import { spawnQuorate, withLab } from '../support/lab.ts';
import { change } from '../support/recovery.ts';
import { grant } from '../support/replay.ts';
import { buildIn } from '../support/versions.ts';
import { inMember, rename, restored } from '../support/data-folder.ts';

const heavy = { tags: ['heavy'] };
const { minor } = buildIn(await etcdFolder());

test('a restored member that has lost its snap folder is not started from its log alone', async () => {
  const lab = await restored();
  const backup = join(lab.folder, 'backup.db');
  await lab.etcdctl(['snapshot', 'save', backup]);
  await lab.write(5);
  await lab.stop('cp1');
  rmSync(inMember(lab, 'snap'), { recursive: true });
  const { report } = await new Operator(lab).check();
  expect(report).toMatch(/lacks the data\s+that\s+was\s+restored/);
  await change(lab, 2, 'repair', '--yes');
  await change(lab, 0, 'recover', '--yes', '--backups', backup);
  expect(await whyNotWhole(lab)).toBeUndefined();
});

/** Up to 3.6 etcd serves what the log holds. 3.7 makes an empty database too, but then gives up. */
async function startWithoutSnap(lab: Lab) {
  if (minor < 7) {
    await lab.start(...namesOf(lab));
    await lab.write(5);
    return;
  }
  for (const host of lab.hosts) {
    await expect(lab.start(host.name)).rejects.toThrow('etcd exited');
    expect(host.readLog()).toContain('failed to recover v3 backend from snapshot');
  }
}

const whereItServes = test.runIf(minor < 7);

test.for([
  ['serves', {}],
  ['has taken snapshots since', { 'snapshot-count': '12' }],
  ['is stopped again', {}],
] as const)(
  'a restored member was started without its snap folder, and %s',
  async ([how, flags]) => {
    const lab = await restored();
    await lab.stop('cp1');
    rename(lab, 'snap', 'snap.bak');
    lab.host('cp1').setConfig(flags);
    await startWithoutSnap(lab);
    if (how === 'is stopped again') await lab.stop('cp1');
    expect((await mends(lab, 'member-data-corrupt')).commands).toEqual(['quorate recover']);
  },
);

test('with that folder deleted, the rest is not made a new cluster without a backup', async () => {
  const lab = await restored();
  const backup = join(lab.folder, 'backup.db');
  await lab.etcdctl(['snapshot', 'save', backup]);
  await lab.stop('cp1');
  rmSync(inMember(lab, 'snap'), { recursive: true });
  await startWithoutSnap(lab);
  expect((await change(lab, 2, 'recover', '--yes')).next).toContain('--backups');
  await change(lab, 0, 'recover', '--yes', '--backups', backup);
  expect(await whyNotWhole(lab)).toBeUndefined();
});

whereItServes('nor from a backup or a copy that was made of the rest', async () => {
  const lab = await restored();
  const { dataDir } = lab.host('cp1');
  const [early, late] = [join(lab.folder, 'early'), join(lab.folder, 'late.db')];
  const operator = new Operator(lab);
  await operator.run(`backup save --to ${early}`);
  await lab.stop('cp1');
  rmSync(inMember(lab, 'snap'), { recursive: true });
  await lab.start('cp1');
  await lab.write(5);
  expect((await operator.run(`backup save --to ${early} --keep 1`)).code).toBe(2);
  await lab.etcdctl(['snapshot', 'save', late]);
  await lab.stop('cp1');
  cpSync(dataDir, `${dataDir}.bak`, { recursive: true });
  await lab.start('cp1');
  const { stdout } = await change(lab, 2, 'recover', '--yes', '--backups', late);
  expect(stdout).toMatch(/data\.bak\S* lacks the data[^]*late\.db lacks the data/);
  await change(lab, 0, 'recover', '--yes', '--backups', early);
  expect(await whyNotWhole(lab)).toBeUndefined();
});

async function threeRestored() {
  const lab = await withLab({ tls: false });
  const snapshot = join(lab.folder, 'first.db');
  await lab.etcdctl(['snapshot', 'save', snapshot], { on: 'cp1' });
  await lab.stop(...namesOf(lab));
  for (const name of namesOf(lab)) await restoreByHand(lab, name, snapshot, namesOf(lab));
  await lab.start(...namesOf(lab));
  await lab.etcdctl(['put', '/leased', 'x', '--lease', await grant(lab)]);
  await lab.write(10);
  return lab;
}

async function serveWithoutSnap(lab: Lab, ...names: string[]) {
  await lab.stop(...names);
  for (const name of names) rename(lab, 'snap', 'snap.bak', name);
  await lab.start(...names);
  await lab.write(5);
}

test('three restored members were each started without it', heavy, async () => {
  const lab = await threeRestored();
  await lab.stop(...namesOf(lab));
  for (const name of namesOf(lab)) rename(lab, 'snap', 'snap.bak', name);
  await startWithoutSnap(lab);
  const { transcript } = await mends(lab, 'member-data-corrupt');
  const verdict = minor < 7 ? 'Clients see the wrong data' : 'Reads and writes fail: every copy';
  expect(transcript).toContain(`CRITICAL  ${verdict}`);
});

whereItServes('a member that was filled from those is no way back', heavy, async () => {
  const lab = await threeRestored();
  await serveWithoutSnap(lab, ...namesOf(lab));
  const { id = '' } = (await lab.members()).find(({ name }) => name === 'cp3') ?? {};
  await lab.wipe('cp3');
  const peerUrls = `--peer-urls=${lab.host('cp3').peerUrl}`;
  for (const words of [
    ['remove', id],
    ['add', 'cp3', peerUrls],
  ])
    await vi.waitFor(() => lab.etcdctl(['member', ...words], { on: 'cp1' }), 20_000);
  lab.host('cp3').setConfig({ 'initial-cluster-state': 'existing' });
  await lab.start('cp3');
  expect((await mends(lab, 'member-data-corrupt')).commands).toEqual(['quorate recover']);
});

whereItServes('a salvage of what serves is resumed after its replay', async () => {
  const lab = await restored();
  await serveWithoutSnap(lab, 'cp1');
  const run = spawnQuorate(['recover', '--yes', '--config', lab.config]);
  await run.printed(/\] set aside the data/);
  run.signal('SIGKILL');
  await run.result;
  await change(lab, 0, 'recover', '--yes');
  expect(await whyNotWhole(lab)).toBeUndefined();
});

whereItServes.for([
  ['one', ['cp1'], []],
  ['two', ['cp1', 'cp2'], []],
  ['two, which went on alone,', ['cp1', 'cp2'], ['cp3']],
] as const)('%s of three lack what was restored', heavy, async ([, lacking, stopped]) => {
  const lab = await threeRestored();
  await lab.stop(...stopped);
  await serveWithoutSnap(lab, ...lacking);
  const { first, commands } = await mends(lab, 'data-diverged');
  expect(first).toEqual(['data-diverged']);
  expect(commands).toEqual([expect.stringMatching(/^quorate recover --keep cp[23]$/)]);
});

test.for([
  ['one key, and kept fewer snapshots', 1, '1'],
  ['nothing, and kept as many as etcd does', 0, '5'],
] as const)('a member is sound that was restored with %s', async ([, keys, kept]) => {
  const settings = { 'snapshot-count': '2', 'max-snapshots': kept };
  const lab = await restored({ keys, settings });
  for (let n = 0; n < 10; n++) await grant(lab);
  for (const next of [kept, '0']) {
    await lab.stop('cp1');
    lab.host('cp1').setConfig({ 'max-snapshots': next });
    await lab.start('cp1');
    await expect.poll(() => readdirSync(inMember(lab, 'snap')).join()).not.toMatch(/0{15}1-/);
  }
  expect((await new Operator(lab).check()).report).not.toContain('member-data-corrupt');
});

test('a restored member that has lost only its .snap files is sound', async () => {
  const lab = await restored();
  await lab.stop('cp1');
  for (const name of readdirSync(inMember(lab, 'snap')))
    if (name.endsWith('.snap')) rmSync(inMember(lab, `snap/${name}`));
  await lab.start('cp1');
  expect((await new Operator(lab).check()).report).not.toContain('member-data-corrupt');
});
