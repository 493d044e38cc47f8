import { createWriteStream } from 'node:fs';
import { mkdtemp, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import { InputError, messageOf } from '../core/model/input-error.ts';
import { listingOf, render } from '../core/text/command.ts';
import { localFiles } from '../host/files/local.ts';
import { AGE_HEAD_BYTES, decrypted, DecryptionError, isAge } from './age.ts';
import { isGzip, isGzipDamage, notDecompressing } from './gzip-files.ts';
import { explainFileError } from './places/folder.ts';
import { KOPS_DATA, readKopsMeta, withKopsFile } from './places/kops-store.ts';
import { openPlaceOf } from './places/place.ts';
import type { Place } from './places/store.ts';
import { readSidecar, type Sidecar } from './sidecar.ts';

export interface FetchedSnapshot {
  /** An uncompressed file on this machine. It may be the operator's own: only read it. */
  readonly path: string;
  readonly sidecar?: Sidecar;
  /** Why a sidecar that is there was of no use. */
  readonly sidecarProblem?: string;
  /** Deletes the temporary copy, if one was made. */
  dispose(): Promise<void>;
}

export class DamagedSnapshotError extends InputError {
  readonly reason: string;

  constructor(snapshot: string, reason: string) {
    super(`${snapshot} is truncated or damaged: ${reason}`, 'Use another backup.');
    this.reason = reason;
  }
}

/** `text` is a path or an s3:// URL. Compression and encryption are told by content, not by name.
 * `identity` is the path of an age identity file. */
export async function fetchSnapshot(text: string, identity?: string): Promise<FetchedSnapshot> {
  const { place, name, local } = await openPlaceOf(withKopsFile(text));
  try {
    const described = await sidecarOf(place, name);
    const path = place.locate(name);
    if (local && (await isPlainFile(path))) return { ...described, path, dispose: async () => {} };
    return { ...described, ...(await copyPrivately(place, name, identity)) };
  } finally {
    place.close();
  }
}

export async function sidecarOf(
  place: Place,
  name: string,
): Promise<Pick<FetchedSnapshot, 'sidecar' | 'sidecarProblem'>> {
  if (name === KOPS_DATA) {
    const meta = await readKopsMeta(place);
    return typeof meta === 'string' ? { sidecarProblem: meta } : {};
  }
  const reading = await readSidecar(place, name);
  return {
    ...(reading.kind === 'valid' && { sidecar: reading.sidecar }),
    ...('reason' in reading && { sidecarProblem: reading.reason }),
  };
}

async function isPlainFile(path: string): Promise<boolean> {
  const status = await stat(path).catch((error: unknown) => {
    throw explainFileError(error, 'cannot read the snapshot');
  });
  if (status.isDirectory()) {
    throw new InputError(
      `${path} is a folder`,
      render(['Name one file; ', listingOf(path), ' shows them.']),
    );
  }
  if (!status.isFile()) return false;
  const start = await localFiles.readRange(path, 0, AGE_HEAD_BYTES).catch((error: unknown) => {
    throw new InputError(messageOf(error), 'Check that this user may read it.', { cause: error });
  });
  return !isGzip(start) && !isAge(start);
}

async function copyPrivately(
  place: Place,
  name: string,
  identity: string | undefined,
): Promise<FetchedSnapshot> {
  const location = place.locate(name);
  const source = await place.read(name);
  if (!source) {
    throw new InputError(
      `${location} does not exist`,
      render([listingOf(place.label), ' shows what does.']),
    );
  }
  let folder: string | undefined;
  const dispose = async (): Promise<void> => {
    if (folder) await rm(folder, { recursive: true, force: true });
  };
  try {
    const stored = await peek(source, AGE_HEAD_BYTES);
    const { head, whole } = isAge(stored.head)
      ? await peek(decrypted(stored.whole, identity, location), 2)
      : stored;
    folder = await mkdtemp(join(tmpdir(), 'quorate-snapshot-'));
    const path = join(folder, 'snapshot.db');
    const unzip = isGzip(head) ? [createGunzip()] : [];
    await pipeline([whole, ...unzip, createWriteStream(path, { mode: 0o600 })]);
    return { path, dispose };
  } catch (error) {
    source.destroy();
    await dispose();
    if (error instanceof InputError) throw error;
    if (error instanceof DecryptionError) throw new DamagedSnapshotError(location, error.message);
    if (isGzipDamage(error)) {
      throw new DamagedSnapshotError(location, notDecompressing(error));
    }
    throw new InputError(
      `cannot copy ${location} into ${tmpdir()}: ${messageOf(error)}`,
      'Try again; if space is short, set TMPDIR to a folder with room for the whole snapshot.',
      { cause: error },
    );
  }
}

async function peek(
  source: AsyncIterable<Uint8Array>,
  length: number,
): Promise<{ head: Buffer; whole: Readable }> {
  const chunks = source[Symbol.asyncIterator]();
  let start = Buffer.alloc(0);
  while (start.length < length) {
    const next = await chunks.next();
    if (next.done) break;
    start = Buffer.concat([start, next.value]);
  }
  async function* whole(): AsyncGenerator<Uint8Array> {
    yield start;
    yield* { [Symbol.asyncIterator]: () => chunks };
  }
  return { head: start.subarray(0, length), whole: Readable.from(whole(), { objectMode: false }) };
}
