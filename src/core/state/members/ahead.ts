// Disks that no member can run from, and that may yet hold the newest writes.
import { compare } from '../../history/compare.ts';
import { commitIndexOf, copiesOf, revisionOf, type Copy } from '../../history/copy.ts';
import { withLogsAsCopies } from '../../history/damaged-rivals.ts';
import type { Database, Disk, Log } from '../../model/disk.ts';
import { reachedHosts, type ReachedHost } from '../../model/observation.ts';
import type { ClusterState } from '../cluster-state.ts';
import { asCopy, nearbyOn } from '../hosts/nearby.ts';

export interface Ahead {
  readonly host: ReachedHost;
  /** Of its last write. */
  readonly index: number;
  readonly kind: 'damaged' | 'removed' | 'nearby';
  readonly folder?: string;
}

export const describeAhead = ({ host: { name }, kind, folder }: Ahead): string =>
  ({
    damaged: `the damaged data on ${name}`,
    removed: `the data of the former member on ${name}`,
    nearby: `${folder} on ${name}`,
  })[kind];

interface Remains extends Omit<Ahead, 'index'> {
  readonly disk: Disk;
  /** Where it can be held against the others. */
  readonly copy: Copy | undefined;
}

function remainsOn(host: ReachedHost, { retired, observation }: ClusterState): Remains[] {
  const { disk, name } = host;
  if (disk.kind === 'corrupt' || disk.kind === 'no-log') {
    const copy = copiesOf(withLogsAsCopies(observation)).find(({ label }) => label === name);
    return [{ host, disk, kind: 'damaged', copy }];
  }
  const removed = retired.find((copy) => copy.host === host);
  if (removed) return [{ host, disk, kind: 'removed', copy: removed }];
  // A restore by hand keeps the IDs and the records, and begins the log anew.
  if (disk.kind !== 'data' || disk.log?.origin === 'restore') return [];
  return nearbyOn(host)
    .filter(({ continues }) => continues)
    .map((one) => ({ ...one, kind: 'nearby', copy: asCopy(one, observation) }));
}

/** Those that show writes of this cluster beyond the end of all these copies. */
export function writesAhead(
  cluster: ClusterState,
  copies: readonly Copy[],
  { committed = false } = {},
): Ahead[] {
  const end = Math.max(
    0,
    ...copies.map((copy) => Math.max(copy.log?.lastIndex ?? 0, commitIndexOf(copy))),
  );
  const revision = Math.max(1, ...copies.map((copy) => revisionOf(copy) ?? 1));
  const ours = copies[0]?.clusterId;
  return reachedHosts(cluster.observation)
    .flatMap((host) => remainsOn(host, cluster))
    .filter(({ host, kind }) => kind === 'nearby' || !copies.some((copy) => copy.host === host))
    .flatMap(({ disk, copy, ...remains }) => {
      // Indexes say nothing across histories. A damaged disk may still be the real one.
      const isForeign = copies.some((one) => copy && compare(one, copy).kind === 'different');
      if (isForeign && (committed || remains.kind !== 'damaged')) return [];
      const { clusterId = ours, database, log, lastWriteIndex = 0 } = reachOf(disk);
      const applied = database && database.revision > revision ? database.consistentIndex : 0;
      const index = Math.max(
        applied,
        Math.min(lastWriteIndex, committed ? (log?.commitIndex ?? 0) : Infinity),
      );
      return clusterId === ours && index > end ? { ...remains, index } : [];
    });
}

export interface Reach {
  readonly clusterId?: bigint | undefined;
  readonly database?: Database | undefined;
  readonly log?: Log | undefined;
  readonly lastWriteIndex?: number | undefined;
}

export function reachOf(disk: Disk): Reach {
  if (disk.kind === 'data') return { ...disk, lastWriteIndex: disk.log?.lastWriteIndex };
  return disk.kind === 'corrupt' || disk.kind === 'no-log' ? disk : {};
}
