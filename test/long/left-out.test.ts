// Someone has restored or forced the cluster by hand, and kept the old data folders.
import { copyFileSync, mkdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Lab } from '../../src/lab/lab.ts';
import { caughtUp, ledBy, namesOf } from '../../src/lab/scenarios/steps.ts';
import { copyFiles } from '../advice/damage.ts';
import { Operator } from '../advice/follow.ts';
import { whyNotWhole } from '../advice/judge.ts';
import { mends } from '../advice/mends.ts';
import { restoreOn, saveSnapshot } from '../reports/by-hand.ts';
import { imageOf, versionAgreed } from '../support/holders.ts';
import { withLab } from '../support/lab.ts';

const oldFolder = (lab: Lab, name: string) => `${lab.host(name).dataDir}.bak`;

/** Neither a WAL nor a database has recorded the commit of the last write, if there is one. */
async function afterPowerCut(writes = 1): Promise<Lab> {
  const lab = await withLab({ tls: false, settings: { 'backend-batch-interval': '1h' } });
  await ledBy(lab, 'cp1');
  await versionAgreed(lab);
  // A snapshot makes a member store all that it has applied.
  for (const on of namesOf(lab))
    await lab.etcdctl(['snapshot', 'save', join(lab.folder, 'unused.db')], { on });
  await lab.write(writes);
  await caughtUp(lab);
  await lab.kill(...namesOf(lab));
  return lab;
}

async function restoreAll(lab: Lab, file: string, flags = {}): Promise<void> {
  for (const name of namesOf(lab)) {
    renameSync(lab.host(name).dataDir, oldFolder(lab, name));
    await restoreOn(lab, name, file, { 'skip-hash-check': 'true', ...flags });
  }
  await lab.start(...namesOf(lab));
}

function restoreCopiedDatabase(lab: Lab, flags = {}): Promise<void> {
  const file = join(lab.folder, 'copied.db');
  copyFileSync(join(lab.host('cp1').dataDir, 'member/snap/db'), file);
  return restoreAll(lab, file, flags);
}

async function force(lab: Lab, name: string): Promise<void> {
  lab.setConfig(name, { 'force-new-cluster': 'true' });
  await lab.start(name);
  lab.setConfig(name, { 'force-new-cluster': null });
}

async function rolledBack(
  before: (lab: Lab) => Promise<unknown> = async () => {},
  flags = {},
): Promise<Lab> {
  const lab = await withLab({ tls: false });
  const snapshot = await saveSnapshot(lab);
  await lab.write(5);
  await before(lab);
  await lab.stop(...namesOf(lab));
  await restoreAll(lab, snapshot, flags);
  return lab;
}

const BUMPED = { 'bump-revision': '1000000000', 'mark-compacted': 'true' };

test.for([{}, { 'initial-cluster-token': 'new' }, BUMPED])(
  'the write that a copied db lacked comes back (%j)',
  async (flags) => {
    const lab = await afterPowerCut();
    await restoreCopiedDatabase(lab, flags);
    await mends(lab, 'writes-left-out');
  },
);

test.for([{}, BUMPED])('a copied db that lacked nothing raises nothing (%j)', async (flags) => {
  const lab = await afterPowerCut(0);
  await restoreCopiedDatabase(lab, flags);
  const operator = new Operator(lab);
  await operator.check();
  await lab.write(3);
  await operator.check();
  expect(operator.transcript).not.toContain('writes-left-out');
});

test('nor does a last deletion, of which a bump leaves no record', async () => {
  const lab = await withLab({ size: 1, tls: false });
  await lab.etcdctl(['put', '/brief', 'x']);
  await lab.etcdctl(['del', '/brief']);
  await lab.stop('cp1');
  await restoreCopiedDatabase(lab, BUMPED);
  await lab.etcdctl(['defrag']);
  expect((await new Operator(lab).check()).report).not.toContain('writes-left-out');
});

test('a rollback is pointed out though the revision was bumped', async () => {
  const lab = await rolledBack(undefined, BUMPED);
  const operator = new Operator(lab);
  expect((await operator.check()).report).toMatch(/\[writes-left-out\][^]*bumped\s+from\s+21/);
  await operator.run(`recover --keep ${oldFolder(lab, 'cp1')} --yes`);
  expect(await whyNotWhole(lab), operator.transcript).toBeUndefined();
});

test('and though clients have taken the revision past the old one', async () => {
  const lab = await rolledBack();
  await lab.write(10, { record: false });
  await lab.etcdctl(['defrag', '--cluster']);
  expect((await new Operator(lab).check()).report).toMatch(
    /\[writes-left-out\][^]*another\s+write/,
  );
});

test('a rollback is only pointed out, and can be undone', async () => {
  const lab = await rolledBack();
  const operator = new Operator(lab);
  const { code, report } = await operator.check();
  expect([code, report]).toEqual([0, expect.stringContaining('[writes-left-out]')]);
  await lab.etcdctl(['put', '/later', 'x']);
  await operator.run(`recover --keep ${oldFolder(lab, 'cp2')} --yes`);
  expect(operator.transcript).toMatch(/lacks:\s+\/later[^]* 1\. save a snapshot/);
  expect(await whyNotWhole(lab), operator.transcript).toBeUndefined();
  expect((await operator.check()).report).not.toContain('writes-left-out');
});

test('where an earlier look saw more, the advice is to go back to the folder', async () => {
  let operator!: Operator;
  const lab = await rolledBack((before) => (operator = new Operator(before)).check());
  const { first, commands, transcript } = await operator.follow();
  expect(first, transcript).toEqual(['history-replaced']);
  expect(commands[0]).toMatch(/^quorate recover --keep \S+\.bak$/);
  expect(await whyNotWhole(lab), transcript).toBeUndefined();
});

test("the write that force-new-cluster dropped comes back from the others' old folders", async () => {
  const lab = await afterPowerCut();
  await force(lab, 'cp2');
  for (const name of ['cp1', 'cp3']) {
    renameSync(lab.host(name).dataDir, oldFolder(lab, name));
    mkdirSync(lab.host(name).dataDir, { mode: 0o700 });
  }
  await mends(lab, 'writes-left-out');
});

async function forcedAfterCopy(): Promise<Lab> {
  const lab = await afterPowerCut();
  await lab.wipe('cp1', 'cp3');
  copyFiles(lab.host('cp2').dataDir, oldFolder(lab, 'cp2'));
  await force(lab, 'cp2');
  return lab;
}

test('so it does from a copy that was made before forcing', async () => {
  await mends(await forcedAfterCopy(), 'writes-left-out');
});

test('once a client has written, going back is not advised', async () => {
  const lab = await forcedAfterCopy();
  await lab.etcdctl(['put', '/later', 'x'], { on: 'cp2' });
  const { report, command } = await new Operator(lab).check();
  expect(report).toMatch(/^info .*holds writes that/m);
  expect(command).not.toContain('recover');
});

test('a newer folder beside an older copy that was put in its place is pointed out', async () => {
  const lab = await withLab({ size: 1, tls: false });
  await lab.stop('cp1');
  const rollBack = imageOf(lab, 'cp1');
  await lab.start('cp1');
  await lab.write(5);
  await lab.stop('cp1');
  renameSync(lab.host('cp1').dataDir, oldFolder(lab, 'cp1'));
  rollBack();
  await lab.start('cp1');
  const operator = new Operator(lab);
  const [, command] = /`(quorate recover --keep .*)`/.exec((await operator.check()).report)!;
  await operator.type(`${command} --yes`);
  expect(await whyNotWhole(lab), operator.transcript).toBeUndefined();
});

test.for([{}, { 'initial-cluster-token': 'new' }])(
  'a member that loses its disk after a restore is not sent back to its old folder (%j)',
  async (flags) => {
    const lab = await afterPowerCut(0);
    await restoreCopiedDatabase(lab, flags);
    await lab.write(5);
    await lab.wipe('cp1');
    expect((await mends(lab, 'member-data-lost')).commands[0]).toBe('quorate member rejoin cp1');
  },
);

test('an empty cluster with writes of its own gives way to the old folders, log and all', async () => {
  const lab = await afterPowerCut();
  for (const name of namesOf(lab)) {
    renameSync(lab.host(name).dataDir, oldFolder(lab, name));
    lab.setConfig(name, { 'initial-cluster-state': 'new' });
  }
  await lab.start(...namesOf(lab));
  await lab.etcdctl(['put', '/stray/new', 'x']);
  await mends(lab, 'history-replaced');
});

test("an earlier install's folder is not offered after a restore", async () => {
  const lab = await withLab({ size: 1, tls: false });
  await lab.stop('cp1');
  renameSync(lab.host('cp1').dataDir, oldFolder(lab, 'cp1'));
  lab.setConfig('cp1', { 'initial-cluster-state': 'new' });
  await lab.start('cp1');
  const operator = new Operator(lab);
  await lab.etcdctl(['put', '/new', 'x']);
  await operator.run('accept --yes');
  const snapshot = await saveSnapshot(lab);
  await lab.etcdctl(['put', '/newer', 'x']);
  await operator.check();
  await lab.stop('cp1');
  await restoreOn(lab, 'cp1', snapshot);
  await lab.start('cp1');
  const { codes, report } = await operator.check();
  expect(codes).toContain('history-replaced');
  expect(report).not.toContain('data.bak');
});
