import { InputError } from '../../core/model/input-error.ts';
import {
  answersOf,
  reachedHosts,
  type Failure,
  type Observation,
} from '../../core/model/observation.ts';
import { assess } from '../../core/state/assess.ts';
import { isBlind, type ClusterState } from '../../core/state/cluster-state.ts';
import { certificateFaults } from '../../core/state/hosts/certificates.ts';
import { count } from '../../core/text/words.ts';

const NEXT: Readonly<Record<Failure['fault'], string>> = {
  refused: 'Check the address. If etcd is down, add --ssh HOST, so that quorate can see why.',
  'no-connection': 'Check the address and any firewall, or add --ssh HOST to go through a host.',
  hung: 'A member that starts without a quorum does that. Add --ssh HOST, so that quorate can read its disk.',
  'server-cert': "Give etcd's CA with --cacert, and call the member by a name in its certificate.",
  'client-cert': "Give --cert and --key of a client certificate from etcd's CA.",
  'not-etcd': "Give etcd's client URL, usually on port 2379, with the right scheme.",
  auth: 'Give --user root with the right password, or a client certificate of that user.',
  denied: "Use a user with etcd's root role.",
  path: 'Fix the way from here to that member, or give a longer --timeout.',
  other: 'Check the endpoint.',
};

export const HOST_NEXT = {
  unreachable: 'Check the host name, and that the machine is up; or name another host.',
  login: 'Check the user and key, and that the same login works by hand.',
  'host-key': "Verify the host's key, and only then update known_hosts.",
};

/**
 * Throws where what was seen says more about the operator's input than about the cluster. With
 * `amongOthers`, a cluster that is merely out of sight is left for the report to call unknown.
 */
export function rejectBadInput(observation: Observation, amongOthers = false): void {
  const cluster = assess(observation);
  const error = wrongConfigPath(cluster) ?? wrongPassword(observation) ?? turnedAway(observation);
  const unseen = amongOthers ? undefined : nothingSeen(cluster);
  if (error ?? unseen) throw error ?? unseen;
}

/** A member that serves must have a config somewhere, so a declared one that is missing is a slip. */
function wrongConfigPath({ members, observation }: ClusterState): InputError | undefined {
  for (const { host, copy } of members) {
    const config = host?.kind === 'reached' ? host.facts.config : undefined;
    if (config?.kind !== 'absent' || config.path === undefined || !copy?.answer) continue;
    return new InputError(
      `the config of ${host?.name}, ${config.path}, does not exist, though its member is running`,
      `Correct that path in ${observation.inventory ?? 'quorate.yaml'}.`,
    );
  }
  return undefined;
}

/** A learner, a member with no quorum and an impostor all answer without judging the password. */
function wrongPassword(observation: Observation): InputError | undefined {
  const isAccepted = answersOf(observation).some(
    ({ serving, members = [] }) => serving && members.length > 1,
  );
  for (const { url, result } of isAccepted ? [] : observation.clients) {
    if (result.kind === 'failed' && result.reason.includes('authentication failed'))
      return new InputError(`${url}: ${result.reason}`, "Check the user's name and password.");
  }
  return undefined;
}

function turnedAway(observation: Observation): InputError | undefined {
  const kubernetesAnswered = observation.kube?.views.some(({ kind }) => kind === 'answered');
  const isExplained = reachedHosts(observation).some(
    (host) => certificateFaults(host, observation.atMs).length > 0,
  );
  if (answersOf(observation).length > 0 || isExplained) return undefined;
  // A Secret that could not be read is the likelier cause.
  if (observation.statefulSet && observation.gaps.length > 0) return undefined;
  if (kubernetesAnswered && reachedHosts(observation).length === 0 && observation.gaps.length > 0)
    return undefined;
  for (const { url, result } of observation.clients) {
    if (
      result.kind !== 'failed' ||
      !['server-cert', 'client-cert', 'auth', 'denied'].includes(result.fault)
    )
      continue;
    return new InputError(`${url}: ${result.reason}`, NEXT[result.fault]);
  }
  return undefined;
}

function nothingSeen(cluster: ClusterState): InputError | undefined {
  const { hosts, clients, kube, statefulSet: set, gaps } = cluster.observation;
  // The report says what is the matter with its pods.
  if (set?.pods.length) return undefined;
  if (set)
    return new InputError(
      `statefulset/${set.name} has ${count(set.replicas, 'replica')}, and no pod`,
      `See \`kubectl -n ${set.namespace} describe statefulset/${set.name}\`.`,
    );
  const unread = gaps.find(({ source, decisive }) => source === 'kubernetes' && decisive);
  if (unread && hosts.length === 0) return new InputError(unread.why, unread.advice);
  if (!isBlind(cluster) || kube?.views.some(({ kind }) => kind === 'answered')) return undefined;
  for (const host of hosts.toSorted(
    (a, b) => Number(a.kind === 'reached') - Number(b.kind === 'reached'),
  )) {
    if (host.kind === 'unreachable') return new InputError(host.reason, HOST_NEXT[host.fault]);
    if (host.kind === 'pod') continue;
    const { config, privileged } = host.facts;
    const asRoot = privileged
      ? 'Fix that file, or its path.'
      : 'Run as root, or log in as a user who may use sudo.';
    if (config.kind === 'unreadable')
      return new InputError(
        `${host.name}: ${config.reason}`,
        config.malformed ? 'Fix that file.' : asRoot,
      );
    if (config.path !== undefined && config.kind === 'absent')
      return new InputError(`${host.name}: ${config.path} does not exist`, 'Correct that path.');
    if (host.disk.kind === 'unreadable')
      return new InputError(`${host.name}: ${host.disk.reason}`, asRoot);
  }
  for (const { url, result } of clients) {
    if (result.kind === 'failed')
      return new InputError(`${url}: ${result.reason}`, NEXT[result.fault]);
  }
  for (const view of kube?.views ?? []) {
    if (view.kind === 'failed')
      return new InputError(
        `${view.server}: ${view.reason}`,
        'If Kubernetes is down, use --ssh HOST: quorate does not need it.',
      );
  }
  return new InputError(
    `no etcd was found${hosts.length > 0 ? ` on ${hosts.map(({ name }) => name).join(', ')}` : ''}`,
    'Name a host that has a member with --ssh, or give --endpoints, --kubeconfig or --config.',
  );
}
