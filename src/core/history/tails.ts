// A WAL records a commit only with its next write, so after a power cut the last acknowledged
// writes look uncommitted. These are the ways in which the other members go on without them.
import type { Log } from '../model/disk.ts';
import type { Evidence } from '../model/report.ts';
import type { Copy } from './copy.ts';

type Position = NonNullable<Log['terms']>[number];

/** The last entry that `force-new-cluster` kept, when it removed this member. */
export const forcedCut = ({ log }: Copy, memberId: bigint | undefined): Position | undefined =>
  log?.forcedOut?.findLast(({ id }) => id === memberId);

/** Where a term begins in `a` that `b` began with another request. Only a voter that forgot its vote gives a term two leaders. */
export const sharedTerm = (a: Log | undefined, b: Log | undefined): Position | undefined =>
  a?.terms?.find(({ term, opening }) =>
    b?.terms?.some((one) => one.term === term && one.opening && opening && one.opening !== opening),
  );

/** The entry of a later leader that has taken the place of this copy's last writes. */
function replacing(other: Copy, { clusterId, log, serving }: Copy): Position | undefined {
  const lastWrite = log?.lastWriteIndex ?? 0;
  if (!log || serving || other.clusterId !== clusterId) return undefined;
  const entry =
    sharedTerm(other.log, log) ?? other.log?.terms?.find(({ term }) => term > log.lastTerm);
  return entry && entry.index <= lastWrite ? entry : undefined;
}

/** The same, where this copy does not mark them as committed, so that raft may have been right. */
export function overruling(other: Copy, copy: Copy): Position | undefined {
  const entry = replacing(other, copy);
  return entry && entry.index > (copy.log?.commitIndex ?? 0) ? entry : undefined;
}

/** No leader replaces what was committed. A running member's WAL may be slow to mark its own entries so. */
export function overwritten(other: Copy, copy: Copy): Evidence | undefined {
  const entry = replacing(other, copy);
  if (!entry || entry.index > (copy.log?.commitIndex ?? 0)) return undefined;
  const detail = `${copy.label} committed index ${entry.index}, where ${other.label} has an entry of another leader`;
  return { source: 'disk', detail };
}

/**
 * Raft overrules only what no client saw succeed, unless a voter has forgotten its log. One has,
 * if this copy knows that it served, and its WAL was first filled in a later term.
 */
export function outvoted(copy: Copy, all: readonly Copy[]): Evidence | undefined {
  const { log, members, label } = copy;
  const [entry] = all.flatMap((other) => overruling(other, copy) ?? []);
  if (!entry || !log) return undefined;
  const voter = all.find(({ clusterId, memberId, log: { firstTerm = 0 } = {} }) => {
    const known = members.find(({ id }) => id === memberId);
    const hadVote = clusterId === copy.clusterId && known?.clientUrls.length && !known.learner;
    return hadVote && firstTerm > log.lastTerm && firstTerm <= entry.term;
  });
  if (!voter) return undefined;
  const detail = `${voter.label} voted with an empty disk, for a leader that lacks the writes of ${label} from index ${entry.index} on`;
  return { source: 'disk', detail };
}

/** All that it has committed since that index was read, and no client wrote any of it. */
export const hasNoWriteAfter = (
  { spans, commitIndex, lastWriteIndex = Infinity }: Log,
  index: number,
): boolean =>
  lastWriteIndex <= index &&
  spans.some(({ first, last }) => first <= index + 1 && last === commitIndex);

/** The last entry that `other` kept of this copy's log, where it went on without the rest. */
export function cutOf(other: Copy, copy: Copy): number | undefined {
  const entry = replacing(other, copy);
  return forcedCut(other, copy.memberId)?.index ?? (entry && entry.index - 1);
}
