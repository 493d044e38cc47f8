import { answersOf } from '../../core/model/observation.ts';
import type { Action } from '../../core/plan/action.ts';
import type { Artifact } from '../../core/plan/operation/operation.ts';
import { overriding } from '../../core/plan/operation/overriding.ts';
import { blanksToStop } from '../../core/plan/operation/precautions.ts';
import type { Plan } from '../../core/plan/plan.ts';
import { describeStep, kindOf, type Step } from '../../core/plan/steps/all.ts';
import { whyHopeless, withExit, type Exit } from '../../core/plan/steps/exits.ts';
import { fail, wait, type StepKind, type Verdict } from '../../core/plan/steps/step-kind.ts';
import { assess } from '../../core/state/assess.ts';
import type { ClusterState } from '../../core/state/cluster-state.ts';
import type { Text } from '../../core/text/command.ts';
import { duration } from '../../core/text/words.ts';
import type { Clock } from '../../host/time.ts';
import { Observer, type StepScope } from '../observe/observer.ts';
import { performAction } from './actions/perform.ts';
import type { ActionResult } from './actions/result.ts';
import { describeLockTrouble, Locks } from './locks.ts';
import type { Progress } from './progress.ts';

/** What the steps of one run share. */
export interface Run {
  readonly observer: Observer;
  readonly locks: Locks;
  readonly clock: Clock;
  readonly plan: Plan;
  readonly operationId: string;
  readonly identity?: string | undefined;
  readonly onProgress: (progress: Progress) => void;
  /** The hosts whose etcd this run has stopped, and not started since. */
  readonly stopped: Set<string>;
  readonly kept: Artifact[];
  readonly remarks: Set<string>;
  now: ClusterState;
  /** What that look was for. Without it, it left nothing out. */
  scope?: StepScope | undefined;
  /** When that look began. Unknown for the one that the run started from, which can take minutes. */
  lookedAtMs?: number;
  /** That look has the members' hashes. */
  hasHashes?: boolean;
  changed: boolean;
}

export interface Halt {
  readonly kind: 'refused' | 'failed' | 'interrupted';
  readonly reason: string;
  /** What to do about it, where the step knows. */
  readonly next?: Text | undefined;
}

const PATIENCE_MS = 60_000;
/** Witnesses are not asked at one instant, so a single look can contradict itself. */
const DOUBT_MS = 1500;
/** A host that has just died holds up a look, the journal or a lock for longer than this. */
const OLD_LOOK_MS = 2000;
const SHORTEST_PAUSE_MS = 25;
const LONGEST_PAUSE_MS = 500;
/** What etcd turns away, it mostly turns away for seconds, and every look costs the cluster. */
const TURNED_AWAY_PAUSE_MS = 400;

/** Looks, acts and looks again until the step is seen to be done. Undefined means that it is. */
export async function runStep(
  run: Run,
  step: Step,
  isInterrupted: (isBegun: boolean) => boolean,
  following?: Step,
): Promise<Halt | undefined> {
  const attempt = new Attempt(run, step, () => isInterrupted(true), following);
  if (!isLookEnough(run, step)) await look(run, step);
  for (let isBegun = false; !attempt.isDone(); isBegun = true) {
    if (isInterrupted(isBegun)) return { kind: 'interrupted', reason: 'it was interrupted' };
    const halt = await attempt.takeTurn();
    if (halt) return halt;
  }
  return undefined;
}

/** etcd hashes some 100 MiB a second, and its quota can be set to many GiB. */
const HASH_MS = 240_000;
/** Up to this size, hashes cost less than another look. */
const SMALL_BYTES = 8 * 2 ** 20;

/** What a look has to cover for these steps. A recovery looks at everything. */
function scopeOf({ plan, now }: Run, steps: readonly Step[]): StepScope | undefined {
  if (plan.recovery) return undefined;
  return {
    hosts: steps.flatMap((step) =>
      'hosts' in step ? step.hosts : 'host' in step ? (step.host ?? []) : [],
    ),
    needsLinks: steps.some((step) => kindOf(step).needsLinks?.(step, now)),
  };
}

function isLookEnough(run: Run, step: Step): boolean {
  const [has, needs] = [run.scope, scopeOf(run, [step])];
  if (kindOf(step).needsHashes) return run.hasHashes === true;
  return (
    !has ||
    !needs ||
    (needs.hosts.every((host) => has.hosts.includes(host)) && (has.needsLinks || !needs.needsLinks))
  );
}

/** Whether the last look already shows a step as done. */
export const isDone = (run: Run, step: Step): boolean =>
  isLookEnough(run, step) && new Attempt(run, step, () => false).isDone();

/** One look serves the `following` step too. */
async function look(run: Run, step: Step, following?: Step, hasActed = false): Promise<void> {
  const isSmall = answersOf(run.now.observation).every(({ sizeBytes }) => sizeBytes <= SMALL_BYTES);
  const hashesEarly =
    hasActed && isSmall && following !== undefined && kindOf(following).needsHashes === true;
  const hasHashes = hashesEarly || kindOf(step).needsHashes === true;
  const hashMs = hasHashes ? HASH_MS : 0;
  // A snapshot has no effect to be seen.
  const own = hasActed && step.kind === 'snapshot' ? [] : [step];
  let scope = scopeOf(run, following ? [...own, following] : own);
  // The links were for the step's guard, and the comparison goes without them.
  if (scope && hashesEarly) scope = { ...scope, needsLinks: false };
  run.lookedAtMs = run.clock.steadyMs();
  run.now = assess(await run.observer.observe({ depth: 'quick', hashMs, step: scope }));
  [run.scope, run.hasHashes] = [scope, hasHashes];
}

/** One run's work on one step. A turn does at most one thing, and ends on a fresh look. */
class Attempt {
  readonly #run: Run;
  readonly #step: Step;
  readonly #following: Step | undefined;
  readonly #kind: StepKind<Step>;
  readonly #isInterrupted: () => boolean;
  readonly #clock: StepClock;
  /** The step's own action has succeeded, so all that is left is to see its effect. */
  #acted = false;
  #actedAtMs = 0;
  #exits: readonly Exit[] = [];
  /** Once before each action is enough: over a slow link, every look is old. */
  #hasLookedAgain = false;

  constructor(run: Run, step: Step, isInterrupted: () => boolean, following?: Step) {
    this.#following = following;
    this.#run = run;
    this.#step = step;
    this.#kind = kindOf(step);
    this.#isInterrupted = isInterrupted;
    this.#clock = new StepClock(run.clock);
  }

  isDone(): boolean {
    const { plan, now } = this.#run;
    if (!this.#kind.done) return this.#acted;
    if (this.#kind.alwaysActs && !this.#acted) return false;
    if (overriding(plan, this.#step, now)) return false;
    return this.#kind.done(this.#step, now, this.#clock.elapsedMs);
  }

  takeTurn(): Promise<Halt | undefined> {
    const { plan, now, stopped } = this.#run;
    // What the step has to know depends on what it has just seen.
    if (!this.#kind.needsHashes && !isLookEnough(this.#run, this.#step))
      return look(this.#run, this.#step).then(() => undefined);
    const override = overriding(plan, this.#step, now);
    if (override) return this.#follow(override);
    const verdict = this.#next();
    const isOnlyWatching = this.#acted && verdict.kind !== 'act';
    const [blank] = isOnlyWatching ? [] : blanksToStop(this.#step, now, stopped);
    return blank ? this.#stopFirst(blank) : this.#follow(verdict);
  }

  /** The step's own action is not repeated while its effect is awaited. */
  #next(): Verdict {
    const { now } = this.#run;
    const verdict = this.#kind.next(this.#step, now);
    this.#exits = withExit(this.#exits, this.#kind.lastExit?.(this.#step, now));
    const hopeless = whyHopeless(this.#exits);
    if (hopeless) return fail(hopeless);
    if (verdict.kind !== 'act' || verdict.more || !this.#acted) return verdict;
    const failure = this.#kind.failure?.(this.#step, now, this.#clock.elapsedMs - this.#actedAtMs);
    if (failure) return fail(failure);
    return wait(this.#kind.awaiting?.(this.#step, now) ?? 'waiting until every member shows it');
  }

  async #stopFirst(blank: Step): Promise<Halt | undefined> {
    this.#run.onProgress({ kind: 'waiting', text: `first, ${describeStep(blank)}` });
    const halt = await runStep(this.#run, blank, this.#isInterrupted, this.#step);
    return halt ?? this.#outOfPatience('a blank member keeps starting');
  }

  async #follow(verdict: Verdict): Promise<Halt | undefined> {
    // A look that waited for one member has old answers from the others.
    if (verdict.kind !== 'act')
      return this.#hold(verdict, Math.max(0, SHORTEST_PAUSE_MS - this.#lookAgeMs()));
    const trouble = await this.#run.locks.take();
    if (!trouble && !this.#hasLookedAgain && this.#goesByOldLook()) {
      this.#hasLookedAgain = true;
      await look(this.#run, this.#step, this.#following);
      return undefined;
    }
    this.#hasLookedAgain = false;
    const result: ActionResult = trouble
      ? {
          kind: trouble.kind === 'taken' ? 'failed' : 'later',
          reason: describeLockTrouble(trouble),
        }
      : await perform(this.#run, verdict.action);
    if (result.kind === 'failed') {
      // It may have been half done, and a roll-back or the next step goes by this look.
      await look(this.#run, this.#step, this.#following);
      return result;
    }
    if (result.kind !== 'done')
      return this.#hold({ kind: 'wait', reason: result.reason }, TURNED_AWAY_PAUSE_MS);
    this.#clock.note(verdict);
    if (!verdict.more) [this.#acted, this.#actedAtMs] = [true, this.#clock.elapsedMs];
    await look(this.#run, this.#step, this.#following, this.#acted);
    // Only what can be done over and over has to be bounded here.
    return verdict.more ? this.#outOfPatience('its effect was not seen') : undefined;
  }

  /** The steps that go by the links are those that spend a voter, or add one. */
  #goesByOldLook(): boolean {
    const countsVoters = this.#kind.needsLinks?.(this.#step, this.#run.now) === true;
    return countsVoters && this.#lookAgeMs() > OLD_LOOK_MS;
  }

  #lookAgeMs(): number {
    const { clock, lookedAtMs = -Infinity } = this.#run;
    return clock.steadyMs() - lookedAtMs;
  }

  /** Halts on a verdict that has lasted too long; else pauses, for longer as time goes by. */
  async #hold(
    verdict: Exclude<Verdict, { kind: 'act' }>,
    atLeastMs: number,
  ): Promise<Halt | undefined> {
    const { kind, reason } = verdict;
    this.#hasLookedAgain = false;
    this.#clock.note(verdict);
    if (kind !== 'wait' && this.#clock.lastedMs >= DOUBT_MS) {
      return { ...verdict, kind: kind === 'refuse' ? 'refused' : 'failed' };
    }
    const halt = this.#outOfPatience(reason);
    if (halt) return halt;
    // An objection that is still in doubt would only alarm.
    if (kind === 'wait') this.#run.onProgress({ kind: 'waiting', text: reason });
    await this.#run.clock.sleep(Math.min(LONGEST_PAUSE_MS, atLeastMs + this.#clock.elapsedMs / 4));
    await look(this.#run, this.#step, this.#following);
    return undefined;
  }

  #outOfPatience(last: string): Halt | undefined {
    const patienceMs = this.#kind.patienceMs?.(this.#step, this.#run.now) ?? PATIENCE_MS;
    if (this.#clock.idleMs <= patienceMs) return undefined;
    return { kind: 'failed', reason: `no progress in ${duration(patienceMs)}: ${last}` };
  }
}

async function perform(run: Run, action: Action): Promise<ActionResult> {
  const result = await performAction(run.observer, action, {
    operationId: run.operationId,
    kept: run.kept,
    identity: run.identity,
    now: run.now,
    remarks: run.remarks,
    report: (text) => run.onProgress({ kind: 'waiting', text }),
  });
  if (action.kind !== 'snapshot' && (result.kind === 'done' || result.kind === 'unknown'))
    run.changed = true;
  if (result.kind === 'failed' && result.isPartial) run.changed = true;
  // A start that was not confirmed may still have happened.
  if (action.kind === 'start' || action.kind === 'wake') run.stopped.delete(action.host);
  if (result.kind !== 'done') return result;
  if (action.kind === 'stop') run.stopped.add(action.host);
  for (const artifact of result.kept ?? []) {
    const isKnown = run.kept.some(
      ({ host, path }) => host === artifact.host && path === artifact.path,
    );
    if (!isKnown) run.kept.push(artifact);
  }
  return result;
}

/** How long a step has run, has had one kind of verdict, and has made no progress. */
class StepClock {
  readonly #clock: Clock;
  readonly #startedMs: number;
  #kind: Verdict['kind'] | undefined;
  #sinceMs: number;
  #progress = 0;
  #progressedMs: number;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#startedMs = this.#sinceMs = this.#progressedMs = clock.steadyMs();
  }

  note(verdict: Verdict): void {
    const nowMs = this.#clock.steadyMs();
    if (verdict.kind !== this.#kind) [this.#kind, this.#sinceMs] = [verdict.kind, nowMs];
    if (verdict.kind === 'wait' && (verdict.progress ?? 0) > this.#progress) {
      [this.#progress, this.#progressedMs] = [verdict.progress ?? 0, nowMs];
    }
  }

  get elapsedMs(): number {
    return this.#clock.steadyMs() - this.#startedMs;
  }

  get lastedMs(): number {
    return this.#clock.steadyMs() - this.#sinceMs;
  }

  get idleMs(): number {
    return this.#clock.steadyMs() - this.#progressedMs;
  }
}
