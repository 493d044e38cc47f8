import { setTimeout as sleep } from 'node:timers/promises';
import type { LabHost } from '../src/lab/host.ts';
import { http } from '../src/lab/http.ts';
import type { Lab } from '../src/lab/lab.ts';
import { caughtUp } from '../src/lab/scenarios/steps.ts';
import { faultsOf } from '../test/chaos/judge.ts';
import type { Benchmark } from './benchmark.ts';
import { fill } from './fill.ts';
import { compared, onLab, quorate, time } from './measure.ts';

const SCALE = Number(process.env['BENCH_SCALE'] ?? 1);
const GOAL = 0.1;
const PACE_MS = 20;
const RETRY_MS = 250;
const SETTINGS = { 'quota-backend-bytes': String(8 * 2 ** 30) };

type Span = readonly [fromMs: number, toMs: number];

interface Stalls {
  readonly writeMs: number;
  readonly renewalMs: number;
  /** The longest that any member took to defragment. */
  readonly busyMs: number;
}

/** All of the data is live, so each run copies the same amount. */
export const defragStall: Benchmark = (cli) =>
  onLab({ tls: false, settings: SETTINGS }, async (lab) => {
    await fill(lab, SCALE * 2 ** 30);
    const quiet = await underClients(lab, () => sleep(10_000));
    const theirs = await underClients(lab, () =>
      lab.etcdctl(['defrag', '--cluster'], { timeoutMs: 600_000 }),
    );
    const ours = await underClients(lab, () =>
      quorate(cli, lab, ['defrag', '--yes', '--timeout=10s']),
    );
    if (ours.busyMs === 0 || theirs.busyMs === 0) throw new Error('no member was defragmented');
    const faults = await faultsOf(lab, ['cp1', 'cp2', 'cp3']);
    if (faults.length > 0) throw new Error(faults.join('; '));
    const worst = ({ writeMs, renewalMs }: Stalls): number => Math.max(writeMs, renewalMs);
    return [
      { what: 'longest stall with no defragmentation', value: time(worst(quiet)) },
      compared(`the slowest member's defragmentation at ${SCALE} GiB`, [
        ours.busyMs,
        theirs.busyMs,
      ]),
      compared('longest stall of a write to another member', [ours.writeMs, theirs.writeMs]),
      compared("longest stall of a lease's renewal", [ours.renewalMs, theirs.renewalMs]),
      compared('the longer of the two', [worst(ours), worst(theirs)], GOAL),
    ];
  });

/** Each member has two clients. What they wait while their own member defragments is left out. */
async function underClients(lab: Lab, work: () => Promise<unknown>): Promise<Stalls> {
  await caughtUp(lab);
  const granted = await lab.etcdctl(['lease', 'grant', '3600']);
  const body = { ID: BigInt(`0x${granted.split(' ')[1]}`).toString() };
  const stop = new AbortController();
  const startedMs = Date.now();
  const clients = lab.hosts.map(async (host) => {
    const gateway = lab.gateway({ on: host.name });
    const renew = async (): Promise<void> => {
      const reply = await http(`${host.clientUrl}/v3/lease/keepalive`, {
        body,
        timeoutMs: RETRY_MS,
      });
      if (!reply.includes('"TTL"')) throw new Error(reply);
    };
    const [writes, renewals] = await Promise.all([
      waitsOf((index) => gateway.put(index, RETRY_MS), stop.signal),
      waitsOf(renew, stop.signal),
    ]);
    const busy = defragsOf(host).filter(([fromMs]) => fromMs >= startedMs);
    // One wait may run on from a member's own turn into the leader's.
    const longestBeside = (waits: Span[]): number =>
      longest(
        waits.map(([from, to]) => {
          const own = busy.map(([start, end]) =>
            Math.max(0, Math.min(to, end) - Math.max(from, start)),
          );
          return [from, to - own.reduce((sum, ms) => sum + ms, 0)];
        }),
      );
    return {
      writeMs: longestBeside(writes),
      renewalMs: longestBeside(renewals),
      busyMs: longest(busy),
    };
  });
  await work().finally(() => stop.abort());
  const all = await Promise.all(clients);
  const most = (field: keyof Stalls): number => Math.max(...all.map((one) => one[field]));
  return { writeMs: most('writeMs'), renewalMs: most('renewalMs'), busyMs: most('busyMs') };
}

/** From each call's first try to its answer. */
async function waitsOf(
  call: (index: number) => Promise<unknown>,
  stop: AbortSignal,
): Promise<Span[]> {
  const waits: Span[] = [];
  for (let fromMs = Date.now(); !stop.aborted;) {
    const isAnswered = await call(waits.length).then(
      () => true,
      () => false,
    );
    if (isAnswered || stop.aborted) waits.push([fromMs, Date.now()]);
    await sleep(PACE_MS);
    if (isAnswered) fromMs = Date.now();
  }
  return waits;
}

/** By the member's own log. */
function defragsOf(host: LabHost): Span[] {
  const times = (message: string): number[] =>
    [...host.readLog().matchAll(new RegExp(`"ts":"([^"]+)".*"msg":"${message}"`, 'g'))].map(
      ([, stamp = '']) => Date.parse(stamp),
    );
  const ends = times('finished defragment');
  return times('starting defragment').map((start, at) => [start, ends[at] ?? Infinity]);
}

const longest = (spans: readonly Span[]): number =>
  spans.reduce((most, [from, to]) => Math.max(most, to - from), 0);
