import { hex } from '../../model/id.ts';
import type { JournalNote } from '../../model/journal.ts';
import { isRecovery } from '../../model/request.ts';
import {
  membersIn,
  reachedHost,
  reachedHostOf,
  type ClusterState,
  type MemberState,
} from '../../state/cluster-state.ts';
import { managerOf } from '../../state/manager.ts';
import { holdsRestored } from '../steps/recovery/rebuild.ts';

/** The hosts that keep an interrupted rebuild from being finished. */
export interface Stranded {
  /** These have lost the restored data, which is never restored twice. */
  readonly emptied: readonly string[];
  readonly unreached: readonly string[];
}

export function strandedBy({ rebuild }: JournalNote, now: ClusterState): Stranded {
  const { hosts = [], clusterId = 0n, isSwapped = false } = rebuild ?? {};
  return {
    emptied: hosts.filter((name) => {
      const host = reachedHost(now, name);
      const isRead = host?.disk.kind !== 'unreadable' && host?.facts.volume?.mounted !== false;
      return isSwapped && host && isRead && !holdsRestored(host, clusterId, now);
    }),
    unreached: hosts.filter((name) => !reachedHost(now, name)),
  };
}

/** The members that are dead and no part of an ordinary change. They leave first, so it would wait for good. */
export function diedSince({ request, removes }: JournalNote, now: ClusterState): MemberState[] {
  const { observation } = now;
  if (!removes || isRecovery(request) || managerOf(observation) || observation.statefulSet)
    return [];
  return membersIn(now, 'data-lost', 'data-corrupt', 'orphaned').filter(
    (state) =>
      !state.up &&
      !removes.includes(hex(state.member.id)) &&
      !reachedHostOf(state)?.journal.open.some(({ joins }) => joins),
  );
}
