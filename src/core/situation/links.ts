import type { Member } from '../model/member.ts';
import type { Answer, Observation } from '../model/observation.ts';
import { pairsOf } from '../model/words.ts';
import { quorumOf, reachedHostOf } from './situation.ts';
import type { MemberState, Situation } from './situation.ts';

/** Pairs of answering members in which either says that it has no link to the other. */
export function brokenLinks({ members }: Situation): [MemberState, MemberState][] {
  const misses = (from: MemberState, to: MemberState): boolean =>
    from.copy?.answer?.metrics?.activePeers.includes(to.member.id) === false;
  return pairsOf(members.filter(({ copy }) => copy?.answer)).filter(
    ([a, b]) => misses(a, b) || misses(b, a),
  );
}

interface Link {
  readonly from: Answer;
  readonly hostName: string;
  readonly to: Member;
}

/** Links that members claim, from hosts within reach, to members of which no copy was seen. */
export function doubtfulLinks({ members }: Situation): Link[] {
  const unseen = members.filter(({ copy }) => !copy).map(({ member }) => member);
  return members.flatMap((state) => {
    const from = state.copy?.answer;
    const host = reachedHostOf(state);
    if (!from || !host) return [];
    return unseen
      .filter(({ id }) => from.metrics?.activePeers.includes(id))
      .map((to) => ({ from, hostName: host.name, to }));
  });
}

export function withoutLinks(observation: Observation, links: readonly Link[]): Observation {
  const clients = observation.clients.map((probe) => {
    const { result } = probe;
    if (result.kind !== 'answered' || !result.metrics) return probe;
    const own = links.filter(
      ({ from }) => from.clusterId === result.clusterId && from.memberId === result.memberId,
    );
    const activePeers = result.metrics.activePeers.filter((id) =>
      own.every(({ to }) => to.id !== id),
    );
    return { ...probe, result: { ...result, metrics: { ...result.metrics, activePeers } } };
  });
  return { ...observation, clients };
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
