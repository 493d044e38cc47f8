import { MANAGER } from '../../owners/all.ts';
import { labelOf, memberOn } from '../../state/cluster-state.ts';
import { changeCommand, text } from '../../text/command.ts';
import type { PlanBuilder } from '../builder.ts';
import { findHost, findMember } from '../find-member.ts';
import { leftToManager } from '../moves/admit.ts';
import { finishPlan } from '../moves/finish.ts';
import { clearAndJoin, whyHostCannotJoin } from '../moves/join.ts';
import { retire } from '../moves/leave.ts';
import { takeSnapshot } from '../moves/snapshot.ts';
import { stopBlanks } from '../moves/supervise.ts';
import { refusal, type Planned } from '../plan.ts';

/** A live member leaves last, so that the cluster is never smaller; a dead one leaves first. */
export function planReplace(builder: PlanBuilder, reference: string, name: string): Planned {
  const { cluster } = builder;
  const managed = leftToManager(
    cluster,
    'moves a member with its volume',
    () =>
      text`Replace the machine with ${MANAGER.replaceMachine}, or the data with ${changeCommand({ kind: 'rejoin', member: reference })}.`,
  );
  if (managed) return managed;
  const old = findMember(cluster, reference);
  const host = findHost(cluster, name);
  const present = memberOn(cluster, name);
  if (present) {
    const next =
      present === old
        ? text`Use ${changeCommand({ kind: 'rejoin', member: name })}.`
        : 'Name a host that holds no member.';
    return refusal(`${name} is the host of ${labelOf(present)}`, next);
  }
  const unfit = whyHostCannotJoin(builder, host);
  if (unfit) return unfit;
  const leavesLast = old.up && !old.member.learner;
  takeSnapshot(builder, [old.member.id]);
  stopBlanks(builder);
  if (!leavesLast) retire(builder, old);
  clearAndJoin(builder, [host]);
  if (leavesLast) retire(builder, old);
  return finishPlan(builder);
}
