import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { waitFor } from '../src/lab/wait.ts';
import type { Benchmark, Figure } from './benchmark.ts';
import { megabytes, withDaemon } from './daemon.ts';
import type { Daemon } from './daemon.ts';
import { onLab, time } from './measure.ts';

/** Two of the daemon's looks at the hosts, and all the cheap ones between. */
const WINDOW_MS = 60_000;
const WARM_UP_MS = 20_000;
const LOSSES = 6;
/** With etcd's usual heartbeat, 90 idle members would keep a small machine busy by themselves. */
const CALM = { settings: { 'heartbeat-interval': '1000', 'election-timeout': '5000' }, keys: 1 };

/** The daemon at its defaults: how soon it sees a lost disk, and what it costs to run. */
export const watchOne: Benchmark = (cli) =>
  onLab({}, (lab) =>
    withDaemon(cli, lab, [], async (daemon): Promise<Figure[]> => {
      const { share, residentBytes } = await idleCost(daemon, 1);
      const data = join(lab.host('cp3').dataDir, 'member');
      const delays: number[] = [];
      for (let loss = 0; loss < LOSSES; loss++) {
        // Past the close looks that follow a change, and each time at another point of the interval.
        await sleep(8000 + (loss * 2000) / LOSSES);
        const isUnderRunningEtcd = loss % 2 === 0;
        const startedMs = performance.now();
        if (!isUnderRunningEtcd) await lab.kill('cp3');
        renameSync(data, lab.host('cp3').path('lost'));
        const isShown = async () => (await daemon.metrics()).includes('member-data-lost');
        await waitFor('the loss to show', isShown);
        delays.push(performance.now() - startedMs);
        renameSync(lab.host('cp3').path('lost'), data);
        if (!isUnderRunningEtcd) await lab.start('cp3');
        await daemon.allWell();
      }
      const worstMs = Math.max(...delays);
      return [
        {
          what: `\`watch\`: a lost disk in /metrics, worst of ${LOSSES}`,
          value: time(worstMs),
          goal: { text: 'within 5 s', isMet: worstMs <= 5000 },
        },
        {
          what: '`watch`: one idle cluster, share of a core',
          value: percent(share),
          goal: { text: 'under 2%', isMet: share < 0.02 },
        },
        {
          what: '`watch`: one idle cluster, memory',
          value: megabytes(residentBytes),
          goal: { text: 'under 120 MB', isMet: residentBytes < 120e6 },
        },
      ];
    }),
  );

export const watchMany: Benchmark = (cli) =>
  onLab({}, async (lab) => {
    const costOf = async (clusters: number) => {
      while (lab.state.siblings.length + 1 < clusters) {
        const first = lab.state.siblings.length;
        const names = [0, 1, 2].slice(0, clusters - first - 1).map((at) => `c${first + at}`);
        await Promise.all(
          names.map((name) => lab.addCluster(name, { ...CALM, endsWithProcess: true })),
        );
      }
      return withDaemon(cli, lab, [], (daemon) => idleCost(daemon, clusters));
    };
    const [few, many] = [await costOf(3), await costOf(30)];
    const figure = (what: string, key: keyof typeof few, show: (n: number) => string): Figure => ({
      what: `\`watch\`: 30 clusters against 3, ${what}`,
      value: show(many[key]),
      baseline: show(few[key]),
      ratio: (many[key] / few[key]).toFixed(1),
      goal: { text: 'at most 10, and a fifth for noise', isMet: many[key] / few[key] <= 12 },
    });
    return [
      figure('share of a core', 'share', percent),
      figure('memory', 'residentBytes', megabytes),
    ];
  });

async function idleCost(daemon: Daemon, clusters: number) {
  await daemon.allWell(clusters);
  await sleep(WARM_UP_MS);
  const [before, startedMs] = [daemon.usage(), performance.now()];
  let residentBytes = 0;
  for (let scrape = 0; scrape < 4; scrape++) {
    await sleep(WINDOW_MS / 4);
    await daemon.allWell(clusters);
    residentBytes = Math.max(residentBytes, daemon.usage().residentBytes);
  }
  const share = (daemon.usage().cpuMs - before.cpuMs) / (performance.now() - startedMs);
  return { share, residentBytes };
}

const percent = (share: number): string => `${(share * 100).toFixed(1)}%`;
