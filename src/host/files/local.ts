import fs, { closeSync, constants, createReadStream } from 'node:fs';
import { promisify } from 'node:util';
import { messageOf } from '../../core/model/input-error.ts';
import { type FileEntry, type Files, HostError } from '../host.ts';

const BLOCK_BYTES = 1 << 20;

// A look makes hundreds of small reads, and a FileHandle for each would double their cost.
const [open, read] = [promisify(fs.open), promisify(fs.read)];
const [readdir, stat] = [promisify(fs.readdir), promisify(fs.stat)];

export const localFiles: Files = {
  async list(folder) {
    try {
      const names = (
        await readdir(folder).catch((error: unknown) => explain(folder, error))
      ).sort();
      return await Promise.all(names.map((name) => describe(folder, name)));
    } catch (error) {
      return absent(folder, error);
    }
  },

  async read(path, maxBytes) {
    const bytes = await localFiles.readRange(path, 0, maxBytes + 1);
    if (bytes === undefined || bytes.length <= maxBytes) return bytes;
    throw new HostError('failed', `${path} is larger than ${maxBytes} bytes`);
  },

  async readRange(path, offset, length) {
    const file = openShared(path);
    try {
      return await readFrom(await file.descriptor, offset, length);
    } catch (error) {
      return absent(path, error);
    } finally {
      if (--file.readers === 0) file.descriptor.then(closeSync).catch(() => {});
    }
  },
};

const opening = new Map<string, OpenFile>();

interface OpenFile {
  readonly descriptor: Promise<number>;
  readers: number;
}

/** Reads that are asked for together share one `open`, but never one that has already begun. */
function openShared(path: string): OpenFile {
  const file = opening.get(path) ?? {
    descriptor: Promise.resolve().then(() => {
      opening.delete(path);
      // Opening a named pipe would otherwise wait for a writer.
      return open(path, constants.O_RDONLY | constants.O_NONBLOCK);
    }),
    readers: 0,
  };
  file.readers += 1;
  opening.set(path, file);
  return file;
}

export async function* downloadLocal(path: string): AsyncGenerator<Uint8Array> {
  try {
    // Node's small default blocks: larger ones pile up for the collector, and raise the peak memory.
    yield* createReadStream(path);
  } catch (error) {
    throw unreadable(path, error);
  }
}

async function readFrom(file: number, offset: number, length: number): Promise<Buffer> {
  const blocks: Buffer[] = [];
  for (let total = 0; total < length;) {
    // A large `length` is mostly a limit on a small file, and those in /proc do not tell their size.
    const block = Buffer.allocUnsafe(
      Math.min(length - total, length < BLOCK_BYTES ? length : 65_536 + 16 * total, BLOCK_BYTES),
    );
    const { bytesRead } = await read(file, block, 0, block.length, offset + total);
    if (bytesRead === 0) break;
    if (bytesRead === length) return block;
    blocks.push(block.subarray(0, bytesRead));
    total += bytesRead;
  }
  return Buffer.concat(blocks);
}

/** A file above the folder proves it absent, but a file in its place does not. */
async function explain(folder: string, error: unknown): Promise<never> {
  if (codeOf(error) === 'ENOENT' || (await stat(folder)).isDirectory()) throw error;
  throw new Error('not a folder');
}

async function describe(folder: string, name: string): Promise<FileEntry> {
  const about = await stat(`${folder}/${name}`).catch(async () => {
    // A broken link is an entry like any other; a folder that cannot be searched is a failure.
    await stat(`${folder}/.`);
    return undefined;
  });
  const kind = about?.isFile() ? 'file' : about?.isDirectory() ? 'folder' : 'other';
  return { name, kind, sizeBytes: about?.size ?? 0 };
}

const codeOf = (error: unknown): unknown =>
  error instanceof Error && 'code' in error ? error.code : undefined;

function absent(path: string, error: unknown): undefined {
  if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR') return undefined;
  throw unreadable(path, error);
}

function unreadable(path: string, error: unknown): HostError {
  const denied = codeOf(error) === 'EACCES' || codeOf(error) === 'EPERM';
  const said = /^E[A-Z]+: ([^,]+)/.exec(messageOf(error))?.[1] ?? messageOf(error);
  const why = codeOf(error) === 'ESPIPE' ? 'it is a named pipe' : said;
  return new HostError(denied ? 'denied' : 'failed', `cannot read ${path}: ${why}`, {
    cause: error,
  });
}
