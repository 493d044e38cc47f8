import * as z from 'zod/mini';
import { Id } from './member.ts';

/**
 * The first request in a log that begins at index 1. Its ID holds the time at which its member
 * started, so it differs between two clusters that were founded from the same settings.
 */
export const Founding = z.object({
  requestId: Id,
  /** By that member's clock. */
  atMs: z.number(),
  /** From a snapshot, as opposed to empty. */
  restored: z.boolean(),
});
export type Founding = z.infer<typeof Founding>;

/** The first keys in order, by digests of their names. Compaction changes none of it. */
export const KeySample = z.object({
  revision: z.number(),
  /** Of all keys. */
  count: z.number(),
  keys: z.array(
    z.object({ digest: z.string(), createRevision: z.number(), modRevision: z.number() }),
  ),
});
export type KeySample = z.infer<typeof KeySample>;

export const VersionedHash = z.object({
  version: z.string(),
  revision: z.number(),
  compactRevision: z.number(),
  value: z.number(),
});

/** Where a cluster's members are, whichever way they were reached. `seat` is the instance's key. */
export const MemberLocations = z.array(
  z.object({ name: z.string(), peerUrls: z.array(z.string()), seat: z.optional(z.string()) }),
);
export type MemberLocations = z.infer<typeof MemberLocations>;

/** A history at one moment. */
export const HistorySummary = z.object({
  clusterId: Id,
  revision: z.number(),
  atMs: z.number(),
  members: z.optional(MemberLocations),
  founding: z.optional(Founding),
  sample: z.optional(KeySample),
  hash: z.optional(
    z.extend(VersionedHash, {
      /** When the processes that served then had started, if all told. */
      startsAtMs: z.optional(z.array(z.number())),
    }),
  ),
});
export type HistorySummary = z.infer<typeof HistorySummary>;

/** The cluster as it was last seen to serve. It stops advancing once another has taken its place. */
export const Memory = z.extend(HistorySummary, {
  replacedBy: z.optional(HistorySummary),
  /** When the operator last chose the data, by `accept`, `recover` or `restore`. */
  chosenAtMs: z.optional(z.number()),
});
export type Memory = z.infer<typeof Memory>;

/** The sides of a divergence, each with the members that held it. */
export const Divergence = z.array(z.extend(HistorySummary, { holders: z.array(Id) }));
export type Divergence = z.infer<typeof Divergence>;

/** What this machine remembers of a cluster, and what was asked of etcd to hold against that. */
export const Past = z.object({
  /** When the look began. What a host recorded after that may be ahead of the answers. */
  sinceMs: z.number(),
  memory: z.optional(Memory),
  asked: z.optional(
    z.object({
      clusterId: Id,
      memberId: Id,
      sample: z.optional(KeySample),
      /** At the revision of the memory's hash. */
      hash: z.optional(VersionedHash),
      /** Of a lone member, which nothing else has hashed. */
      latestHash: z.optional(VersionedHash),
    }),
  ),
});
export type Past = z.infer<typeof Past>;

/** The last entry that a rebuild kept of a cluster's log. */
export const LogEnd = z.object({
  clusterId: Id,
  index: z.number(),
  term: z.optional(z.number()),
  /** Digests the request that last opened a term. */
  opening: z.optional(z.string()),
});
export type LogEnd = z.infer<typeof LogEnd>;

export const PastOperation = z.object({
  id: z.string(),
  startedAtMs: z.number(),
  writtenAtMs: z.number(),
  done: z.boolean(),
  /** The cluster that it changed or, in a rebuild, made. */
  clusterId: Id,
  /** A hand-over leaves it to a manager to make the new cluster. */
  kind: z.enum(['change', 'recovery', 'rebuild', 'hand-over']),
  hosts: z.array(z.object({ name: z.string(), address: z.optional(z.string()) })),
  /** The hosts that it made members. */
  joined: z.array(z.string()),
  /** The hosts that it chose in a split, if it ended before the other side was set aside. */
  chose: z.optional(z.array(z.string())),
  keptTo: z.optional(LogEnd),
});
export type PastOperation = z.infer<typeof PastOperation>;

/** A database on a host that was last written before the host's present cluster was founded. */
export const OldDatabase = z.object({
  kind: z.enum(['snapshot', 'set-aside']),
  path: z.string(),
  /** The path is one on the operator's own machine. */
  local: z.boolean(),
  writtenAtMs: z.number(),
  revision: z.number(),
  members: MemberLocations,
});
export type OldDatabase = z.infer<typeof OldDatabase>;

/** What a host shows of the clusters that it has held. Files' times are by its own clock. */
export const HostPast = z.object({
  founding: z.optional(Founding),
  /** Left by the last change. */
  memory: z.optional(Memory),
  operations: z.array(PastOperation),
  /** The clusters that rebuilds made from a snapshot which is still on this host. */
  restorable: z.optional(z.array(Id)),
  superseded: z.array(z.object({ clusterId: Id, writtenAtMs: z.number() })),
  databases: z.array(OldDatabase),
  /** The oldest file that its kubelet can have had only from a working API server. */
  kubelet: z.optional(z.object({ path: z.string(), writtenAtMs: z.number() })),
});
export type HostPast = z.infer<typeof HostPast>;
