import { copiesOf } from '../../history/copy.ts';
import { reachedHost, type ClusterState } from '../../state/cluster-state.ts';
import { ROLLED, type Operation } from './operation.ts';
import type { Step } from '../steps/all.ts';
import { holdsCluster } from '../steps/recovery/rebuild.ts';

/**
 * Where an interrupted rebuild goes on from. A reboot may have undone its fences and starts, and
 * the old cluster may have taken writes since its snapshot. So until a host has the new data all
 * that follows the first fence is done again, and from then on no snapshot is ever restored.
 */
export function rewound(operation: Operation, now: ClusterState): Operation {
  const { plan, next } = operation;
  const steps = plan.steps.map(({ step }) => step);
  const first = (kind: Step['kind']): number => steps.findIndex((step) => step.kind === kind);
  const swap = steps.find((step) => step.kind === 'swap');
  const live = steps.findIndex((step) => step.kind === 'snapshot' && step.restores);
  const source = steps[live];
  const stillRuns =
    source?.kind === 'snapshot' &&
    copiesOf(now.observation).some(
      ({ host, answer }) =>
        answer && host?.name === source.host && answer.clusterId === plan.clusterId,
    );
  if (stillRuns && next > live && next <= first('swap'))
    return {
      ...operation,
      next: live,
      kept: operation.kept.filter(({ kind }) => kind !== 'snapshot'),
    };
  if (!swap || next < first('fence')) return operation;
  if (next > first('swap')) return { ...operation, next: Math.min(next, first('launch')) };

  const hosts = swap.founders.map(({ host }) => reachedHost(now, host));
  const mayHaveNewData = hosts.some(
    (host) => !host || host.disk.kind === 'unreadable' || holdsCluster(host, swap.clusterId),
  );
  if (next === first('swap') && mayHaveNewData) return operation;
  const isSourceGone = hosts.some(
    (host) =>
      host && live < 0 && host.disk.kind !== 'data' && plan.recovery?.keeps.includes(host.name),
  );
  // The snapshot is then all that is left of it, and what was staged may have gone with the folder.
  if (isSourceGone && next >= first('stage') && first('stage') > first('fence'))
    return { ...operation, next: first('stage') };
  const isStale = first('salvage') >= 0;
  const kept = operation.kept.filter(
    ({ kind, path }) => kind !== 'snapshot' || !(isStale || path.endsWith(ROLLED)),
  );
  return { ...operation, next: first('fence'), kept };
}

/** While this holds, nothing but the plan's own steps may start etcd anywhere. */
export function isFencing({ plan, next }: Pick<Operation, 'plan' | 'next'>): boolean {
  return plan.steps
    .slice(next)
    .some(({ step }) => step.kind === 'discard' || step.kind === 'launch');
}
