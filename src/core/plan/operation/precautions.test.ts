import { expect, test } from 'vitest';
import { isSafePoint } from './precautions.ts';

const restart = (host: string) =>
  (
    [
      ['park-api-server', 3, 3],
      ['stop', 3, 2],
      ['start', 2, 2],
      ['await-member', 2, 3],
      ['ready-api-server', 3, 3],
    ] as const
  ).map(([kind, before, after]) => ({
    step: { kind, host },
    before: { up: before },
    after: { up: after },
  }));

const safeIn = (steps, isBegun: boolean) =>
  steps.flatMap(({ step }, at) =>
    isSafePoint({ steps }, at, isBegun) ? `${step.kind} ${step.host}` : [],
  );

test('Ctrl-C stops a rolling restart only between hosts, with every API server in service', () => {
  const steps = [...restart('cp2'), ...restart('cp3')];
  expect(safeIn(steps, false)).toEqual(['park-api-server cp2', 'park-api-server cp3']);
  expect(safeIn(steps, true)).toEqual([]);
});

test('where the member was down before, every step is a safe point', () => {
  const steps = restart('cp3').map((one) => ({ ...one, before: { up: 2 }, after: { up: 2 } }));
  expect(safeIn(steps, true)).toHaveLength(steps.length);
});
