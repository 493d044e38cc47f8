import type { Member } from '../../../src/core/model/member.ts';
import { hashText, mix } from '../random.ts';

export type Change =
  | { readonly kind: 'add'; readonly member: Member }
  | { readonly kind: 'remove'; readonly id: bigint }
  | { readonly kind: 'promote'; readonly id: bigint };

export type Payload =
  | Change
  | { readonly kind: 'noop' }
  | { readonly kind: 'write'; readonly key: bigint }
  | { readonly kind: 'publish'; readonly id: bigint; readonly name: string; readonly url: string };

export interface Entry {
  readonly term: number;
  readonly payload: Payload;
  /** Unique to a request; 0 for what etcd writes by itself, the same way every time. */
  readonly requestId: number;
}

/** The keys at one revision. Each write has a bit of its own in `keys`. */
export interface Store {
  readonly revision: number;
  readonly compactRevision: number;
  readonly keys: bigint;
  readonly record: number;
  readonly hash: number;
  readonly before: Store | undefined;
}

/** A place in a log: the entry, and the state that applying the log this far gives. */
export interface Slot {
  readonly entry: Entry;
  readonly index: number;
  /** Which bootstrap or restore the log began with. No witness can see this. */
  readonly founding: number;
  readonly origin: 'bootstrap' | 'restore';
  readonly members: readonly Member[];
  readonly removedIds: readonly bigint[];
  readonly everListed: readonly string[];
  readonly store: Store;
  readonly digest: number;
  readonly distinctive: boolean;
  readonly clientWrites: boolean;
  /** Why applying this change of membership did nothing. */
  readonly rejection: string | undefined;
}

/** One member's data directory. */
export interface Data {
  readonly clusterId: bigint;
  readonly memberId: bigint;
  /** The state before the first entry. */
  readonly base: Slot;
  log: Slot[];
  term: number;
  commit: number;
}

const EMPTY: Store = {
  revision: 1,
  compactRevision: 0,
  keys: 0n,
  record: 0,
  hash: 1,
  before: undefined,
};

export const baseSlot = (founding: number, restored?: Store): Slot => ({
  entry: { term: 0, payload: { kind: 'noop' }, requestId: 0 },
  index: 0,
  founding,
  origin: restored ? 'restore' : 'bootstrap',
  members: [],
  removedIds: [],
  everListed: [],
  store: restored ?? EMPTY,
  digest: 0,
  distinctive: false,
  clientWrites: false,
  rejection: undefined,
});

export const slotAt = (data: Data, index: number): Slot => data.log[index - 1] ?? data.base;
export const lastOf = (data: Data): Slot => slotAt(data, data.log.length);
export const stateOf = (data: Data): Slot => slotAt(data, data.commit);

export function holds(data: Data, { index, digest, entry }: Slot): boolean {
  const own = slotAt(data, index);
  return own.index === index && own.digest === digest && own.entry.term === entry.term;
}

export const votersOf = ({ members }: Pick<Slot, 'members'>): Member[] =>
  members.filter(({ learner }) => !learner);

export const isMajority = (some: number, all: number): boolean => some * 2 > all;

export const isChange = (payload: Payload): payload is Change =>
  payload.kind === 'add' || payload.kind === 'remove' || payload.kind === 'promote';

export function storeAt(store: Store | undefined, revision: number): Store | undefined {
  while (store && store.revision > revision) store = store.before;
  return store?.revision === revision ? store : undefined;
}

export function append(data: Data, entry: Entry): Slot {
  const before = lastOf(data);
  const { payload, requestId } = entry;
  const rejection = isChange(payload) ? rejectionOf(payload, before) : undefined;
  const content = payload.kind === 'add' ? hashText(String(payload.member.id)) : 0;
  const slot: Slot = {
    ...before,
    entry,
    index: before.index + 1,
    digest: mix(mix(before.digest, requestId), content),
    distinctive: before.distinctive || requestId !== 0,
    rejection,
    ...(rejection ? undefined : effectOf(entry, before)),
  };
  data.log.push(slot);
  return slot;
}

/** What etcd finds out only as it applies a change, and so only with a quorum. */
function rejectionOf(change: Change, { members, removedIds }: Slot): string | undefined {
  if (change.kind !== 'add') {
    const member = members.find(({ id }) => id === change.id);
    if (!member) return 'member not found';
    const isFutile = change.kind === 'promote' && !member.learner;
    return isFutile ? 'can only promote a learner member' : undefined;
  }
  const { id, peerUrls, learner } = change.member;
  if (removedIds.includes(id)) return 'member not found';
  if (members.some((other) => other.id === id)) return 'member ID already exist';
  if (members.some((other) => other.peerUrls[0] === peerUrls[0])) return 'Peer URLs already exists';
  const isSecond = learner && members.some((other) => other.learner);
  return isSecond ? 'too many learner members in cluster' : undefined;
}

function effectOf({ payload, requestId }: Entry, before: Slot): Partial<Slot> | undefined {
  const { members, store } = before;
  const amended = (id: bigint, change: Partial<Member>): Member[] =>
    members.map((member) => (member.id === id ? { ...member, ...change } : member));
  switch (payload.kind) {
    case 'noop':
      return undefined;
    case 'write':
      return {
        clientWrites: true,
        store: {
          revision: store.revision + 1,
          compactRevision: store.compactRevision,
          keys: store.keys | payload.key,
          record: requestId,
          hash: mix(store.hash, requestId),
          before: store,
        },
      };
    case 'add':
      return {
        members: [...members, payload.member],
        everListed: [...before.everListed, ...payload.member.peerUrls],
      };
    case 'remove':
      return {
        members: members.filter(({ id }) => id !== payload.id),
        removedIds: [...before.removedIds, payload.id],
      };
    case 'promote':
      return { members: amended(payload.id, { learner: false }) };
    case 'publish':
      return { members: amended(payload.id, { name: payload.name, clientUrls: [payload.url] }) };
  }
}
