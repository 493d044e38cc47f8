import * as z from 'zod/mini';
import { latest, type Answer } from '../../../model/observation.ts';
import { sameEndpoints } from '../../../model/url.ts';
import type { ClusterState, MemberState } from '../../../state/cluster-state.ts';
import { entriesBehind } from '../../../state/members/condition.ts';
import { shortfall } from '../../guards/quorum.ts';
import { whileCatchingUp } from '../catching-up.ts';
import { atLeader, seenByAll } from '../cluster-calls.ts';
import { supervisorPatienceMs } from '../on-host.ts';
import { refuse, stepKind, wait } from '../step-kind.ts';

/** By address, because a plan is made before the new member has an ID. */
const Promote = z.object({
  kind: z.literal('promote'),
  name: z.string(),
  peerUrls: z.array(z.string()),
});
type Promote = z.infer<typeof Promote>;

// etcd settles for 90% of the log, received and perhaps not applied. This allows for writes in flight.
const CAUGHT_UP_ENTRIES = 50;

const learnerOf = ({ peerUrls }: Promote, now: ClusterState): MemberState | undefined =>
  now.members.find(({ member }) => sameEndpoints(member.peerUrls, peerUrls));

/** Only one that is seen to apply can be behind by writes in flight. Any other may have stopped. */
const allowance = (learner: Answer): number =>
  latest(learner).appliedIndex > learner.first.appliedIndex ? CAUGHT_UP_ENTRIES : 0;

export const promote = stepKind(Promote, {
  describe: ({ name }) => `promote ${name} once it has caught up`,
  done: (step, now) =>
    learnerOf(step, now)?.copy?.serving === true &&
    seenByAll(now, (members) =>
      members.some(({ peerUrls, learner }) => !learner && sameEndpoints(peerUrls, step.peerUrls)),
    ),
  needsLinks: () => true,
  next(step, now) {
    const state = learnerOf(step, now);
    if (!state)
      return now.hasQuorum
        ? refuse(`${step.name} is no longer a member`)
        : wait('there is no quorum');
    const answer = state.copy?.answer;
    // In a short log, one that has been cut off since its start is not far behind either.
    const isCutOff =
      now.leader?.copy?.answer?.metrics?.activePeers.includes(state.member.id) === false;
    const isReady =
      answer && state.up && !isCutOff && entriesBehind(answer, now.members) <= allowance(answer);
    if (!isReady || !state.member.learner) {
      return whileCatchingUp(state, now, state.host?.name ?? step.name);
    }
    const after = shortfall({ voters: now.tally.voters + 1, up: now.tally.up + 1 });
    if (after) return wait(`the promotion would leave ${after}`);
    return atLeader(now, (via) => ({ kind: 'promote', via, id: state.member.id }));
  },
  // The kubelet waits up to five minutes before it starts a failing pod again.
  patienceMs: ({ name }, now) =>
    Math.max(
      now.observation.statefulSet ? 360_000 : 60_000,
      supervisorPatienceMs({ host: name }, now),
    ),
  byHand: () => ({ run: 'etcdctl member promote NEW_ID' }),
});
