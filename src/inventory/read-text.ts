import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { InputError, messageOf } from '../core/model/input-error.ts';
import { decodeSaved, utf16Of } from '../host/saved-text.ts';

/** The file that `flag` names. A stream, since the path may be a pipe, as with <(…). */
export async function readText(path: string, flag: string, maxBytes: number): Promise<string> {
  const bytes = await buffer(createReadStream(path, { end: maxBytes })).catch(
    (error: NodeJS.ErrnoException) => {
      const why = { ENOENT: 'no such file', EISDIR: 'it is a folder', EACCES: 'permission denied' }[
        error.code ?? ''
      ];
      throw new InputError(
        `Cannot read ${path}: ${why ?? messageOf(error)}`,
        `Check the path given with ${flag}.`,
        { cause: error },
      );
    },
  );
  if (bytes.length > maxBytes) throw tooLarge(path, maxBytes);
  if (!utf16Of(bytes) && (!isUtf8(bytes) || bytes.includes(0)))
    throw new InputError(`${path} is not UTF-8 text`, 'Save it as UTF-8.');
  return decodeSaved(bytes);
}

export const tooLarge = (path: string, maxBytes: number): InputError =>
  new InputError(
    `${path} is larger than ${maxBytes / 2 ** 20} MiB`,
    'Check that this is the right file.',
  );
