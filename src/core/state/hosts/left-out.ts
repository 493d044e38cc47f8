// People keep the old data folder when they restore, force or roll back a cluster. It may hold writes
// that the new cluster went on without.
import { revisionOf, type Copy } from '../../history/copy.ts';
import type { History } from '../../history/histories.ts';
import { overlaps } from '../../history/questions.ts';
import { hasNoWriteAfter } from '../../history/tails.ts';
import type { Span } from '../../model/disk.ts';
import { reachedHosts } from '../../model/observation.ts';
import type { ClusterState } from '../cluster-state.ts';
import { isOfThisHost, isSuperseded, lastIndexOf, nearbyOn, type Misplaced } from './nearby.ts';

export interface LeftOut extends Misplaced {
  /** The copy in use that was restored, forced or put back. */
  readonly by: Copy;
  readonly cause: 'restore' | 'force-new-cluster' | 'older-copy' | 'new-cluster';
  /** The newest of the copies in use. */
  readonly revision: number;
  /** Only its last writes were dropped, and no client has written since: going back loses nothing. */
  readonly isLossless: boolean;
  /** Where its log and the forced one have to agree. */
  readonly shared?: Span | undefined;
}

export const isLeftOut = (copy: Misplaced): copy is LeftOut => 'cause' in copy;

/** At most one for each host, the fullest first. */
export function leftOutCopies({ observation, histories }: ClusterState): LeftOut[] {
  const [history, ...rivals] = histories;
  if (!history || rivals.length > 0) return [];
  return reachedHosts(observation)
    .flatMap(nearbyOn)
    .filter((copy) => isOfThisHost(copy, false) && !isSuperseded(copy, observation))
    .flatMap(
      (copy) =>
        byForce(copy, history.copies) ??
        byRestore(copy, history.copies) ??
        byOlderCopy(copy, history) ??
        byNewCluster(copy, history) ??
        [],
    )
    .map((copy) => ({ ...copy, revision: newestRevision(history.copies) }))
    .sort(fullestFirst)
    .filter((copy, at, all) => all.findIndex(({ host }) => host === copy.host) === at);
}

type Found = Omit<LeftOut, 'revision'>;

const storedRevision = ({ disk }: Misplaced): number => disk.database?.revision ?? 1;

const fullestFirst = (a: Misplaced, b: Misplaced): number =>
  (a.disk.clusterId === b.disk.clusterId && lastIndexOf(b) - lastIndexOf(a)) ||
  storedRevision(b) - storedRevision(a);

const newestRevision = (copies: readonly Copy[]): number =>
  Math.max(...copies.map((copy) => revisionOf(copy) ?? Infinity));

function byRestore(old: Misplaced, copies: readonly Copy[]): Found | undefined {
  const by = copies.find(({ log }) => log?.origin === 'restore');
  const { log, database } = old.disk;
  if (!by || !log || !database || old.isUnrelated) return undefined;
  const isUnwritten = copies.every((copy) => copy.log?.verified && !copy.log.clientWrites);
  const revision = (isUnwritten && old.bumpedFrom) || newestRevision(copies);
  if (database.revision > revision || old.isContinued === false)
    return { ...old, by, cause: 'restore', isLossless: false };
  // A `db` that is copied after a crash lacks the last writes, which only the log beside it holds.
  const wasRestoredFrom = database.revision === revision && old.isContinued === true && isUnwritten;
  const hasMore = (log.lastWriteIndex ?? 0) > (database.consistentIndex || Infinity);
  return wasRestoredFrom && hasMore
    ? { ...old, by, cause: 'restore', isLossless: true }
    : undefined;
}

/** Until that serves, a salvage takes in both. */
function byOlderCopy(old: Misplaced, { copies, serving }: History): Found | undefined {
  const by = copies.find(({ host }) => host === old.host);
  const isAhead = serving && old.continues && storedRevision(old) > newestRevision(copies);
  return by && isAhead ? { ...old, by, cause: 'older-copy', isLossless: false } : undefined;
}

function byNewCluster(old: Misplaced, { copies }: History): Found | undefined {
  const by = copies.find(({ host }) => host === old.host);
  const isOlder = old.host.traces?.databases.some(({ path }) => path.startsWith(`${old.folder}/`));
  return by && isOlder && !old.isContinued
    ? { ...old, by, cause: 'new-cluster', isLossless: false }
    : undefined;
}

function byForce(old: Misplaced, copies: readonly Copy[]): Found | undefined {
  const { clusterId, members, log } = old.disk;
  const by = copies.find((copy) => copy.clusterId === clusterId && copy.log?.forcedOut);
  const cut = by?.log?.forcedOut?.at(-1);
  if (!by?.log || !cut || !log || !members.some(({ id }) => id === cut.id)) return undefined;
  if ((log.lastWriteIndex ?? 0) <= cut.index || log.lastTerm < cut.term) return undefined;
  const shared = overlaps(log.spans, by.log.spans)
    .map(({ first, last }) => ({ first, last: Math.min(last, cut.index) }))
    .findLast(({ first, last }) => first <= last);
  const [ours, theirs] = [old, by.host].map((holder) =>
    holder?.fingerprints?.spans.find(
      ({ first, last }) => first === shared?.first && last === shared.last,
    ),
  );
  // A cluster that was founded again has the same IDs.
  if (ours && theirs && ours.digest !== theirs.digest) return undefined;
  const isLossless =
    ours?.distinctive === true &&
    theirs !== undefined &&
    hasNoWriteAfter(by.log, cut.index) &&
    copies.every((copy) => copy.log && (copy.log.lastWriteIndex ?? Infinity) <= cut.index) &&
    newestRevision(copies) === revisionOf(by);
  return { ...old, by, cause: 'force-new-cluster', isLossless, shared };
}
