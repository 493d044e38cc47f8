import type { Gap, HostObservation } from '../../model/observation.ts';
import type { Evidence } from '../../model/report.ts';
import { ownerOf } from '../../owners/detect.ts';
import { labelOf, memberOn, membersIn, type ClusterState } from '../../state/cluster-state.ts';
import { failureOf } from '../../state/members/silence.ts';
import { sshFlag, staticPods } from '../../state/static-pods.ts';
import { quorate } from '../../text/command.ts';
import { listed } from '../../text/words.ts';
import type { Detection, Rule } from '../rule.ts';

export const evidenceMissing: Rule = {
  level: 'info',
  means:
    'quorate could not read one of its sources: a host, a disk, a config, a member or Kubernetes. What ' +
    'quorate could not see never counts as healthy, and never as gone.',
  withQuorate: 'Give the access that the finding names.',
  byHand: 'Nothing is known to be wrong with the cluster.',
  check: (cluster) => [
    ...ofUnverified(cluster),
    ...cluster.observation.hosts.flatMap((host) => ofHost(host, cluster)),
    // The headline names the first, so what hides the cluster's health goes before what never does.
    ...cluster.observation.gaps.filter(({ decisive }) => decisive).map(ofGap),
    ...withoutHosts(cluster),
    ...ofStaticPods(cluster),
    ...ofNodes(cluster),
    ...cluster.observation.gaps.filter(({ decisive }) => !decisive).map(ofGap),
  ],
};

const ofGap = ({ what, why, advice, source = 'host' }: Gap): Detection => ({
  summary: what,
  evidence: [{ source, detail: why }],
  remedy: advice,
});

/** Where it is quorate's own path that failed, a gap names that path. */
const ofUnverified = (cluster: ClusterState): Detection[] =>
  membersIn(cluster, 'unverified')
    .filter((state) => failureOf(state, cluster.observation)?.failure.fault !== 'path')
    .map((state) => ({
      member: state,
      summary: `${labelOf(state)} is alive, but would not tell quorate its state`,
      evidence: state.evidence,
      remedy: "Give --user root, or a certificate of a user with etcd's root role.",
    }));

const ELSEWHERE = 'Or run quorate from a machine that can log in to every host.';
const ADVICE = {
  unreachable: 'Check that the machine is up, and that the way to it works.',
  login: `Check the user and key, and that the login may use sudo. ${ELSEWHERE}`,
  'host-key': `Verify the host's key, and only then update known_hosts. ${ELSEWHERE}`,
};

function ofHost(host: HostObservation, cluster: ClusterState): Detection[] {
  const member = memberOn(cluster, host.name);
  const detection = (summary: string, evidence: Evidence[], advice: string): Detection[] => [
    { member, host: host.name, summary, evidence, remedy: advice },
  ];
  if (host.kind === 'unreachable') {
    // The member's own finding already says that its machine is silent.
    if (host.fault === 'unreachable' && member && !member.copy && member.condition !== 'rival')
      return [];
    const evidence: Evidence[] = [{ source: 'host', detail: host.reason }];
    return detection(`${host.name} could not be looked at`, evidence, ADVICE[host.fault]);
  }
  if (host.kind === 'pod') {
    const { config } = host.pod;
    if (config.kind !== 'unreadable') return [];
    return detection(
      `The settings of pod ${host.pod.name} could not be worked out`,
      [{ source: 'config', detail: config.reason }],
      'Fix that, or add --ssh [USER@]HOST.',
    );
  }
  const { config, process, privileged, traces } = host.facts;
  const evidence: Evidence[] = [];
  if (config.kind === 'unreadable') evidence.push({ source: 'config', detail: config.reason });
  // An owner works out the member list at each start, and there is nothing in that to fix.
  const unresolved = (config.kind === 'read' ? config.unresolved : []).filter(
    (flag) => !flag.startsWith('initial-cluster') || !ownerOf(cluster.observation),
  );
  if (unresolved.length > 0) {
    const detail = `${config.path} does not settle ${listed(unresolved)}`;
    evidence.push({ source: 'config', detail });
  }
  if (config.kind === 'absent' && (traces.length > 0 || process.kind === 'running')) {
    const found = traces.length > 0 ? `there is ${listed(traces)}` : 'etcd is running';
    const detail = `no config was found${config.path ? ` at ${config.path}` : ''}, but ${found}`;
    evidence.push({ source: 'config', detail });
  }
  if (process.kind === 'unknown') evidence.push({ source: 'host', detail: process.reason });
  if (host.disk.kind === 'unreadable') evidence.push({ source: 'disk', detail: host.disk.reason });
  if (evidence.length === 0) return [];
  const advice = privileged
    ? "Fix that, or give the host's config, start and stop in quorate.yaml."
    : 'Run as root, or log in as a user who may use sudo.';
  return detection(`Not all of ${host.name} could be read`, evidence, advice);
}

function ofStaticPods(cluster: ClusterState): Detection[] {
  if (staticPods(cluster).length === 0) return [];
  const detail =
    'a damaged disk, a stopped copy or a certificate about to expire cannot be seen from here';
  return [
    {
      summary: 'The pods were looked at, but not their hosts',
      evidence: [{ source: 'host', detail }],
      remedy: { summary: 'Look at the hosts too.', command: quorate('check', ...sshFlag(cluster)) },
    },
  ];
}

function withoutHosts(cluster: ClusterState): Detection[] {
  const { members, observation } = cluster;
  if (observation.statefulSet || staticPods(cluster).length > 0) return [];
  const unseen = members.filter(
    ({ host, copy }) => !host && (copy !== undefined || observation.inventory === undefined),
  );
  if (unseen.length === 0) return [];
  const whose = observation.hosts.length === 0 ? '' : ` of ${listed(unseen.map(labelOf))}`;
  const detail =
    'a lost disk, an orphan, a stopped copy or an unsafe config cannot be told apart from here';
  return [
    {
      summary: `The hosts${whose} were not looked at: no disks, configs, processes or logs`,
      evidence: [{ source: 'host', detail }],
      remedy: 'Add --ssh [USER@]HOST (one is enough), or list the hosts in quorate.yaml.',
    },
  ];
}

function ofNodes({ kubernetes, members, observation }: ClusterState): Detection[] {
  const failures = (observation.kube?.views ?? []).filter((view) => view.kind === 'failed');
  if (kubernetes && members.every(({ up }) => up)) return [];
  const reasons = kubernetes
    ? [kubernetes.doubt ?? []].flat()
    : failures.map(({ server, reason }) => `${server}: ${reason}`);
  if (reasons.length === 0) return [];
  const summary = kubernetes
    ? 'The Nodes were not taken as proof of which machines exist'
    : 'Kubernetes could not be asked for its Nodes and pods';
  const evidence = reasons.map((detail): Evidence => ({ source: 'kubernetes', detail }));
  const remedy = 'To prove a machine gone without them, list the hosts in quorate.yaml.';
  return [{ summary, evidence, remedy }];
}
