import { heldBy } from '../../cluster/apply/holding.ts';
import { loadOperations, whyJournalsAreUnknown } from '../../cluster/apply/journal.ts';
import { findHolder } from '../../cluster/apply/locks.ts';
import type { Observer } from '../../cluster/observe/observer.ts';
import { preflight } from '../../cluster/preflight/preflight.ts';
import { withProvisionerNote } from '../../cluster/preflight/provisioner.ts';
import { fitToTools } from '../../cluster/preflight/tools.ts';
import { TRUSTED } from '../../core/history/replay/material.ts';
import { unfinishedWork } from '../../core/model/observation.ts';
import { commandOf, isRecovery } from '../../core/model/request.ts';
import { ownerOf } from '../../core/owners/detect.ts';
import { refusedInStatefulSet } from '../../core/owners/statefulset/refusals.ts';
import { refusedByOwner } from '../../core/owners/under-owner.ts';
import { emptyPlan } from '../../core/plan/builder.ts';
import { matchMember } from '../../core/plan/find-member.ts';
import { choseFullList, type Operation } from '../../core/plan/operation/operation.ts';
import type { OwnFiles } from '../../core/plan/operation/own-files.ts';
import { describeDifference, type Difference } from '../../core/plan/operation/same-request.ts';
import { refusal, type Plan, type Planned, type Refusal } from '../../core/plan/plan.ts';
import type { ClusterState } from '../../core/state/cluster-state.ts';
import { needsHosts, sshFlag } from '../../core/state/static-pods.ts';
import { changeCommand, text } from '../../core/text/command.ts';
import type { ClusterChange, Planner } from './change.ts';
import { relate } from './resuming.ts';

/** A plan that awaits the operator's yes. */
export interface Proposal {
  readonly kind: 'proposal';
  readonly plan: Plan;
  readonly resumes: Operation | undefined;
  /** What a resumed operation may touch on this machine. */
  readonly own?: OwnFiles;
  readonly abandons: readonly Operation[];
}

/** Works out what to do, and changes nothing. */
export async function planChange(
  change: ClusterChange,
  planner: Planner,
): Promise<Proposal | Exclude<Planned, { kind: 'plan' }>> {
  const { observer, now, request, options } = change;
  // What another run is in the middle of would look like a fault, or like nothing to do.
  const [rival, past] = await Promise.all([
    findHolder(observer),
    loadOperations(observer, undefined, () => {}),
  ]);
  if (rival) return heldBy(rival.host, rival.holder);
  const owner = ownerOf(now.observation);
  // An owner manages the members, and not their data.
  if (owner && request.kind !== 'undelete' && request.kind !== 'defrag')
    return refusedByOwner(owner, now, request);
  const ssh = needsHosts(request)
    ? sshFlag(now, 'member' in request ? matchMember(now, request.member)?.host?.name : undefined)
    : [];
  if (ssh.length > 0)
    return refusal(
      'that works on the hosts, and Kubernetes reaches only their pods',
      text`Run ${changeCommand(request, ...ssh)}, with USER@ if need be.`,
    );
  const unfit = refusedInStatefulSet(request, now);
  if (unfit) return unfit;
  const unread = whyJournalsAreUnknown(now);
  if (unread) return unread;
  const open = await openOperations(observer, now);
  const [unfinished] = options.abandon ? [] : open;
  const relation = unfinished && (await relate(change, planner, unfinished));
  if (unfinished && relation) {
    if (relation.kind === 'refused') return relation;
    if (relation.kind === 'same') {
      const { operation, own } = relation;
      return {
        kind: 'proposal',
        plan: operation.plan,
        resumes: operation,
        own,
        abandons: open.slice(1),
      };
    }
    if (relation.kind === 'other' && !supersedes(change, open))
      return inTheWay(unfinished, relation.difference);
  }

  let planned = await planner.plan({
    request,
    graceMs: options.grace,
    allowDowntime: options.allowDowntime ?? false,
    snapshot: options.snapshot && { place: options.snapshotTo },
    fullList: choseFullList(past),
  });
  if (
    planned.kind === 'nothing' &&
    (options.abandon || relation?.kind === 'afresh') &&
    open.length > 0
  )
    planned = emptyPlan(now, request);
  if (planned.kind !== 'plan') return planned;
  const plan =
    (await preflight(planned.plan, now, observer)) ?? (await fitToTools(planned.plan, observer));
  if ('kind' in plan) return plan;
  const notes = options.trustLog ? [...plan.notes, TRUSTED] : plan.notes;
  const noted = await withProvisionerNote({ ...plan, notes }, observer);
  return { kind: 'proposal', plan: noted, resumes: undefined, abandons: open };
}

/** A recovery may be what an unfinished ordinary change is stuck for, and so takes its place. */
const supersedes = ({ request, saved }: ClusterChange, open: readonly Operation[]): boolean =>
  !saved && isRecovery(request) && !open.some(({ plan }) => plan.recovery);

function inTheWay({ plan }: Operation, difference: Difference): Refusal {
  const begun = `"quorate ${commandOf(plan.request)}" was interrupted, and one change is made at a time`;
  const isOtherFile = difference.kind === 'argument' && difference.of === 'checksum';
  return refusal(
    begun,
    text`Run ${changeCommand(plan.request)}${isOtherFile ? ', with the snapshot that it began with,' : ''} to finish it. To give it up instead, run this again with --abandon.`,
    describeDifference(difference),
  );
}

export async function openOperations(observer: Observer, now: ClusterState): Promise<Operation[]> {
  const ids = unfinishedWork(now.observation).map(({ id }) => id);
  if (ids.length === 0) return [];
  const entries = await loadOperations(observer, ['journal']);
  return ids.flatMap((id) => entries.filter((entry) => entry.id === id));
}
