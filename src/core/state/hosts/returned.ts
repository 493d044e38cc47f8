// A host that a recovery went on without may come back, with writes that reached nobody else.
import type { Copy } from '../../history/copy.ts';
import { withLogsAsCopies } from '../../history/damaged-rivals.ts';
import { findHistories, freshestFirst } from '../../history/histories.ts';
import type { Log } from '../../model/disk.ts';
import { reachedHosts, type Observation } from '../../model/observation.ts';
import type { LogEnd } from '../../model/past.ts';
import type { ClusterState } from '../cluster-state.ts';

export interface Returned {
  readonly copy: Copy;
  /** Of the log that the recovery kept. */
  readonly end: LogEnd;
  /** It has all that was kept, and no client has written since: going back loses nothing. */
  readonly isLossless: boolean;
}

/** The freshest first. */
export function returnedAhead({ observation, histories }: ClusterState): Returned[] {
  const [history, ...rivals] = histories;
  if (!history || rivals.length > 0) return [];
  const rebuilds = reachedHosts(observation)
    .flatMap(({ traces }) => traces?.operations ?? [])
    .filter(({ done }) => done)
    .sort((a, b) => a.startedAtMs - b.startedAtMs);
  const isUnwritten =
    history.members.every(({ id }) => history.copies.some(({ memberId }) => memberId === id)) &&
    history.copies.every(({ log }) => log?.verified && !log.clientWrites);
  const { retired } = findHistories(withLogsAsCopies(observation));
  return retired.toSorted(freshestFirst).flatMap((copy) => {
    const rebuild = rebuilds.findLast(({ keptTo }) => keptTo?.clusterId === copy.clusterId);
    const end = rebuild?.keptTo;
    if (!end || !copy.log || copy.clusterId === history.clusterId || !writesAfter(copy.log, end))
      return [];
    const { disk } = reachedHosts(observation).find(({ name }) => name === copy.label) ?? {};
    const isWhole = disk?.kind !== 'corrupt' || disk.logIsWhole === true;
    const isLossless =
      isWhole && isUnwritten && rebuild.clusterId === history.clusterId && has(copy.log, end);
    return { copy, end, isLossless };
  });
}

const termAt = ({ terms }: Log, index: number): number | undefined =>
  terms?.findLast((start) => start.index <= index)?.term;

/** In raft's order: a tail of an earlier term was overruled, and a later term overrules. */
function writesAfter(log: Log, end: LogEnd): boolean {
  const index = log.lastWriteIndex ?? 0;
  const term = termAt(log, index) ?? 0;
  return end.term === undefined || term === end.term ? index > end.index : term > end.term;
}

/** A cluster that was founded again has the same terms, but opens them with other requests. */
const has = (log: Log, end: LogEnd): boolean =>
  termAt(log, end.index) === end.term &&
  (log.terms ?? []).some(({ opening }) => opening !== undefined && opening === end.opening);

/** Undefined for one that serves, and so may yet take a write. */
export function logEndOf({ clusterId, log, serving }: Copy): LogEnd | undefined {
  if (!log || serving) return undefined;
  const opening = log.terms?.findLast((start) => start.opening)?.opening;
  return { clusterId, index: log.lastIndex, term: log.lastTerm, opening };
}

/** If `keep` names such a host: the hosts as they would be, had no recovery replaced its cluster. */
export function withReturnedBack(
  cluster: ClusterState,
  keep: string | undefined,
): Observation | undefined {
  const named = returnedAhead(cluster).find(({ copy }) => copy.label === keep);
  if (!named) return undefined;
  const hosts = cluster.observation.hosts.map((host) => {
    if (host.kind !== 'reached') return host;
    const superseded = host.journal.superseded.filter((id) => id !== named.copy.clusterId);
    return { ...host, journal: { ...host.journal, superseded } };
  });
  return { ...cluster.observation, hosts };
}
