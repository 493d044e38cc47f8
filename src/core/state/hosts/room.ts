// Whether etcd's disks have room for what it will write next.
import type { Disk } from '../../model/disk.ts';
import type { InstanceFacts } from '../../model/instance.ts';
import { bytes, count } from '../../text/words.ts';

export interface Shortage {
  readonly folder: string;
  readonly flag: 'data-dir' | 'wal-dir';
  readonly unit: 'bytes' | 'inodes';
  /** etcd cannot start, or will die at once. Otherwise it only will before long. */
  readonly isFull: boolean;
  readonly detail: string;
}

/** Less than this holds no snapshot, nor a database's next growth. */
const FULL_BYTES = 2 ** 20;
const SEGMENT_BYTES = 64_000_000;
/** etcd keeps five segments and five snapshots, and makes each new one before it drops the oldest. */
const FEW_INODES = 16;

/** The worst lack of room, if there is one. Without `disk`, the database's size is left out. */
export function shortageOn(facts: InstanceFacts, disk?: Disk): Shortage | undefined {
  const { dataDir, walDir = '', freeBytes, walFreeBytes, start, process, lastWords } = facts;
  if (dataDir === undefined) return undefined;
  const exitedForSpace = process.kind === 'none' && /no space left/i.test(lastWords?.line ?? '');
  // The next segment, and the one that etcd keeps ready.
  const fullBytes = exitedForSpace ? 2 * SEGMENT_BYTES : FULL_BYTES;
  const databaseBytes = (disk && 'database' in disk && disk.database?.sizeBytes) || 0;
  const inData = { folder: dataDir, flag: 'data-dir' } as const;
  const inWal = { folder: walDir, flag: 'wal-dir' } as const;

  const ofBytes = (
    place: Pick<Shortage, 'folder' | 'flag'>,
    free = Infinity,
    needed: number,
    use: string,
  ): Shortage[] => {
    const isFull = free < fullBytes;
    if (!isFull && free >= needed) return [];
    const detail = isFull
      ? `the disk under ${place.folder} is full: it has ${bytes(free)} free${exitedForSpace ? `, and a start needs ${bytes(fullBytes)}` : ''}`
      : `the disk under ${place.folder} has ${bytes(free)} free, and etcd needs ${bytes(needed)} for ${use}`;
    return [{ ...place, unit: 'bytes', isFull, detail }];
  };
  const ofInodes = (place: Pick<Shortage, 'folder' | 'flag'>, free = Infinity): Shortage[] => {
    if (free >= FEW_INODES) return [];
    const isFull = free === 0 || (exitedForSpace && free < 4);
    const left = free === 0 ? 'no inode' : `only ${count(free, 'inode')}`;
    const detail = `the disk under ${place.folder} ${isFull ? 'is full: it has' : 'has'} ${left} left`;
    return [{ ...place, unit: 'inodes', isFull, detail }];
  };
  const [segment, copy] = ['its next WAL segment', 'a second copy of its database'];
  const all = [
    ...(walFreeBytes === undefined
      ? ofBytes(inData, freeBytes, SEGMENT_BYTES + databaseBytes, `${segment} and ${copy}`)
      : ofBytes(inData, freeBytes, databaseBytes, copy)),
    ...ofBytes(inWal, walFreeBytes, SEGMENT_BYTES, segment),
    ...ofInodes(inData, start?.freeInodes),
    ...ofInodes(inWal, start?.walFreeInodes),
  ];
  return all.find(({ isFull }) => isFull) ?? all[0];
}
