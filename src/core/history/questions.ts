import type { FingerprintRequest, Span } from '../model/disk.ts';
import { answersOf } from '../model/observation.ts';
import type { Answer, Observation } from '../model/observation.ts';
import { unique } from '../model/words.ts';
import { copiesOf } from './copy.ts';
import type { Copy } from './copy.ts';
import { traceLineage } from './histories.ts';

/**
 * The revisions to hash a member at: the newest that all in its cluster had reached, so that
 * writes in flight cannot matter, and the same among those that serve, past any that lags.
 */
export function revisionsToHash(answer: Answer, observation: Observation): number[] {
  const voters = answersOf(observation).filter(
    ({ clusterId, learner }) => clusterId === answer.clusterId && !learner,
  );
  if (answer.learner || unique(voters.map(({ memberId }) => memberId)).length < 2) return [];
  const lowest = (answers: Answer[]): number => Math.min(...answers.map((a) => a.first.revision));
  const serving = voters.filter((voter) => voter.serving);
  return unique([lowest(voters), ...(answer.serving ? [lowest(serving)] : [])]);
}

/** Running members of one history can be compared over the wire; anything else takes the logs. */
export function needsLogs(observation: Observation): boolean {
  const { histories, blank, retired } = traceLineage(observation);
  const silent = histories.some(({ copies }) => copies.some(({ answer }) => !answer));
  return silent || histories.length > 1 || blank.length > 0 || retired.length > 0;
}

/** For each host, what to digest so that its copy can be held against every other. */
export function fingerprintRequests(observation: Observation): Map<string, FingerprintRequest> {
  const copies = copiesOf(observation);
  const requests = new Map<string, FingerprintRequest>();
  for (const copy of copies) {
    const others = copies.filter((other) => other !== copy && other.clusterId === copy.clusterId);
    if (!copy.host || others.length === 0) continue;
    const spans = others.flatMap((other) => commonSpans(copy, other));
    requests.set(copy.host.name, {
      spans: [...new Map(spans.map((span) => [`${span.first}-${span.last}`, span])).values()],
      revisions: unique(others.flatMap((other) => commonRevisions(copy, other))),
    });
  }
  return requests;
}

function commonSpans(a: Copy, b: Copy): Span[] {
  return (a.log?.spans ?? [])
    .flatMap((ours) =>
      (b.log?.spans ?? []).map((theirs) => ({
        first: Math.max(ours.first, theirs.first),
        last: Math.min(ours.last, theirs.last),
      })),
    )
    .filter(({ first, last }) => first <= last);
}

function commonRevisions({ database: a }: Copy, { database: b }: Copy): number[] {
  if (!a || !b) return [];
  const newest = Math.min(a.revision, b.revision);
  const oldest = Math.max(a.compactRevision, b.compactRevision, 1) + 1;
  return newest < oldest ? [] : [oldest, Math.floor((oldest + newest) / 2), newest];
}
