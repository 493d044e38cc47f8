import { storedIndexOf } from '../../model/disk.ts';
import { commitIndexOf } from '../../history/copy.ts';
import { latest } from '../../model/observation.ts';
import { bytes, count } from '../../text/words.ts';
import { entriesBehind } from '../../state/members/condition.ts';
import { labelOf, reachedHostOf } from '../../state/cluster-state.ts';
import type { MemberState, ClusterState } from '../../state/cluster-state.ts';
import { atLeader } from './cluster-calls.ts';
import { whileStarting } from './on-host.ts';
import { first, type Verdict } from './step-kind.ts';

/** etcd turns its own requests away while it counts more entries than this as not applied. */
const MAX_UNAPPLIED_ENTRIES = 5000;

/** What to do about a member that was started on this host, and is not ready yet. */
export function whileCatchingUp(state: MemberState, now: ClusterState, host: string): Verdict {
  const { doing, progress } = catchingUp(state, now);
  return nudgeFor(state, now) ?? whileStarting(now, host, doing, progress);
}

/**
 * etcd does not count a database that it was sent as applied until an entry follows it. Without
 * one, 3.6 cannot announce itself, and so on an idle cluster it would never serve.
 */
export function nudgeFor({ copy }: MemberState, now: ClusterState): Verdict | undefined {
  if (!copy?.running || copy.answer || !copy.log || !now.leader?.copy) return undefined;
  const { spans, lastIndex, commitIndex } = copy.log;
  const hasNoEntry = spans.length === 0 && lastIndex === commitIndex;
  const isNoneComing = lastIndex === commitIndexOf(now.leader.copy);
  if (!hasNoEntry || !isNoneComing || lastIndex <= MAX_UNAPPLIED_ENTRIES) return undefined;
  return atLeader(now, (via) => ({ kind: 'nudge', via }), first);
}

/** How far a member has come, in words and as a number that grows. */
export function catchingUp(
  state: MemberState,
  now: ClusterState,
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
  const applied = storedIndexOf(state.copy?.database) ?? 0;
  const doing =
    applied > 0
      ? `${name} has applied ${count(applied, 'entry', 'entries')}`
      : `${name} is starting`;
  return { doing, progress: applied };
}
