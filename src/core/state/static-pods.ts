import { podHosts, type PodHost } from '../model/observation.ts';
import type { Request } from '../model/request.ts';
import { mapChanges, withFlags, type Text } from '../text/command.ts';
import type { ClusterState } from './cluster-state.ts';

export const staticPods = ({ observation }: ClusterState): PodHost[] =>
  podHosts(observation).filter(({ pod }) => pod.isStatic);

/**
 * The flag that reaches the machines behind static pods, with the address of that host's node or
 * else of one that serves. Empty where there are no such pods.
 */
export function sshFlag(cluster: ClusterState, host?: string): string[] {
  const rank = ({ name }: PodHost): number =>
    2 * Number(name === host) +
    Number(cluster.members.some((state) => state.up && state.host?.name === name));
  const [best] = staticPods(cluster).toSorted((a, b) => rank(b) - rank(a));
  return best ? ['--ssh', best.pod.nodeAddress ?? best.name] : [];
}

const BY_API_ALONE: readonly Request['kind'][] = [
  'repair',
  'remove',
  'set-url',
  'defrag',
  'undelete',
];

export const needsHosts = ({ kind }: Request): boolean => !BY_API_ALONE.includes(kind);

/** Gives the way to the hosts to each command in it that would be refused without them. */
export const withHosts = (prose: Text, cluster: ClusterState, host?: string): Text =>
  mapChanges(prose, (command) =>
    needsHosts(command.request) ? withFlags(command, [sshFlag(cluster, host)]) : command,
  );
