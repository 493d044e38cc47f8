import { hashesAgree } from '../../history/compare.ts';
import type { Copy } from '../../history/copy.ts';
import { isDivergence, type Histories, type History } from '../../history/histories.ts';
import { Database, type StrayPart } from '../../model/disk.ts';
import { hex } from '../../model/id.ts';
import { InstanceFacts } from '../../model/instance.ts';
import { Observation, reachedHosts, type ReachedHost } from '../../model/observation.ts';
import type { Evidence } from '../../model/report.ts';
import { listed } from '../../text/words.ts';
import type { Placement } from '../cluster-state.ts';

// What etcd says as it dies of damage that a bounded read of the disk can miss.
export const DAMAGE_MESSAGE =
  /crc mismatch|wal: (file not found|max entry size)|failed to recover v3 backend|freepages: |invalid database|invalid page type|Page expected to be|data inconsistency with peers|page \d+ already freed/i;
const LOST_LOG_MESSAGE = /tocommit\(\d+\) is out of range/;

/** Why its etcd exited, where that is about the data that it has now. */
export function exitLogOf({ facts, disk }: ReachedHost): InstanceFacts['lastWords'] {
  // Restored data is at term 1 until it has run, so the log speaks of the data that it replaced.
  if (disk.kind === 'data' && disk.log?.origin === 'restore' && disk.log.term <= 1)
    return undefined;
  return facts.process.kind === 'none' ? facts.lastWords : undefined;
}

export function damageOn(host: ReachedHost): Evidence | undefined {
  if (host.disk.kind === 'corrupt') return { source: 'disk', detail: host.disk.reason };
  const { line = '', crashedIn } = exitLogOf(host) ?? {};
  if (host.disk.kind !== 'data' || (crashedIn !== 'bbolt' && !DAMAGE_MESSAGE.test(line)))
    return undefined;
  return { source: 'disk', detail: `etcd could not open ${host.facts.dataDir}` };
}

/** Why a host that is set up to run a member has nothing to run it from. */
export function lossOn(host: ReachedHost, { blank, retired }: Histories): Evidence | undefined {
  const { disk, facts } = host;
  if (facts.config.kind !== 'read' || facts.dataDir === undefined) return undefined;
  const says = (what: string): Evidence => ({ source: 'disk', detail: `${facts.dataDir} ${what}` });
  if (disk.kind === 'empty') return says('holds no log and no database');
  if (disk.kind === 'no-log')
    return says(
      `has a database${hasWrites(disk.database) ? ` at revision ${disk.database?.revision},` : ''} but no log`,
    );
  if (disk.kind !== 'data') return undefined;
  if (blank.some((copy) => copy.host === host)) {
    return says('has only what a start on an empty disk leaves: no client write');
  }
  if (retired.some((copy) => copy.host === host)) {
    return says(`holds the data of ${hex(disk.memberId)}, which is no longer a member`);
  }
  return LOST_LOG_MESSAGE.test(exitLogOf(host)?.line ?? '') && !facts.supervisor.claimsHealthy
    ? says('has lost log entries that this member acknowledged')
    : undefined;
}

export const hasWrites = (database: Database | undefined): boolean => (database?.revision ?? 1) > 1;

/** What a member that answers has lost from under it. */
export function lossWhileRunning(host: ReachedHost, grouped: Histories): Evidence | undefined {
  const { disk, facts, deletedFiles = [] } = host;
  if (disk.kind === 'empty' || disk.kind === 'no-log') return lossOn(host, grouped);
  if (deletedFiles.length > 0)
    return {
      source: 'host',
      detail: `etcd writes to ${listed(deletedFiles)}, which was deleted or replaced`,
    };
  return disk.kind === 'data' && !disk.database
    ? { source: 'disk', detail: `${facts.dataDir} has a log but no database` }
    : undefined;
}

/** An old copy of a whole disk looks sound. Only the leader knows that it once went further. */
export function lostAcknowledgements(
  { member, copy }: Placement,
  placements: readonly Placement[],
): Evidence | undefined {
  const log = copy?.log;
  if (!log) return undefined;
  const acknowledged = placements
    .flatMap((other) => other.copy?.answer?.acknowledged ?? [])
    .find(({ id, index }) => id === member.id && index > log.lastIndex);
  return (
    acknowledged && {
      source: 'disk',
      detail: `its log ends at index ${log.lastIndex}, and it has told the leader that it holds ${acknowledged.index}`,
    }
  );
}

/** Those whose disks etcd cannot start from, and which may still hold writes. */
export const damagedHosts = (observation: Observation): ReachedHost[] =>
  reachedHosts(observation).filter((host) => host.disk.kind === 'corrupt' || showsBase(host));

/** Whether a look has seen something to start a replay from. Only `recover` walks all of it. */
export const showsBase = ({ disk, strays = [], traces }: ReachedHost): boolean =>
  (disk.kind !== 'data' && strays.some(({ isBase }) => isBase)) ||
  (disk.kind === 'corrupt' &&
    disk.log?.origin === 'restore' &&
    disk.log.clientWrites &&
    (traces?.restorable ?? []).some((id) => id === disk.clusterId)) ||
  ((disk.kind === 'corrupt' || disk.kind === 'no-log') && hasWrites(disk.database)) ||
  (disk.kind === 'corrupt' && disk.logIsWhole === true && !!disk.lastWriteIndex);

export const lacksRestoredData = (host: ReachedHost | undefined): boolean =>
  host?.disk.kind === 'corrupt' && host.disk.lacksRestoredData === true;

/** Also those that have joined since and were filled from these, which their own disks do not show. */
export const withoutRestoredData = (histories: readonly History[]): Copy[] =>
  histories.flatMap(({ copies }) => {
    const shown = copies.filter(({ host }) => lacksRestoredData(host));
    const isFilled = (copy: Copy): boolean =>
      copy.log?.origin !== 'restore' && shown.some((one) => hashesAgree(one, copy));
    return copies.filter((copy) => shown.includes(copy) || isFilled(copy));
  });

/** The one side of a divergence that has it. The others have applied the same log to nothing. */
export function sideWithRestoredData(histories: readonly History[]): History | undefined {
  const lacks = (copy: Copy): boolean => withoutRestoredData(histories).includes(copy);
  const [only, ...more] = histories.filter(({ copies }) => !copies.every(lacks));
  return isDivergence(histories) && more.length === 0 && !only?.copies.some(lacks)
    ? only
    : undefined;
}

export const pathsOf = ({ wal, database }: StrayPart): string[] =>
  [database, wal].filter((path) => path !== undefined);

/** Its log alone is enough for etcd, or the disk would count as corrupt. */
export const lacksDatabase = ({ copy }: Placement): boolean =>
  copy?.host?.disk.kind === 'data' && !copy.host.disk.database;
