import { InputError, messageOf } from '../../core/model/input-error.ts';
import { program, render, text } from '../../core/text/command.ts';
import { Damage } from '../../etcd/disk/faults.ts';
import type { Entry } from '../../etcd/disk/wal/entry.ts';
import { readAtMost } from '../../host/files/bounded-read.ts';
import type { Place } from '../places/store.ts';
import { fitsChecksum, MAX_PIECE_BYTES, unpack, type Piece } from './piece.ts';
import { advance, isSameTip, type Tip } from './tip.ts';

/** A store takes longer to answer than a small piece takes to check. */
const READS_AT_ONCE = 8;

export class DamagedPieceError extends InputError {
  readonly location: string;
  readonly reason: string;
  /** The log can be used up to this index. */
  readonly lastSoundIndex: number;

  constructor(place: Place, location: string, reason: string, lastSoundIndex: number) {
    super(
      `${location} cannot be used: ${reason}`,
      render(
        text`Choose a point before it, or after the next backup. ${program('quorate', 'backup', 'verify', place.label)} checks every piece.`,
      ),
    );
    [this.location, this.reason, this.lastSoundIndex] = [location, reason, lastSoundIndex];
  }
}

interface Wanted {
  readonly after: number;
  readonly upTo?: number | undefined;
  /** The path of an age identity file. */
  readonly identity?: string | undefined;
}

/** Each index once, in order. No entry of a piece is given before all of that piece is checked. */
export async function* readEntries(
  place: Place,
  pieces: readonly Piece[],
  { after, upTo = Infinity, identity }: Wanted,
): AsyncGenerator<{ piece: Piece; entries: Entry[] }> {
  let tip: Tip | undefined;
  const wanted = pieces.filter(({ first, last }) => last > after && first <= upTo);
  for await (const { piece, stored } of fetchPieces(place, wanted)) {
    const reached = tip?.index ?? after;
    if (reached >= upTo) return;
    if (piece.last <= reached) continue;
    const entries =
      piece.first > reached + 1
        ? `the entries ${reached + 1} to ${piece.first - 1} before it are missing`
        : await openPiece(piece, stored, tip, identity);
    if (typeof entries === 'string')
      throw new DamagedPieceError(place, piece.location, entries, reached);
    tip = piece.tip;
    yield { piece, entries: entries.filter(({ index }) => index > reached && index <= upTo) };
  }
}

/** In order. `stored` is undefined for a piece that has gone, or is too large to be one. */
export async function* fetchPieces(
  place: Place,
  pieces: readonly Piece[],
): AsyncGenerator<{ piece: Piece; stored: Buffer | undefined }> {
  const fetch = async (piece: Piece): Promise<{ piece: Piece; stored: Buffer | undefined }> => {
    const stream = await place.read(piece.name);
    const stored = await (stream && readAtMost(stream, MAX_PIECE_BYTES))?.catch(
      (error: unknown) => {
        throw new InputError(`cannot read ${piece.location}: ${messageOf(error)}`, 'Try again.');
      },
    );
    return { piece, stored };
  };
  for (let start = 0; start < pieces.length; start += READS_AT_ONCE)
    yield* await Promise.all(pieces.slice(start, start + READS_AT_ONCE).map(fetch));
}

export const NOT_AS_WRITTEN =
  'it does not match its checksum, so it is cut off, altered, or from another archive';

/** Its entries, or why it is of no use. `before` is the log's tip somewhere from its start on. */
export async function openPiece(
  piece: Piece,
  stored: Buffer | undefined,
  before: Tip | undefined,
  identity: string | undefined,
): Promise<Entry[] | string> {
  if (!stored || !fitsChecksum(piece, stored)) return NOT_AS_WRITTEN;
  try {
    const { previous, entries } = await unpack(piece, stored, identity);
    if (previous.index !== piece.first - 1 || !isSameTip(advance(previous, entries), piece.tip))
      return 'its entries are not those that its name describes';
    if (
      before &&
      !isSameTip(advance(previous, entries.slice(0, before.index - previous.index)), before)
    )
      return 'it is of another history than the piece before it';
    return entries;
  } catch (error) {
    if (error instanceof Damage) return error.message;
    throw error;
  }
}
