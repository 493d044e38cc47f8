import { hex } from '../../core/model/id.ts';

export type EtcdFault =
  /** No TCP: refused, no route, or no such name. */
  | 'refused'
  /** The attempt to connect timed out, or could not be made. It says nothing about the port. */
  | 'no-connection'
  /** TCP connected, and no answer came in time or before it broke. A change may still happen. */
  | 'hung'
  /** The way to it failed before anything was sent, which says nothing of the member. */
  | 'no-path'
  /** The same, later. A change may still happen. */
  | 'path-lost'
  /** We reject its certificate. */
  | 'server-cert'
  /** It rejects ours, or demands one. */
  | 'client-cert'
  | 'not-etcd'
  /** Credentials are needed, or wrong. Like all of the faults below, this is etcd speaking. */
  | 'auth'
  /** It wants a login, and has no quorum to give one. */
  | 'no-login'
  | 'denied'
  | 'learner'
  | 'no-leader'
  /** etcd's own time-out. A change may still happen. */
  | 'timeout'
  | 'wrong-responder'
  /** etcd's other errors, with its text intact; also a request that is unsafe to send. */
  | 'rejected';

export interface Responder {
  readonly clusterId: bigint;
  readonly memberId: bigint;
}

export interface Failed {
  readonly kind: 'failed';
  readonly fault: EtcdFault;
  readonly reason: string;
  /** Who answered instead, for `wrong-responder`. */
  readonly responder?: Responder;
  /** An HTTP request was sent, and the connection then stayed open and silent. */
  readonly isIgnored?: boolean;
  /** Of an answer that was left unread, since it is over the call's `maxBytes`. */
  readonly sizeBytes?: number;
}

export type Outcome<T> = ({ readonly kind: 'ok' } & T) | Failed;
export type Reply<T> = Outcome<Responder & T>;

export interface CallOptions {
  /** For the whole call: connecting, logging in and the answer. A slow path adds to it. */
  readonly timeoutMs: number;
  readonly expect?: Partial<Responder>;
}

/** Carries a failure up to the call that returns it. Only a snapshot's stream lets one out. */
export class EtcdError extends Error {
  readonly failed: Failed;

  constructor(fault: EtcdFault, reason: string, more?: Pick<Failed, 'responder' | 'sizeBytes'>) {
    super(reason);
    this.name = 'EtcdError';
    this.failed = { kind: 'failed', fault, reason, ...more };
  }
}

export function checkResponder(header: Responder | undefined, { expect }: CallOptions): Responder {
  if (!header) throw new EtcdError('not-etcd', 'its answer does not say which member gave it');
  const { clusterId, memberId } = header;
  const wanted = {
    clusterId: expect?.clusterId ?? clusterId,
    memberId: expect?.memberId ?? memberId,
  };
  if (wanted.clusterId === clusterId && wanted.memberId === memberId) return wanted;
  const instead =
    wanted.clusterId === clusterId
      ? `member ${hex(wanted.memberId)}`
      : `a member of cluster ${hex(wanted.clusterId)}`;
  const reason = `answered by member ${hex(memberId)} of cluster ${hex(clusterId)}, not ${instead}`;
  throw new EtcdError('wrong-responder', reason, { responder: { clusterId, memberId } });
}
