import { posix } from 'node:path';
import type { Member } from '../../core/model/member.ts';
import type { FileEntry, Files } from '../../host/host.ts';
import { readContents, type Contents } from './database/database.ts';
import { Damage, Moved, unlessMalformed } from './faults.ts';
import { NO_MEMBERS, replay, type Membership } from './membership.ts';
import type { Position } from './wal/raft-log.ts';
import { parseRaftSnapshot, positionInName, type RaftSnapshot } from './raft-snapshot.ts';
import { checkBeyond, type Segment } from './wal/segment.ts';
import type { WalReading } from './wal/wal.ts';

export const MAX_SNAP_FILE_BYTES = 64 * 1024 * 1024;

export interface SnapFolder {
  readonly path: string;
  readonly entries: readonly FileEntry[];
  /** Of its `db`. */
  readonly contents: Contents | undefined;
}

/** What etcd would start from. */
export interface StartUp {
  readonly wal: WalReading;
  readonly snapshot: RaftSnapshot | undefined;
  /** The last entry, or the snapshot if none follows it. */
  readonly last: Position;
  readonly databasePath: string;
  readonly contents: Contents | undefined;
}

/** Makes etcd's own choices at start, and throws Damage where it would give up. */
export async function startUp(
  files: Files,
  first: Segment,
  wal: WalReading,
  folder: SnapFolder,
): Promise<StartUp> {
  const { log } = wal;
  const snapshot = await newestSnapshot(files, wal, folder);
  const index = snapshot?.index ?? 0;
  const needed = Math.max(first.index, log.missingUpTo);
  // From 3.7 on the WAL's own records are enough, and a bounded read may have skipped them.
  const unseen = !wal.whole && (folder.contents?.storageMinor ?? 0) >= 7;
  if (index < needed && !unseen) {
    throw new Damage(
      `${folder.path} has no usable .snap file at index ${needed} or later, ` +
        'and the WAL no longer reaches back further',
    );
  }
  const last = snapshot && index > log.last.index ? { index, term: snapshot.term } : log.last;
  const blank = !log.clientWrites && !snapshot;
  if (log.state.commit > last.index && !blank) {
    throw new Damage(
      `${wal.end.path} commits index ${log.state.commit}, but the log ends at ${last.index}`,
    );
  }

  const databasePath = posix.join(folder.path, 'db');
  const applied = folder.contents?.database.consistentIndex ?? 0;
  // etcd would start, and make a database that holds only what was written since.
  if (log.origin === 'restore' && !snapshot && applied === 0)
    throw new Damage(
      `${databasePath} is missing or empty, and the log lacks the data that was restored into it`,
    );
  if (applied >= index) return { wal, snapshot, last, databasePath, contents: folder.contents };

  // A database that came from the leader, and that etcd would now rename to `db`.
  const name = `${index.toString(16).padStart(16, '0')}.snap.db`;
  if (!folder.entries.some((entry) => entry.name === name)) {
    const state = folder.contents ? `is at index ${applied}` : 'is missing or empty';
    throw new Damage(`${databasePath} ${state}, and the raft snapshot needs it at index ${index}`);
  }
  const received = posix.join(folder.path, name);
  const contents = await readContents(files, received, false);
  if (!contents) throw new Moved(`${received} went away while it was read`);
  return { wal, snapshot, last, databasePath: received, contents };
}

/** A database that is ahead of its log is the one sign of a hole too long for sampling to cross. */
export async function checkForHole(files: Files, start: StartUp, reach: number): Promise<void> {
  const applied = start.contents?.database.consistentIndex ?? 0;
  if (applied > start.last.index) await checkBeyond(files, start.wal.end, reach);
}

/** etcd starts on this, and then takes the next entries for ones that it has applied, and drops them. */
export function checkLogCovers({ wal, contents, last, databasePath }: StartUp): void {
  const applied = contents?.database.consistentIndex ?? 0;
  if (applied <= last.index || (contents?.database.revision ?? 1) <= 1) return;
  throw new Damage(
    `${wal.end.path} ends at index ${last.index}, but ${databasePath} has applied ${applied}`,
  );
}

/** The newest snapshot that is sound, committed, and on record in the WAL. */
async function newestSnapshot(
  files: Files,
  { log, whole }: WalReading,
  { path, entries, contents }: SnapFolder,
): Promise<RaftSnapshot | undefined> {
  const recorded = log.snapshots.filter(({ index }) => index <= log.state.commit);
  const newest = recorded.at(-1);
  if (newest && (contents?.storageMinor ?? log.minor ?? 0) >= 7)
    return { ...newest, membership: NO_MEMBERS };

  for (const name of entries
    .map((entry) => entry.name)
    .sort()
    .reverse()) {
    const claimed = positionInName(name);
    if (!claimed || claimed.index > log.state.commit) continue;
    const onRecord = recorded.some((it) => it.index === claimed.index && it.term === claimed.term);
    if (whole && !onRecord) continue;
    const bytes = await files.read(posix.join(path, name), MAX_SNAP_FILE_BYTES);
    if (!bytes) throw new Moved(`${posix.join(path, name)} went away while it was read`);
    const snapshot = unlessMalformed(() => parseRaftSnapshot(bytes));
    if (snapshot?.index === claimed.index && snapshot.term === claimed.term) return snapshot;
  }
  return undefined;
}

/** The members that etcd would list once it had applied its log up to `upTo`. */
export function membershipAt({ wal, snapshot, contents }: StartUp, upTo: number): Membership {
  const { log } = wal;
  const index = snapshot?.index ?? 0;
  // Up to 3.5 etcd believes the snapshot and the log; its database holds a copy that can be wrong.
  const logged = replay(snapshot?.membership ?? NO_MEMBERS, log.changesBetween(index, upTo));
  if (!contents || (contents.storageMinor === undefined && log.readAfter <= index)) return logged;

  const applied = Math.max(contents.database.consistentIndex, log.readAfter);
  const pending = log.changesBetween(applied, upTo);
  if (contents.storageMinor !== undefined) return replay(contents.membership, pending);
  const edits = log
    .changesBetween(log.readAfter, Math.min(applied, upTo))
    .filter(({ kind }) => kind !== 'add' && kind !== 'remove');
  return replay(mended(contents.membership, logged), [...edits, ...pending]);
}

/** The same without the database, for a disk that etcd cannot start from. It may be out of date. */
export async function membersInLog(
  files: Files,
  wal: WalReading,
  folder: SnapFolder,
): Promise<Member[]> {
  const snapshot = await newestSnapshot(files, wal, folder);
  const changes = wal.log.changesBetween(snapshot?.index ?? 0, wal.log.state.commit);
  return replay(snapshot?.membership ?? NO_MEMBERS, changes).members;
}

/** Corrects the database's list, where a bounded read skipped entries that could have changed it. */
function mended(stored: Membership, logged: Membership): Membership {
  const known = new Map(logged.members.map((member) => [member.id, member]));
  const real = stored.members.filter(({ id }) => known.has(id));
  const taken = new Set(real.flatMap(({ peerUrls }) => peerUrls));
  const members = stored.members.flatMap((member) => {
    const fromLog = known.get(member.id);
    // A restore by 3.4 leaves the old members behind, on URLs that real ones now hold.
    if (!fromLog) return member.peerUrls.some((url) => taken.has(url)) ? [] : [member];
    // Before 3.5.20, a 3.5 member's record stays as it was added.
    if (member.clientUrls.length > 0) return [member];
    return [{ ...fromLog, learner: member.learner && fromLog.learner }];
  });
  return { ...stored, members };
}
