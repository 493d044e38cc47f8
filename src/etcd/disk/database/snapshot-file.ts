import type { Database } from '../../../core/model/disk.ts';
import { InputError } from '../../../core/model/input-error.ts';
import type { Member } from '../../../core/model/member.ts';
import type { Files } from '../../../host/host.ts';
import { readStore, type Store } from './database.ts';
import { Damage, Moved, readPart } from '../faults.ts';

export { looksLikeDatabase } from './bolt.ts';

export const TRAILER_BYTES = 32;

/** `sizeBytes` is of the pages in use, as etcd reports it, without a trailer. */
export interface SnapshotFile extends Database {
  readonly members: Member[];
  readonly clusterVersion: string | undefined;
  /** A snapshot ends in a SHA-256 of itself; a copied `db` does not. */
  readonly hasTrailer: boolean;
}

/** Describes a snapshot or a copied `db` from a few small reads, which verify little. */
export function readSnapshotFile(files: Files, path: string): Promise<SnapshotFile> {
  return readDatabaseFile(files, path, async (store) => {
    const [{ database, membership, clusterVersion }, rest] = await Promise.all([
      store.contents(),
      readPart(files, path, store.bolt.sizeBytes, TRAILER_BYTES + 1),
    ]);
    if (rest.length > 0 && rest.length < TRAILER_BYTES) {
      throw new Damage(`${path} is truncated: its checksum is cut short`);
    }
    const hasTrailer = rest.length === TRAILER_BYTES;
    return { ...database, members: membership.members, clusterVersion, hasTrailer };
  });
}

/** Checks the structure of every page in use. Only a trailer can vouch for the values. */
export function verifyDatabase(files: Files, path: string): Promise<void> {
  return readDatabaseFile(files, path, (store) => store.verify());
}

/** Reads a database that should be at rest. A file that will not do is an InputError. */
export async function readDatabaseFile<T>(
  files: Files,
  path: string,
  read: (store: Store) => Promise<T>,
): Promise<T> {
  const next = 'Use another copy, or save a new snapshot from a running member.';
  try {
    const found = await readStore(files, path, true, async (store) => {
      if (!(await store.isEtcds())) throw new Damage(`${path} is a bbolt database, but not etcd's`);
      return { result: await read(store) };
    });
    if (found) return found.result;
  } catch (error) {
    if (error instanceof Moved)
      throw new InputError(error.message, 'Stop its etcd, or use a snapshot.');
    throw error instanceof Damage ? new InputError(error.message, next) : error;
  }
  throw new InputError(`${path} is missing or empty`, 'Check the path.');
}
