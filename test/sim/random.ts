/** Mixes a number into a 32-bit hash. */
export function mix(hash: number, value: number): number {
  let h = Math.imul(hash ^ value, 0x85ebca6b) + 0x9e3779b9;
  h = Math.imul(h ^ (h >>> 13), 0xc2b2ae35);
  return (h ^ (h >>> 16)) >>> 0;
}

export function hashText(text: string): number {
  let hash = 0;
  for (let at = 0; at < text.length; at++) hash = mix(hash, text.charCodeAt(at));
  return hash;
}

/** The only source of chance in a simulation. */
export class Random {
  readonly #seed: number;
  #drawn = 0;

  constructor(seed: number) {
    this.#seed = mix(mix(1, seed), seed);
  }

  /** Both ends included. */
  between(low: number, high: number): number {
    return low + (mix(mix(this.#seed, ++this.#drawn), this.#seed) % (high - low + 1));
  }

  chance(probability: number): boolean {
    return this.between(0, 9999) < probability * 10_000;
  }

  pick<const T>(items: readonly [T, ...T[]]): T;
  pick<T>(items: readonly T[]): T | undefined;
  pick<T>(items: readonly T[]): T | undefined {
    return items.length > 0 ? items[this.between(0, items.length - 1)] : undefined;
  }

  shuffled<T>(items: readonly T[]): T[] {
    const result: T[] = [];
    for (const item of items) result.splice(this.between(0, result.length), 0, item);
    return result;
  }
}
