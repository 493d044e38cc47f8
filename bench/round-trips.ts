import { setTimeout as sleep } from 'node:timers/promises';
import type { Lab } from '../src/lab/lab.ts';
import { behind, slowLink } from '../test/support/paths.ts';
import type { Benchmark, Figure } from './benchmark.ts';
import { medians, onLab, quorate, time } from './measure.ts';
import type { Run } from './measure.ts';
import { SETTLE_MS, trial } from './mend.ts';

const ROUND_TRIP_MS = 200;

/** The time that a slow link adds, in round trips of that link. */
export const roundTrips: Benchmark = (cli) =>
  onLab({ keys: 1000 }, async (lab) => {
    const figures: Figure[] = [];
    await sleep(SETTLE_MS);
    for (const tunnels of [false, true]) {
      const how = tunnels ? "etcd's ports behind the link too" : 'to the hosts';
      const targets = [ROUND_TRIP_MS, 0].map((ms) => targetAt(lab, ms, tunnels));
      const run = (...words: string[]): Promise<Run> => quorate(cli, lab, words);
      const checks = targets.map((target) => () => run('check', ...target));
      const repairs = targets.map((target) =>
        trial(
          lab,
          () => lab.wipe('cp3'),
          () => run('repair', '--yes', ...target),
        ),
      );
      figures.push(
        counted(`\`check\`, ${how}`, await medians(5, ...checks), tunnels ? undefined : 6),
        counted(`\`repair\`, ${how}`, await medians(1, ...repairs), tunnels ? undefined : 50),
      );
    }
    return figures;
  });

function targetAt(lab: Lab, roundTripMs: number, tunnels: boolean): string[] {
  const { prefix } = slowLink(lab, roundTripMs, tunnels ? roundTripMs : 0);
  // Equal prefixes would share one connection, as separate hosts do not.
  return behind(lab, (host) => [...prefix, 'env', `HOST=${host}`]);
}

function counted(what: string, [slowMs = NaN, fastMs = NaN]: number[], goal?: number): Figure {
  const trips = (slowMs - fastMs) / ROUND_TRIP_MS;
  return {
    what: `round trips in ${what}`,
    value: time(slowMs),
    baseline: time(fastMs),
    ratio: trips.toFixed(1),
    goal: goal === undefined ? undefined : { text: `at most ${goal}`, isMet: trips <= goal },
  };
}
