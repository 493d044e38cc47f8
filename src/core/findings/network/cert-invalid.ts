import { Certificate } from '../../model/instance.ts';
import { ReachedHost } from '../../model/observation.ts';
import type { Evidence } from '../../model/report.ts';
import { NODE_INSTALLER } from '../../owners/all.ts';
import { certificatesInUse } from '../../state/certificates.ts';
import { labelOf, type ClusterState, type MemberState } from '../../state/cluster-state.ts';
import {
  certificateFaults,
  isOfApiServer,
  isOfKubernetes,
  servedInstead,
} from '../../state/hosts/certificates.ts';
import type { Detection, Rule } from '../rule.ts';
import { holdersIn, ofControlPlane, renewalAdvice } from './certificate-remedy.ts';

export const RENEW_WITH_QUORATE =
  `With ${NODE_INSTALLER.name}, \`quorate repair\` renews etcd's certificates and the API server's for etcd, ` +
  'and keeps the old files. It restarts a member that serves an old one. Otherwise the finding gives the steps.';

export const RENEW_BY_HAND =
  `Issue a new certificate from the same CA (with ${NODE_INSTALLER.name}: \`${NODE_INSTALLER.renewCertificates}\`). etcd and ` +
  'the API server read theirs for etcd at the next connection; a new CA file takes a restart.';

export const certInvalid: Rule = {
  level: 'critical',
  means:
    'A certificate of a member or an API server has expired, lacks the name that it is called by, or comes from ' +
    'another CA. Connections that are open go on working, and each new one fails. For one that ' +
    'only tools use, it is a warning.',
  withQuorate: RENEW_WITH_QUORATE,
  byHand: RENEW_BY_HAND,
  check: (cluster) => [
    ...holdersIn(cluster).flatMap(([host, member]) => on(host, member, cluster)),
    ...ofControlPlane(cluster, 'have expired'),
  ],
};

function on(
  host: ReachedHost | undefined,
  member: MemberState | undefined,
  cluster: ClusterState,
): Detection[] {
  const { observation } = cluster;
  const faultsOf = (some: readonly Certificate[]): Evidence[] =>
    host ? certificateFaults(host, observation.atMs, some) : [];
  const broken = (host ? certificatesInUse(host, cluster) : []).filter(
    (one) => !isOfKubernetes(one) && faultsOf([one]).length > 0,
  );
  const isOwn = (one: Certificate): boolean => host?.facts.certificates.includes(one) === true;
  const isRejected = member?.condition === 'bad-certificate';
  if (broken.length === 0 && !isRejected) return [];
  const other = host && isRejected ? servedInstead(host, observation) : undefined;
  const evidence = isRejected
    ? [
        ...(other ? [other.evidence] : []),
        ...faultsOf(broken.filter((one) => !isOwn(one))),
        ...member.evidence,
      ]
    : faultsOf(broken);
  const found = { member, host: host?.name, evidence };
  if (member && (isRejected || broken.some(isOwn))) {
    const hasExpired = broken.some(
      (one) => isOwn(one) && !one.fault && one.notAfterMs < observation.atMs,
    );
    const summary = `${labelOf(member)} has ${hasExpired ? 'an expired certificate' : 'a certificate that does not work'}`;
    const caution = 'Replace the certificate, and not the member. ';
    return [{ ...found, summary, remedy: renewalAdvice(broken, host, cluster, caution) }];
  }
  const remedy = renewalAdvice(broken, host, cluster);
  return broken.some(isOfApiServer)
    ? [
        {
          ...found,
          member: undefined,
          remedy,
          summary: `The API server on ${host?.name} cannot connect to etcd with its certificate`,
          impact: { effect: 'kubectl may get no answer' },
        },
      ]
    : [
        {
          ...found,
          member: undefined,
          remedy,
          // A manager's only client is the API server.
          severity: host?.facts.manager ? 'critical' : 'warning',
          summary: `A client certificate for etcd on ${host?.name} does not work`,
        },
      ];
}
