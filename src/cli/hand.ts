import type { HandContext } from '../core/plan/step-kind.ts';
import type { Situation } from '../core/situation/situation.ts';
import type { Observer } from '../observe/observer.ts';

/** What a step needs to know to be written out as shell commands. */
export const handContext = (observer: Observer, now: Situation): HandContext => ({
  now,
  supervisor: (host) =>
    observer.reached(host)?.seat.byHand ?? {
      stop: '',
      start: '',
    },
});
