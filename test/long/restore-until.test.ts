import { spawnSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { listArchive, spansOf } from '../../src/backup/archive/chains.ts';
import { openPlace } from '../../src/backup/places/place.ts';
import type { Lab } from '../../src/lab/lab.ts';
import { waitFor } from '../../src/lab/wait.ts';
import { Dice } from '../chaos/dice.ts';
import { ageKey } from '../support/age.ts';
import { quorate, spawnQuorate, withLab } from '../support/lab.ts';
import { argsFor, change, setAsideOn, SILENT } from '../support/recovery.ts';
import { databaseOf, grant, overwrite, stateOf } from '../support/replay.ts';
import { eventually, startDaemon } from '../support/watch.ts';

const HEAVY = { tags: 'heavy' };
const replayIn = ({ steps }) => steps.find(({ step }) => step.kind === 'replay').step;

async function archived(lab: Lab, to: string) {
  const { revision } = await lab.status('cp1');
  const span = async () => (await listArchive(await openPlace(to))).chains.flatMap(spansOf).at(-1);
  await eventually(async () => (await span())?.toRevision).toBe(revision);
  return (await span())!;
}

test(
  'an encrypted archive restores a time, and names a piece that is not as written',
  HEAVY,
  async () => {
    const lab = await withLab({ size: 1 });
    const to = join(lab.folder, 'place');
    const { identity, recipient } = ageKey(lab.folder);
    const daemon = await startDaemon([
      '--config',
      lab.config,
      '--backup-to',
      to,
      '--backup-encrypt-to',
      recipient,
    ]);
    await daemon.printed(/backup-saved/);
    await lab.etcdctl(['put', '/leased', 'x', '--lease', await grant(lab)]);
    await archived(lab, to);
    const [then, time] = [await stateOf(lab), new Date().toISOString()];
    await lab.etcdctl(['del', '', '--prefix']);
    const damaged = (await archived(lab, to)).pieces.at(-1)!.location;
    await lab.write(2);
    const { fromMs } = await archived(lab, to);
    daemon.signal('SIGKILL');
    await lab.write(2);
    const last = await stateOf(lab);
    const restore = (code: number, until: string, ...more: string[]) =>
      change(
        lab,
        code,
        'restore',
        to,
        '--identity',
        identity,
        '--until',
        until,
        ...(more.length > 0 ? more : ['--dry-run']),
      );

    const byTime = await restore(0, time);
    expect(replayIn(byTime).revision).toBe(then.revision);
    expect(byTime.notes.join()).toMatch(/had been made by/);
    expect(replayIn(await restore(0, 'latest')).revision).toBe(last.revision);
    expect((await restore(2, String(last.revision + 1))).next).toContain(
      `--until ${last.revision}`,
    );
    expect((await restore(2, '2001-01-01T00:00:00Z')).next).toContain(
      new Date(fromMs).toISOString(),
    );
    expect((await restore(2, new Date().toISOString())).reason).toMatch(/dates nothing after/);

    await lab.wipe('cp1');
    overwrite(damaged, 40, Buffer.from('altered'));
    const refused = await restore(2, 'latest', '--yes');
    expect(refused.stdout).toContain(damaged);
    expect(refused.next).toContain(`--until ${then.revision}`);
    await restore(0, String(then.revision), '--yes');
    expect((await stateOf(lab)).data).toEqual(then.data);
    expect((await restore(0, String(then.revision), '--yes')).outcome).toBe('nothing-to-do');
  },
);

test('a point that is neither a revision nor a time is bad input', async () => {
  const { code, stderr } = await quorate(['restore', 'any.db', '--until', 'yesterday']);
  expect([code, stderr]).toEqual([3, expect.stringContaining('neither a revision nor a time')]);
});

const MOMENTS = [
  /^\[\d+\/\d+\] make a snapshot at/m,
  /^\[\d+\/\d+\] restore it/m,
  /^\[\d+\/\d+\] fence/m,
  /^\[\d+\/\d+\] set aside/m,
];

const unlocked = (lab: Lab) =>
  waitFor(
    'its lock to clear',
    () => spawnSync('flock', ['-ns', join(lab.host('cp1').stateDir, 'lock'), 'true']).status !== 1,
  );

/** Kills the command while it plans, and then a random while into each kind of step. */
async function killRepeatedly(lab: Lab, words: string[]) {
  const dice = new Dice(process.env['KILL_SEED'] ?? '1');
  const { dataDir } = lab.host('cp1');
  const scratch = () =>
    readdirSync(dataDir).filter((name) => name.startsWith('quorate-work-replay'));
  for (const moment of [undefined, ...MOMENTS]) {
    const run = spawnQuorate(argsFor(lab, [...words, '--yes', ...SILENT]));
    await (moment ? run.printed(moment) : waitFor('a replay', () => scratch().length > 0, 120_000));
    await new Promise((resolve) =>
      setTimeout(resolve, dice.below(moment === MOMENTS[0] || !moment ? 600 : 40)),
    );
    run.signal('SIGKILL');
    expect((await run.result).signal).toBe('SIGKILL');
    await unlocked(lab);
    await waitFor('its scratch folder to go', () => scratch().length === 0, 60_000);
  }
}

function expectOneOperation(lab: Lab) {
  const history = join(lab.host('cp1').stateDir, 'history');
  const states = readdirSync(history).map(
    (name) => JSON.parse(readFileSync(join(history, name), 'utf8')).state,
  );
  expect([states, setAsideOn(lab, 'cp1').length]).toEqual([['done'], 1]);
  expect(readdirSync(lab.host('cp1').dataDir)).toEqual(['member']);
}

test('a salvage that is killed again and again is still one operation', HEAVY, async () => {
  const lab = await withLab({ size: 1 });
  const { data } = await stateOf(lab);
  await lab.kill('cp1');
  truncateSync(databaseOf(lab), 5000);
  await killRepeatedly(lab, ['recover']);
  await change(lab, 0, 'recover', '--yes', ...SILENT);
  expect((await stateOf(lab)).data).toEqual(data);
  expectOneOperation(lab);
});

test('so is a restore to a revision, which no other point takes up', HEAVY, async () => {
  const lab = await withLab({ size: 1 });
  const base = join(lab.folder, 'base.db');
  await lab.etcdctl(['snapshot', 'save', base]);
  await lab.write(5);
  const { data, revision } = await stateOf(lab);
  await lab.write(5);
  const words = ['restore', base, '--until', String(revision)];
  await killRepeatedly(lab, words);
  expect(
    (await change(lab, 2, 'restore', base, '--until', 'latest', '--yes', ...SILENT)).reason,
  ).toMatch(/interrupted/);
  rmSync(base);
  await change(lab, 0, ...words, '--yes', ...SILENT);
  expect((await stateOf(lab)).data).toEqual(data);
  expectOneOperation(lab);
});

test.for([
  ["a file outside the member's data", 'other.db'],
  ['the database of another cluster beside it', 'hosts/cp1/data-events/member/snap/db'],
])('a journal cannot make a replay read %s', HEAVY, async ([, place]) => {
  const [lab, neighbour] = [await withLab({ size: 1 }), await withLab({ size: 1 })];
  await Promise.all([lab, neighbour].map((one) => one.stop('cp1')));
  const other = join(lab.folder, place);
  cpSync(databaseOf(place === 'other.db' ? lab : neighbour), other);
  rmSync(join(lab.host('cp1').dataDir, 'member/wal'), { recursive: true });
  const run = spawnQuorate(argsFor(lab, ['recover', '--yes']));
  await run.printed(MOMENTS[0]!);
  run.signal('SIGKILL');
  await run.result;
  await unlocked(lab);
  const journal = join(lab.host('cp1').stateDir, 'journal');
  const path = join(
    journal,
    readdirSync(journal).find((name) => /^\w.*\.json$/.test(name))!,
  );
  writeFileSync(path, readFileSync(path, 'utf8').replaceAll(databaseOf(lab), other));
  expect((await change(lab, 2, 'recover', '--yes')).reason).toContain(
    "no part of its member's data",
  );
  await change(lab, 0, 'recover', '--yes');
  expect(await lab.missingKeys()).toEqual({ cp1: [] });
});

test('a lease that has long run out does not run out in the replay', HEAVY, async () => {
  const lab = await withLab({ size: 1 });
  const base = join(lab.folder, 'base.db');
  await lab.etcdctl(['snapshot', 'save', base]);
  const put = await lab.etcdctl([
    'put',
    '/brief',
    'x',
    '--lease',
    await grant(lab, 3),
    '-w',
    'json',
  ]);
  const { revision } = JSON.parse(put).header;
  await waitFor('the lease to run out', async () => (await lab.etcdctl(['get', '/brief'])) === '');
  const reached = async (until: string) =>
    replayIn(await change(lab, 0, 'restore', base, '--until', until, '--dry-run')).revision;
  expect([await reached(String(revision)), await reached('latest')]).toEqual([
    revision,
    revision + 1,
  ]);
});
