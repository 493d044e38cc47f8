import { EarlierDivergences } from '../cluster/observe/divergences.ts';
import type { Observer } from '../cluster/observe/observer.ts';
import { findHistories } from '../core/history/histories.ts';
import {
  answersOf,
  reachedHosts,
  type Answer,
  type Gap,
  type Hash,
  type Observation,
} from '../core/model/observation.ts';
import { within } from '../host/time.ts';

const HASH_MS = 240_000;
/** A look waits this long for them, and then goes on without. */
const PATIENCE_MS = 1000;
/** However often things change, a large database spends a twentieth of its time being hashed. */
const REST_FACTOR = 20;

const keyOf = ({ clusterId, memberId }: Answer): string => `${clusterId} ${memberId}`;

/** The members' hashes, taken in the background. They are of one past revision, so they stay true. */
export class Hashes {
  isRunning = false;
  readonly #everyMs: number;
  #byMember = new Map<string, Hash[]>();
  #gaps: Gap[] = [];
  #takenOf = '';
  #dueMs = 0;
  #restedMs = 0;

  constructor(everyMs: number) {
    this.#everyMs = everyMs;
  }

  /** Takes them anew when they are due, or a member has come, gone or restarted. */
  async compare(observer: Observer, observation: Observation): Promise<Observation> {
    const of = [
      ...answersOf(observation).map((one) => `${keyOf(one)} ${one.serving} ${one.learner}`),
      ...reachedHosts(observation).map(({ facts: { process } }) => 'pid' in process && process.pid),
    ].join();
    const nowMs = performance.now();
    const isWanted = of !== this.#takenOf || nowMs >= this.#dueMs;
    if (isWanted && !this.isRunning && nowMs >= this.#restedMs) {
      this.#takenOf = of;
      await within(PATIENCE_MS, this.#take(observer, observation), () => {});
    }
    return { ...this.onto(observation), gaps: [...observation.gaps, ...this.#gaps] };
  }

  onto(observation: Observation): Observation {
    const clients = observation.clients.map(({ result, ...probe }) => ({
      ...probe,
      result:
        result.kind === 'failed'
          ? result
          : { ...result, hashes: this.#byMember.get(keyOf(result)) ?? [] },
    }));
    return { ...observation, clients };
  }

  async #take(observer: Observer, observation: Observation): Promise<void> {
    this.isRunning = true;
    const startedMs = performance.now();
    try {
      // What only a hash has shown, only a hash can show to be over.
      const ifLarge = findHistories(this.onto(observation)).histories.length > 1 ? 'hash' : 'keys';
      const { adapters, clients } = observer;
      const earlier = await EarlierDivergences.read(adapters.divergences, observation);
      const hashed = await earlier.withHashes(
        { ...observation, gaps: [] },
        clients,
        HASH_MS,
        ifLarge,
      );
      this.#byMember = new Map(answersOf(hashed).map((answer) => [keyOf(answer), answer.hashes]));
      this.#gaps = hashed.gaps;
    } finally {
      const endedMs = performance.now();
      const restMs = REST_FACTOR * (endedMs - startedMs - PATIENCE_MS);
      this.#restedMs = endedMs + Math.min(restMs, 6 * this.#everyMs);
      // A compaction may spoil one round, and healing stands still until another has worked.
      this.#dueMs =
        endedMs + this.#everyMs / (this.#gaps.some(({ decisive }) => decisive) ? 20 : 1);
      this.isRunning = false;
    }
  }
}
