import { duration } from '../core/model/words.ts';
import type { Keepsake } from '../core/plan/operation.ts';
import type { Plan } from '../core/plan/plan.ts';
import { overriding } from '../core/plan/overriding.ts';
import { blanksToStop } from '../core/plan/precautions.ts';
import type { Verdict } from '../core/plan/step-kind.ts';
import { describeStep, kindOf } from '../core/plan/steps/all.ts';
import type { Step } from '../core/plan/steps/all.ts';
import { assess } from '../core/situation/assess.ts';
import type { Situation } from '../core/situation/situation.ts';
import type { Progress, World } from './world.ts';

/** What the steps of one run share. */
export interface Run {
  readonly world: World;
  readonly plan: Plan;
  readonly operationId: string;
  readonly onProgress: (progress: Progress) => void;
  /** The hosts whose etcd this run has stopped, and not started since. */
  readonly stopped: Set<string>;
  readonly kept: Keepsake[];
  now: Situation;
  changed: boolean;
}

export interface Halt {
  readonly kind: 'refused' | 'failed' | 'interrupted';
  readonly reason: string;
}

const PATIENCE_MS = 60_000;
/** Witnesses are not asked at one instant, so a single look can contradict itself. */
const DOUBT_MS = 1500;
const LONGEST_PAUSE_MS = 500;

/** Looks, acts and looks again until the step is seen to be done. Undefined means that it is. */
export async function runStep(
  run: Run,
  step: Step,
  isInterrupted: () => boolean,
): Promise<Halt | undefined> {
  const { world } = run;
  const kind = kindOf(step);
  const startedMs = world.nowMs();
  const clock = new StepClock(startedMs);
  let acted = false;
  if (kind.needsHashes) await look(run, step);

  for (;;) {
    const override = overriding(run.plan, step, run.now);
    const mayBeDone = !override && (acted || !kind.alwaysActs);
    if (mayBeDone && kind.done?.(step, run.now, world.nowMs() - startedMs)) return undefined;
    if (isInterrupted()) return { kind: 'interrupted', reason: 'it was interrupted' };

    const [blank] = override || acted ? [] : blanksToStop(step, run.now, run.stopped);
    let verdict: Verdict;
    if (blank) {
      run.onProgress({ kind: 'waiting', text: `first, ${describeStep(blank)}` });
      const halt = await runStep(run, blank, isInterrupted);
      if (halt) return halt;
      verdict = { kind: 'wait', reason: 'a blank member keeps starting' };
      if (clock.lasted(verdict, world.nowMs()) < PATIENCE_MS) continue;
    } else {
      verdict = override ?? kind.next(step, run.now);
    }

    if (verdict.kind === 'act' && acted && !verdict.more) {
      verdict = {
        kind: 'wait',
        reason: kind.awaiting?.(step, run.now) ?? 'waiting until every member shows it',
      };
    } else if (verdict.kind === 'act') {
      const result = await perform(run, verdict);
      if (result.kind === 'failed') return result;
      if (result.kind === 'done' && !verdict.more) acted = true;
      if (acted && !kind.done) return void (await look(run, step));
      if (result.kind !== 'done') verdict = { kind: 'wait', reason: result.reason };
    }

    const lastedMs = clock.lasted(verdict, world.nowMs());
    if (verdict.kind === 'refuse' && lastedMs >= DOUBT_MS)
      return { kind: 'refused', reason: verdict.reason };
    if (verdict.kind === 'fail' && lastedMs >= DOUBT_MS)
      return { kind: 'failed', reason: verdict.reason };
    const patienceMs = kind.patienceMs?.(step, run.now) ?? PATIENCE_MS;
    if (clock.idleMs(world.nowMs()) > patienceMs) {
      const last = verdict.kind === 'act' ? 'its effect was not seen' : verdict.reason;
      return { kind: 'failed', reason: `no progress in ${duration(patienceMs)}: ${last}` };
    }
    if (verdict.kind !== 'act') {
      run.onProgress({ kind: 'waiting', text: verdict.reason });
      await world.sleep(Math.min(LONGEST_PAUSE_MS, 10 + (world.nowMs() - startedMs) / 10));
    }
    await look(run, step);
  }
}

async function look(run: Run, step: Step): Promise<void> {
  run.now = assess(await run.world.observe({ hashes: kindOf(step).needsHashes ?? false }));
}

async function perform(
  run: Run,
  { action }: Extract<Verdict, { kind: 'act' }>,
): ReturnType<World['perform']> {
  const result = await run.world.perform(action, {
    operationId: run.operationId,
    report: (text) => run.onProgress({ kind: 'waiting', text }),
  });
  if (action.kind !== 'snapshot' && (result.kind === 'done' || result.kind === 'unknown'))
    run.changed = true;
  if (result.kind !== 'done') return result;
  if (action.kind === 'stop') run.stopped.add(action.host);
  if (action.kind === 'start') run.stopped.delete(action.host);
  for (const keepsake of result.kept ?? []) {
    const isKnown = run.kept.some(
      ({ host, path }) => host === keepsake.host && path === keepsake.path,
    );
    if (!isKnown) run.kept.push(keepsake);
  }
  return result;
}

/** How long a step has had one kind of verdict, and how long it has made no progress. */
class StepClock {
  #kind: Verdict['kind'] | undefined;
  #sinceMs: number;
  #progress = 0;
  #progressedMs: number;

  constructor(nowMs: number) {
    this.#sinceMs = this.#progressedMs = nowMs;
  }

  lasted(verdict: Verdict, nowMs: number): number {
    if (verdict.kind !== this.#kind) [this.#kind, this.#sinceMs] = [verdict.kind, nowMs];
    if (verdict.kind === 'wait' && (verdict.progress ?? 0) > this.#progress) {
      [this.#progress, this.#progressedMs] = [verdict.progress ?? 0, nowMs];
    }
    return nowMs - this.#sinceMs;
  }

  idleMs(nowMs: number): number {
    return nowMs - this.#progressedMs;
  }
}
