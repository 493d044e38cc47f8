import type { Cluster } from './cluster.ts';
import { append, isMajority, lastOf, slotAt, stateOf, votersOf } from './log.ts';
import type { Data, Payload, Slot } from './log.ts';
import { membersOf } from './machine.ts';
import type { Node } from './machine.ts';

const REMOVED = 'the member has been permanently removed from the cluster';

/** A member exits once it applies its own removal, or calls a peer that has. */
export function evictRemoved(cluster: Cluster): void {
  for (const node of cluster.nodes) {
    const { memberId, clusterId } = node.data;
    const hasRemoved = (other: Node | undefined): boolean =>
      other?.data.clusterId === clusterId &&
      stateOf(other.data).removedIds.includes(memberId) &&
      cluster.connects(node.machine, other.machine);
    const isOut =
      hasRemoved(node) ||
      membersOf(node).some(({ peerUrls }) => hasRemoved(cluster.at(peerUrls)?.node));
    if (isOut) cluster.exit(node.machine, REMOVED);
  }
}

export function propose(cluster: Cluster, leader: Node, payload: Payload): Slot {
  const requestId = payload.kind === 'noop' ? 0 : cluster.nextNumber();
  return append(leader.data, { term: leader.data.term, requestId, payload });
}

/** One exchange between a leader and all that it reaches. Says whether another is due. */
export function lead(cluster: Cluster, leader: Node): boolean {
  const { data } = leader;
  const state = stateOf(data);
  const flock = [leader];
  leader.leader = leader;
  for (const member of state.members) {
    const node = cluster.peerOf(leader, member);
    if (!node || (node.match && node.data.term === data.term)) continue;
    if (node.data.term > data.term) {
      data.term = node.data.term;
      leader.match = leader.leaderId = undefined;
      return true;
    }
    if (replicate(cluster, leader, node)) flock.push(node);
  }
  const voters = votersOf(state);
  const present = voters.filter(({ id }) => flock.some((node) => node.data.memberId === id));
  const hasQuorum = isMajority(present.length, voters.length);
  const commits = hasQuorum && data.commit < data.log.length;
  if (commits) cluster.commit(leader);

  let announces = false;
  for (const node of flock) {
    const isStuck = node.machine.slow && node !== leader;
    if (!isStuck) node.data.commit = Math.max(node.data.commit, data.commit);
    node.inQuorum = hasQuorum && node.data.commit === data.commit;
    if (hasQuorum && !node.ready) announces = announce(cluster, leader, node) || announces;
  }
  return commits || announces;
}

function announce(cluster: Cluster, leader: Node, node: Node): boolean {
  const { announcement, data, machine } = node;
  if (announcement && slotAt(data, announcement.index).entry.requestId === announcement.requestId) {
    node.ready = data.commit >= announcement.index;
    return false;
  }
  const { name, clientUrl: url } = machine;
  const slot = propose(cluster, leader, { kind: 'publish', id: data.memberId, name, url });
  node.announcement = { index: slot.index, requestId: slot.entry.requestId };
  return true;
}

/** Says whether the follower now has the leader's log. */
function replicate(cluster: Cluster, leader: Node, node: Node): boolean {
  const [ours, theirs] = [leader.data, node.data];
  const promised = Math.min(leader.match?.get(theirs.memberId) ?? 0, ours.commit);
  theirs.term = ours.term;
  if (promised > theirs.log.length) {
    const words = `tocommit(${promised}) is out of range [lastIndex(${theirs.log.length})]`;
    cluster.exit(node.machine, words);
    return false;
  }
  node.match = undefined;
  node.leaderId = ours.memberId;
  node.leader = leader;
  if (lastOf(theirs) !== lastOf(ours)) {
    // Raft takes an equal term at one index as proof of an equal log up to there.
    let agreed = Math.min(ours.log.length, theirs.log.length);
    while (slotAt(ours, agreed).entry.term !== slotAt(theirs, agreed).entry.term) agreed--;
    // It follows, and keeps its own data.
    if (agreed < theirs.commit) return false;
    if (slotAt(ours, agreed).digest !== slotAt(theirs, agreed).digest) cluster.ruin ??= 'spliced';
    const isKnown = stateOf(ours).members.some(({ id, name }) => id === theirs.memberId && name);
    if (isKnown && lastOf(theirs).store.keys === 0n && lastOf(ours).store.keys !== 0n) {
      cluster.events.add('etcd: amnesiac let in');
    }
    theirs.log = ours.log.slice();
  }
  leader.match?.set(theirs.memberId, ours.log.length);
  return true;
}

function isAsFresh(candidate: Data, voter: Data): boolean {
  const [ours, theirs] = [lastOf(candidate), lastOf(voter)];
  return (ours.entry.term - theirs.entry.term || ours.index - theirs.index) >= 0;
}

/** One that hears a leader ignores the call; a blank one votes for anybody. */
export function campaign(cluster: Cluster, candidate: Node): boolean {
  const { data } = candidate;
  const voters = votersOf(stateOf(data));
  if (candidate.leaderId !== undefined || !voters.some(({ id }) => id === data.memberId)) {
    return false;
  }
  const peers = voters.flatMap((member) => cluster.peerOf(candidate, member) ?? []);
  const backers = peers.filter((peer) => peer.leaderId === undefined && isAsFresh(data, peer.data));
  if (!isMajority(backers.length + 1, voters.length)) return false;
  crown(cluster, candidate, Math.max(data.term, ...peers.map((peer) => peer.data.term)) + 1);
  for (const backer of backers) backer.leaderId = data.memberId;
  return true;
}

/** A new leader knows nothing of what the others hold, which is what lets a blank one in. */
function crown(cluster: Cluster, node: Node, term: number): void {
  node.data.term = term;
  node.leaderId = node.data.memberId;
  node.match = new Map();
  propose(cluster, node, { kind: 'noop' });
  cluster.trace?.(`${node.machine.name} leads in term ${term}`);
}

export function transfer(cluster: Cluster, leader: Node, heir: Node): void {
  leader.match = undefined;
  leader.leaderId = heir.data.memberId;
  crown(cluster, heir, leader.data.term + 1);
}
