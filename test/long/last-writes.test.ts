// After a power cut, the last acknowledged write lies past every commit index on disk.
import { expect, test } from 'vitest';
import type { Lab } from '../../src/lab/lab.ts';
import { removeMember } from '../../src/lab/membership.ts';
import { ledBy } from '../../src/lab/scenarios/steps.ts';
import { Operator } from '../advice/follow.ts';
import { whyNotWhole } from '../advice/judge.ts';
import { mends } from '../advice/mends.ts';
import { restoreOn, saveSnapshot } from '../reports/by-hand.ts';
import { electStale, imageOf } from '../support/holders.ts';
import { withLab } from '../support/lab.ts';

const settings = { 'backend-batch-interval': '1h', 'strict-reconfig-check': 'false' };

/** cp1 alone has the write: cp3 missed it, and the disk of cp2 is as it was just before. */
async function heldByOne(): Promise<Lab> {
  const lab = await withLab({ tls: false, settings });
  await ledBy(lab, 'cp1');
  const rollBack = imageOf(lab, 'cp2');
  await lab.kill('cp3');
  await lab.write(1, { on: 'cp1' });
  await lab.kill('cp1', 'cp2');
  rollBack();
  return lab;
}

async function outvoted(): Promise<Lab> {
  const lab = await heldByOne();
  await electStale(lab);
  return lab;
}

const planOfRepair = async (lab: Lab) =>
  (await new Operator(lab).run('repair --dry-run')).stdout.replaceAll(/\s+/g, ' ');

test('its holder leads before the members that lack it can make a quorum', async () => {
  const lab = await heldByOne();
  expect(await planOfRepair(lab)).toMatch(/wait until cp1 serves.* start etcd on cp[23]/);
  await mends(lab, 'no-quorum');
});

test('it comes back after an emptied member has elected a stale one', async () => {
  const { commands } = await mends(await outvoted(), 'data-diverged');
  expect(commands[0]).toBe('quorate recover --keep cp1');
});

test('so it does once those have removed its holder', async () => {
  const lab = await outvoted();
  await removeMember(lab, (await lab.members()).find(({ name }) => name === 'cp1')!.id);
  await mends(lab, 'split-brain');
});

test('with a write on each side, the choice is left to the operator', async () => {
  const lab = await outvoted();
  await lab.etcdctl(['put', '/later', 'x'], { on: 'cp3' });
  const { report, command } = await new Operator(lab).check();
  expect(report).toContain('cp2 voted with an empty disk');
  expect(command, report).toContain('quorate recover --dry-run');
});

test('a disk that went back leaves no proof, so the plan only warns', async () => {
  const lab = await heldByOne();
  await lab.start('cp2', 'cp3');
  expect((await new Operator(lab).check()).codes).toEqual(['member-down']);
  expect(await planOfRepair(lab)).toContain('cp1 holds last writes that a later leader');
});

test('members restored under their old IDs are not started beside the one that was not', async () => {
  const lab = await withLab({ tls: false });
  const snapshot = await saveSnapshot(lab);
  await lab.write(1, { on: 'cp3' });
  await lab.stop('cp1', 'cp2', 'cp3');
  for (const name of ['cp1', 'cp2']) await restoreOn(lab, name, snapshot);
  const operator = new Operator(lab);
  expect((await operator.check()).report).toMatch(/cp[12] was restored from a snapshot/);
  await operator.run('recover --keep cp3 --yes');
  expect(await whyNotWhole(lab), operator.transcript).toBeUndefined();
});
