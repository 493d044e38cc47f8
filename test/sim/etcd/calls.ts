import type { Member } from '../../../src/core/model/member.ts';
import { idFrom } from './boot.ts';
import type { Cluster } from './cluster.ts';
import { isChange, isMajority, slotAt, votersOf } from './log.ts';
import type { Change } from './log.ts';
import { isLearner, membersOf } from './machine.ts';
import type { Node } from './machine.ts';
import { propose, transfer } from './raft.ts';

export type Call =
  | { readonly kind: 'add'; readonly peerUrl: string; readonly learner: boolean }
  | { readonly kind: 'remove' | 'promote' | 'move-leader'; readonly id: bigint };

/** "ok", "timeout" (it may yet happen), or etcd's error without its prefix. */
export type Reply = string;

export const WINDOW_MS = 5000;
export const UNHEALTHY = 'unhealthy cluster';
const TOO_FEW = 're-configuration failed due to not enough started members';

/** A membership call, as the node that takes it answers. */
export function call(cluster: Cluster, node: Node, request: Call): Reply {
  if (!node.ready || node.machine.frozen) return 'timeout';
  if (isLearner(node)) return 'rpc not supported for learner';
  if (request.kind === 'move-leader') return moveLeader(cluster, node, request.id);
  if (request.kind === 'add') {
    const { peerUrl, learner } = request;
    const id = idFrom(`${peerUrl} ${Math.floor(cluster.clock.nowMs / 1000)}`);
    const member = { id, name: '', peerUrls: [peerUrl], clientUrls: [], learner };
    return whyNotAdd(cluster, node, learner) ?? commit(cluster, node, { kind: 'add', member });
  }
  const { kind, id } = request;
  const refusal = kind === 'remove' ? whyNotRemove(cluster, node, id) : whyNotPromote(node, id);
  return refusal ?? commit(cluster, node, { kind, id });
}

const votersAt = (node: Node): Member[] => votersOf({ members: membersOf(node) });

/** "Started" means only that a member has a name. */
const started = (members: readonly Member[]): number => members.filter(({ name }) => name).length;

function longConnected(cluster: Cluster, node: Node): number {
  return votersAt(node).filter((member) => {
    const peer = cluster.peerOf(node, member);
    const sinceMs = peer ? Math.max(peer.sinceMs, node.sinceMs) : Infinity;
    return member.id === node.data.memberId || sinceMs + WINDOW_MS <= cluster.clock.nowMs;
  }).length;
}

function whyNotAdd(cluster: Cluster, node: Node, learner: boolean): Reply | undefined {
  const voters = votersAt(node);
  if (!learner && voters.length > 1 && !isMajority(started(voters), voters.length + 1)) {
    return TOO_FEW;
  }
  const connected = longConnected(cluster, node);
  const isLenient = /^3\.5\.3\d/.test(cluster.version);
  const isEnough = isLenient && isMajority(connected, voters.length + 1);
  return connected === voters.length || isEnough ? undefined : UNHEALTHY;
}

function whyNotRemove(cluster: Cluster, node: Node, id: bigint): Reply | undefined {
  const target = membersOf(node).find((member) => member.id === id);
  if (target?.learner) return undefined;
  const voters = votersAt(node);
  const staying = voters.filter((member) => member !== target);
  if (!isMajority(started(staying), staying.length)) return TOO_FEW;
  const isLive = id === node.data.memberId || (target && cluster.peerOf(node, target));
  if (!isLive) return undefined;
  return isMajority(longConnected(cluster, node) - 1, voters.length - 1) ? undefined : UNHEALTHY;
}

function whyNotPromote(node: Node, id: bigint): Reply | undefined {
  const { leader } = node;
  if (!leader) return 'timeout';
  const voters = votersAt(leader);
  if (!isMajority(started(voters) + 1, voters.length + 1)) return TOO_FEW;
  const target = membersOf(leader).find((member) => member.id === id);
  if (!target) return 'member not found';
  if (!target.learner) return 'can only promote a learner member';
  const isInSync = (leader.match?.get(id) ?? 0) >= 0.9 * leader.data.log.length;
  return isInSync ? undefined : 'can only promote a learner member which is in sync with leader';
}

/** Without a quorum the entry stays in the leader's log, and commits if that log wins. */
function commit(cluster: Cluster, { leader }: Node, change: Change): Reply {
  if (!leader) return 'timeout';
  const { data } = leader;
  // Raft drops a change, silently, while another is pending.
  if (data.log.slice(data.commit).some(({ entry }) => isChange(entry.payload))) return 'timeout';
  const slot = propose(cluster, leader, change);
  cluster.settle();
  const isCommitted = data.commit >= slot.index && slotAt(data, slot.index) === slot;
  return isCommitted ? (slot.rejection ?? 'ok') : 'timeout';
}

function moveLeader(cluster: Cluster, node: Node, id: bigint): Reply {
  if (!node.match) return 'not leader';
  if (id === node.data.memberId) return 'ok';
  const target = votersAt(node).find((member) => member.id === id);
  if (!target) return 'bad leader transferee';
  const heir = cluster.peerOf(node, target);
  if (!heir?.inQuorum) return 'timeout';
  transfer(cluster, node, heir);
  cluster.settle();
  return 'ok';
}
