import type { History } from '../../history/histories.ts';
import { lists } from '../../history/copy.ts';
import { holdersOf } from '../../history/describe.ts';
import { hex } from '../../model/id.ts';
import { reachedHost, type ClusterState } from '../../state/cluster-state.ts';
import { listed } from '../../text/words.ts';
import type { Plan } from '../plan.ts';
import type { Step } from '../steps/all.ts';
import { fail, refuse, wait, type Verdict } from '../steps/step-kind.ts';

/** These go by hosts and recorded IDs, and so hold whichever history looks the likeliest. */
const FENCING: readonly Step['kind'][] = [
  'park-api-server',
  'fence',
  'discard',
  'salvage',
  'publish',
];
/** In a rebuild, these speak to the new cluster. */
const ON_SUCCESSOR: readonly Step['kind'][] = ['start', 'await-member', 'clear-alarms', 'verify'];

/** What stops any step of any plan. */
export function overriding(plan: Plan, step: Step, now: ClusterState): Verdict | undefined {
  const { recovery } = plan;
  if (recovery?.successor !== undefined && (step.kind !== 'snapshot' || step.restores))
    return ON_SUCCESSOR.includes(step.kind) ? unlessRebuilt(recovery.successor, now) : undefined;
  if ((step.kind === 'fence' || step.kind === 'discard') && hasJoinedSince(plan, step.host, now))
    return refuse(`${step.host} holds a member that has joined since this plan was approved`);
  // An edit of a fenced host comes before its data is set aside, and so while the rivals are there.
  if (recovery && (FENCING.includes(step.kind) || step.kind === 'configure')) return undefined;
  if (step.kind === 'start' && holdsDiscarded(plan, step.host, now))
    return fail(`the data on ${step.host} is to be set aside, and must not be started`);

  const { main, histories } = now;
  if (histories.length > 1) return refuse(severalHistories(now));
  // A plan for hosts that hold no data at all has no cluster to see.
  if (!main) return plan.clusterId === 0n ? undefined : wait('no copy of the cluster can be seen');
  if (main.clusterId === plan.clusterId) return unlessFoundedAgain(plan, main);
  return fail(`this is cluster ${hex(main.clusterId)}, and the plan is for ${hex(plan.clusterId)}`);
}

/** A founder that has lost its disk comes back under the same IDs, but has never heard of the others. */
function unlessFoundedAgain(
  { basis, clusterId, recovery }: Plan,
  { copies }: History,
): Verdict | undefined {
  const disks = copies.flatMap(({ host }) => (host?.disk.kind === 'data' ? [host.disk] : []));
  const hasServingDisk = copies.some(({ serving, removedIds }) => serving && removedIds);
  if (recovery || !hasServingDisk || disks.length < copies.length) return undefined;
  const known = [
    ...[...disks, ...copies].flatMap(({ members }) => members.map(({ id }) => id)),
    ...disks.flatMap(({ removedIds }) => removedIds),
  ];
  // A WAL marks an entry as committed only with the next, so disks may lack a member that never started.
  const unknown = basis.facts.flatMap((fact) =>
    fact.kind === 'member' && fact.clusterId === clusterId && fact.name && !known.includes(fact.id)
      ? [fact.name]
      : [],
  );
  if (unknown.length === 0) return undefined;
  return refuse(
    `this is not the cluster that the plan is for: it has no record of ${listed(unknown)}`,
  );
}

const severalHistories = ({ histories }: ClusterState): string =>
  `there is now more than one history: ${histories.map(holdersOf).join('; ')}`;

/** Never a refusal, which would close an operation that has to stay resumable. */
function unlessRebuilt(successor: bigint, now: ClusterState): Verdict | undefined {
  if (now.histories.length > 1) return wait(severalHistories(now));
  return now.main?.clusterId === successor
    ? undefined
    : wait(`cluster ${hex(successor)} cannot be seen`);
}

function holdsDiscarded({ recovery }: Plan, name: string, now: ClusterState): boolean {
  const disk = reachedHost(now, name)?.disk;
  return (recovery?.discards ?? []).some(
    ({ host, memberId }) => host === name && disk?.kind === 'data' && disk.memberId === memberId,
  );
}

/** Someone may have mended the host by hand while the operation lay unfinished. */
function hasJoinedSince(
  { clusterId, recovery, steps }: Plan,
  name: string,
  now: ClusterState,
): boolean {
  const approved = [
    ...(recovery?.discards ?? []).map(({ memberId }) => memberId),
    ...steps.flatMap(({ step }) => (step.kind === 'remove' ? [step.id] : [])),
  ];
  const copies = now.histories.flatMap((one) => (one.clusterId === clusterId ? one.copies : []));
  const own = copies.find(({ host }) => host?.name === name);
  if (!own || approved.includes(own.memberId)) return false;
  return copies.some((other) => other !== own && lists(other, own.memberId));
}
