import { randomBytes } from 'node:crypto';
import { posix } from 'node:path';
import { Bolt, META_BYTES } from '../../etcd/disk/database/bolt.ts';
import {
  readDatabaseFile,
  readSnapshotFile,
  verifyDatabase,
} from '../../etcd/disk/database/snapshot-file.ts';
import { lowerVersion } from '../../etcd/disk/database/version-marks.ts';
import { commitTail } from '../../etcd/disk/wal/append.ts';
import { Feed, type Selection } from '../../etcd/disk/wal/feed.ts';
import { WalReader } from '../../etcd/disk/wal/reader.ts';
import { PROBE_KEY, revokesLease } from '../../etcd/disk/wal/replayed.ts';
import { readWalTail } from '../../etcd/disk/wal/tail.ts';
import { counted } from '../../host/files/counted.ts';
import { HostError, type Host } from '../../host/host.ts';
import { DIGEST, runOrThrow } from '../../host/scripts.ts';
import { findRestorer, runTool } from '../installers/programs.ts';
import { failureLineOf } from '../machine/tools.ts';
import { UnreachableRevision, type Replay, type ReplayBase, type Replayed } from '../replay.ts';
import { applyLog, SCRATCH, whileRunning } from './scratch-etcd.ts';
import { WORK_MS, workFolder, type Subject } from './staging.ts';

const LONG = { timeoutMs: WORK_MS };
const ATTEMPTS = 3;

const COPY_MEMBER = `umask 077
mkdir -p "$3/member/snap" "$3/member/wal" && cp "$2"/*.wal "$3/member/wal/" || exit
for file in "$1"/member/snap/db "$1"/member/snap/*.snap "$1"/member/snap/*.snap.db; do
  [ ! -e "$file" ] || cp "$file" "$3/member/snap/" || exit
done`;

// With blocks of one byte, dd loses nothing to a short read.
const PATCH = 'dd of="$1" bs=1 seek="$2" conv=notrunc';
const APPEND = 'dd if=/dev/null of="$1" bs=1 seek="$2" && cat >>"$1"';
const TRIM = `${DIGEST}; dd if=/dev/null of="$1" bs=1 seek="$2" && digest <"$1"`;
const SEAL = `${DIGEST}; cat >>"$1" && digest <"$1"`;

// Its input ends without a line if quorate dies. A tool may then go on writing for a while.
const REMOVE_AFTER = `trap '' HUP PIPE
read -r _ || for _ in 1 2 3 4 5; do rm -rf "$1" 2>/dev/null; sleep 1; done
rm -rf "$1"`;

/**
 * Has the host's own etcd apply a log to a base, in a private folder that is removed once `use` ends.
 * Nothing else on the host is changed.
 */
export async function replay<T>(
  subject: Subject,
  request: Replay,
  use: (result: Replayed) => Promise<T>,
): Promise<T> {
  const { host, seen } = subject;
  // Beside the data it has the same room and protection. A host may have lost that folder.
  const parent =
    seen.dataDir !== undefined && (await host.list(seen.dataDir)) ? seen.dataDir : '/var/tmp';
  const folder = workFolder(parent, `replay-${randomBytes(6).toString('hex')}`);
  return whileRunning(host, REMOVE_AFTER, [folder], async () => {
    let { stop } = request;
    if (stop && 'revision' in stop)
      stop = { index: await indexOf(subject, folder, request, stop.revision) };
    return use(await build(subject, folder, request, stop?.index ?? Infinity));
  }).then(({ result }) => result);
}

async function build(
  subject: Subject,
  folder: string,
  request: Replay,
  upTo: number,
): Promise<Replayed> {
  const { host } = subject;
  const { version, keepsHistory, report } = request;
  const applied = await apply(subject, folder, request, {
    upTo,
    compactsUpTo: keepsHistory ? -1 : Infinity,
  });
  const { path } = applied;
  report?.('checking the snapshot');
  // Alone for the replay, a newer etcd has raised the cluster's version to its own.
  for (const mark of version ? await lowerVersion(host, path, version) : [])
    await patch(host, path, mark);
  const { sizeBytes, revision } = await readSnapshotFile(host, path);
  await verifyDatabase(host, path);
  return { ...applied, files: host, revision, sizeBytes, seal: () => seal(host, path, sizeBytes) };
}

/** Only applying an entry tells whether it took a revision, so this takes a replay of its own. */
async function indexOf(
  subject: Subject,
  folder: string,
  request: Replay,
  revision: number,
): Promise<number> {
  const { host } = subject;
  const { path } = await apply(subject, folder, request, {
    upTo: Infinity,
    compactsUpTo: revision,
    probeFor: revision,
  });
  const [reached, next] = await readDatabaseFile(
    host,
    path,
    async (store) =>
      [(await store.contents()).database.revision, await store.recordAt(revision + 1)] as const,
  );
  if (next?.bytes(1).equals(PROBE_KEY)) return Number(next.text(5));
  throw new UnreachableRevision(revision, reached);
}

async function apply(
  subject: Subject,
  folder: string,
  request: Replay,
  selection: Selection,
): Promise<Pick<Replayed, 'path' | 'index' | 'digest'>> {
  const { host, name } = subject;
  const { base, report } = request;
  const dataDir = posix.join(folder, 'data');
  const path = posix.join(dataDir, 'member/snap/db');
  for (let attempt = 1; ; attempt++) {
    await runOrThrow(
      host,
      `make ${folder}`,
      'umask 077; rm -rf "$1" && mkdir "$1"',
      [folder],
      LONG,
    );
    report?.(`copying the data on ${name}`);
    if (base.kind === 'member') {
      await runOrThrow(
        host,
        `copy ${base.dataDir}`,
        COPY_MEMBER,
        [base.dataDir, base.walDir, dataDir],
        LONG,
      );
      const tail = await readWalTail(host, { dataDir });
      await patch(host, tail.file, commitTail(tail));
      report?.(`replaying its log, up to index ${tail.last.index}`);
      await applyLog(subject, folder);
      return { path, index: tail.last.index, digest: '' };
    }
    const start = await found(subject, folder, base, report);
    const tail = await readWalTail(host, { dataDir });
    const feed = new Feed(tail, start, selection);
    const input = counted(feed.frames(request.log?.(start.index) ?? []), (sofar) =>
      report?.(`sending the log to ${name}: ${sofar}, up to index ${feed.index}`),
    );
    await runOrThrow(host, `write ${tail.file}`, APPEND, [tail.file, String(tail.offset)], {
      ...LONG,
      input,
    });
    report?.(`replaying the log, up to index ${feed.index}`);
    await applyLog(subject, folder);
    if (selection.probeFor !== undefined || !(await hasExpiredLease(host, tail.file, feed)))
      return { path, index: feed.index, digest: feed.digest };
    if (attempt === ATTEMPTS)
      throw new HostError(
        'failed',
        `${host.label}: a lease expired each time before the replay's etcd had stopped; the host may be overloaded`,
      );
  }
}

/** Makes a stopped cluster of one that holds the base, and gives the base's place in its own history. */
async function found(
  subject: Subject,
  folder: string,
  base: Exclude<ReplayBase, { kind: 'member' }>,
  report: Replay['report'],
): Promise<{ index: number; revision: number }> {
  const { host } = subject;
  if (base.kind === 'nothing') {
    await applyLog(subject, folder);
    await runOrThrow(host, `clear ${folder}`, 'rm "$1/log"', [folder]);
    return { index: 0, revision: 1 };
  }
  const file = posix.join(folder, 'base.db');
  if (base.kind === 'file')
    await runOrThrow(host, `copy ${base.path}`, 'cp "$1" "$2"', [base.path, file], LONG);
  else
    await runOrThrow(host, `write ${file}`, 'cat >"$1"', [file], {
      ...LONG,
      input: counted(base.open(), (sofar) =>
        report?.(`copying the data to ${subject.name}: ${sofar}`),
      ),
    });
  const newest = base.older ? await Bolt.open(host, file) : undefined;
  if (newest)
    await patch(host, file, { offset: newest.metaOffset, bytes: Buffer.alloc(META_BYTES) });
  const { consistentIndex: index, revision, sizeBytes } = await readSnapshotFile(host, file);
  const bump = (base.restoredAt ?? revision) - revision;
  const restorer = await findRestorer(subject);
  await runOrThrow(host, `trim ${file}`, APPEND, [file, String(sizeBytes)], LONG);
  const args = [
    'snapshot',
    'restore',
    file,
    '--skip-hash-check',
    `--data-dir=${folder}/data`,
    `--name=${SCRATCH.name}`,
    `--initial-advertise-peer-urls=${SCRATCH.peerUrl}`,
    `--initial-cluster=${SCRATCH.name}=${SCRATCH.peerUrl}`,
    ...(bump > 0 ? [`--bump-revision=${bump}`, '--mark-compacted'] : []),
  ];
  const result =
    restorer && (await runTool(subject, { tool: restorer.tool, args, folders: [folder], ...LONG }));
  if (result?.exitCode !== 0)
    throw new HostError(
      'failed',
      `${host.label}: could not restore the database to replay on: ${failureLineOf(result)}`,
    );
  await runOrThrow(host, `remove ${file}`, 'rm "$1"', [file], LONG);
  return base.restoredAt ? { index: 1, revision: base.restoredAt } : { index, revision };
}

/** etcd leads for a moment before it stops, and a short lease can run out in it. */
async function hasExpiredLease(host: Host, file: string, { cursor }: Feed): Promise<boolean> {
  for await (const { entries } of new WalReader(host, posix.dirname(file), { cursor }).read())
    if (entries.some(revokesLease)) return true;
  return false;
}

async function patch(
  host: Host,
  file: string,
  { offset, bytes }: { readonly offset: number; readonly bytes: Buffer },
): Promise<void> {
  await runOrThrow(host, `write ${file}`, PATCH, [file, String(offset)], { ...LONG, input: bytes });
}

/** A snapshot is the database's pages in use, and then their SHA-256. Gives that of the whole. */
async function seal(host: Host, path: string, sizeBytes: number): Promise<string> {
  const digestIn = (output: Buffer): string => output.toString().slice(0, 64);
  const body = await runOrThrow(host, `hash ${path}`, TRIM, [path, `${sizeBytes}`], LONG);
  const input = Buffer.from(digestIn(body), 'hex');
  return digestIn(await runOrThrow(host, `seal ${path}`, SEAL, [path], { ...LONG, input }));
}
