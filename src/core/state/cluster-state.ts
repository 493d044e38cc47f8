import type { Copy } from '../history/copy.ts';
import type { Histories, History } from '../history/histories.ts';
import { hex } from '../model/id.ts';
import type { KubeNode, KubePod } from '../model/kube.ts';
import type { Member } from '../model/member.ts';
import type { HostObservation, Observation, ReachedHost } from '../model/observation.ts';
import { PodFacts } from '../model/pod.ts';
import type { Evidence } from '../model/report.ts';

/** What is the matter with a member. Each has exactly one. */
export type Condition =
  | 'healthy'
  /** Running, in a cluster that has no quorum. */
  | 'waiting'
  /** It answers, but cannot complete a read while others can. */
  | 'cut-off'
  | 'lagging'
  /** Alive, but it turns quorate's credentials away. */
  | 'unverified'
  | 'bad-certificate'
  | 'unstarted'
  /** Its host holds another history. */
  | 'rival'
  | 'volume-missing'
  | 'data-lost'
  | 'data-corrupt'
  | 'orphaned'
  | 'down';

export interface Placement {
  readonly member: Member;
  readonly host: HostObservation | undefined;
  /** Its copy of the main history. */
  readonly copy: Copy | undefined;
}

export interface MemberState extends Placement {
  readonly condition: Condition;
  readonly evidence: readonly Evidence[];
  /** It was seen to take part in the main history. Unknown counts as down. */
  readonly up: boolean;
  /** Why the etcd that its host has is too new for the others. */
  readonly tooNew?: string | undefined;
}

export interface Tally {
  readonly voters: number;
  readonly up: number;
}

export const quorumOf = (voters: number): number => Math.floor(voters / 2) + 1;

export interface Kubernetes {
  readonly pods: readonly KubePod[];
  readonly nodes: readonly KubeNode[];
  /** Why the Nodes say nothing of which machines should hold a member; undefined if they do. */
  readonly doubt: string | undefined;
}

/** An observation, understood: what rules and plans both reason from. */
export interface ClusterState extends Histories {
  readonly observation: Observation;
  /** The history that the members belong to. With rivals it is only the likeliest. */
  readonly main: History | undefined;
  readonly members: readonly MemberState[];
  readonly hasQuorum: boolean;
  readonly tally: Tally;
  readonly tolerates: number;
  readonly leader: MemberState | undefined;
  readonly kubernetes: Kubernetes | undefined;
}

export const labelOf = ({ member, host }: Placement): string =>
  member.name || host?.name || hex(member.id);

export const reachedHostOf = ({ host }: Placement): ReachedHost | undefined =>
  host?.kind === 'reached' ? host : undefined;

export const podOf = ({ host }: Placement): PodFacts | undefined =>
  host?.kind === 'pod' ? host.pod : undefined;

export const memberById = (cluster: ClusterState, id: bigint): MemberState | undefined =>
  cluster.members.find(({ member }) => member.id === id);

export const memberOn = (cluster: ClusterState, hostName: string): MemberState | undefined =>
  cluster.members.find(({ host }) => host?.name === hostName);

export const membersIn = (cluster: ClusterState, ...conditions: Condition[]): MemberState[] =>
  cluster.members.filter(({ condition }) => conditions.includes(condition));

export function reachedHost(cluster: ClusterState, name: string): ReachedHost | undefined {
  const host = cluster.observation.hosts.find((one) => one.name === name);
  return host?.kind === 'reached' ? host : undefined;
}

/** The shortest word that names this member, and no other, on a command line. */
export function referenceTo(state: MemberState, cluster: ClusterState): string {
  const { name, id } = state.member;
  const isAmbiguous = cluster.members.some(
    (other) => other !== state && (other.member.name === name || other.host?.name === name),
  );
  return /^\w[\w.-]*$/.test(name) && !isAmbiguous ? name : hex(id);
}

/** No copy was seen, and no place where one should be: nothing can be said of the cluster. */
export const isBlind = ({ main, observation }: ClusterState): boolean =>
  !main &&
  !observation.hosts.some(
    (host) =>
      host.kind === 'reached' &&
      host.disk.kind !== 'unreadable' &&
      (host.facts.dataDir !== undefined || host.facts.volume?.mounted === false),
  );
