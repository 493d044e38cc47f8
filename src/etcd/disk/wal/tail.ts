import { posix } from 'node:path';
import { hex } from '../../../core/model/id.ts';
import { InputError } from '../../../core/model/input-error.ts';
import type { Files } from '../../../host/host.ts';
import { foldersOf, type DataPaths } from '../data-dir.ts';
import { readContents } from '../database/database.ts';
import { ENTRY, isForcedRemoval, meaningOf, parseEntry, type Entry } from './entry.ts';
import { Damage, Moved } from '../faults.ts';
import type { HardState, Position } from './raft-log.ts';
import { checkForHole, membershipAt, startUp } from '../start-up.ts';
import { RECORD } from './frame.ts';
import { MIB, segmentsIn } from './segment.ts';
import { Wal } from './wal.ts';

const MAX_REWRITTEN_BYTES = 64 * MIB;
const OTHER_COPY = "Use another member's data, or restore from this one's member/snap/db.";

/** How a stopped member's WAL ends. */
export interface WalTail {
  /** The path of the last segment. */
  readonly file: string;
  /** Just past the last sound record. */
  readonly offset: number;
  /** The running CRC there. */
  readonly crc: number;
  readonly memberId: bigint;
  readonly state: HardState;
  readonly last: Position;
  /** It would be a learner with every entry applied. */
  readonly learner: boolean;
  /**
   * The log from an uncommitted removal of this very member on, with that removal blanked:
   * committing it would stop etcd, and cutting the log there could lose writes. For a learner, the
   * removals that `force-new-cluster` has left at the end, which would leave no voter.
   */
  readonly rewritten: readonly Entry[];
}

/** Reads and checks the whole WAL. Data that cannot be forced into a cluster is an InputError. */
export async function readWalTail(files: Files, paths: DataPaths): Promise<WalTail> {
  try {
    return await read(files, paths);
  } catch (error) {
    if (error instanceof Moved) throw new InputError(error.message, 'Stop its etcd first.');
    throw error instanceof Damage ? new InputError(error.message, OTHER_COPY) : error;
  }
}

async function read(files: Files, paths: DataPaths): Promise<WalTail> {
  const folders = foldersOf(paths);
  const [walEntries = [], entries = [], contents] = await Promise.all([
    files.list(folders.wal),
    files.list(folders.snap),
    readContents(files, posix.join(folders.snap, 'db'), false),
  ]);
  const [first, ...others] = segmentsIn(folders.wal, walEntries);
  if (!first) throw new Damage(`${folders.wal} holds no WAL`);

  const rewriter = new Rewriter();
  const wal: Wal = new Wal(files, [first, ...others], ({ type, data }) => {
    if (type === RECORD.entry) rewriter.add(parseEntry(data), wal.identity?.memberId);
  });
  const reading = await wal.read('full');
  const { log, end, memberId } = reading;
  const start = await startUp(files, first, reading, { path: folders.snap, entries, contents });
  await checkForHole(files, start, Infinity);
  const { last } = start;

  const removal = rewriter.entries[0]?.index ?? Infinity;
  const upTo = removal <= log.state.commit ? removal : Math.min(last.index, removal - 1);
  const self = membershipAt(start, upTo).members.find(({ id }) => id === memberId);
  if (!self) throw new Damage(`member ${hex(memberId)} is not in its own data's member list`);
  // etcd would refuse to remove those members again, and raft would go on counting them.
  const applied = start.contents?.database.consistentIndex ?? 0;
  const forced = rewriter.forced.filter(({ index }) => index > applied);
  return {
    file: end.path,
    offset: end.offset,
    crc: end.crc,
    memberId,
    state: log.state,
    last,
    learner: self.learner,
    rewritten: self.learner && rewriter.entries.length === 0 ? forced : rewriter.entries,
  };
}

const blanked = (entry: Entry): Entry => ({ ...entry, type: ENTRY.normal, data: Buffer.alloc(0) });

class Rewriter {
  readonly entries: Entry[] = [];
  /** The forced removals at the end, blanked. */
  readonly forced: Entry[] = [];
  #bytes = 0;

  add(entry: Entry, memberId: bigint | undefined): void {
    while ((this.entries.at(-1)?.index ?? 0) >= entry.index) this.entries.pop();
    // After a gap, a snapshot from the leader has replaced what came before.
    if (this.entries.at(-1)?.index !== entry.index - 1) this.entries.length = this.#bytes = 0;
    const meaning = entry.type === ENTRY.confChange ? meaningOf(entry) : undefined;
    if (meaning && isForcedRemoval(meaning)) this.forced.push(blanked(entry));
    else this.forced.length = 0;
    if (meaning?.change?.kind === 'remove' && meaning.change.id === memberId) {
      this.entries.push(blanked(entry));
    } else if (this.entries.length > 0) {
      this.entries.push({ ...entry, data: Buffer.from(entry.data) });
      this.#bytes += entry.data.length + 128;
      if (this.#bytes > MAX_REWRITTEN_BYTES) throw new Damage('too much log after its own removal');
    }
  }
}
