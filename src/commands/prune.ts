import { Observer } from '../cluster/observe/observer.ts';
import { listArtifacts, type Unasked } from '../cluster/upkeep/artifacts.ts';
import { spareUncontinued } from '../cluster/upkeep/continued.ts';
import { deleteArtifacts, studyForPruning, whyNotNow } from '../cluster/upkeep/prune.ts';
import type { ClusterState } from '../core/state/cluster-state.ts';
import { isDue, type FoundArtifact } from '../core/upkeep/artifacts.ts';
import type { Clusters } from './course/change.ts';
import { inTurn, refused, type Caller, type Outcome } from './outcome.ts';

export interface PruneRequest {
  readonly dryRun?: boolean;
  readonly olderThan?: number;
}

export interface PruneResult extends Outcome, Partial<Omit<PrunePreview, 'now'>> {
  readonly deleted?: readonly FoundArtifact[];
}

export interface PrunePreview {
  readonly now: ClusterState;
  readonly planned: readonly FoundArtifact[];
  readonly kept: readonly FoundArtifact[];
  readonly unasked: readonly Unasked[];
}

export async function* pruneAll(
  { observers }: Clusters,
  request: PruneRequest,
  caller: Caller<PrunePreview>,
): AsyncGenerator<PruneResult> {
  // All are observed first, so that bad input for one is found before another is changed.
  const seen = await Promise.all(
    observers.map(async (observer) => ({ observer, now: await studyForPruning(observer) })),
  );
  yield* inTurn(seen, ({ observer, now }) => pruneCluster(observer, now, request, caller));
}

async function pruneCluster(
  observer: Observer,
  now: ClusterState,
  { olderThan, dryRun }: PruneRequest,
  caller: Caller<PrunePreview>,
): Promise<PruneResult> {
  const { name } = observer;
  const obstacle = await whyNotNow(observer, now);
  if (obstacle) return refused(name, obstacle);
  const { leftovers: found, unasked } = await listArtifacts(observer, now);
  const cutOffMs = olderThan ? Date.now() - olderThan : undefined;
  const artifacts = await spareUncontinued(observer, now, found, (one) => isDue(one, cutOffMs));
  const planned = artifacts.filter((one) => isDue(one, cutOffMs));
  const kept = artifacts.filter((one) => !planned.includes(one));
  caller.show?.({ now, planned, kept, unasked });

  const base = { name, changed: false, planned, kept, unasked };
  if (planned.length === 0) return { ...base, outcome: 'nothing-to-do' };
  if (dryRun) return { ...base, outcome: 'planned' };
  if (!(await caller.approve()))
    return { ...base, outcome: 'refused', reason: 'it was not approved' };
  return caller.stoppable(async (signal = new AbortController().signal) => {
    const result = await deleteArtifacts(observer, planned, signal);
    if (result.kind === 'refused') return { ...base, ...refused(name, result) };
    const { deleted, failures } = result;
    const ran = { ...base, deleted, changed: deleted.length > 0 };
    if (deleted.length === planned.length) return { ...ran, outcome: 'done' };
    if (signal.aborted)
      return {
        ...ran,
        outcome: 'interrupted',
        reason: 'interrupted',
        next: 'Run this again to go on.',
      };
    const next = 'Fix that, and run this again.';
    return { ...ran, outcome: 'stopped', reason: failures.join('; '), next };
  });
}
