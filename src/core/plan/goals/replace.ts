import { shellQuote } from '../../model/shell-quote.ts';
import { labelOf, memberOn } from '../../situation/situation.ts';
import type { Situation } from '../../situation/situation.ts';
import { Draft } from '../draft.ts';
import { findHost, findMember } from '../find-member.ts';
import { leftToManager } from '../moves/admit.ts';
import { joinHost, whyHostCannotJoin } from '../moves/join.ts';
import { clearHost, retire } from '../moves/leave.ts';
import { takeSnapshot } from '../moves/snapshot.ts';
import { stopBlanks } from '../moves/supervise.ts';
import { wrapUp } from '../moves/wrap-up.ts';
import { refusal } from '../plan.ts';
import type { Planned, PlanOptions } from '../plan.ts';

/** A live member leaves last, so that the cluster is never smaller; a dead one leaves first. */
export function planReplace(
  situation: Situation,
  reference: string,
  name: string,
  options: PlanOptions,
): Planned {
  const draft = new Draft(situation, options);
  if (draft.refusal) return draft.refusal;
  const managed = leftToManager(
    situation,
    'moves a member with its volume',
    () =>
      'Replace the machine with `kops rolling-update cluster`, or the data with `quorate member rejoin`.',
  );
  if (managed) return managed;
  const old = findMember(situation, reference);
  const host = findHost(situation, name);
  const present = memberOn(situation, name);
  if (present) {
    const next =
      present === old
        ? `Use \`quorate member rejoin ${shellQuote(name)}\`.`
        : 'Name a host that holds no member.';
    return refusal(`${name} is the host of ${labelOf(present)}`, next);
  }
  const unfit = whyHostCannotJoin(draft, host);
  if (unfit) return unfit;
  const leavesLast = old.up && !old.member.learner;
  takeSnapshot(draft, [old.member.id]);
  stopBlanks(draft);
  if (!leavesLast) retire(draft, old);
  clearHost(draft, host);
  joinHost(draft, host);
  if (leavesLast) retire(draft, old);
  return wrapUp(draft);
}
