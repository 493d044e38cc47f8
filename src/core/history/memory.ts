import type { Observation } from '../model/observation.ts';
import type { Memory, HistorySummary } from '../model/past.ts';
import { servedRevision, summarize } from './continuity.ts';
import type { History } from './histories.ts';
import { BUMPED, chosenAtMs, signsAgainst, type Sign } from './signs.ts';

/** The part of a ClusterState that the past is held against. */
interface Observed {
  readonly observation: Observation;
  readonly histories: readonly History[];
}

export interface Replacement {
  readonly by: HistorySummary;
  readonly signs: readonly [Sign, ...Sign[]];
}

export const servingSummaries = ({ histories, observation }: Observed): HistorySummary[] =>
  histories
    .filter((history) => servedRevision(history) !== undefined)
    .map((history) => summarize(history, observation));

/** Set when something serves, and no copy that can be seen may be the data that was here before. */
export function replacementIn({ observation, histories }: Observed): Replacement | undefined {
  const judged = histories.map((history) => ({
    history,
    signs: signsAgainst(history, observation, histories),
  }));
  if (judged.some(({ signs }) => signs.length === 0)) return undefined;
  const serving = judged.filter(({ history }) => servedRevision(history) !== undefined);
  // One under the old ID is the one that could later pass for the old.
  const worst =
    serving.find(({ history, signs }) => signs.some((s) => s.clusterId === history.clusterId)) ??
    serving[0];
  const [sign, ...more] = worst?.signs ?? [];
  return worst && sign && { by: summarize(worst.history, observation), signs: [sign, ...more] };
}

/** What to hold the next observation against, given what this one was held against. */
export function remember(seen: Observed, memory: Memory | undefined): Memory | undefined {
  const { observation, histories } = seen;
  const chosen = chosenAtMs(observation, histories) || undefined;
  const replacement = replacementIn(seen);
  if (replacement) {
    const { by, signs } = replacement;
    const own = signs.find((sign) => sign.kind === 'memory' && sign.memory === memory);
    const { atMs, clusterId = by.clusterId, revision = 0 } = own ?? newestOf(signs);
    // What the hosts show may not last, so the verdict is kept.
    const before = own && memory ? memory : { clusterId, revision, atMs, members: by.members };
    const first = own && memory?.replacedBy;
    const isKept = first && (first.clusterId === by.clusterId || first.clusterId === clusterId);
    return { ...before, chosenAtMs: chosen, replacedBy: isKept ? first : by };
  }
  const [summary] = servingSummaries(seen);
  if (!summary || histories.length > 1) return memory;
  // A look with less access, or at a log whose start is gone, forgets nothing.
  const isContinued =
    memory?.clusterId === summary.clusterId &&
    summary.revision - memory.revision < BUMPED &&
    !memory.replacedBy &&
    memory.atMs >= (chosen ?? 0);
  const kept = isContinued ? memory : undefined;
  return {
    ...summary,
    members: summary.members?.map((member) => ({
      ...member,
      seat: member.seat ?? kept?.members?.find(({ name }) => name === member.name)?.seat,
    })),
    founding: summary.founding ?? kept?.founding,
    sample: summary.sample ?? kept?.sample,
    hash: summary.hash ?? kept?.hash,
    chosenAtMs: chosen,
  };
}

const newestOf = (signs: Replacement['signs']): Sign =>
  signs.reduce((newest, sign) => (sign.atMs > newest.atMs ? sign : newest));

/** The one history that is neither a proven impostor nor at odds with the past, if there is one. */
export function realHistory({ observation, histories }: Observed): History | undefined {
  const [only, ...more] = histories.filter(
    (history) => !history.impostor && signsAgainst(history, observation, histories).length === 0,
  );
  return more.length === 0 ? only : undefined;
}
