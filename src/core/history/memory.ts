import { reachedHosts } from '../model/observation.ts';
import type { Memory } from '../model/watched.ts';
import type { Situation } from '../situation/situation.ts';
import type { History } from './histories.ts';

/** Only a revision read after a linearizable read is sure to cover every acknowledged write. */
export function servedRevision({ copies }: History): number | undefined {
  const revisions = copies.flatMap(({ answer }) =>
    answer?.serving ? answer.later.map(({ revision }) => revision) : [],
  );
  return revisions.length > 0 ? Math.max(...revisions) : undefined;
}

/** An empty cluster under the old ID overtakes the old revision in time, so once seen, it stays out. */
function mayContinue(history: History, memory: Memory): boolean {
  if (history.clusterId !== memory.clusterId) return false;
  if (memory.replacedBy?.clusterId === memory.clusterId) return false;
  return (servedRevision(history) ?? Infinity) >= memory.revision;
}

/** The memory, unless `recover` or `restore` has since put a new cluster in that one's place. */
function standingMemory({ observation, histories }: Situation): Memory | undefined {
  const memory = observation.watched?.memory;
  if (!memory) return undefined;
  const isSuperseded =
    reachedHosts(observation).some(({ journal }) =>
      journal.superseded.includes(memory.clusterId),
    ) && histories.every(({ clusterId }) => clusterId !== memory.clusterId);
  return isSuperseded ? undefined : memory;
}

/** What to hold the next observation against. */
export function remember(situation: Situation): Memory | undefined {
  const { histories, observation } = situation;
  const memory = standingMemory(situation);
  const serving = histories.flatMap((history) => {
    const revision = servedRevision(history);
    const { clusterId } = history;
    return revision === undefined ? [] : [{ clusterId, revision, atMs: observation.atMs }];
  });
  if (serving.length === 0) return memory;
  if (!memory || histories.some((history) => mayContinue(history, memory)))
    return histories.length === 1 ? serving[0] : memory;
  if (memory.replacedBy?.clusterId === memory.clusterId) return memory;
  const underOldId = serving.find(({ clusterId }) => clusterId === memory.clusterId);
  return { ...memory, replacedBy: underOldId ?? memory.replacedBy ?? serving[0] };
}

/** The one history that is neither a proven impostor nor at odds with the memory, if there is one. */
export function realHistory(situation: Situation): History | undefined {
  const memory = standingMemory(situation);
  const [only, ...more] = situation.histories.filter(
    (history) => !history.impostor && (!memory || mayContinue(history, memory)),
  );
  return more.length === 0 ? only : undefined;
}
