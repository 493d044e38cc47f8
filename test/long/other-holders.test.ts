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
  await mends(lab, 'no-quorum');
});

test('the snapshot that a rebuild restored is a base for the log that followed', async () => {
  const lab = await missedByOne();
  await lab.wipe('cp2', 'cp3');
  await mends(lab, 'no-quorum');
  await lab.write(5);
  const revisionNow = async () =>
    JSON.parse(await lab.etcdctl(['get', '/', '-w', 'json'])).header.revision;
  const revision = await revisionNow();
  await lab.kill(...namesOf(lab));
  ruinDatabase(lab, ...namesOf(lab));
  const operator = new Operator(lab);
  expect((await operator.follow()).commands).toEqual(['quorate recover']);
  expect(operator.transcript).toContain(`salvaged up to revision ${revision} `);
  expect(await whyNotWhole(lab), operator.transcript).toBeUndefined();
});
