import { hex } from '../model/id.ts';
import { laterRevisions, latest, type Answer } from '../model/observation.ts';
import type { Evidence } from '../model/report.ts';
import { commitIndexOf, lists, revisionOf, type Copy } from './copy.ts';
import { forcedCut, overwritten, sharedTerm } from './tails.ts';

type Relation =
  | { readonly kind: 'same' }
  | { readonly kind: 'unproven' }
  | { readonly kind: 'different'; readonly evidence: Evidence };

/**
 * Whether two copies are one history. Only what both have committed counts: equal IDs, terms and
 * indexes prove nothing, and an uncommitted tail may conflict freely.
 */
export function compare(a: Copy, b: Copy): Relation {
  const evidence =
    differentClusters(a, b) ??
    droppedWrites(a, b) ??
    droppedWrites(b, a) ??
    omitsMember(a, b) ??
    omitsMember(b, a) ??
    differentHashes(a, b) ??
    aheadAtOneIndex(a, b) ??
    aheadAtOneIndex(b, a) ??
    differentEntries(a, b) ??
    differentRecords(a, b) ??
    differentLeaders(a, b) ??
    claimOneMember(a, b) ??
    restoredOverLog(a, b) ??
    restoredOverLog(b, a);
  if (evidence) return { kind: 'different', evidence };
  if (agreeAtTheEnd(a, b)) return { kind: 'same' };
  const ahead = aheadOfLeader(a, b) ?? aheadOfLeader(b, a);
  if (ahead) return { kind: 'different', evidence: ahead };
  return { kind: hashesAgree(a, b) && a.serving && b.serving ? 'same' : 'unproven' };
}

/** Whether they committed different things, and did not merely apply one log differently. */
export function haveForked(a: Copy, b: Copy): boolean {
  if (
    differentEntries(a, b) ??
    differentLeaders(a, b) ??
    droppedWrites(a, b) ??
    droppedWrites(b, a)
  )
    return true;
  const top = Math.min(...[a, b].map((copy) => copy.log?.commitIndex ?? commitIndexOf(copy)));
  const applied = Math.min(...[a, b].map((copy) => copy.database?.consistentIndex ?? 0));
  if (matchingSpans(a, b).some(({ last }) => last >= Math.max(top, applied))) return false;
  return (aheadAtOneIndex(a, b) ?? aheadAtOneIndex(b, a) ?? differentRecords(a, b)) !== undefined;
}

/**
 * A WAL records a commit only with its next write, so `force-new-cluster` can drop entries that
 * were acknowledged. Those of an earlier term than it kept had been overruled.
 */
export function droppedWrites(forced: Copy, other: Copy): Evidence | undefined {
  const kept = forcedCut(forced, other.memberId);
  const { lastWriteIndex = 0, lastTerm = 0 } = other.log ?? {};
  if (!kept || lastWriteIndex <= kept.index || lastTerm < kept.term) return undefined;
  // A cluster that was founded again has the same IDs, and writes of its own.
  if (matchingSpans(forced, other).some(({ last, equal }) => !equal && last <= kept.index))
    return undefined;
  const detail = `force-new-cluster cut the log of ${forced.label} after index ${kept.index}, and ${other.label} holds writes up to ${lastWriteIndex}`;
  return { source: 'disk', detail };
}

/** Whether their logs are proven one, up to this index or as far as both have committed. */
export const agreeUpTo = (a: Copy, b: Copy, index: number): boolean =>
  matchingSpans(a, b).some(
    ({ last, equal, distinctive }) =>
      equal &&
      distinctive &&
      last >= Math.min(index, ...[a, b].map(({ log }) => log?.commitIndex ?? index)),
  );

/** A restore may give the old IDs and the same first entries, but the old log began with no data. */
function restoredOverLog(restored: Copy, old: Copy): Evidence | undefined {
  if (restored.log?.origin !== 'restore' || old.log?.origin !== 'bootstrap') return undefined;
  // Beside a quorum, one that has taken no entry since is only a member that has lost its log.
  if (old.serving && restored.log.lastTerm === 1) return undefined;
  const {
    spans: [span],
    everListed,
    clientWrites,
  } = old.log;
  // One that a leader's snapshot has filled has only the founding entries before that.
  if (span?.first !== 1 || span.last <= everListed.length || !clientWrites) return undefined;
  const detail = `${restored.label} was restored from a snapshot, and the log of ${old.label} begins with an empty cluster`;
  return { source: 'disk', detail };
}

function differentClusters(a: Copy, b: Copy): Evidence | undefined {
  if (a.clusterId === b.clusterId) return undefined;
  const detail = `${a.label} is in cluster ${hex(a.clusterId)}, ${b.label} in ${hex(b.clusterId)}`;
  return { source: a.answer && b.answer ? 'etcd' : 'disk', detail };
}

/** A list that is provably current, and leaves out a member that believes itself in it. */
function omitsMember(a: Copy, b: Copy): Evidence | undefined {
  if (a.members.length === 0 || lists(a, b.memberId) || !lists(b, b.memberId)) return undefined;
  // Its disk may have been read after its answer, and so after a join.
  const disk = a.host?.disk;
  const hasJoined = disk?.kind === 'data' && disk.members.some(({ id }) => id === b.memberId);
  if (hasJoined && !b.serving) return undefined;
  const leaderId = a.answer?.leaderId;
  const followsUnlisted =
    a.members.length === 1 && leaderId !== undefined && leaderId !== a.memberId;
  if (!a.serving && !followsUnlisted) return undefined;
  // A member that joined between two answers is in only one list, but follows the same leader.
  if (a.serving && leaderId !== undefined && b.answer?.leaderId === leaderId) return undefined;
  const detail = `${a.label} runs without ${b.label} in its member list, under the same cluster ID`;
  return { source: 'etcd', detail };
}

/**
 * Hosts that each founded a cluster with the same settings, such as etcd's defaults, get the same
 * IDs. Two that serve share no writes, whatever they hold; a stopped one may be a copy of the other.
 */
function claimOneMember(a: Copy, b: Copy): Evidence | undefined {
  const isAlone = (copy: Copy): boolean => copy.members.length === 1 && lists(copy, a.memberId);
  if (a.memberId !== b.memberId || !isAlone(a) || !isAlone(b) || !liveApart(a, b)) return undefined;
  const bothServe = a.serving && b.serving;
  if (!bothServe && agreeAtTheEnd(a, b)) return undefined;
  const detail = `${a.label} and ${b.label} both claim to be ${hex(a.memberId)}, the only member of its cluster`;
  return { source: bothServe ? 'etcd' : 'disk', detail };
}

/** One data folder may be reached under two names. */
function liveApart({ host: a }: Copy, { host: b }: Copy): boolean {
  if (!a || !b) return false;
  return a.facts.machine !== b.facts.machine || a.facts.dataDir !== b.facts.dataDir;
}

function matchingHashes(a: Copy, b: Copy): { revision: number; ours: number; theirs: number }[] {
  return (a.answer?.hashes ?? []).flatMap(({ revision, compactRevision, value }) =>
    (b.answer?.hashes ?? [])
      .filter((other) => other.revision === revision && other.compactRevision === compactRevision)
      .map((other) => ({ revision, ours: value, theirs: other.value })),
  );
}

/** Whether etcd itself hashed both at one revision, and got the same. */
export function hashesAgree(a: Copy, b: Copy): boolean {
  const hashes = matchingHashes(a, b);
  return hashes.length > 0 && hashes.every(({ ours, theirs }) => ours === theirs);
}

function differentHashes(a: Copy, b: Copy): Evidence | undefined {
  const clash = matchingHashes(a, b).find(({ ours, theirs }) => ours !== theirs);
  if (!clash) return undefined;
  const { revision, ours, theirs } = clash;
  const detail = `at revision ${revision}, ${a.label} hashes to ${ours} and ${b.label} to ${theirs}`;
  return { source: 'etcd', detail };
}

interface Mark {
  readonly index: number;
  readonly revision: number;
}

/**
 * Under load no reply gives the revision at an exact index, only limits: a revision was reached
 * by the commit index read after it, and an applied index had no more than the revision read next.
 */
function limits({ answer, database }: Copy): { atLeast: Mark[]; atMost: Mark[] } {
  if (!answer) {
    const known = database && database.consistentIndex > 0;
    const exact = known ? [{ index: database.consistentIndex, revision: database.revision }] : [];
    return { atLeast: exact, atMost: exact };
  }
  const samples = [answer.first, ...answer.later];
  return {
    atLeast: samples.map(({ commitIndex, appliedIndex, revision }) => ({
      index: Math.max(commitIndex, appliedIndex),
      revision,
    })),
    atMost: laterRevisions(answer).map((revision, before) => ({
      index: samples[before]?.appliedIndex ?? 0,
      revision,
    })),
  };
}

function aheadAtOneIndex(a: Copy, b: Copy): Evidence | undefined {
  const { atMost } = limits(b);
  for (const ours of limits(a).atLeast) {
    const theirs = atMost.find((m) => m.index >= ours.index && m.revision < ours.revision);
    if (!theirs) continue;
    const detail =
      `${a.label} reached revision ${ours.revision} by index ${ours.index}, ` +
      `but ${b.label} is at revision ${theirs.revision} at index ${theirs.index}`;
    return { source: a.answer && b.answer ? 'etcd' : 'disk', detail };
  }
  return undefined;
}

/**
 * A leader that serves has all that its history ever committed. This shows a majority that was
 * founded again under the old IDs, before it has a write to compare.
 */
function aheadOfLeader(other: Copy, leader: Copy): Evidence | undefined {
  const { answer } = leader;
  if (!answer?.serving || answer.leaderId !== leader.memberId || answer.later.length === 0)
    return undefined;
  const index = other.answer?.first.commitIndex ?? commitIndexOf(other);
  const reached = Math.max(commitIndexOf(leader), leader.log?.commitIndex ?? 0);
  const isVoter = leader.members.some(({ id, learner }) => id === other.memberId && !learner);
  if (index <= reached || !isVoter) return undefined;
  // The two are not read at one instant. With both disks, the logs then prove them the same.
  const hasDisks = other.database !== undefined && leader.database !== undefined;
  if (
    !(hasDisks && isWorthReadingLogs(other, answer)) &&
    !wasNotJustReadLater(other, answer, reached)
  )
    return undefined;
  const detail = `${other.label} has committed up to index ${index}, and the leader ${leader.label} only to ${reached}`;
  return { source: other.answer ? 'etcd' : 'disk', detail };
}

/** On a busy cluster, a member that is well is often read later than its leader. */
function isWorthReadingLogs({ answer, serving, memberId }: Copy, leader: Answer): boolean {
  if (!answer) return !leader.metrics?.activePeers.includes(memberId);
  return !serving || (latest(leader).revision === 1 && answer.first.revision > 1);
}

/** Losing a leader takes a time-out, but for a hand-over to the next term. Dropping a log takes longer. */
function wasNotJustReadLater(
  { answer, running, log }: Copy,
  leader: Answer,
  reached: number,
): boolean {
  if (answer) return answer.leaderId === undefined && answer.term !== leader.term + 1;
  return !running && (log?.spans[0]?.first ?? 0) > reached + 1;
}

function matchingSpans(
  a: Copy,
  b: Copy,
): { first: number; last: number; distinctive: boolean; equal: boolean }[] {
  return (a.host?.fingerprints?.spans ?? []).flatMap((ours) =>
    (b.host?.fingerprints?.spans ?? [])
      .filter(({ first, last }) => first === ours.first && last === ours.last)
      .map((theirs) => ({ ...ours, equal: ours.digest === theirs.digest })),
  );
}

function differentEntries(a: Copy, b: Copy): Evidence | undefined {
  const clash = matchingSpans(a, b).find(({ equal }) => !equal);
  if (!clash) return undefined;
  const detail = `${a.label} and ${b.label} committed different log entries within ${clash.first}-${clash.last}`;
  return { source: 'disk', detail };
}

function differentLeaders(a: Copy, b: Copy): Evidence | undefined {
  const start = sharedTerm(a.log, b.log);
  if (!start) return overwritten(a, b) ?? overwritten(b, a);
  const detail = `${a.label} and ${b.label} each had another leader in term ${start.term}`;
  return { source: 'disk', detail };
}

function matchingRecords(a: Copy, b: Copy): { revision: number; equal: boolean }[] {
  return (a.host?.fingerprints?.records ?? []).flatMap(({ revision, digest }) =>
    (b.host?.fingerprints?.records ?? [])
      .filter((theirs) => theirs.revision === revision)
      .map((theirs) => ({ revision, equal: digest === theirs.digest })),
  );
}

function differentRecords(a: Copy, b: Copy): Evidence | undefined {
  const clash = matchingRecords(a, b).find(({ equal }) => !equal);
  if (!clash) return undefined;
  const detail = `${a.label} and ${b.label} hold different records at revision ${clash.revision}`;
  return { source: 'disk', detail };
}

/** A shared beginning is no proof, since two histories can fork; a shared end is. */
function agreeAtTheEnd(a: Copy, b: Copy): boolean {
  const topIndex = Math.min(...[a, b].map((copy) => copy.log?.commitIndex ?? commitIndexOf(copy)));
  const topRevision = Math.min(...[a, b].map((c) => c.database?.revision ?? revisionOf(c) ?? 0));
  const topAnswered = Math.min(...[a, b].map(({ answer }) => answer?.first.revision ?? 0));
  return (
    matchingHashes(a, b).some(({ revision }) => revision > 1 && revision >= topAnswered) ||
    matchingSpans(a, b).some(({ last, distinctive }) => distinctive && last >= topIndex) ||
    matchingRecords(a, b).some(({ revision }) => revision >= topRevision)
  );
}
