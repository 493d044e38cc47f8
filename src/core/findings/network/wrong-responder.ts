import { hex } from '../../model/id.ts';
import { hostsOf, isLoopback, shareEndpoint } from '../../model/url.ts';
import { listed } from '../../text/words.ts';
import { managerOf } from '../../state/manager.ts';
import { labelOf, memberById } from '../../state/cluster-state.ts';
import type { MemberState, ClusterState } from '../../state/cluster-state.ts';
import type { Rule, Detection } from '../rule.ts';

export const wrongResponder: Rule = {
  level: 'warning',
  means:
    "A member's client URL is answered by another member, as with a shared name or a load " +
    'balancer. Any health check on that URL says nothing about the member.',
  withQuorate: 'Nothing to run. quorate judges each member at its own host.',
  byHand: 'Give each member an `advertise-client-urls` of its own.',
  check(cluster) {
    const manager = managerOf(cluster.observation);
    if (manager) return maskedMembers(cluster, manager.name);
    const seen = new Set<string>();
    return cluster.observation.clients.flatMap(({ url, result }): Detection | [] => {
      if (result.kind !== 'answered') return [];
      const misled = cluster.members
        .filter(({ member }) => shareEndpoint(member.clientUrls, [url]))
        .filter(({ member, condition }) => member.id !== result.memberId && condition !== 'rival')
        .filter((state) => !answersAt(url, state, cluster))
        .toSorted((a, b) => Number(a.up) - Number(b.up));
      // Several probes may have dialled one URL.
      const key = [result.memberId, ...misled.map(({ member }) => hex(member.id)).sort()].join();
      if (misled.length === 0 || seen.has(key)) return [];
      seen.add(key);
      const responder = memberById(cluster, result.memberId);
      const who = responder ? labelOf(responder) : `a member of cluster ${hex(result.clusterId)}`;
      return {
        member: misled[0],
        summary: `The client URL of ${listed(misled.map(labelOf).sort())} is answered by ${who}`,
        evidence: [{ source: 'etcd', detail: `${url} answered as ${hex(result.memberId)}` }],
        remedy: 'Trust no health check on that URL. Give each member its own.',
      };
    });
  },
};

/** Where sharing a URL is the installer's design, it is a fault only once it hides a dead member. */
function maskedMembers({ members }: ClusterState, manager: string): Detection[] {
  return members.flatMap((state): Detection | [] => {
    const { clientUrls } = state.member;
    const others = members
      .filter(({ up, member }) => up && shareEndpoint(member.clientUrls, clientUrls))
      .map(labelOf);
    if (state.copy?.answer || others.length === 0) return [];
    const name = labelOf(state);
    const detail = `${clientUrls.join(', ')} is also advertised by ${listed(others)}`;
    return {
      member: state,
      summary: `The client URL of ${name} is answered by other members`,
      evidence: [{ source: 'etcd', detail }],
      remedy: `${manager} checks health at that URL, so it takes ${name} for healthy and will not fix it.`,
    };
  });
}

/** As each member does at a loopback URL, when asked on its own machine. */
const answersAt = (url: string, { member }: MemberState, { observation }: ClusterState): boolean =>
  hostsOf([url]).every(isLoopback) &&
  observation.clients.some(
    (probe) =>
      probe.url === url && probe.result.kind === 'answered' && probe.result.memberId === member.id,
  );
