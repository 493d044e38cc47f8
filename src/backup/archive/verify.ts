import type { Backup } from '../list.ts';
import type { Place } from '../places/store.ts';
import { whyNotAsStored } from '../stored-digest.ts';
import { verifySnapshot } from '../verify.ts';
import { listArchive, spansOf, type Chain, type Span } from './chains.ts';
import { fitsChecksum, type Piece } from './piece.ts';
import { fetchPieces, NOT_AS_WRITTEN, openPiece } from './read.ts';
import type { Tip } from './tip.ts';

export interface Fault {
  readonly location: string;
  readonly reason: string;
}

interface PlaceVerdict {
  readonly backupCount: number;
  readonly pieceCount: number;
  readonly faults: readonly Fault[];
  readonly warnings: readonly string[];
  /** Of the bases and pieces that are sound. */
  readonly spans: readonly Span[];
}

/** Reads every backup and every piece of log. Without a key, an encrypted one has only its checksum. */
export async function verifyPlace(
  place: Place,
  identity: string | undefined,
): Promise<PlaceVerdict> {
  const { backups, chains } = await listArchive(place);
  const faults: Fault[] = [];
  const warnings: string[] = [];
  for (const backup of backups) {
    const { reason, doubts = [] } = await verifyBackup(backup, identity);
    if (reason !== undefined) faults.push({ location: backup.location, reason });
    warnings.push(...doubts.map((doubt) => `${backup.location}: ${doubt}`));
  }
  for (const chain of chains) {
    faults.push(...(await verifyChain(place, chain, identity)));
    warnings.push(...chain.strays.map((location) => `${location} is no piece of the log`));
    if (chain.bases.length === 0)
      warnings.push(`${place.locate(chain.id)} has no backup to be applied to`);
  }
  const pieces = chains.flatMap((chain) => chain.pieces);
  if (identity === undefined && backups.some(({ name }) => name.endsWith('.age')))
    warnings.push('what is encrypted was checked only by its checksum; --identity opens it');
  const faulty = new Set(faults.map(({ location }) => location));
  const isSound = ({ location }: Backup | Piece): boolean => !faulty.has(location);
  const spans = chains.flatMap((chain) =>
    spansOf({ ...chain, bases: chain.bases.filter(isSound), pieces: chain.pieces.filter(isSound) }),
  );
  return { backupCount: backups.length, pieceCount: pieces.length, faults, warnings, spans };
}

async function verifyBackup(
  backup: Backup,
  identity: string | undefined,
): Promise<{ reason?: string | undefined; doubts?: readonly string[] }> {
  if (identity === undefined && backup.name.endsWith('.age')) {
    if (backup.kind === 'damaged') return backup;
    const encryption = backup.kind === 'described' && backup.sidecar.encryption;
    return encryption
      ? { reason: await whyNotAsStored(backup.location, encryption) }
      : { doubts: ['it has no sidecar that describes it, and was not checked'] };
  }
  const verdict = await verifySnapshot(backup.location, identity);
  return verdict.kind === 'damaged' ? verdict : { doubts: verdict.warnings };
}

async function verifyChain(
  place: Place,
  { id, bases, pieces }: Chain,
  identity: string | undefined,
): Promise<Fault[]> {
  const faults: Fault[] = [];
  const starts = bases.map(({ sidecar }) => sidecar.bounds.minIndex);
  const missing = (from: number, to: number): number =>
    faults.push({ location: place.locate(id), reason: `the entries ${from} to ${to} are missing` });
  let reached = starts[0] ?? (pieces[0]?.first ?? 1) - 1;
  let tip: Tip | undefined;
  for await (const { piece, stored } of fetchPieces(place, pieces)) {
    const { first, last, location } = piece;
    // Retention leaves a hole only where a base follows it.
    if (first > reached + 1 && !starts.some((start) => first - 1 <= start && start <= last))
      missing(reached + 1, first - 1);
    const before = tip && first <= tip.index + 1 && tip.index <= last ? tip : undefined;
    const isShut = piece.encrypted && identity === undefined;
    const found = isShut
      ? !(stored && fitsChecksum(piece, stored)) && NOT_AS_WRITTEN
      : await openPiece(piece, stored, before, identity);
    if (typeof found === 'string') faults.push({ location, reason: found });
    else if (last > (tip?.index ?? 0)) tip = piece.tip;
    reached = Math.max(reached, last);
  }
  // A base is noted only once the log has reached it.
  const needed = Math.max(0, ...bases.map(({ sidecar }) => sidecar.bounds.maxIndex));
  if (reached < needed) missing(reached + 1, needed);
  return faults;
}
