import { copiesOf, type Copy } from '../../history/copy.ts';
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

  if (next === first('swap') && mayHaveNewData(swap, now)) return operation;
  const isSourceGone = swap.founders.some(
    ({ host }) =>
      live < 0 &&
      plan.recovery?.keeps.includes(host) &&
      reachedHost(now, host)?.disk.kind !== 'data',
  );
  // The snapshot is then all that is left of it, and what was staged may have gone with the folder.
  if (isSourceGone && next === first('swap')) return { ...operation, next: first('stage') };
  const isStale = first('salvage') >= 0;
  const kept = operation.kept.filter(
    ({ kind, path }) => kind !== 'snapshot' || !(isStale || path.endsWith(ROLLED)),
  );
  return { ...operation, next: first('fence'), kept };
}

/**
 * A `recover` that has replaced nothing yet, and whose plan no longer fits: someone has moved a
 * folder, or what it would replay or give up is in use, and may hold later writes.
 */
export function isOutdated({ plan, next }: Operation, now: ClusterState): boolean {
  const steps = plan.steps.map(({ step }) => step);
  const swap = steps.slice(next).find((step) => step.kind === 'swap');
  if (!swap || plan.request.kind !== 'recover' || mayHaveNewData(swap, now)) return false;
  const hasMoved = swap.founders.some(({ host, dataDir, walDir }) => {
    const facts = reachedHost(now, host)?.facts;
    return facts?.dataDir !== dataDir || facts.walDir !== walDir;
  });
  const replay = steps.find((step) => step.kind === 'replay');
  // The other side of a choice is given up, whatever it holds.
  const { keep } = plan.request;
  const isOvertaken = ({ label, serving, log }: Copy): boolean =>
    replay !== undefined &&
    (keep ?? label) === label &&
    (serving || (log?.lastWriteIndex ?? 0) > replay.index);
  // What it goes back from was saved first, and clients may have written to that since.
  const [first] = steps;
  const isStillServing =
    first?.kind === 'snapshot' &&
    !first.restores &&
    steps.some(({ kind }) => kind === 'salvage') &&
    !steps.slice(0, next).some(({ kind }) => kind === 'fence') &&
    now.hasQuorum;
  return hasMoved || isStillServing || now.histories.some(({ copies }) => copies.some(isOvertaken));
}

const mayHaveNewData = (
  { founders, clusterId }: Extract<Step, { kind: 'swap' }>,
  now: ClusterState,
): boolean =>
  founders
    .map(({ host }) => reachedHost(now, host))
    .some((host) => !host || host.disk.kind === 'unreadable' || holdsCluster(host, clusterId));

/** While this holds, nothing but the plan's own steps may start etcd anywhere. */
export function isFencing({ plan, next }: Pick<Operation, 'plan' | 'next'>): boolean {
  return plan.steps
    .slice(next)
    .some(({ step }) => step.kind === 'discard' || step.kind === 'launch');
}
