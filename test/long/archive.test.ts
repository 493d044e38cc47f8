import {
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { listArchive, spansOf } from '../../src/backup/archive/chains.ts';
import { readEntries } from '../../src/backup/archive/read.ts';
import { fetchSnapshot } from '../../src/backup/fetch.ts';
import { openPlace } from '../../src/backup/places/place.ts';
import { ageKey } from '../support/age.ts';
import { quorate, withLab } from '../support/lab.ts';
import { behind, slowLink } from '../support/paths.ts';
import { startWriter } from '../support/writer.ts';
import { findSeaweed, startS3 } from '../support/s3.ts';
import { eventually, scratchFolder, startDaemon } from '../support/watch.ts';

const spansIn = async (to: string) => {
  const place = await openPlace(to);
  const { chains } = await listArchive(place).finally(() => place.close());
  return chains.flatMap(spansOf).sort((a, b) => a.fromMs - b.fromMs);
};

/** The lab's keys that are in the span's first base or, read as a restore reads it, in its log. */
async function keysIn(to: string, { bases: [base], pieces }, identity?: string) {
  const keys = new Set<string>();
  const note = (bytes: Buffer) => {
    for (const [key] of bytes.toString('latin1').matchAll(/\/(lab|stray)\/\w{8}\/\d{6}/g))
      keys.add(key);
  };
  const fetched = await fetchSnapshot(base.location, identity);
  note(readFileSync(fetched.path));
  await fetched.dispose();
  const place = await openPlace(to);
  const after = base.sidecar.bounds.minIndex;
  for await (const { entries } of readEntries(place, pieces, { after, identity }))
    for (const { data } of entries) note(data);
  place.close();
  return [...keys].sort();
}

/** Waits until the newest span ends at the revision that etcdctl sees. */
async function caughtUp(lab, to: string, on = 'cp1') {
  await lab.etcdctl(['get', 'anything'], { on });
  const { revision } = await lab.status(on);
  await eventually(async () => (await spansIn(to).catch(() => [])).at(-1)?.toRevision).toBe(
    revision,
  );
  return spansIn(to);
}

const lagOf = async (daemon) =>
  Number(/^quorate_archive_lag_seconds\S+ (\S+)$/m.exec(await daemon.metrics())?.[1]);

test('the archive has every write across restarts and a failing place, and never mixes histories', async () => {
  const lab = await withLab({ size: 1 });
  const to = join(scratchFolder(), 'place');
  const key = ageKey(lab.folder);
  const args = ['--config', lab.config, '--backup-to', to, '--backup-encrypt-to', key.recipient];
  const first = await startDaemon(args);
  await first.printed(/backup-saved/);
  await lab.write(30);
  await caughtUp(lab, to);
  first.signal('SIGKILL');
  await lab.write(10);
  await lab.stop('cp1');
  await lab.start('cp1');

  const second = await startDaemon(args, first.state);
  const [{ chain }] = await caughtUp(lab, to);
  const folder = join(to, chain.id);
  renameSync(folder, `${to}.away`);
  writeFileSync(folder, '');
  await lab.write(10);
  await second.printed(/archive-failed/);
  const lag = await lagOf(second);
  await eventually(() => lagOf(second)).toBeGreaterThan(lag);
  second.signal('SIGSTOP');
  rmSync(folder);
  renameSync(`${to}.away`, folder);
  second.signal('SIGCONT');
  await second.printed(/archive-resumed/);
  const [span, ...others] = await caughtUp(lab, to);
  expect([others, span.bases.length, second.log('archive-gap')]).toEqual([[], 1, []]);
  const real = lab.recordedKeys().sort();
  expect(await keysIn(to, span, key.identity)).toEqual(real);
  const last = span.pieces.at(-1).location;
  expect(readFileSync(last, 'latin1')).not.toContain('/lab/');
  expect(key.open(last).toString('latin1')).toContain('/lab/');
  await second.stop();

  // The same IDs and a longer log, before a daemon that remembers nothing.
  await lab.wipe('cp1');
  lab.setConfig('cp1', { 'initial-cluster-state': 'new' });
  await lab.start('cp1');
  const strays = await lab.write(100, { record: false });
  await quorate(['accept', '--yes', '--config', lab.config]);
  const third = await startDaemon(args);
  await third.printed(/archive-gap.*another history[^]*backup-saved/);
  await caughtUp(lab, to);
  strays.push(...(await lab.write(5, { record: false })));
  const [old, fresh] = await caughtUp(lab, to);
  await third.stop();
  expect(await keysIn(to, old, key.identity)).toEqual(real);
  expect(await keysIn(to, fresh, key.identity)).toEqual(strays.sort());

  expect((await quorate(['backup', 'list', to, '--json'])).json().spans).toMatchObject([
    { fromRevision: 101, toRevision: 106 },
    { fromRevision: 21, toRevision: 71 },
  ]);
  const verify = async () =>
    (await quorate(['backup', 'verify', to, '--identity', key.identity, '--json'])).json();
  expect(await verify()).toMatchObject({ status: 'ok', faults: [] });
  truncateSync(last, 300);
  const verdict = await verify();
  expect(verdict).toMatchObject({ status: 'critical', faults: [{ location: last }] });
  expect(verdict.spans[1].toRevision).toBeLessThan(71);
});

test('it ends at the last write, whenever in a round that was made', async () => {
  const lab = await withLab({ size: 1 });
  const to = scratchFolder();
  // Over this link the rounds have no pause, so a write often falls between two questions of one.
  const { prefix } = slowLink(lab, 60);
  const target = behind(lab, () => prefix);
  const daemon = await startDaemon([...target, '--backup-to', to, '--interval', '100ms']);
  await daemon.printed(/backup-saved/);
  for (let count = 0; count < 25; count++) {
    await lab.write(1 + (count % 3));
    await caughtUp(lab, to);
  }
});

test('a backup of a busy, distant member is a base of the archive', async () => {
  const lab = await withLab({ size: 1, keys: 100, settings: { 'backend-batch-interval': '1ms' } });
  const to = scratchFolder();
  // Such a member commits during every read of its database.
  const { prefix } = slowLink(lab, 60);
  const writer = startWriter(lab, { paceMs: 5, timeoutMs: 10_000 });
  const daemon = await startDaemon([...behind(lab, () => prefix), '--backup-to', to]);
  await daemon.printed(/backup-saved/);
  await writer.stop();
  const [span] = await caughtUp(lab, to);
  expect(span.bases[0].sidecar.bounds.minIndex).toBeGreaterThan(100);
  expect(span.chain.pieces[0].first).toBeGreaterThan(50);
});

test('a backup that failed in an outage is tried again when that ends, not minutes later', async () => {
  const lab = await withLab({ size: 1 });
  await lab.stop('cp1');
  const to = scratchFolder();
  const daemon = await startDaemon(['--config', lab.config, '--backup-to', to]);
  await daemon.printed(/backup-failed/);
  await lab.start('cp1');
  const [span] = await caughtUp(lab, to);
  expect(await keysIn(to, span)).toEqual(lab.recordedKeys().sort());
});

test('retention deletes the log with its base, and keeps the last base of a chain', async () => {
  const lab = await withLab({ size: 1 });
  const to = scratchFolder();
  const limits = ['--backup-every', '1s', '--backup-keep', '2'];
  const daemon = await startDaemon(['--config', lab.config, '--backup-to', to, ...limits]);
  const writer = startWriter(lab, { paceMs: 50, timeoutMs: 10_000 });
  await eventually(() => daemon.log('backup-saved').length).toBeGreaterThan(3);
  await writer.stop();
  await caughtUp(lab, to);
  await daemon.stop();
  const [span, ...others] = await spansIn(to);
  expect(others).toEqual([]);
  expect(span.chain.pieces[0].first).toBeGreaterThan(1);
  expect(await keysIn(to, span)).toEqual(expect.arrayContaining(lab.recordedKeys()));

  const saved = await quorate([
    'backup',
    'save',
    '--config',
    lab.config,
    '--to',
    to,
    '--keep',
    '1',
    '--json',
  ]);
  expect(saved.json().clusters[0].spared).toMatchObject([{ location: span.bases.at(-1).location }]);
  expect(await spansIn(to)).toMatchObject([{ toRevision: span.toRevision }]);
  expect((await quorate(['backup', 'verify', to])).code).toBe(0);
});

test(
  'it goes on through new leaders, lost members, a rejoin and a recovery',
  { tags: 'heavy' },
  async () => {
    const lab = await withLab();
    const to = scratchFolder();
    const run = async (...args: string[]) =>
      expect(
        await quorate([...args, '--yes', '--config', lab.config, '--timeout', '10s']),
      ).toMatchObject({ code: 0 });
    const daemon = await startDaemon(['--config', lab.config, '--backup-to', to]);
    await daemon.printed(/backup-saved/);
    for (const [name, other] of [
      ['cp1', 'cp2'],
      ['cp2', 'cp3'],
      ['cp3', 'cp1'],
    ]) {
      await lab.kill(name);
      await lab.write(10, { on: other });
      await caughtUp(lab, to, other);
      await lab.start(name);
      await eventually(daemon.status).toBe('ok');
    }
    await run('member', 'rejoin', 'cp2');
    await lab.write(10);
    const [span, ...others] = await caughtUp(lab, to);
    expect([others, daemon.log('archive-gap')]).toEqual([[], []]);
    expect(await keysIn(to, span)).toEqual(expect.arrayContaining(lab.recordedKeys()));

    await lab.wipe('cp2', 'cp3');
    await run('recover');
    await eventually(() => daemon.log('backup-saved').length).toBe(2);
    await lab.write(10);
    const spans = await caughtUp(lab, to);
    expect([spans.length, daemon.log('archive-gap').length]).toEqual([2, 1]);
    expect(await keysIn(to, spans[1])).toEqual(expect.arrayContaining(lab.recordedKeys()));
  },
);

test(
  'it follows the WAL into a new segment, and takes a new base once that is purged',
  { tags: 'heavy' },
  async () => {
    const settings = { 'max-request-bytes': '8000000', 'snapshot-count': '10' };
    const lab = await withLab({ size: 1, settings });
    const to = scratchFolder();
    const args = ['--config', lab.config, '--backup-to', to, '--backup-gzip'];
    const first = await startDaemon(args);
    await first.printed(/backup-saved/);
    await lab.write(1, { valueBytes: 5_000_000 });
    await lab.write(70, { valueBytes: 1_000_000 });
    const [span] = await caughtUp(lab, to);
    await first.stop();
    expect(await keysIn(to, span)).toEqual(expect.arrayContaining(lab.recordedKeys()));

    await lab.write(70, { valueBytes: 1_000_000 });
    await lab.write(30);
    const wal = join(lab.host('cp1').dataDir, 'member/wal');
    const segments = readdirSync(wal)
      .filter((name) => name.endsWith('.wal'))
      .sort();
    expect(segments.length).toBeGreaterThan(2);
    for (const name of segments.slice(0, -1)) rmSync(join(wal, name));
    const second = await startDaemon(args, first.state);
    await second.printed(/archive-gap.*lacks the entries[^]*backup-saved/);
    await lab.write(1);
    expect(await caughtUp(lab, to)).toHaveLength(2);
  },
);

test(
  'it archives to S3, and goes on there after a restart',
  { tags: 'heavy' },
  async ({ skip }) => {
    const s3 = await startS3((await findSeaweed()) ?? skip());
    onTestFinished(() => s3.stop());
    for (const [name, value] of Object.entries(s3.env)) vi.stubEnv(name, value);
    onTestFinished(() => void vi.unstubAllEnvs());
    const lab = await withLab({ size: 1 });
    const to = `s3://${s3.bucket}/etcd`;
    const args = ['--config', lab.config, '--backup-to', to];
    const first = await startDaemon(args);
    await first.printed(/backup-saved/);
    await first.stop();
    await lab.write(10);
    await startDaemon(args, first.state);
    const [span, ...others] = await caughtUp(lab, to);
    expect(others).toEqual([]);
    expect(await keysIn(to, span)).toEqual(lab.recordedKeys().sort());
    expect((await quorate(['backup', 'verify', to])).code).toBe(0);
  },
);
