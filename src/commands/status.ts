import { findHolder } from '../cluster/apply/locks.ts';
import { Observer } from '../cluster/observe/observer.ts';
import { listArtifacts, type Artifacts } from '../cluster/upkeep/artifacts.ts';
import { reachedHosts, unfinishedWork } from '../core/model/observation.ts';
import type { Operation } from '../core/plan/operation/operation.ts';
import type { HandContext } from '../core/plan/steps/step-kind.ts';
import { resumable } from '../core/report/interruption.ts';
import type { ClusterState } from '../core/state/cluster-state.ts';
import type { Clusters } from './course/change.ts';
import { observeBriefly } from './course/observe.ts';

export interface ClusterStatus extends Omit<Artifacts, 'operations'> {
  readonly name: string;
  readonly lock: Awaited<ReturnType<typeof findHolder>>;
  /** The hosts whose lock and journal were looked at. */
  readonly asked: readonly string[];
  /** Those of them whose journal could not be read. */
  readonly unread: readonly string[];
  /** The unfinished operation to run next, unless it takes a recovery first. */
  readonly nextId: string | undefined;
  readonly unfinished: readonly Operation[];
  /** Newest first. */
  readonly history: readonly Operation[];
  readonly hand: HandContext;
  /** No host of its own holds a lock or a journal. */
  readonly isStatefulSet: boolean;
}

export const statusOfAll = (session: Clusters): Promise<ClusterStatus[]> =>
  Promise.all(session.observers.map((observer) => statusOfOne(session, observer)));

async function statusOfOne(session: Clusters, observer: Observer): Promise<ClusterStatus> {
  const now = await observeBriefly(session, observer, 0);
  const [lock, { operations, ...artifacts }] = await Promise.all([
    findHolder(observer),
    listArtifacts(observer, now),
  ]);
  const openIds = unfinishedWork(now.observation).map(({ id }) => id);
  return {
    ...artifacts,
    name: observer.name,
    lock,
    asked: observer.reachedInstances.map(({ name }) => name),
    unread: reachedHosts(now.observation).flatMap(({ name, journalFault }) =>
      journalFault ? [name] : [],
    ),
    nextId: resumable(now)?.id,
    unfinished: operations.filter(({ id, state }) => state === 'running' && openIds.includes(id)),
    history: operations.filter(({ state }) => state !== 'running').toReversed(),
    isStatefulSet: now.observation.statefulSet !== undefined,
    hand: handContext(observer, now),
  };
}

/** What a step needs to know to be written out as shell commands. */
export const handContext = (observer: Observer, now: ClusterState): HandContext => ({
  now,
  supervisor: (host) => observer.reached(host)?.byHand ?? { stop: '', start: '' },
});
