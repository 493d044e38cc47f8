import { Certificate } from '../../model/instance.ts';
import { ReachedHost, reachedHosts } from '../../model/observation.ts';
import type { Evidence } from '../../model/report.ts';
import { NODE_INSTALLER } from '../../owners/all.ts';
import { ownerOf } from '../../owners/detect.ts';
import { howToRenew } from '../../owners/renewal.ts';
import { certificatesInUse, dueForRenewal, needsReload } from '../../state/certificates.ts';
import {
  memberOn,
  reachedHostOf,
  type ClusterState,
  type MemberState,
} from '../../state/cluster-state.ts';
import {
  expiry,
  isAuthority,
  isOfKubernetes,
  needsRenewal,
  servedInstead,
} from '../../state/hosts/certificates.ts';
import { text } from '../../text/command.ts';
import { listed, unique } from '../../text/words.ts';
import { repair } from '../remedies.ts';
import type { Advice, Detection } from '../rule.ts';

/** What to do about these certificates of a host, or with none about the one that it serves. */
export function renewalAdvice(
  certificates: readonly Certificate[],
  host: ReachedHost | undefined,
  cluster: ClusterState,
  caution = '',
): Advice {
  const { observation } = cluster;
  const member = host && memberOn(cluster, host.name);
  if (host && member && certificates.length === 0 && servedInstead(host, observation)) {
    const restart = `Restart etcd on ${host.name}, so that it serves the file.`;
    return needsReload(member, cluster) && !ownerOf(observation)
      ? repair(restart)
      : `${restart} Do that on one host at a time.`;
  }
  const renewed = host ? dueForRenewal(host, cluster) : [];
  const left = certificates.filter((one) => !renewed.includes(one));
  if (left.length < certificates.length && !ownerOf(observation))
    return repair(
      `Renew etcd's certificates. quorate uses each host's ${NODE_INSTALLER.name}, and restarts no running member.`,
    );
  // No certificate can be renewed until its CA has been.
  const lapsed = host?.facts.certificates.filter(
    (one) => isAuthority(one) && !one.fault && one.notAfterMs < observation.atMs,
  );
  const { summary } = howToRenew([...certificates, ...(lapsed ?? [])], host, observation);
  return text`${caution}${summary}`;
}

/** The control plane's own certificates mostly end together on every node, so they are one finding. */
export function ofControlPlane(
  cluster: ClusterState,
  state: 'have expired' | 'expire soon',
): Detection[] {
  const { observation } = cluster;
  const { atMs } = observation;
  const found = reachedHosts(observation).flatMap((host) => {
    const certificates = certificatesInUse(host, cluster).filter(
      (one) =>
        isOfKubernetes(one) &&
        needsRenewal(one, atMs) &&
        one.notAfterMs < atMs === (state === 'have expired'),
    );
    return certificates.length > 0 ? [{ host, certificates }] : [];
  });
  const first = found.find(({ certificates }) => certificates.some(isAuthority)) ?? found[0];
  if (!first) return [];
  const evidence = found.flatMap(({ host, certificates }) =>
    unique(certificates.map((one) => expiry(one, atMs))).map((when): Evidence => {
      const files = certificates
        .filter((one) => expiry(one, atMs) === when)
        .map(({ path }) => path.replace(/.*\//, ''));
      return { source: 'host', detail: `${host.name}: ${listed(files)}: ${when}` };
    }),
  );
  const hosts = listed(found.map(({ host }) => host.name));
  return [
    {
      summary: `Kubernetes' own certificates on ${hosts} ${state}`,
      impact: state === 'have expired' ? { effect: 'Calls to Kubernetes may fail' } : undefined,
      evidence,
      remedy: howToRenew(first.certificates, first.host, observation),
    },
  ];
}

type Holder = readonly [host: ReachedHost | undefined, member: MemberState | undefined];

/** Each member with its host, and then the hosts that have none. */
export const holdersIn = (cluster: ClusterState): Holder[] => [
  ...cluster.members.map((state): Holder => [reachedHostOf(state), state]),
  ...reachedHosts(cluster.observation)
    .filter(({ name }) => !memberOn(cluster, name))
    .map((host): Holder => [host, undefined]),
];
