// Disks that no member can run from, and that may yet hold the newest writes.
import { commitIndexOf, revisionOf, type Copy } from '../../history/copy.ts';
import type { Database, Disk, Log } from '../../model/disk.ts';
import { reachedHosts, type ReachedHost } from '../../model/observation.ts';
import type { ClusterState } from '../cluster-state.ts';
import { nearbyOn } from '../hosts/nearby.ts';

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

type Remains = Omit<Ahead, 'index'> & { readonly disk: Disk };

function remainsOn(host: ReachedHost, { retired }: ClusterState): Remains[] {
  const { disk } = host;
  if (disk.kind === 'corrupt' || disk.kind === 'no-log') return [{ host, disk, kind: 'damaged' }];
  if (retired.some((copy) => copy.host === host)) return [{ host, disk, kind: 'removed' }];
  // A restore by hand keeps the IDs and the records, and begins the log anew.
  if (disk.kind !== 'data' || disk.log?.origin === 'restore') return [];
  return nearbyOn(host).flatMap(({ disk: its, folder, continues }) =>
    continues ? { host, disk: its, kind: 'nearby', folder } : [],
  );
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
    .flatMap(({ disk, ...remains }) => {
      const { clusterId = ours, database, log, lastWriteIndex = 0 } = reachOf(disk);
      const applied = database && database.revision > revision ? database.consistentIndex : 0;
      const index = Math.max(
        applied,
        Math.min(lastWriteIndex, committed ? (log?.commitIndex ?? 0) : Infinity),
      );
      return clusterId === ours && index > end ? { ...remains, index } : [];
    });
}

interface Reach {
  readonly clusterId?: bigint | undefined;
  readonly database?: Database | undefined;
  readonly log?: Log | undefined;
  readonly lastWriteIndex?: number | undefined;
}

function reachOf(disk: Disk): Reach {
  if (disk.kind === 'data') return { ...disk, lastWriteIndex: disk.log?.lastWriteIndex };
  return disk.kind === 'corrupt' || disk.kind === 'no-log' ? disk : {};
}
