import { Message } from '../wire.ts';
import { Sweep } from './bolt-tree.ts';
import { isDeletion, type Store } from './database.ts';
import { withWholeKey } from './live-keys.ts';

interface StoredRecord {
  readonly revision: number;
  /** Its place among the writes of that revision. */
  readonly nth: number;
  readonly deleted: boolean;
  /** A KeyValue. That of a deletion has only the key. */
  readonly message: Message;
}

interface Place {
  readonly revision: number;
  readonly fileOffset: number;
  /** 0 for a deletion. */
  readonly size: number;
}

/** Every revision that a database at rest holds. Values stay in the file until they are asked for. */
export class StoredHistory {
  readonly #store: Store;
  readonly #places = new Map<string, Place[]>();

  private constructor(store: Store) {
    this.#store = store;
  }

  static async of(store: Store): Promise<StoredHistory> {
    const history = new StoredHistory(store);
    for await (const leaf of new Sweep(store.bolt).leaves(await store.bucket('key'))) {
      // A restore's revision bump is an empty record.
      for (const item of leaf.items.filter(({ size }) => size > 0)) {
        const key = (await withWholeKey(store, item)).bytes(1).toString('latin1');
        const places = history.#places.get(key) ?? [];
        places.push({
          revision: store.revisionOf(item),
          fileOffset: item.fileOffset,
          size: isDeletion(item) ? 0 : item.size,
        });
        history.#places.set(key, places);
      }
    }
    for (const places of history.#places.values()) places.sort((a, b) => a.revision - b.revision);
    return history;
  }

  /** Not in the order of their revisions. */
  async *records(after: number, upTo: number): AsyncGenerator<StoredRecord> {
    const store = this.#store;
    if (after >= upTo) return;
    for await (const leaf of new Sweep(store.bolt).leaves(await store.bucket('key'))) {
      for (const item of leaf.items) {
        const revision = store.revisionOf(item);
        if (item.size === 0 || revision <= after || revision > upTo) continue;
        yield {
          revision,
          nth: Number(item.key.readBigUInt64BE(9)),
          deleted: isDeletion(item),
          message: store.keyValueOf(item, await store.bolt.value(item)),
        };
      }
    }
  }

  async recordOf(key: Buffer, revision: number): Promise<Message | undefined> {
    const place = this.#places
      .get(key.toString('latin1'))
      ?.findLast((one) => one.revision <= revision);
    return place?.size
      ? new Message(await this.#store.bolt.read(place.fileOffset, place.size))
      : undefined;
  }

  /** The keys at its last revision: how many, and the one that was written last. */
  summary(): { count: number; newest: { key: Buffer; revision: number } | undefined } {
    let [count, name, revision] = [0, '', 0];
    for (const [key, places] of this.#places) {
      const last = places.at(-1);
      if (!last?.size) continue;
      count++;
      if (last.revision > revision) [name, revision] = [key, last.revision];
    }
    return {
      count,
      newest: count > 0 ? { key: Buffer.from(name, 'latin1'), revision } : undefined,
    };
  }
}
