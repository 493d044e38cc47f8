import { messageOf } from '../../core/model/input-error.ts';
import { duration } from '../../core/text/words.ts';
import type { RemoteProcess, StartProcess } from '../../host/process.ts';
import { within } from '../../host/time.ts';
import { statedFault } from '../client/grpc.ts';
import { EtcdError } from '../client/outcome.ts';
import type { Variables } from './variables.ts';

/** A place where etcdctl can be run, with the certificates that it finds there. */
export interface Etcdctl {
  readonly start: StartProcess;
  readonly flags: readonly string[];
  readonly variables: Variables;
}

/** One way to a member: that etcdctl, and the member's URL from there. */
export interface EtcdctlWay {
  readonly etcdctl: Etcdctl;
  readonly url: string;
  /** The member runs in the same container. */
  readonly isOwn?: boolean;
}

export interface EtcdctlCall {
  readonly words: readonly string[];
  readonly input?: string;
  /** It is not tried in another way once it has begun. */
  readonly changes?: boolean;
  readonly onlyFirstWay?: boolean;
  /** Takes the output as it comes, and says when it has had enough. */
  readonly consume?: (chunk: Buffer) => boolean;
}

/** What a busy API server, kubelet and runtime may add to a call. */
const START_MS = 3000;
const MAX_OUTPUT_BYTES = 256 * 2 ** 20;

/** Runs etcdctl against one member, by the first way that works. It throws only EtcdErrors. */
export class Runner {
  readonly #ways: () => readonly EtcdctlWay[];
  readonly #running = new Set<RemoteProcess>();
  readonly #closing = new AbortController();
  /** A kubelet that is down would otherwise hold up every call. */
  #working: Etcdctl | undefined;

  constructor(ways: () => readonly EtcdctlWay[]) {
    this.#ways = ways;
  }

  async run(call: EtcdctlCall, timeoutMs: number): Promise<Buffer> {
    const isWorking = ({ etcdctl }: EtcdctlWay): number => Number(etcdctl === this.#working);
    let first: EtcdError | undefined;
    const ways = this.#ways().slice(0, call.onlyFirstWay ? 1 : undefined);
    for (const way of ways.toSorted((a, b) => isWorking(b) - isWorking(a))) {
      try {
        return await this.#runBy(way, call, timeoutMs);
      } catch (error) {
        if (!(error instanceof EtcdError)) throw error;
        const { fault } = error.failed;
        if (fault !== 'no-path' && (fault !== 'path-lost' || call.changes || call.consume))
          throw error;
        first ??= error;
      }
    }
    throw first ?? new EtcdError('no-path', 'no pod that has etcdctl is running');
  }

  close(): void {
    this.#closing.abort(new Error('the client has been closed'));
    for (const process of this.#running) process.close();
  }

  async #runBy(way: EtcdctlWay, call: EtcdctlCall, timeoutMs: number): Promise<Buffer> {
    const { etcdctl, url, isOwn = false } = way;
    const limits = ['dial', 'command'].map(
      (stage) => `--${stage}-timeout=${Math.ceil(timeoutMs)}ms`,
    );
    const command = (): string[] =>
      etcdctl.variables.command(url, isOwn, [...etcdctl.flags, ...limits, ...call.words]);
    // Each turn that is repeated has learned of one more variable, or that there is no `env`.
    for (;;) {
      const words = command();
      const ran = await this.#runOnce(etcdctl, words, call, timeoutMs);
      if (Buffer.isBuffer(ran)) return ran;
      if (!etcdctl.variables.learn(words, ran.said) || command().join() === words.join())
        throw ran.error;
    }
  }

  async #runOnce(
    etcdctl: Etcdctl,
    words: string[],
    call: EtcdctlCall,
    timeoutMs: number,
  ): Promise<Buffer | { said: string; error: EtcdError }> {
    const output = new Output(call.consume);
    const process = await this.#start(
      etcdctl,
      words,
      call.input,
      output,
      Math.min(timeoutMs, 10_000) + START_MS,
    );
    this.#running.add(process);
    try {
      const lost = (error: unknown): never => {
        throw new EtcdError('path-lost', messageOf(error));
      };
      const ending = await within(
        timeoutMs + START_MS,
        Promise.race([output.enough, process.ended.catch(lost)]),
        (ms) => lost(`etcdctl's answer did not come through the API server within ${duration(ms)}`),
      );
      this.#working = etcdctl;
      if (!ending || ending.exitCode === 0) return Buffer.concat(output.chunks);
      return { said: ending.stderr, error: faultIn(ending.stderr, timeoutMs) };
    } catch (error) {
      if (error instanceof EtcdError) return { said: error.message, error };
      throw error;
    } finally {
      this.#running.delete(process);
      process.close();
    }
  }

  async #start(
    etcdctl: Etcdctl,
    words: string[],
    input: string | undefined,
    output: Output,
    limitMs: number,
  ): Promise<RemoteProcess> {
    const late = new AbortController();
    const starting = etcdctl.start(
      { words, input, onOutput: output.take },
      AbortSignal.any([late.signal, this.#closing.signal]),
    );
    try {
      return await within(limitMs, starting, () => {
        late.abort();
        throw new Error(`the API server did not start etcdctl within ${duration(limitMs)}`);
      });
    } catch (error) {
      throw new EtcdError('no-path', messageOf(error));
    }
  }
}

class Output {
  readonly chunks: Buffer[] = [];
  readonly enough: Promise<undefined>;
  take: (chunk: Buffer) => void = () => {};

  constructor(consume: EtcdctlCall['consume']) {
    let [sizeBytes, isOver] = [0, false];
    const keep = (chunk: Buffer): boolean => {
      if ((sizeBytes += chunk.length) > MAX_OUTPUT_BYTES)
        throw new EtcdError('not-etcd', 'its answer is over 256 MiB');
      this.chunks.push(chunk);
      return false;
    };
    this.enough = new Promise((resolve, reject) => {
      this.take = (chunk) => {
        try {
          if (!isOver && (isOver = (consume ?? keep)(chunk))) resolve(undefined);
        } catch (error) {
          isOver = true;
          reject(error);
        }
      };
    });
    this.enough.catch(() => {}); // It may fail before the caller has the process.
  }
}

/** etcdctl ends most failures with "context deadline exceeded", and logs the cause before that. */
function faultIn(stderr: string, timeoutMs: number): EtcdError {
  const said = (pattern: RegExp): string | undefined => pattern.exec(stderr)?.[0];
  const stated = said(
    /etcdserver: (?:[^"\\\n()]|\([^)\n]*\))+|(?<=desc = )(?:auth|mvcc|lease): [^"\\\n)]+/,
  );
  if (stated) return statedFault(stated);
  const refusal = said(/connection refused|no route to host|network is unreachable|no such host/);
  if (refusal) return new EtcdError('refused', refusal);
  const distrust = said(/x509: [^"\\\n]+/);
  if (distrust) return new EtcdError('server-cert', `its certificate fails: ${distrust}`);
  const alert = said(/remote error: tls: [\w ]*certificate[\w ]*/);
  if (alert) return new EtcdError('client-cert', `it rejects the pod's certificate: ${alert}`);
  if (said(/deadline exceeded|DeadlineExceeded/))
    return new EtcdError('hung', `it gave no answer within ${duration(timeoutMs)}`);
  const last = (stderr.trim().split('\n').at(-1) ?? '').slice(0, 300);
  if (said(/code = (Unavailable|Canceled)/))
    return new EtcdError('hung', `the connection broke before the answer: ${last}`);
  // Whatever else stops etcdctl is no word of the member's.
  return new EtcdError('path-lost', `etcdctl failed: ${last || 'it was killed'}`);
}
