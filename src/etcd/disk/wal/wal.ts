import type { Files } from '../../../host/host.ts';
import { Damage, orDamage, readPart } from '../faults.ts';
import { RaftLog } from './raft-log.ts';
import { findFrame, frameSize, recordAt, type WalRecord } from './frame.ts';
import {
  KIB,
  MIB,
  identityAtStart,
  sampleExtent,
  scanSegment,
  type Extent,
  type Identity,
  type Scan,
  type ScanEnd,
  type Segment,
} from './segment.ts';

const WHOLE_BYTES = 4 * MIB;
export const HEAD_BYTES = 256 * KIB;
const TAIL_BYTES = 1 * MIB;
const SEARCH_BYTES = 2 * MIB;

export interface WalReading {
  readonly log: RaftLog;
  /** No record was skipped. */
  readonly whole: boolean;
  /** Where the next record would go. */
  readonly end: ScanEnd & { readonly path: string };
}

interface Start extends Scan {
  /** The segment's place in the list. */
  readonly nth: number;
}

/** Reads one member's WAL. Throws Damage where etcd would fail, or would silently lose records. */
export class Wal {
  readonly first: Segment;
  /** Known as soon as the header was read, even if the rest is damaged. */
  identity: Identity | undefined;
  readonly #last: Segment;
  readonly #files: Files;
  readonly #segments: readonly Segment[];
  readonly #onRecord: ((record: WalRecord) => void) | undefined;

  constructor(
    files: Files,
    segments: readonly [Segment, ...Segment[]],
    onRecord?: (record: WalRecord) => void,
  ) {
    this.#files = files;
    this.#segments = segments;
    this.#onRecord = onRecord;
    this.first = segments[0];
    this.#last = segments.at(-1) ?? this.first;
  }

  async readIdentity(): Promise<Identity> {
    return this.#open(await readPart(this.#files, this.first.path, 0, 128));
  }

  async read(depth: 'bounded' | 'full'): Promise<WalReading & Identity> {
    const [bytes, extent] = await Promise.all([
      readPart(this.#files, this.first.path, 0, HEAD_BYTES),
      sampleExtent(this.#files, this.#last),
    ]);
    const identity = this.#open(bytes);
    const head: Start = { nth: 0, offset: 0, crc: 0, bytes };
    const begin = (): RaftLog => {
      const log = new RaftLog(identity);
      if (this.first.sequence > 0) log.skip();
      return log;
    };
    const used = this.#usedSizes(extent).reduce((sum, size) => sum + size);
    const partial = depth === 'bounded' && used > WHOLE_BYTES;

    // The window grows until it holds an entry and a state, which can take megabytes.
    for (let back = TAIL_BYTES; partial && back < used - HEAD_BYTES; back *= 2) {
      const tail = await this.#startBefore(extent, back);
      if (!tail) continue;
      const log = begin();
      const scan = { ...head, stopAt: HEAD_BYTES, extent: this.#extentOf(this.first, extent) };
      await scanSegment(this.#files, this.first, { ...scan, skim: log.skim }, (one) =>
        log.add(one),
      );
      log.skip();
      const end = await orDamage(this.#scanFrom(tail, extent, log));
      if (end instanceof Damage) {
        if (tail.offset === 0) throw end;
        // A stored value can mimic records, so only a scan from a segment's start proves damage.
        back = (back + tail.offset) / 2;
      } else if (log.knowsEnd) return { ...identity, log, end, whole: false };
    }
    const log = begin();
    return { ...identity, log, end: await this.#scanFrom(head, extent, log), whole: true };
  }

  #open(start: Buffer): Identity {
    this.identity = identityAtStart(start, this.first.path);
    const stray = this.#segments.find(
      ({ sequence }, nth) => sequence !== this.first.sequence + nth,
    );
    if (stray) throw new Damage(`the WAL segment before ${stray.path} is missing or doubled`);
    return this.identity;
  }

  #extentOf(segment: Segment, extent: Extent): Extent | undefined {
    return segment === this.#last ? extent : undefined;
  }

  #usedSizes(extent: Extent): number[] {
    return this.#segments.map(
      (segment) => this.#extentOf(segment, extent)?.low ?? segment.sizeBytes,
    );
  }

  /** A record's start about `back` bytes before the end of the log, if one is found there. */
  async #startBefore(extent: Extent, back: number): Promise<Start | undefined> {
    const sizes = this.#usedSizes(extent);
    let nth = sizes.length;
    let place = -back;
    while (place < 0 && nth > 0) place += sizes[--nth] ?? 0;
    const segment = this.#segments[nth] ?? this.first;
    if (place < HEAD_BYTES) return nth === 0 ? undefined : { nth, offset: 0, crc: 0 };

    const from = Math.floor(place / 8) * 8;
    // With what the scan will need beyond the end, to spare it a round trip.
    const length = Math.min(back + SEARCH_BYTES / 2, SEARCH_BYTES);
    const bytes = await readPart(this.#files, segment.path, from, length);
    const at = findFrame(bytes);
    const seed = at === undefined ? undefined : recordAt(bytes, at);
    if (at === undefined || !seed) return undefined;
    const next = at + frameSize(bytes, at);
    return { nth, offset: from + next, crc: seed.crc, bytes: bytes.subarray(next) };
  }

  async #scanFrom(start: Start, extent: Extent, log: RaftLog): Promise<WalReading['end']> {
    const skim = this.#onRecord ? undefined : log.skim;
    let scan: Scan = start;
    let end: ScanEnd = { ...start, torn: false };
    for (const segment of this.#segments.slice(start.nth)) {
      const bounds = { ...scan, skim, extent: this.#extentOf(segment, extent) };
      end = await scanSegment(this.#files, segment, bounds, (record) => {
        log.add(record);
        this.#onRecord?.(record);
      });
      scan = { offset: 0, crc: end.crc };
    }
    log.finish();
    return { ...end, path: this.#last.path };
  }
}
