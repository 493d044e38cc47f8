import { expect, inject, test } from 'vitest';
import { runChaos } from '../chaos/chaos.ts';
import { INCIDENTS } from '../chaos/incidents.ts';

test('one incident of each kind, with killed repairs, loses no acknowledged write', async () => {
  const options = {
    cli: inject('quorate'),
    rate: 25,
    seed: 1,
    incidents: INCIDENTS.size,
    log: console.log,
  };
  const summary = await runChaos(options);
  expect(summary.failures).toEqual([]);
  expect(Object.keys(summary.mix)).toHaveLength(INCIDENTS.size);
  expect(summary.kills).toBeGreaterThan(0);
  expect(summary.readBack).toBeGreaterThan(100);
}, 1_800_000);
