import type { Disk } from '../model/disk.ts';
import type { Member } from '../model/member.ts';
import { memoize } from '../model/memoize.ts';
import { reachedHosts, supersededOn, type Observation } from '../model/observation.ts';
import { advertisedPeerUrls, liveSettings } from '../model/settings.ts';
import { shareEndpoint } from '../model/url.ts';
import { agreeUpTo, compare, droppedWrites, haveForked } from './compare.ts';
import { commitIndexOf, copiesOf, lists, ownPeerUrls, revisionOf, type Copy } from './copy.ts';
import { cutOf, hasNoWriteAfter, outvoted, overwritten, sharedTerm } from './tails.ts';

export interface History {
  readonly clusterId: bigint;
  /** The most complete first. */
  readonly copies: readonly Copy[];
  readonly members: readonly Member[];
  readonly serving: boolean;
  /** It was founded on a wiped machine that another history still counts as its own. */
  readonly impostor: boolean;
}

export interface Histories {
  /** The likeliest to be real first. That order is for showing; only `impostor` is proof. */
  readonly histories: readonly History[];
  /** Not serving, and holding no client's write. */
  readonly blank: readonly Copy[];
  /** Of a removed member, or of a cluster that a recovery has replaced. */
  readonly retired: readonly Copy[];
}

/** Sorts every copy into blank, retired, or one of the histories. */
export const findHistories = memoize((observation: Observation): Histories => {
  const copies = copiesOf(observation);
  const blank = copies.filter((copy) => isBlank(copy, copies, observation));
  const holding = copies.filter((copy) => !blank.includes(copy));
  const retired = holding.filter((copy) => isRetired(copy, holding, observation));
  const current = holding.filter((copy) => !retired.includes(copy));
  const apart = current.filter((copy) => outvoted(copy, holding));
  const groups = [...group(current.filter((copy) => !apart.includes(copy))), ...group(apart)];
  const histories = groups.map((own): History => ({
    clusterId: own[0].clusterId,
    copies: own,
    members: currentMembers(own),
    serving: own.some(({ serving }) => serving),
    impostor: groups.some((other) => other !== own && own.every((c) => isImpostor(c, other))),
  }));
  const weight = ({ impostor, members, copies: own, serving }: History): number =>
    (impostor ? 0 : 1e6) + members.length * 1e3 + own.length * 2 + Number(serving);
  return { histories: histories.toSorted((a, b) => weight(b) - weight(a)), blank, retired };
});

/** Its whole log proves that no client ever wrote to it. */
export const isUnwritten = (copy: Copy): boolean =>
  copy.log?.origin === 'bootstrap' &&
  copy.log.verified &&
  !copy.log.clientWrites &&
  revisionOf(copy) === 1;

/** The one that can be kept with no write lost, if that is proven of any. */
export function losslessSide(histories: readonly History[]): History | undefined {
  const fuller = beforeTheCut(histories);
  return (
    onlyWritten(histories) ?? histories.find(({ copies }) => fuller && copies.includes(fuller))
  );
}

/** The history with data, if no other has any. */
export function onlyWritten(histories: readonly History[]): History | undefined {
  const [only, ...more] = histories.filter(({ copies }) => !copies.every(isUnwritten));
  const hasData = only?.copies.some(
    (copy) => (revisionOf(copy) ?? 1) > 1 || copy.log?.clientWrites,
  );
  return hasData && more.length === 0 ? only : undefined;
}

/** Of two, the one with the last writes that the other dropped, if that has taken none since. */
export function beforeTheCut(histories: readonly History[]): Copy | undefined {
  const [a, b, ...more] = histories;
  if (!a || !b || more.length > 0 || a.clusterId !== b.clusterId) return undefined;
  const ahead = ({ copies: [best] }: History, { copies }: History): Copy | undefined => {
    if (!best) return undefined;
    const isBehind = (copy: Copy): boolean => {
      const cut = cutOf(copy, best);
      if (cut === undefined || !copy.log || !agreeUpTo(copy, best, cut)) return false;
      const hasDropped =
        overwritten(copy, best) ||
        sharedTerm(copy.log, best.log) ||
        (droppedWrites(copy, best) ?? outvoted(best, [...copies, best]));
      return !!hasDropped && hasNoWriteAfter(copy.log, cut);
    };
    // One that joined by a snapshot has no log to tell by.
    const isKnown = (copy: Copy): boolean =>
      copies.some((other) => isBehind(other) && (other === copy || isNoFurther(copy, other)));
    return copies.every(isKnown) ? best : undefined;
  };
  return ahead(a, b) ?? ahead(b, a);
}

const isNoFurther = (copy: Copy, other: Copy): boolean =>
  freshestFirst(other, copy) <= 0 && compare(other, copy).kind === 'same';

/** Inside one history, raft's own order: the last entry's term, then its index. */
export function freshestFirst(a: Copy, b: Copy): number {
  if (a.log && b.log) return b.log.lastTerm - a.log.lastTerm || b.log.lastIndex - a.log.lastIndex;
  return commitIndexOf(b) - commitIndexOf(a);
}

function isBlank(copy: Copy, all: readonly Copy[], observation: Observation): boolean {
  const { answer, log } = copy;
  if (!answer && observation.statefulSet) return hasNeverServed(copy, all);
  if (answer || !log || log.clientWrites || (revisionOf(copy) ?? 1) > 1) return false;
  // A cluster that nobody has written to is still a cluster, if its copies share a history.
  const isWholeCluster = observation.hosts.length === 1 && all.length === 1;
  if (isWholeCluster && copy.members.length === 1 && log.commitIndex > 1) return false;
  return !all.some((other) => other !== copy && compare(copy, other).kind === 'same');
}

/** A member serves only once it has committed its client URLs. That stands in for a pod's disk. */
const hasNeverServed = ({ members, clusterId }: Copy, all: readonly Copy[]): boolean =>
  members.length > 1 &&
  members.every(({ clientUrls }) => clientUrls.length === 0) &&
  all.some((other) => other.answer && other.clusterId !== clusterId);

function isRetired(copy: Copy, all: readonly Copy[], observation: Observation): boolean {
  if (copy.serving) return false;
  if (copy.removedIds?.includes(copy.memberId)) return true;
  const superseded = supersededOn(reachedHosts(observation));
  const hasSuccessor =
    all.some(({ clusterId }) => !superseded.includes(clusterId)) ||
    reachedHosts(observation).some(({ disk }) => holdsLaterWrites(disk, copy, superseded));
  if (hasSuccessor && superseded.includes(copy.clusterId)) return true;
  if (outvoted(copy, all)) return false;
  // force-new-cluster records removals that nobody agreed to, and drops what the others committed.
  return all.some(
    (other) => hasRemoved(other, copy) && !hasRemoved(copy, other) && !haveForked(other, copy),
  );
}

/** A damaged disk of a cluster that has taken this copy's place, with something to salvage. */
function holdsLaterWrites(disk: Disk, copy: Copy, superseded: readonly bigint[]): boolean {
  if (disk.kind !== 'corrupt' && disk.kind !== 'no-log') return false;
  const isAhead = (disk.database?.revision ?? 0) > (revisionOf(copy) ?? 1);
  if (disk.kind === 'no-log') return isAhead && !disk.memberIds?.some((id) => lists(copy, id));
  const isCurrent = disk.clusterId !== undefined && !superseded.includes(disk.clusterId);
  return isCurrent && (isAhead || !!disk.lastWriteIndex);
}

function hasRemoved(remover: Copy, copy: Copy): boolean {
  if (remover.clusterId !== copy.clusterId || lists(remover, copy.memberId)) return false;
  if (remover.removedIds) {
    return remover.removedIds.includes(copy.memberId) || hasJustDropped(remover, copy.memberId);
  }
  // Without its disk the removal is only inferred. A wiped founder, alone, would look the same.
  return (
    remover.serving &&
    remover.members.length > 1 &&
    copy.answer?.leaderId === undefined &&
    commitIndexOf(remover) >= commitIndexOf(copy) &&
    (revisionOf(remover) ?? 0) >= (revisionOf(copy) ?? 0)
  );
}

/** An idle member's WAL does not say that its last entry is committed, which may be a removal. */
function hasJustDropped({ host, answer, log }: Copy, id: bigint): boolean {
  if (host?.disk.kind !== 'data' || !answer || !log) return false;
  const wasListed = host.disk.members.some((member) => member.id === id);
  return wasListed && log.commitIndex < answer.first.appliedIndex;
}

type Group = [Copy, ...Copy[]];

/** A copy joins a group that nothing sets it apart from, by preference one that it is proven in. */
function group(copies: readonly Copy[]): Group[] {
  const groups: Group[] = [];
  // By label too, so that the order in which the witnesses were asked decides nothing.
  const servingFirst = copies.toSorted(
    (a, b) => Number(b.serving) - Number(a.serving) || (a.label < b.label ? -1 : 1),
  );
  for (const copy of servingFirst) {
    const open = groups
      .map((others) => ({ others, kinds: others.map((other) => compare(copy, other).kind) }))
      .filter(({ kinds }) => !kinds.includes('different'));
    const home = (open.find(({ kinds }) => kinds.includes('same')) ?? open[0])?.others;
    if (home) home.push(copy);
    else groups.push([copy]);
  }
  for (const own of groups) own.sort(freshestFirst);
  return groups;
}

function currentMembers(copies: readonly Copy[]): readonly Member[] {
  const [best] = copies
    .filter(({ members }) => members.length > 0)
    .toSorted(
      (a, b) => Number(b.serving) - Number(a.serving) || commitIndexOf(b) - commitIndexOf(a),
    );
  return best?.members ?? [];
}

function addressesOf(copy: Copy): string[] {
  const settings = copy.host && liveSettings(copy.host.facts);
  return [...ownPeerUrls(copy), ...(settings ? advertisedPeerUrls(settings) : [])];
}

/** Being listed by the other side is not enough, since an old disk lists its successors too. */
function isImpostor(copy: Copy, others: readonly Copy[]): boolean {
  const { log, removedIds } = copy;
  if (log?.origin !== 'bootstrap' || !log.verified || !removedIds) return false;
  const isListed = currentMembers(others).some((m) => shareEndpoint(m.peerUrls, addressesOf(copy)));
  const known = [...log.everListed, ...copy.members.flatMap(({ peerUrls }) => peerUrls)];
  const hasMet = (holder: Copy): boolean =>
    removedIds.includes(holder.memberId) || shareEndpoint(known, addressesOf(holder));
  return isListed && !others.some(hasMet);
}

/** Rival histories that all take each other for members of one cluster. */
export function isDivergence(histories: readonly History[]): boolean {
  const copies = histories.flatMap((history) => history.copies);
  const accepts = (a: Copy, b: Copy): boolean =>
    a.clusterId === b.clusterId &&
    // Two that each take themselves for the one same member are two clusters.
    (a === b || a.memberId !== b.memberId) &&
    (a.members.length === 0 || lists(a, b.memberId));
  const acceptsAll = (history: History): boolean =>
    copies.every((other) => history.copies.some((own) => accepts(own, other)));
  return histories.length > 1 && histories.every(acceptsAll);
}
