import { createHash, randomBytes } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { constants, gunzip, gzip } from 'node:zlib';
import * as z from 'zod/mini';
import { Damage } from '../../etcd/disk/faults.ts';
import type { Entry } from '../../etcd/disk/wal/entry.ts';
import { decrypted, DecryptionError, encrypted } from '../age.ts';
import { isGzip } from '../gzip-files.ts';
import { stemFor } from '../names.ts';
import type { Place, StoredFile } from '../places/store.ts';
import { advance, type Tip } from './tip.ts';

// A piece is a line of JSON, and then each entry as its type (1 byte), its term (6), the length of
// its data (4) and that data. Like a snapshot, it may be compressed and then encrypted.
const VERSION = 1;
const ENTRY_HEAD_BYTES = 11;
/** Far above any request size that etcd can sustain. */
export const MAX_PIECE_BYTES = 256 * 2 ** 20;

const Header = z.object({
  schemaVersion: z.literal(VERSION),
  previous: z.object({ index: z.int(), anchor: z.int(), mark: z.string() }),
});

export const CHAIN_START = 'log-';
export const CHAIN = /^log-\w[\w.-]*-[0-9a-f]{12}$/;
/** FIRST-LAST-REVISION-AFTER-SEEN-ANCHOR-MARK-CHECKSUM, so that a listing tells all but the data. */
const NAME = /^((?:\d{1,15}-){6}([0-9a-f]{16}))-([0-9a-f]{32})\.log(?:\.gz)?(\.age)?$/;

export const newChainId = (cluster: string): string =>
  `${CHAIN_START}${stemFor(cluster)}-${randomBytes(6).toString('hex')}`;

/** When a run of entries was acknowledged, by the clock of the machine that archived them. */
interface Dating {
  /** None of them before this. */
  readonly afterMs: number;
  /** All of them by this. */
  readonly seenAtMs: number;
  /** The store had at least this revision after the last of them. */
  readonly revision: number;
}

export interface Piece extends Dating {
  /** As CHAIN/FILE. */
  readonly name: string;
  readonly location: string;
  readonly chain: string;
  readonly first: number;
  readonly last: number;
  readonly tip: Tip;
  readonly encrypted: boolean;
  readonly storedBytes: number;
}

export interface Packing {
  readonly gzip?: boolean | undefined;
  readonly encryptTo?: readonly string[] | undefined;
}

/** Undefined for a file that is not named as a piece. */
export function pieceOf(place: Place, { name, sizeBytes }: StoredFile): Piece | undefined {
  const [chain = '', file = ''] = name.split('/');
  const [, fields, mark = '', , age] = NAME.exec(file) ?? [];
  if (!fields) return undefined;
  const [first = 0, last = 0, revision = 0, afterMs = 0, seenAtMs = 0, anchor = 0] = fields
    .split('-')
    .map(Number);
  const stored = { name, location: place.locate(name), encrypted: !!age, storedBytes: sizeBytes };
  const tip = { index: last, anchor, mark };
  return { ...stored, chain, first, last, tip, revision, afterMs, seenAtMs };
}

/** `entries` follow `previous`. Gives the new tip. */
export async function writePiece(
  place: Place,
  piece: Dating & {
    readonly chain: string;
    readonly previous: Tip;
    readonly entries: readonly Entry[];
  },
  packing: Packing,
): Promise<Tip> {
  const { chain, previous, entries, revision, afterMs, seenAtMs } = piece;
  let bytes = encode(previous, entries);
  if (packing.gzip) bytes = await promisify(gzip)(bytes, { level: constants.Z_BEST_SPEED });
  if (packing.encryptTo) bytes = await buffer(encrypted([bytes], packing.encryptTo));
  const tip = advance(previous, entries);
  const indexes = [previous.index + 1, tip.index].map((index) => String(index).padStart(12, '0'));
  const stem = `${chain}/${[...indexes, revision, afterMs, seenAtMs, tip.anchor, tip.mark].join('-')}`;
  const ending = `.log${packing.gzip ? '.gz' : ''}${packing.encryptTo ? '.age' : ''}`;
  await place.write(`${stem}-${checksum(stem, bytes)}${ending}`, bytes);
  return tip;
}

/** It covers the folder and the name too, so a piece that was moved or renamed fails. */
const checksum = (stem: string, bytes: Buffer): string =>
  createHash('sha256').update(`${stem}\n`).update(bytes).digest('hex').slice(0, 32);

export function fitsChecksum({ name }: Piece, bytes: Buffer): boolean {
  const at = name.lastIndexOf('-');
  return name.startsWith(checksum(name.slice(0, at), bytes), at + 1);
}

function encode(previous: Tip, entries: readonly Entry[]): Buffer {
  const header = Buffer.from(`${JSON.stringify({ schemaVersion: VERSION, previous })}\n`);
  const size = entries.reduce((sum, { data }) => sum + ENTRY_HEAD_BYTES + data.length, 0);
  const bytes = Buffer.alloc(header.length + size);
  let at = header.copy(bytes);
  for (const { type, term, data } of entries) {
    at = bytes.writeUInt8(type, at);
    at = bytes.writeUIntBE(term, at, 6);
    at = bytes.writeUInt32BE(data.length, at);
    at += data.copy(bytes, at);
  }
  return bytes;
}

/** Throws Damage for content that is no piece's, and an InputError for want of the right key. */
export async function unpack(
  piece: Piece,
  stored: Buffer,
  identity: string | undefined,
): Promise<{ previous: Tip; entries: Entry[] }> {
  const opened = !piece.encrypted
    ? stored
    : await buffer(decrypted([stored], identity, piece.location)).catch((error: unknown) => {
        throw error instanceof DecryptionError ? new Damage(error.message) : error;
      });
  const bytes = !isGzip(opened)
    ? opened
    : await promisify(gunzip)(opened, { maxOutputLength: MAX_PIECE_BYTES }).catch(() => {
        throw new Damage('it does not decompress');
      });
  let at = bytes.indexOf('\n') + 1;
  const { previous } = parseHeader(bytes.toString('utf8', 0, at));
  const entries: Entry[] = [];
  while (at + ENTRY_HEAD_BYTES <= bytes.length) {
    const [start, index] = [at + ENTRY_HEAD_BYTES, previous.index + 1 + entries.length];
    const end = start + bytes.readUInt32BE(at + 7);
    const [type, term] = [bytes.readUInt8(at), bytes.readUIntBE(at + 1, 6)];
    entries.push({ type, term, index, data: bytes.subarray(start, end) });
    at = end;
  }
  if (at !== bytes.length) throw new Damage('its last entry is cut off');
  return { previous, entries };
}

function parseHeader(line: string): z.infer<typeof Header> {
  try {
    return Header.parse(JSON.parse(line));
  } catch {
    throw new Damage(`it is not in version ${VERSION} of the format, and may need a newer quorate`);
  }
}
