import type { Base } from '../../../core/history/replay/material.ts';
import type { Files } from '../../../host/host.ts';
import { Message } from '../wire.ts';
import { Damage, unlessMalformed } from '../faults.ts';
import type { LastPut } from '../wal/pieces.ts';
import { Bolt, type Item } from './bolt.ts';
import { isDeletion, Store } from './database.ts';
import { firstLeaf, Sweep } from './bolt-tree.ts';
import { markOfPut } from '../wal/asked.ts';
import { shareTheirPast, type StoredPuts } from '../../../core/history/replay/overlap.ts';

/** How many deletions are passed over in the search for the newest put. */
const MAX_DELETIONS = 200;

export interface FoundBase {
  readonly base: Base;
  readonly put: LastPut | undefined;
  readonly oldest: readonly number[];
  /** Notes in the base how it compares with these. */
  compareWith(all: readonly FoundBase[]): Promise<void>;
}

/** Walks every page of one tree of a database at rest. Throws Damage; undefined if it was never used. */
export async function readBase(
  files: Files,
  file: string,
  about: Pick<Base, 'path' | 'folder' | 'older' | 'sha256' | 'clusterId' | 'isAsRestored'>,
): Promise<FoundBase | undefined> {
  const bolt = await Bolt.open(files, file, about.older);
  const store = bolt && (await Store.of(bolt));
  if (!store || !(await store.isEtcds())) return undefined;
  await store.verify();
  const [{ database, membership }, term] = await Promise.all([
    store.contents(),
    store.item('meta', 'term'),
  ]);
  const { consistentIndex: index, revision, sizeBytes } = database;
  if (index === 0 && revision > 1)
    throw new Damage(`${about.path} does not say how much of the log it has applied`);
  const put = await newestPut(store, revision);
  const records = new Map<number, string>();
  let reading: Promise<StoredPuts> | undefined;
  const stored = (): Promise<StoredPuts> => (reading ??= storedPuts(store));
  const unlike = new Set<Base>();
  const base: Base = {
    ...about,
    unlike,
    index,
    revision,
    sizeBytes,
    records,
    memberIds: membership.members.map(({ id }) => id),
    hasPut: put !== undefined,
    term: term?.size === 8 ? Number(term.start.readBigUInt64BE()) || undefined : undefined,
  };
  return {
    base,
    put: put && { base, ...put, stored },
    oldest: await oldestPuts(store),
    async compareWith(all) {
      for (const one of await store.records(all.map((other) => other.base.revision)))
        records.set(one.revision, one.digest);
      // Members' own databases are told apart by their logs, and reading all of each is dear.
      for (const { base: other, put: theirs } of base.folder?.inUse ? [] : all) {
        if (!theirs || other === base || (base.folder && base.folder === other.folder)) continue;
        if (
          !shareTheirPast(await stored(), await theirs.stored(), Math.min(revision, other.revision))
        )
          unlike.add(other);
      }
    },
  };
}

async function newestPut(
  store: Store,
  newest: number,
): Promise<Pick<LastPut, 'key' | 'value' | 'revision'> | undefined> {
  for (let at = newest; at > 1 && newest - at < MAX_DELETIONS; at--) {
    const record = await store.recordAt(at);
    if (!record) break;
    // A deletion's record has only its key.
    const revision = record.number(3);
    if (revision > 0) return { key: record.bytes(1), value: record.bytes(5), revision };
  }
  return undefined;
}

/** A restore's revision bump is an empty record. */
const isPut = (item: Item): boolean => item.size > 0 && !isDeletion(item);

async function putIn({ bolt }: Store, item: Item): Promise<{ mark: number; lease: bigint }> {
  const bytes = await bolt.value(item);
  // Only a record's start was checked. One that is damaged further on matches nothing.
  const record = unlessMalformed(() => new Message(bytes)) ?? new Message(Buffer.alloc(0));
  const lease = record.id(6);
  return { mark: markOfPut(record.bytes(1), record.bytes(5), lease), lease };
}

/** The marks of the first page of puts. Any that were restored come before all others. */
export async function oldestPuts(store: Store): Promise<number[]> {
  const { items } = await firstLeaf(store.bolt, await store.bucket('key'));
  return Promise.all(items.filter(isPut).map(async (item) => (await putIn(store, item)).mark));
}

async function storedPuts(store: Store): Promise<StoredPuts> {
  const { database } = await store.contents();
  const leases = new Set<bigint>();
  for await (const { items } of new Sweep(store.bolt).leaves(await store.bucket('lease')))
    for (const { key } of items) if (key.length === 8) leases.add(key.readBigUInt64BE());
  const leaves: { first: Buffer; marks: number[]; revisions: number[] }[] = [];
  for await (const { items } of new Sweep(store.bolt).leaves(await store.bucket('key'))) {
    const [marks, revisions]: [number[], number[]] = [[], []];
    for (const item of items.filter(isPut)) {
      const { mark, lease } = await putIn(store, item);
      if (lease) leases.add(lease);
      marks.push(mark);
      revisions.push(store.revisionOf(item));
    }
    if (items[0]) leaves.push({ first: Buffer.from(items[0].key), marks, revisions });
  }
  leaves.sort((a, b) => a.first.compare(b.first));
  return {
    marks: leaves.flatMap(({ marks }) => marks),
    revisions: leaves.flatMap(({ revisions }) => revisions),
    compactRevision: database.compactRevision,
    leases,
    hasAlarm: database.alarms.length > 0,
  };
}
