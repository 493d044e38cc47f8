import { hex } from '../../model/id.ts';
import { reachedHosts, type ReachedHost } from '../../model/observation.ts';
import type { Evidence } from '../../model/report.ts';
import { memberOn, type ClusterState } from '../../state/cluster-state.ts';
import { returnedAhead } from '../../state/hosts/returned.ts';
import { isNodeOf } from '../../state/kubernetes.ts';
import { changeCommand, program, text } from '../../text/command.ts';
import { run } from '../remedies.ts';
import type { Detection, Rule } from '../rule.ts';
import { podsNeverJoined } from '../statefulset/pods.ts';

export const memberMissing: Rule = {
  level: 'warning',
  means:
    'A host of the inventory, or a control-plane Node, should hold a member and holds none, or ' +
    'one that was removed or that a recovery left behind.',
  withQuorate:
    '`quorate member add HOST` sets any old data aside and joins it. If the machine is retired, ' +
    'take it out of the inventory or delete its Node.',
  byHand: 'Stop etcd there, move its data aside, add it as a learner, start it and promote it.',
  check(cluster) {
    if (cluster.histories.length !== 1) return [];
    // Adding such a host would set aside writes that can still come back.
    if (returnedAhead(cluster).some(({ isLossless }) => isLossless)) return [];
    const hosts = hostsLackingMember(cluster).map(({ host, why }) => detection(host.name, why));
    const { kubernetes, members } = cluster;
    const nodes = (kubernetes && !kubernetes.doubt ? kubernetes.nodes : [])
      .filter((node) => node.controlPlane && !members.some(({ member }) => isNodeOf(node, member)))
      .filter((node) => !hosts.some(({ host }) => host === node.name))
      .map(({ name }) => ofNode(name, cluster));
    return [...hosts, ...nodes, ...podsNeverJoined(cluster)];
  },
};

export function hostsLackingMember(cluster: ClusterState): { host: ReachedHost; why: Evidence }[] {
  return reachedHosts(cluster.observation).flatMap((host) => {
    const why = memberOn(cluster, host.name) ? undefined : whyExpected(host, cluster);
    return why ? [{ host, why }] : [];
  });
}

function whyExpected(
  host: ReachedHost,
  { retired, observation }: ClusterState,
): Evidence | undefined {
  const { facts, disk } = host;
  if (facts.volume?.mounted === false || disk.kind === 'unreadable') return undefined;
  const old = retired.find((copy) => copy.host === host);
  if (old) {
    const detail = `${facts.dataDir} holds the data of ${hex(old.memberId)}, which is no longer a member`;
    return { source: 'disk', detail };
  }
  if (facts.manager)
    return {
      source: 'config',
      detail: `${facts.config.path} sets up ${facts.manager.name} for one`,
    };
  if (observation.inventory === undefined) return undefined;
  return { source: 'inventory', detail: `${observation.inventory} lists it` };
}

const detection = (host: string, why: Evidence): Detection => ({
  host,
  summary: `${host} should hold a member, and holds none`,
  evidence: [why],
  remedy: run('Add it. If the machine is retired, stop listing it instead.', { kind: 'add', host }),
});

/** As after a recovery without that machine. One that does not answer cannot be added. */
function ofNode(node: string, { observation }: ClusterState): Detection {
  const found = detection(node, { source: 'kubernetes', detail: 'it is a control-plane Node' });
  const reached = reachedHosts(observation);
  if (reached.length === 0 || reached.some(({ name }) => name === node)) return found;
  return {
    ...found,
    remedy: text`quorate did not reach ${node}. Once it can, run ${changeCommand({ kind: 'add', host: node })}. If the machine is gone for good, run ${program('kubectl', 'delete', 'node', node)}, and join a new control-plane machine.`,
  };
}
