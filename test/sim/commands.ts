import { hex } from '../../src/core/model/id.ts';
import type { Cluster } from './etcd/cluster.ts';
import type { Machine } from './etcd/machine.ts';
import type { Command } from './operator.ts';
import { isUsable } from './truth.ts';

/** A command, and how to tell from the model that it has done what it was asked to. */
export interface Task extends Command {
  isAchieved(): boolean;
}

export const repair = (allowDowntime: boolean): Command => ({
  request: { kind: 'repair' },
  allowDowntime,
});

export const remove = ({ name }: Machine, id: bigint): Command => ({
  request: { kind: 'remove', member: hex(id) },
  names: name,
});

/** With `keeps`, the operator has found out which history is the real one. */
export function recover(cluster: Cluster, keeps: boolean): Command {
  const holders = cluster.machines.filter((machine) => isUsable(cluster, machine));
  const [newest] = holders.sort((a, b) => (b.data?.commit ?? 0) - (a.data?.commit ?? 0));
  const keep = keeps ? newest?.name : undefined;
  return { request: { kind: 'recover', keep } };
}

const restore = (cluster: Cluster): Task => ({
  request: { kind: 'restore', snapshot: 'backup.db' },
  isAchieved: () => cluster.head.origin === 'restore',
});

function harden(cluster: Cluster, strict: boolean): Task {
  return {
    request: { kind: 'harden', strict },
    allowDowntime: true,
    isAchieved: () =>
      cluster.head.members.every(({ peerUrls }, _at, all) => {
        const settings = cluster.at(peerUrls)?.settings ?? {};
        const listed = settings['initial-cluster']?.split(',').length;
        return (
          settings['initial-cluster-state'] === 'existing' && listed === (strict ? 1 : all.length)
        );
      }),
  };
}

/** A host with etcd installed as most installers leave it: ready to found a cluster of its own. */
function newHost(cluster: Cluster, { supervisor }: Machine): Machine {
  const host = cluster.addMachine(supervisor);
  host.bootstrapWith([host], 'new');
  return host;
}

export function chooseTask(cluster: Cluster): Task {
  const { random } = cluster;
  if (random.chance(0.08)) return restore(cluster);
  if (random.chance(0.08)) return harden(cluster, random.chance(0.5));
  const member = random.pick(cluster.head.members);
  const old = member && cluster.at(member.peerUrls);
  const kind = random.pick(['repair', 'repair', 'remove', 'rejoin', 'add', 'replace']);
  if (!member || !old || kind === 'repair') {
    return { ...repair(random.chance(0.3)), isAchieved: () => true };
  }
  const hasLeft = (): boolean => cluster.head.members.every(({ id }) => id !== member.id);
  const isRetired = (): boolean => hasLeft() && old.pid === undefined;
  const votes = ({ peerUrl }: Machine): boolean =>
    cluster.head.members.some(({ peerUrls, learner }) => !learner && peerUrls[0] === peerUrl);
  if (kind === 'remove') return { ...remove(old, member.id), isAchieved: isRetired };
  if (kind === 'rejoin') {
    return {
      request: { kind: 'rejoin', member: old.name },
      names: old.name,
      isAchieved: () => hasLeft() && votes(old),
    };
  }
  const host = newHost(cluster, old);
  if (kind === 'add') {
    return {
      request: { kind: 'add', host: host.name },
      isAchieved: () => votes(host),
    };
  }
  return {
    request: { kind: 'replace', member: old.name, host: host.name },
    names: old.name,
    isAchieved: () => isRetired() && votes(host),
  };
}
