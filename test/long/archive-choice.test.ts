// A place holds more than the daemon's own backups of one history.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { listArchive, spansOf } from '../../src/backup/archive/chains.ts';
import { openPlace } from '../../src/backup/places/place.ts';
import type { Lab } from '../../src/lab/lab.ts';
import { caughtUp, ledBy } from '../../src/lab/scenarios/steps.ts';
import { Operator } from '../advice/follow.ts';
import { whyNotWhole } from '../advice/judge.ts';
import { imageOf, ruinDatabase } from '../support/holders.ts';
import { withLab } from '../support/lab.ts';
import { overwrite } from '../support/replay.ts';
import { eventually, startDaemon } from '../support/watch.ts';

const HEAVY = { tags: 'heavy' };
const placeOf = (lab: Lab) => join(lab.folder, 'place');

/** Runs a daemon while `during` does, and until the archive has all that cp1 does. */
async function archiving(lab: Lab, during: () => Promise<unknown>): Promise<number> {
  const daemon = await startDaemon(['--config', lab.config, '--backup-to', placeOf(lab)]);
  await daemon.printed(/backup-saved/);
  await during();
  const { revision } = await lab.status('cp1');
  const ends = async () =>
    (await listArchive(await openPlace(placeOf(lab)))).chains
      .flatMap(spansOf)
      .map(({ toRevision }) => toRevision);
  await eventually(ends).toContain(revision);
  await daemon.stop();
  return revision;
}

/** Types the command that a refusal gives after these words. */
async function takeAdvice(operator: Operator, refused: { code; stdout }, words: RegExp) {
  expect(refused.code, operator.transcript).toBe(2);
  const [, command] = new RegExp(`${words.source}\\s+\`(.*?)\``).exec(operator.transcript) ?? [];
  expect(command, operator.transcript).toBeDefined();
  await operator.type(`${command} --yes`);
}

const SAVES = {
  'backup save': (lab: Lab) => new Operator(lab).run(`backup save --to ${placeOf(lab)}`),
  etcdctl: (lab: Lab) => lab.etcdctl(['snapshot', 'save', join(placeOf(lab), 'cron.db')]),
};

test.for(Object.keys(SAVES))('a later snapshot by %s does not hide the archive', async (how) => {
  const lab = await withLab({ size: 1, tls: false });
  const revision = await archiving(lab, async () => {
    await lab.write(3);
    await SAVES[how](lab);
    await lab.write(10);
  });
  await lab.wipe('cp1');
  const operator = new Operator(lab);
  const plain = await operator.run(`restore ${placeOf(lab)} --dry-run`);
  expect(plain.stdout).toContain(`The archive goes on to revision ${revision}.`);
  const exact = await operator.run(`restore ${placeOf(lab)} --until ${revision - 2} --dry-run`);
  expect(exact.code, operator.transcript).toBe(0);
  await operator.run(`restore ${placeOf(lab)} --until latest --yes`);
  expect(await whyNotWhole(lab), operator.transcript).toBeUndefined();
});

/** cp3 missed the last writes, and the others are lost. */
async function staleSurvivor(): Promise<Lab> {
  const lab = await withLab({ tls: false });
  await ledBy(lab, 'cp1');
  await archiving(lab, async () => {
    await lab.write(3);
    await SAVES['backup save'](lab);
    await lab.write(3);
    await caughtUp(lab);
    await lab.kill('cp3');
    await lab.write(10, { on: 'cp1' });
  });
  await lab.wipe('cp1', 'cp2');
  return lab;
}

test('nor does it from a salvage', HEAVY, async () => {
  const lab = await staleSurvivor();
  ruinDatabase(lab, 'cp3');
  const operator = new Operator(lab);
  await operator.run(`recover --backups ${placeOf(lab)} --yes`);
  expect(await whyNotWhole(lab), operator.transcript).toBeUndefined();
});

test('a stale copy that is named with --keep is rolled forward too', async () => {
  const lab = await staleSurvivor();
  const operator = new Operator(lab);
  await operator.run(`recover --keep cp3 --backups ${placeOf(lab)} --yes`);
  expect(await whyNotWhole(lab), operator.transcript).toBeUndefined();
});

test('where a new cluster has been backed up at the same revisions, the operator chooses', async () => {
  const lab = await withLab({ size: 1, tls: false });
  const revision = await archiving(lab, () => lab.write(10));
  await lab.wipe('cp1');
  lab.setConfig('cp1', { 'initial-cluster-state': 'new' });
  await lab.start('cp1');
  await lab.write(1, { record: false });
  const operator = new Operator(lab);
  await archiving(lab, () => lab.write(40, { record: false }));
  expect((await operator.run(`restore ${placeOf(lab)} --until latest --yes`)).code).toBe(2);
  operator.transcript = '';
  const refused = await operator.run(`restore ${placeOf(lab)} --until ${revision} --yes`);
  await takeAdvice(operator, refused, /For\s+the\s+earlier,\s+run/);
  expect(await whyNotWhole(lab), operator.transcript).toBeUndefined();
});

async function rolledBack(): Promise<Lab> {
  const lab = await withLab({ size: 1, tls: false });
  let rollBack!: () => void;
  await archiving(lab, async () => {
    await lab.write(3);
    await lab.stop('cp1');
    rollBack = imageOf(lab, 'cp1');
    await lab.start('cp1');
    await lab.write(10);
  });
  await lab.kill('cp1');
  rollBack();
  await lab.start('cp1');
  return lab;
}

test('the archive is restored over disks that were rolled back and written to', async () => {
  const lab = await rolledBack();
  await lab.etcdctl(['put', '/later', 'x']);
  const operator = new Operator(lab);
  const refused = await operator.run(`restore ${placeOf(lab)} --until latest --yes`);
  await takeAdvice(operator, refused, /nearest\s+point\s+is\s+\d+:\s+run/);
  expect(operator.transcript).toMatch(/lacks:\s+\/later[^]*Not used: the log on cp1 goes another/);
  expect(await whyNotWhole(lab), operator.transcript).toBeUndefined();
});

test('recover --backups is not content with such a cluster, but is once it is restored', async () => {
  const lab = await rolledBack();
  const operator = new Operator(lab);
  const recover = () => operator.run(`recover --backups ${placeOf(lab)} --yes`);
  await takeAdvice(operator, await recover(), /that\s+you\s+want,\s+run/);
  expect(await whyNotWhole(lab), operator.transcript).toBeUndefined();
  expect((await recover()).code, operator.transcript).toBe(0);
});

test('the history on the hosts is restored where only it has the revision, and by a copy where both do', async () => {
  const lab = await rolledBack();
  const keys = await lab.write(20, { record: false });
  const { revision } = await lab.status('cp1');
  await lab.etcdctl(['del', '/', '--prefix']);
  const operator = new Operator(lab);
  const restore = (until: number) => operator.run(`restore ${placeOf(lab)} --until ${until} --yes`);
  expect((await restore(revision - 15)).code).toBe(2);
  expect(operator.transcript).toMatch(/copy\s+the\s+backup/);
  await restore(revision);
  expect(await lab.etcdctl(['get', keys.at(-1)!]), operator.transcript).toContain(keys.at(-1));
});

test('a later backup is used past damage in the archive', async () => {
  const lab = await withLab({ size: 1, tls: false });
  const revision = await archiving(lab, async () => {
    await lab.write(10);
    await SAVES['backup save'](lab);
    await lab.write(1, { record: false });
  });
  const [{ bases, pieces }] = (await listArchive(await openPlace(placeOf(lab)))).chains.flatMap(
    spansOf,
  );
  const first = pieces.find(({ last }) => last > bases[0].sidecar.bounds.maxIndex)!;
  overwrite(first.location, 60, Buffer.from('rot'));
  await lab.wipe('cp1');
  const operator = new Operator(lab);
  const refused = await operator.run(`restore ${placeOf(lab)} --until latest --yes`);
  await takeAdvice(
    operator,
    refused,
    new RegExp(`nearest\\s+point\\s+is\\s+${revision - 1}:\\s+run`),
  );
  expect(await whyNotWhole(lab), operator.transcript).toBeUndefined();
});

async function foundAnew(lab: Lab): Promise<void> {
  await SAVES['backup save'](lab);
  await lab.wipe('cp1');
  lab.setConfig('cp1', { 'initial-cluster-state': 'new', 'initial-cluster-token': 'again' });
  await lab.start('cp1');
}

test("an empty cluster's backup is not taken for the latest", async () => {
  const lab = await withLab({ size: 1, tls: false });
  await foundAnew(lab);
  await SAVES['backup save'](lab);
  await lab.wipe('cp1');
  const operator = new Operator(lab);
  const refused = await operator.run(`restore ${placeOf(lab)} --until latest --yes`);
  await takeAdvice(operator, refused, /For\s+the\s+earlier,\s+run/);
  expect(await whyNotWhole(lab), operator.transcript).toBeUndefined();
});

test("an earlier install's backups do not keep the present one from being salvaged", async () => {
  const lab = await withLab({ size: 1, tls: false });
  await foundAnew(lab);
  await lab.etcdctl(['put', '/first', 'x']);
  await SAVES['backup save'](lab);
  await lab.etcdctl(['put', '/second', 'x']);
  await lab.kill('cp1');
  ruinDatabase(lab, 'cp1');
  const operator = new Operator(lab);
  expect(
    (await operator.run(`recover --backups ${placeOf(lab)} --yes`)).code,
    operator.transcript,
  ).toBe(0);
  expect(await lab.etcdctl(['get', '/', '--prefix', '--keys-only'])).toMatch(
    /^\/first\s+\/second\s*$/,
  );
});

test('a salvage of a rolled-back disk names the archive that it leaves out', async () => {
  const lab = await rolledBack();
  await lab.etcdctl(['put', '/later', 'x']);
  await lab.kill('cp1');
  ruinDatabase(lab, 'cp1');
  const { stdout } = await new Operator(lab).run(`recover --backups ${placeOf(lab)} --dry-run`);
  expect(stdout).toContain('Not used: the archive');
});
