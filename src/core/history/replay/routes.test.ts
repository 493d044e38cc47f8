import { expect, test } from 'vitest';
import { gather } from './gather.ts';
import type { Base, Folder, Piece } from './material.ts';
import { onwardFrom, routesIn } from './routes.ts';

const folderOn = (host: string, inUse = true): Folder => ({
  host,
  dataDir: '/d',
  walDir: '/d/w',
  inUse,
  live: false,
});
const [a, b, aside] = [folderOn('a'), folderOn('b'), folderOn('a', false)];

/** Every entry is a write. From `forksAt` on they are another leader's, in `term`. */
function piece(
  folder: Folder,
  first: number,
  last: number,
  {
    forksAt = Infinity,
    term = 2,
    ...more
  }: Partial<Piece> & { forksAt?: number; term?: number } = {},
): Piece {
  const writes = Array.from({ length: last - first + 1 }, (_, nth) => first + nth);
  const later = forksAt <= last ? [{ index: Math.max(first, forksAt), term }] : [];
  return {
    folder,
    clusterId: 1n,
    first,
    writes,
    commit: last,
    sizeBytes: 0,
    fromNothing: first === 1,
    wrote: new Set(),
    marks: writes.map((index) => 2 * (index + (index >= forksAt ? 1000 * term : 0)) + 1),
    terms: [...(forksAt > first ? [{ index: first, term: 2 }] : []), ...later],
    ...more,
  };
}

const base = (folder: Folder | undefined, index: number, more: Partial<Base> = {}): Base => ({
  path: 'db',
  folder,
  older: false,
  hasPut: true,
  index,
  term: 2,
  revision: index,
  sizeBytes: 0,
  records: new Map(),
  ...more,
});

function best(bases: Base[], pieces: Piece[]) {
  const [route] = routesIn({ bases, pieces });
  return (
    route && [
      route.base?.index ?? 0,
      ...route.legs.map((leg) => `${leg.piece.folder?.host} ${leg.first}-${leg.last}`),
    ]
  );
}

test('a route stops at a hole, and another log can bridge it', () => {
  const own = [piece(a, 1, 9), piece(a, 11, 30)];
  expect(best([], own)).toEqual([0, 'a 1-9']);
  expect(best([], [...own, piece(b, 5, 15)])).toEqual([0, 'a 1-9', 'b 10-15', 'a 16-30']);
  expect(best([base(a, 10)], own)).toEqual([10, 'a 11-30']);
});

test('a log that began with a restore, or later, is nothing without a base', () => {
  expect(best([], [piece(a, 1, 9, { fromNothing: false }), piece(b, 2, 9)])).toBeUndefined();
});

test("two members' logs that only touch are not joined, and one WAL's are within a term", () => {
  expect(best([], [piece(a, 1, 9), piece(b, 10, 20)])).toEqual([0, 'a 1-9']);
  expect(best([], [piece(a, 1, 9, { commit: 7 }), piece(a, 10, 20)])).toEqual([
    0,
    'a 1-9',
    'a 10-20',
  ]);
});

test('an uncommitted tail gives way to a later leader, even one whose log is out of reach', () => {
  const stale = piece(a, 1, 20, { commit: 10 });
  expect(best([], [stale])).toEqual([0, 'a 1-20']);
  expect(best([], [stale, piece(b, 5, 14, { forksAt: 12, term: 3 })])).toEqual([
    0,
    'a 1-11',
    'b 12-14',
  ]);
  expect(best([], [stale, piece(a, 21, 30, { forksAt: 21, term: 3 })])).toEqual([0, 'a 1-10']);
});

test('a short log of a later term does not outrank what a database has applied', () => {
  expect(best([base(a, 50)], [piece(b, 1, 8, { forksAt: 2, term: 5 })])).toEqual([50]);
});

test('a backup takes a log only if that wrote it', () => {
  const backup = base(undefined, 10, { clusterId: 1n });
  const unproven = piece(a, 5, 20);
  expect(onwardFrom(backup, [unproven])).toMatchObject({ route: { index: 10 }, beyond: unproven });
  expect(onwardFrom(backup, [{ ...unproven, wrote: new Set([backup]) }])).toMatchObject({
    route: { index: 20 },
    beyond: undefined,
  });
});

test('two logs that both go on from a backup, and differ, are a fork', () => {
  const backup = base(undefined, 10);
  const wrote = new Set([backup]);
  const pieces = [piece(a, 5, 20, { wrote }), piece(b, 5, 20, { wrote, forksAt: 15 })];
  expect(onwardFrom(backup, pieces).kind).toBe('forked');
});

test('folders in use have to be one history, unless one is named', () => {
  const rivals = { bases: [], pieces: [piece(a, 1, 9), piece(b, 1, 20, { forksAt: 5 })] };
  expect(gather(rivals, undefined)).toEqual({ kind: 'different', hosts: ['a', 'b'] });
  expect(gather(rivals, 'a')).toMatchObject({ kind: 'one', pieces: [{ folder: a }] });
  expect(gather({ bases: [base(a, 5), base(b, 9)], pieces: [] }, undefined).kind).toBe('unproven');
});

test('data that was set aside counts only if it is proven to belong', () => {
  const [own, earlier, other] = [
    piece(a, 8, 20),
    piece(aside, 1, 12),
    piece(aside, 1, 30, { clusterId: 2n }),
  ];
  expect(gather({ bases: [], pieces: [own, earlier] }, undefined)).toMatchObject({
    pieces: [own, earlier],
  });
  expect(gather({ bases: [], pieces: [own, other] }, undefined)).toMatchObject({ pieces: [own] });
  expect(gather({ bases: [], pieces: [earlier] }, undefined)).toMatchObject({ pieces: [] });
});

test('a database that a whole log beside it never wrote is of another history', () => {
  expect(gather({ bases: [base(a, 5)], pieces: [piece(a, 1, 9)] }, undefined).kind).toBe(
    'different',
  );
});

test('a backup with no put since a restore takes the log of that very restore', () => {
  const log = piece(a, 1, 20, { fromNothing: false, writes: [15] });
  const reached = (more: Partial<Base>) =>
    onwardFrom(base(undefined, 10, { clusterId: 1n, ...more }), [log]);
  expect(reached({ isAsRestored: true })).toMatchObject({ route: { index: 20 } });
  expect(reached({})).toMatchObject({ route: { index: 10 }, beyond: log });
  expect(reached({ clusterId: undefined })).toMatchObject({ route: { index: 10 }, beyond: log });
});

test("a database that does not list the log's member is not its base for lying beside it", () => {
  const log = piece(a, 5, 20, { memberId: 7n });
  expect(best([base(a, 10, { memberIds: [7n] })], [log])).toEqual([10, 'a 11-20']);
  expect(best([base(a, 10, { memberIds: [8n] })], [log])).toEqual([10]);
});
