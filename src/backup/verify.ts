import { stat } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import { InputError } from '../core/model/input-error.ts';
import { digestOf } from '../etcd/disk/database/snapshot-digest.ts';
import {
  looksLikeDatabase,
  readSnapshotFile,
  verifyDatabase,
  type SnapshotFile,
} from '../etcd/disk/database/snapshot-file.ts';
import { HostError, type Files } from '../host/host.ts';
import { downloadLocal, localFiles } from '../host/files/local.ts';
import { DamagedSnapshotError, fetchSnapshot, sidecarOf, type FetchedSnapshot } from './fetch.ts';
import { openFolder } from './places/folder.ts';
import { GzipFile, isGzip, isGzipDamage, notDecompressing, unzipped } from './gzip-files.ts';
import type { Sidecar } from './sidecar.ts';
import { whyPkiIsLost } from './stored-digest.ts';

const NO_TRAILER =
  'it has no checksum, like a db copied from a data directory: its structure is sound, but ' +
  'damaged values cannot be detected, and it lacks any write that was still only in the WAL';

export interface IntactSnapshot extends SnapshotFile {
  readonly kind: 'intact';
  /** Of the whole uncompressed file, as `sha256sum` gives it; so is `sizeBytes`. */
  readonly sha256: string;
  /** Only one that agrees with the file. One that does not makes the verdict 'damaged'. */
  readonly sidecar?: Sidecar;
  readonly warnings: readonly string[];
}

export type SnapshotVerdict =
  | IntactSnapshot
  | { readonly kind: 'damaged'; readonly reason: string };

/** Reads all of it. A file that cannot be had is an InputError, and no verdict. */
export async function verifySnapshot(text: string, identity?: string): Promise<SnapshotVerdict> {
  let fetched: FetchedSnapshot | undefined;
  try {
    fetched = await fetchSnapshot(text, identity);
    const verdict = await verifyFetched(fetched);
    const encryption = fetched.sidecar?.encryption;
    if (verdict.kind === 'damaged' || !encryption?.pki) return verdict;
    const fault = await whyPkiIsLost(text, encryption);
    return fault ? { ...verdict, warnings: [...verdict.warnings, fault] } : verdict;
  } catch (error) {
    if (error instanceof DamagedSnapshotError) return { kind: 'damaged', reason: error.reason };
    throw error;
  } finally {
    await fetched?.dispose();
  }
}

/** For a caller that goes on to use the file, and so should fetch it only once. */
export const verifyFetched = (fetched: FetchedSnapshot): Promise<SnapshotVerdict> =>
  judge({ ...fetched, files: localFiles, whole: () => downloadLocal(fetched.path) });

/**
 * For a file on this machine, with nothing written. Undefined if it does not begin as a database.
 * A large compressed file takes several passes.
 */
export async function verifyInPlace(path: string): Promise<SnapshotVerdict | undefined> {
  const gzip = isGzip(await localFiles.readRange(path, 0, 2)) ? new GzipFile(path) : undefined;
  const files = gzip ?? localFiles;
  try {
    const head = await files.readRange(path, 0, 24);
    if (!head || !looksLikeDatabase(head)) return undefined;
    const described = await sidecarOf(openFolder(dirname(path)), basename(path));
    const whole = (): AsyncIterable<Uint8Array> => (gzip ? unzipped(path) : downloadLocal(path));
    return await judge({ ...described, path, files, whole });
  } catch (error) {
    if (isGzipDamage(error)) return { kind: 'damaged', reason: notDecompressing(error) };
    throw error;
  } finally {
    await gzip?.close();
  }
}

interface Specimen extends Omit<FetchedSnapshot, 'dispose'> {
  readonly files: Files;
  readonly whole: () => AsyncIterable<Uint8Array>;
}

async function judge(specimen: Specimen): Promise<SnapshotVerdict> {
  const { path } = specimen;
  const before = await stat(path);
  const verdict = await examine(specimen).catch((error: unknown): SnapshotVerdict => {
    if (error instanceof HostError) {
      throw new InputError(error.message, 'Check the file and its disk.', { cause: error });
    }
    if (!(error instanceof InputError)) throw error;
    // The path may be that of a temporary copy, which means nothing to the operator.
    return { kind: 'damaged', reason: error.message.replaceAll(path, 'the file') };
  });
  if ((await stat(path)).mtimeMs === before.mtimeMs) return verdict;
  throw new InputError(
    `${path} changed while it was read`,
    "Wait until it is whole. If it is a running member's database, save a snapshot from the member instead.",
  );
}

async function examine(specimen: Specimen): Promise<SnapshotVerdict> {
  const { path, files, whole, sidecar, sidecarProblem } = specimen;
  const damaged = (reason: string): SnapshotVerdict => ({ kind: 'damaged', reason });
  // First, since it is quick, and names the cause for a file that is cut short or is no snapshot.
  const file = await readSnapshotFile(files, path);
  const { sizeBytes, sha256, trailer } = await digestOf(whole());
  if (trailer === 'invalid') return damaged('its content does not match its checksum');
  if (sidecar && sidecar.sizeBytes !== sizeBytes) {
    return damaged(`it has ${sizeBytes} bytes, but its sidecar says ${sidecar.sizeBytes}`);
  }
  if (sidecar && sidecar.sha256 !== sha256) {
    return damaged('it is not the file that its sidecar describes');
  }
  // A trailer shows only that the file is as etcd sent it, not that etcd's copy was sound.
  await verifyDatabase(files, path);

  const hasTrailer = trailer === 'valid';
  const warnings = [
    hasTrailer ? undefined : NO_TRAILER,
    sidecarProblem,
    sidecar && revisionMismatch(sidecar, file.revision),
  ].filter((warning) => warning !== undefined);
  return { ...file, kind: 'intact', sizeBytes, sha256, hasTrailer, sidecar, warnings };
}

function revisionMismatch(sidecar: Sidecar, revision: number): string | undefined {
  const fits = sidecar.revisionExact ? revision === sidecar.revision : revision >= sidecar.revision;
  return fits
    ? undefined
    : `it is at revision ${revision}, but its sidecar says ${sidecar.revision}`;
}
