// HashKV holds the read lock of etcd's backend until it has read every record, and applying a write
// takes that lock. A range reads from a copy of the buffer, and holds up no write while it does.
import type { Answer } from '../../core/model/observation.ts';
import { inUseOf } from '../../core/state/space.ts';
import type { EtcdClient } from '../../etcd/client/client.ts';
import type { CallOptions } from '../../etcd/client/outcome.ts';
import type { KeyValue, Range } from '../../etcd/client/replies.ts';

/** About what etcd has to hold in memory for one page. */
const PAGE_BYTES = 8 * 2 ** 20;
/** For each page etcd counts all the keys that follow, and writes do wait for that. */
const MOST_PAGES = 128;
const LEAST_KEYS = 100;

export interface Reader {
  readonly answer: Answer;
  readonly client: EtcdClient;
}

type Query = Parameters<EtcdClient['range']>[0];

const optionsFor = ({ clusterId, memberId }: Answer, timeoutMs: number): CallOptions => ({
  timeoutMs,
  expect: { clusterId, memberId },
});

/**
 * Holds every key's name and revisions against the other members', and the values of the page
 * that `turn` picks. Undefined if they differ or cannot be read, which is for a hash to settle.
 */
export async function compareKeys(
  readers: readonly Reader[],
  timeoutMs: number,
  turn?: number,
): Promise<{ readonly withAllValues: boolean } | undefined> {
  let revision = Math.min(...readers.map(({ answer }) => answer.first.revision));
  const read = async (query: Query): Promise<Range | undefined> => {
    const all = { ...query, rangeEnd: '\0', revision, serializable: true };
    const replies = await Promise.all(
      readers.map(({ answer, client }) => client.range(all, optionsFor(answer, timeoutMs))),
    );
    const pages = replies.filter((reply) => reply.kind === 'ok');
    const [first] = pages;
    if (!first || pages.length < readers.length) return undefined;
    // Each page is read at the newest revision that all have, so no compaction overtakes them.
    revision = Math.min(...pages.map((page) => page.revision));
    return pages.every((page) => areAlike(first, page)) ? first : undefined;
  };

  const counted = await read({ key: '\0', countOnly: true });
  if (!counted) return undefined;
  const inUseBytes = Math.max(...readers.map(({ answer }) => inUseOf(answer)));
  const wanted = Math.min(MOST_PAGES, Math.ceil(inUseBytes / PAGE_BYTES));
  const keysEach = Math.max(LEAST_KEYS, Math.ceil(counted.count / wanted));
  const pages = Math.max(1, Math.ceil(counted.count / keysEach));
  let key: Query['key'] = '\0';
  // A page begins with the last key of the one before, since no command line can hold the next.
  for (let at = 0; at < 2 * MOST_PAGES; at++) {
    const keysOnly = turn === undefined || at !== turn % pages;
    const page: Range | undefined = await read({ key, limit: keysEach + 1, keysOnly });
    if (!page) return undefined;
    const last = page.kvs.at(-1);
    if (!page.more || !last) return { withAllValues: at === 0 && !keysOnly };
    key = last.key;
  }
  return undefined;
}

const areAlike = (a: Range, b: Range): boolean =>
  a.count === b.count &&
  a.kvs.length === b.kvs.length &&
  a.kvs.every((kv, at) => isSameKey(kv, b.kvs[at]));

/** Not by its lease, which 3.7 leaves out where it leaves out the value. */
const isSameKey = (a: KeyValue, b: KeyValue | undefined): boolean =>
  a.modRevision === b?.modRevision &&
  a.createRevision === b.createRevision &&
  a.version === b.version &&
  a.key.equals(b.key) &&
  a.value.equals(b.value);

/**
 * From 3.5.5 on, a compaction hashes all that it passes, and the process keeps the result. Asked
 * for one that it has not kept, etcd would refuse or hash anew. Undefined unless all have one.
 */
export async function compactionHashesAgree(
  readers: readonly Reader[],
  timeoutMs: number,
): Promise<boolean | undefined> {
  const [revision, ...others] = readers.map(({ answer }) => answer.metrics?.finishedCompaction);
  if (!revision || others.some((other) => other !== revision)) return undefined;
  const replies = await Promise.all(
    readers.map(({ answer, client }) => client.hashKv(revision, optionsFor(answer, timeoutMs))),
  );
  const hashes = replies.filter((reply) => reply.kind === 'ok');
  const [first] = hashes;
  if (!first || hashes.length < readers.length) return undefined;
  if (hashes.some(({ compactRevision }) => compactRevision !== first.compactRevision))
    return undefined;
  return hashes.every(({ hash }) => hash === first.hash);
}
