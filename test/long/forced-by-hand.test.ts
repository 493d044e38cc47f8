// Someone has tried force-new-cluster before quorate was run.
import { expect, test } from 'vitest';
import type { Lab } from '../../src/lab/lab.ts';
import { caughtUp, ledBy, namesOf } from '../../src/lab/scenarios/steps.ts';
import { Operator } from '../advice/follow.ts';
import { whyNotWhole } from '../advice/judge.ts';
import { mends } from '../advice/mends.ts';
import { withLab } from '../support/lab.ts';

const FORCE = { 'force-new-cluster': 'true' };

/** Neither a WAL nor a database has recorded the commit of the last write. */
async function forcedAfterPowerCut(size: number, lastStep = (lab: Lab) => lab.write(1)) {
  const lab = await withLab({ size, tls: false, settings: { 'backend-batch-interval': '1h' } });
  await ledBy(lab, 'cp1');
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
  expect(commands, transcript).toEqual(['quorate recover']);
  expect(await whyNotWhole(lab), transcript).toBeUndefined();
});
