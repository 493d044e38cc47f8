import { expect } from 'vitest';
import type { Lab } from '../../src/lab/lab.ts';
import { Operator } from './follow.ts';
import { whyNotWhole } from './judge.ts';

/** `check` begins with this finding, and its advice makes the cluster whole. */
export async function mends(lab: Lab, code: string) {
  const ending = await new Operator(lab).follow();
  expect(ending.first, ending.transcript).toContain(code);
  expect(ending.code, ending.transcript).toBe(0);
  expect(await whyNotWhole(lab), ending.transcript).toBeUndefined();
  return ending;
}
