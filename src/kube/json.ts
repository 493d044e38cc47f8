import type * as z from 'zod/mini';

/** Undefined unless it is JSON of that shape. The parser's message would quote secrets. */
export function parseJson<T>(shape: z.ZodMiniType<T>, bytes: Buffer): T | undefined {
  try {
    return shape.parse(JSON.parse(bytes.toString()));
  } catch {
    return undefined;
  }
}
