import { ReachedHost } from '../../core/model/observation.ts';
import { partsOf } from '../../core/plan/recovery/replayed.ts';
import { bytes, unique } from '../../core/text/words.ts';
import { toKeyValue } from '../../etcd/client/replies.ts';
import { StoredHistory } from '../../etcd/disk/database/history.ts';
import { readDatabaseFile } from '../../etcd/disk/database/snapshot-file.ts';
import { Observer } from '../observe/observer.ts';
import type { Backups } from '../replay/backups.ts';
import { isIntact, type Kept } from '../replay/kept.ts';
import { replayOf } from '../replay/recipe.ts';
import { must, type RunningMember } from './running.ts';
import type { Start } from './starts.ts';
import type { Revisions } from './timeline.ts';

/** With no compaction, the scratch etcd needs the log once as its WAL, and in bbolt about twice more. */
const [LOG_COPIES, GZIP_RATIO] = [3, 5];
const HEADROOM_BYTES = 512 * 2 ** 20;

interface Replaying {
  readonly observer: Observer;
  readonly member: RunningMember;
  /** The one with the most room comes first. */
  readonly hosts: readonly ReachedHost[];
  readonly backups: Backups | undefined;
  /** The last entry that the member had applied, before the logs were read. */
  readonly appliedIndex: number;
}

/** Has a host's etcd apply the log with the compactions left out, and lends the result. Else says why not. */
export async function withReplayed<T>(
  { observer, member, hosts: [host], backups, appliedIndex }: Replaying,
  start: Start,
  use: (revisions: Revisions) => Promise<T>,
): Promise<{ result: T } | { why: string }> {
  if (!host) return { why: 'no host is in reach' };
  const { route } = start;
  const neededBytes = await roomFor(observer, start);
  if ((host.facts.freeBytes ?? Infinity) < neededBytes)
    return { why: `no host has ${bytes(neededBytes)} free beside its data, to replay the log in` };
  const request = await replayOf(
    observer,
    { host: host.name, ...partsOf(route) },
    backups,
    route.legs.map(({ piece }) => piece),
  );
  const stop = { index: Math.min(route.index, appliedIndex) };
  return observer.replayOn(host.name, { ...request, stop, keepsHistory: true }, ({ files, path }) =>
    readDatabaseFile(files, path, async (store) => {
      const { revision, compactRevision } = (await store.contents()).database;
      if (revision < member.from) return { why: `the logs in reach end at revision ${revision}` };
      const history = await StoredHistory.of(store);
      if (!(await agrees(history, revision, member)))
        return {
          why: `a replay of the log differs from the running cluster at revision ${revision}, and was not used`,
        };
      return { result: await use(revisionsIn(history, Math.max(1, compactRevision), revision)) };
    }),
  );
}

/** Lends the revisions in the snapshot that a rebuild restored. Undefined if no copy of it is sound. */
export async function withRestored<T>(
  observer: Observer,
  copies: readonly Kept[],
  use: (revisions: Revisions) => Promise<T>,
): Promise<T | undefined> {
  for (const copy of copies) {
    if (!(await isIntact(observer, copy))) continue;
    return readDatabaseFile(observer.instance(copy.host).files, copy.path, async (store) => {
      const { revision, compactRevision } = (await store.contents()).database;
      return use(
        revisionsIn(await StoredHistory.of(store), Math.max(1, compactRevision), revision),
      );
    });
  }
  return undefined;
}

/** The folder is on the disk of a running member, which must not fill. */
async function roomFor(observer: Observer, { route, archivedBytes }: Start): Promise<number> {
  const folders = unique(route.legs.flatMap(({ piece }) => piece.folder ?? []));
  const listings = await Promise.all(
    folders.map(({ host, walDir }) => observer.instance(host).files.list(walDir)),
  );
  const walBytes = Math.max(
    0,
    ...listings.map((files = []) =>
      files.reduce((sum, { name, sizeBytes }) => sum + (name.endsWith('.wal') ? sizeBytes : 0), 0),
    ),
  );
  return (
    2 * (route.base?.sizeBytes ?? 0) +
    LOG_COPIES * (walBytes + GZIP_RATIO * archivedBytes) +
    HEADROOM_BYTES
  );
}

/** A transaction that failed only by reading at a compacted revision succeeds in the replay, and shifts all later ones. */
async function agrees(
  history: StoredHistory,
  revision: number,
  member: RunningMember,
): Promise<boolean> {
  const { count, newest } = history.summary();
  const all = await member.client.range(
    { key: '\0', rangeEnd: '\0', revision, countOnly: true, serializable: true },
    member.options,
  );
  if (all.kind === 'failed' && all.reason.includes('future revision')) return false;
  return (
    must(all).count === count &&
    (!newest || (await member.valueAt(newest.key, revision))?.modRevision === newest.revision)
  );
}

const revisionsIn = (history: StoredHistory, from: number, to: number): Revisions => ({
  from,
  to,
  async visit(after, upTo, visit) {
    for await (const { message, revision, nth, deleted } of history.records(after, upTo))
      visit({ ...toKeyValue(message), modRevision: revision, deleted }, nth);
  },
  async valueAt(key, revision) {
    const record = await history.recordOf(key, revision);
    return record && toKeyValue(record);
  },
});
