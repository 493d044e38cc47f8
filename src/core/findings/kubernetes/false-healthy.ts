import type { Evidence } from '../../model/report.ts';
import { labelOf, membersIn, reachedHostOf } from '../../state/cluster-state.ts';
import type { MemberState, ClusterState } from '../../state/cluster-state.ts';
import type { Rule, Detection } from '../rule.ts';

export const falseHealthy: Rule = {
  level: 'warning',
  means:
    'The pod is Ready or reads 1/1, or the unit is active, but etcd there is not serving this ' +
    'cluster. A kubelet cannot report a dead etcd through an API server that depends on it.',
  withQuorate: 'Fix the cause, which is reported beside it.',
  byHand: 'Ask the member itself, with `etcdctl endpoint status`, and check the ID that answers.',
  check: (cluster) =>
    membersIn(cluster, 'down', 'data-lost', 'data-corrupt', 'rival', 'volume-missing')
      // A member that is only out of quorate's sight may be as healthy as they say.
      .filter((state) => !state.up && (state.condition !== 'down' || reachedHostOf(state)))
      .flatMap((state): Detection | [] => {
        const evidence = claimsFor(state, cluster);
        if (evidence.length === 0) return [];
        const summary = `${labelOf(state)} is shown as healthy, but is not serving this cluster`;
        const remedy = 'Do not trust that status. Fix the cause, above.';
        return { member: state, summary, evidence, remedy };
      }),
};

function claimsFor(state: MemberState, { kubernetes }: ClusterState): Evidence[] {
  const facts = reachedHostOf(state)?.facts;
  const claims = (kubernetes?.pods ?? [])
    .filter(({ component, ready, readsReady }) => component === 'etcd' && (ready || readsReady))
    .filter(({ node }) => node === state.member.name || node === facts?.hostname)
    .map(({ name, ready }): Evidence => ({
      source: 'kubernetes',
      detail: ready ? `pod ${name} is Ready` : `kubectl shows all containers of ${name} as ready`,
    }));
  if (!facts?.supervisor.claimsHealthy) return claims;
  const claim = facts.manager ? 'runs, and with no probe its pod is Ready' : 'is active';
  return [...claims, { source: 'host', detail: `${facts.supervisor.name} ${claim}` }];
}
