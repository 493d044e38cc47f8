import { InputError } from '../../core/model/input-error.ts';
import type { Operation } from '../../core/plan/operation/operation.ts';
import { isSafePoint, startsToResume } from '../../core/plan/operation/precautions.ts';
import { rollBackOf } from '../../core/plan/operation/roll-back.ts';
import { describeStep, kindOf, type Step } from '../../core/plan/steps/all.ts';
import { usualMs } from '../../core/plan/steps/usual-time.ts';
import type { ClusterState } from '../../core/state/cluster-state.ts';
import { HostError } from '../../host/host.ts';
import { Observer } from '../observe/observer.ts';
import { record } from './journal.ts';
import { Locks } from './locks.ts';
import type { Progress } from './progress.ts';
import { isDone, runStep, type Halt, type Run } from './run-step.ts';

export interface RunOptions {
  /** The operation was begun by an earlier run. */
  readonly resumed: boolean;
  /** The path of the age identity file that opens an encrypted backup. */
  readonly identity?: string | undefined;
  /** Stops the run at the next safe point. */
  readonly signal?: AbortSignal | undefined;
  readonly onProgress?: ((progress: Progress) => void) | undefined;
  /** Before each step. */
  readonly onState?: ((now: ClusterState) => void) | undefined;
}

export interface RunResult {
  /** As the journal now has it: still `running` if it can be resumed. */
  readonly operation: Operation;
  /** Why it stopped short. */
  readonly halt: Halt | undefined;
  readonly changed: boolean;
  /** What turned out otherwise than the plan could say. */
  readonly remarks: readonly string[];
  /** The cluster as it was last seen. */
  readonly now: ClusterState;
}

/** A fault of the input or of a host, as opposed to one of quorate's own. */
export const isExpected = (error: unknown): error is InputError | HostError =>
  error instanceof InputError || error instanceof HostError;

/** Carries an approved operation on from where its journal entry stands. The caller holds the lock. */
export async function runOperation(
  start: Operation,
  now: ClusterState,
  observer: Observer,
  locks: Locks,
  { resumed, identity, signal, onState, onProgress = (): void => {} }: RunOptions,
): Promise<RunResult> {
  const { plan, id: operationId } = start;
  const { clock } = observer.adapters;
  const run: Run = {
    observer,
    locks,
    clock,
    plan,
    operationId,
    identity,
    onProgress,
    now,
    stopped: new Set(),
    kept: [...start.kept],
    remarks: new Set(),
    changed: false,
  };
  let next = start.next;
  const entry = (state: Operation['state']): Operation => ({
    ...start,
    state,
    next,
    kept: [...run.kept],
  });
  const perform = async (step: Step, number?: number): Promise<Halt | undefined> => {
    const startedMs = clock.steadyMs();
    onState?.(run.now);
    onProgress({
      kind: 'step',
      number,
      of: plan.steps.length,
      text: describeStep(step),
      usualMs: usualMs(step, run.now),
    });
    const halt = await runStep(
      run,
      step,
      (isBegun) => signal?.aborted === true && isSafePoint(plan, next, isBegun),
      number === undefined ? undefined : plan.steps[number]?.step,
    ).catch((error: unknown): Halt => {
      // What has been changed so far still has to be recorded and reported.
      if (isExpected(error)) return { kind: 'failed', reason: error.message };
      throw error;
    });
    if (!halt) onProgress({ kind: 'step-done', tookMs: clock.steadyMs() - startedMs });
    return halt;
  };

  let halt: Halt | undefined;
  let isJournaled = resumed;
  // One of these that fails is no reason to stop: the step that needs it will say so.
  for (const step of resumed ? startsToResume(start, now) : []) await perform(step);
  for (const { step } of plan.steps.slice(next)) {
    // A step that is done already takes no action, and so needs no entry of its own.
    const isNeeded = next === start.next || next === start.pointOfNoReturn || !isDone(run, step);
    const unrecorded = isNeeded ? await record(observer, locks, entry('running')) : undefined;
    isJournaled ||= !unrecorded;
    halt = unrecorded ? { kind: 'failed', reason: unrecorded } : await perform(step, next + 1);
    if (halt) break;
    next++;
  }

  const last = plan.steps[next]?.step;
  const isHalfDone = next >= start.pointOfNoReturn && !(last && kindOf(last).closesOnFailure);
  let state = stateAfter(halt, isHalfDone, run.changed || resumed);
  const rollBack = halt?.kind === 'failed' ? rollBackOf(plan, next) : [];
  if (halt && rollBack.length > 0) {
    let trouble: Halt | undefined;
    for (const step of rollBack) trouble ??= await perform(step);
    const outcome = trouble
      ? `rolling that host back failed too: ${trouble.reason}`
      : 'that host was rolled back, and serves again';
    halt = { ...halt, reason: `${halt.reason}; ${outcome}` };
    state = trouble ? 'running' : 'abandoned';
  }
  const unclosed = await record(observer, locks, entry(state));
  if (unclosed && isJournaled && state !== 'running') {
    state = 'running';
    halt ??= { kind: 'failed', reason: `every step is done, but ${unclosed}` };
  }
  return {
    operation: entry(state),
    halt,
    changed: run.changed,
    remarks: [...run.remarks],
    now: run.now,
  };
}

/** An operation stays open only while it is both half done and still possible. */
function stateAfter(
  halt: Halt | undefined,
  isCommitted: boolean,
  isBegun: boolean,
): Operation['state'] {
  if (!halt) return 'done';
  if (halt.kind === 'refused' || !isBegun) return 'abandoned';
  return halt.kind === 'interrupted' || isCommitted ? 'running' : 'abandoned';
}
