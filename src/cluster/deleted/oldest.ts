/** `too-old` speaks for all before it too. `useless` speaks only for itself, as when it is damaged. */
export type Miss = 'too-old' | 'useless';

/** Each try fetches a whole snapshot, so a place full of useless ones is not gone through. */
const MAX_USELESS = 8;

/** The first of these, which are oldest first, that gives a result. */
export async function oldestOf<T, R extends object>(
  candidates: readonly T[],
  attempt: (candidate: T) => Promise<R | Miss>,
): Promise<R | undefined> {
  let left = candidates;
  let best: R | undefined;
  let useless = 0;
  // Mostly the very oldest will do.
  for (let at = 0, one = left[0]; one !== undefined; one = left[(at = left.length >> 1)]) {
    const result = await attempt(one);
    if (typeof result === 'object') [best, left] = [result, left.slice(0, at)];
    else if (result === 'useless' && useless++ < MAX_USELESS) left = left.toSpliced(at, 1);
    else left = left.slice(at + 1);
  }
  return best;
}
