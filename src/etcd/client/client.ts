import type { Alarm, Member } from '../../core/model/member.ts';
import type { EtcdLogin } from './auth.ts';
import { Channel, type Send } from './channel.ts';
import { peerUrlsProblem } from './endpoint.ts';
import { Cluster, KV, Maintenance, type RangeResponse, type StatusResponse } from './etcd_pb.ts';
import {
  type CallOptions,
  checkResponder,
  EtcdError,
  type Outcome,
  type Reply,
  type Responder,
} from './outcome.ts';
import {
  ALARM_NUMBERS,
  type KvHash,
  type Range,
  type Status,
  toAlarms,
  toKvHash,
  toMember,
  toMembers,
  toRange,
  toStatus,
} from './replies.ts';
import { type Snapshot, startSnapshot } from './snapshot.ts';
import type { Target } from './socket.ts';

interface EtcdClientOptions extends Target {
  readonly login?: EtcdLogin;
}

interface RangeQuery {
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
  readonly revision?: number;
}

type Members = { readonly members: Member[] };

const LIST = 0;
const DISARM = 2;

/** Talks to one member. Its calls return their failures, and never throw. */
export class EtcdClient {
  readonly url: string;
  readonly #channel: Channel;

  constructor({ login, ...target }: EtcdClientOptions) {
    this.url = target.url;
    this.#channel = new Channel(target, login);
  }

  status(options: CallOptions): Promise<Reply<Status>> {
    return this.#read(options, askStatus, toStatus);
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
    return this.#read(
      options,
      (send) => send(Cluster, (cluster, rpc) => cluster.memberList({}, rpc)),
      (reply) => toMembers(reply),
    );
  }

  /** Revision 0 is the current one. */
  hashKv(revision: number, options: CallOptions): Promise<Reply<KvHash>> {
    return this.#read(
      options,
      (send) => send(Maintenance, (etcd, rpc) => etcd.hashKV({ revision: BigInt(revision) }, rpc)),
      (reply) => toKvHash(revision, reply),
    );
  }

  range(query: RangeQuery, options: CallOptions): Promise<Reply<Range>> {
    const { key, rangeEnd = '', limit = 0, revision = 0, requireLeader, ...flags } = query;
    const ask = (send: Send): Promise<RangeResponse> =>
      send(KV, (kv, { signal, headers }) => {
        const keys = { key: Buffer.from(key), rangeEnd: Buffer.from(rangeEnd) };
        return kv.range(
          { ...keys, ...flags, limit: BigInt(limit), revision: BigInt(revision) },
          { signal, headers: requireLeader ? { ...headers, hasleader: 'true' } : headers },
        );
      });
    return this.#read(options, ask, toRange);
  }

  /** `alarms` has the alarm if it was raised, and is empty if there was none to disarm. */
  disarm(alarm: Alarm, options: CallOptions): Promise<Reply<{ readonly alarms: Alarm[] }>> {
    const request = { action: DISARM, memberId: alarm.memberId, type: ALARM_NUMBERS[alarm.type] };
    return this.#change(options, async (send) =>
      toAlarms(await send(Maintenance, (etcd, rpc) => etcd.alarm(request, rpc))),
    );
  }

  /** Adds an entry to the log that changes nothing: listing the alarms goes through raft. */
  nudge(options: CallOptions): Promise<Reply<{ readonly alarms: Alarm[] }>> {
    return this.#change(options, async (send) =>
      toAlarms(await send(Maintenance, (etcd, rpc) => etcd.alarm({ action: LIST }, rpc))),
    );
  }

  addLearner(
    peerUrls: readonly string[],
    options: CallOptions,
  ): Promise<Reply<Members & { readonly added: Member }>> {
    const request = { peerUrls: [...peerUrls], learner: true };
    return this.#changeUrls(peerUrls, options, async (send) => {
      const reply = await send(Cluster, (cluster, rpc) => cluster.memberAdd(request, rpc));
      if (!reply.member) throw new EtcdError('not-etcd', 'its answer names no new member');
      return { added: toMember(reply.member), ...toMembers(reply) };
    });
  }

  remove(id: bigint, options: CallOptions): Promise<Reply<Members>> {
    return this.#change(options, async (send) =>
      toMembers(await send(Cluster, (cluster, rpc) => cluster.memberRemove({ id }, rpc))),
    );
  }

  promote(id: bigint, options: CallOptions): Promise<Reply<Members>> {
    return this.#change(options, async (send) =>
      toMembers(await send(Cluster, (cluster, rpc) => cluster.memberPromote({ id }, rpc))),
    );
  }

  /** Not for a learner, which many versions of etcd would list as a voter afterwards. */
  update(id: bigint, peerUrls: readonly string[], options: CallOptions): Promise<Reply<Members>> {
    const request = { id, peerUrls: [...peerUrls] };
    return this.#changeUrls(peerUrls, options, async (send) =>
      toMembers(await send(Cluster, (cluster, rpc) => cluster.memberUpdate(request, rpc))),
    );
  }

  /** Only the leader takes this call. */
  moveLeader(id: bigint, options: CallOptions): Promise<Reply<object>> {
    return this.#change(options, async (send) => {
      await send(Maintenance, (etcd, rpc) => etcd.moveLeader({ id }, rpc));
      return {};
    });
  }

  /** `timeoutMs` limits the wait for each chunk, not the whole. */
  snapshot(options: CallOptions): Promise<Reply<Snapshot>> {
    return this.#channel.call({ ...options, repeatable: true }, async (send, connection) => ({
      ...checkResponder((await askStatus(send)).header, options),
      ...(await startSnapshot(send, connection, options.timeoutMs)),
    }));
  }

  /** Fails the calls under way, and all later ones. */
  close(): void {
    this.#channel.close();
  }

  #read<R extends { readonly header?: Responder }, T>(
    options: CallOptions,
    ask: (send: Send) => Promise<R>,
    convert: (reply: R) => T,
  ): Promise<Reply<T>> {
    return this.#channel.call({ ...options, repeatable: true }, async (send) => {
      const reply = await ask(send);
      return { ...checkResponder(reply.header, options), ...convert(reply) };
    });
  }

  /** A reply would name the wrong member too late, so first ask who is on this connection. */
  #change<T>(options: CallOptions, act: (send: Send) => Promise<T>): Promise<Reply<T>> {
    return this.#channel.call({ ...options, repeatable: false }, async (send) => ({
      ...checkResponder((await askStatus(send)).header, options),
      ...(await act(send)),
    }));
  }

  #changeUrls<T>(
    peerUrls: readonly string[],
    options: CallOptions,
    act: (send: Send) => Promise<T>,
  ): Promise<Reply<T>> {
    const problem = peerUrlsProblem(peerUrls);
    if (problem === undefined) return this.#change(options, act);
    return Promise.resolve(new EtcdError('rejected', problem).failed);
  }
}

const askStatus = (send: Send): Promise<StatusResponse> =>
  send(Maintenance, (etcd, rpc) => etcd.status({}, rpc));
