import { stat } from 'node:fs/promises';
import { Readable } from 'node:stream';
import type { Decrypter, Encrypter } from 'age-encryption';
import { InputError, messageOf } from '../core/model/input-error.ts';
import { readOperatorFile } from '../host/files/bounded-read.ts';
import { decodeSaved } from '../host/files/saved-text.ts';

type Bytes = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

const MAGIC = 'age-encryption.org/';
export const AGE_HEAD_BYTES = MAGIC.length;

export const isAge = (head: Buffer | undefined): boolean =>
  head?.toString('latin1', 0, MAGIC.length) === MAGIC;

/** The bytes are not those that were encrypted. */
export class DecryptionError extends Error {}

/** Throws an InputError unless each is a public key. */
export async function checkRecipients(recipients: readonly string[] | undefined): Promise<void> {
  if (recipients) await (await encrypterFor(recipients)).encrypt('');
}

export async function* encrypted(
  source: Bytes,
  recipients: readonly string[],
): AsyncGenerator<Uint8Array> {
  const encrypter = await encrypterFor(recipients);
  yield* await encrypter.encrypt(asWebStream(source));
}

/** `identity` is the path of a file from `age-keygen`, and `name` says what is being read. */
export async function* decrypted(
  source: Bytes,
  identity: string | undefined,
  name: string,
): AsyncGenerator<Uint8Array> {
  if (identity === undefined) {
    throw new InputError(
      `${name} is encrypted`,
      'Add --identity FILE, with the private key that `age-keygen` wrote.',
    );
  }
  const decrypter = await decrypterFor(identity);
  let sourceError: unknown;
  try {
    yield* await decrypter.decrypt(asWebStream(source, (error) => (sourceError = error)));
  } catch (error) {
    if (sourceError !== undefined) throw sourceError;
    // The library has no class or code for this.
    if (!messageOf(error).startsWith('no identity matched'))
      throw new DecryptionError(`it does not decrypt (${messageOf(error)})`, { cause: error });
    throw new InputError(
      `no key in ${identity} opens ${name}`,
      "Give the identity of one of its recipients. A backup's .json file lists them.",
    );
  }
}

async function encrypterFor(recipients: readonly string[]): Promise<Encrypter> {
  const encrypter = new (await import('age-encryption')).Encrypter();
  for (const recipient of recipients) {
    try {
      encrypter.addRecipient(recipient);
    } catch {
      // The text is not repeated, as it may be the private key.
      throw new InputError(
        'a recipient is not an age public key',
        'Give the age1… that `age-keygen -y FILE` prints. SSH keys and plugins are not supported.',
      );
    }
  }
  return encrypter;
}

/** A pipe, as with <(…), can be read only once. */
const fromPipes = new Map<string, Promise<Decrypter>>();

async function decrypterFor(path: string): Promise<Decrypter> {
  if (/^\s*AGE-SECRET-KEY-/i.test(path))
    throw new InputError('--identity takes a file, not the key', 'Give the path of its file.');
  const isFile = (await stat(path).catch(() => undefined))?.isFile() ?? true;
  const reading = fromPipes.get(path) ?? readIdentities(path);
  if (!isFile) fromPipes.set(path, reading);
  return reading;
}

async function readIdentities(path: string): Promise<Decrypter> {
  const keys = decodeSaved(await readOperatorFile(path, 'the identity file'))
    .split('\n')
    .map((line) => line.trim())
    .filter((line) => line !== '' && !line.startsWith('#'));
  const decrypter = new (await import('age-encryption')).Decrypter();
  try {
    for (const key of keys) decrypter.addIdentity(key);
    if (keys.length > 0) return decrypter;
  } catch {
    // The library's message may quote the key.
  }
  throw new InputError(
    `${path} is not an age identity file`,
    'Give the file that `age-keygen` wrote. For one with a passphrase: --identity <(age -d FILE).',
  );
}

/** Takes a chunk only when one is asked for, so that memory stays flat. */
function asWebStream(
  source: Bytes,
  onError: (error: unknown) => void = () => {},
): ReadableStream<Uint8Array> {
  const chunks: AsyncIterator<Uint8Array> = Readable.from(source, { highWaterMark: 1 })[
    Symbol.asyncIterator
  ]();
  return new ReadableStream<Uint8Array>({
    async pull(controller) {
      const next = await chunks.next().catch((error: unknown) => {
        onError(error);
        throw error;
      });
      if (next.done) controller.close();
      else controller.enqueue(next.value);
    },
    async cancel() {
      await chunks.return?.();
    },
  });
}
