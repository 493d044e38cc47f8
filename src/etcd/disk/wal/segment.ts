import { posix } from 'node:path';
import type { FileEntry, Files } from '../../../host/host.ts';
import { Damage, readPart, unlessMalformed } from '../faults.ts';
import {
  RECORD,
  follows,
  frameSize,
  hasBlankSector,
  holdsSeveralWrites,
  isZero,
  recordAt,
  type WalRecord,
} from './frame.ts';
import type { PlainRun } from './plain-run.ts';
import { Message } from '../wire.ts';

export const KIB = 1024;
export const MIB = 1024 * KIB;
const CHUNK_BYTES = 2 * MIB;
/** How many zeros must follow the last record for it to be taken as the last. */
const LOOKAHEAD_BYTES = 128 * KIB;
/** Far above any request size that etcd can sustain. */
const MAX_FRAME_BYTES = 128 * MIB;
const MORE_BEYOND = ', with more of the log beyond';

export interface Segment {
  readonly path: string;
  readonly sequence: number;
  /** The log index that was next when the segment was begun. */
  readonly index: number;
  readonly sizeBytes: number;
}

export interface Identity {
  readonly clusterId: bigint;
  readonly memberId: bigint;
}

/** What samples of the last segment showed: data at `low`, and none from `high` on. */
export interface Extent {
  readonly low: number;
  readonly high: number;
}

export interface Scan {
  readonly offset: number;
  /** The running CRC at `offset`; 0 at the start of the first segment read. */
  readonly crc: number;
  /** Bytes already read from `offset` on. */
  readonly bytes?: Buffer | undefined;
  /** Stop at the first frame that reaches past this offset. */
  readonly stopAt?: number;
  /** Given for the last segment alone, which is the only one that may end torn. */
  readonly extent?: Extent | undefined;
  /** Takes in what it can from `from` on, which `visit` then does not get. */
  readonly skim?: (bytes: Buffer, from: number, to: number, crc: number) => PlainRun | undefined;
}

export interface ScanEnd {
  readonly offset: number;
  readonly crc: number;
  readonly torn: boolean;
}

/** The segments in order. Like etcd, ignores names that it would not have written. */
export function segmentsIn(folder: string, entries: readonly FileEntry[]): Segment[] {
  return entries
    .filter(({ name }) => /^[0-9a-f]{16}-[0-9a-f]{16}\.wal$/.test(name))
    .map(({ name, sizeBytes }) => ({
      path: posix.join(folder, name),
      sequence: Number.parseInt(name.slice(0, 16), 16),
      index: Number.parseInt(name.slice(17, 33), 16),
      sizeBytes,
    }))
    .sort((a, b) => a.sequence - b.sequence);
}

const RENAMED = /^(.*)\/\*\.wal([^/]+)$/;

/** The folder to list for `segmentsAt`. */
export const folderOf = (place: string): string => RENAMED.exec(place)?.[1] ?? place;

/**
 * `place` is a folder, or `FOLDER/*.wal.bak` for that folder as it was before segments were given
 * such an ending. The chain of checksums shows whether they belong between the others.
 */
export function segmentsAt(place: string, entries: readonly FileEntry[]): Segment[] {
  const [, folder = place, ending] = RENAMED.exec(place) ?? [];
  const inPlace = segmentsIn(folder, entries);
  if (ending === undefined) return inPlace;
  const renamed = segmentsIn(
    folder,
    entries
      .filter(({ name }) => name.endsWith(ending))
      .map((entry) => ({ ...entry, name: entry.name.slice(0, -ending.length) })),
  ).map((segment) => ({ ...segment, path: segment.path + ending }));
  const others = inPlace.filter(
    (one) => !renamed.some(({ sequence }) => sequence === one.sequence),
  );
  return [...renamed, ...others].sort((a, b) => a.sequence - b.sequence);
}

export const listSegments = async (files: Files, place: string): Promise<Segment[]> =>
  segmentsAt(place, (await files.list(folderOf(place))) ?? []);

export function identityIn(metadata: Buffer): Identity {
  const message = new Message(metadata);
  return { memberId: message.id(1), clusterId: message.id(2) };
}

/** Every segment opens with a CRC record and then the IDs. */
export function identityAtStart(bytes: Buffer, path: string): Identity {
  const seed = recordAt(bytes, 0);
  const metadata = seed && recordAt(bytes, frameSize(bytes, 0));
  const sound = seed && metadata?.type === RECORD.metadata && follows(metadata, seed.crc);
  const identity = sound ? unlessMalformed(() => identityIn(metadata.data)) : undefined;
  if (!identity) throw new Damage(`${path} has no valid header at offset 0`);
  return identity;
}

export const COARSE_OFFSETS = [0.25, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 8, 16, 24, 32, 40, 48, 56].map(
  (mib) => mib * MIB,
);

/** Finds roughly where a preallocated segment's zeros begin, in one or two rounds of samples. */
export async function sampleExtent(files: Files, segment: Segment): Promise<Extent> {
  const narrow = async ({ low, high }: Extent, wanted: readonly number[]): Promise<Extent> => {
    const offsets = wanted.filter((offset) => offset < high);
    const samples = await Promise.all(
      offsets.map((offset) => readPart(files, segment.path, offset, 4 * KIB)),
    );
    const last = samples.findLastIndex((sample) => !isZero(sample));
    return { low: offsets[last] ?? low, high: offsets[last + 1] ?? high };
  };
  const coarse = await narrow({ low: 0, high: segment.sizeBytes }, COARSE_OFFSETS);
  const step = Math.max(512 * KIB, Math.ceil((coarse.high - coarse.low) / 16 / KIB) * KIB);
  return narrow(
    coarse,
    Array.from({ length: 15 }, (_, nth) => coarse.low + (nth + 1) * step),
  );
}

/** Hands each record to `visit`, having checked its framing and CRC, in flat memory. */
export async function scanSegment(
  files: Files,
  segment: Segment,
  scan: Scan,
  visit: (record: WalRecord) => void,
): Promise<ScanEnd> {
  const { extent, stopAt = Infinity } = scan;
  let { offset, crc, bytes = Buffer.alloc(0) } = scan;
  const limit = Math.min(stopAt, segment.sizeBytes);
  let start = offset;
  let exhausted = false;
  const lacks = (length: number): boolean => !exhausted && offset + length > start + bytes.length;
  const fetch = async (length: number): Promise<void> => {
    const from = start + bytes.length;
    const likely = extent && from <= extent.high ? extent.high + LOOKAHEAD_BYTES - from : Infinity;
    const wanted = Math.max(offset + length - from, Math.min(likely, CHUNK_BYTES));
    const more = await readPart(files, segment.path, from, wanted);
    exhausted = more.length < wanted;
    bytes = Buffer.concat([bytes.subarray(offset - start), more]);
    start = offset;
  };

  for (;;) {
    const run = scan.skim?.(bytes, offset - start, Math.min(bytes.length, limit - start), crc);
    if (run) [offset, crc] = [start + run.end, run.crc];
    if (offset + 8 > stopAt) return { offset, crc, torn: false };
    if (lacks(8)) await fetch(8);
    const left = start + bytes.length - offset;
    const size = left >= 8 ? frameSize(bytes, offset - start) : left && 8;
    const fits = size <= MAX_FRAME_BYTES && offset + size <= segment.sizeBytes;
    if (fits && offset + size > stopAt) return { offset, crc, torn: false };
    const needed = size === 0 ? LOOKAHEAD_BYTES : size;
    if (fits && lacks(needed)) await fetch(needed);
    const record = fits ? recordAt(bytes, offset - start) : undefined;
    if (!record || !follows(record, crc)) {
      const stop = { offset, size, fits, rest: bytes.subarray(offset - start) };
      return { offset, crc, torn: await judgeStop(files, segment, stop, extent) };
    }
    try {
      visit(record);
    } catch (error) {
      if (!(error instanceof Damage)) throw error;
      throw new Damage(`${segment.path}: ${error.message} at offset ${offset}`);
    }
    crc = record.crc;
    offset += size;
  }
}

/** Searches up to `reach` bytes past the log's end for records, which samples can miss. */
export async function checkBeyond(
  files: Files,
  { path, offset }: { readonly path: string; readonly offset: number },
  reach: number,
): Promise<void> {
  for (let from = offset; from < offset + reach; from += CHUNK_BYTES) {
    const bytes = await readPart(files, path, from, CHUNK_BYTES);
    if (!isZero(bytes) && holdsSeveralWrites(bytes)) {
      throw new Damage(`${path} has zeros at offset ${offset}${MORE_BEYOND}`);
    }
    if (bytes.length < CHUNK_BYTES) return;
  }
}

interface Stop {
  readonly offset: number;
  readonly size: number;
  /** The frame ends inside the file. */
  readonly fits: boolean;
  /** What was read from `offset` on. */
  readonly rest: Buffer;
}

/** Where the records stop: false for a clean end, true for a torn one, and otherwise Damage. */
async function judgeStop(
  files: Files,
  { path }: Segment,
  { offset, size, fits, rest }: Stop,
  extent: Extent | undefined,
): Promise<boolean> {
  if (size === 0 && isZero(rest) && (extent?.low ?? 0) <= offset) return false;
  const fault = size === 0 ? 'zeros' : fits ? 'a record that fails its CRC' : 'an overlong record';
  const damage = (more = ''): Damage =>
    new Damage(`${path} has ${fault} at offset ${offset}${more}`);
  if (!extent) throw damage();

  const judged = rest.subarray(0, fits ? Math.max(size, 8) : 8);
  const reach = Math.min(Math.max(extent.high - offset, 0), 2 * CHUNK_BYTES);
  const length = Math.max(reach, judged.length) + LOOKAHEAD_BYTES;
  const again = await readPart(files, path, offset, length);
  // etcd has written here since, so this was the end when it was read.
  if (!again.subarray(0, judged.length).equals(judged)) return false;
  if (extent.low >= offset + length || holdsSeveralWrites(again)) {
    throw damage(MORE_BEYOND);
  }
  if (size > 0 && fits && !hasBlankSector(judged.subarray(8), offset + 8)) throw damage();
  return true;
}
