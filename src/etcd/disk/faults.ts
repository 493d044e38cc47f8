import type { Files } from '../../host/host.ts';

/** The bytes are not what etcd writes. */
export class Damage extends Error {}

/** A file changed or went away while it was read, which says nothing about its health. */
export class Moved extends Error {}

/** Reads from a file that was there a moment ago. */
export async function readPart(
  files: Files,
  path: string,
  offset: number,
  length: number,
): Promise<Buffer> {
  const bytes = await files.readRange(path, offset, length);
  if (bytes === undefined) throw new Moved(`${path} went away while it was read`);
  return bytes;
}

/** The result of `work`, or the Damage that it met. */
export async function orDamage<T>(work: Promise<T>): Promise<T | Damage> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof Damage) return error;
    throw error;
  }
}

/** For content that is skipped when it is malformed. */
export function unlessMalformed<T>(parse: () => T): T | undefined {
  try {
    return parse();
  } catch (error) {
    if (error instanceof Damage) return undefined;
    throw error;
  }
}
