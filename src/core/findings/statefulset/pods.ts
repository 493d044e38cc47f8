// What the rules about hosts find among a StatefulSet's pods. The remedies are the StatefulSet's.
import { podHosts, settingsOf } from '../../model/observation.ts';
import { isOn } from '../../model/settings.ts';
import { splitUrls } from '../../model/url.ts';
import { hasEphemeralData } from '../../owners/statefulset/kubectl.ts';
import { labelOf, membersIn, type ClusterState } from '../../state/cluster-state.ts';
import { describePod } from '../../state/members/silence.ts';
import { FOUNDING, isFoundingAlone, podsLackingMember } from '../../state/statefulset.ts';
import { count } from '../../text/words.ts';
import type { Detection } from '../rule.ts';

export function podsNeverJoined(cluster: ClusterState): Detection[] {
  const set = cluster.observation.statefulSet;
  if (!set) return [];
  const detail = `statefulset/${set.name} has ${count(set.replicas, 'replica')}, and etcd lists ${count(cluster.members.length, 'member')}`;
  return podsLackingMember(cluster).map((pod) => ({
    host: pod.name,
    summary: `${pod.name} should hold a member, and holds none`,
    evidence: [
      { source: 'kubernetes', detail },
      ...podHosts(cluster.observation).flatMap((host) =>
        host.name === pod.name ? describePod(host.pod) : [],
      ),
      ...(isFoundingAlone(pod, cluster) ? [{ source: 'peers', detail: FOUNDING } as const] : []),
    ],
    remedy: 'Join it.',
  }));
}

/** With no member list, only the pods tell why nothing runs. */
export const podsFailing = ({ members, observation }: ClusterState): Detection[] =>
  (observation.statefulSet && members.length === 0 ? podHosts(observation) : [])
    .filter(({ pod }) => pod.trouble?.length)
    .map(({ name, pod }) => ({
      host: name,
      summary: `${name} cannot start`,
      evidence: describePod(pod),
      remedy: 'Fix that.',
    }));

export function templateFoundsAnew({
  members,
  observation: { statefulSet: set },
}: ClusterState): Detection[] {
  if (set?.entry !== 'etcd' || members.length === 0) return [];
  const { value, known } = set.initialClusterState;
  // Pods that keep no data can start in no other way, and that has a finding of its own.
  if (!known || value === 'existing' || hasEphemeralData(set)) return [];
  return [
    {
      summary: 'On empty volumes, the pods could found a new, empty cluster',
      evidence: [
        {
          source: 'config',
          detail: `statefulset/${set.name}: initial-cluster-state is ${value ?? 'not set, which means new'}`,
        },
      ],
      remedy: 'Set it to existing.',
    },
  ];
}

export const claimsLost = (cluster: ClusterState): Detection[] =>
  (cluster.observation.statefulSet ? membersIn(cluster, 'volume-missing') : []).map((state) => ({
    member: state,
    summary: `The data volume of ${labelOf(state)} is gone`,
    evidence: state.evidence,
    remedy: 'Put the volume back.',
  }));

export function templateAllowsAmnesia({
  members,
  observation: { statefulSet: set },
}: ClusterState): Detection[] {
  if (set?.entry !== 'etcd' || members.length === 0 || hasEphemeralData(set)) return [];
  if (
    set.initialClusterState.value !== 'existing' ||
    splitUrls(set.initialCluster.value).length < 2
  )
    return [];
  return [
    {
      summary: 'A pod that loses its volume could come back under its old ID, with no memory',
      evidence: [
        { source: 'config', detail: `statefulset/${set.name}: the full list, and state existing` },
      ],
      remedy: 'Rule that out as well.',
    },
  ];
}

export const podsForcingNewCluster = ({ observation }: ClusterState): Detection[] =>
  (observation.statefulSet ? podHosts(observation) : [])
    .filter((host) => isOn(settingsOf(host)?.['force-new-cluster']))
    .map(({ name }) => ({
      host: name,
      summary: `The next start of etcd in ${name} would evict every other member`,
      evidence: [{ source: 'config', detail: `pod/${name}: force-new-cluster is set` }],
      remedy: 'Take it out of the pod template. A pod keeps it until it is replaced.',
    }));
