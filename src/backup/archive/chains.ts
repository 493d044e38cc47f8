import { listBackups, type Backup, type DescribedBackup } from '../list.ts';
import { openPlaceOf } from '../places/place.ts';
import type { Place } from '../places/store.ts';
import { readSidecar, type Bounds } from '../sidecar.ts';
import { CHAIN, CHAIN_START, pieceOf, type Piece } from './piece.ts';

/** A backup that was seen to be of one history with a chain. */
export type Base = DescribedBackup & {
  readonly sidecar: { readonly chain: string; readonly bounds: Bounds };
};

/** One history's committed log, as far as it was followed without a gap. */
export interface Chain {
  /** The name of its folder. */
  readonly id: string;
  /** Oldest first. */
  readonly bases: readonly Base[];
  /** By index. Those of two daemons may overlap. */
  readonly pieces: readonly Piece[];
  /** Where its folder has files that are not named as pieces. */
  readonly strays: readonly string[];
}

/** Every point from one end to the other can be restored. */
export interface Span {
  readonly chain: Chain;
  readonly bases: readonly [Base, ...Base[]];
  readonly pieces: readonly Piece[];
  readonly fromRevision: number;
  /** The log may reach a little further. */
  readonly toRevision: number;
  readonly fromMs: number;
  readonly toMs: number;
  readonly lastIndex: number;
}

export const isBase = (backup: Backup): backup is Base =>
  backup.kind === 'described' && !!backup.sidecar.chain && !!backup.sidecar.bounds;

/** Reads the sidecars and the pieces' names, so it needs no key and verifies no content. */
export async function listArchive(place: Place): Promise<{ backups: Backup[]; chains: Chain[] }> {
  const backups = await listBackups(place);
  return { backups, chains: await listChains(place, backups) };
}

/** One backup, with the chain beside it that it is a base of. Undefined if it has none that can be listed. */
export async function archiveOfFile(
  location: string,
): Promise<{ place: Place; backups: Backup[]; chains: Chain[] } | undefined> {
  const { place, name } = await openPlaceOf(location);
  const reading = await readSidecar(place, name);
  if (reading.kind === 'valid' && reading.sidecar.chain) {
    const { sidecar } = reading;
    const { storedBytes, savedAt, chain } = sidecar;
    const savedAtMs = Date.parse(savedAt);
    const backups = [
      { kind: 'described', name, location, storedBytes, savedAtMs, sidecar } as const,
    ];
    // A key that may not list can still read a snapshot.
    const chains = await listChains(place, backups, chain).catch(() => undefined);
    if (chains) return { place, backups, chains };
  }
  place.close();
  return undefined;
}

/** Those whose folders' names have this start. */
export async function listChains(
  place: Place,
  backups: readonly Backup[],
  start = CHAIN_START,
): Promise<Chain[]> {
  const chains = new Map<string, { bases: Base[]; pieces: Piece[]; strays: string[] }>();
  const chainOf = (id: string): NonNullable<ReturnType<typeof chains.get>> => {
    const chain = chains.get(id) ?? { bases: [], pieces: [], strays: [] };
    chains.set(id, chain);
    return chain;
  };
  for (const base of backups.filter(isBase).reverse())
    if (base.sidecar.chain.startsWith(start)) chainOf(base.sidecar.chain).bases.push(base);
  for (const file of await place.listBelow(start)) {
    const [id = '', name = ''] = file.name.split('/');
    // A hidden file is one that is still being written.
    if (!CHAIN.test(id) || name.startsWith('.')) continue;
    const piece = pieceOf(place, file);
    if (piece) chainOf(id).pieces.push(piece);
    else chainOf(id).strays.push(place.locate(file.name));
  }
  return [...chains].map(([id, { bases, pieces, strays }]) => ({
    id,
    bases: bases.sort((a, b) => a.sidecar.bounds.minIndex - b.sidecar.bounds.minIndex),
    pieces: pieces.sort((a, b) => a.first - b.first || b.last - a.last),
    strays,
  }));
}

/** The pieces that go on from the entry after `index`, up to the first hole. */
export function piecesAfter({ pieces }: Pick<Chain, 'pieces'>, index: number): Piece[] {
  const run: Piece[] = [];
  for (const piece of pieces) {
    const reached = run.at(-1)?.last ?? index;
    if (piece.first > reached + 1) break;
    if (piece.last > reached) run.push(piece);
  }
  return run;
}

/** Oldest first. There are several where retention or a loss has left a hole. */
export function spansOf(chain: Chain): Span[] {
  const spans: Span[] = [];
  for (let [base, ...later] = chain.bases; base; [base, ...later] = later) {
    const { revision, bounds } = base.sidecar;
    const pieces = piecesAfter(chain, bounds.minIndex);
    const lastIndex = pieces.at(-1)?.last ?? bounds.minIndex;
    const within = later.filter(({ sidecar }) => sidecar.bounds.minIndex <= lastIndex);
    later = later.slice(within.length);
    spans.push({
      chain,
      bases: [base, ...within],
      pieces,
      lastIndex,
      fromRevision: base.sidecar.revisionExact ? revision : bounds.maxRevision,
      toRevision: Math.max(bounds.maxRevision, pieces.at(-1)?.revision ?? 0),
      fromMs: base.savedAtMs,
      toMs: Math.max((within.at(-1) ?? base).savedAtMs, pieces.at(-1)?.seenAtMs ?? 0),
    });
  }
  return spans;
}

interface IndexAtTime {
  /** Every entry up to it had been committed. Undefined if no piece had been seen yet. */
  readonly index: number | undefined;
  readonly seenAtMs: number | undefined;
  /** The entries up to `last` were committed by `untilMs`, and some may have been by that time. */
  readonly unsure?: { readonly last: number; readonly untilMs: number };
}

/** `pieces` have no hole. */
export function indexAt(pieces: readonly Piece[], atMs: number): IndexAtTime {
  const later = pieces.findIndex(({ seenAtMs }) => seenAtMs > atMs);
  const [before, after] = later < 0 ? [pieces, []] : [pieces.slice(0, later), pieces.slice(later)];
  const open = after.findLast(({ afterMs }) => afterMs < atMs);
  return {
    index: before.at(-1)?.last,
    seenAtMs: before.at(-1)?.seenAtMs,
    ...(open && { unsure: { last: open.last, untilMs: open.seenAtMs } }),
  };
}
