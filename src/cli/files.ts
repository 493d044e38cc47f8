import { createReadStream } from 'node:fs';
import { rename, rm, stat, writeFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { InputError, messageOf } from '../core/model/input-error.ts';
import { bytes } from '../core/model/words.ts';

const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: 'there is no such file or folder',
  EACCES: 'permission denied',
  EISDIR: 'it is a folder',
  ENOSPC: 'the disk is full',
};

function causeOf(error: unknown): string {
  const code = error instanceof Error && 'code' in error ? String(error.code) : '';
  return CAUSES[code] ?? messageOf(error);
}

/** A file that the operator named, which may be a pipe. */
export async function readOperatorFile(
  path: string,
  what: string,
  maxBytes = 2 ** 20,
): Promise<Buffer> {
  const content = await buffer(createReadStream(path, { end: maxBytes })).catch(
    (error: unknown) => {
      throw new InputError(
        `cannot read ${what} ${path}: ${causeOf(error)}`,
        'Check the path, and that this user may read it.',
      );
    },
  );
  if (content.length <= maxBytes) return content;
  throw new InputError(
    `${what} ${path} is larger than ${bytes(maxBytes)}`,
    'Check that it is the right file.',
  );
}

/** Replaces a file whole or not at all. A device or a pipe is just written to. */
export async function writeOperatorFile(path: string, text: string): Promise<void> {
  const isSpecial = await stat(path).then(
    (found) => !found.isFile(),
    () => false,
  );
  const draft = isSpecial ? path : `${path}.${process.pid}.part`;
  try {
    await writeFile(draft, text, { mode: 0o600 });
    if (!isSpecial) await rename(draft, path);
  } catch (error) {
    if (!isSpecial) await rm(draft, { force: true }).catch(() => {});
    throw new InputError(
      `cannot write ${path}: ${causeOf(error)}`,
      'Name a file in a folder that this user may write to.',
    );
  }
}
