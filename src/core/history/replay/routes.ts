import {
  lastOf,
  lastShared,
  relatePieces,
  relateToBase,
  termAt,
  type Base,
  type Piece,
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
