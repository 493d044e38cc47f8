// What a replay can be made of: databases to start from, and pieces of log to apply to them.
import type { StrayPart } from '../../model/disk.ts';

/** A member's data folder, in use or set aside. */
export interface Folder {
  readonly host: string;
  readonly dataDir: string;
  readonly walDir: string;
  /** It is where etcd looks now. */
  readonly inUse: boolean;
  /** An etcd may be writing its log. */
  readonly live: boolean;
  /** Set where it is no data folder, but only these parts of one. */
  readonly stray?: StrayPart;
}

/** A database in which every page in use is sound. */
export interface Base {
  /** A path on the folder's host, or a backup's name. */
  readonly path: string;
  /** Undefined for a backup. */
  readonly folder: Folder | undefined;
  /** These two are known only of a backup. */
  readonly sha256?: string;
  readonly clusterId?: bigint | undefined;
  /** It is at the very revision at which quorate founded its cluster, under a token never used before. */
  readonly isAsRestored?: boolean;
  /** It is the file that was restored for that, which has yet to be bumped to `revision`. */
  readonly isOrigin?: boolean;
  readonly memberIds?: readonly bigint[];
  /** It has a newest put, by which a log can be known to have written it. */
  readonly hasPut: boolean;
  /** It is the tree of the transaction before the file's last. */
  readonly older: boolean;
  /** The last log entry that it reflects. */
  readonly index: number;
  /** Of that entry. etcd 3.4 does not record it. */
  readonly term: number | undefined;
  readonly revision: number;
  readonly sizeBytes: number;
  /** Digests of its records, at its own revision and at those of the other bases. */
  readonly records: ReadonlyMap<number, string>;
  /** The bases with which it differs in some earlier put. */
  readonly unlike?: ReadonlySet<Base>;
}

/** An unbroken run of one WAL's entries, as they last stood. */
export interface Piece {
  /** Undefined for a chain of the archive. */
  readonly folder: Folder | undefined;
  readonly chain?: string;
  /** Undefined where no header of the WAL can be read. */
  readonly clusterId: bigint | undefined;
  readonly memberId?: bigint | undefined;
  readonly first: number;
  /** A digest of each entry. It is odd if the entry carries a request's ID, which is unique. */
  readonly marks: readonly number[];
  /** Where each term begins. */
  readonly terms: readonly { readonly index: number; readonly term: number }[];
  /** Of all the entries that were read for it. */
  readonly sizeBytes: number;
  /** Later entries may never have been acknowledged. */
  readonly commit: number;
  /** The indexes of the clients' writes. */
  readonly writes: readonly number[];
  /** It begins a cluster that was founded empty, so it needs no base. */
  readonly fromNothing: boolean;
  /** The bases that it is proven to have written. */
  readonly wrote: ReadonlySet<Base>;
  /** Those whose newest writes it holds too, as another cluster's log might. */
  readonly resembles?: ReadonlySet<Base>;
  /** Those whose newest value it holds in a later entry. */
  readonly wroteLater?: ReadonlySet<Base>;
}

export type Relation = 'same' | 'different' | 'unproven';

export const lastOf = ({ first, marks }: Piece): number => first + marks.length - 1;

/** The last index at which it may hold a client's write. */
export const lastWriteOf = (item: Base | Piece): number =>
  'marks' in item ? (item.writes.at(-1) ?? 0) : item.index;

export const markAt = ({ first, marks }: Piece, index: number): number | undefined =>
  marks[index - first];

export const termAt = (piece: Piece, index: number): number | undefined =>
  index > lastOf(piece) ? undefined : piece.terms.findLast((one) => one.index <= index)?.term;

/** The last index at which both hold one request. By Raft's log matching, they agree up to there. */
export function lastShared(a: Piece, b: Piece): number | undefined {
  let shared: number | undefined;
  const last = Math.min(lastOf(a), lastOf(b));
  for (let index = Math.max(a.first, b.first); index <= last; index++) {
    const mark = markAt(a, index) ?? 0;
    if (mark !== markAt(b, index)) break;
    if (mark % 2 === 1 || shared !== undefined) shared = index;
  }
  return shared;
}

/** An uncommitted tail may conflict freely: any crashed leader has one. */
export function relatePieces(a: Piece, b: Piece): Relation {
  if (a.clusterId !== undefined && b.clusterId !== undefined && a.clusterId !== b.clusterId)
    return 'different';
  const committed = Math.min(a.commit, b.commit, lastOf(a), lastOf(b));
  for (let index = Math.max(a.first, b.first); index <= committed; index++)
    if (markAt(a, index) !== markAt(b, index)) return 'different';
  return (a.folder && a.folder === b.folder) || lastShared(a, b) !== undefined
    ? 'same'
    : 'unproven';
}

/** Equal IDs, terms and indexes prove nothing: a cluster that is founded again repeats them. */
export function relateToBase(base: Base, piece: Piece): Relation {
  if ((base.clusterId ?? piece.clusterId) !== (piece.clusterId ?? base.clusterId))
    return 'different';
  const term = termAt(piece, base.index);
  if (term !== undefined && base.term !== undefined && term !== base.term)
    return base.index <= piece.commit ? 'different' : 'unproven';
  if (piece.wrote.has(base)) return 'same';
  // With no put since the founding, there is only the founding to go by.
  const isAsFounded = piece.fromNothing ? base.revision === 1 : base.isAsRestored;
  if (
    isAsFounded &&
    piece.first === 1 &&
    base.clusterId !== undefined &&
    term !== undefined &&
    !piece.writes.some((index) => index <= base.index)
  )
    return 'same';
  if (piece.resembles?.has(base)) return 'unproven';
  if (piece.fromNothing && base.hasPut && base.index <= piece.commit) return 'different';
  if (piece.memberId !== undefined && base.memberIds?.includes(piece.memberId) === false)
    return 'unproven';
  // The pages of an older tree may have been used again since, so lying beside the log is not enough.
  return base.folder && base.folder === piece.folder && !base.older ? 'same' : 'unproven';
}

export function relateBases(a: Base, b: Base): Relation {
  const [earlier, later] = a.index <= b.index ? [a, b] : [b, a];
  if (earlier.revision > later.revision) return 'different';
  const [ours, theirs] = [a, b].map(({ records }) => records.get(earlier.revision));
  if (ours === undefined || theirs === undefined) return 'unproven';
  if (ours !== theirs) return 'different';
  return a.unlike?.has(b) || b.unlike?.has(a) ? 'unproven' : 'same';
}

/** A restore keeps a database's content and resets its index, so the log would be applied twice. */
export const isRenumbered = (base: Base, pieces: readonly Piece[]): boolean =>
  pieces.some(({ first, wroteLater }) => first === 1 && wroteLater?.has(base)) &&
  !pieces.some(({ wrote, resembles }) => wrote.has(base) || resembles?.has(base));

/**
 * Takes a likeness for proof where the log shares a request with one that is proven, or is of a cluster
 * that quorate founded, whose IDs are never used again. With `isTrusted`, the operator vouches for it.
 */
export function confirmLikeness(
  pieces: readonly Piece[],
  founded: readonly bigint[],
  isTrusted: boolean,
): Piece[] {
  const isConfirmed = (base: Base, piece: Piece): boolean =>
    isTrusted ||
    (founded.some((id) => id === piece.clusterId) &&
      (base.memberIds ?? []).some((id) => id === piece.memberId)) ||
    pieces.some(
      (other) => relateToBase(base, other) === 'same' && lastShared(piece, other) !== undefined,
    );
  return pieces.map((piece) => ({
    ...piece,
    wrote: new Set([
      ...piece.wrote,
      ...[...(piece.resembles ?? [])].filter((base) => isConfirmed(base, piece)),
    ]),
  }));
}

/** Why a log that looks like this base's own is not applied to it, and what can be done. */
export function describeLikeness(base: Base, pieces: readonly Piece[]): string | undefined {
  const related = pieces.filter((piece) => relateToBase(base, piece) !== 'different');
  const alike = related.find(({ resembles }) => resembles?.has(base));
  if (!alike || related.some(({ wrote, folder }) => folder && wrote.has(base))) return undefined;
  return `the log on ${alike.folder?.host} holds the last writes of ${base.path}, but so might that of a cluster that was founded or restored again under the same IDs; if you know that this one never was, add --trust-log`;
}

export const TRUSTED =
  'With --trust-log, a log that only resembles a backup or database is applied to it on your word. If it is of another cluster, the result mixes the two.';
