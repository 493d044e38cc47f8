import { allHashAlike, divergenceIn, gapAfter, wasSeenIn } from '../../core/history/divergence.ts';
import type { Gap, Observation } from '../../core/model/observation.ts';
import type { Divergence } from '../../core/model/past.ts';
import type { ClientPool } from '../clients/client-pool.ts';
import type { Divergences } from '../memory/divergences.ts';
import { withHashes, type IfLarge } from './hashing.ts';

/** What earlier looks from this machine found to differ in one cluster, for one look. */
export class EarlierDivergences {
  readonly #store: Divergences;
  readonly #known: readonly Divergence[];

  private constructor(store: Divergences, known: readonly Divergence[]) {
    [this.#store, this.#known] = [store, known];
  }

  static async read(store: Divergences, observation: Observation): Promise<EarlierDivergences> {
    const known = (await store.read()).filter((one) => wasSeenIn(one, observation));
    return new EarlierDivergences(store, known);
  }

  /** What only a hash may have shown, only a hash can show to be over. */
  async withHashes(
    observation: Observation,
    clients: ClientPool,
    hashMs: number,
    ifLarge: IfLarge,
  ): Promise<Observation> {
    if (hashMs === 0) return observation;
    const isInDoubt = this.#known.length > 0;
    const how = isInDoubt && ifLarge === 'keys' ? 'keys-first' : ifLarge;
    const hashed = await withHashes(observation, (probe) => clients.clientOn(probe), hashMs, how);
    if (isInDoubt && allHashAlike(hashed))
      for (const sides of this.#known) await this.#store.forget(sides);
    return hashed;
  }

  /** Remembers a divergence that this look shows. Gives the doubt that an earlier one leaves. */
  async conclude(observation: Observation): Promise<Gap[]> {
    const divergence = divergenceIn(observation);
    if (divergence) await this.#store.add(divergence);
    const doubt = gapAfter(this.#known, observation);
    return doubt ? [doubt] : [];
  }
}
