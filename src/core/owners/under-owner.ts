// Where a controller manages membership every change is refused, so its own way is given instead.
import type { Case } from '../findings/rule.ts';
import type { FindingCode } from '../model/codes.ts';
import { hex } from '../model/id.ts';
import type { Request } from '../model/request.ts';
import { hostsOf } from '../model/url.ts';
import { refusal, type Refusal } from '../plan/plan.ts';
import {
  membersIn,
  reachedHostOf,
  type ClusterState,
  type MemberState,
} from '../state/cluster-state.ts';
import { isNodeOf } from '../state/kubernetes.ts';
import {
  CHECK,
  program,
  requestIn,
  RESTORE,
  text,
  type Instruction,
  type Text,
} from '../text/command.ts';
import type { Owner, Subject } from './owner.ts';

/** It writes the bootstrap settings, and all but kubeadm write the whole file anew at each start. */
export const isSetByOwner = (code: FindingCode, { usesKubeadm }: Owner): boolean =>
  ['unsafe-bootstrap', 'initial-cluster-stale', 'amnesia-possible'].includes(code) ||
  (code === 'force-new-cluster-set' && !usesKubeadm);

export function underOwner(
  { code, member, host, remedy }: Case,
  owner: Owner,
  cluster: ClusterState,
): Instruction {
  const subject = subjectOf(cluster, member, host);
  const own =
    code === 'member-down' && member && cluster.histories.length < 2
      ? forSilent(member, subject, owner, cluster)
      : ownersRemedy(remedy, code, subject, owner, cluster);
  return own
    ? { ...own, summary: text`${owner.name} manages membership here. ${own.summary}` }
    : remedy;
}

/** Undefined where the remedy is only advice, which holds under any owner. */
function ownersRemedy(
  remedy: Instruction,
  code: FindingCode,
  subject: Subject,
  owner: Owner,
  cluster: ClusterState,
): Instruction | undefined {
  const { summary, command } = remedy;
  const kind = requestIn(remedy)?.kind;
  if (code === 'split-brain' || code === 'data-diverged') {
    const choice = kind === 'recover' ? summary : 'Decide which side has the real data.';
    return {
      summary: text`${choice} If that side has a quorum, for each other member: ${howToRejoin(owner, cluster)} If it has none: ${owner.rebuild}`,
    };
  }
  if (cluster.histories.length > 1) return command && { summary: 'End the split first.' };
  if (kind === undefined || kind === 'defrag') return undefined;
  if (kind === 'restore')
    return {
      summary: text`${remedy.command === RESTORE ? 'Restore a backup.' : summary} ${owner.restore}`,
    };
  if (kind === 'recover') return { summary: text`${summary} ${owner.rebuild}` };
  if (code === 'member-orphaned') return owner.remove(subject);
  if (kind === 'add' || kind === 'rejoin' || kind === 'set-url') return owner.rejoin(subject);
  // A member that never started, or one of two with the same name, has no Node of its own.
  if (kind === 'remove')
    return { summary, command: program('etcdctl', 'member', 'remove', subject.id) };
  return { summary };
}

function forSilent(
  state: MemberState,
  subject: Subject,
  owner: Owner,
  cluster: ClusterState,
): Instruction | undefined {
  const process = reachedHostOf(state)?.facts.process.kind;
  if (process === 'none' && state.copy?.host) {
    // Beside a blank member, a stale one could make a quorum that has lost writes.
    const isSafe = cluster.hasQuorum || membersIn(cluster, 'data-lost').length === 0;
    return isSafe ? owner.start(subject) : { summary: 'Leave it stopped while a member is blank.' };
  }
  if (process === 'running' || !cluster.hasQuorum) return undefined;
  // Not as a command to paste: a machine that is only rebooting looks the same.
  const remove = owner.remove(subject).command;
  return { summary: text`Bring its machine back. Only if that is gone for good: ${remove}` };
}

export function refusedByOwner(owner: Owner, cluster: ClusterState, { kind }: Request): Refusal {
  const reason = `${owner.name} manages this cluster's membership, and would race any change`;
  if (kind === 'restore') return refusal(reason, owner.restore);
  if (kind === 'recover') return refusal(reason, owner.rebuild);
  if (kind === 'harden' || kind === 'undo-harden')
    return refusal(reason, 'It writes these settings itself.');
  const check = text`${CHECK} gives each fault's remedy as ${owner.name}'s own command.`;
  if (!cluster.hasQuorum) return refusal(reason, check);
  return refusal(reason, text`${check} To replace a member: ${howToRejoin(owner, cluster)}`);
}

function howToRejoin(owner: Owner, cluster: ClusterState): Text {
  const { summary, command } = owner.rejoin(subjectOf(cluster));
  return text`${summary} The command is ${command}.`;
}

function subjectOf(
  { members, kubernetes }: ClusterState,
  state?: MemberState,
  host?: string,
): Subject {
  const member = state?.member;
  const node = kubernetes?.nodes.find((one) =>
    member ? isNodeOf(one, member) : one.name === host,
  );
  const facts = state && reachedHostOf(state)?.facts;
  // k3s and RKE2 call a member by its Node's name and eight random digits.
  const byMember = member?.name.replace(/-[0-9a-f]{8}$/, '');
  const addressOf = (one: MemberState | undefined): string | undefined =>
    hostsOf(one?.member.peerUrls ?? [])[0];
  const word = (value: string | undefined, placeholder: string): string =>
    value && !value.startsWith('-') ? value : placeholder;
  return {
    id: member ? hex(member.id) : 'ID',
    node: word(node?.name ?? (byMember || facts?.hostname) ?? host, 'NODE'),
    address: word(addressOf(state) ?? node?.addresses[0], 'NODE'),
    helper: word(addressOf(members.find(({ condition }) => condition === 'healthy')), 'NODE'),
    machine: word(node?.machine?.name, 'MACHINE'),
    namespace: word(node?.machine?.namespace, 'NAMESPACE'),
  };
}
