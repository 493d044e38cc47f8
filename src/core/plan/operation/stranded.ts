import type { JournalNote } from '../../model/journal.ts';
import { reachedHost, type ClusterState } from '../../state/cluster-state.ts';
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
