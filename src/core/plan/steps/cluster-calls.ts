import { freshestFirst } from '../../history/histories.ts';
import type { Member } from '../../model/member.ts';
import type { ClusterState, MemberState } from '../../state/cluster-state.ts';
import { wasOftenSlow } from '../../state/timing/disks.ts';
import type { Action, Via } from '../action.ts';
import type { Standing } from '../guards/margin.ts';
import { describeTally } from '../guards/quorum.ts';
import { act, first, wait, type Verdict } from './step-kind.ts';

export const standingOf = ({ member, up }: MemberState): Standing => ({
  voter: !member.learner,
  up,
});

/** Sends a change to the leader: some versions never answer one that goes through a follower. */
export function atLeader(now: ClusterState, make: (via: Via) => Action, as = act): Verdict {
  const { leader } = now;
  if (!leader?.copy) return wait(`no leader answers: ${describeTally(now.tally)}`);
  return as(make({ clusterId: leader.copy.clusterId, memberId: leader.member.id }));
}

/** For a call that each serving member has to take. */
export function throughAll(now: ClusterState, make: (members: Via[]) => Action): Verdict {
  const members = now.members.flatMap(({ copy }) =>
    copy?.serving ? [{ clusterId: copy.clusterId, memberId: copy.memberId }] : [],
  );
  return members.length > 0
    ? act(make(members))
    : wait(`no member serves: ${describeTally(now.tally)}`);
}

/** Done means seen: by every member that serves, and by at least one. */
export function seenByAll(
  now: ClusterState,
  holds: (members: readonly Member[]) => boolean,
): boolean {
  const lists = now.members.flatMap(({ copy }) => (copy?.serving ? [copy.answer?.members] : []));
  return lists.length > 0 && lists.every((members) => members !== undefined && holds(members));
}

/** The move of leadership that has to come before this member is touched, if it leads. */
export function handOver(state: MemberState, now: ClusterState): Verdict | undefined {
  if (state !== now.leader) return undefined;
  const [successor] = now.members
    .filter((other) => other !== state && !other.member.learner)
    .flatMap(({ copy, condition }) => {
      const reading = copy?.answer?.metrics?.reading;
      const slow = reading !== undefined && wasOftenSlow(reading);
      return copy?.serving ? [{ copy, sound: condition === 'healthy', slow }] : [];
    })
    .sort(
      (a, b) =>
        Number(b.sound) - Number(a.sound) ||
        Number(a.slow) - Number(b.slow) ||
        freshestFirst(a.copy, b.copy),
    );
  if (!successor) return undefined;
  return atLeader(
    now,
    (via) => ({
      kind: 'move-leader',
      via,
      to: successor.copy.memberId,
    }),
    first,
  );
}

/** Only a member that serves counts as a witness, so without a quorum that is what is awaited. */
export const untilSeenByAll = (now: ClusterState, what: string): Verdict =>
  wait(
    now.hasQuorum
      ? `not every member shows ${what} yet`
      : `there is no quorum to confirm ${what}: ${describeTally(now.tally)}`,
  );
