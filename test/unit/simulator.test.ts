import { describe, expect, test } from 'vitest';
import { simulate } from '../sim/simulate.ts';
import type { Verdict } from '../sim/simulate.ts';

const { SIM_SEED, SIM_FIRST = '0', SIM_SEEDS = '10000' } = process.env;

const explain = ({ seed, violation }: Verdict) =>
  `${violation?.rule}: ${violation?.message} (SIM_SEED=${seed} npx vitest run simulator.test)`;

test.runIf(SIM_SEED)('one seed, with its trace', async () => {
  const verdict = await simulate(Number(SIM_SEED), (line) => process.stdout.write(`${line}\n`));
  expect(verdict.violation).toBeUndefined();
});

describe.skipIf(SIM_SEED)('the simulator', () => {
  test('finds no broken rule, and every cluster that may be mended is', async () => {
    const seen = new Map<string, number>();
    const failures: string[] = [];
    for (let seed = Number(SIM_FIRST); seed < Number(SIM_FIRST) + Number(SIM_SEEDS); seed++) {
      const verdict = await simulate(seed);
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
      ...['done', 'refused', 'stopped', 'killed', 'resumed'].map((how) => `run: ${how}`),
      ...['remove', 'promote', 'move-leader', 'set-aside', 'swap'].map((kind) => `action: ${kind}`),
      ...['wipe', 'partition', 'lag', 'destroy'].map((name) => `fault: ${name}`),
      ...['late commit', 'amnesiac let in', 'founded anew'].map((what) => `etcd: ${what}`),
    ];
    expect(hardCases.filter((event) => share(event) < 0.005)).toEqual([]);
  }, 1_800_000);

  test('tells the same story for the same seed, traced or not', async () => {
    for (let seed = 0; seed < 20; seed++) {
      const [first, second]: string[][] = [[], []];
      const verdict = await simulate(seed, (line) => first.push(line));
      await simulate(seed, (line) => second.push(line));
      expect(second).toEqual(first);
      expect(await simulate(seed)).toEqual(verdict);
    }
  });
});
