import type { Member } from '../../src/core/model/member.ts';
import type { Cluster } from './etcd/cluster.ts';
import { lastOf, stateOf } from './etcd/log.ts';
import { isServing } from './etcd/machine.ts';
import type { Machine } from './etcd/machine.ts';

/** What was really so on one machine, at one instant. */
export interface MachineTruth {
  readonly hasShell: boolean;
  readonly hasPorts: boolean;
  readonly mounted: boolean;
  readonly running: boolean;
  readonly armed: boolean;
  readonly forced: boolean;
  /** The member of the real history whose data it holds, undamaged. */
  readonly holds: bigint | undefined;
  /** The member that it runs as, with or without that member's data. */
  readonly runsAs: bigint | undefined;
  /** Set up to run etcd, on a disk that remembers nothing. */
  readonly blank: boolean;
  /** Neither a configuration nor data is left. */
  readonly gone: boolean;
  /** It answers the real leader, which has a quorum. */
  readonly votes: boolean;
  readonly caughtUp: boolean;
  readonly leads: boolean;
  /** It serves clients from another history. */
  readonly rival: boolean;
}

export interface Truth {
  /** The newest list that any witness within quorate's reach holds. */
  readonly members: readonly Member[];
  readonly machines: ReadonlyMap<Machine, MachineTruth>;
}

/** Every history here has a client's write near its start, so a log without one has no memory. */
export const holdsRealData = (cluster: Cluster, { data, corrupt }: Machine): boolean =>
  data !== undefined && !corrupt && cluster.isReal(lastOf(data)) && lastOf(data).store.keys !== 0n;

/** A copy that knows of its own removal is only ever used by hand, through `restore`. */
export function isUsable(cluster: Cluster, machine: Machine): boolean {
  const { data } = machine;
  if (!data || !holdsRealData(cluster, machine)) return false;
  return stateOf(data).members.some(({ id }) => id === data.memberId);
}

export function truthOf(cluster: Cluster): Truth {
  const machines = new Map<Machine, MachineTruth>();
  let newest = { index: 0, members: cluster.head.members };
  for (const machine of cluster.machines) {
    const { data, node, settings, hasShell, hasPorts } = machine;
    const isIntact = holdsRealData(cluster, machine);
    const isWitness = node ? hasPorts : hasShell && machine.mounted;
    if (data && isIntact && isWitness && data.commit > newest.index) newest = stateOf(data);
    const isReal = node !== undefined && cluster.isReal(lastOf(node.data));
    const votes = isReal && !machine.frozen && node.leader?.inQuorum === true;
    const remembers = data !== undefined && (lastOf(data).store.keys !== 0n || node?.ready);
    machines.set(machine, {
      hasShell,
      hasPorts,
      mounted: machine.mounted,
      running: machine.pid !== undefined,
      armed: machine.armed,
      forced: settings?.['force-new-cluster'] === 'true',
      holds: isIntact ? data?.memberId : undefined,
      runsAs: node?.data.memberId,
      blank: settings !== undefined && !machine.corrupt && !remembers,
      gone: settings === undefined && data === undefined,
      votes,
      caughtUp: isReal && isServing(node),
      leads: votes && node.match !== undefined,
      rival: !isReal && isServing(node),
    });
  }
  return { members: newest.members, machines };
}
