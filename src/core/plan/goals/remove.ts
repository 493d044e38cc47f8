import { hex, parseId } from '../../model/id.ts';
import type { PlanBuilder } from '../builder.ts';
import { matchMember, noSuchMember } from '../find-member.ts';
import { finishPlan } from '../moves/finish.ts';
import { clearHost, retire } from '../moves/leave.ts';
import { takeSnapshot } from '../moves/snapshot.ts';
import { stopBlanks } from '../moves/supervise.ts';
import type { Planned } from '../plan.ts';

export function planRemove(builder: PlanBuilder, reference: string): Planned {
  const state = matchMember(builder.cluster, reference);
  if (!state) return planAfterRemoval(builder, reference);
  takeSnapshot(builder, [state.member.id]);
  stopBlanks(builder);
  retire(builder, state);
  return finishPlan(builder);
}

/** "Already removed" takes the cluster's own record of the removal; not finding it is an error. */
function planAfterRemoval(builder: PlanBuilder, reference: string): Planned {
  const { cluster } = builder;
  const id = parseId(reference);
  const former = cluster.retired.find(
    ({ host, memberId }) => host?.name === reference || memberId === id,
  );
  if (former?.host && cluster.hasQuorum) {
    builder.note(
      `${hex(former.memberId)} was removed earlier, and its data is still on ${former.label}.`,
    );
    takeSnapshot(builder);
    clearHost(builder, former.host);
    return finishPlan(builder);
  }
  const serving = cluster.main?.copies.filter((copy) => copy.serving) ?? [];
  if (id !== undefined && serving.some(({ removedIds }) => removedIds?.includes(id))) {
    return { kind: 'nothing', reason: `The cluster records ${hex(id)} as removed.` };
  }
  throw noSuchMember(cluster, reference);
}
