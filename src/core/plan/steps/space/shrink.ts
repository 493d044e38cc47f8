import * as z from 'zod/mini';
import type { Alarm } from '../../../model/member.ts';
import { sameEndpoints } from '../../../model/url.ts';
import { alarmsOf } from '../../../state/alarms.ts';
import type { ClusterState, MemberState } from '../../../state/cluster-state.ts';
import { fullMembers, hasNoSpace, isBloated, quotaOf } from '../../../state/space.ts';
import { whyNotStop } from '../../guards/margin.ts';
import { atLeader, standingOf } from '../cluster-calls.ts';
import { act, first, stepKind, wait } from '../step-kind.ts';
import { defrag } from './defrag.ts';

/** A member that catches up by the log writes again all that the others have given back. */
const Shrink = z.object({
  kind: z.literal('shrink'),
  name: z.string(),
  peerUrls: z.array(z.string()),
  host: z.optional(z.string()),
});
type Shrink = z.infer<typeof Shrink>;

const servingOf = ({ peerUrls }: Shrink, now: ClusterState): MemberState | undefined =>
  now.members.find(({ member, copy }) => copy?.serving && sameEndpoints(member.peerUrls, peerUrls));

const alarmOf = ({ member }: MemberState, now: ClusterState): Alarm | undefined =>
  alarmsOf(now).find(({ type, memberId }) => type === 'NOSPACE' && memberId === member.id);

const isOverQuota = (state: MemberState): boolean =>
  (state.copy?.answer?.sizeBytes ?? 0) >= (quotaOf(state) ?? Infinity);

/** Once writes are refused, a pause adds no outage. */
const mayPause = (state: MemberState, now: ClusterState): boolean =>
  hasNoSpace(now) || isOverQuota(state) || !whyNotStop(now.tally, standingOf(state));

export const shrink = stepKind(Shrink, {
  describe: ({ name }) => `if catching up has filled ${name}, defragment it and disarm its NOSPACE`,
  needsBlanksStopped: true,
  needsLinks: (step, now) => fullMembers(now).some((state) => state === servingOf(step, now)),
  done(step, now) {
    const state = servingOf(step, now);
    if (!state) return false;
    if (isBloated(state, now)) return !mayPause(state, now);
    // Where the data itself fills the quota, the last report says so.
    return !alarmOf(state, now) || isOverQuota(state);
  },
  next(step, now) {
    const state = servingOf(step, now);
    if (!state) return wait(`${step.name} does not serve`);
    const alarm = alarmOf(state, now);
    if (alarm && !isBloated(state, now))
      return atLeader(now, (via) => ({ kind: 'disarm', via, alarm }), first);
    const verdict = defrag.next({ ...step, kind: 'defrag', healthy: 1, allowDowntime: true }, now);
    return verdict.kind === 'act' && verdict.action.kind === 'defrag'
      ? act({ ...verdict.action, afterCompaction: true })
      : verdict;
  },
  failure: ({ name }) => `${name} was defragmented, and is still near its quota`,
  patienceMs: () => 300_000,
  closesOnFailure: true,
  byHand: () => ({ run: 'etcdctl defrag --endpoints THAT_MEMBER && etcdctl alarm disarm' }),
});
