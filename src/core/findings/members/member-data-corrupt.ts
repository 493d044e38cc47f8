import { reachedHosts } from '../../model/observation.ts';
import { labelOf, membersIn, type ClusterState } from '../../state/cluster-state.ts';
import { runsWithoutFiles } from '../../state/members/startable.ts';
import { damageOn, lacksRestoredData, sideWithRestoredData } from '../../state/members/storage.ts';
import { REJOIN_BY_HAND, rejoinRemedy, keepFiles } from '../remedies.ts';
import type { Rule, Detection } from '../rule.ts';

export const memberDataCorrupt: Rule = {
  level: 'critical',
  means:
    'etcd cannot open the WAL or the database of a member. A torn last record is not this: ' +
    'etcd repairs that by itself.',
  withQuorate:
    '`quorate repair` or `quorate member rejoin MEMBER` rejoins it, and keeps the damaged files.',
  byHand: REJOIN_BY_HAND,
  check(cluster) {
    if (!cluster.main) return withNoMemberList(cluster);
    // The finding of the divergence names these, and the side to keep.
    const isToldAsDivergence = sideWithRestoredData(cluster.histories) !== undefined;
    const damaged = membersIn(cluster, 'data-corrupt').filter(
      ({ copy }) => !(isToldAsDivergence && lacksRestoredData(copy?.host)),
    );
    return damaged.map((state) => ({
      member: state,
      summary: `The data of ${labelOf(state)} is damaged${runsWithoutFiles(state) ? '' : ', and etcd cannot start from it'}`,
      ...(state.up &&
        lacksRestoredData(state.copy?.host) && {
          impact: {
            effect: 'Clients see the wrong data',
            cause: 'what was restored into the cluster is missing',
          },
        }),
      evidence: state.evidence,
      remedy: rejoinRemedy(state, cluster),
    }));
  },
};

function withNoMemberList({ observation }: ClusterState): Detection[] {
  return reachedHosts(observation).flatMap((host) => {
    const damage = damageOn(host);
    if (!damage) return [];
    const summary = `The data on ${host.name} is damaged`;
    const remedy = keepFiles(host);
    return [{ host: host.name, summary, evidence: [damage], remedy }];
  });
}
