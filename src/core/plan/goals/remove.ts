import { hex, parseId } from '../../model/id.ts';
import type { Situation } from '../../situation/situation.ts';
import { Draft } from '../draft.ts';
import { matchMember, noSuchMember } from '../find-member.ts';
import { clearHost, retire } from '../moves/leave.ts';
import { takeSnapshot } from '../moves/snapshot.ts';
import { stopBlanks } from '../moves/supervise.ts';
import { wrapUp } from '../moves/wrap-up.ts';
import type { Planned, PlanOptions } from '../plan.ts';

export function planRemove(situation: Situation, reference: string, options: PlanOptions): Planned {
  const draft = new Draft(situation, options);
  if (draft.refusal) return draft.refusal;
  const state = matchMember(situation, reference);
  if (!state) return planAfterRemoval(draft, reference);
  takeSnapshot(draft, [state.member.id]);
  stopBlanks(draft);
  retire(draft, state);
  return wrapUp(draft);
}

/** "Already removed" takes the cluster's own record of the removal; not finding it is an error. */
function planAfterRemoval(draft: Draft, reference: string): Planned {
  const { situation } = draft;
  const id = parseId(reference);
  const former = situation.retired.find(
    ({ host, memberId }) => host?.name === reference || memberId === id,
  );
  if (former?.host && situation.hasQuorum) {
    draft.note(
      `${hex(former.memberId)} was removed earlier, and its data is still on ${former.label}.`,
    );
    clearHost(draft, former.host);
    return wrapUp(draft);
  }
  const serving = situation.main?.copies.filter((copy) => copy.serving) ?? [];
  if (id !== undefined && serving.some(({ removedIds }) => removedIds?.includes(id))) {
    return { kind: 'nothing', reason: `The cluster records ${hex(id)} as removed.` };
  }
  throw noSuchMember(situation, reference);
}
