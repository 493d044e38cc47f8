// A restore's log begins after the data that was restored. With its snap folder gone, etcd starts
// all the same, and makes a database from that log alone.
import { posix } from 'node:path';
import type { FileEntry, Files } from '../../host/host.ts';
import { readStore } from './database/database.ts';
import { oldestPuts } from './database/bases.ts';
import { orDamage } from './faults.ts';
import { positionInName } from './raft-snapshot.ts';
import type { SnapFolder } from './start-up.ts';
import { askedIn } from './wal/asked.ts';
import { parseEntry } from './wal/entry.ts';
import { RECORD } from './wal/frame.ts';
import { listSegments } from './wal/segment.ts';
import { Wal, type WalReading } from './wal/wal.ts';

/** etcd's `max-snapshots`. A higher one may have been set after the purge. */
const DEFAULT_KEPT = 5;

export const hasSnapOfRestore = (entries: readonly FileEntry[]): boolean =>
  entries.some(({ name }) => positionInName(name)?.term === 1);

/** The marks of the puts that a WAL asks for, as far as it can be read. */
export async function putsAskedIn(files: Files, walFolder: string): Promise<Set<number>> {
  const marks = new Set<number>();
  const [first, ...others] = await listSegments(files, walFolder);
  if (!first) return marks;
  const wal = new Wal(files, [first, ...others], ({ type, data }) => {
    for (const asked of type === RECORD.entry ? askedIn(parseEntry(data)) : [])
      if (asked.kind === 'put') marks.add(asked.mark);
  });
  await orDamage(wal.read('full'));
  return marks;
}

/**
 * A restore keeps its revisions and leaves a .snap file, which etcd deletes only once it has
 * `keptSnapshots` later ones. People delete them too, so the records have the last word.
 */
export async function lacksRestoredData(
  files: Files,
  { log, end }: WalReading,
  { path, entries, contents }: SnapFolder,
  { live, keptSnapshots }: { readonly live: boolean; readonly keptSnapshots: number },
): Promise<boolean> {
  // 3.7 does not start on such a database.
  if (log.origin !== 'restore' || !contents || (contents.storageMinor ?? 0) >= 7) return false;
  const snaps = entries.filter(({ name }) => positionInName(name)).length;
  if (hasSnapOfRestore(entries) || snaps >= Math.min(keptSnapshots, DEFAULT_KEPT)) return false;
  if (contents.database.revision > contents.database.consistentIndex) return false;
  const oldest = await readStore(files, posix.join(path, 'db'), live, oldestPuts, (a, b) =>
    a.join() === b.join() ? b : undefined,
  );
  const asked = await putsAskedIn(files, posix.dirname(end.path));
  return oldest?.every((mark) => asked.has(mark)) ?? false;
}
