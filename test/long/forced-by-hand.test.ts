// Someone has tried force-new-cluster before quorate was run.
import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Lab } from '../../src/lab/lab.ts';
import { caughtUp, leaderless, ledBy, namesOf } from '../../src/lab/scenarios/steps.ts';
import { Operator } from '../advice/follow.ts';
import { whyNotWhole } from '../advice/judge.ts';
import { mends } from '../advice/mends.ts';
import { restoreOn, saveSnapshot } from '../reports/by-hand.ts';
import { ruinDatabase, versionAgreed } from '../support/holders.ts';
import { withLab } from '../support/lab.ts';
import { SERIES } from '../support/versions.ts';

const FORCE = { 'force-new-cluster': 'true' };

/** Neither a WAL nor a database has recorded the commit of the last write. */
async function forcedAfterPowerCut(size: number, lastStep = (lab: Lab) => lab.write(1)) {
  const lab = await withLab({ size, tls: false, settings: { 'backend-batch-interval': '1h' } });
  await ledBy(lab, 'cp1');
  await versionAgreed(lab);
  await lastStep(lab);
  await caughtUp(lab);
  await lab.kill(...namesOf(lab));
  lab.setConfig('cp2', FORCE);
  await lab.start('cp2');
  return lab;
}

test.for([3, 5])('the write that it dropped comes back from the rest of %i', async (size) => {
  const { commands } = await mends(await forcedAfterPowerCut(size), 'split-brain');
  expect(commands[0]).toMatch(/^quorate recover --keep cp[1345]$/);
});

test('so it does once the forced member is stopped', async () => {
  const lab = await forcedAfterPowerCut(3);
  await lab.stop('cp2');
  await mends(lab, 'split-brain');
});

test('with a write on each side, the choice is left to the operator', async () => {
  const lab = await forcedAfterPowerCut(3);
  await lab.etcdctl(['put', '/later', 'x'], { on: 'cp2' });
  const { report } = await new Operator(lab).check();
  expect(report).toMatch(/force-new-cluster cut the log of cp2/);
  expect(report).toContain('quorate recover --dry-run');
});

test('an old disk is not kept over a newer backup that was restored under the same IDs', async () => {
  const lab = await withLab({ tls: false });
  await ledBy(lab, 'cp1');
  await lab.kill('cp3');
  await lab.write(5, { on: 'cp1' });
  const snapshot = await saveSnapshot(lab);
  await lab.wipe('cp1', 'cp2');
  await restoreOn(lab, 'cp1', snapshot);
  lab.setConfig('cp1', FORCE);
  await lab.start('cp1');
  const { report, command } = await new Operator(lab).check();
  expect(command, report).toContain('quorate recover --dry-run');
});

test('nor is a cluster that was founded again under them', async () => {
  const lab = await withLab({ tls: false });
  await caughtUp(lab);
  await lab.kill('cp1');
  await lab.wipe('cp2', 'cp3');
  for (const name of ['cp2', 'cp3']) lab.setConfig(name, { 'initial-cluster-state': 'new' });
  await lab.launch('cp2');
  await leaderless(lab, 'cp2');
  await lab.start('cp3');
  await lab.serving('cp2');
  await lab.write(40, { on: 'cp2' });
  for (const name of ['cp2', 'cp3', 'cp2']) await lab.moveLeader(name, ['cp2', 'cp3']);
  await lab.kill('cp2', 'cp3');
  lab.setConfig('cp1', FORCE);
  await lab.start('cp1');
  const { report, command } = await new Operator(lab).check();
  expect(command, report).toContain('quorate recover --dry-run');
  expect(report).not.toContain('force-new-cluster cut');
});

test('so it does from a damaged disk', async () => {
  const lab = await forcedAfterPowerCut(3);
  ruinDatabase(lab, 'cp1');
  await lab.wipe('cp3');
  await mends(lab, 'split-brain');
});

test('a join names the dropped writes that are only in renamed or overwritten files', async () => {
  const lab = await forcedAfterPowerCut(3);
  await lab.wipe('cp1');
  renameSync(lab.host('cp3').dataDir, `${lab.host('cp3').dataDir}.bak`);
  const planFor = async (name: string) =>
    (await new Operator(lab).run(`member add ${name} --dry-run`)).stdout.replaceAll(/\s+/g, ' ');
  expect(await planFor('cp3')).toContain('data.bak on cp3 holds writes that force-new-cluster');
  expect(await planFor('cp1')).toContain(
    'force-new-cluster dropped the last writes in the log of cp2',
  );
});

test('a write that it cut from the log, and left in the database, reaches the others', async () => {
  const lab = await withLab({ tls: false, etcd: SERIES[0]!.folder });
  await ledBy(lab, 'cp1');
  await lab.write(1);
  await caughtUp(lab);
  // A snapshot makes a member write its database out.
  for (const on of namesOf(lab))
    await lab.etcdctl(['snapshot', 'save', join(lab.folder, 'unused.db')], { on });
  await lab.kill(...namesOf(lab));
  lab.setConfig('cp2', FORCE);
  await lab.start('cp2');
  await lab.write(1, { on: 'cp2' });
  const operator = new Operator(lab);
  await operator.run('recover --keep cp2 --yes');
  await operator.follow();
  expect(await whyNotWhole(lab), operator.transcript).toBeUndefined();
});

test('where it dropped no write, the others are only missing', async () => {
  const lab = await forcedAfterPowerCut(3, async (one) => {
    await one.write(1);
    await one.etcdctl(['compact', '2']);
  });
  expect((await mends(lab, 'member-missing')).first).not.toContain('split-brain');
});

test('a learner on which it has crashed is still rebuilt from', async () => {
  const lab = await withLab({ tls: false });
  await lab.addHost();
  await lab.join('cp4', { until: 'started' });
  await caughtUp(lab);
  await lab.wipe('cp1', 'cp2', 'cp3');
  await lab.kill('cp4');
  lab.setConfig('cp4', FORCE);
  await lab.launch('cp4');
  await expect.poll(async () => (await new Operator(lab).check()).report).toContain('all voters');
  const { commands, transcript } = await new Operator(lab).follow();
  // 3.7 stores some of the removals before it panics, and those hosts have to be added again.
  const others = commands.filter((one) => !/^quorate member add cp[123]$/.test(one));
  expect(others, transcript).toEqual(['quorate recover']);
  expect(await whyNotWhole(lab), transcript).toBeUndefined();
});
