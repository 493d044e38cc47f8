// Which of the databases and logs that were found are one history.
import { unique } from '../../text/words.ts';
import {
  lastOf,
  lastShared,
  markAt,
  relateBases,
  relatePieces,
  relateToBase,
  type Base,
  type Folder,
  type Piece,
  type Relation,
} from './material.ts';
import type { Material } from './routes.ts';

/** A data folder, a backup or a chain of the archive. */
type Holder = Folder | Base | Piece;

type Gathered =
  | ({ readonly kind: 'one' } & Material)
  | { readonly kind: Exclude<Relation, 'same'>; readonly hosts: readonly string[] };

/**
 * All that is proven to be one history with the data folders in use, or with that of `keep`.
 * Data that was set aside, stray parts and backups count only through such a proof, unless stray
 * parts are all that is left. With `isChoice`, no other log may overrule a write of `keep`.
 */
export function gather(all: Material, keep: string | undefined, isChoice = false): Gathered {
  // A start on a lost log leaves a new one, which says nothing of the data.
  const pieces = all.pieces.filter(
    (piece) =>
      !piece.fromNothing ||
      ((piece.writes.length > 0 ||
        all.pieces.some(({ folder, writes }) => folder === piece.folder && writes.length > 0)) &&
        !isNeverApplied(piece, all)),
  );
  const items = [...all.bases, ...pieces];
  const holderOf = (item: Base | Piece): Holder => item.folder ?? item;
  const relations = (a: Holder, b: Holder): Relation[] =>
    items
      .filter((item) => holderOf(item) === a)
      .flatMap((ours) =>
        items.filter((item) => holderOf(item) === b).map((theirs) => relate(ours, theirs)),
      );
  const current = unique(
    items.filter(holdsWrites).flatMap(({ folder }) => (folder?.inUse ? [folder] : [])),
  );
  const isKept = ({ host }: Folder): boolean => keep === undefined || host === keep;
  const required = current.some(isKept)
    ? current.filter(isKept)
    : furthestStrays(items).filter(isKept);
  const overrules = (other: Holder): boolean =>
    isChoice &&
    pieces.some(
      (ours) =>
        required.some((folder) => folder === ours.folder) &&
        pieces.some((theirs) => holderOf(theirs) === other && replacesWrite(theirs, ours)),
    );
  const joined = new Set<Holder>(required.slice(0, 1));
  for (const known of joined)
    for (const other of unique(items.map(holderOf)).filter((one) => !joined.has(one))) {
      const clashes = [...joined].some((one) => relations(one, other).includes('different'));
      if (!clashes && !overrules(other) && relations(known, other).includes('same'))
        joined.add(other);
    }
  const apart = required.filter((folder) => !joined.has(folder));
  const clashing = required.filter((a) =>
    required.some((b) => relations(a, b).includes('different')),
  );
  if (clashing.length > 0) return { kind: 'different', hosts: clashing.map(({ host }) => host) };
  if (apart.length > 0) return { kind: 'unproven', hosts: required.map(({ host }) => host) };
  const isJoined = (item: Base | Piece): boolean => joined.has(holderOf(item));
  return { kind: 'one', bases: all.bases.filter(isJoined), pieces: pieces.filter(isJoined) };
}

const replacesWrite = (theirs: Piece, ours: Piece): boolean =>
  ours.writes.some(
    (index) => (markAt(theirs, index) ?? markAt(ours, index)) !== markAt(ours, index),
  );

/** It is behind the database beside it, which a stray log wrote: so etcd has dropped all that it holds. */
const isNeverApplied = (piece: Piece, { bases, pieces }: Material): boolean =>
  bases.some(
    (base) =>
      piece.folder !== undefined &&
      base.folder === piece.folder &&
      base.index > lastOf(piece) &&
      pieces.some(
        (other) =>
          other.folder?.stray &&
          (other.wrote.has(base) || other.resembles?.has(base)) &&
          lastShared(piece, other) === undefined,
      ),
  );

export const holdsWrites = (item: Base | Piece): boolean =>
  'marks' in item ? item.writes.length > 0 : item.revision > 1;

/** For each host, the furthest of its member's own parts that were put out of place. */
function furthestStrays(items: readonly (Base | Piece)[]): Folder[] {
  const reach = (item: Base | Piece): number => ('marks' in item ? lastOf(item) : item.index);
  const folders = items
    .toSorted((a, b) => reach(b) - reach(a))
    .flatMap(({ folder }) => (folder?.stray?.isBase ? [folder] : []));
  return folders.filter((one, at) => folders.findIndex(({ host }) => host === one.host) === at);
}

export function relate(a: Base | Piece, b: Base | Piece): Relation {
  const relation =
    'marks' in a
      ? 'marks' in b
        ? relatePieces(a, b)
        : relateToBase(b, a)
      : 'marks' in b
        ? relateToBase(a, b)
        : relateBases(a, b);
  // An older tree that disagrees has been overwritten in part, and is only of no use.
  const isOlder = [a, b].some((item) => 'older' in item && item.older);
  return isOlder && relation === 'different' ? 'unproven' : relation;
}
