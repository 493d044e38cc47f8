import { commitIndexOf } from '../../history/copy.ts';
import { settingsOf } from '../../model/observation.ts';
import { memberById, type ClusterState, type MemberState } from '../../state/cluster-state.ts';
import { fills, isBloated, needsDefrag, quotaOf, revisionsOf } from '../../state/space.ts';
import type { PlanBuilder } from '../builder.ts';

/** The largest of etcd's defaults for snapshot-count. */
const SNAPSHOT_ENTRIES = 100_000;

/** For each voter that this plan brings in, and that may arrive larger than the others are. */
export function shrinkLatecomers(builder: PlanBuilder): void {
  const { cluster } = builder;
  // Then all have to be defragmented.
  if (needsDefrag(cluster)) return;
  const { compacted = 0 } = revisionsOf(cluster);
  if (compacted <= 0) return;
  for (const { member, host, voter, up } of builder.roster) {
    const state = memberById(cluster, member.id);
    const mayBeFull = !state
      ? maySendWholeLog(cluster)
      : state.up
        ? state.member.learner && isBloated(state, cluster)
        : isLeftBehind(state, compacted);
    if (voter && up && mayBeFull)
      builder.add({ kind: 'shrink', name: member.name, peerUrls: member.peerUrls, host });
  }
}

function isLeftBehind(state: MemberState, compacted: number): boolean {
  const database = state.copy?.database;
  return (
    !database || database.compactRevision < compacted || fills(database.sizeBytes, quotaOf(state))
  );
}

/** A newcomer is sent the database only once the leader has a raft snapshot, as after a restore. */
const maySendWholeLog = ({ members }: ClusterState): boolean =>
  members.some(({ copy, host }) => {
    const entries = Number(host && settingsOf(host)?.['snapshot-count']) || 0;
    return (
      copy !== undefined &&
      copy.log?.origin !== 'restore' &&
      commitIndexOf(copy) <= Math.max(entries, SNAPSHOT_ENTRIES)
    );
  });
