// The newest backup is not always the one to go on from: the archive follows only those that the daemon linked to it.
import { newestFirst, type Backup } from '../list.ts';
import type { Span } from './chains.ts';

/** By the time up to which each can be rolled forward, the latest first. */
export function furthestFirst(backups: readonly Backup[], spans: readonly Span[]): Backup[] {
  const ends = new Map<Backup, number>(
    spans.flatMap(({ bases, toMs }) => bases.map((base) => [base, toMs] as const)),
  );
  const endOf = (backup: Backup): number => ends.get(backup) ?? backup.savedAtMs;
  return backups.toSorted((a, b) => endOf(b) - endOf(a) || newestFirst(a, b));
}

export interface Furthest {
  readonly location: string;
  readonly revision: number;
  /** It gets there by its archived log. */
  readonly isArchived?: boolean;
}

/** The highest revision that these are known to hold, by their sidecars, the pieces' names or having been `read`. */
export function furthestIn(
  backups: readonly Backup[],
  spans: readonly Span[],
  read: readonly Furthest[],
): Furthest | undefined {
  return [
    ...read,
    ...spans.map(({ bases, pieces, toRevision }) => ({
      isArchived: pieces.length > 0,
      location: (bases.at(-1) ?? bases[0]).location,
      revision: toRevision,
    })),
    ...backups.flatMap((one) =>
      one.kind === 'described' ? { location: one.location, revision: one.sidecar.revision } : [],
    ),
  ].sort((a, b) => b.revision - a.revision)[0];
}
