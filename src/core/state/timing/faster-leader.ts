import { unfinishedWork } from '../../model/observation.ts';
import { alarmsOf } from '../alarms.ts';
import { labelOf, type ClusterState, type MemberState } from '../cluster-state.ts';
import { brokenLinks } from '../members/links.ts';
import { FEWEST, meanMs, readingOf, recentOf, SLOWER_BY, slowWritesOf } from './disks.ts';

type Succession =
  | { readonly kind: 'move'; readonly from: MemberState; readonly to: MemberState }
  | { readonly kind: 'stay'; readonly why: string };

/** Whether every member answers and is linked, so that nothing else explains an election. */
export const isWhole = (cluster: ClusterState): boolean =>
  cluster.hasQuorum &&
  cluster.histories.length === 1 &&
  cluster.members.every(({ condition }) => condition === 'healthy' || condition === 'lagging') &&
  brokenLinks(cluster).length === 0 &&
  unfinishedWork(cluster.observation).length === 0;

function slowWritesEver(state: MemberState): number {
  const reading = readingOf(state);
  return reading ? reading.syncs.slow + reading.commits.slow : Infinity;
}

/** Undefined unless the leader's disk is slow now. */
export function successionOf(cluster: ClusterState): Succession | undefined {
  const { leader: from, members } = cluster;
  const own = from && recentOf(from, cluster);
  const [kind] = from ? slowWritesOf(from, cluster) : [];
  if (!from || !own || !kind || cluster.tally.voters < 2) return undefined;
  if (!isWhole(cluster) || alarmsOf(cluster).length > 0)
    return { kind: 'stay', why: 'the other faults come first' };
  const faster = members
    .filter(({ member, condition }) => !member.learner && condition === 'healthy')
    .flatMap((state) => {
      const writes = recentOf(state, cluster)?.[kind];
      const isFaster =
        writes && writes.count >= FEWEST && meanMs(writes) * SLOWER_BY <= meanMs(own[kind]);
      return isFaster && slowWritesOf(state, cluster).length === 0
        ? { state, ms: meanMs(writes) }
        : [];
    })
    .sort((a, b) => a.ms - b.ms)
    .map(({ state }) => state);
  if (!faster[0]) return { kind: 'stay', why: 'no other voter was measured to be clearly faster' };
  // The members' own counts are the memory, so this holds from any machine. To get leadership back,
  // a member has to see its successor fall twice as far behind as it ever was itself.
  const to = faster.find((state) => 2 * slowWritesEver(state) <= slowWritesEver(from));
  return to
    ? { kind: 'move', from, to }
    : { kind: 'stay', why: `${labelOf(faster[0])} is faster now, but has often been slow too` };
}
