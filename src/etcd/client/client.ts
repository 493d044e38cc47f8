import type { Alarm, Member } from '../../core/model/member.ts';
import { encode, Message } from '../disk/wire.ts';
import type { EtcdLogin } from './auth.ts';
import { Channel, type Send } from './channel.ts';
import { peerUrlsProblem } from './endpoint.ts';
import { unary, type Rpc } from './grpc.ts';
import { getOn } from './http.ts';
import {
  checkResponder,
  EtcdError,
  type CallOptions,
  type Failed,
  type Outcome,
  type Reply,
  type Responder,
} from './outcome.ts';
import {
  ALARM_NUMBERS,
  toAlarms,
  toKvHash,
  toMember,
  toMembers,
  toRange,
  toResponder,
  toStatus,
  type KeyValue,
  type KvHash,
  type Range,
  type Status,
} from './replies.ts';
import { startSnapshot, type Snapshot } from './snapshot.ts';
import type { Target } from './socket.ts';
import { watchSpan, type KeyEvent, type Span, type Watched } from './watch.ts';

interface EtcdClientOptions extends Target {
  readonly login?: EtcdLogin;
}

export interface RangeQuery {
  readonly key: string | Uint8Array;
  /** The first key past the range. With `'\0'` here and as `key`, the range is every key. */
  readonly rangeEnd?: string | Uint8Array;
  /** Answered from this member's own copy, with no quorum. */
  readonly serializable?: boolean;
  /** Fails at once with `no-leader`, instead of waiting for one. */
  readonly requireLeader?: boolean;
  readonly keysOnly?: boolean;
  readonly countOnly?: boolean;
  readonly limit?: number;
  /** A larger answer fails unread, and tells its size. etcd has built it all the same, and etcdctl reads it. */
  readonly maxBytes?: number | undefined;
  readonly revision?: number;
}

export type Members = { readonly members: Member[] };

const LIST = 0;
const DISARM = 2;
const [EQUAL, CREATE_REVISION] = [0, 1];
const STATUS = unary('Maintenance/Status');

/** Talks to one member. Its calls return their failures, and never throw. */
export class EtcdClient {
  readonly url: string;
  /** Each call starts a process, so whoever can do with fewer should. */
  readonly isCostly: boolean = false;
  readonly #channel: Channel;

  constructor({ login, ...target }: EtcdClientOptions) {
    this.url = target.url;
    this.#channel = new Channel(target, login);
  }

  status(options: CallOptions): Promise<Reply<Status>> {
    return this.#read(options, STATUS, toStatus);
  }

  /**
   * Tries the password, which other calls do only when etcd demands it. It needs a quorum, and a
   * login that succeeds adds an entry to the log.
   */
  logIn({ timeoutMs }: CallOptions): Promise<Outcome<object>> {
    return this.#channel.logIn(timeoutMs);
  }

  /** From the member's own copy, so it needs no quorum. */
  memberList(options: CallOptions): Promise<Reply<Members>> {
    return this.#read(options, unary('Cluster/MemberList'), toMembers);
  }

  /** Revision 0 is the current one. */
  hashKv(revision: number, options: CallOptions): Promise<Reply<KvHash>> {
    const rpc = unary('Maintenance/HashKV', encode(revision));
    return this.#read(options, rpc, (reply) => toKvHash(revision, reply));
  }

  range(query: RangeQuery, options: CallOptions): Promise<Reply<Range>> {
    const { key, rangeEnd, limit, revision, serializable, keysOnly, countOnly } = query;
    const unsorted = [undefined, undefined];
    const request = encode(
      key,
      rangeEnd?.length ? rangeEnd : undefined,
      limit,
      revision,
      ...unsorted,
      serializable,
      keysOnly,
      countOnly,
    );
    const headers = query.requireLeader ? { hasleader: 'true' } : undefined;
    return this.#read(options, unary('KV/Range', request, headers, query.maxBytes), toRange);
  }

  /** Visits the writes and deletions of past revisions, in order. */
  events(
    span: Span,
    visit: (event: KeyEvent) => void,
    options: CallOptions,
  ): Promise<Outcome<Watched>> {
    return this.#channel.call({ ...options, repeatable: false }, (send) =>
      send(watchSpan(span, visit, options)),
    );
  }

  /** One transaction, which puts each key only if there is none. `created` says which it did put. */
  create(
    kvs: readonly Pick<KeyValue, 'key' | 'value' | 'lease'>[],
    options: CallOptions,
  ): Promise<Reply<{ readonly created: boolean[] }>> {
    const nested = kvs.map(({ key, value, lease }) => {
      const isAbsent = encode(EQUAL, CREATE_REVISION, key, undefined, 0);
      const put = encode(undefined, encode(key, value, lease));
      return encode(undefined, undefined, undefined, encode(isAbsent, put));
    });
    return this.#change(options, unary('KV/Txn', encode(undefined, nested)), (reply) => ({
      created: reply.repeated(3).map((one) => new Message(one).message(4).number(2) !== 0),
    }));
  }

  lease(id: bigint, options: CallOptions): Promise<Reply<{ readonly isAlive: boolean }>> {
    return this.#read(options, unary('Lease/LeaseTimeToLive', encode(id)), (reply) => ({
      isAlive: reply.number(4) > 0 && BigInt.asIntN(64, reply.id(3)) >= 0n,
    }));
  }

  /** `alarms` has the alarm if it was raised, and is empty if there was none to disarm. */
  disarm(alarm: Alarm, options: CallOptions): Promise<Reply<{ readonly alarms: Alarm[] }>> {
    const request = encode(DISARM, alarm.memberId, ALARM_NUMBERS[alarm.type]);
    return this.#change(options, unary('Maintenance/Alarm', request), toAlarms);
  }

  /** Answers once this member has deleted the records, even if it refuses as "compacted". */
  compact(revision: number, options: CallOptions): Promise<Reply<object>> {
    return this.#change(options, unary('KV/Compact', encode(revision, true)), () => ({}));
  }

  defragment(options: CallOptions): Promise<Reply<object>> {
    return this.#change(options, unary('Maintenance/Defragment'), () => ({}));
  }

  grantLease(seconds: number, options: CallOptions): Promise<Reply<object>> {
    return this.#change(options, unary('Lease/LeaseGrant', encode(seconds)), () => ({}));
  }

  /** Adds an entry to the log that changes nothing: listing the alarms goes through raft. */
  nudge(options: CallOptions): Promise<Reply<{ readonly alarms: Alarm[] }>> {
    return this.#change(options, unary('Maintenance/Alarm', encode(LIST)), toAlarms);
  }

  async addLearner(
    peerUrls: readonly string[],
    options: CallOptions,
  ): Promise<Reply<Members & { readonly added: Member }>> {
    const rpc = unary('Cluster/MemberAdd', encode(peerUrls, true));
    return (
      refusalOf(peerUrls) ??
      this.#change(options, rpc, (reply) => {
        if (!reply.has(2)) throw new EtcdError('not-etcd', 'its answer names no new member');
        return { added: toMember(reply.message(2)), ...toMembers(reply, 3) };
      })
    );
  }

  remove(id: bigint, options: CallOptions): Promise<Reply<Members>> {
    return this.#change(options, unary('Cluster/MemberRemove', encode(id)), toMembers);
  }

  promote(id: bigint, options: CallOptions): Promise<Reply<Members>> {
    return this.#change(options, unary('Cluster/MemberPromote', encode(id)), toMembers);
  }

  /** Not for a learner, which many versions of etcd would list as a voter afterwards. */
  async update(
    id: bigint,
    peerUrls: readonly string[],
    options: CallOptions,
  ): Promise<Reply<Members>> {
    const rpc = unary('Cluster/MemberUpdate', encode(id, peerUrls));
    return refusalOf(peerUrls) ?? this.#change(options, rpc, toMembers);
  }

  /** Only the leader takes this call. */
  moveLeader(id: bigint, options: CallOptions): Promise<Reply<object>> {
    return this.#change(options, unary('Maintenance/MoveLeader', encode(id)), () => ({}));
  }

  /** `timeoutMs` limits the wait for each chunk, not the whole. */
  snapshot(options: CallOptions): Promise<Reply<Snapshot>> {
    return this.#channel.call({ ...options, repeatable: true }, async (send, connection) => ({
      ...(await identify(send, options)),
      ...(await startSnapshot(send, connection, options.timeoutMs)),
    }));
  }

  /** A page of the same port, such as its metrics. */
  readonly page: Target['page'] = (path, timeoutMs) =>
    this.#channel.call({ timeoutMs, repeatable: true }, async (_send, connection) => ({
      page: await getOn(connection, path),
    }));

  /** Fails the calls under way, and all later ones. */
  close(): void {
    this.#channel.close();
  }

  #read<T>(
    options: CallOptions,
    rpc: Rpc<Message>,
    convert: (reply: Message) => T,
  ): Promise<Reply<T>> {
    return this.#channel.call({ ...options, repeatable: true }, async (send) => {
      const reply = await send(rpc);
      return { ...checkResponder(toResponder(reply), options), ...convert(reply) };
    });
  }

  /** A reply would name the wrong member too late, so first ask who is on this connection. */
  #change<T>(
    options: CallOptions,
    rpc: Rpc<Message>,
    convert: (reply: Message) => T,
  ): Promise<Reply<T>> {
    return this.#channel.call({ ...options, repeatable: false }, async (send) => ({
      ...(await identify(send, options)),
      ...convert(await send(rpc)),
    }));
  }
}

const identify = async (send: Send, options: CallOptions): Promise<Responder> =>
  checkResponder(toResponder(await send(STATUS)), options);

export function refusalOf(peerUrls: readonly string[]): Failed | undefined {
  const problem = peerUrlsProblem(peerUrls);
  return problem === undefined ? undefined : new EtcdError('rejected', problem).failed;
}
