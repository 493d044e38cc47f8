import { posix } from 'node:path';
import type {
  Database,
  Depth,
  Disk,
  FingerprintRequest,
  Fingerprints,
  Log,
} from '../../core/model/disk.ts';
import { messageOf } from '../../core/model/input-error.ts';
import type { Files } from '../../host/host.ts';
import { Bolt } from './database/bolt.ts';
import {
  readContents,
  readStore,
  type Contents,
  type LastWrite,
  Store,
} from './database/database.ts';
import type { EntryDigests } from './wal/entry-digests.ts';
import { Damage, Moved, orDamage } from './faults.ts';
import { positionInName } from './raft-snapshot.ts';
import { lacksRestoredData } from './restored-data.ts';
import {
  checkForHole,
  membershipAt,
  membersInLog,
  startUp,
  type SnapFolder,
  checkLogCovers,
} from './start-up.ts';
import { MIB, folderOf, segmentsAt } from './wal/segment.ts';
import type { Position } from './wal/raft-log.ts';
import { Wal, type WalReading } from './wal/wal.ts';

const ATTEMPTS = 3;

export interface DataPaths {
  readonly dataDir: string;
  readonly walDir?: string | undefined;
  /** `snap` and `wal` lie in `dataDir` itself, as in a `member` folder that was renamed. */
  readonly isLoose?: boolean | undefined;
  /** What was added to both of their names. */
  readonly suffix?: string | undefined;
}

export function foldersOf(paths: DataPaths): { wal: string; snap: string } {
  const { dataDir, walDir, isLoose, suffix = '' } = paths;
  const member = isLoose ? dataDir : posix.join(dataDir, 'member');
  return {
    wal: walDir || posix.join(member, `wal${suffix}`),
    snap: posix.join(member, `snap${suffix}`),
  };
}

/** One member's data directory as a witness. Changes nothing, and never throws. */
export class DataDir {
  readonly #files: Files;
  readonly #folders: { wal: string; snap: string };
  #databasePath: string;
  #digests: EntryDigests | undefined;
  #live = true;

  constructor(files: Files, paths: DataPaths) {
    this.#files = files;
    this.#folders = foldersOf(paths);
    this.#databasePath = posix.join(this.#folders.snap, 'db');
  }

  /** `keptSnapshots` is etcd's `max-snapshots`, where that is known. */
  async read(
    depth: Depth,
    { live, keptSnapshots = 1 }: { readonly live: boolean; readonly keptSnapshots?: number },
  ): Promise<Disk> {
    this.#live = live;
    const reasons: string[] = [];
    while (reasons.length < ATTEMPTS) {
      try {
        const disk = await this.#readOnce(depth, live, keptSnapshots);
        if (disk.kind !== 'corrupt' || !live || disk.lacksRestoredData) return disk;
        // Files that move look damaged in passing; real damage stays where it is.
        reasons.push(disk.reason);
        if (reasons.filter((reason) => reason === disk.reason).length === ATTEMPTS) return disk;
      } catch (error) {
        if (!(error instanceof Moved)) return { kind: 'unreadable', reason: messageOf(error) };
        reasons.push(error.message);
      }
    }
    return { kind: 'unreadable', reason: `its files keep changing (${reasons.at(-1)})` };
  }

  /** Spans come from the last read of the log; records from the database as it is now. */
  async fingerprints({ spans, revisions }: FingerprintRequest): Promise<Fingerprints> {
    const digested = spans.flatMap((span) => this.#digests?.digest(span) ?? []);
    if (revisions.length === 0) return { spans: digested, records: [] };
    const records = await readStore(
      this.#files,
      this.#databasePath,
      this.#live,
      (store) => store.records(revisions),
      (earlier, later) => later.filter(({ digest }) => earlier.some((it) => it.digest === digest)),
    ).catch(() => undefined);
    return { spans: digested, records: records ?? [] };
  }

  lastWrite(): Promise<LastWrite | undefined> {
    const read = (store: Store): Promise<LastWrite | undefined> => store.lastWrite();
    return readStore(this.#files, this.#databasePath, this.#live, read).catch(() => undefined);
  }

  async #readOnce(depth: Depth, live: boolean, keptSnapshots: number): Promise<Disk> {
    const files = this.#files;
    const { wal: walFolder, snap } = this.#folders;
    const [walEntries = [], entries = []] = await Promise.all([
      files.list(folderOf(walFolder)),
      files.list(snap),
    ]);
    // After the listing, so that the database is no older than any snapshot listed.
    const readDatabase = (): Promise<Contents | Damage | undefined> =>
      orDamage(readContents(files, posix.join(snap, 'db'), live));

    const [first, ...others] = segmentsAt(walFolder, walEntries);
    if (!first) {
      if (walEntries.some(({ name }) => name.endsWith('.wal'))) {
        return { kind: 'corrupt', reason: `no .wal file in ${walFolder} is named as a segment` };
      }
      const contents = entries.length > 0 && (await readDatabase());
      if (!contents) return { kind: 'empty' };
      if (contents instanceof Damage) return { kind: 'no-log' };
      const memberIds = contents.membership.members.map(({ id }) => id);
      return { kind: 'no-log', ...databaseOf(contents), memberIds };
    }

    const wal = new Wal(files, [first, ...others]);
    const [reading, contents] = await Promise.all([
      orDamage(depth === 'identity' ? wal.readIdentity().then(() => undefined) : wal.read(depth)),
      readDatabase(),
    ]);
    try {
      if (reading instanceof Damage) throw reading;
      if (contents instanceof Damage) throw contents;
      const folder: SnapFolder = { path: snap, entries, contents };
      if (!reading && wal.identity && contents && speaksForItself(folder, wal.identity.memberId)) {
        return { kind: 'data', ...wal.identity, ...contents.membership, ...databaseOf(contents) };
      }
      const { clusterId, memberId, ...read } = reading ?? (await wal.read('bounded'));
      const start = await startUp(files, first, read, folder);
      if (await lacksRestoredData(files, read, folder, { live, keptSnapshots }))
        return {
          kind: 'corrupt',
          reason: `${start.databasePath} was made anew from the log, which lacks the data that was restored into it`,
          clusterId,
          memberId,
          lastWriteIndex: read.log.lastWriteIndex,
          lacksRestoredData: true,
        };
      if (!live) await checkForHole(files, start, depth === 'full' ? Infinity : 4 * MIB);
      if (!live) checkLogCovers(start);
      if (depth === 'full') await verify(files, start.databasePath, live);
      this.#databasePath = start.databasePath;
      this.#digests = read.log.digests;
      const isLeaving = read.log
        .changesBetween(read.log.state.commit, Infinity)
        .some(({ kind, id }) => kind === 'remove' && id === memberId);
      return {
        kind: 'data',
        clusterId,
        memberId,
        ...(isLeaving && { isLeaving }),
        ...membershipAt(start, read.log.state.commit),
        ...(reading && { log: logOf(start.wal, start.last, live) }),
        ...(start.contents && databaseOf(start.contents)),
      };
    } catch (error) {
      if (!(error instanceof Damage)) throw error;
      const read = reading instanceof Damage ? undefined : reading;
      this.#digests = read?.log.digests;
      return {
        kind: 'corrupt',
        reason: error.message,
        ...wal.identity,
        ...(contents && !(contents instanceof Damage) && databaseOf(contents)),
        ...(read && {
          lastWriteIndex: read.log.lastWriteIndex,
          log: logOf(read, read.log.last, live),
          members: await membersInLog(files, read, { path: snap, entries, contents: undefined }),
          logIsWhole: read.log.origin === 'bootstrap' && read.log.missingUpTo === 0,
        }),
      };
    }
  }
}

/**
 * Whether the database can name the members without the log. Not if it never recorded this
 * member's start (3.5 before 3.5.20), holds ghosts (a restore by 3.4), or trails a snapshot.
 */
function speaksForItself({ entries, contents }: SnapFolder, memberId: bigint): boolean {
  const members = contents?.membership.members ?? [];
  const urls = members.flatMap(({ peerUrls }) => peerUrls);
  const applied = contents?.database.consistentIndex ?? 0;
  return (
    members.some(({ id, clientUrls }) => id === memberId && clientUrls.length > 0) &&
    new Set(urls).size === urls.length &&
    entries.every(({ name }) => (positionInName(name)?.index ?? 0) <= applied)
  );
}

/** An index is only stated beside the revision that belongs to it. */
const databaseOf = ({ database, settled }: Contents): { database: Database } => ({
  database: settled
    ? database
    : { ...database, consistentIndex: 0, looseIndex: database.consistentIndex },
});

function logOf({ log, whole, end }: WalReading, last: Position, live: boolean): Log {
  return {
    term: log.state.term,
    commitIndex: log.state.commit,
    lastIndex: last.index,
    lastTerm: last.term,
    origin: log.origin,
    spans: log.digests.spans(),
    verified: whole,
    // In a live log that is a write in progress.
    tornTail: end.torn && !live,
    clientWrites: log.clientWrites,
    everListed: [...log.everListed],
    lastWriteIndex: log.lastWriteIndex,
    ...(log.forcedOut.length > 0 && { forcedOut: log.forcedOut }),
    ...(log.droppedFrom && { droppedFrom: log.droppedFrom }),
    terms: log.lastTerms,
    ...(log.firstTerm && { firstTerm: log.firstTerm }),
  };
}

/** An etcd that commits meanwhile has passed this check, and reuses pages faster than they are walked. */
async function verify(files: Files, path: string, live: boolean): Promise<void> {
  const bolt = await Bolt.open(files, path);
  const damage = bolt && (await orDamage(Store.of(bolt).then((store) => store.verify())));
  if (damage instanceof Damage && !(live && (await bolt?.hasMoved()))) throw damage;
}
