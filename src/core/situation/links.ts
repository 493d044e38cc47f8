import { pairsOf } from '../model/words.ts';
import { quorumOf } from './situation.ts';
import type { MemberState, Situation } from './situation.ts';

/** Pairs of answering members in which either says that it has no link to the other. */
export function brokenLinks({ members }: Situation): [MemberState, MemberState][] {
  const misses = (from: MemberState, to: MemberState): boolean =>
    from.copy?.answer?.metrics?.activePeers.includes(to.member.id) === false;
  return pairsOf(members.filter(({ copy }) => copy?.answer)).filter(
    ([a, b]) => misses(a, b) || misses(b, a),
  );
}

/** Whether what is wrong could be only an election or a reconnection under way. */
export function mayStillSettle(situation: Situation): boolean {
  const { members, hasQuorum, tally, histories } = situation;
  if (histories.length !== 1) return false;
  const voters = members.filter(({ member }) => !member.learner);
  if (!hasQuorum) {
    const waiting = voters.filter(({ condition }) => condition === 'waiting');
    return waiting.length >= quorumOf(tally.voters);
  }
  const isSlow = members.some(({ copy, up }) => copy?.answer && !up);
  return isSlow || brokenLinks(situation).length > 0;
}
