import { hex } from '../../src/core/model/id.ts';
import { planAdd } from '../../src/core/plan/goals/add.ts';
import { planRejoin } from '../../src/core/plan/goals/rejoin.ts';
import { planRemove } from '../../src/core/plan/goals/remove.ts';
import { planRepair } from '../../src/core/plan/goals/repair.ts';
import { planReplace } from '../../src/core/plan/goals/replace.ts';
import type { Cluster } from './etcd/cluster.ts';
import type { Machine } from './etcd/machine.ts';
import type { Command } from './operator.ts';

/** A command, and how to tell from the model that it has done what it was asked to. */
export interface Task extends Command {
  isAchieved(): boolean;
}

export const repair = (allowDowntime: boolean): Command => ({
  words: 'repair',
  allowDowntime,
  plan: planRepair,
});

export const remove = ({ name }: Machine, id: bigint): Command => ({
  words: `member remove ${hex(id)}`,
  names: name,
  plan: (now, options) => planRemove(now, hex(id), options),
});

/** A host with etcd installed as most installers leave it: ready to found a cluster of its own. */
function newHost(cluster: Cluster, { supervisor }: Machine): Machine {
  const host = cluster.addMachine(supervisor);
  host.bootstrapWith([host], 'new');
  return host;
}

export function chooseTask(cluster: Cluster): Task {
  const { random } = cluster;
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
      words: `member rejoin ${old.name}`,
      names: old.name,
      plan: (now, options) => planRejoin(now, old.name, options),
      isAchieved: () => hasLeft() && votes(old),
    };
  }
  const host = newHost(cluster, old);
  if (kind === 'add') {
    return {
      words: `member add ${host.name}`,
      plan: (now, options) => planAdd(now, host.name, options),
      isAchieved: () => votes(host),
    };
  }
  return {
    words: `member replace ${old.name} ${host.name}`,
    names: old.name,
    plan: (now, options) => planReplace(now, old.name, host.name, options),
    isAchieved: () => isRetired() && votes(host),
  };
}
