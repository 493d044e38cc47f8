// A part of the data was renamed or moved by hand, and still holds writes that nothing else does.
import {
  copyFileSync,
  cpSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmSync,
  truncateSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Lab } from '../../src/lab/lab.ts';
import { etcdFolder } from '../../src/lab/binaries.ts';
import { ledBy, restoreByHand } from '../../src/lab/scenarios/steps.ts';
import { metric } from '../../src/lab/witness.ts';
import { Operator } from '../advice/follow.ts';
import { whyNotWhole } from '../advice/judge.ts';
import { mends } from '../advice/mends.ts';
import { configure } from '../advice/story.ts';
import { withLab } from '../support/lab.ts';
import { change } from '../support/recovery.ts';
import { databaseOf } from '../support/replay.ts';
import { buildIn } from '../support/versions.ts';
import { inMember, rename, restored } from '../support/data-folder.ts';

const heavy = { tags: ['heavy'] };
const { minor } = buildIn(await etcdFolder());

const segmentsOf = (lab: Lab) =>
  readdirSync(inMember(lab, 'wal'))
    .filter((name) => name.endsWith('.wal'))
    .sort();

/** Leaves the database some writes behind the log, as a power cut does. */
async function cutPower(lab: Lab) {
  const old = join(lab.folder, 'old.db');
  await lab.stop('cp1');
  copyFileSync(databaseOf(lab), old);
  await lab.start('cp1');
  await lab.write(10);
  await lab.kill('cp1');
  copyFileSync(old, databaseOf(lab));
}

test('a renamed WAL gives the writes that the database lacks', async () => {
  const lab = await restored();
  await cutPower(lab);
  rename(lab, 'wal', 'wal.bak');
  const { commands, transcript } = await mends(lab, 'no-quorum');
  expect(transcript).toContain(inMember(lab, 'wal.bak'));
  expect(commands).toEqual(['quorate recover']);
});

test.for([
  ['its database is renamed', (lab: Lab) => rename(lab, 'snap/db', 'snap/db.bak')],
  ['its snap folder is renamed', (lab: Lab) => rename(lab, 'snap', 'snap.bak')],
  [
    'both of its folders are renamed',
    (lab: Lab) => {
      rename(lab, 'snap', 'old-snap');
      rename(lab, 'wal', 'wal.old');
    },
  ],
  [
    'the segments of its WAL are renamed',
    (lab: Lab) => segmentsOf(lab).map((name) => rename(lab, `wal/${name}`, `wal/${name}.bak`)),
  ],
  ['its WAL is where a setting once put it', (lab: Lab) => rename(lab, 'wal', '../../etcd-wal')],
] as const)('a lone member keeps every write when %s', heavy, async ([, damage]) => {
  const lab = await restored();
  await cutPower(lab);
  damage(lab);
  expect((await mends(lab, 'no-quorum')).commands).toEqual(['quorate recover']);
});

test.for([
  ['idle', 0],
  ['written to', 3],
] as const)('etcd was started again without its WAL, and is %s', async ([, writes]) => {
  const lab = await withLab({ size: 1, tls: false, keys: 60 });
  configure(lab, 'self-only');
  await cutPower(lab);
  rename(lab, 'wal', 'wal.bak');
  // From 3.6 on it skips the entry that announces it, and so leads but does not serve yet.
  const host = lab.host('cp1');
  await (minor < 6 ? lab.start('cp1') : lab.launch('cp1'));
  await host.waitUntil('lead', async () => (await metric(host, 'etcd_server_is_leader')) === 1);
  // It logs them, takes them for entries that it has applied, and never answers.
  for (let n = 0; n < writes; n++)
    await expect(lab.etcdctl(['put', '/late', 'x'], { timeoutMs: 300 })).rejects.toThrow(
      /deadline|timed out/,
    );
  const { commands, transcript } = await mends(lab, 'member-data-corrupt');
  expect(commands).toEqual(['quorate recover']);
  // Once its new log has passed the database, it acknowledges writes again.
  expect(transcript).toMatch(/\] fence cp1[^]*\] make a snapshot/);
});

test('a renamed last segment is known by the one before it', heavy, async () => {
  const lab = await restored({ hasLease: false });
  const input = 'x'.repeat(1_400_000);
  for (let n = 0; n < 60 && segmentsOf(lab).length < 2; n++)
    await lab.etcdctl(['put', '/large'], { input });
  await lab.write(5);
  await cutPower(lab);
  const [, last] = segmentsOf(lab);
  rename(lab, `wal/${last}`, `wal/${last}.corrupt`);
  expect((await mends(lab, 'no-quorum')).commands).toEqual(['quorate recover']);
});

test('a whole log that was renamed is enough without a database', heavy, async () => {
  const lab = await withLab({ size: 1, tls: false });
  await lab.kill('cp1');
  rmSync(inMember(lab, 'snap'), { recursive: true });
  rename(lab, 'wal', 'wal.bak');
  expect((await mends(lab, 'no-quorum')).commands).toEqual(['quorate recover']);
});

test('so is a whole log whose segments were renamed', heavy, async () => {
  const lab = await withLab({ size: 1, tls: false });
  await lab.kill('cp1');
  rmSync(inMember(lab, 'snap'), { recursive: true });
  for (const name of segmentsOf(lab)) rename(lab, `wal/${name}`, `wal/${name}.bak`);
  expect((await mends(lab, 'no-quorum')).commands).toEqual(['quorate recover']);
});

test('an old copy of the data folder is a base for the log', heavy, async () => {
  const lab = await restored({ hasLease: false });
  const { dataDir } = lab.host('cp1');
  await lab.stop('cp1');
  cpSync(dataDir, `${dataDir}.bak`, { recursive: true });
  await lab.start('cp1');
  await lab.write(10);
  await lab.kill('cp1');
  truncateSync(databaseOf(lab), 5000);
  expect((await mends(lab, 'no-quorum')).commands).toEqual(['quorate recover']);
});

test('a renamed WAL that only looks like the right one waits for --trust-log', async () => {
  const lab = await restored({ hasLease: false });
  await cutPower(lab);
  rename(lab, 'wal', 'wal.bak');
  const refused = await change(lab, 2, 'recover', '--yes');
  expect(JSON.stringify(refused)).toMatch(/--trust-log.*wal\.bak/);
  await change(lab, 0, 'recover', '--yes', '--trust-log');
  expect(await whyNotWhole(lab)).toBeUndefined();
});

test("another cluster's parts beside the data are not mixed in", heavy, async () => {
  const other = await withLab({ size: 1, tls: false, keys: 300 });
  await other.etcdctl(['put', '/foreign', 'x']);
  await other.stop('cp1');
  const lab = await restored();
  await lab.stop('cp1');
  rmSync(inMember(lab, 'wal'), { recursive: true });
  cpSync(inMember(other, 'wal'), inMember(lab, 'wal.bak'), { recursive: true });
  mkdirSync(inMember(lab, 'snap.bak'));
  copyFileSync(databaseOf(other), inMember(lab, 'snap.bak/db'));
  const { notes } = await change(lab, 0, 'recover', '--yes');
  expect(notes.join('\n')).toMatch(/Not used: .*snap\.bak\/db on cp1 may hold later writes/);
  expect(await whyNotWhole(lab)).toBeUndefined();
  expect(await lab.etcdctl(['get', '/foreign'])).toBe('');
});

test('a stale survivor is not preferred to the renamed parts of the others', heavy, async () => {
  const lab = await withLab({ tls: false });
  await ledBy(lab, 'cp2');
  await lab.stop('cp1');
  await lab.write(20);
  await lab.kill('cp2', 'cp3');
  for (const host of ['cp2', 'cp3'])
    for (const part of ['snap', 'wal']) rename(lab, part, `old-${part}`, host);
  expect((await mends(lab, 'no-quorum')).commands).toEqual(['quorate recover']);
});

test("the newest data was moved to another member's host", async () => {
  const lab = await withLab({ tls: false });
  await ledBy(lab, 'cp1');
  await lab.stop('cp2');
  await lab.write(10);
  await lab.stop('cp1', 'cp3');
  rmSync(inMember(lab, '', 'cp3'), { recursive: true });
  renameSync(inMember(lab, ''), inMember(lab, '', 'cp3'));
  const ending = await new Operator(lab).follow();
  expect(ending.commands, ending.transcript).toEqual(['quorate recover', 'quorate member add cp1']);
  expect(await whyNotWhole(lab), ending.transcript).toBeUndefined();
});

const cutShort = (lab: Lab) => truncateSync(databaseOf(lab), 5000);
const renameData = (lab: Lab, host = 'cp1') =>
  renameSync(lab.host(host).dataDir, `${lab.host(host).dataDir}.bak`);

/** Only cp1 has the last writes, and cp3 has all before them. */
async function newestOnOne() {
  const lab = await withLab({ tls: false });
  await ledBy(lab, 'cp1');
  await lab.stop('cp3');
  await lab.write(10);
  await lab.kill('cp1', 'cp2');
  await lab.wipe('cp2');
  return lab;
}

test('a damaged copy with the last writes is not given up for a misplaced one', async () => {
  const lab = await newestOnOne();
  cutShort(lab);
  renameData(lab, 'cp3');
  expect((await mends(lab, 'data-misplaced')).commands).toEqual(['quorate recover --keep cp3']);
});

test.for([
  ['an older copy', async () => {}],
  ['nothing else', (lab: Lab) => lab.wipe('cp3')],
] as const)(
  'a damaged data folder that was renamed is salvaged beside %s',
  heavy,
  async ([, rest]) => {
    const lab = await newestOnOne();
    cutShort(lab);
    renameData(lab);
    await rest(lab);
    expect((await mends(lab, 'no-quorum')).commands).toEqual(['quorate recover']);
  },
);

test(
  "another cluster's folder with a like name is not taken for the lost data",
  heavy,
  async () => {
    const other = await withLab({ size: 1, tls: false });
    await other.stop('cp1');
    const lab = await withLab({ size: 1, tls: false });
    await lab.wipe('cp1');
    cpSync(other.host('cp1').dataDir, `${lab.host('cp1').dataDir}-events`, { recursive: true });
    const { report, command } = await new Operator(lab).check();
    expect(command, report).toBeUndefined();
    await change(lab, 2, 'recover', '--yes');
  },
);

/** Its log is longer than that of a cluster restored from `snapshot`. */
async function copiedBeforeRestore() {
  const lab = await withLab({ size: 1, tls: false, keys: 100 });
  const { dataDir } = lab.host('cp1');
  const [snapshot, copy] = [join(lab.folder, 'backup.db'), `${dataDir}.bak`];
  await lab.etcdctl(['snapshot', 'save', snapshot]);
  await lab.stop('cp1');
  cpSync(dataDir, copy, { recursive: true });
  return { lab, snapshot, copy };
}

async function writeAndRenameBoth(lab: Lab) {
  await lab.write(10);
  await lab.stop('cp1');
  rename(lab, 'snap', 'old-snap');
  rename(lab, 'wal', 'wal.old');
}

test('a copy of the cluster that a restore replaced is not taken for the data', heavy, async () => {
  const { lab, snapshot } = await copiedBeforeRestore();
  await change(lab, 0, 'restore', snapshot, '--yes');
  await writeAndRenameBoth(lab);
  expect((await mends(lab, 'no-quorum')).commands).toEqual(['quorate recover']);
});

test('the longer log does not decide between stray parts of two histories', heavy, async () => {
  const { lab, snapshot, copy } = await copiedBeforeRestore();
  truncateSync(join(copy, 'member/snap/db'), 5000);
  await restoreByHand(lab, 'cp1', snapshot);
  await lab.start('cp1');
  await writeAndRenameBoth(lab);
  const { reason } = await change(lab, 2, 'recover', '--yes');
  expect(reason).toMatch(/more than one history.*data\.bak.*old-snap/);
  rmSync(copy, { recursive: true });
  await change(lab, 0, 'recover', '--yes');
  expect(await whyNotWhole(lab)).toBeUndefined();
});

/** Stops etcd and copies its database, which lacks the revisions at which other copies end. */
async function copyCompacted(lab: Lab, to: string, puts: number) {
  for (let nth = 0; nth < puts; nth++) await lab.etcdctl(['put', '/compacted', to]);
  const [{ Status }] = JSON.parse(await lab.etcdctl(['endpoint', 'status', '-w', 'json']));
  await lab.etcdctl(['compact', '--physical', String(Status.header.revision)]);
  await lab.stop('cp1');
  copyFileSync(databaseOf(lab), to);
}

test('nor does the higher index, between databases that cannot be compared', async () => {
  const lab = await withLab({ size: 1, tls: false });
  const snapshot = join(lab.folder, 'snapshot.db');
  await lab.etcdctl(['snapshot', 'save', snapshot], { on: 'cp1' });
  await copyCompacted(lab, join(lab.folder, 'before.db'), 30);
  await restoreByHand(lab, 'cp1', snapshot);
  await lab.start('cp1');
  await lab.write(5);
  await copyCompacted(lab, inMember(lab, 'db.after'), 2);
  copyFileSync(join(lab.folder, 'before.db'), inMember(lab, 'db.before'));
  for (const part of ['snap', 'wal']) rmSync(inMember(lab, part), { recursive: true });
  const { reason } = await change(lab, 2, 'recover', '--yes');
  expect(reason).toMatch(/nothing proves.*db\.before.*db\.after/);
  rmSync(inMember(lab, 'db.before'));
  await change(lab, 0, 'recover', '--yes');
  expect(await whyNotWhole(lab)).toBeUndefined();
});

test('two copies of one compacted database leave nothing to choose', async () => {
  const lab = await withLab({ size: 1, tls: false });
  await copyCompacted(lab, inMember(lab, 'db.bak'), 2);
  copyFileSync(databaseOf(lab), inMember(lab, 'db.old'));
  for (const part of ['snap', 'wal']) rmSync(inMember(lab, part), { recursive: true });
  expect((await mends(lab, 'no-quorum')).commands).toEqual(['quorate recover']);
});

test('a stale database in place is not preferred to a later one beside it', async () => {
  const lab = await withLab({ size: 1, tls: false });
  await copyCompacted(lab, inMember(lab, 'db.old'), 2);
  await lab.start('cp1');
  await lab.write(5);
  await copyCompacted(lab, inMember(lab, 'db.bak'), 2);
  renameSync(inMember(lab, 'db.old'), databaseOf(lab));
  rmSync(inMember(lab, 'wal'), { recursive: true });
  const { reason } = await change(lab, 2, 'recover', '--yes');
  expect(reason).toMatch(/nothing proves.*db\.bak/);
  rmSync(databaseOf(lab));
  await change(lab, 0, 'recover', '--yes');
  expect(await whyNotWhole(lab)).toBeUndefined();
});

test('a renamed WAL adds its writes to an older copy elsewhere on its host', heavy, async () => {
  const lab = await withLab({ size: 1, tls: false });
  const host = lab.host('cp1');
  await lab.stop('cp1');
  cpSync(host.dataDir, host.path('etcd-copy'), { recursive: true });
  await lab.start('cp1');
  await lab.write(10);
  await lab.kill('cp1');
  rmSync(inMember(lab, 'snap'), { recursive: true });
  rename(lab, 'wal', 'wal.old');
  expect((await mends(lab, 'data-misplaced')).commands).toEqual(['quorate recover --keep cp1']);
});
