import type { Alarm, Member } from '../../core/model/member.ts';
import { hideInUrl } from '../../core/text/secrets.ts';
import { Message } from '../disk/wire.ts';
import type { Responder } from './outcome.ts';

// The field numbers are those of etcd's `rpc.proto`. Field 1 of every reply is its header.

export interface Status {
  readonly version: string;
  /** Absent when it knows of no leader. */
  readonly leaderId: bigint | undefined;
  readonly learner: boolean;
  readonly term: number;
  readonly commitIndex: number;
  readonly appliedIndex: number;
  readonly revision: number;
  readonly dbSizeBytes: number;
  /** The same, less the free pages. */
  readonly dbInUseBytes: number | undefined;
  /** As this member knows them. Listing them instead would go through raft, and add to the log. */
  readonly alarms: Alarm[];
}

/** Two hashes compare only if both revisions are equal. */
export interface KvHash {
  readonly hash: number;
  /** The revision that was hashed. */
  readonly revision: number;
  /** 0 if it has never been compacted. */
  readonly compactRevision: number;
  /** The store's own, when it began to hash. */
  readonly currentRevision?: number;
}

export interface KeyValue {
  readonly key: Buffer;
  readonly value: Buffer;
  readonly createRevision: number;
  readonly modRevision: number;
  readonly version: number;
  /** 0 if it has none. */
  readonly lease: bigint;
}

export interface Range {
  /** The store's current revision, whichever was read. */
  readonly revision: number;
  readonly kvs: KeyValue[];
  /** Of all keys in the range, whatever the limit. */
  readonly count: number;
  readonly more: boolean;
}

export const ALARM_NUMBERS = { NOSPACE: 1, CORRUPT: 2 } as const;

const each = <T>(reply: Message, field: number, convert: (one: Message) => T): T[] =>
  reply.repeated(field).map((bytes) => convert(new Message(bytes)));

const texts = (reply: Message, field: number): string[] => reply.repeated(field).map(String);
const revisionOf = (reply: Message): number => reply.message(1).number(3);

export function toResponder(reply: Message): Responder | undefined {
  const header = reply.message(1);
  return reply.has(1) ? { clusterId: header.id(1), memberId: header.id(2) } : undefined;
}

/** A status has them among its errors, as text. */
export function alarmsIn(errors: readonly string[]): Alarm[] {
  return errors.flatMap((error) => {
    const type = /alarm:\s*(NOSPACE|CORRUPT)/.exec(error)?.[1];
    const memberId = BigInt(/memberID:\s*(\d+)/.exec(error)?.[1] ?? 0);
    return type === 'NOSPACE' || type === 'CORRUPT' ? [{ memberId, type }] : [];
  });
}

export function toStatus(reply: Message): Status {
  return {
    version: reply.text(2),
    leaderId: reply.id(4) || undefined,
    learner: reply.number(10) !== 0,
    term: reply.number(6),
    commitIndex: reply.number(5),
    appliedIndex: reply.number(7),
    revision: revisionOf(reply),
    dbSizeBytes: reply.number(3),
    dbInUseBytes: reply.number(9) || undefined,
    alarms: alarmsIn(texts(reply, 8)),
  };
}

export const toMember = (member: Message): Member => ({
  id: member.id(1),
  name: member.text(2),
  peerUrls: texts(member, 3).map(hideInUrl),
  clientUrls: texts(member, 4).map(hideInUrl),
  learner: member.number(5) !== 0,
});

export const toMembers = (reply: Message, field = 2): { members: Member[] } => ({
  members: each(reply, field, toMember),
});

export const toAlarms = (reply: Message): { alarms: Alarm[] } => ({
  alarms: each(reply, 2, (alarm) =>
    (['NOSPACE', 'CORRUPT'] as const)
      .filter((type) => ALARM_NUMBERS[type] === alarm.number(2))
      .map((type) => ({ memberId: alarm.id(1), type })),
  ).flat(),
});

/** etcd reports its current revision whichever it hashed, and -1 for "never compacted". */
export const toKvHash = (asked: number, reply: Message): KvHash => ({
  hash: reply.number(2),
  revision: asked || revisionOf(reply),
  currentRevision: revisionOf(reply),
  compactRevision: Math.max(Number(BigInt.asIntN(64, reply.id(3))), 0),
});

export const toKeyValue = (kv: Message): KeyValue => ({
  key: kv.bytes(1),
  value: kv.bytes(5),
  createRevision: kv.number(2),
  modRevision: kv.number(3),
  version: kv.number(4),
  lease: kv.id(6),
});

export const toRange = (reply: Message): Range => ({
  revision: revisionOf(reply),
  kvs: each(reply, 2, toKeyValue),
  count: reply.number(4),
  more: reply.number(3) !== 0,
});
