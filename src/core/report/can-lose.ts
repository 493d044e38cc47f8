import { unfinishedWork, type HostObservation } from '../model/observation.ts';
import { Settings } from '../model/instance.ts';
import type { PodFacts } from '../model/pod.ts';
import { isWanted, type StatefulSet } from '../model/statefulset.ts';
import { isOn, isStrict, fileSettings, liveSettings } from '../model/settings.ts';
import { standingOf } from '../plan/steps/cluster-calls.ts';
import { afterStop } from '../plan/guards/margin.ts';
import { describeTally, shortfall } from '../plan/guards/quorum.ts';
import { quarantinedHosts } from '../state/manager.ts';
import { ownsAddress } from '../state/members/placement.ts';
import { hostsOf, isLoopback } from '../model/url.ts';
import { listed, bytes } from '../text/words.ts';
import { blankHosts } from '../plan/guards/blank.ts';
import { whyCutApart } from '../plan/guards/links.ts';
import { isStopped } from '../plan/steps/on-host.ts';
import { RULES } from '../findings/all.ts';
import { hasForceFlag } from '../state/hosts/configured.ts';
import { alarmsOf } from '../state/alarms.ts';
import { certificateFaults } from '../state/hosts/certificates.ts';
import { leadsToListener } from '../state/members/moved.ts';
import { whyCannotStart } from '../state/hosts/obstacles.ts';
import { peersOn } from '../state/members/orphan.ts';
import type { ClusterState, MemberState } from '../state/cluster-state.ts';
import { labelOf, reachedHostOf } from '../state/cluster-state.ts';
import { runsWithoutFiles } from '../state/members/startable.ts';

export interface Gate {
  readonly cluster: string;
  readonly safe: boolean;
  readonly reason: string;
}

/** The gate of each cluster that has a place on the host, which each may know by another name. */
export function gatesOn(states: readonly ClusterState[], name: string): Gate[] {
  const aliases = states
    .flatMap(({ observation }) => observation.hosts)
    .filter((host) => host.name === name)
    .flatMap((host) => (host.kind === 'reached' ? host.facts.machine : (host.address ?? [])));
  const isAlias = (host: HostObservation): boolean =>
    aliases.includes(host.kind === 'reached' ? host.facts.machine : (host.address ?? ''));
  return states.flatMap((cluster) => {
    const [same, ...more] = cluster.observation.hosts.filter(isAlias);
    const byAlias = same && more.length === 0 ? canLose(cluster, same.name) : undefined;
    return canLose(cluster, name) ?? byAlias ?? [];
  });
}

/** Whether a cluster keeps its quorum without a host. Undefined if it has no place on that host. */
export function canLose(cluster: ClusterState, name: string): Gate | undefined {
  const { observation, members, histories } = cluster;
  const hosts = observation.hosts.filter(
    (host) =>
      host.name === name ||
      (!isLoopback(name) && ownsAddress(host, name)) ||
      (host.kind === 'pod' && [host.pod.node, host.pod.nodeAddress].includes(name)),
  );
  const held = members.filter(
    ({ member, host }) =>
      (host && hosts.includes(host)) ||
      member.name === name ||
      hostsOf(member.peerUrls).includes(name),
  );
  if (hosts.length === 0 && held.length === 0) return undefined;
  const gate = (safe: boolean, reason: string): Gate => ({
    cluster: observation.name,
    safe,
    reason,
  });
  if (histories.length > 1) return gate(false, 'there is more than one history');
  if (quarantinedHosts(observation).length > 0) return gate(false, 'it is in quarantine');
  const [open] = unfinishedWork(observation);
  if (open) return gate(false, `"quorate ${open.command}" has not finished`);
  const doubt =
    whyNotSure(cluster, hosts, held) ??
    held.map((state) => whyNoReturn(state, cluster)).find(Boolean);
  if (doubt) return gate(false, doubt);

  const after = held.map(standingOf).reduce(afterStop, cluster.tally);
  const numbers = `without ${name}, ${describeTally(after)}`;
  if (shortfall(after)) return gate(false, numbers);
  const cut = whyCutApart(cluster, held, after);
  return cut ? gate(false, `${numbers}, but ${cut}`) : gate(true, numbers);
}

/** What could make the count wrong, or make the loss cost more than one voter. */
function whyNotSure(
  cluster: ClusterState,
  hosts: readonly HostObservation[],
  held: readonly MemberState[],
): string | undefined {
  const { observation, members } = cluster;
  const gap = observation.gaps.find(({ decisive }) => decisive);
  if (gap) return `${gap.what}: ${gap.why}`;
  const unmatched = hosts.find(
    (host) =>
      !held.some((state) => state.host === host) &&
      (host.kind !== 'reached' || host.disk.kind === 'unreadable'),
  );
  if (unmatched) return `${unmatched.name} cannot be read, so which member it holds is not known`;
  const forced = hosts.find((host) => host.kind === 'reached' && hasForceFlag(host));
  if (forced)
    return `force-new-cluster is set on ${forced.name}, so its next start would evict every other member`;
  const misplaced = RULES['data-misplaced'].check(cluster);
  const [replaced] = [
    ...misplaced.filter(({ host }) => hosts.some(({ name }) => name === host)),
    ...misplaced,
    ...RULES['history-replaced'].check(cluster),
  ];
  if (replaced) return replaced.summary;
  if (alarmsOf(cluster).some(({ type }) => type === 'CORRUPT'))
    return 'the CORRUPT alarm is raised';
  const fragile = members.filter(runsWithoutFiles).map(labelOf);
  if (fragile.length > 0) return `${listed(fragile)} would not survive a restart`;
  const loose = blankHosts(cluster).find(
    (host) =>
      !hosts.includes(host) && !isStopped(host) && !isStrict(fileSettings(host.facts) ?? {}),
  );
  return (
    loose &&
    `${loose.name} has lost its data, and a change of leader would let it in with no memory`
  );
}

/** Why a member that works would not work again after a reboot, as far as hosts are looked at. */
function whyNoReturn(
  state: MemberState,
  { observation, members }: ClusterState,
): string | undefined {
  const { host, copy } = state;
  const isRunning = copy?.running || peersOn(state, members).heardBy.length > 0;
  if (!isRunning || observation.hosts.length === 0) return undefined;
  if (host?.kind === 'pod') {
    const fault = whyPodMayNotReturn(host.pod, observation.statefulSet);
    return fault && `etcd in pod ${host.pod.name} may not work again: ${fault}`;
  }
  if (host?.kind !== 'reached')
    return `the host of ${labelOf(state)} cannot be read, so what its next start would do is not known`;
  const { config, volume } = host.facts;
  const [fault] = [
    ...whyCannotStart(host).map(({ detail }) => detail),
    ...(config.kind === 'unreadable' ? [config.reason] : []),
    ...(config.kind === 'absent' ? ['no configuration was found'] : []),
    ...(host.disk.kind === 'unreadable' ? [host.disk.reason] : []),
    ...harmOfRestart(state),
    ...(volume?.mounted === false ? [`${volume.path} is not mounted`] : []),
    ...certificateFaults(host, observation.atMs).map(({ detail }) => detail),
  ];
  return fault && `etcd on ${host.name} may not work again: ${fault}`;
}

/** As far as Kubernetes shows it, which is not what lies on the disk. */
function whyPodMayNotReturn(
  { name, config }: PodFacts,
  set: StatefulSet | undefined,
): string | undefined {
  if (config.kind !== 'read') return 'its settings are not known';
  if (isOn(config.settings['force-new-cluster']))
    return 'force-new-cluster is set, so its next start would evict every other member';
  if (!set) return undefined;
  if (!isWanted(set, name)) return 'the StatefulSet would not make it again';
  const volume = set.pods.find((pod) => pod.name === name)?.volume;
  if (volume?.kind === 'ephemeral') return `its data is on ${volume.what}, and goes with the pod`;
  if (volume?.kind !== 'claim') return 'its data is not seen to be on a claim';
  if (volume.phase === undefined) return `its claim ${volume.name} could not be read`;
  return volume.phase === 'Bound' ? undefined : `its claim ${volume.name} is ${volume.phase}`;
}

/** Edits that etcd starts with, and that cut it off or stop the cluster's writes. */
function harmOfRestart(state: MemberState): string[] {
  const facts = reachedHostOf(state)?.facts;
  const [now, next] = facts ? [liveSettings(facts), fileSettings(facts)] : [];
  if (!facts || !now || !next) return [];
  const { peerUrls } = state.member;
  const listensAt = (settings: Settings): boolean =>
    peerUrls.some((url) => leadsToListener(url, settings, facts));
  const quota = Number(next['quota-backend-bytes'] ?? 0);
  const size = state.copy?.answer?.sizeBytes ?? 0;
  return [
    ...(listensAt(now) && !listensAt(next)
      ? [`it would no longer listen at ${peerUrls.join(', ')}`]
      : []),
    ...(quota > 0 && quota < size && next['quota-backend-bytes'] !== now['quota-backend-bytes']
      ? [`its new quota, ${bytes(quota)}, is below its database's ${bytes(size)}`]
      : []),
  ];
}
