import { copiesOf, type Copy } from '../../history/copy.ts';
import { hex, parseId } from '../../model/id.ts';
import { InputError } from '../../model/input-error.ts';
import { whyUnreached, type HostObservation, type ReachedHost } from '../../model/observation.ts';
import { isRecovery, type Request } from '../../model/request.ts';
import type { ClusterState, Placement } from '../../state/cluster-state.ts';
import { isBare } from '../../state/members/orphan.ts';
import { occupiedHostOf, placeMembers } from '../../state/members/placement.ts';
import { changeCommand, text, type Command } from '../../text/command.ts';
import { listed, unique } from '../../text/words.ts';
import { hostNameFor } from '../find-member.ts';
import { isControllable } from '../moves/supervise.ts';
import { refusal, type Refusal } from '../plan.ts';

/** What the operator has declared gone with --gone. */
export interface Gone {
  readonly names: readonly string[];
  /** The same request, with these given up as well. */
  commandWith(more: readonly string[]): Command;
  hasHost(host: HostObservation | undefined): boolean;
  hasMember(placement: Placement): boolean;
}

export const everyPlacement = ({ histories, observation }: ClusterState): Placement[] =>
  histories.flatMap((history) => placeMembers(history, observation));

export function resolveGone(
  cluster: ClusterState,
  { request, gone: names }: { request: Request; gone: readonly string[] },
): Gone {
  const { hosts } = cluster.observation;
  const placements = everyPlacement(cluster);
  const matches = (name: string, { member, host }: Placement): boolean =>
    member.id === parseId(name) || (name !== '' && [member.name, host?.name].includes(name));
  const goneHosts = new Set<HostObservation | undefined>();
  const goneIds = new Set<bigint>();
  for (const name of names) {
    const host = hosts.find((one) => one.name === hostNameFor(cluster, name));
    const members = placements.filter((one) => (host ? one.host === host : matches(name, one)));
    if (!host && members.length === 0) {
      const known = unique([...hosts.map((one) => one.name), ...placements.map(nameOf)]);
      throw new InputError(
        `--gone names no host or member: ${JSON.stringify(name)}`,
        `There are ${listed(known)}.`,
      );
    }
    const ids = unique(members.map(({ member }) => member.id));
    if (!host && ids.length > 1)
      throw new InputError(`${name} names ${listed(ids.map(hex))}`, 'Give --gone the ID.');
    for (const one of [host, ...members.map((placed) => placed.host)]) if (one) goneHosts.add(one);
    for (const id of ids) goneIds.add(id);
  }
  return {
    names: unique(names),
    commandWith: (more) =>
      changeCommand(isRecovery(request) ? { ...request, gone: [...names, ...more] } : request),
    hasHost: (host) => goneHosts.has(host),
    hasMember: ({ member, host }) => goneHosts.has(host) || goneIds.has(member.id),
  };
}

const nameOf = ({ member, host }: Placement): string =>
  host?.name ?? (member.name || hex(member.id));

export const canBeFenced = (host: HostObservation | undefined): host is ReachedHost =>
  host?.kind === 'reached' && isControllable(host);

function whyUnaccounted(host: HostObservation | undefined): string | undefined {
  if (!host) return 'its host is not known';
  if (host.kind !== 'reached') return `it cannot be reached (${whyUnreached(host)})`;
  if (host.facts.volume?.mounted === false) return `${host.facts.volume.path} is not mounted`;
  if (host.disk.kind === 'unreadable') return `its disk cannot be read (${host.disk.reason})`;
  return isBare(host) || isControllable(host) ? undefined : 'quorate has no way to stop etcd there';
}

/**
 * A voter that is out of sight may be serving, or may hold the newest writes. `staying` are the
 * copies that are seen to work and will not be stopped.
 */
export function whyNotAllAccountedFor(
  cluster: ClusterState,
  gone: Gone,
  staying: readonly Copy[] = [],
): Refusal | undefined {
  const { hosts } = cluster.observation;
  if (!hosts.some(({ kind }) => kind === 'reached'))
    return refusal(
      "this works on the members' hosts, and none can be reached",
      'Give access with --ssh or quorate.yaml.',
    );
  const isStaying = ({ clusterId, memberId, host }: Copy): boolean =>
    staying.some((c) => c.clusterId === clusterId && c.memberId === memberId && c.host === host);
  const loose = copiesOf(cluster.observation).find(
    (copy) => copy.serving && !canBeFenced(copy.host) && !isStaying(copy),
  );
  if (loose)
    return refusal(
      `${loose.label} is serving clients, and quorate cannot stop it`,
      'Give access to its host, with a way to stop and start etcd, or stop it there by hand.',
    );

  const placements = everyPlacement(cluster);
  const missing = new Map<string, string | undefined>();
  for (const placement of placements) {
    const { member, host, copy } = placement;
    // A voter that never started is no quorum by itself, and all the others are accounted for.
    const isHarmless = member.learner || (member.name === '' && !host);
    if (isHarmless || gone.hasMember(placement) || (copy && isStaying(copy))) continue;
    // That host is accounted for with the member whose data it holds, and --gone would give up that data.
    if (occupiedHostOf(placement, cluster.observation)) continue;
    missing.set(nameOf(placement), whyUnaccounted(host));
  }
  // With no list to go by, any host may hold a voter.
  for (const host of staying.length > 0 ? [] : hosts) {
    if (!gone.hasHost(host) && !placements.some((one) => one.host === host))
      missing.set(host.name, whyUnaccounted(host));
  }
  const open = [...missing]
    .filter(([, why]) => why !== undefined)
    .toSorted(([a], [b]) => (a < b ? -1 : 1));
  if (open.length === 0) return undefined;
  const names = open.map(([name]) => name);
  return refusal(
    `${listed(names)} may still be serving, or hold newer writes`,
    text`Fix that if you can. Only if you are sure that etcd is not running there, and you give up the data there, run ${gone.commandWith(names)}.`,
    open.map(([name, why]) => `${name}: ${why}`),
  );
}
