// etcd counts from the start of its process, so only two readings say how a member is now.
import * as z from 'zod/mini';
import { Id } from './member.ts';

/** Bounds of etcd's own histograms. A slow sync outlasts a heartbeat; two stalls, an election. */
export const LIMITS_MS = {
  syncs: { slow: 128, stalled: 512 },
  commits: { slow: 256, stalled: 1024 },
} as const;

/** `slow` includes `stalled`. */
export const Writes = z.object({
  count: z.number(),
  sumMs: z.number(),
  slow: z.number(),
  stalled: z.number(),
});
export type Writes = z.infer<typeof Writes>;

const Counts = z.object({
  /** Of the WAL, and of the database. */
  syncs: Writes,
  commits: Writes,
  leaderChanges: z.number(),
  /** Sent late while it led. */
  lateHeartbeats: z.number(),
  /** With each peer: how often the link was lost, and etcd's own probes of the round trip. */
  links: z.array(z.object({ id: Id, lost: z.number(), probes: z.number(), sumMs: z.number() })),
  /** How long its threads have been ready to run without a CPU. Its host tells, when asked. */
  cpuWaitMs: z.optional(z.number()),
});
export type Counts = z.infer<typeof Counts>;

/** One member's counts since it started. */
export const Reading = z.extend(Counts, {
  /** By quorate's steady clock. */
  steadyMs: z.number(),
  /** By its host's clock. */
  startedAtMs: z.optional(z.number()),
  /** How much longer a read through raft took than a call that the member answers alone. */
  readLagMs: z.number(),
});
export type Reading = z.infer<typeof Reading>;

/** What one member counted between two readings. */
export const Span = z.extend(Counts, { memberId: Id, overMs: z.number() });
export type Span = z.infer<typeof Span>;

export const Measured = z.object({
  /** The last seconds. */
  recent: z.array(Span),
  /** Since the first reading after which no member has restarted, joined or left. */
  whole: z.array(Span),
});
export type Measured = z.infer<typeof Measured>;

/** By member ID. */
export type Readings = ReadonlyMap<bigint, Reading>;

/** The kernel's idea of a start time shifts a little when the clock is set. */
const START_JITTER_MS = 1500;

const isSameProcess = (before: Reading, after: Reading): boolean =>
  Math.abs((after.startedAtMs ?? 0) - (before.startedAtMs ?? 0)) < START_JITTER_MS &&
  after.syncs.count >= before.syncs.count &&
  after.leaderChanges >= before.leaderChanges;

const less = (a: Writes, b: Writes): Writes => ({
  count: a.count - b.count,
  sumMs: a.sumMs - b.sumMs,
  slow: a.slow - b.slow,
  stalled: a.stalled - b.stalled,
});

/** Leaves out a member that restarted in between. */
export function spansBetween(earlier: Readings, later: Readings): Span[] {
  return [...later].flatMap(([memberId, after]): Span | [] => {
    const before = earlier.get(memberId);
    if (!before || !isSameProcess(before, after) || after.steadyMs <= before.steadyMs) return [];
    return {
      memberId,
      overMs: after.steadyMs - before.steadyMs,
      syncs: less(after.syncs, before.syncs),
      commits: less(after.commits, before.commits),
      leaderChanges: after.leaderChanges - before.leaderChanges,
      lateHeartbeats: after.lateHeartbeats - before.lateHeartbeats,
      links: after.links.map(({ id, lost, probes, sumMs }) => {
        const old = before.links.find((link) => link.id === id) ?? { lost: 0, probes: 0, sumMs: 0 };
        return { id, lost: lost - old.lost, probes: probes - old.probes, sumMs: sumMs - old.sumMs };
      }),
      // A thread that ends takes its share with it.
      cpuWaitMs:
        after.cpuWaitMs === undefined || before.cpuWaitMs === undefined
          ? undefined
          : Math.max(0, after.cpuWaitMs - before.cpuWaitMs),
    };
  });
}
