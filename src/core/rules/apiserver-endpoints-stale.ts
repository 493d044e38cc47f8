import type { Member } from '../model/member.ts';
import { reachedHosts } from '../model/observation.ts';
import { hostsOf, isLoopback, shareEndpoint } from '../model/url.ts';
import type { Situation } from '../situation/situation.ts';
import type { Rule, Sighting } from './rule.ts';

export const apiserverEndpointsStale: Rule = {
  level: 'warning',
  means:
    "An API server's `--etcd-servers` names other endpoints than the members have. It loses its " +
    'etcd when the ones that it knows go. One that uses only its own host is left alone.',
  withQuorate: 'Nothing to run; the finding gives the exact value.',
  byHand:
    "Set it in the API server's manifest and in the installer's configuration, one host at a time.",
  check: (situation) =>
    staleApiServers(
      situation,
      situation.members.map(({ member }) => member),
    ).map(({ host, servers, wanted }): Sighting => ({
      host,
      summary: `The API server on ${host} has an outdated list of etcd's members`,
      evidence: [{ source: 'kubernetes', detail: `it has --etcd-servers=${servers.join(',')}` }],
      remedy: { summary: `Set --etcd-servers=${wanted}` },
    })),
};

/** The API servers that use this cluster, and whose list does not fit these members. */
export function staleApiServers(
  situation: Situation,
  members: readonly Member[],
): { host: string; servers: readonly string[]; wanted: string }[] {
  const lists = new Map<string, readonly string[]>();
  for (const { component, node, etcdServers } of situation.kubernetes?.pods ?? []) {
    if (component === 'kube-apiserver') lists.set(node, etcdServers);
  }
  for (const { facts } of reachedHosts(situation.observation)) {
    if (facts.apiServer) lists.set(facts.hostname, facts.apiServer.etcdServers);
  }
  const voters = members.filter(({ learner, clientUrls }) => !learner && clientUrls.length > 0);
  const wanted = voters
    .flatMap(({ clientUrls }) => clientUrls.slice(0, 1))
    .sort()
    .join(',');
  const isStale = (servers: readonly string[]): boolean =>
    !(servers.length === 1 && hostsOf(servers).every(isLoopback)) &&
    situation.members.some(({ member }) => shareEndpoint(member.clientUrls, servers)) &&
    (voters.some(({ clientUrls }) => !shareEndpoint(clientUrls, servers)) ||
      servers.some((url) => !members.some(({ clientUrls }) => shareEndpoint(clientUrls, [url]))));
  return [...lists]
    .filter(([, servers]) => isStale(servers))
    .map(([host, servers]) => ({ host, servers, wanted }));
}
