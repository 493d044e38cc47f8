import {
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { etcdFolder } from '../../src/lab/binaries.ts';
import type { LabHost } from '../../src/lab/host.ts';
import type { Lab } from '../../src/lab/lab.ts';
import { removeMember } from '../../src/lab/membership.ts';
import {
  caughtUp,
  crashLoop,
  exited,
  leaderless,
  ledBy,
  namesOf,
} from '../../src/lab/scenarios/steps.ts';
import { run } from '../../src/lab/run.ts';
import { waitFor } from '../../src/lab/wait.ts';
import { copyFiles } from '../advice/damage.ts';
import { settled } from '../advice/faults.ts';
import { Operator } from '../advice/follow.ts';
import { startUntil } from '../reports/by-hand.ts';
import { followToWhole, keepSide } from '../reports/outcome.ts';
import { withLab } from '../support/lab.ts';

const heavy = { tags: ['heavy'] };
const databaseOf = ({ dataDir }: LabHost) => join(dataDir, 'member/snap/db');

function filesIn({ dataDir }: LabHost, kind: 'snap' | 'wal'): string[] {
  const folder = join(dataDir, 'member', kind);
  const names = readdirSync(folder).filter((name) => name.endsWith(`.${kind}`));
  return names.sort().map((name) => join(folder, name));
}

// https://github.com/etcd-io/etcd/issues/13509
test('a data folder put back from an older copy', async () => {
  const lab = await withLab({ tls: false });
  const host = lab.host('cp3');
  await ledBy(lab, 'cp1');
  copyFiles(host.dataDir, host.path('../../older'));
  await lab.write(20);
  await caughtUp(lab);
  await lab.kill('cp3');
  rmSync(host.dataDir, { recursive: true });
  renameSync(host.path('../../older'), host.dataDir);
  await crashLoop(lab, 'cp3', /tocommit\(\d+\) is out of range/);

  const { first } = await followToWhole(lab);
  expect(first).toContain('member-data-lost');
});

// https://github.com/kubernetes/kops/issues/14560
test("two hosts that came up with each other's disks", heavy, async () => {
  const lab = await withLab({ tls: false });
  const [second, third] = [lab.host('cp2').dataDir, lab.host('cp3').dataDir];
  await ledBy(lab, 'cp1');
  await lab.stop('cp2', 'cp3');
  renameSync(second, `${second}.moving`);
  renameSync(third, second);
  renameSync(`${second}.moving`, third);
  await lab.launch('cp2', 'cp3');
  await Promise.all(namesOf(lab).map((name) => settled(lab, name)));

  const { first } = await followToWhole(lab);
  expect(first).toContain('peer-url-mismatch');
});

// No report: a near relation of the one above.
async function givenACopy() {
  const lab = await withLab({ tls: false });
  await ledBy(lab, 'cp1');
  await lab.kill('cp3');
  rmSync(lab.host('cp3').dataDir, { recursive: true });
  copyFiles(lab.host('cp2').dataDir, lab.host('cp3').dataDir);
  await lab.launch('cp3');
  await settled(lab, 'cp3');
  return lab;
}

test("a broken member that was given a copy of another's disk", heavy, async () => {
  const lab = await givenACopy();
  const { transcript } = await followToWhole(lab);
  // At any moment, cp2 may panic at a commit that only its copy had acknowledged.
  expect(transcript).toMatch(/cp2 and cp3 (have )?run as one member/);
});

test('that copy, once the original has died', heavy, async () => {
  const lab = await givenACopy();
  await lab.kill('cp2');
  const { transcript } = await followToWhole(lab);
  expect(transcript).toContain('cp2 and cp3 have run as one member');
});

test("a copy of another's disk, on which etcd has not run yet", heavy, async () => {
  const lab = await withLab({ tls: false });
  await ledBy(lab, 'cp1');
  await lab.kill('cp2', 'cp3');
  rmSync(lab.host('cp3').dataDir, { recursive: true });
  copyFiles(lab.host('cp2').dataDir, lab.host('cp3').dataDir);
  await lab.start('cp2');
  await lab.write(5, { on: 'cp1' });

  const { first, transcript } = await followToWhole(lab);
  expect(first).toEqual(['member-data-lost']);
  expect(transcript).toMatch(/is\s+a\s+copy\s+of\s+the\s+data/);
});

// https://github.com/etcd-io/etcd/issues/19601
test('raft snapshots that were lost after the start of the log was purged', heavy, async () => {
  const lab = await withLab({ tls: false, settings: { 'snapshot-count': '10' } });
  const host = lab.host('cp3');
  await ledBy(lab, 'cp1');
  await lab.write(70, { valueBytes: 1_000_000, record: false });
  await lab.write(30);
  await caughtUp(lab);
  await lab.stop('cp3');
  // As etcd's own purge does, at its next turn.
  rmSync(filesIn(host, 'wal')[0]!);
  for (const file of filesIn(host, 'snap')) truncateSync(file);
  await startUntil(lab, 'cp3', /wal: file not found/);
  await exited(host);

  const { first } = await followToWhole(lab);
  expect(first).toContain('member-data-corrupt');
});

async function cutPower(lab: Lab, names: readonly string[]): Promise<void> {
  const hosts = names.map((name) => lab.host(name));
  for (const host of hosts) copyFiles(databaseOf(host), host.path('older.db'));
  await lab.write(40);
  await caughtUp(lab);
  await lab.kill(...namesOf(lab));
  for (const host of hosts) {
    renameSync(host.path('older.db'), databaseOf(host));
    await startUntil(lab, host.name, /failed to find database snapshot file/);
    await exited(host);
  }
}

// https://github.com/kubernetes/kubernetes/issues/88574
test(
  'a power cut that left two databases of three behind their raft snapshots',
  heavy,
  async () => {
    const lab = await withLab({ tls: false, settings: { 'snapshot-count': '10' } });
    await cutPower(lab, ['cp1', 'cp2']);
    await lab.launch('cp3');
    await leaderless(lab, 'cp3');

    const { first } = await followToWhole(lab);
    expect(first).toEqual(expect.arrayContaining(['no-quorum', 'member-data-corrupt']));
  },
);

// https://github.com/etcd-io/etcd/issues/11949
test('a power cut that left no member able to start', async () => {
  const lab = await withLab({ tls: false, settings: { 'snapshot-count': '10' } });
  await cutPower(lab, namesOf(lab));

  const { first, commands } = await followToWhole(lab);
  expect([first, commands]).toEqual([
    expect.arrayContaining(['no-quorum', 'member-data-corrupt']),
    ['quorate recover'],
  ]);
});

/** One value differs on cp3, in pages that are sound, and the leader's periodic check finds it. */
async function raiseCorrupt(): Promise<Lab> {
  const version = await run(join(await etcdFolder(), 'etcd'), ['--version']);
  const prefix = /Version: 3\.[45]\./.test(version) ? 'experimental-' : '';
  const lab = await withLab({ tls: false, settings: { [`${prefix}corrupt-check-time`]: '1s' } });
  const path = databaseOf(lab.host('cp3'));
  await lab.etcdctl(['put', '/stray/marked', 'as-it-was-written']);
  await lab.write(5);
  await ledBy(lab, 'cp1');
  await lab.stop('cp3');
  const changed = readFileSync(path, 'latin1').replaceAll('as-it-was-written', 'as-it-was-changed');
  writeFileSync(path, changed, 'latin1');
  await lab.launch('cp3');
  await waitFor('the alarm', async () => /CORRUPT/.test(await lab.etcdctl(['alarm', 'list'])));
  return lab;
}

// https://github.com/etcd-io/etcd/issues/18933
test('a member whose data differs, and the CORRUPT alarm', heavy, async () => {
  const lab = await raiseCorrupt();

  const operator = new Operator(lab);
  const { first, report } = await operator.follow();
  expect(first, operator.transcript).toEqual(expect.arrayContaining(['data-diverged', 'alarm']));
  expect(report).toMatch(/with\s+--keep\s+for\s+each/);
  await keepSide(lab, operator, 'cp1');
});

// https://github.com/etcd-io/etcd-operator/issues/474
test('a CORRUPT alarm that outlives the data that it was raised for', async () => {
  const lab = await raiseCorrupt();
  const { id } = (await lab.members()).find(({ name }) => name === 'cp3')!;
  await lab.wipe('cp3');
  await removeMember(lab, id);

  const { first } = await followToWhole(lab);
  expect(first).toContain('alarm');
});
