import * as z from 'zod/mini';

export const BUDGET_WINDOW_MS = 86_400_000;
const MAX_BACK_OFF_MS = 3_600_000;
/** Enough for the back-off to reach its longest from any start. */
const REFUSALS_KEPT = 24;

/** One try at healing. It is written down as `started` before anything is changed. */
export const Attempt = z.object({
  id: z.string(),
  /** When it began or, once it has, ended. */
  atMs: z.number(),
  faults: z.string(),
  outcome: z.enum(['started', 'done', 'stopped', 'interrupted', 'refused']),
});
export type Attempt = z.infer<typeof Attempt>;

const isRecent = ({ atMs }: Attempt, nowMs: number): boolean => nowMs - atMs < BUDGET_WINDOW_MS;

/** A refusal has changed nothing, and costs nothing. */
export const spentOf = (attempts: readonly Attempt[], nowMs: number): number =>
  attempts.filter((one) => isRecent(one, nowMs) && one.outcome !== 'refused').length;

/** The length of the pause that is now in force, if one is. A refusal counts for its own faults. */
export function waitAfter(
  attempts: readonly Attempt[],
  faults: string,
  firstMs: number,
  nowMs: number,
): number | undefined {
  const failures = attempts
    .slice(attempts.findLastIndex(({ outcome }) => outcome === 'done') + 1)
    .filter((one) => isRecent(one, nowMs) && (one.outcome !== 'refused' || one.faults === faults));
  const last = failures.at(-1);
  const pauseMs = Math.min(firstMs * 2 ** (failures.length - 1), MAX_BACK_OFF_MS);
  return last && nowMs - last.atMs < pauseMs ? pauseMs : undefined;
}

/** Those that still matter, oldest first. Of two entries for one attempt, its end is kept. */
export function mergeAttempts(attempts: readonly Attempt[], nowMs: number): Attempt[] {
  const endsLast = attempts.toSorted(
    (a, b) => Number(a.outcome !== 'started') - Number(b.outcome !== 'started'),
  );
  const recent = [...new Map(endsLast.map((one) => [one.id, one])).values()]
    .filter((one) => isRecent(one, nowMs))
    .sort((a, b) => a.atMs - b.atMs);
  const dropped = recent.filter(({ outcome }) => outcome === 'refused').slice(0, -REFUSALS_KEPT);
  return recent.filter((one) => !dropped.includes(one));
}
