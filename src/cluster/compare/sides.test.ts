import { expect, test } from 'vitest';
import { assess } from '../../core/state/assess.ts';
import { Scene } from '../../core/testdata/scene.ts';
import { compareSides } from './sides.ts';

test('a pod that is shown on a side is not also called unreachable', async () => {
  const now = assess(new Scene().stop('cp3').observePods());
  const observer = { clients: { clientOf: () => undefined }, reached: () => undefined };
  const { sides, others } = await compareSides(now, observer, { kind: 'undecided' });
  expect(sides.flatMap(({ copies }) => copies.map(({ host }) => host))).toEqual(['cp1', 'cp2']);
  expect(others).toEqual([{ host: 'cp3', holds: 'unknown data: it cannot be reached' }]);
});
