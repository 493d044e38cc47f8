import { expect, test } from 'vitest';
import { begin, furthest } from './operation.ts';

test('two operations of one second keep their order, and each its furthest entry', () => {
  const undo = { id: '20270101T000000Z-ffff', startedAtMs: 100, state: 'done', next: 2 };
  const harden = { id: '20270101T000000Z-0000', startedAtMs: 900, state: 'running', next: 1 };
  const later = { ...harden, next: 2 };
  expect(furthest([later, undo, harden])).toEqual([undo, later]);
});

test.for([
  [['fence', 'salvage', 'stage', 'swap', 'launch'], 3],
  [['fence', 'put-back', 'salvage', 'stage', 'swap', 'launch'], 1],
])('a rebuild can be given up until it first moves data: %j', ([kinds, point]) => {
  const plan = { steps: kinds.map((kind) => ({ step: { kind } })), recovery: { successor: 1n } };
  expect(begin(plan, { id: 'a', by: 'b', startedAtMs: 0 }).pointOfNoReturn).toBe(point);
});
