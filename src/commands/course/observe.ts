import { rejectBadInput } from '../../cluster/observe/bad-input.ts';
import { Observer } from '../../cluster/observe/observer.ts';
import { withTiming } from '../../cluster/observe/timing.ts';
import { rejectBrokenPath } from '../../cluster/observe/unreached.ts';
import type { Request } from '../../core/model/request.ts';
import { changeSince, type Change } from '../../core/plan/basis.ts';
import type { Plan } from '../../core/plan/plan.ts';
import { assess } from '../../core/state/assess.ts';
import type { ClusterState } from '../../core/state/cluster-state.ts';
import type { ChangeRequest, Clusters } from './change.ts';

const RECHECK_LOOKS = 4;
const RECHECK_PAUSE_MS = 130;

/**
 * The look that a change is planned from: every stopped log is read to its end. A plain `defrag`
 * discards nothing, and ends on hashes that are quick, since etcd has just read each new file.
 */
export async function observeCluster(
  observer: Observer,
  request?: ChangeRequest,
): Promise<ClusterState> {
  const asked = request?.kind === 'apply' ? request.plan.request : request;
  const sparesWrites = asked?.kind === 'defrag' && !asked.compact;
  const observation = await observer.observe({ depth: 'full', hashMs: 60_000, sparesWrites });
  rejectBadInput(observation);
  rejectBrokenPath(observation);
  return assess(observation);
}

/** A repair may move leadership, so it measures a leader that has ever been slow. */
export async function observeBefore(
  kind: Request['kind'],
  observer: Observer,
): Promise<ClusterState> {
  const now = await observeCluster(observer);
  if (kind !== 'repair') return now;
  const observation = await withTiming(observer, now.observation, 'leader-too');
  return observation === now.observation ? now : assess(observation);
}

/** The quicker look, which reads only both ends of each log. */
export async function observeBriefly(
  { observers }: Clusters,
  observer: Observer,
  hashMs: number,
  sparesWrites = false,
): Promise<ClusterState> {
  const observation = await observer.observe({ depth: 'bounded', hashMs, sparesWrites });
  rejectBadInput(observation, observers.length > 1);
  return assess(observation);
}

/**
 * The cluster, and how it differs from what the plan was made for. A look can catch a crash loop or
 * an election at an odd moment, so a difference counts only if it lasts.
 */
export async function recheck(
  observer: Observer,
  plan: Plan,
  first: ClusterState,
): Promise<{ now: ClusterState; change: Change | undefined }> {
  let now = first;
  for (let looks = 1; ; looks++) {
    const change = changeSince(plan, now);
    if (!change || looks === RECHECK_LOOKS) return { now, change };
    await observer.adapters.clock.sleep(RECHECK_PAUSE_MS * looks);
    now = await observeCluster(observer, plan.request);
  }
}
