import { LIMITS_MS, type Reading, type Span, type Writes } from '../../model/timing.ts';
import { count, duration } from '../../text/words.ts';
import { labelOf, type ClusterState, type MemberState } from '../cluster-state.ts';

type WriteKind = keyof typeof LIMITS_MS;

const KINDS = ['syncs', 'commits'] as const;
const NOUNS = { syncs: 'WAL sync', commits: 'database commit' } as const;

/** Fewer writes than this show nothing. */
export const FEWEST = 3;
/** So many slow ones are no accident. */
export const SEVERAL = 5;
/** A member is slower than another from this factor on. */
export const SLOWER_BY = 4;
/** As in etcd's own alerts. */
const TAIL = 0.01;

export const readingOf = ({ copy }: MemberState): Reading | undefined =>
  copy?.answer?.metrics?.reading;

export const recentOf = (state: MemberState, { observation }: ClusterState): Span | undefined =>
  observation.measured?.recent.find(({ memberId }) => memberId === state.member.id);

export const meanMs = ({ count: n, sumMs }: Writes): number => (n > 0 ? sumMs / n : 0);

export const wasEverSlow = (reading: Reading): boolean =>
  KINDS.some((kind) => reading[kind].slow >= FEWEST);

export const wasOftenSlow = (reading: Reading): boolean =>
  KINDS.some((kind) => reading[kind].slow >= Math.max(SEVERAL, TAIL * reading[kind].count));

/** Stalls count on any disk. Short of those, members that share a busy machine are alike. */
function isSlow(own: Writes, others: readonly Writes[], kind: WriteKind): boolean {
  const stalls = own.stalled >= Math.max(FEWEST, TAIL * own.count);
  if (stalls && (own.stalled >= SEVERAL || meanMs(own) >= 2 * LIMITS_MS[kind].stalled)) return true;
  const isMostlySlow = own.slow >= Math.max(FEWEST, own.count / 2);
  return (
    (stalls || isMostlySlow) &&
    others.some((other) => other.count >= FEWEST && meanMs(other) * SLOWER_BY <= meanMs(own))
  );
}

/** Which of a member's writes were just measured to be slow. */
export function slowWritesOf(state: MemberState, cluster: ClusterState): WriteKind[] {
  const own = recentOf(state, cluster);
  const others = cluster.observation.measured?.recent.filter((span) => span !== own) ?? [];
  return KINDS.filter(
    (kind) =>
      own &&
      isSlow(
        own[kind],
        others.map((span) => span[kind]),
        kind,
      ),
  );
}

export function describeWrites(span: Span, kind: WriteKind): string {
  const writes = span[kind];
  const limit = writes.stalled >= FEWEST ? 'stalled' : 'slow';
  return (
    `in the last ${duration(span.overMs)}, ${count(writes.count, NOUNS[kind])} took ` +
    `${duration(meanMs(writes))} on average, and ${writes[limit]} of them over ${duration(LIMITS_MS[kind][limit])}`
  );
}

/** As in "cp2 2 ms", for each other member that was measured. */
export const othersSyncs = (state: MemberState, cluster: ClusterState): string[] =>
  cluster.members.flatMap((other) => {
    const syncs = other === state ? undefined : recentOf(other, cluster)?.syncs;
    return syncs?.count ? `${duration(meanMs(syncs))} on ${labelOf(other)}` : [];
  });
