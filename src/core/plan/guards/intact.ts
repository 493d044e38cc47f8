import type { Request } from '../../model/request.ts';
import { quorumOf, type ClusterState } from '../../state/cluster-state.ts';
import {
  canVote,
  hasForgottenItself,
  isStartable,
  isStarting,
  isWaiting,
} from '../../state/members/startable.ts';
import { describeAhead, writesAhead } from '../../state/members/ahead.ts';
import { count } from '../../text/words.ts';
import { whyRealDataMayBeUnseen } from './unseen.ts';

/**
 * Without a quorum, a start is safe only if the intact copies are a majority: then one of them
 * holds each acknowledged write, and raft elects such a one.
 */
export function whyNotStart(cluster: ClusterState, asked?: Request): string | undefined {
  const { hasQuorum, members, tally } = cluster;
  if (hasQuorum) return undefined;
  const unseen = whyRealDataMayBeUnseen(cluster, asked);
  if (unseen) return unseen.reason;
  const intact = members.filter(
    (state) =>
      !state.member.learner &&
      !hasForgottenItself(state) &&
      (isWaiting(state) || isStartable(state) || isStarting(state)),
  );
  const needed = quorumOf(tally.voters);
  if (intact.length < needed) {
    const copies = count(intact.length, 'intact copy', 'intact copies');
    return `${copies} of ${tally.voters} can be seen and run, and a quorum that loses no write takes ${needed}`;
  }
  // One of them is then an old copy of its disk.
  const [ahead] = writesAhead(
    cluster,
    intact.flatMap(({ copy }) => copy ?? []),
    { committed: true },
  );
  return (
    ahead &&
    `${describeAhead(ahead)} has writes up to index ${ahead.index}, which no intact copy has`
  );
}

/** Whether the stopped voters, once started, make a quorum that loses nothing, and find each other. */
export function startsGiveQuorum(cluster: ClusterState, asked?: Request): boolean {
  const able = cluster.members.filter(canVote);
  return able.length >= quorumOf(cluster.tally.voters) && !whyNotStart(cluster, asked);
}
