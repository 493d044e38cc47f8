// What etcdctl prints as JSON, for the calls that it cannot print as protobuf.
import * as z from 'zod/mini';
import { tryParse } from '../../core/text/try-parse.ts';
import { EtcdError, type Responder } from '../client/outcome.ts';
import { alarmsIn, type KvHash, type Status } from '../client/replies.ts';
import type { KeyEvent } from '../client/watch.ts';

// etcdctl leaves out whatever is zero or empty.
const Count = z._default(z.number(), 0);
const Id = z._default(z.coerce.bigint(), 0n);
const Text = z._default(z.string(), '');
const Header = z.object({ cluster_id: Id, member_id: Id, revision: Count });

const Statuses = z.tuple([
  z.object({
    Status: z.object({
      header: Header,
      version: Text,
      dbSize: Count,
      dbSizeInUse: Count,
      leader: Id,
      raftIndex: Count,
      raftTerm: Count,
      raftAppliedIndex: Count,
      isLearner: z.optional(z.boolean()),
      errors: z.optional(z.array(z.string())),
    }),
  }),
]);
const Hashes = z.tuple([
  z.object({ HashKV: z.object({ header: Header, hash: Count, compact_revision: Count }) }),
]);
const Lease = z.extend(Header, { ttl: Count, 'granted-ttl': Count });
const Batch = z.object({
  Header: z.nullish(Header),
  CompactRevision: Count,
  Events: z.nullish(
    z.array(
      z.object({
        type: Count,
        kv: z.object({
          key: Text,
          value: Text,
          create_revision: Count,
          mod_revision: Count,
          version: Count,
          lease: Id,
        }),
      }),
    ),
  ),
});

/** IDs have 64 bits, which a JSON number would lose. */
function parse<T>(shape: z.ZodMiniType<T>, output: Buffer): T {
  const text = output
    .toString()
    .replace(/("(?:cluster_id|member_id|leader|lease)":)(-?\d+)/g, '$1"$2"');
  const value = tryParse(() => shape.parse(JSON.parse(text)));
  if (value === undefined) throw new EtcdError('path-lost', "etcdctl's output is not understood");
  return value;
}

const responderOf = (header: z.infer<typeof Header>): Responder => ({
  clusterId: header.cluster_id,
  memberId: header.member_id,
});

export function statusIn(output: Buffer): Responder & Status {
  const [{ Status: status }] = parse(Statuses, output);
  return {
    ...responderOf(status.header),
    version: status.version,
    leaderId: status.leader || undefined,
    learner: status.isLearner ?? false,
    term: status.raftTerm,
    commitIndex: status.raftIndex,
    appliedIndex: status.raftAppliedIndex,
    revision: status.header.revision,
    dbSizeBytes: status.dbSize,
    dbInUseBytes: status.dbSizeInUse || undefined,
    alarms: alarmsIn(status.errors ?? []),
  };
}

export function hashIn(output: Buffer, asked: number): Responder & KvHash {
  const [
    {
      HashKV: { header, hash, compact_revision: compacted },
    },
  ] = parse(Hashes, output);
  return {
    ...responderOf(header),
    hash,
    revision: asked || header.revision,
    currentRevision: header.revision,
    compactRevision: Math.max(compacted, 0),
  };
}

export function leaseIn(output: Buffer): Responder & { isAlive: boolean } {
  const lease = parse(Lease, output);
  return { ...responderOf(lease), isAlive: lease['granted-ttl'] > 0 && lease.ttl >= 0 };
}

/** One line of a watch. */
export function batchIn(line: Buffer): {
  responder: Responder | undefined;
  compactRevision: number;
  events: KeyEvent[];
} {
  const batch = parse(Batch, line);
  return {
    responder: batch.Header ? responderOf(batch.Header) : undefined,
    compactRevision: batch.CompactRevision,
    events: (batch.Events ?? []).map(({ type, kv }) => ({
      deleted: type === 1,
      key: Buffer.from(kv.key, 'base64'),
      value: Buffer.from(kv.value, 'base64'),
      createRevision: kv.create_revision,
      modRevision: kv.mod_revision,
      version: kv.version,
      lease: BigInt.asUintN(64, kv.lease),
    })),
  };
}
