import type { Member } from '../../../core/model/member.ts';
import { unlessMalformed } from '../faults.ts';
import { parseMemberJson, type Change } from '../membership.ts';
import { Message } from '../wire.ts';

export const ENTRY = { normal: 0, confChange: 1 } as const;
export const CONF_CHANGE = { add: 0, remove: 1, update: 2, addLearner: 3 } as const;

export interface Entry {
  readonly type: number;
  readonly term: number;
  readonly index: number;
  readonly data: Buffer;
}

interface Meaning {
  /** It carries a request's ID, which holds the time at which the member started. */
  readonly distinctive: boolean;
  readonly clientWrite: boolean;
  /** A request of the v2 API, other than those that members make of themselves. */
  readonly usesV2?: boolean;
  readonly change?: Change | undefined;
  /** The version that it gives the cluster, from 3.6 on. */
  readonly version?: string;
}

const NO_MEANING: Meaning = { distinctive: false, clientWrite: false };

/** Fields of InternalRaftRequest: put, delete, lease grant and revoke, and changes to auth. */
const WRITES = [4, 5, 8, 9, 1000, 1011, 1100, 1101, 1103, 1104, 1105, 1200, 1201, 1203, 1204];
const TXN = 6;
const SET_VERSION = 1300;
const SET_ATTRIBUTES = 1301;

export function parseEntry(bytes: Buffer): Entry {
  const entry = new Message(bytes);
  return {
    type: entry.number(1),
    term: entry.number(2),
    index: entry.number(3),
    data: entry.bytes(4),
  };
}

export function meaningOf({ type, data }: Entry): Meaning {
  if (data.length === 0) return NO_MEANING;
  const meaning = unlessMalformed((): Meaning => {
    const request = new Message(data);
    if (type === ENTRY.normal) return request.has(2) ? v2Meaning(request) : v3Meaning(request);
    const change = type === ENTRY.confChange ? confChange(request) : undefined;
    return { distinctive: request.number(1) !== 0, clientWrite: false, change };
  });
  // What cannot be understood must not make a copy look blank.
  return meaning ?? { distinctive: false, clientWrite: true };
}

/** `force-new-cluster` writes its removals itself, so they have no request's ID. */
export const isForcedRemoval = ({
  change,
  distinctive,
}: Pick<Meaning, 'change' | 'distinctive'>): boolean => change?.kind === 'remove' && !distinctive;

/**
 * What every member holds alike of an entry. The changes that found a cluster have no request ID:
 * each member writes its own, and 3.7 encodes them differently from earlier versions.
 */
export function sharedPayload({ type, data }: Entry): Buffer {
  if (type !== ENTRY.confChange) return data;
  const founding = unlessMalformed(() => {
    const change = new Message(data);
    return change.id(1) === 0n ? Buffer.from(`${change.number(2)} ${change.id(3)}`) : undefined;
  });
  return founding ?? data;
}

function confChange(request: Message): Change | undefined {
  const [type, id] = [request.number(2), request.id(3)];
  if (type === CONF_CHANGE.remove) return { kind: 'remove', id };
  const { promote, ...fields } = parseMemberJson(request.text(4));
  const member: Member = { id, ...fields };
  if (type === CONF_CHANGE.update) return { kind: 'update', id, member };
  return promote ? { kind: 'promote', id } : { kind: 'add', id, member };
}

/** Up to 3.5, members publish their names and the cluster version through the v2 API. */
function v2Meaning(request: Message): Meaning {
  const [method, path] = [request.text(2), request.text(3)];
  const clientWrite = ['PUT', 'POST', 'DELETE'].includes(method) && !path.startsWith('/0/');
  const id = /^\/0\/members\/([0-9a-f]{1,16})\/attributes$/.exec(path)?.[1];
  if (id === undefined || method !== 'PUT')
    return { distinctive: true, clientWrite, usesV2: method !== 'PUT' || path !== '/0/version' };
  const { name, clientUrls } = parseMemberJson(request.text(4));
  const change: Change = { kind: 'publish', id: BigInt(`0x${id}`), name, clientUrls };
  return { distinctive: true, clientWrite, change };
}

function v3Meaning(request: Message): Meaning {
  const clientWrite =
    WRITES.some((field) => request.has(field)) || (request.has(TXN) && writes(request.bytes(TXN)));
  if (request.has(SET_VERSION))
    return { distinctive: true, clientWrite, version: request.message(SET_VERSION).text(1) };
  if (!request.has(SET_ATTRIBUTES)) return { distinctive: true, clientWrite };
  const set = request.message(SET_ATTRIBUTES);
  const attributes = set.message(2);
  const change: Change = {
    kind: 'publish',
    id: set.id(1),
    name: attributes.text(1),
    clientUrls: attributes.repeated(2).map(String),
  };
  return { distinctive: true, clientWrite, change };
}

/** Whether either branch of a transaction, at any depth, puts or deletes. */
function writes(outermost: Buffer): boolean {
  const pending = [outermost];
  for (let bytes = pending.pop(); bytes; bytes = pending.pop()) {
    const txn = new Message(bytes);
    for (const step of [...txn.repeated(2), ...txn.repeated(3)]) {
      const operation = new Message(step);
      if (operation.has(2) || operation.has(3)) return true;
      if (operation.has(4)) pending.push(operation.bytes(4));
    }
  }
  return false;
}
