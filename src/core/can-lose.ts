import { unfinishedWork } from './model/observation.ts';
import type { HostObservation } from './model/observation.ts';
import { standingOf } from './plan/cluster-calls.ts';
import { afterStop } from './plan/guards/margin.ts';
import { describeTally, shortfall } from './plan/guards/quorum.ts';
import { quarantinedHosts } from './situation/manager.ts';
import { ownsAddress } from './situation/placement.ts';
import { hostsOf, isLoopback } from './model/url.ts';
import { whyCutApart } from './plan/guards/links.ts';
import type { Situation } from './situation/situation.ts';

export interface Gate {
  readonly cluster: string;
  readonly safe: boolean;
  readonly reason: string;
}

/** The gate of each cluster that has a place on the host, which each may know by another name. */
export function gatesOn(situations: readonly Situation[], name: string): Gate[] {
  const aliases = situations
    .flatMap(({ observation }) => observation.hosts)
    .filter((host) => host.name === name)
    .flatMap((host) => (host.kind === 'reached' ? host.facts.machine : (host.address ?? [])));
  const isAlias = (host: HostObservation): boolean =>
    aliases.includes(host.kind === 'reached' ? host.facts.machine : (host.address ?? ''));
  return situations.flatMap((situation) => {
    const [same, ...more] = situation.observation.hosts.filter(isAlias);
    const byAlias = same && more.length === 0 ? canLose(situation, same.name) : undefined;
    return canLose(situation, name) ?? byAlias ?? [];
  });
}

/** Whether a cluster keeps its quorum without a host. Undefined if it has no place on that host. */
export function canLose(situation: Situation, name: string): Gate | undefined {
  const { observation, members, histories } = situation;
  const hosts = observation.hosts.filter(
    (host) => host.name === name || (!isLoopback(name) && ownsAddress(host, name)),
  );
  const held = members.filter(
    ({ member, host }) =>
      (host && hosts.includes(host)) ||
      member.name === name ||
      hostsOf(member.peerUrls).includes(name),
  );
  if (hosts.length === 0 && held.length === 0) return undefined;
  const gate = (safe: boolean, reason: string): Gate => ({
    cluster: observation.name,
    safe,
    reason,
  });
  if (histories.length > 1) return gate(false, 'there is more than one history');
  if (quarantinedHosts(observation).length > 0) return gate(false, 'it is in quarantine');
  const [open] = unfinishedWork(observation);
  if (open) return gate(false, `"quorate ${open.command}" has not finished`);
  const after = held.map(standingOf).reduce(afterStop, situation.tally);
  const numbers = `without ${name}, ${describeTally(after)}`;
  if (shortfall(after)) return gate(false, numbers);
  const cut = whyCutApart(situation, held, after);
  return cut ? gate(false, `${numbers}, but ${cut}`) : gate(true, numbers);
}
