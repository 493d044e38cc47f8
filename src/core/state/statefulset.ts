// What a StatefulSet's pods say of the members that they should hold.
import { ownPeerUrls } from '../history/copy.ts';
import type { Histories } from '../history/histories.ts';
import type { Member } from '../model/member.ts';
import type { Evidence } from '../model/report.ts';
import { isWanted, ordinalOf, type SetPod, type StatefulSet } from '../model/statefulset.ts';
import { hostsOf, shareEndpoint } from '../model/url.ts';
import { count, duration } from '../text/words.ts';
import { podOf, type ClusterState, type Placement } from './cluster-state.ts';
import { DAMAGE_MESSAGE } from './members/storage.ts';

export const setPodOf = ({ pods }: StatefulSet, { member, host }: Placement): SetPod | undefined =>
  pods.find(({ name }) => name === host?.name) ??
  pods.find(({ peerUrls }) => shareEndpoint(peerUrls, member.peerUrls));

/** The pod that would have this member's peer URL, going by those of the pods that exist. */
function podNameFor(set: StatefulSet, { peerUrls }: Member): string | undefined {
  return hostsOf(peerUrls)
    .map((host) => host.split('.', 1).join())
    .filter((name) => ordinalOf(set, name) !== undefined)
    .find((name) =>
      set.pods.some((pod) =>
        shareEndpoint(
          pod.peerUrls.map((url) => url.replace(`//${pod.name}`, `//${name}`)),
          peerUrls,
        ),
      ),
    );
}

/** The name of this member's pod, if the StatefulSet neither has that pod nor asks for it. */
export function scaledAway(set: StatefulSet, member: Member): string | undefined {
  const name = podNameFor(set, member);
  const isGone =
    name !== undefined && !isWanted(set, name) && !set.pods.some((pod) => pod.name === name);
  return isGone ? name : undefined;
}

/** The StatefulSet as an authority for an orphan. */
export function setLeavesOut(
  set: StatefulSet,
  { member }: Placement,
  placements: readonly Placement[],
): Evidence | undefined {
  const name = scaledAway(set, member);
  const live = placements.filter(({ copy }) => copy?.running);
  if (name === undefined || set.stale || !live.every((one) => setPodOf(set, one))) return undefined;
  const detail = `statefulset/${set.name} has ${count(set.replicas, 'replica')} and every live member, and no pod ${name}`;
  return { source: 'kubernetes', detail };
}

/** The pods that it asks for and that the member list has no place for. */
export function podsLackingMember(cluster: ClusterState): SetPod[] {
  const set = cluster.observation.statefulSet;
  if (!set || cluster.members.length === 0) return [];
  const taken = cluster.members.map((state) => setPodOf(set, state));
  return set.pods.filter((pod) => isWanted(set, pod.name) && !taken.includes(pod));
}

/** What etcd, or an entry script, says as it dies for want of this member's data. */
const LOSS_MESSAGE =
  /has already been bootstrapped|cannot fetch cluster info from peer urls|couldn't find local name|error validating peerURLs|tocommit\(\d+\) is out of range|permanently removed from the cluster|new_member_envs: No such file|Peer URLs already exists/;

/** What a silent member's pod shows of its data. No disk is read, so that is etcd's own word. */
export function faultOfPod(
  set: StatefulSet,
  placement: Placement,
  grouped: Histories,
  mayBeAlive: boolean,
):
  | { condition: 'volume-missing' | 'data-lost' | 'data-corrupt'; evidence: Evidence[] }
  | undefined {
  const pod = setPodOf(set, placement);
  if (!pod) return undefined;
  const { volume } = pod;
  const { line: lastWords = '', crashedIn } = podOf(placement)?.lastWords ?? {};
  if (volume.kind === 'claim' && volume.phase === 'Lost' && !pod.running) {
    const detail = `the claim ${volume.name} is Lost: its volume ${volume.volume} no longer exists`;
    return { condition: 'volume-missing', evidence: [{ source: 'kubernetes', detail }] };
  }
  if (isFoundingAlone(pod, grouped))
    return {
      condition: 'data-lost',
      evidence: [{ source: 'peers', detail: FOUNDING }, ...volumeEvidence(set, pod)],
    };
  // The last words are of an earlier run, which a join leaves in every pod's log.
  if (pod.running && mayBeAlive) return undefined;
  if (crashedIn || DAMAGE_MESSAGE.test(lastWords))
    return { condition: 'data-corrupt', evidence: [] };
  return LOSS_MESSAGE.test(lastWords)
    ? { condition: 'data-lost', evidence: volumeEvidence(set, pod) }
    : undefined;
}

/** What is known of why its volume may be new. */
function volumeEvidence(set: StatefulSet, { name, volume }: SetPod): Evidence[] {
  if (volume.kind === 'ephemeral')
    return [{ source: 'kubernetes', detail: `${name} keeps its data on ${volume.what}` }];
  if (volume.kind !== 'claim' || volume.createdMs === undefined) return [];
  const made = set.pods.flatMap(
    (pod) => (pod.volume.kind === 'claim' && pod.volume.createdMs) || [],
  );
  const laterMs = volume.createdMs - Math.min(...made);
  const detail = `the claim ${volume.name} was made ${duration(laterMs)} after the first of the others`;
  return laterMs > 0 ? [{ source: 'kubernetes', detail }] : [];
}

export const FOUNDING =
  'it began a cluster of its own on an empty volume, and waits for members that will never come';

/** It runs, with data of a cluster that has never had a quorum. */
export const isFoundingAlone = (pod: SetPod, { blank }: Histories): boolean =>
  blank.some((copy) => shareEndpoint(ownPeerUrls(copy), pod.peerUrls));
