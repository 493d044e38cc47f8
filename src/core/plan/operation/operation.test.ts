import { expect, test } from 'vitest';
import { furthest } from './operation.ts';

test('two operations of one second keep their order, and each its furthest entry', () => {
  const undo = { id: '20270101T000000Z-ffff', startedAtMs: 100, state: 'done', next: 2 };
  const harden = { id: '20270101T000000Z-0000', startedAtMs: 900, state: 'running', next: 1 };
  const later = { ...harden, next: 2 };
  expect(furthest([later, undo, harden])).toEqual([undo, later]);
});
