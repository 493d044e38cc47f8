import type { Database, Fingerprints } from '../../../core/model/disk.ts';
import type { Alarm, Member } from '../../../core/model/member.ts';
import { minorOf } from '../../../core/model/version.ts';
import type { Files } from '../../../host/host.ts';
import { Finder, Sweep } from './bolt-tree.ts';
import { Bolt, VALUE_START_BYTES, type Item, type TreeNode } from './bolt.ts';
import { shortDigest } from '../wal/entry-digests.ts';
import { Damage, Moved, orDamage, unlessMalformed } from '../faults.ts';
import { parseId, parseMemberJson, replay, type Membership } from '../membership.ts';
import { Message } from '../wire.ts';

const ATTEMPTS = 4;
/** Of the buckets that are read whole: all but `key`, `lease` and those of auth. */
const MAX_SMALL_BUCKET_BYTES = 4 * 1024 * 1024;
const MAX_BUCKETS = 256;
const REVISION_BYTES = 17;
const EMPTY_BUCKET: TreeNode = { leaf: true, items: [], page: 0, pages: 0 };

export interface Contents {
  readonly database: Database;
  readonly membership: Membership;
  readonly clusterVersion: string | undefined;
  /** The minor version of etcd that last wrote it, where that is 3.6 or later. */
  readonly storageMinor: number | undefined;
  /** Trails `database.compactRevision` while a compaction is under way. */
  readonly finishedCompactRevision: number;
  /** False if etcd committed during the read: the revision may then be newer than the index. */
  readonly settled: boolean;
}

export interface LastWrite {
  readonly revision: number;
  readonly isPut: boolean;
  readonly isBumped: boolean;
}

type Pairs = Map<string, Buffer>;

/** etcd's buckets in one view of a bbolt file. */
export class Store {
  readonly bolt: Bolt;
  readonly #root: TreeNode;
  readonly #finder: Finder;

  private constructor(bolt: Bolt, root: TreeNode) {
    this.bolt = bolt;
    this.#root = root;
    this.#finder = new Finder(bolt);
  }

  static async of(bolt: Bolt): Promise<Store> {
    return new Store(bolt, await bolt.root());
  }

  /** Whether etcd has used the file: a new bbolt database has no buckets. */
  async isEtcds(): Promise<boolean> {
    return (await this.#find('key')) !== undefined;
  }

  async bucket(name: string): Promise<TreeNode> {
    const item = await this.#find(name);
    return item ? this.bolt.bucket(item) : EMPTY_BUCKET;
  }

  async item(bucket: string, key: string): Promise<Item | undefined> {
    const item = await this.#finder.last(await this.bucket(bucket), Buffer.from(key));
    return item?.key.toString() === key ? item : undefined;
  }

  async contents(): Promise<Contents> {
    const [meta, members, removed, alarms, cluster, newest] = await Promise.all([
      this.#pairs('meta'),
      this.#pairs('members'),
      this.#pairs('members_removed'),
      this.#pairs('alarm'),
      this.#pairs('cluster'),
      this.bucket('key').then((keys) => this.#finder.last(keys)),
    ]);
    const number = (name: string): number => leadingNumber(meta.get(name));
    const finishedCompactRevision = number('finishedCompactRev');
    const compactRevision = Math.max(number('scheduledCompactRev'), finishedCompactRevision);
    const clusterVersion = cluster.get('clusterVersion')?.toString();
    // A new cluster can take some seconds to record its storage version.
    const minor = minorOf(meta.get('storageVersion')?.toString() ?? clusterVersion ?? '');
    const parsed = unlessMalformed(() => ({
      membership: membershipIn(members, removed, meta),
      alarms: [...alarms.keys()].flatMap(parseAlarm),
    }));
    if (!parsed) throw new Damage(`${this.bolt.path} holds a malformed member or alarm`);
    return {
      database: {
        revision: Math.max(1, newest ? this.revisionOf(newest) : 0, compactRevision),
        compactRevision,
        consistentIndex: number('consistent_index'),
        sizeBytes: this.bolt.sizeBytes,
        alarms: parsed.alarms,
      },
      membership: parsed.membership,
      clusterVersion,
      storageMinor: minor >= 6 ? minor : undefined,
      finishedCompactRevision,
      settled: true,
    };
  }

  /** Digests the first record of each revision, where no compaction can have touched it. */
  async records(revisions: readonly number[]): Promise<Fingerprints['records']> {
    const [{ database }, keys] = await Promise.all([this.contents(), this.bucket('key')]);
    const held = revisions.filter(
      (it) => Number.isInteger(it) && it > 1 && it <= database.revision,
    );
    const found = await Promise.all(
      held.map(async (revision) => {
        // As a deletion's key, which sorts after the key of a put and before the next record's.
        const limit = Buffer.from('00000000_\0\0\0\0\0\0\0\0t');
        limit.writeBigUInt64BE(BigInt(revision));
        const item = await this.#finder.last(keys, limit);
        if (!item || this.revisionOf(item) !== revision) return [];
        return [{ revision, digest: recordDigest(item) }];
      }),
    );
    return found.flat();
  }

  /** The last record that a revision wrote, or else the last before it: a whole KeyValue. */
  async recordAt(revision: number): Promise<Message | undefined> {
    const item = await this.#itemAt(revision);
    return item && this.keyValueOf(item, await this.bolt.value(item));
  }

  /** The newest record that a client wrote. `--bump-revision` adds an empty one after it. */
  async lastWrite(): Promise<LastWrite | undefined> {
    const newest = await this.#itemAt(Number.MAX_SAFE_INTEGER);
    const isBumped = newest?.size === 0;
    const item = isBumped ? await this.#itemAt(this.revisionOf(newest) - 1) : newest;
    return item && { revision: this.revisionOf(item), isPut: !isDeletion(item), isBumped };
  }

  /** Walks every page in use, as bbolt does on opening, and parses each record's start. */
  async verify(): Promise<void> {
    const sweep = new Sweep(this.bolt);
    const buckets: { name: string; root: TreeNode }[] = [{ name: '', root: this.#root }];
    for (const { name, root } of buckets) {
      for await (const leaf of sweep.leaves(root)) {
        for (const item of leaf.items) {
          if (name === 'key') this.keyValueOf(item);
          if (!item.isBucket) continue;
          if (buckets.length > MAX_BUCKETS)
            throw this.bolt.damage(leaf.page, 'has too many buckets');
          buckets.push({ name: item.key.toString(), root: await this.bolt.bucket(item) });
        }
      }
    }
  }

  revisionOf(item: Item): number {
    const { key } = item;
    if (key.length >= REVISION_BYTES && key[8] === 0x5f) return leadingNumber(key);
    throw new Damage(`${this.bolt.path} has a malformed revision at offset ${item.fileOffset}`);
  }

  keyValueOf(item: Item, start = item.start): Message {
    this.revisionOf(item);
    const message = unlessMalformed(() => new Message(start, item.size));
    if (message) return message;
    throw new Damage(`${this.bolt.path} has a malformed record at offset ${item.fileOffset}`);
  }

  async #itemAt(revision: number): Promise<Item | undefined> {
    const limit = Buffer.from('00000000~');
    limit.writeBigUInt64BE(BigInt(revision));
    return this.#finder.last(await this.bucket('key'), limit);
  }

  async #find(name: string): Promise<Item | undefined> {
    const item = await this.#finder.last(this.#root, Buffer.from(name));
    return item?.key.toString() === name ? item : undefined;
  }

  async #pairs(name: string): Promise<Pairs> {
    const pairs: Pairs = new Map();
    let bytes = 0;
    for await (const leaf of new Sweep(this.bolt).leaves(await this.bucket(name))) {
      for (const item of leaf.items) {
        bytes += item.key.length + item.size + 16;
        if (bytes > MAX_SMALL_BUCKET_BYTES) throw this.bolt.damage(leaf.page, `overfills ${name}`);
        pairs.set(item.key.toString('latin1'), await this.bolt.value(item));
      }
    }
    return pairs;
  }
}

export const isDeletion = ({ key }: Item): boolean => key.length > REVISION_BYTES;

/** Over the record's revision, its size and its start, which holds the key. */
const recordDigest = ({ key, size, start }: Item): string =>
  shortDigest(Buffer.concat([key, Buffer.from(`${size}:`), start.subarray(0, VALUE_START_BYTES)]));

const leadingNumber = (bytes: Buffer | undefined): number =>
  bytes && bytes.length >= 8 ? Number(bytes.readBigUInt64BE(0)) : 0;

function parseAlarm(key: string): Alarm[] {
  const alarm = new Message(Buffer.from(key, 'latin1'));
  const type = ([undefined, 'NOSPACE', 'CORRUPT'] as const)[alarm.number(2)];
  return type ? [{ memberId: alarm.id(1), type }] : [];
}

function membershipIn(members: Pairs, removed: Pairs, meta: Pairs): Membership {
  // Before 3.5.20 a promotion reaches only the confState. Its IDs are too long for JSON.parse.
  const voters = /"voters":\[([\d,]*)\]/.exec(meta.get('confState')?.toString() ?? '')?.[1];
  const listed = [...members].map(([key, json]): Member => {
    const id = parseId(key);
    const { name, peerUrls, clientUrls, learner } = parseMemberJson(json.toString());
    const promoted = voters?.split(',').includes(String(id)) ?? false;
    return { id, name, peerUrls, clientUrls, learner: learner && !promoted };
  });
  return replay({ members: listed, removedIds: [...removed.keys()].map(parseId) }, []);
}

/**
 * Reads from a database that etcd may be writing. Damage counts only if no commit came between.
 * A busy, distant member always commits in between; there, two readings that `agree` will do.
 */
export async function readStore<T>(
  files: Files,
  path: string,
  live: boolean,
  read: (store: Store) => Promise<T>,
  agree: (earlier: T, later: T) => T | undefined = () => undefined,
): Promise<T | undefined> {
  let earlier: T | undefined;
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const bolt = await Bolt.open(files, path);
    if (!bolt) return undefined;
    const result = await orDamage(Store.of(bolt).then(read));
    if (result instanceof Damage) {
      if (await bolt.hasMoved()) continue;
      throw result;
    }
    if (!live || !(await bolt.hasMoved())) return result;
    const agreed = earlier === undefined ? undefined : agree(earlier, result);
    if (agreed !== undefined) return agreed;
    earlier = result;
  }
  throw new Moved(`${path} kept changing while it was read`);
}

export const readContents = (
  files: Files,
  path: string,
  live: boolean,
): Promise<Contents | undefined> =>
  readStore(
    files,
    path,
    live,
    (store) => store.contents(),
    (earlier, later) =>
      later.database.revision >= earlier.database.revision &&
      later.database.consistentIndex >= earlier.database.consistentIndex
        ? { ...later, settled: false }
        : undefined,
  );
