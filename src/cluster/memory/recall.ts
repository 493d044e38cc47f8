import { hash } from 'node:crypto';
import { startsOf, summarize } from '../../core/history/continuity.ts';
import { findHistories, type History } from '../../core/history/histories.ts';
import { remember } from '../../core/history/memory.ts';
import { reachedHosts, type Observation } from '../../core/model/observation.ts';
import type { Memory, Past } from '../../core/model/past.ts';
import { memoryText } from '../../instance/state-folder/memory-file.ts';
import type { Adapters } from '../adapters.ts';
import type { ClientPool } from '../clients/client-pool.ts';
import { isLarge } from '../observe/hashing.ts';
import { Memories } from './memories.ts';

const SAMPLED_KEYS = 16;

interface Asking {
  readonly clients: ClientPool;
  readonly timeoutMs: number;
  /** 0 leaves hashes out. */
  readonly hashMs: number;
}

/** Holds one look against this machine's memory, and brings that up to date. */
export class Recall {
  readonly #memories: Pick<Memories, 'of' | 'write'>;
  readonly #sinceMs: number;
  #asked: Promise<Past['asked']> | undefined;

  private constructor(memories: Pick<Memories, 'of' | 'write'>, sinceMs: number) {
    this.#memories = memories;
    this.#sinceMs = sinceMs;
  }

  /** Before anything is asked, or another run's memory could be ahead of this one's answers. */
  static async begin({ memories, clock }: Adapters): Promise<Recall> {
    return new Recall(await memories(), clock.dateMs());
  }

  /** Starts to ask etcd, beside whatever is asked next. A look that skips this is not remembered. */
  ask(observation: Observation, asking: Asking): void {
    this.#asked = this.#ask(observation, asking);
  }

  async onto(observation: Observation): Promise<Observation> {
    const { histories } = findHistories(observation);
    const past = { sinceMs: this.#sinceMs, asked: await this.#asked };
    const sights = histories.map((history) => summarize(history, { ...observation, past }));
    const memory = this.#memories.of(sights);
    const recalled = { ...observation, past: { ...past, memory } };
    const next = this.#asked && remember({ observation: recalled, histories }, memory);
    // To look takes no folder that can be written.
    if (next && memoryText(next) !== (memory && memoryText(memory)))
      await this.#memories.write(next, memory).catch(() => {});
    return recalled;
  }

  async #ask(observation: Observation, asking: Asking): Promise<Past['asked']> {
    const { clients, timeoutMs, hashMs } = asking;
    const history = findHistories(observation).histories.find(({ serving }) => serving);
    const answer = history?.copies.find(({ serving }) => serving)?.answer;
    const client = answer && clients.clientOf(answer);
    if (!history || !answer || !client) return undefined;
    const { clusterId, memberId, version } = answer;
    const expect = { clusterId, memberId };

    const memory = this.#memories.of([summarize(history, observation)]);
    const mayHash = hashMs > 0 && !isLarge(answer);
    const hashAt = async (at: number | undefined): Promise<Memory['hash']> => {
      if (!mayHash || at === undefined) return undefined;
      const reply = await client.hashKv(at, { timeoutMs: hashMs, expect });
      if (reply.kind === 'failed') return undefined;
      const { revision, compactRevision, hash: value } = reply;
      return { version, revision, compactRevision, value };
    };
    const query = { key: '\0', rangeEnd: '\0', keysOnly: true, limit: SAMPLED_KEYS };
    const [range, repeated, latestHash] = await Promise.all([
      client.range({ ...query, serializable: true }, { timeoutMs, expect }),
      hashAt(hashToRepeat(memory, history, observation)?.revision),
      hashAt(history.copies.length === 1 ? answer.first.revision : undefined),
    ]);
    if (range.kind === 'failed') return undefined;
    const keys = range.kvs.map(({ key, createRevision, modRevision }) => ({
      digest: hash('sha256', key).slice(0, 10),
      createRevision,
      modRevision,
    }));
    const sample = { revision: range.revision, count: range.count, keys };
    return { ...expect, sample, hash: repeated, latestHash };
  }
}

/** Equal keys with other values show only in a hash, unless the logs' beginnings can be compared. */
function hashToRepeat(
  memory: Memory | undefined,
  history: History,
  observation: Observation,
): Memory['hash'] {
  const hasFounding = reachedHosts(observation).some(({ traces }) => traces?.founding);
  const then = memory?.hash;
  if (!then || (memory.founding && hasFounding)) return undefined;
  // Other data takes a new process on some member, and the members are held against each other.
  if (then.startsAtMs && then.startsAtMs.join() === startsOf(history)?.join()) return undefined;
  // At the very revision of a compaction, the hash depends on how far that has come.
  return then.revision > Math.max(1, then.compactRevision) ? then : undefined;
}
