// The newest writes are only on a disk that no member runs from.
import { mkdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Lab } from '../../src/lab/lab.ts';
import { removeMember } from '../../src/lab/membership.ts';
import { caughtUp, ledBy, namesOf } from '../../src/lab/scenarios/steps.ts';
import { copyFiles } from '../advice/damage.ts';
import { Operator } from '../advice/follow.ts';
import { whyNotWhole } from '../advice/judge.ts';
import { mends } from '../advice/mends.ts';
import { listOf, restoreOn } from '../reports/by-hand.ts';
import { electStale, imageOf, missedByOne, ruinDatabase } from '../support/holders.ts';
import { withLab } from '../support/lab.ts';
import { change } from '../support/recovery.ts';

const removeLog = (lab: Lab, name: string) =>
  rmSync(join(lab.host(name).dataDir, 'member/wal'), { recursive: true });

/** cp2 and cp3 found the cluster again, empty, under its old IDs. */
async function foundedBeside(damage: (lab: Lab, name: string) => void): Promise<Lab> {
  const lab = await withLab({ tls: false });
  await lab.stop(...namesOf(lab));
  damage(lab, 'cp1');
  await lab.wipe('cp2', 'cp3');
  for (const name of ['cp2', 'cp3']) lab.setConfig(name, { 'initial-cluster-state': 'new' });
  await lab.start('cp2', 'cp3');
  return lab;
}

test.for([ruinDatabase, removeLog].map((damage) => [damage.name, damage] as const))(
  'a damaged member is not rejoined to an empty majority (%s)',
  async ([, damage]) => {
    const lab = await foundedBeside(damage);
    await change(lab, 2, 'member', 'rejoin', 'cp1', '--yes');
    expect((await mends(lab, 'split-brain')).commands[0]).toBe('quorate recover --keep cp1');
  },
);

test('once that majority has a write, the operator chooses, and may keep it', async () => {
  const lab = await foundedBeside(ruinDatabase);
  await lab.etcdctl(['put', '/later', 'x'], { on: 'cp2' });
  const operator = new Operator(lab);
  const { codes, command } = await operator.check();
  expect([codes[0], command]).toEqual(['split-brain', undefined]);
  await operator.run('recover --keep cp2 --yes');
  const keys = await lab.etcdctl(['get', '/', '--prefix', '--keys-only'], { on: 'cp1' });
  expect(keys.trim(), operator.transcript).toBe('/later');
});

test('a damaged member that only fell behind is rejoined', async () => {
  const lab = await withLab({ tls: false });
  await ledBy(lab, 'cp1');
  await lab.kill('cp2', 'cp3');
  const unheard = lab.etcdctl(['put', '/never', 'x'], { on: 'cp1', timeoutMs: 500 });
  await expect(unheard).rejects.toThrow();
  await lab.kill('cp1');
  ruinDatabase(lab, 'cp1');
  await lab.start('cp2', 'cp3');
  await lab.write(5, { on: 'cp2' });
  expect((await mends(lab, 'member-data-corrupt')).commands).toEqual(['quorate member rejoin cp1']);
});

test('an emptied member has elected a stale one, and the holder is damaged', async () => {
  const lab = await missedByOne();
  ruinDatabase(lab, 'cp1');
  await electStale(lab);
  await mends(lab, 'split-brain');
});

test('or its folder was put away', async () => {
  const lab = await missedByOne();
  renameSync(lab.host('cp1').dataDir, `${lab.host('cp1').dataDir}.bak`);
  await electStale(lab);
  await mends(lab, 'data-misplaced');
});

test('or the stale one has won the very term that the holder leads', async () => {
  const lab = await missedByOne({}, async (before) => {
    await before.moveLeader('cp2', ['cp1', 'cp2']);
    await before.write(1, { on: 'cp1' });
  });
  await electStale(lab);
  expect((await mends(lab, 'data-diverged')).commands[0]).toBe('quorate recover --keep cp1');
});

test('a stale majority is not started, if a damaged log has committed more', async () => {
  let rollBack!: () => void;
  const lab = await missedByOne({}, async (before) => {
    rollBack = imageOf(before, 'cp2');
    for (let turn = 0; turn < 3; turn++) await before.write(1, { on: 'cp1' });
  });
  rollBack();
  ruinDatabase(lab, 'cp1');
  expect((await mends(lab, 'no-quorum')).commands).toEqual(['quorate recover']);
});

test("a removed member's disk is the fullest", async () => {
  const lab = await withLab({ tls: false, settings: { 'strict-reconfig-check': 'false' } });
  await ledBy(lab, 'cp1');
  const { id } = (await lab.members()).find(({ name }) => name === 'cp2')!;
  await lab.kill('cp3');
  await lab.write(5, { on: 'cp1' });
  await caughtUp(lab, ['cp1', 'cp2']);
  await removeMember(lab, id);
  await expect.poll(() => lab.host('cp2').readLog()).toContain('permanently removed');
  await lab.kill('cp2');
  await lab.wipe('cp1');
  await mends(lab, 'no-quorum');
});

test('so it is where its log does not mark the removal as committed', async () => {
  const settings = { 'strict-reconfig-check': 'false', 'election-timeout': '3000' };
  const lab = await withLab({ tls: false, settings });
  await ledBy(lab, 'cp2');
  const { id } = (await lab.members()).find(({ name }) => name === 'cp2')!;
  await lab.kill('cp3');
  await lab.write(5, { on: 'cp2' });
  await lab.wipe('cp1');
  // It leads for one election timeout more, and logs what nobody confirms.
  await expect(
    lab.etcdctl(['member', 'remove', id], { on: 'cp2', timeoutMs: 2000 }),
  ).rejects.toThrow(/deadline|timed out|leader|dropped/);
  await lab.kill('cp2');
  await mends(lab, 'no-quorum');
});

test.for(['data.from-cp1', 'data/member'])('a fuller copy lies in %s', async (folder) => {
  const lab = await missedByOne();
  mkdirSync(lab.host('cp3').path(folder), { recursive: true });
  copyFiles(join(lab.host('cp1').dataDir, 'member'), lab.host('cp3').path(`${folder}/member`));
  await lab.wipe('cp1', 'cp2');
  await mends(lab, 'no-quorum');
});

test('a fuller database has been compacted past the end of the sound copy', async () => {
  const lab = await missedByOne({}, async (before) => {
    await before.write(5, { on: 'cp1' });
    await before.etcdctl(['compact', '26', '--physical'], { on: 'cp1' });
  });
  removeLog(lab, 'cp1');
  await lab.wipe('cp2');
  await change(lab, 0, 'recover', '--yes');
  expect(await whyNotWhole(lab)).toBeUndefined();
});

/** cp3 is behind, and a compaction has since removed its last record. */
async function overwrittenSince(then: (lab: Lab) => Promise<unknown> = async () => {}) {
  const lab = await withLab({ tls: false });
  await ledBy(lab, 'cp1');
  await lab.etcdctl(['put', '/stray/beat', '1']);
  await caughtUp(lab);
  await lab.stop('cp3');
  await lab.etcdctl(['put', '/stray/beat', '2'], { on: 'cp1' });
  await lab.write(5, { on: 'cp1' });
  await lab.etcdctl(['compact', '28', '--physical'], { on: 'cp1' });
  await then(lab);
  await lab.stop('cp1', 'cp2');
  await lab.wipe('cp2');
  return lab;
}

test('with no record left to prove it, check names that database', async () => {
  const lab = await overwrittenSince();
  removeLog(lab, 'cp1');
  await change(lab, 2, 'recover', '--yes');
  expect((await mends(lab, 'no-quorum')).commands).toEqual(['quorate recover --keep cp1']);
});

test('so it does where the stale copy is damaged too', async () => {
  const lab = await overwrittenSince();
  for (const name of ['cp1', 'cp3']) removeLog(lab, name);
  expect((await mends(lab, 'no-quorum')).commands).toEqual(['quorate recover --keep cp1']);
});

test("a stale majority that has passed a damaged database's revision is still found out", async () => {
  const lab = await overwrittenSince();
  removeLog(lab, 'cp1');
  await electStale(lab);
  await lab.write(20, { on: 'cp3', record: false });
  await lab.stop('cp3');
  await lab.start('cp3');
  const operator = new Operator(lab);
  expect((await operator.check()).report).toMatch(/has another\s+record there/);
  await operator.run('recover --keep cp1 --yes');
  expect(await whyNotWhole(lab), operator.transcript).toBeUndefined();
});

const backUp = (lab: Lab) => new Operator(lab).run(`backup save --to ${lab.folder}/backups`);

test('a backup that is newer than the sound copy is used', async () => {
  const lab = await missedByOne({}, (before) =>
    before.write(5, { on: 'cp1' }).then(() => backUp(before)),
  );
  await lab.wipe('cp1', 'cp2');
  await change(lab, 0, 'recover', '--yes', '--backups', `${lab.folder}/backups`);
  expect(await whyNotWhole(lab)).toBeUndefined();
});

test('nor is it passed over where nothing proves it', async () => {
  const lab = await overwrittenSince(backUp);
  await lab.wipe('cp1');
  const { next } = await change(lab, 2, 'recover', '--yes', '--backups', `${lab.folder}/backups`);
  const operator = new Operator(lab);
  await operator.run(`${/`quorate (restore .*)`/.exec(next)![1]} --yes`);
  expect(await whyNotWhole(lab), operator.transcript).toBeUndefined();
});

test("a former member's disk does not hold up a cluster that was restored since", async () => {
  const lab = await withLab({ tls: false, settings: { 'strict-reconfig-check': 'false' } });
  const founders = namesOf(lab);
  await lab.addHost();
  await lab.join('cp4');
  await caughtUp(lab);
  await ledBy(lab, 'cp1');
  await removeMember(lab, (await lab.members()).find(({ name }) => name === 'cp4')!.id);
  await expect.poll(() => lab.host('cp4').readLog()).toContain('permanently removed');
  const snapshot = join(lab.folder, 'snapshot.db');
  await lab.etcdctl(['snapshot', 'save', snapshot], { on: 'cp1' });
  await lab.kill(...namesOf(lab));
  const flags = { 'initial-cluster': listOf(lab, founders) };
  for (const name of founders) await restoreOn(lab, name, snapshot, flags);
  await lab.start(...founders);
  await lab.write(1, { on: 'cp1' });
  await lab.stop(...founders);
  expect((await new Operator(lab).check()).command).toMatch(/^quorate repair /);
});

test('a damaged disk that force-new-cluster left out can be given up', async () => {
  const lab = await missedByOne();
  ruinDatabase(lab, 'cp1');
  await lab.wipe('cp2');
  lab.setConfig('cp3', { 'force-new-cluster': 'true' });
  await lab.start('cp3');
  const operator = new Operator(lab);
  expect((await operator.check()).codes).toContain('split-brain');
  await operator.run('recover --keep cp3 --yes');
  expect((await operator.check()).codes, operator.transcript).not.toContain('split-brain');
});

test('the snapshot that a rebuild restored is a base for the log that followed', async () => {
  const lab = await missedByOne({}, backUp);
  await lab.wipe('cp2', 'cp3');
  await mends(lab, 'no-quorum');
  await lab.write(5);
  const revisionNow = async () =>
    JSON.parse(await lab.etcdctl(['get', '/', '-w', 'json'])).header.revision;
  const revision = await revisionNow();
  await lab.kill(...namesOf(lab));
  ruinDatabase(lab, ...namesOf(lab));
  const latest = await change(
    lab,
    2,
    'restore',
    `${lab.folder}/backups`,
    '--until',
    'latest',
    '--yes',
  );
  expect(latest.stdout).toContain('rebuilt after that backup');
  const operator = new Operator(lab);
  expect((await operator.follow()).commands).toEqual(['quorate recover']);
  expect(operator.transcript).toContain(`salvaged up to revision ${revision} `);
  expect(await whyNotWhole(lab), operator.transcript).toBeUndefined();
});

test("check does not choose an earlier install's database over intact members", async () => {
  const lab = await withLab({ tls: false, keys: 60 });
  const all = ['cp1', 'cp2', 'cp3'];
  await lab.etcdctl(['compact', String((await lab.status('cp1')).revision), '--physical']);
  await caughtUp(lab);
  await lab.stop(...all);
  const putBack = imageOf(lab, 'cp3');
  await lab.wipe(...all);
  for (const name of all)
    lab.setConfig(name, { 'initial-cluster-state': 'new', 'initial-cluster-token': 'other' });
  await lab.start(...all);
  await lab.etcdctl(['put', '/real', 'x']);
  await caughtUp(lab);
  await lab.stop(...all);
  putBack();
  removeLog(lab, 'cp3');
  const { command, report } = await new Operator(lab).check();
  expect(command ?? '', report).not.toContain('--keep');
});
