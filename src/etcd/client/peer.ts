import * as z from 'zod/mini';
import { Id, type Member } from '../../core/model/member.ts';
import { httpGet } from './http.ts';
import type { CallOptions, Outcome } from './outcome.ts';
import { type KvHash, toKvHash } from './replies.ts';
import type { Target } from './socket.ts';

// A peer port answers without quorum and without an etcd user, but never says which member it is.
type PeerOptions = Pick<CallOptions, 'timeoutMs'>;

const Urls = z.nullish(z.array(z.string()));
const PeerMembers = z.array(
  z.object({
    id: z.string().check(z.regex(/^\d{1,20}$/)),
    name: z.optional(z.string()),
    peerURLs: Urls,
    clientURLs: Urls,
    isLearner: z.optional(z.boolean()),
  }),
);
const PeerHash = z.object({
  header: z.object({ revision: z.number() }),
  hash: z.optional(z.number()),
  compact_revision: z.optional(z.number()),
});
const PeerVersion = z.object({ etcdserver: z.string(), etcdcluster: z.string() });

export function peerMembers(
  target: Target,
  { timeoutMs }: PeerOptions,
): Promise<Outcome<{ readonly clusterId: bigint; readonly members: Member[] }>> {
  return httpGet(target, { path: '/members', timeoutMs }, (text, headers) => ({
    clusterId: Id.parse(headers['x-etcd-cluster-id']),
    members: PeerMembers.parse(JSON.parse(quoteIds(text))).map((member) => ({
      id: BigInt(member.id),
      name: member.name ?? '',
      peerUrls: member.peerURLs ?? [],
      clientUrls: member.clientURLs ?? [],
      learner: member.isLearner ?? false,
    })),
  }));
}

/** Revision 0 is the current one. */
export function peerHashKv(
  target: Target,
  revision: number,
  { timeoutMs }: PeerOptions,
): Promise<Outcome<KvHash>> {
  const get = { path: '/members/hashkv', body: JSON.stringify({ revision }), timeoutMs };
  return httpGet(target, get, (text) => {
    const { header, hash = 0, compact_revision = 0 } = PeerHash.parse(JSON.parse(text));
    return toKvHash(revision, header.revision, hash, compact_revision);
  });
}

export function peerVersion(
  target: Target,
  { timeoutMs }: PeerOptions,
): Promise<Outcome<{ readonly version: string; readonly clusterVersion: string }>> {
  return httpGet(target, { path: '/version', timeoutMs }, (text) => {
    const { etcdserver, etcdcluster } = PeerVersion.parse(JSON.parse(text));
    return { version: etcdserver, clusterVersion: etcdcluster };
  });
}

/** JSON.parse would round them. Text inside a string cannot match, since its quotes are escaped. */
const quoteIds = (json: string): string => json.replace(/([{,]\s*"id"\s*:\s*)(\d+)/g, '$1"$2"');
