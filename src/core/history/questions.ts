import type { FingerprintRequest, Span } from '../model/disk.ts';
import { answersOf, type Answer, type Observation } from '../model/observation.ts';
import { unique } from '../text/words.ts';
import { copiesOf, type Copy } from './copy.ts';
import { findHistories } from './histories.ts';
import { cutOf } from './tails.ts';

/**
 * The revisions to hash a member at, so that each pair is compared at the end of the shorter. Those
 * that serve share the newest that all of them had reached, so that writes in flight cannot matter.
 */
export function revisionsToHash(answer: Answer, observation: Observation): number[] {
  if (answer.learner) return [];
  const others = answersOf(observation).filter(
    ({ clusterId, memberId, learner }) =>
      clusterId === answer.clusterId && memberId !== answer.memberId && !learner,
  );
  const serving = [answer, ...others].filter((voter) => voter.serving);
  const topOf = (voter: Answer): number =>
    Math.min(...(voter.serving ? serving : [voter]).map(({ first }) => first.revision));
  return unique(others.map((other) => Math.min(topOf(answer), topOf(other))));
}

/** Running members of one history can be compared over the wire; anything else takes the logs. */
export function needsLogs(observation: Observation): boolean {
  const { histories, blank, retired } = findHistories(observation);
  const silent = histories.some(({ copies }) => copies.some(({ answer }) => !answer));
  // A manager's survivors are never stopped, so they have to be ranked as they run.
  const stalled = histories.some(
    ({ copies }) =>
      copies.some(({ host }) => host?.facts.manager) && copies.every(({ serving }) => !serving),
  );
  return silent || stalled || histories.length > 1 || blank.length > 0 || retired.length > 0;
}

/** For each host, what to digest so that its copy can be held against every other. */
export function fingerprintRequests(observation: Observation): Map<string, FingerprintRequest> {
  const copies = copiesOf(observation);
  const requests = new Map<string, FingerprintRequest>();
  for (const copy of copies) {
    const others = copies.filter((other) => other !== copy && other.clusterId === copy.clusterId);
    if (!copy.host || others.length === 0) continue;
    requests.set(copy.host.name, toCompare(copy, others));
  }
  return requests;
}

/** What to digest of one copy, to hold it against these. */
export function toCompare(copy: Copy, others: readonly Copy[]): FingerprintRequest {
  const spans = others.flatMap((other) => commonSpans(copy, other));
  return {
    spans: [...new Map(spans.map((span) => [`${span.first}-${span.last}`, span])).values()],
    revisions: unique(others.flatMap((other) => commonRevisions(copy, other))),
  };
}

/** What each span of one log has in common with each of the other. That may be nothing. */
export const overlaps = (a: readonly Span[], b: readonly Span[]): Span[] =>
  a.flatMap((ours) =>
    b.map((theirs) => ({
      first: Math.max(ours.first, theirs.first),
      last: Math.min(ours.last, theirs.last),
    })),
  );

function commonSpans(a: Copy, b: Copy): Span[] {
  // What came before one went on without the other is compared by itself too.
  const cut = Math.min(cutOf(a, b) ?? Infinity, cutOf(b, a) ?? Infinity);
  return overlaps(a.log?.spans ?? [], b.log?.spans ?? [])
    .flatMap((span) => (cut < span.last ? [span, { ...span, last: cut }] : [span]))
    .filter(({ first, last }) => first <= last);
}

function commonRevisions({ database: a }: Copy, { database: b }: Copy): number[] {
  if (!a || !b) return [];
  const newest = Math.min(a.revision, b.revision);
  const oldest = Math.max(a.compactRevision, b.compactRevision, 1) + 1;
  // A compaction leaves the last record of each key.
  if (newest < oldest) return newest > 1 ? [newest] : [];
  return [oldest, Math.floor((oldest + newest) / 2), newest];
}
