// HashKV holds the read lock of etcd's backend until it has read every record, and applying a write
// takes that lock. A range reads from a copy of the buffer, and holds up no write while it does.
import type { Answer } from '../../core/model/observation.ts';
import { inUseOf } from '../../core/state/space.ts';
import type { EtcdClient } from '../../etcd/client/client.ts';
import type { CallOptions } from '../../etcd/client/outcome.ts';
import type { KeyValue, Range } from '../../etcd/client/replies.ts';

/** About what etcd has to hold in memory for one page. */
const PAGE_BYTES = 8 * 2 ** 20;
/** etcd counts all the keys in a range, whatever the limit, and its writes do wait for that. */
const MOST_PAGES = 128;
const LEAST_KEYS = 100;
/** Where each call starts a process and makes an audit event, pages without values are read together. */
const COSTLY_BYTES = 64 * 2 ** 20;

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
  // One member finds where each page ends, so only that one counts. Leases are renewed by the leader.
  const guide = readers.find(({ answer }) => answer.leaderId !== answer.memberId) ?? readers[0];
  if (!guide) return undefined;
  const others = readers.filter((reader) => reader !== guide);
  let revision = Math.min(...readers.map(({ answer }) => answer.first.revision));
  const read = async ({ answer, client }: Reader, query: Query): Promise<Range | undefined> => {
    const whole = { rangeEnd: '\0', revision, serializable: true, ...query };
    const reply = await client.range(whole, optionsFor(answer, timeoutMs));
    return reply.kind === 'ok' ? reply : undefined;
  };

  const counted = await read(guide, { key: '\0', countOnly: true });
  if (!counted) return undefined;
  const wanted = Math.min(MOST_PAGES, Math.ceil(inUseOf(guide.answer) / PAGE_BYTES));
  const keysEach = Math.max(LEAST_KEYS, Math.ceil(counted.count / wanted));
  const pages = Math.max(1, Math.ceil(counted.count / keysEach));
  const mostAtOnce = readers.some(({ client }) => client.isCostly)
    ? Math.max(1, Math.floor((COSTLY_BYTES * pages) / inUseOf(guide.answer)))
    : 1;
  const withValues = turn === undefined ? -1 : turn % pages;
  let key: Query['key'] = '\0';
  for (let at = 0; at < 2 * MOST_PAGES;) {
    const keysOnly = at !== withValues;
    const atOnce =
      at > withValues ? mostAtOnce : keysOnly ? Math.min(mostAtOnce, withValues - at) : 1;
    const keys = atOnce * keysEach;
    const query: Query = { key, limit: keys + 1, keysOnly };
    const page = await read(guide, query);
    if (!page) return undefined;
    const next = page.kvs[keys]?.key;
    const ours = page.kvs.slice(0, keys);
    const theirs = await Promise.all(
      others.map((one) => read(one, { ...query, rangeEnd: next ?? '\0' })),
    );
    if (!theirs.every((one) => one && areAlike(ours, one.kvs))) return undefined;
    if (!next) return { withAllValues: at === 0 && !keysOnly };
    [key, at] = [next, at + atOnce];
    // The newest that all have reached, so that no compaction overtakes the reading.
    revision = Math.min(...[page, ...theirs].map((one) => one?.revision ?? revision));
  }
  return undefined;
}

const areAlike = (a: readonly KeyValue[], b: readonly KeyValue[]): boolean =>
  a.length === b.length && a.every((kv, at) => isSameKey(kv, b[at]));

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
