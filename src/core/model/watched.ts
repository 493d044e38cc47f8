import * as z from 'zod/mini';
import { Id } from './member.ts';

const sight = { clusterId: Id, revision: z.number(), atMs: z.number() };

/** The cluster as it was last seen to serve. It stops advancing once another has taken its place. */
export const Memory = z.object({ ...sight, replacedBy: z.optional(z.object(sight)) });
export type Memory = z.infer<typeof Memory>;

export const BackupStanding = z.object({
  place: z.string(),
  everyMs: z.number(),
  newestAtMs: z.optional(z.number()),
  /** Why the last attempt saved nothing. */
  failure: z.optional(z.string()),
});
export type BackupStanding = z.infer<typeof BackupStanding>;

/** What only the daemon can know of a cluster, having looked before. */
export const Watched = z.object({
  memory: z.optional(Memory),
  /** The command that makes this daemon forget. */
  accept: z.string(),
  backup: z.optional(BackupStanding),
});
export type Watched = z.infer<typeof Watched>;
