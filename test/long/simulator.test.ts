import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { loadSimulator } from '../sim/bundle.js';
import type { Verdict } from '../sim/simulate.ts';

const { SIM_FIRST = '0', SIM_SEEDS = '10000' } = process.env;

const explain = ({ seed, violation }: Verdict) =>
  `${violation?.rule}: ${violation?.message} (SIM_SEED=${seed} npx vitest run unit/simulator.test)`;

test(
  'the simulator finds no broken rule, and every cluster that may be fixed is',
  async () => {
    const { simulate } = await loadSimulator();
    const seen = new Map<string, number>();
    const failures: string[] = [];
    for (let seed = Number(SIM_FIRST); seed < Number(SIM_FIRST) + Number(SIM_SEEDS); seed++) {
      const verdict: Verdict = await simulate(seed);
      // A story never leaves the microtask queue, and the test runner needs its turn.
      await setImmediate();
      if (verdict.violation) failures.push(explain(verdict));
      for (const event of [`end: ${verdict.end}`, ...verdict.events]) {
        seen.set(event, (seen.get(event) ?? 0) + 1);
      }
    }
    if (process.env.SIM_SEEDS)
      console.table(Object.fromEntries([...seen].sort(([a], [b]) => a.localeCompare(b))));
    expect(failures.slice(0, 20)).toEqual([]);

    // A simulator that has stopped reaching the hard cases would pass just the same.
    const share = (event: string) => (seen.get(event) ?? 0) / Number(SIM_SEEDS);
    expect(share('end: whole')).toBeGreaterThan(0.9);
    const hardCases = [
      ...[1, 2, 3, 4, 5, 6, 7].map((size) => `size: ${size}`),
      ...['done', 'refused', 'stopped', 'killed', 'resumed', 'beside another'].map(
        (how) => `run: ${how}`,
      ),
      ...['remove', 'promote', 'move-leader', 'set-aside', 'swap'].map((kind) => `action: ${kind}`),
      ...['ok', 'warning', 'critical'].map((status) => `check: ${status}`),
      ...['wipe', 'partition', 'lag', 'destroy'].map((name) => `fault: ${name}`),
      ...['late commit', 'amnesiac let in', 'founded anew'].map((what) => `etcd: ${what}`),
    ];
    expect(hardCases.filter((event) => share(event) < 0.005)).toEqual([]);
  },
  Math.max(600_000, 300 * Number(SIM_SEEDS)),
);
