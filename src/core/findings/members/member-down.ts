import { MANAGER } from '../../owners/all.ts';
import { startsGiveQuorum } from '../../plan/guards/intact.ts';
import { whyQuotaKeepsOut } from '../../plan/guards/quota.ts';
import { whyRealDataMayBeUnseen } from '../../plan/guards/unseen.ts';
import {
  labelOf,
  membersIn,
  podOf,
  reachedHostOf,
  referenceTo,
  type ClusterState,
  type MemberState,
} from '../../state/cluster-state.ts';
import { managerOf } from '../../state/manager.ts';
import { isBare } from '../../state/members/orphan.ts';
import { badPeerSetting, type PeerSetting } from '../../state/members/peer-settings.ts';
import { occupiedHostOf } from '../../state/members/placement.ts';
import { isStartable, obstaclesOf } from '../../state/members/startable.ts';
import { sshFlag } from '../../state/static-pods.ts';
import { changeCommand, quorate, text } from '../../text/command.ts';
import { rejoinRemedy, repair } from '../remedies.ts';
import type { Advice, Rule } from '../rule.ts';
import { isDeadDuplicate } from './duplicate-identity.ts';

export const memberDown: Rule = {
  level: 'by-margin',
  means:
    'A member is silent, and its data is intact or could not be seen. It still counts toward ' +
    'quorum. Where etcd has exited, the evidence quotes why.',
  withQuorate:
    '`quorate repair` starts it, and never removes it. If its machine will not return, ' +
    '`quorate member remove MEMBER`.',
  byHand: "Read etcd's log on that host, fix the cause, and start it with the data that it has.",
  check: (cluster) =>
    membersIn(cluster, 'down')
      .filter((state) => !isDeadDuplicate(state, cluster) && obstaclesOf(state).length === 0)
      .map((state) => ({
        member: state,
        summary: `${labelOf(state)} ${isStopped(state) ? 'is stopped' : 'does not answer'}`,
        evidence: [...state.evidence, ...[settingOf(state, cluster)?.evidence ?? []].flat()],
        remedy: remedyFor(state, cluster),
      })),
};

const settingOf = (state: MemberState, cluster: ClusterState): PeerSetting | undefined =>
  reachedHostOf(state)?.facts.process.kind === 'running' || podOf(state)?.state === 'running'
    ? badPeerSetting(state, cluster)
    : undefined;

const isStopped = (state: MemberState): boolean =>
  reachedHostOf(state)?.facts.process.kind === 'none' && !hasNoEtcd(state);

/** A machine with its name, no etcd and another address: perhaps its successor. */
const hasNoEtcd = ({ host }: MemberState): boolean => host !== undefined && isBare(host);

function remedyFor(state: MemberState, cluster: ClusterState): Advice {
  if (cluster.histories.length > 1) return 'Leave it until there is one history.';
  if (isStartable(state)) {
    const host = reachedHostOf(state);
    const full = host && whyQuotaKeepsOut(cluster, host);
    if (full) return text`Do not start it yet: ${full.reason}. ${full.next}`;
    if (!cluster.hasQuorum && whyRealDataMayBeUnseen(cluster))
      return 'Leave it stopped while the real data may be out of sight.';
    return cluster.hasQuorum || startsGiveQuorum(cluster)
      ? repair('Start it. It keeps its ID and data.')
      : 'Leave it stopped until intact copies make a majority. ' +
          'Beside a blank member it could make a quorum that has lost writes.';
  }
  const process = reachedHostOf(state)?.facts.process;
  if (process?.kind === 'running') {
    return process.paused
      ? `Let it run again, on ${state.host?.name}: kill -CONT ${process.pid}`
      : (settingOf(state, cluster)?.cure ??
          'If it has just started, check again in 10 s. ' +
            "Otherwise read etcd's log on that host, and restart it if it is stuck.");
  }
  // Its manager has forgotten it, and never starts it again.
  if (process?.kind === 'none' && reachedHostOf(state)?.facts.manager?.record !== undefined)
    return rejoinRemedy(state, cluster);
  if (process?.kind === 'none' && !hasNoEtcd(state)) {
    return 'Fix what keeps it from starting, and start it on its host.';
  }
  if (managerOf(cluster.observation))
    return `If its machine is up, give access to it: its volume may be empty. If not, let ${MANAGER.installer} replace it. The member follows its volume, so do not remove it.`;
  const setting = settingOf(state, cluster);
  if (setting) return setting.cure;
  const pod = podOf(state);
  if (pod?.isStatic && pod.state !== 'running')
    return {
      summary:
        'Its disk and its manifest tell more, and it can be fixed only there. That takes the host.',
      command: quorate('check', ...sshFlag(cluster, state.host?.name)),
    };
  const occupied = occupiedHostOf(state, cluster.observation);
  if (occupied && !cluster.hasQuorum)
    return `Leave it: its host ${occupied.name} holds the data of another member, and not its own.`;
  if (!cluster.hasQuorum) return 'Bring its machine back.';
  // Not as a command to paste: a machine that is only rebooting looks the same.
  const remove = changeCommand({ kind: 'remove', member: referenceTo(state, cluster) });
  // A kubelet reports through its own API server, which fails with etcd, so the pod may read Running.
  const look = quorate('check', ...sshFlag(cluster, state.host?.name));
  if (pod?.isStatic)
    return text`If its machine is up, ${look} says why. Only if that is gone for good: ${remove}`;
  return text`Bring its machine back. Only if that is gone for good: ${remove}`;
}
