import { Certificate } from '../../model/instance.ts';
import { reachedHosts } from '../../model/observation.ts';
import { howToRenew } from '../../owners/renewal.ts';
import { hasOwnApiServer, usesCluster } from '../../state/api-servers.ts';
import {
  certificatesInUse,
  dueForRenewal,
  needsReload,
  renewalGivesQuorum,
  servesOnceRenewed,
} from '../../state/certificates.ts';
import { reachedHostOf, type ClusterState } from '../../state/cluster-state.ts';
import {
  certificateFaults,
  certificatesOn,
  isOfApiServer,
  isOfKubernetes,
} from '../../state/hosts/certificates.ts';
import { hasForceFlag } from '../../state/hosts/configured.ts';
import { isLockedOut, isStartable } from '../../state/members/startable.ts';
import { text, CHECK } from '../../text/command.ts';
import { changing, type PlanBuilder } from '../builder.ts';
import { startsGiveQuorum } from '../guards/intact.ts';
import { shortfall } from '../guards/quorum.ts';
import type { Planned } from '../plan.ts';
import { takeSnapshot } from './snapshot.ts';
import {
  adviceOnOutage,
  mayGoDown,
  startEtcd,
  stopBlanks,
  stopEtcd,
  whyNoOutage,
} from './supervise.ts';

const hasExpired = ({ notAfterMs }: Certificate, { observation }: ClusterState): boolean =>
  notAfterMs < observation.atMs;

/** A member's own certificate has expired and can be renewed. Until it is, the member cannot be judged. */
export const needsRenewalFirst = (cluster: ClusterState): boolean =>
  reachedHosts(cluster.observation).some((host) =>
    dueForRenewal(host, cluster).some(
      (one) => host.facts.certificates.includes(one) && hasExpired(one, cluster),
    ),
  );

/** Renews and does no more, with or without a quorum. No member that runs is restarted. */
export function planRenewal(builder: PlanBuilder): Planned {
  const { cluster } = builder;
  if (cluster.hasQuorum) takeSnapshot(builder);
  stopBlanks(builder);
  renewDue(builder, 'all');
  if (!cluster.hasQuorum && !renewalGivesQuorum(cluster) && !startsGiveQuorum(cluster)) {
    builder.note(text`That gives no quorum yet. Run ${CHECK} afterwards.`);
    return builder.finish();
  }
  const returning = cluster.members
    .filter(
      (state) =>
        servesOnceRenewed(state, cluster) || isStartable(state) || state.condition === 'waiting',
    )
    .filter((state) => !isLockedOut(state))
    .flatMap((state) => state.copy?.host ?? [])
    .filter((host) => host.facts.process.kind === 'running' || !hasForceFlag(host))
    .map(({ name }) => name);
  // One that runs now may be killed by its probe before the renewal is through.
  for (const host of returning) builder.add({ kind: 'wake', host });
  for (const host of returning)
    builder.add({ kind: 'await-member', host }, changing(host, { up: true }));
  if (!cluster.hasQuorum) takeSnapshot(builder);
  awaitApiServers(builder, returning);
  builder.add({ kind: 'verify' });
  if (builder.roster.some(({ up }) => !up))
    builder.note(text`This fixes only the certificates. Run ${CHECK} afterwards.`);
  return builder.finish();
}

/** On every host, or only on those where one has expired. */
export function renewDue(builder: PlanBuilder, which: 'all' | 'expired'): void {
  const { cluster } = builder;
  for (const host of reachedHosts(cluster.observation)) {
    const due = dueForRenewal(host, cluster);
    if (due.length === 0 || builder.has('renew-certificates', host.name)) continue;
    if (which === 'expired' && !due.some((one) => hasExpired(one, cluster))) continue;
    const certificates = due.map(({ path, notAfterMs }) => ({ path, notAfterMs }));
    builder.add({ kind: 'renew-certificates', host: host.name, certificates });
    builder.note("The old certificates and keys are kept in each host's state folder.");
    const others = certificatesInUse(host, cluster).filter(
      (one) => isOfKubernetes(one) && hasExpired(one, cluster),
    );
    if (others.length === 0) continue;
    const { summary, command } = howToRenew(others, host, cluster.observation);
    builder.note(
      text`Kubernetes' own certificates have expired too, and this plan does not renew them. ${summary}${command ? text` The command is ${command}.` : ''}`,
    );
  }
}

/** Those whose etcd serves by then, on hosts that had a renewal or are among `returning`. */
export function awaitApiServers(builder: PlanBuilder, returning: readonly string[] = []): void {
  const { cluster } = builder;
  for (const host of reachedHosts(cluster.observation)) {
    const { name } = host;
    const isTouched = returning.includes(name) || builder.has('renew-certificates', name);
    const own = builder.on(name);
    const hasEtcd = hasOwnApiServer(host) ? own?.up && own.voter : usesCluster(host, cluster);
    const due = dueForRenewal(host, cluster);
    const lasting = certificatesOn(host).filter((one) => isOfApiServer(one) && !due.includes(one));
    if (
      isTouched &&
      hasEtcd &&
      certificateFaults(host, cluster.observation.atMs, lasting).length === 0
    )
      builder.add({ kind: 'await-api-server', host: name });
  }
}

/** Restarts, one at a time, the members that serve an older certificate than their file holds. */
export function reloadCertificates(builder: PlanBuilder): void {
  const { cluster } = builder;
  const stale = cluster.members.filter((state) => needsReload(state, cluster));
  // Those that are out go first, since each gives the others a margin.
  for (const state of stale.toSorted((a, b) => Number(a.up) - Number(b.up))) {
    const host = reachedHostOf(state);
    if (!host || builder.has('stop', host.name)) continue;
    // One that turns clients away is not counted as up, and still votes.
    const without = state.up || state.member.learner ? undefined : shortfall(builder.tally);
    if (without && !mayGoDown(builder)) {
      builder.note(
        text`etcd on ${host.name} is not restarted for its certificate: the quorum may need its vote (${without}). ${builder.tally.voters <= 2 ? adviceOnOutage(builder) : 'Bring back any member that is down, or restart it by hand and accept a short outage.'}`,
      );
      continue;
    }
    const why = whyNoOutage(builder, host);
    if (why) {
      builder.note(
        text`etcd on ${host.name} is not restarted for its certificate: ${why}. ${adviceOnOutage(builder)}`,
      );
      continue;
    }
    stopEtcd(builder, host);
    startEtcd(builder, [host.name]);
  }
}
