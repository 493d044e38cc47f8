import * as z from 'zod/mini';
import { Alarm, Id, Member } from './member.ts';

/** A run of log indexes, both ends included. */
export const Span = z.object({ first: z.number(), last: z.number() });
export type Span = z.infer<typeof Span>;

export const Log = z.object({
  term: z.number(),
  commitIndex: z.number(),
  lastIndex: z.number(),
  lastTerm: z.number(),
  /** How entry 1 came about; unknown once the start of the log is gone. */
  origin: z.enum(['bootstrap', 'restore', 'unknown']),
  /** The committed entries that were read, and so can be fingerprinted. */
  spans: z.array(Span),
  /** Every record that etcd reads at start was checked. False when the read was bounded. */
  verified: z.boolean(),
  /** The last record is cut short, which etcd fixes by itself. */
  tornTail: z.boolean(),
  /** An entry that was read, committed or not, is a client's write. */
  clientWrites: z.boolean(),
  /** Every peer URL that the entries read have ever added or set. */
  everListed: z.array(z.string()),
  /** The last entry that was read and is a client's write; 0 if none is. */
  lastWriteIndex: z.optional(z.number()),
  /** Whom `force-new-cluster` removed, with the index and term of the last entry that it kept. */
  forcedOut: z.optional(z.array(z.object({ id: Id, index: z.number(), term: z.number() }))),
  /** Where `force-new-cluster` last cut this very log, if a client's write came later. */
  droppedFrom: z.optional(z.number()),
  /** The first entry that was read of each of the last terms. `opening` digests the term's first request. */
  terms: z.optional(
    z.array(z.object({ index: z.number(), term: z.number(), opening: z.optional(z.string()) })),
  ),
  /** The term in which this WAL first took anything from a leader, where its beginning was read. */
  firstTerm: z.optional(z.number()),
});
export type Log = z.infer<typeof Log>;

export const Database = z.object({
  revision: z.number(),
  /** 0 before the first compaction. */
  compactRevision: z.number(),
  /** The log index that the database reflects; 0 where etcd has not recorded one. */
  consistentIndex: z.number(),
  /** In its place, where etcd committed during the read: one that may be older than `revision`. */
  looseIndex: z.optional(z.number()),
  sizeBytes: z.number(),
  alarms: z.array(Alarm),
});
export type Database = z.infer<typeof Database>;

/** An index that it has reached. One that is being written has some, so there 0 is a page that was reused. */
export const storedIndexOf = (database: Database | undefined): number | undefined =>
  database?.looseIndex === undefined ? database?.consistentIndex : database.looseIndex || undefined;

export const Disk = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('unreadable'), reason: z.string() }),
  /** Neither a WAL nor a database; the folder itself may be missing. */
  z.object({ kind: z.literal('empty') }),
  /** A database without a WAL, which etcd takes for a new member. */
  z.object({
    kind: z.literal('no-log'),
    database: z.optional(Database),
    /** Whom that database lists. */
    memberIds: z.optional(z.array(Id)),
  }),
  /** etcd could not start from this. */
  z.object({
    kind: z.literal('corrupt'),
    reason: z.string(),
    clusterId: z.optional(Id),
    memberId: z.optional(Id),
    /** Where the damage is elsewhere, and this can still be read. */
    database: z.optional(Database),
    /** The last entry that is a client's write, where the log can still be read. */
    lastWriteIndex: z.optional(z.number()),
    /** Likewise, with the members that it lists. */
    log: z.optional(Log),
    members: z.optional(z.array(Member)),
    /** The log can be read, and goes back to the founding of an empty cluster. */
    logIsWhole: z.optional(z.boolean()),
    /** etcd has made the database anew from a log that begins with a restore, and runs on it. */
    lacksRestoredData: z.optional(z.boolean()),
  }),
  z.object({
    kind: z.literal('data'),
    clusterId: Id,
    memberId: Id,
    members: z.array(Member),
    removedIds: z.array(Id),
    /** Its log ends in its own removal, which it does not mark as committed. */
    isLeaving: z.optional(z.boolean()),
    /** Missing when only the identity was asked for. */
    log: z.optional(Log),
    /** Missing when etcd can still rebuild it from the log. */
    database: z.optional(Database),
  }),
]);
export type Disk = z.infer<typeof Disk>;

/** How much of a WAL to read: its header, a few MiB at both ends, or all that etcd would. */
export type Depth = 'identity' | 'bounded' | 'full';

export interface FingerprintRequest {
  readonly spans: readonly Span[];
  readonly revisions: readonly number[];
}

/** Digests of committed content. What a copy no longer holds is left out. */
export const Fingerprints = z.object({
  spans: z.array(
    z.extend(Span, {
      /** Over each entry's index, type and payload. */
      digest: z.string(),
      /** It holds a request, whose ID is unique: two bootstraps cannot both have produced it. */
      distinctive: z.boolean(),
    }),
  ),
  /** Over the first record that a revision wrote. */
  records: z.array(z.object({ revision: z.number(), digest: z.string() })),
});
export type Fingerprints = z.infer<typeof Fingerprints>;

/** A whole data folder where etcd does not look, or no longer does. */
export const NearbyCopy = z.object({
  folder: z.string(),
  /** It holds `snap` and `wal` themselves, with no `member` around them. */
  isLoose: z.optional(z.boolean()),
  /** What was added to both of their names, as in `wal.bak`. */
  suffix: z.optional(z.string()),
  disk: Disk,
  /** Whether the folder in use has the same record at this one's last revision, if it has any. */
  isContinued: z.optional(z.boolean()),
  /** It has the record at the last revision of the folder in use. */
  continues: z.optional(z.boolean()),
  /** The last write in the folder in use, where a restore has bumped that and no client has written since. */
  bumpedFrom: z.optional(z.number()),
  /** The two began with different writes. */
  isUnrelated: z.optional(z.boolean()),
  fingerprints: z.optional(Fingerprints),
});
export type NearbyCopy = z.infer<typeof NearbyCopy>;

/** A log, a database or both, out of the place where etcd looks. It may be of any history. */
export const StrayPart = z.object({
  wal: z.optional(z.string()),
  database: z.optional(z.string()),
  /** It was plainly this member's, and holds writes that need nothing before them. */
  isBase: z.optional(z.boolean()),
});
export type StrayPart = z.infer<typeof StrayPart>;
