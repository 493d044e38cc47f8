import { hex } from '../../core/model/id.ts';
import type { Alarm, Member } from '../../core/model/member.ts';
import { sameEndpoints } from '../../core/model/url.ts';
import { tryParse } from '../../core/text/try-parse.ts';
import { EtcdClient, refusalOf, type Members, type RangeQuery } from '../client/client.ts';
import {
  checkResponder,
  EtcdError,
  type CallOptions,
  type Outcome,
  type Reply,
  type Responder,
} from '../client/outcome.ts';
import {
  toAlarms,
  toMembers,
  toRange,
  toResponder,
  type KvHash,
  type Range,
  type Status,
} from '../client/replies.ts';
import type { Snapshot } from '../client/snapshot.ts';
import type { KeyEvent, Span, Watched } from '../client/watch.ts';
import { Message } from '../disk/wire.ts';
import { batchIn, hashIn, leaseIn, statusIn } from './output.ts';
import { createCall, PROTOBUF, rangeCall, type NewKey } from './requests.ts';
import { Runner, type EtcdctlCall, type EtcdctlWay } from './runner.ts';
import type { Together } from './together.ts';

const JSON_OUT = '--write-out=json';
/** A larger database takes longer to hash than a process to start. */
const SMALL_BYTES = 32 * 2 ** 20;
const NEWLINE = 0x0a;

/** Fails with an EtcdError, or with an InputError where no other member would do better. */
type FetchSnapshot = (idleMs: number) => Promise<Snapshot>;

type Alarms = { readonly alarms: Alarm[] };

/** Talks to one member by running etcdctl beside it, for when its keys cannot be read from here. */
export class EtcdctlClient extends EtcdClient {
  override readonly isCostly = true;
  readonly #runner: Runner;
  readonly #ways: () => readonly EtcdctlWay[];
  readonly #together: Together | undefined;
  #sizeBytes = Infinity;

  readonly #fetchSnapshot: FetchSnapshot | undefined;

  constructor(
    url: string,
    ways: () => readonly EtcdctlWay[],
    {
      fetchSnapshot,
      together,
    }: { fetchSnapshot?: FetchSnapshot | undefined; together?: Together | undefined } = {},
  ) {
    super({ url, dial: () => Promise.reject(new Error('it is reached only through etcdctl')) });
    this.#runner = new Runner(ways);
    [this.#ways, this.#fetchSnapshot, this.#together] = [ways, fetchSnapshot, together];
  }

  override status(options: CallOptions): Promise<Reply<Status>> {
    const convert = (output: Buffer): Responder & Status => {
      const status = statusIn(output);
      this.#sizeBytes = status.dbSizeBytes;
      return status;
    };
    return this.#read(options, { words: ['endpoint', 'status', JSON_OUT] }, convert, true);
  }

  /** From etcd 3.5 on, the member first has a quorum confirm it. */
  override memberList(options: CallOptions): Promise<Reply<Members>> {
    return this.#read(options, { words: ['member', 'list', PROTOBUF] }, (output) =>
      replyIn(output, toMembers),
    );
  }

  override hashKv(revision: number, options: CallOptions): Promise<Reply<KvHash>> {
    const words = ['endpoint', 'hashkv', `--rev=${revision}`, JSON_OUT];
    return this.#read(
      options,
      { words },
      (output) => hashIn(output, revision),
      this.#sizeBytes < SMALL_BYTES,
    );
  }

  override range(query: RangeQuery, options: CallOptions): Promise<Reply<Range>> {
    const call = rangeCall(query);
    return this.#read(options, call, (output) =>
      replyIn(output, (reply) => {
        const range = toRange(call.input === undefined ? reply : reply.message(3).message(1));
        return {
          ...range,
          revision: reply.message(1).number(3),
          ...(query.countOnly && { kvs: [], more: false }),
        };
      }),
    );
  }

  /** An interactive watch ends when its input closes. Any other would stay behind in the pod. */
  override events(
    { first, last }: Span,
    visit: (event: KeyEvent) => void,
    options: CallOptions,
  ): Promise<Outcome<Watched>> {
    let watched: Watched | undefined;
    const take = (line: Buffer): void => {
      const { responder, compactRevision, events } = batchIn(line);
      if (compactRevision > 0) return void (watched = { compactRevision });
      checkResponder(responder, options);
      for (const event of events) if (event.modRevision <= last) visit(event);
      if ((events.at(-1)?.modRevision ?? 0) >= last) watched = { compactRevision: undefined };
    };
    let begun: Buffer[] = [];
    const consume = (chunk: Buffer): boolean => {
      let rest = chunk;
      for (let end; !watched && (end = rest.indexOf(NEWLINE)) >= 0; rest = rest.subarray(end + 1)) {
        take(Buffer.concat([...begun, rest.subarray(0, end)]));
        begun = [];
      }
      begun.push(rest);
      return watched !== undefined;
    };
    const input = `watch --prefix --rev=${first} ""\n`;
    return outcomeOf(async () => {
      await this.#runner.run(
        { words: ['watch', '--interactive', JSON_OUT], input, consume },
        options.timeoutMs,
      );
      if (!watched) throw new EtcdError('hung', `it ended the watch before revision ${last}`);
      return watched;
    });
  }

  /** etcdctl cannot nest transactions, so a batch in which a key exists is halved. */
  override create(
    kvs: readonly NewKey[],
    options: CallOptions,
  ): Promise<Reply<{ readonly created: boolean[] }>> {
    const put = async (some: readonly NewKey[]): Promise<boolean[]> => {
      const output = await this.#runner.run(createCall(some), options.timeoutMs);
      const { isPut } = replyIn(output, (reply) => ({ isPut: reply.number(2) !== 0 }));
      if (isPut || some.length <= 1) return some.map(() => isPut);
      const half = some.length >> 1;
      return [...(await put(some.slice(0, half))), ...(await put(some.slice(half)))];
    };
    return outcomeOf(async () => ({ ...(await this.#identify(options)), created: await put(kvs) }));
  }

  override lease(id: bigint, options: CallOptions): Promise<Reply<{ readonly isAlive: boolean }>> {
    return this.#read(options, { words: ['lease', 'timetolive', hex(id), JSON_OUT] }, leaseIn);
  }

  /** etcdctl disarms every alarm at once, and a CORRUPT one must not go with the others. */
  override async disarm(alarm: Alarm, options: CallOptions): Promise<Reply<Alarms>> {
    const raised = await this.nudge(options);
    if (raised.kind === 'failed') return raised;
    const isIt = ({ type, memberId }: Alarm): boolean =>
      type === alarm.type && memberId === alarm.memberId;
    if (!raised.alarms.some(isIt)) return { ...raised, alarms: [] };
    if (
      raised.alarms.some(
        (one) => !isIt(one) && (one.type !== 'NOSPACE' || alarm.type !== 'NOSPACE'),
      )
    )
      return new EtcdError('rejected', 'etcdctl would disarm the other alarms too. Add --ssh HOST')
        .failed;
    return this.#change(options, ['alarm', 'disarm'], () => ({ alarms: [alarm] }));
  }

  override compact(revision: number, options: CallOptions): Promise<Reply<object>> {
    return this.#change(options, ['compaction', '--physical', String(revision)], () => ({}));
  }

  override defragment(options: CallOptions): Promise<Reply<object>> {
    return this.#change(options, ['defrag'], () => ({}));
  }

  override grantLease(seconds: number, options: CallOptions): Promise<Reply<object>> {
    return this.#change(options, ['lease', 'grant', String(seconds)], () => ({}));
  }

  override nudge(options: CallOptions): Promise<Reply<Alarms>> {
    // On 3.4 this answer has no header.
    return this.#change(options, ['alarm', 'list', PROTOBUF], (output) =>
      understood(() => toAlarms(new Message(output))),
    );
  }

  /** etcdctl wants a name, which it only prints. On 3.4 it prints more than the answer. */
  override async addLearner(
    peerUrls: readonly string[],
    options: CallOptions,
  ): Promise<Reply<Members & { readonly added: Member }>> {
    const words = ['add', 'new', '--learner', `--peer-urls=${peerUrls.join()}`];
    const reply = refusalOf(peerUrls) ?? (await this.#changeMember(options, words));
    if (reply.kind === 'failed') return reply;
    const added = reply.members.find((member) => sameEndpoints(member.peerUrls, peerUrls));
    return added
      ? { ...reply, added }
      : new EtcdError('path-lost', 'the new member is not listed').failed;
  }

  override remove(id: bigint, options: CallOptions): Promise<Reply<Members>> {
    return this.#changeMember(options, ['remove', hex(id)]);
  }

  override promote(id: bigint, options: CallOptions): Promise<Reply<Members>> {
    return this.#changeMember(options, ['promote', hex(id)]);
  }

  override async update(
    id: bigint,
    peerUrls: readonly string[],
    options: CallOptions,
  ): Promise<Reply<Members>> {
    return (
      refusalOf(peerUrls) ??
      this.#changeMember(options, ['update', hex(id), `--peer-urls=${peerUrls.join()}`])
    );
  }

  override moveLeader(id: bigint, options: CallOptions): Promise<Reply<object>> {
    return this.#change(options, ['move-leader', hex(id)], () => ({}));
  }

  /** etcdctl can write one only to a file, so it is fetched in another way. */
  override snapshot(options: CallOptions): Promise<Reply<Snapshot>> {
    return outcomeOf(async () => {
      if (!this.#fetchSnapshot)
        throw new EtcdError('rejected', 'it has no pod in which to take one');
      return {
        ...(await this.#identify(options)),
        ...(await this.#fetchSnapshot(options.timeoutMs)),
      };
    });
  }

  /** Where the first way's etcdctl runs. */
  saveSnapshot(path: string, options: CallOptions): Promise<Reply<object>> {
    return outcomeOf(async () => {
      const responder = await this.#identify(options);
      await this.#runner.run(
        { words: ['snapshot', 'save', path], changes: true, onlyFirstWay: true },
        options.timeoutMs,
      );
      return responder;
    });
  }

  override close(): void {
    this.#runner.close();
    super.close();
  }

  #read<T extends Responder>(
    options: CallOptions,
    call: EtcdctlCall,
    convert: (output: Buffer) => T,
    mayShare = false,
  ): Promise<Outcome<T>> {
    return outcomeOf(async () => {
      const [way] = this.#ways();
      const shared = mayShare && way ? await this.#together?.ask(way, call.words) : undefined;
      const reply = convert(shared ?? (await this.#runner.run(call, options.timeoutMs)));
      checkResponder(reply, options);
      return reply;
    });
  }

  #change<T>(
    options: CallOptions,
    words: string[],
    convert: (output: Buffer) => T,
  ): Promise<Reply<T>> {
    return outcomeOf(async () => ({
      ...(await this.#identify(options)),
      ...convert(await this.#runner.run({ words, changes: true }, options.timeoutMs)),
    }));
  }

  /** Not every release can print these answers as data, so the list is asked for afterwards. */
  async #changeMember(options: CallOptions, words: string[]): Promise<Reply<Members>> {
    const reply = await this.#change(options, ['member', ...words], () => ({}));
    if (reply.kind === 'failed') return reply;
    const list = await this.memberList(options);
    return list.kind === 'ok' ? list : { ...list, fault: 'path-lost' };
  }

  /** A reply would name the wrong member too late, so first ask who is there. */
  async #identify(options: CallOptions): Promise<Responder> {
    const status = await this.status({
      ...options,
      timeoutMs: Math.min(options.timeoutMs, 10_000),
    });
    if (status.kind === 'ok') return { clusterId: status.clusterId, memberId: status.memberId };
    throw new EtcdError(
      status.fault === 'path-lost' ? 'no-path' : status.fault,
      status.reason,
      status.responder && { responder: status.responder },
    );
  }
}

const replyIn = <T>(output: Buffer, convert: (reply: Message) => T): Responder & T =>
  understood(() => {
    const message = new Message(output);
    const responder = toResponder(message);
    return responder && { ...responder, ...convert(message) };
  });

function understood<T>(read: () => T | undefined): T {
  const reply = tryParse(read);
  if (reply !== undefined) return reply;
  throw new EtcdError('path-lost', "etcdctl's output is not understood");
}

async function outcomeOf<T>(work: () => Promise<T>): Promise<Outcome<T>> {
  try {
    return { kind: 'ok', ...(await work()) };
  } catch (error) {
    if (error instanceof EtcdError) return error.failed;
    throw error;
  }
}
