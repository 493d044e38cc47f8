import { loadOperations } from '../apply/journal.ts';
import { mint } from '../apply/rebuild/identity.ts';
import { shellQuote } from '../core/model/shell-quote.ts';
import { unique } from '../core/model/words.ts';
import type { Operation } from '../core/plan/operation.ts';
import type { RebuildOptions } from '../core/plan/recovery/rebuild.ts';
import type { Observer } from '../observe/observer.ts';
import { planOptions } from './change.ts';
import type { ChangeOptions } from './options.ts';

export interface RecoveryOptions extends ChangeOptions {
  readonly gone?: readonly string[];
}

/** In one order, so that the same choices resume an operation however they are typed. */
export const commandWords = (words: readonly string[], { gone = [] }: RecoveryOptions): string =>
  [
    ...words,
    ...unique(gone)
      .sort()
      .flatMap((host) => ['--gone', host]),
  ]
    .map((word) => shellQuote(word))
    .join(' ');

/** Oldest first. */
export const pastRebuilds = async ({ posts }: Observer): Promise<Operation[]> =>
  (await loadOperations(posts, 'journal', 'history')).filter(
    ({ plan }) => plan.recovery?.successor !== undefined,
  );

export const rebuildOptions = (
  command: string,
  options: RecoveryOptions,
  past: readonly Operation[],
): RebuildOptions => ({
  ...planOptions(command, options),
  gone: options.gone ?? [],
  mint,
  past,
});
