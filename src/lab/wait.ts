import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../core/model/input-error.ts';

/** Asks until the answer is neither `false` nor `undefined`. A throw counts as "not yet". */
export async function waitFor<T>(
  what: string,
  ask: () => Promise<T | false | undefined> | T | false | undefined,
  timeoutMs = 60_000,
): Promise<T> {
  const deadline = performance.now() + timeoutMs;
  for (let pauseMs = 20; ; pauseMs = Math.min(pauseMs * 1.3, 250)) {
    let failure = '';
    try {
      const answer = await ask();
      if (answer !== false && answer !== undefined) return answer;
    } catch (error) {
      failure = `: ${messageOf(error)}`;
    }
    if (performance.now() > deadline) throw new Error(`timed out waiting for ${what}${failure}`);
    await sleep(pauseMs);
  }
}

/** Unlike Promise.all, leaves nothing still running behind a failure. */
export async function allFinished(jobs: readonly Promise<unknown>[]): Promise<void> {
  await Promise.allSettled(jobs);
  await Promise.all(jobs);
}
