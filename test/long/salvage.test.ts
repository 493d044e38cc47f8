import {
  copyFileSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { isKeptName } from '../../src/cluster/replay/kept.ts';
import type { Lab } from '../../src/lab/lab.ts';
import { damageRecord, walFolder } from '../../src/lab/scenarios/wal.ts';
import { Operator } from '../advice/follow.ts';
import { removeRestoredSnapshots } from '../support/holders.ts';
import { quorate, withLab, withScenario } from '../support/lab.ts';
import { ALL, change, expectEveryKey, setAsideOn, SILENT } from '../support/recovery.ts';
import { databaseOf, grant, overwrite, stateOf } from '../support/replay.ts';

const HEAVY = { tags: 'heavy' };

async function lone(options = {}) {
  const lab = await withLab({ size: 1, ...options });
  await lab.etcdctl(['put', '/leased', 'x', '--lease', await grant(lab)]);
  return lab;
}

async function expectSalvaged(
  lab: Lab,
  before: Awaited<ReturnType<typeof stateOf>>,
  ...flags: string[]
) {
  const result = await change(lab, 0, 'recover', '--yes', ...flags);
  const { step } = result.steps.find((one) => one.step.kind === 'replay');
  expect(step.revision).toBe(before.revision);
  expect((await stateOf(lab)).data).toEqual(before.data);
  expect(readdirSync(lab.host('cp1').dataDir)).toEqual(['member']);
  return { ...result, step };
}

async function saveBackup(lab: Lab, place = join(lab.folder, 'backups')) {
  const { code, stderr } = await quorate(['backup', 'save', '--to', place, '--config', lab.config]);
  expect(code, stderr).toBe(0);
  return place;
}

/** Zeroes the page that holds the newest copy of this key. */
function zeroPageOf(lab: Lab, key: string) {
  const bytes = readFileSync(databaseOf(lab));
  for (let at = bytes.indexOf(key); at >= 0; at = bytes.indexOf(key, at + 1))
    overwrite(databaseOf(lab), at - (at % 4096), Buffer.alloc(4096));
}

test('a damaged database comes back from a whole log; then, with a backup, from one that is not whole', async () => {
  const lab = await lone();
  const [key] = await lab.write(30);
  const before = await stateOf(lab);
  await lab.stop('cp1');
  zeroPageOf(lab, key!);
  const damaged = readFileSync(databaseOf(lab));
  const { command, report } = await new Operator(lab).check();
  expect(command ?? report).toMatch(/^quorate recover --config/);
  const { step, notes } = await expectSalvaged(lab, before);
  expect(step.base.kind).toBe('nothing');
  expect(notes).toContain('Every write in the log of cp1 is kept.');
  expect(readFileSync(join(setAsideOn(lab, 'cp1')[0]!, 'member/snap/db')).equals(damaged)).toBe(
    true,
  );

  // This log begins with a restore, so by itself it would lack all that came before.
  const place = await saveBackup(lab);
  await lab.etcdctl(['put', '/leased-later', 'y', '--lease', await grant(lab)]);
  await lab.etcdctl(['del', key!]);
  const later = await stateOf(lab);
  await lab.kill('cp1');
  truncateSync(databaseOf(lab), 5000);
  removeRestoredSnapshots(lab);
  expect((await new Operator(lab).check()).report).toContain('--backups PLACE');
  expect((await change(lab, 2, 'recover', '--yes')).next).toContain('--backups');
  expect((await expectSalvaged(lab, later, '--backups', place)).step.base.kind).toBe('backup');
});

test('the snapshot that a change saved on the host is a base', async () => {
  const lab = await lone();
  // After a restore the log alone is not enough.
  await change(lab, 0, 'restore', await saveBackup(lab), '--yes', '--no-snapshot');
  await lab.write(3);
  await change(lab, 0, 'defrag', '--compact', '--allow-downtime', '--yes');
  await lab.write(5);
  const before = await stateOf(lab);
  await lab.kill('cp1');
  truncateSync(databaseOf(lab), 5000);
  removeRestoredSnapshots(lab);
  expect((await new Operator(lab).check()).report).toContain('quorate recover --dry-run');
  const folder = join(lab.host('cp1').folder, 'state/snapshots');
  const kept = join(folder, readdirSync(folder).findLast(isKeptName));
  const whole = readFileSync(kept);
  // Its pages are sound, and only the checksum disagrees.
  writeFileSync(kept, Buffer.from(whole).fill(0, whole.length - 32));
  const rotted = await quorate(['recover', '--dry-run', '--config', lab.config]);
  expect(rotted.code, rotted.stdout).toBe(2);
  writeFileSync(kept, whole);
  const { step } = await expectSalvaged(lab, before);
  expect(step.base.path).toMatch(/snapshots\/[^/]+\.db$/);
});

test.for([
  [
    'a record of its log is damaged',
    (lab: Lab, key: string) => damageRecord(lab.host('cp1'), key),
    /Every write in the log/,
  ],
  [
    'its log is lost',
    (lab: Lab) => rmSync(walFolder(lab.host('cp1')), { recursive: true }),
    /No whole log goes past/,
  ],
] as const)(
  'a lone member comes back from its database when %s',
  HEAVY,
  async ([, damage, note]) => {
    const lab = await lone();
    // The keys of one call are logged in any order, and this one must not be the last.
    const [key] = await lab.write(5);
    await lab.write(5);
    const before = await stateOf(lab);
    await lab.stop('cp1');
    damage(lab, key!);
    const { step, notes } = await expectSalvaged(lab, before);
    expect(step.base.kind).toBe('database');
    expect(notes.join('\n')).toMatch(note);
  },
);

test('an older database goes on by the log, and stops at a hole that the plan names', async () => {
  const lab = await lone({ settings: { 'snapshot-count': '10' } });
  await lab.stop('cp1');
  const old = join(lab.folder, 'old.db');
  copyFileSync(databaseOf(lab), old);
  await lab.start('cp1');
  await lab.write(15);
  const before = await stateOf(lab);
  const [lost] = await lab.write(1, { record: false });
  await lab.write(20, { record: false });
  await lab.stop('cp1');
  copyFileSync(old, databaseOf(lab));
  // One hole before that database, and one after it.
  damageRecord(lab.host('cp1'), lab.recordedKeys()[3]!);
  damageRecord(lab.host('cp1'), lost!);
  const { step, notes } = await expectSalvaged(lab, before);
  expect([step.base.kind, step.log.length]).toEqual(['database', 1]);
  expect(notes.join('\n')).toMatch(/Lost: entries \d+ to \d+.* At least 20 writes/);
});

test("a database's older meta page is used where its last tree is damaged", HEAVY, async () => {
  const lab = await lone();
  await lab.stop('cp1');
  await lab.start('cp1');
  const keys = await lab.write(5);
  const before = await stateOf(lab);
  await lab.stop('cp1');
  const bytes = readFileSync(databaseOf(lab));
  const meta = bytes.readBigUInt64LE(64) > bytes.readBigUInt64LE(4096 + 64) ? 0 : 4096;
  overwrite(databaseOf(lab), Number(bytes.readBigUInt64LE(meta + 32)) * 4096, Buffer.alloc(4096));
  damageRecord(lab.host('cp1'), lab.recordedKeys()[0]!);
  expect((await expectSalvaged(lab, before)).step.base.older).toBe(true);
  expect(await lab.etcdctl(['get', keys[4]!])).toContain(keys[4]);
});

test('a database that a leader sent, and that was never moved in, is a base', HEAVY, async () => {
  const lab = await lone();
  const [key] = await lab.write(5);
  // A leader sends what `snapshot save` gives, less the checksum at its end.
  const { index } = await lab.status('cp1');
  const sent = join(lab.folder, `${index.toString(16).padStart(16, '0')}.snap.db`);
  await lab.etcdctl(['snapshot', 'save', sent]);
  truncateSync(sent, statSync(sent).size - 32);
  await lab.write(5);
  const before = await stateOf(lab);
  await lab.kill('cp1');
  const path = join(dirname(databaseOf(lab)), basename(sent));
  copyFileSync(sent, path);
  truncateSync(databaseOf(lab), 5000);
  damageRecord(lab.host('cp1'), key!);
  expect((await expectSalvaged(lab, before)).step.base).toMatchObject({ kind: 'database', path });
});

test('so is the database that a rejoin set aside', HEAVY, async () => {
  const lab = await withLab({ keys: 5 });
  await change(lab, 0, 'member', 'rejoin', 'cp3', '--yes', '--no-snapshot');
  await lab.write(5);
  await lab.etcdctl(['put', '/leased', 'x', '--lease', await grant(lab)]);
  const before = await stateOf(lab);
  await lab.stop(...ALL);
  const [aside] = setAsideOn(lab, 'cp3');
  for (const name of ALL) truncateSync(databaseOf(lab, name), 5000);
  for (const dataDir of [...lab.hosts.map((host) => host.dataDir), aside!]) {
    const folder = join(dataDir, 'member/wal');
    const wal = join(
      folder,
      readdirSync(folder).find((name) => name.endsWith('.wal'))!,
    );
    const at = readFileSync(wal).indexOf(lab.recordedKeys()[0]!);
    if (at >= 0) overwrite(wal, at, Buffer.from('XXXX'));
  }
  expect((await expectSalvaged(lab, before)).step.base.path).toBe(join(aside!, 'member/snap/db'));
  await expectEveryKey(lab, ALL);
});

test('the command that gives a host up keeps the flags of the first', HEAVY, async () => {
  const lab = await withLab({ size: 2, keys: 1 });
  await lab.powerOff('cp2');
  const place = join(lab.folder, 'the place');
  const { next } = await change(lab, 2, 'recover', '--snapshot-to', place, '--yes', ...SILENT);
  expect(next).toMatch(/quorate recover --gone .* --snapshot-to '.*the place'/);
});

test("another history's backup is never used, though it has the same IDs", HEAVY, async () => {
  const lab = await lone();
  await lab.etcdctl(['put', '/which', 'the first']);
  const place = await saveBackup(lab);
  await lab.wipe('cp1');
  lab.setConfig('cp1', { 'initial-cluster-state': 'new' });
  await lab.start('cp1');
  const keys = await lab.write(40);
  await lab.kill('cp1');
  truncateSync(databaseOf(lab), 5000);
  damageRecord(lab.host('cp1'), keys[0]!);
  const { steps, notes } = await change(lab, 0, 'recover', '--backups', place, '--dry-run');
  expect(steps[0].step.base.kind).toBe('nothing');
  expect(notes.join('\n')).toMatch(/Not used: .*nothing proves/);
  expect(notes.join('\n')).toMatch(/Lost: .* At least 39 writes/);
});

test('logs that are each damaged elsewhere make one whole log', HEAVY, async () => {
  const lab = await withLab();
  const keys = await lab.write(30);
  const before = await stateOf(lab);
  await lab.stop(...ALL);
  for (const [at, name] of ALL.entries()) {
    truncateSync(databaseOf(lab, name), 5000);
    damageRecord(lab.host(name), keys[5 + 8 * at]!);
  }
  expect((await expectSalvaged(lab, before)).step.log.length).toBeGreaterThan(1);
  await expectEveryKey(lab, ALL);
});

test('a write that an alarm turned away is turned away in the replay', HEAVY, async () => {
  const lab = await withScenario('nospace', { size: 1 });
  await expect(lab.etcdctl(['put', '/refused', 'x'])).rejects.toThrow(/space exceeded/);
  await lab.etcdctl(['del', '/stray/filler']);
  const before = await stateOf(lab);
  await lab.kill('cp1');
  truncateSync(databaseOf(lab), 5000);
  await expectSalvaged(lab, before);
});
