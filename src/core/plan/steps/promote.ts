import * as z from 'zod/mini';
import { latest } from '../../model/observation.ts';
import { sameEndpoints } from '../../model/url.ts';
import { bytes, count } from '../../model/words.ts';
import { entriesBehind } from '../../situation/condition.ts';
import { labelOf, reachedHostOf } from '../../situation/situation.ts';
import type { MemberState, Situation } from '../../situation/situation.ts';
import { atLeader, seenByAll } from '../cluster-calls.ts';
import { shortfall } from '../guards/quorum.ts';
import { supervisorPatienceMs, whileStarting } from '../on-host.ts';
import { refuse, wait } from '../step-kind.ts';
import type { StepKind } from '../step-kind.ts';

/** By address, because a plan is made before the new member has an ID. */
export const Promote = z.object({
  kind: z.literal('promote'),
  name: z.string(),
  peerUrls: z.array(z.string()),
});
type Promote = z.infer<typeof Promote>;

// etcd settles for 90% of the log, received and perhaps not applied. This allows for writes in flight.
const CAUGHT_UP_ENTRIES = 50;

const learnerOf = ({ peerUrls }: Promote, now: Situation): MemberState | undefined =>
  now.members.find(({ member }) => sameEndpoints(member.peerUrls, peerUrls));

/** How far a member has come, in words and as a number that grows. */
export function catchingUp(
  state: MemberState,
  now: Situation,
): { doing: string; progress: number } {
  const name = labelOf(state);
  const answer = state.copy?.answer;
  if (answer) {
    const behind = entriesBehind(answer, now.members);
    const doing = `${name} is ${count(behind, 'entry', 'entries')} behind`;
    return { doing, progress: state.up ? latest(answer).appliedIndex : 0 };
  }
  const received = reachedHostOf(state)?.receivedBytes;
  const total = now.leader?.copy?.answer?.sizeBytes;
  if (received && total) {
    return {
      doing: `${name} has received ${bytes(received)} of ${bytes(total)}`,
      progress: received,
    };
  }
  const applied = state.copy?.database?.consistentIndex ?? 0;
  const doing =
    applied > 0
      ? `${name} has applied ${count(applied, 'entry', 'entries')}`
      : `${name} is starting`;
  return { doing, progress: applied };
}

export const promote: StepKind<Promote> = {
  describe: ({ name }) => `promote ${name} once it has caught up`,
  done: (step, now) =>
    learnerOf(step, now)?.copy?.serving === true &&
    seenByAll(now, (members) =>
      members.some(({ peerUrls, learner }) => !learner && sameEndpoints(peerUrls, step.peerUrls)),
    ),
  next(step, now) {
    const state = learnerOf(step, now);
    if (!state)
      return now.hasQuorum
        ? refuse(`${step.name} is no longer a member`)
        : wait('there is no quorum');
    const answer = state.copy?.answer;
    const { doing, progress } = catchingUp(state, now);
    const isReady = answer && state.up && entriesBehind(answer, now.members) <= CAUGHT_UP_ENTRIES;
    if (!isReady || !state.member.learner) {
      return whileStarting(now, state.host?.name ?? step.name, doing, progress);
    }
    const after = shortfall({ voters: now.tally.voters + 1, up: now.tally.up + 1 });
    if (after) return wait(`the promotion would leave ${after}`);
    return atLeader(now, (via) => ({ kind: 'promote', via, id: state.member.id }));
  },
  patienceMs: ({ name }, now) => Math.max(60_000, supervisorPatienceMs({ host: name }, now)),
  byHand: () => ({ run: 'etcdctl member promote NEW_ID' }),
};
