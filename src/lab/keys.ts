import { randomBytes } from 'node:crypto';
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import type { Agent } from 'node:https';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod/mini';
import type { TlsPaths } from './certificates.ts';
import type { LabHost } from './host.ts';
import { http, tlsAgent } from './http.ts';
import { waitFor } from './wait.ts';

export interface WriteOptions {
  /** The host or hosts to write through. By default any that answers. */
  readonly on?: string | readonly string[];
  /** False for writes that are meant to be lost, which go under /stray/ and not /lab/. */
  readonly record?: boolean;
  readonly valueBytes?: number;
}

export interface WriterOptions extends WriteOptions {
  /** For each write: 250 by default. */
  readonly timeoutMs?: number;
  /** From one write to the next: 10 by default. */
  readonly paceMs?: number;
}

export interface WriterReport {
  readonly acknowledged: number;
  /** Attempts that failed or timed out; such a write may still have happened. */
  readonly failed: number;
  /** The longest time between two acknowledgements, the writer's own pace included. */
  readonly longestStallMs: number;
}

export interface Writer {
  report(): WriterReport;
  stop(): Promise<WriterReport>;
}

export interface KeySource {
  readonly folder: string;
  /** Asked before each write, as hosts come and go. */
  readonly hosts: () => readonly LabHost[];
  /** With no common name: the gateway refuses one once auth is on. */
  readonly tls: TlsPaths | undefined;
  readonly rootPassword: string | undefined;
}

const ledgerIn = (folder: string): string => join(folder, 'acknowledged-keys');
const base64 = (text: string): string => Buffer.from(text).toString('base64');

export const recordedKeys = (folder: string): string[] =>
  existsSync(ledgerIn(folder))
    ? readFileSync(ledgerIn(folder), 'utf8').split('\n').slice(0, -1)
    : [];

/** Puts keys through etcd's JSON gateway, and turns to the next member after a failure. */
class Pen {
  readonly #source: KeySource;
  readonly #options: WriteOptions;
  readonly #agent: Agent | undefined;
  readonly #prefix: string;
  #turn = 0;
  #token: string | undefined;

  constructor(source: KeySource, options: WriteOptions) {
    this.#source = source;
    this.#options = options;
    this.#agent = source.tls && tlsAgent(source.tls);
    const root = options.record === false ? 'stray' : 'lab';
    this.#prefix = `/${root}/${randomBytes(4).toString('hex')}/`;
  }

  async put(index: number, timeoutMs: number): Promise<string> {
    const { folder, rootPassword: password } = this.#source;
    const hosts = this.#source.hosts();
    const url = `${hosts[this.#turn % hosts.length]?.clientUrl}/v3`;
    const key = this.#prefix + String(index).padStart(6, '0');
    const value = key.padEnd(this.#options.valueBytes ?? 0, '.');
    try {
      if (password && !this.#token) {
        const login = { body: { name: 'root', password }, agent: this.#agent };
        const reply: unknown = JSON.parse(await http(`${url}/auth/authenticate`, login));
        this.#token = z.object({ token: z.string() }).parse(reply).token;
      }
      const body = { key: base64(key), value: base64(value) };
      await http(`${url}/kv/put`, { body, token: this.#token, agent: this.#agent, timeoutMs });
    } catch (error) {
      this.#turn += 1;
      this.#token = undefined;
      throw error;
    }
    if (this.#options.record !== false) appendFileSync(ledgerIn(folder), `${key}\n`);
    return key;
  }

  close(): void {
    this.#agent?.destroy();
  }
}

export async function writeKeys(
  source: KeySource,
  count: number,
  options: WriteOptions,
): Promise<string[]> {
  const pen = new Pen(source, options);
  const keys: string[] = [];
  let next = 0;
  const lane = async (): Promise<void> => {
    while (next < count) {
      const index = next++;
      keys[index] = await waitFor('a write to be acknowledged', () => pen.put(index, 3000));
    }
  };
  try {
    // etcd commits concurrent writes together, which saves most of the time.
    await Promise.all(Array.from({ length: 8 }, lane));
    return keys;
  } finally {
    next = count;
    pen.close();
  }
}

/** Writes keys, one after another, until it is stopped. */
export function startWriter(source: KeySource, options: WriterOptions): Writer {
  const { timeoutMs = 250, paceMs = 10 } = options;
  const pen = new Pen(source, options);
  const tally = { acknowledged: 0, failed: 0, longestStallMs: 0 };
  const stopping = new AbortController();
  let lastMs = performance.now();
  const noteStall = (): void => {
    tally.longestStallMs = Math.max(tally.longestStallMs, performance.now() - lastMs);
  };
  const loop = async (): Promise<void> => {
    for (let index = 0; !stopping.signal.aborted; index++) {
      const pace = sleep(paceMs);
      try {
        await pen.put(index, timeoutMs);
        // The wait for the first includes a handshake, which is no stall of etcd's.
        if (tally.acknowledged + tally.failed > 0) noteStall();
        tally.acknowledged += 1;
        lastMs = performance.now();
      } catch {
        tally.failed += 1;
        noteStall();
      }
      await pace;
    }
    pen.close();
  };
  const finished = loop();
  return {
    report: () => ({ ...tally }),
    async stop() {
      stopping.abort();
      await finished;
      return { ...tally };
    },
  };
}

const Range = z.object({
  kvs: z.optional(z.array(z.object({ key: z.string(), value: z.string() }))),
});

/** Which of `keys` a member lacks, or holds with another value. All of them, if it won't say. */
export async function missingFrom(
  keys: readonly string[],
  etcdctl: (args: string[]) => Promise<string>,
): Promise<string[]> {
  const text = (encoded: string): string => Buffer.from(encoded, 'base64').toString();
  const read = async (consistency: 's' | 'l'): Promise<string[]> => {
    const args = ['get', '/lab/', '--prefix', `--consistency=${consistency}`, '-w', 'json'];
    const { kvs = [] } = Range.parse(JSON.parse(await etcdctl(args)));
    const held = new Map(kvs.map(({ key, value }) => [text(key), text(value)]));
    return keys.filter((key) => !held.get(key)?.startsWith(key));
  };
  const missing = await read('s').catch(() => undefined);
  if (!missing) return [...keys];
  if (missing.length === 0) return missing;
  // It may only be behind. A linearizable read waits for it, where the member can serve one.
  return read('l').catch(() => read('s'));
}
