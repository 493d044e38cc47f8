// Which damaged disk `check` names with --keep, where `recover` may find no proof to choose by.
import { commitIndexOf, revisionOf, type Copy } from '../../history/copy.ts';
import type { Database, Log } from '../../model/disk.ts';
import type { ReachedHost } from '../../model/observation.ts';
import { memberOn, type ClusterState } from '../cluster-state.ts';
import { reachOf, writesAhead, type Ahead, type Reach } from './ahead.ts';
import { damagedHosts, hasWrites } from './storage.ts';

/**
 * The furthest damaged disk, if a compaction may have removed all that proves it to go on from
 * these copies, and nothing speaks against that. `recover` takes it only when it is named.
 */
export function aheadUnproven(cluster: ClusterState, copies: readonly Copy[]): Ahead | undefined {
  const [ahead] = writesAhead(cluster, copies).sort((a, b) => b.index - a.index);
  const { database, log } = ahead?.kind === 'damaged' ? reachOf(ahead.host.disk) : {};
  const member = ahead && memberOn(cluster, ahead.host.name)?.member;
  if (!ahead || !database || !member) return undefined;
  // With no log it has no cluster ID, and may be an earlier install's.
  const { disk } = ahead.host;
  if (disk.kind === 'no-log' && disk.memberIds?.includes(member.id) === false) return undefined;
  if (mayBeOverruled(log, damagedHosts(cluster.observation))) return undefined;
  const isUnproven = (copy: Copy): boolean =>
    (revisionOf(copy) ?? Infinity) < database.compactRevision &&
    (log?.spans[0]?.first ?? Infinity) > commitIndexOf(copy);
  const mayBeNewer = (copy: Copy): boolean =>
    mayBeNewerThan(database, copy.log, revisionOf(copy) ?? 0, commitIndexOf(copy));
  return copies.every(isUnproven) && !copies.some(mayBeNewer) ? ahead : undefined;
}

/** The same where every disk is damaged. */
export function furthestUnproven(hosts: readonly ReachedHost[]): ReachedHost | undefined {
  const endOf = ({ disk }: ReachedHost): number => {
    const { database, lastWriteIndex = 0 } = reachOf(disk);
    return Math.max(hasWrites(database) ? (database?.consistentIndex ?? 0) : 0, lastWriteIndex);
  };
  const [first, ...others] = hosts
    .filter((host) => endOf(host) > 0)
    .sort((a, b) => endOf(b) - endOf(a));
  const { clusterId, database, log } = first ? reachOf(first.disk) : {};
  if (!database || database.compactRevision === 0 || log?.origin === 'bootstrap') return undefined;
  if (mayBeOverruled(log, others)) return undefined;
  const reaches = others.map(({ disk }) => reachOf(disk));
  const isUnproven = (other: Reach): boolean =>
    other.database
      ? other.database.revision < database.compactRevision
      : (other.log?.lastIndex ?? 0) < database.consistentIndex;
  const mayBeNewer = (other: Reach): boolean =>
    (other.clusterId ?? clusterId) !== (clusterId ?? other.clusterId) ||
    mayBeNewerThan(
      database,
      other.log,
      other.database?.revision ?? 0,
      other.database?.consistentIndex ?? 0,
    );
  return reaches.some(isUnproven) && !reaches.some(mayBeNewer) ? first : undefined;
}

/** The longest log may be a crashed leader's, and its end of no account beside a later leader's. */
const mayBeOverruled = (log: Log | undefined, others: readonly ReachedHost[]): boolean =>
  others.some(({ disk }) => log && (reachOf(disk).log?.lastTerm ?? 0) > log.lastTerm);

/** Only a restore puts a revision above its index, and what it restored may be the newer data. */
const mayBeNewerThan = (
  database: Database,
  log: Log | undefined,
  revision: number,
  index: number,
): boolean =>
  log?.forcedOut !== undefined ||
  ((log?.origin === 'restore' || revision > index) &&
    database.revision <= database.consistentIndex);
