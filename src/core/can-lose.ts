import { unfinishedWork } from './model/observation.ts';
import { standingOf } from './plan/cluster-calls.ts';
import { afterStop } from './plan/guards/margin.ts';
import { describeTally, shortfall } from './plan/guards/quorum.ts';
import { ownsAddress } from './situation/placement.ts';
import { hostsOf, isLoopback } from './model/url.ts';
import type { Situation } from './situation/situation.ts';

export interface Gate {
  readonly cluster: string;
  readonly safe: boolean;
  readonly reason: string;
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
  const [open] = unfinishedWork(observation);
  if (open) return gate(false, `"quorate ${open.command}" has not finished`);
  const after = held.map(standingOf).reduce(afterStop, situation.tally);
  return gate(shortfall(after) === undefined, `without ${name}, ${describeTally(after)}`);
}
