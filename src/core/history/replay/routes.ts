import { unique } from '../../text/words.ts';
import {
  lastOf,
  lastShared,
  relateBases,
  relatePieces,
  relateToBase,
  termAt,
  type Base,
  type Folder,
  type Piece,
  type Relation,
} from './material.ts';

export interface Material {
  readonly bases: readonly Base[];
  readonly pieces: readonly Piece[];
}

export interface Leg {
  readonly piece: Piece;
  readonly first: number;
  readonly last: number;
}

/** A base, and the log that is proven to go on from it with no hole. */
export interface Route {
  /** Undefined where the log begins with the founding of an empty cluster. */
  readonly base: Base | undefined;
  readonly legs: readonly Leg[];
  readonly index: number;
  readonly term: number;
}

/** The furthest route from each base, the fullest first. All the material has to be one history. */
export function routesIn({ bases, pieces }: Material): Route[] {
  const routes = [undefined, ...bases].flatMap((base) => routeFrom(base, pieces) ?? []);
  // What a database has applied was committed, so no tail of a later term can outrank it.
  const applied = Math.max(0, ...routes.map(({ base }) => base?.index ?? 0));
  return routes.toSorted(
    (a, b) =>
      Number(b.index >= applied) - Number(a.index >= applied) ||
      (a.term && b.term && b.term - a.term) ||
      b.index - a.index ||
      trust(b) - trust(a) ||
      (b.base?.index ?? 0) - (a.base?.index ?? 0),
  );
}

/** Logs and backups have checksums. A member's database has none for its values. */
function trust({ base }: Route): number {
  if (!base?.folder) return 3;
  return base.older ? 0 : base.folder.inUse ? 2 : 1;
}

export function routeFrom(base: Base | undefined, pieces: readonly Piece[]): Route | undefined {
  const index = base?.index ?? 0;
  const starts = pieces.filter(
    (piece) =>
      piece.first <= index + 1 &&
      index <= lastOf(piece) &&
      (base ? relateToBase(base, piece) === 'same' : piece.fromNothing),
  );
  // Only a log that wrote it shows that an older tree is whole, where there is one to ask.
  const isDoubted =
    base?.older &&
    pieces.some(
      ({ first, writes }) =>
        first <= index && writes.some((at) => at <= index) && (writes.at(-1) ?? 0) > index,
    );
  if (starts.length === 0)
    return base && !isDoubted ? { base, legs: [], index, term: base.term ?? 0 } : undefined;
  const reached = new Map(
    starts.map((piece) => [piece, [{ piece, first: index + 1, last: lastOf(piece) }]]),
  );
  for (const [piece, legs] of reached) {
    for (const next of pieces.filter((one) => !reached.has(one))) {
      const at = junction(piece, next);
      if (at === undefined || at < index) continue;
      reached.set(next, [...upTo(legs, at), { piece: next, first: at + 1, last: lastOf(next) }]);
    }
  }
  const [[end, legs] = []] = [...reached].sort(
    ([a], [b]) => lastTerm(b) - lastTerm(a) || lastOf(b) - lastOf(a),
  );
  if (!end || !legs) return undefined;
  // A later leader, whose log cannot be reached from here, may have replaced the uncommitted tail.
  const isOverruled = pieces.some(
    (piece) =>
      lastTerm(piece) > lastTerm(end) &&
      (termAt(piece, Math.max(piece.first, lastOf(end))) ?? Infinity) > lastTerm(end),
  );
  const last = isOverruled ? Math.max(index, Math.min(end.commit, lastOf(end))) : lastOf(end);
  return { base, legs: upTo(legs, last), index: last, term: termAt(end, last) ?? base?.term ?? 0 };
}

const lastTerm = ({ terms }: Piece): number => terms.at(-1)?.term ?? 0;

/** The last index to take from `piece`, if `next` is proven to go on from there. */
function junction(piece: Piece, next: Piece): number | undefined {
  if (relatePieces(piece, next) !== 'same') return undefined;
  const last = lastOf(piece);
  if (piece.folder !== next.folder || next.first !== last + 1) return lastShared(piece, next);
  // The records between them held no entry, unless a new leader replaced the last ones there.
  return piece.commit >= last || termAt(next, next.first) === lastTerm(piece) ? last : undefined;
}

export const upTo = (legs: readonly Leg[], index: number): Leg[] =>
  legs
    .map((leg) => ({ ...leg, last: Math.min(leg.last, index) }))
    .filter(({ first, last }) => first <= last);

/** The clients' writes in these legs that none of their logs marks as committed. */
export function unconfirmedWrites(legs: readonly Leg[]): number {
  const commit = Math.max(0, ...legs.map(({ piece, last }) => Math.min(piece.commit, last)));
  return legs.flatMap(({ piece, first, last }) =>
    piece.writes.filter((at) => at > commit && at >= first && at <= last),
  ).length;
}

/** A data folder, a backup or a chain of the archive. */
type Holder = Folder | Base | Piece;

type Gathered =
  | ({ readonly kind: 'one' } & Material)
  | { readonly kind: Exclude<Relation, 'same'>; readonly hosts: readonly string[] }
  /** Stray parts are all that is left, and these are of another history than `furthest`. */
  | { readonly kind: 'rivals'; readonly furthest: Folder; readonly others: readonly Folder[] };

/**
 * All that is proven to be one history with the data folders in use, or with that of `keep`.
 * Data that was set aside, stray parts and backups count only through such a proof, unless stray
 * parts are all that is left.
 */
export function gather(all: Material, keep: string | undefined): Gathered {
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
  const holdsWrites = (item: Base | Piece): boolean =>
    'marks' in item ? item.writes.length > 0 : item.revision > 1;
  const current = unique(
    items.filter(holdsWrites).flatMap(({ folder }) => (folder?.inUse ? [folder] : [])),
  );
  const isKept = ({ host }: Folder): boolean => keep === undefined || host === keep;
  const required = current.some(isKept)
    ? current.filter(isKept)
    : furthestStrays(items).filter(isKept);
  const joined = new Set<Holder>(required.slice(0, 1));
  for (const known of joined)
    for (const other of unique(items.map(holderOf)).filter((one) => !joined.has(one))) {
      const clashes = [...joined].some((one) => relations(one, other).includes('different'));
      if (!clashes && relations(known, other).includes('same')) joined.add(other);
    }
  const apart = required.filter((folder) => !joined.has(folder));
  const clashing = required.filter((a) =>
    required.some((b) => relations(a, b).includes('different')),
  );
  if (clashing.length > 0) return { kind: 'different', hosts: clashing.map(({ host }) => host) };
  if (apart.length > 0) return { kind: 'unproven', hosts: required.map(({ host }) => host) };
  const [furthest] = current.some(isKept) ? [] : required;
  // A restore begins its log anew, so the history that it replaced often reaches further.
  const others = unique(
    items.flatMap(({ folder }) => (folder?.stray?.isBase ? folder : [])),
  ).filter(
    (one) =>
      isKept(one) &&
      !joined.has(one) &&
      [...joined].some((known) => relations(known, one).includes('different')),
  );
  if (furthest && others.length > 0) return { kind: 'rivals', furthest, others };
  const isJoined = (item: Base | Piece): boolean => joined.has(holderOf(item));
  return { kind: 'one', bases: all.bases.filter(isJoined), pieces: pieces.filter(isJoined) };
}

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

/** For each host, the furthest of its member's own parts that were put out of place. */
function furthestStrays(items: readonly (Base | Piece)[]): Folder[] {
  const reach = (item: Base | Piece): number => ('marks' in item ? lastOf(item) : item.index);
  const folders = items
    .toSorted((a, b) => reach(b) - reach(a))
    .flatMap(({ folder }) => (folder?.stray?.isBase ? [folder] : []));
  return folders.filter((one, at) => folders.findIndex(({ host }) => host === one.host) === at);
}

function relate(a: Base | Piece, b: Base | Piece): Relation {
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

type Onward =
  /** `beyond` has later writes under the same cluster ID, which the route does not reach. */
  | { readonly kind: 'route'; readonly route: Route; readonly beyond: Piece | undefined }
  | { readonly kind: 'forked'; readonly pieces: readonly Piece[] };

/** How far a backup can be rolled forward, among logs that may be of any history. */
export function onwardFrom(base: Base, all: readonly Piece[]): Onward {
  const pieces = all.filter((piece) => relateToBase(base, piece) !== 'different');
  const proven = new Set(pieces.filter((piece) => relateToBase(base, piece) === 'same'));
  for (const known of proven)
    for (const piece of pieces) {
      const isSibling = piece.folder !== undefined && piece.folder === known.folder;
      if (isSibling || (lastShared(known, piece) ?? -1) >= base.index) proven.add(piece);
    }
  const ours = [...proven];
  const forked = ours.filter((a) => ours.some((b) => relatePieces(a, b) === 'different'));
  if (forked.length > 0) return { kind: 'forked', pieces: forked };
  const route = routeFrom(base, ours) ?? { base, legs: [], index: base.index, term: 0 };
  const beyond = pieces.find(
    (piece) =>
      (proven.has(piece) ||
        ((base.clusterId ?? piece.clusterId) === piece.clusterId &&
          !ours.some((one) => relatePieces(one, piece) === 'different'))) &&
      piece.writes.some((index) => index > route.index && index <= piece.commit),
  );
  return { kind: 'route', route, beyond };
}
