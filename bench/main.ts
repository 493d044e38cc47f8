import { availableParallelism, cpus, loadavg } from 'node:os';
import { parseArgs } from 'node:util';
import type { Benchmark } from './benchmark.ts';
import { rollingReplacement } from './rolling-replacement.ts';

const BENCHMARKS: Readonly<Record<string, Benchmark>> = {
  'rolling-replacement': rollingReplacement,
};

export async function main(cli: string, args: string[]): Promise<number> {
  const { positionals } = parseArgs({ args, allowPositionals: true });
  const known = Object.keys(BENCHMARKS);
  if (positionals.some((name) => !known.includes(name)))
    throw new Error(`The benchmarks are ${known.join(', ')}.`);

  console.log(`${availableParallelism()} x ${cpus()[0]?.model}, Node ${process.versions.node}`);
  let missed = 0;
  for (const [name, benchmark] of Object.entries(BENCHMARKS)) {
    if (positionals.length > 0 && !positionals.includes(name)) continue;
    console.log(`\n${name} (load average ${loadavg()[0]?.toFixed(1)} before it)`);
    for (const { what, value, goal } of await benchmark(cli)) {
      const verdict = goal ? `  ${goal.isMet ? 'meets' : 'MISSES'} the goal: ${goal.text}` : '';
      console.log(`  ${what.padEnd(48)}${value.padStart(9)}${verdict}`);
      if (goal?.isMet === false) missed++;
    }
  }
  return missed === 0 ? 0 : 1;
}
