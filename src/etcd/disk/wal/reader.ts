import type { Position } from './raft-log.ts';
import type { Files } from '../../../host/host.ts';
import { Damage, Moved, readPart, unlessMalformed } from '../faults.ts';
import { Message } from '../wire.ts';
import { type Entry, parseEntry } from './entry.ts';
import { findFrame, follows, frameSize, isZero, RECORD, recordAt } from './frame.ts';
import type { WalRecord } from './frame.ts';
import { type Identity, identityIn, KIB, MIB, type Segment, listSegments } from './segment.ts';

const FIRST_READ_BYTES = 64 * KIB;
const CHUNK_BYTES = 2 * MIB;
const MAX_FRAME_BYTES = 128 * MIB;

/** Just past a record. */
export interface WalCursor {
  readonly sequence: number;
  readonly offset: number;
  /** The running CRC there. */
  readonly crc: number;
}

interface WalBatch {
  /** In the order of writing: an entry replaces any at its index or later. They share a buffer. */
  readonly entries: readonly Entry[];
  /** As the WAL has it so far. etcd does not flush a state that only moves it. */
  readonly commit: number;
  /** What could not be read, after these entries. Only with `skipDamage`. */
  readonly damage?: string;
}

interface WalReaderOptions {
  /** Leaves out the entries before this index. The log may begin later. */
  readonly from?: number;
  readonly cursor?: WalCursor;
  /** Goes on at the next sound record, and searches the last segment to its end. */
  readonly skipDamage?: boolean;
  /** Sees every sound record, before the batch that it is in. */
  readonly onRecord?: (record: WalRecord) => void;
  /** etcd may be writing, so the last segment ends at the first record that is not whole. */
  readonly live?: boolean;
}

/** Streams a WAL folder's entries, committed or not, in flat memory. etcd may be writing it. */
export class WalReader {
  /** From the last segment header that was read. */
  identity: Identity | undefined;
  cursor: WalCursor | undefined;
  commit = 0;
  /** The log began with a restore, so its first entries are not the start of the data. */
  restored = false;
  /** The raft snapshots on record, which are all of committed entries. */
  readonly snapshots: Position[] = [];
  readonly #files: Files;
  readonly #folder: string;
  readonly #options: WalReaderOptions;

  constructor(files: Files, folder: string, options: WalReaderOptions = {}) {
    [this.#files, this.#folder, this.#options] = [files, folder, options];
    this.cursor = options.cursor;
  }

  /**
   * Up to the log's present end. The next call goes on from the last batch that was given.
   * Throws Moved if etcd has purged that place since, and Damage for a closed segment that is not sound.
   */
  async *read(): AsyncGenerator<WalBatch> {
    const { from = 0, skipDamage, live = !skipDamage } = this.#options;
    const segments = await listSegments(this.#files, this.#folder);
    const known = this.cursor?.sequence;
    const start =
      known === undefined
        ? Math.max(
            0,
            segments.findLastIndex(({ index }) => index <= from),
          )
        : segments.findIndex(({ sequence }) => sequence === known);
    if (start < 0)
      throw new Moved(`${this.#folder} no longer holds the segment that was being read`);
    for (const segment of segments.slice(start)) {
      const { sequence } = segment;
      let { cursor = { sequence, offset: 0, crc: 0 } } = this;
      if (cursor.sequence !== sequence) {
        const isNext = cursor.sequence === sequence - 1;
        if (!isNext) yield this.#damaged(`the WAL segment before ${segment.path} is missing`);
        cursor = { sequence, offset: 0, crc: isNext ? cursor.crc : 0 };
      }
      const isLast = segment === segments.at(-1);
      for (let at: WalCursor | undefined = cursor; at;) {
        const stop: WalCursor = yield* this.#records(segment, at);

        if (stop.offset >= segment.sizeBytes || (isLast && live)) break;
        const { next, isBlank } = await this.#resume(segment, stop.offset);
        if (!isBlank) yield this.#damaged(`${segment.path} is damaged at offset ${stop.offset}`);
        this.cursor = next ?? { ...stop, crc: isBlank ? stop.crc : 0 };
        at = next;
      }
    }
  }

  #damaged(damage: string): WalBatch {
    if (!this.#options.skipDamage) throw new Damage(damage);
    return { entries: [], commit: this.commit, damage };
  }

  /** Gives the place at which the sound records stop. */
  async *#records(segment: Segment, start: WalCursor): AsyncGenerator<WalBatch, WalCursor> {
    let { offset, crc } = start;
    for (let length = FIRST_READ_BYTES; ;) {
      const bytes = await readPart(this.#files, segment.path, offset, length);
      const entries: Entry[] = [];
      let at = 0;
      for (let record = recordAt(bytes, at); record; record = recordAt(bytes, at)) {
        if (!follows(record, crc) || !unlessMalformed(() => this.#take(record, entries))) break;
        this.#options.onRecord?.(record);
        crc = record.crc;
        at += frameSize(bytes, at);
      }
      offset += at;
      const cursor = (this.cursor = { sequence: segment.sequence, offset, crc });
      if (at > 0) yield { entries, commit: this.commit };
      const size = at + 8 > bytes.length ? 8 : frameSize(bytes, at);
      const isCut = bytes.length === length && at + size > length;
      if (!isCut || size > MAX_FRAME_BYTES) return cursor;
      length = Math.max(size, Math.min(8 * length, CHUNK_BYTES));
    }
  }

  #take({ type, data }: WalRecord, entries: Entry[]): true {
    if (type === RECORD.metadata) this.identity = identityIn(data);
    else if (type === RECORD.entry) {
      const entry = parseEntry(data);
      if (entry.index >= (this.#options.from ?? 0)) entries.push(entry);
    } else if (type === RECORD.snapshot) {
      const snapshot = new Message(data);
      this.snapshots.push({ index: snapshot.number(1), term: snapshot.number(2) });
    } else if (type === RECORD.state) {
      const state = new Message(data);
      this.commit = state.number(3);
      // A bootstrap passes term 1 without an election.
      this.restored ||= state.number(1) === 1 && state.id(2) !== 0n;
    }
    return true;
  }

  /** The next place from which records follow each other. `isBlank`: there are only zeros. */
  async #resume(
    { path, sequence }: Segment,
    offset: number,
  ): Promise<{ next?: WalCursor; isBlank: boolean }> {
    let isBlank = true;
    for (let from = offset; ; from += CHUNK_BYTES) {
      const chunk = await readPart(this.#files, path, from, CHUNK_BYTES);
      if (!isZero(chunk)) {
        isBlank = false;
        // It takes two whole records to know one. The first lends only its CRC, and may be the damaged one.
        const bytes = await readPart(this.#files, path, from, 3 * CHUNK_BYTES);
        const at = findFrame(bytes);
        const seed = at === undefined ? undefined : recordAt(bytes, at);
        if (at !== undefined && seed) {
          const next = { sequence, offset: from + at + frameSize(bytes, at), crc: seed.crc };
          return { next, isBlank };
        }
      }
      if (chunk.length < CHUNK_BYTES) return { isBlank };
    }
  }
}
