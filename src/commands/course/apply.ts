import { identify, takeOrRefuse } from '../../cluster/apply/holding.ts';
import { record, whyJournalsAreUnknown } from '../../cluster/apply/journal.ts';
import { Locks } from '../../cluster/apply/locks.ts';
import {
  isExpected,
  runOperation,
  type RunOptions,
  type RunResult,
} from '../../cluster/apply/run.ts';
import { leaveMemory } from '../../cluster/memory/write.ts';
import { Observer } from '../../cluster/observe/observer.ts';
import { commandOf } from '../../core/model/request.ts';
import { begin } from '../../core/plan/operation/operation.ts';
import { withOwnFiles } from '../../core/plan/operation/own-files.ts';
import { rewound } from '../../core/plan/operation/resume.ts';
import { refusal, refusalAfter, type Refusal } from '../../core/plan/plan.ts';
import { assess } from '../../core/state/assess.ts';
import type { ClusterState } from '../../core/state/cluster-state.ts';
import { observeCluster, recheck } from './observe.ts';
import { openOperations, type Proposal } from './plan.ts';

/** Locks the hosts, makes sure that the cluster is still as it was, and runs the plan. */
export async function applyPlan(
  observer: Observer,
  { plan, resumes, own = {}, abandons }: Proposal,
  options: Omit<RunOptions, 'resumed'>,
): Promise<({ readonly kind: 'ran' } & RunResult) | Refusal> {
  const { clock, randomHex } = observer.adapters;
  const startedAt = new Date(clock.dateMs());
  const { by, stamp, holder } = identify(commandOf(plan.request), startedAt);
  const locks = new Locks(observer.instances, holder);
  try {
    const held = await takeOrRefuse(locks);
    if (held) return held;
    // A shallower look would miss damage that the plan saw, and call that a change.
    const seen = await observeCluster(observer, plan.request);
    const { now, change } = resumes ? { now: seen } : await recheck(observer, plan, seen);
    const unread = whyJournalsAreUnknown(now);
    if (unread) return unread;
    const open = await openOperations(observer, now);
    const expected = [...(resumes ? [resumes] : []), ...abandons].map(({ id }) => id);
    const id = `${stamp.replace(/[-:]/g, '')}-${randomHex(2)}`;
    // The steps are those that were shown, whatever the journal says by now.
    const operation =
      resumes && open[0]
        ? withOwnFiles(rewound({ ...open[0], plan }, now), own, now)
        : begin(plan, { id, by, startedAtMs: startedAt.getTime() });
    if (!operation || open.map((one) => one.id).join() !== expected.join()) {
      return refusal(
        'another run has changed the cluster since this one looked',
        'Run this again.',
      );
    }
    if (change) return refusalAfter(change, 'Run this again, for a new plan.');
    for (const old of abandons) {
      const unrecorded = await record(observer, locks, { ...old, state: 'abandoned' });
      if (unrecorded)
        return refusal(
          `"quorate ${commandOf(old.plan.request)}" could not be given up: ${unrecorded}`,
          'Fix that, and run this again.',
        );
    }
    const result = await runOperation(operation, now, observer, locks, {
      ...options,
      resumed: resumes !== undefined,
    });
    // The last look was taken while the operation was still open.
    const lookAgain = (): Promise<ClusterState> =>
      observer
        .observe({ depth: 'quick', hashMs: 0, keepsSetup: !plan.recovery && !result.halt })
        .then(assess, (error: unknown) => {
          if (isExpected(error)) return result.now;
          throw error;
        });
    // Once it has ended, nothing looks at the lock.
    const isOpen = result.operation.state === 'running';
    const releasing = locks.release();
    const [last] = await Promise.all([isOpen ? releasing.then(lookAgain) : lookAgain(), releasing]);
    if (last !== result.now) await leaveMemory(observer, last);
    return { kind: 'ran', ...result, now: last };
  } finally {
    await locks.release();
  }
}
