// HashKV holds the read lock of etcd's backend until it has read every record, and applying a write
// takes that lock. A range reads from a copy of the buffer, and holds up no write while it does.
import type { Answer } from '../../core/model/observation.ts';
import { inUseOf } from '../../core/state/space.ts';
import type { EtcdClient } from '../../etcd/client/client.ts';
import type { CallOptions, Reply } from '../../etcd/client/outcome.ts';
import type { KeyValue, Range } from '../../etcd/client/replies.ts';

/** About what etcd has to hold in memory for one page. */
const PAGE_BYTES = 8 * 2 ** 20;
/** etcd counts all the keys in a range, whatever the limit, and its writes do wait for that. */
const MOST_PAGES = 128;
const LEAST_VALUES = 100;
/** Where each call starts a process and makes an audit event, pages are read together. */
const COSTLY_BYTES = 64 * 2 ** 20;

export interface Reader {
  readonly answer: Answer;
  readonly client: EtcdClient;
}

type Query = Parameters<EtcdClient['range']>[0];
type Read = (reader: Reader, query: Query) => Promise<Reply<Range>>;

const optionsFor = ({ clusterId, memberId }: Answer, timeoutMs: number): CallOptions => ({
  timeoutMs,
  expect: { clusterId, memberId },
});

/**
 * Holds every key's name and revisions against the other members', and the values of the keys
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
  const read: Read = ({ answer, client }, query) =>
    client.range(
      { rangeEnd: '\0', revision, serializable: true, ...query },
      optionsFor(answer, timeoutMs),
    );

  const counted = await read(guide, { key: '\0', countOnly: true });
  if (counted.kind === 'failed') return undefined;
  const count = Math.max(1, counted.count);
  // etcd loads the values even for a page without them, and tells no size but the whole one.
  const fitting = Math.ceil(count / Math.ceil(inUseOf(guide.answer) / PAGE_BYTES));
  const atOnce = readers.some(({ client }) => client.isCostly) ? COSTLY_BYTES / PAGE_BYTES : 1;
  const least = Math.ceil(count / MOST_PAGES);
  const keys = Math.max(least, atOnce * fitting);
  const values = turn === undefined ? 0 : Math.max(LEAST_VALUES, least, fitting);
  const first = turn === undefined ? 0 : (turn % Math.ceil(count / values)) * values;
  let key: Query['key'] = '\0';
  for (let seen = 0; seen < 2 * MOST_PAGES * keys; seen += keys) {
    const query: Query = { key, limit: keys + 1, keysOnly: true };
    const page = await read(guide, query);
    if (page.kind === 'failed') return undefined;
    const next = page.kvs[keys]?.key;
    const ours = page.kvs.slice(0, keys);
    const theirs = await Promise.all(
      others.map((one) => read(one, { ...query, rangeEnd: next ?? '\0' })),
    );
    if (!theirs.every((one) => holds(one, ours))) return undefined;
    const from = Math.max(0, first - seen);
    const to = Math.max(0, Math.min(keys, first + values - seen));
    const end = page.kvs[to]?.key ?? '\0';
    if (!(await valuesAgree(ours.slice(from, to), end, fitting, { read, guide, others })))
      return undefined;
    if (!next) return { withAllValues: values > 0 && first === 0 && seen + ours.length <= values };
    key = next;
    // The newest that all have reached, so that no compaction overtakes the reading.
    revision = Math.min(page.revision, ...theirs.map((one) => one.revision));
  }
  return undefined;
}

/** A range has no limit in bytes, so a part that proves too large is left unread, and split. */
async function valuesAgree(
  kvs: readonly KeyValue[],
  end: Query['key'],
  keysEach: number,
  asking: { readonly read: Read; readonly guide: Reader; readonly others: readonly Reader[] },
): Promise<boolean> {
  const { read, guide, others } = asking;
  for (let at = 0; at < kvs.length; at += keysEach) {
    const part = kvs.slice(at, at + keysEach);
    const rangeEnd = kvs[at + keysEach]?.key ?? end;
    const query: Query = {
      key: part[0]?.key ?? rangeEnd,
      rangeEnd,
      limit: part.length,
      maxBytes: part.length > 1 ? 2 * PAGE_BYTES : undefined,
    };
    const ours = await read(guide, query);
    const agree =
      ours.kind === 'ok'
        ? (await Promise.all(others.map((one) => read(one, query)))).every((one) =>
            holds(one, ours.kvs),
          )
        : ours.sizeBytes !== undefined &&
          (await valuesAgree(
            part,
            rangeEnd,
            Math.ceil((part.length * PAGE_BYTES) / ours.sizeBytes),
            asking,
          ));
    if (!agree) return false;
  }
  return true;
}

const holds = (reply: Reply<Range>, kvs: readonly KeyValue[]): reply is Reply<Range> & Range =>
  reply.kind === 'ok' &&
  reply.kvs.length === kvs.length &&
  kvs.every((kv, at) => isSameKey(kv, reply.kvs[at]));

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
