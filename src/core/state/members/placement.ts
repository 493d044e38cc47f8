import type { Copy } from '../../history/copy.ts';
import type { History } from '../../history/histories.ts';
import type { Member } from '../../model/member.ts';
import { settingsOf, type HostObservation, type Observation } from '../../model/observation.ts';
import { advertisedPeerUrls, memberName } from '../../model/settings.ts';
import { hostsOf, isLoopback, shareEndpoint } from '../../model/url.ts';
import type { Placement } from '../cluster-state.ts';

type Link = (member: Member, host: HostObservation) => boolean;

/** Pairs members with hosts, by the strongest link first. A host holds at most one member. */
export function placeMembers(history: History, observation: Observation): Placement[] {
  const copyOf = (member: Member): Placement['copy'] => {
    // Of two hosts with one member's data, the cluster knows the one that started last by its name.
    const isKnown = ({ host }: Copy): number => Number(host && hasItsName(member, host)) || 0;
    const own = history.copies
      .filter(({ memberId }) => memberId === member.id)
      .toSorted((a, b) => isKnown(b) - isKnown(a));
    return own.find(({ answer }) => answer) ?? own.find(({ running }) => running) ?? own[0];
  };
  const holdsItsCopy: Link = (member, host) =>
    copyOf(member)?.host === host ||
    (host.kind === 'pod' &&
      observation.clients.some(
        ({ host: at, result }) => at === host.name && result === copyOf(member)?.answer,
      )) ||
    (host.kind === 'reached' && host.disk.kind === 'corrupt' && host.disk.memberId === member.id);

  const hostOf = new Map<Member, HostObservation>();
  for (const isLinked of [holdsItsCopy, isConfiguredAs, hasItsName, ownsItsAddress]) {
    for (const member of history.members.filter((one) => !hostOf.has(one))) {
      const taken = [...hostOf.values()];
      const [host, ...more] = observation.hosts.filter(
        (one) => !taken.includes(one) && isLinked(member, one),
      );
      if (host && more.length === 0) hostOf.set(member, host);
    }
  }
  return history.members.map((member) => ({
    member,
    host: hostOf.get(member),
    copy: copyOf(member),
  }));
}

/** The host that is set up for a member, where another member's data has been put in its place. */
export function occupiedHostOf(
  { member, host, copy }: Placement,
  { hosts }: Observation,
): HostObservation | undefined {
  if (host || copy) return undefined;
  const [own, ...more] = hosts.filter((one) => isConfiguredAs(member, one));
  return own?.kind === 'reached' && more.length === 0 ? own : undefined;
}

const isConfiguredAs: Link = (member, host) => {
  const settings = settingsOf(host);
  return settings !== undefined && shareEndpoint(advertisedPeerUrls(settings), member.peerUrls);
};

const hasItsName: Link = (member, host) => {
  const settings = settingsOf(host);
  return member.name === (settings ? memberName(settings) : host.name);
};

/** Every machine has loopback, so that says nothing here. */
const ownsItsAddress: Link = (member, host) =>
  hostsOf(member.peerUrls).some((address) => !isLoopback(address) && ownsAddress(host, address));

export function ownsAddress(host: HostObservation, address: string): boolean {
  if (host.address === address || host.name === address) return true;
  if (host.kind !== 'reached') return false;
  const { addresses, hostname } = host.facts;
  return isLoopback(address) || addresses.includes(address) || hostname.toLowerCase() === address;
}
