import { hex, parseId } from '../model/id.ts';
import { InputError } from '../model/input-error.ts';
import { whyUnreached, type ReachedHost } from '../model/observation.ts';
import { labelOf, type ClusterState, type MemberState } from '../state/cluster-state.ts';
import { listed } from '../text/words.ts';

/** By hex ID, name or host. Undefined if it matches none; matching two is an error. */
export function matchMember(cluster: ClusterState, reference: string): MemberState | undefined {
  const id = parseId(reference);
  const hostName = hostNameFor(cluster, reference);
  const matches = cluster.members.filter(
    ({ member, host }) =>
      member.id === id ||
      (reference !== '' && (member.name === reference || host?.name === hostName)),
  );
  if (matches.length < 2) return matches[0];
  const choices = matches.map(({ member, up }) => `${hex(member.id)} (${up ? 'up' : 'silent'})`);
  throw new InputError(
    `${reference} names ${matches.length} members: ${listed(choices)}`,
    'Give the ID.',
  );
}

export function noSuchMember({ members }: ClusterState, reference: string): InputError {
  const known = members.map((state) => `${labelOf(state)} (${hex(state.member.id)})`);
  return new InputError(
    `no member has the ID, name or host ${JSON.stringify(reference)}`,
    `The members are ${listed(known)}.`,
  );
}

export function findMember(cluster: ClusterState, reference: string): MemberState {
  const state = matchMember(cluster, reference);
  if (!state) throw noSuchMember(cluster, reference);
  return state;
}

export function findHost({ observation }: ClusterState, name: string): ReachedHost {
  const host = observation.hosts.find((one) => one.name === name);
  if (host?.kind === 'reached') return host;
  if (host)
    throw new InputError(
      `${name} cannot be reached: ${whyUnreached(host)}`,
      'Fix the way to it, and run this again.',
    );
  throw new InputError(
    `there is no host ${JSON.stringify(name)}`,
    'List it in quorate.yaml, or reach the cluster with --ssh or --exec.',
  );
}

/** A host that was given by its address goes by its own name, and still answers to the address. */
export function hostNameFor({ observation: { hosts } }: ClusterState, word: string): string {
  const [only, ...more] = hosts.filter(({ name, address }) => [name, address].includes(word));
  return only && more.length === 0 ? only.name : word;
}
