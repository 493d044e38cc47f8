import { createHash } from 'node:crypto';

/** Takes the size and SHA-256 of the bytes that pass through it. */
export class Measure {
  sizeBytes = 0;
  readonly #hash = createHash('sha256');

  async *through(source: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    for await (const chunk of source) {
      this.sizeBytes += chunk.length;
      this.#hash.update(chunk);
      yield chunk;
    }
  }

  get sha256(): string {
    return this.#hash.copy().digest('hex');
  }
}
