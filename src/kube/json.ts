import { tryParse } from '../core/text/try-parse.ts';
import type * as z from 'zod/mini';

/** Undefined unless it is JSON of that shape. The parser's message would quote secrets. */
export const parseJson = <T>(shape: z.ZodMiniType<T>, bytes: Buffer): T | undefined =>
  tryParse(() => shape.parse(JSON.parse(bytes.toString())));
