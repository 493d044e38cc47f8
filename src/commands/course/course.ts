import type { RunResult } from '../../cluster/apply/run.ts';
import type { Comparison } from '../../cluster/compare/sides.ts';
import type { Observer } from '../../cluster/observe/observer.ts';
import { withWorkingLinks } from '../../cluster/observe/working-links.ts';
import type { Artifact } from '../../core/plan/operation/operation.ts';
import type { Plan } from '../../core/plan/plan.ts';
import { describeStep } from '../../core/plan/steps/all.ts';
import { assess } from '../../core/state/assess.ts';
import type { ClusterState } from '../../core/state/cluster-state.ts';
import { withHosts } from '../../core/state/static-pods.ts';
import {
  AdvisedError,
  changeCommand,
  text,
  type Command,
  type Text,
} from '../../core/text/command.ts';
import type { TextEdit } from '../../etcd/config/types.ts';
import { unlessAborted } from '../abort.ts';
import { inTurn, LOOKING, refused, type Caller, type Outcome } from '../outcome.ts';
import { plannerFor } from '../planners/all.ts';
import { PLAN_FILE, planFile } from '../planners/saved.ts';
import { writeStored } from '../stored.ts';
import { applyPlan } from './apply.ts';
import type { ChangeOptions, ChangeRequest, ClusterChange, Clusters } from './change.ts';
import { keptDry, withOwnFlags } from './own-flags.ts';
import { planChange, type Proposal } from './plan.ts';
import { observeFor } from './resolve.ts';

// The one course of every changing command: observe, plan, approve, apply.

export interface ChangePreview {
  readonly change: ClusterChange;
  readonly proposal: Proposal | undefined;
  readonly comparison: Comparison | undefined;
  readonly edits: readonly TextEdit[];
}

export interface ChangeResult extends Outcome {
  readonly plan?: Plan;
  /** How far the plan got, if it was begun. */
  readonly run?: RunResult;
  readonly kept?: readonly Artifact[];
  /** The command that goes on with it. */
  readonly resume?: Command;
  /** What is left to the operator, once every step is done. */
  readonly sequel?: Plan['sequel'];
  /** The cluster as it was last seen, where that explains the outcome. */
  readonly now?: ClusterState;
  /** The copies as they were before. */
  readonly comparison?: Comparison | undefined;
}

/** Gives each cluster's result as it ends. */
export async function* changeAll(
  session: Clusters,
  request: ChangeRequest,
  options: ChangeOptions,
  caller: Caller<ChangePreview>,
): AsyncGenerator<ChangeResult> {
  try {
    // All are observed first, so that bad input for one is found before another is changed.
    const changes = await awaited(caller, LOOKING, observeFor(session, request, options));
    yield* inTurn(changes, (change) => changeCluster(change, caller));
  } catch (error) {
    throw error instanceof AdvisedError
      ? new AdvisedError(error.message, keptDry(error.advice, options))
      : error;
  }
}

const shown = <T>(
  { progress }: Caller<ChangePreview>,
  what: string,
  work: Promise<T>,
): Promise<T> => progress?.waiting?.(what, work) ?? work;

const awaited = <T>(caller: Caller<ChangePreview>, what: string, work: Promise<T>): Promise<T> =>
  shown(caller, what, unlessAborted(work, caller.signal));

export async function changeCluster(
  change: ClusterChange,
  caller: Caller<ChangePreview>,
): Promise<ChangeResult> {
  const { observer, now, options } = change;
  const { name } = observer;
  const planner = await plannerFor(change);
  const planned = await awaited(caller, 'making the plan', planChange(change, planner));
  const fitted = (prose: Text): Text => keptDry(withHosts(prose, now), options);
  if (planned.kind === 'nothing')
    return { name, outcome: 'nothing-to-do', changed: false, reason: fitted(planned.reason), now };

  const proposal = planned.kind === 'proposal' ? planned : undefined;
  // Half-way through an operation, copies and files are no longer those that it was approved for.
  const isNew = !proposal?.resumes;
  const comparison = isNew && caller.show ? await planner.compare?.(proposal?.plan) : undefined;
  const edits = (isNew && proposal && (await planner.preview?.(proposal.plan))) || [];
  caller.show?.({ change, proposal, comparison, edits });
  if (planned.kind === 'refused')
    return {
      ...refused(name, { ...planned, next: fitted(withOwnFlags(planned.next, change)) }),
      now,
      comparison,
    };

  const { plan } = planned;
  const base = { name, changed: false, plan, comparison };
  if (options.savePlan !== undefined)
    await writeStored(options.savePlan, PLAN_FILE, planFile(plan));
  if (options.savePlan !== undefined || options.dryRun) return { ...base, outcome: 'planned' };
  caller.signal?.throwIfAborted();
  if (!(await caller.approve()))
    return { ...base, outcome: 'refused', reason: 'the plan was not approved' };

  const run = await caller
    .stoppable((signal) =>
      shown(
        caller,
        'locking the hosts, and checking that nothing has changed',
        applyPlan(observer, planned, {
          identity: options.identity,
          signal,
          onProgress: caller.progress?.show,
          onState: caller.onState,
        }),
      ),
    )
    .finally(() => caller.progress?.end());
  if (run.kind === 'refused') return { ...base, ...refused(name, run) };
  return {
    ...base,
    run,
    changed: run.changed,
    kept: run.operation.kept,
    details: run.remarks,
    now: withMeasurement(await lastSeen(observer, run), now, plan),
    ...endOf(run),
  };
}

function endOf({ operation, halt, changed }: RunResult): Omit<ChangeResult, 'name' | 'changed'> {
  const { plan, next, state } = operation;
  if (!halt && plan.sequel)
    return { outcome: 'stopped', reason: 'here: the rest is for you to do', sequel: plan.sequel };
  if (!halt) return { outcome: 'done' };
  const step = plan.steps[next]?.step;
  const reason = `at step ${next + 1} (${step ? describeStep(step) : 'the end'}): ${halt.reason}`;
  const advised = (rest: string): Text => (halt.next ? text`${halt.next} ${rest}` : rest);
  if (state === 'running') {
    const resume = changeCommand(plan.request);
    const mend = advised('Fix that, then go on with the same command, from any machine:');
    return halt.kind === 'interrupted'
      ? { outcome: 'interrupted', reason, resume, next: 'To go on, from any machine:' }
      : { outcome: 'stopped', reason, resume, next: mend };
  }
  return {
    outcome: !changed && next <= operation.pointOfNoReturn ? 'refused' : 'stopped',
    reason,
    next: advised(
      plan.recovery?.successor === undefined
        ? step?.kind === 'undelete'
          ? 'Fix that, and run this again for the rest. With --out FILE it writes them, to edit and apply.'
          : 'That plan is closed. The findings say how to go on.'
        : 'No data was replaced, and what was stopped stays stopped. Fix that, and run this again.',
    ),
  };
}

/** A step's look is too quick to tell a cut link from one that etcd only counts as down. */
async function lastSeen(observer: Observer, { now, halt }: RunResult): Promise<ClusterState> {
  if (halt?.kind === 'interrupted') return now;
  const { clients, adapters } = observer;
  return assess(await withWorkingLinks(now.observation, clients, adapters.clock));
}

/** A move of leadership leaves the disk as slow as it was, and the last report has to say so. */
function withMeasurement(after: ClusterState, before: ClusterState, { steps }: Plan): ClusterState {
  if (!steps.some(({ step }) => step.kind === 'move-leader-to')) return after;
  return assess({ ...after.observation, measured: before.observation.measured });
}
