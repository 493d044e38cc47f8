import { Config, type Settings } from '../../model/instance.ts';
import { reachedHosts, type ReachedHost } from '../../model/observation.ts';
import { fileSettings, isOn } from '../../model/settings.ts';
import { reachedHostOf, type ClusterState, type MemberState } from '../cluster-state.ts';
import { staticPods } from '../static-pods.ts';

export interface Configured {
  readonly state: MemberState;
  readonly host: ReachedHost;
  readonly settings: Settings;
}

/** The members whose config was read, and settles each of the named flags one way or the other. */
export function configuredMembers({ members }: ClusterState, ...flags: string[]): Configured[] {
  return members.flatMap((state) => {
    const host = reachedHostOf(state);
    const config = host?.facts.config;
    // A manager makes etcd's settings anew at each start, and no file holds them.
    if (!host || config?.kind !== 'read' || host.facts.manager) return [];
    if (flags.some((flag) => config.unresolved.includes(flag))) return [];
    return [{ state, host, settings: config.settings }];
  });
}

export const BOOTSTRAP_FLAGS = [
  'initial-cluster',
  'initial-cluster-state',
  'initial-advertise-peer-urls',
];

export const hasForceFlag = ({ facts }: ReachedHost): boolean =>
  isOn(fileSettings(facts)?.['force-new-cluster']);

/** The configs that were read: from a host's files, or from a static pod, which mirrors its file. */
export const readConfigs = (
  cluster: ClusterState,
): { name: string; config: Extract<Config, { kind: 'read' }>; isManaged: boolean }[] =>
  [
    ...reachedHosts(cluster.observation).map(({ name, facts }) => ({
      name,
      config: facts.config,
      isManaged: facts.manager !== undefined,
    })),
    ...staticPods(cluster).map(({ name, pod }) => ({ name, config: pod.config, isManaged: false })),
  ].flatMap(({ config, ...rest }) => (config.kind === 'read' ? [{ ...rest, config }] : []));
