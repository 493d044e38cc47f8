// What a host shows of whether etcd's next start can work there.
import * as z from 'zod/mini';

/** Why etcd, or what starts it, would refuse a configuration on any host. */
export const ConfigFault = z.object({
  /** The settings at fault. Empty where it is the file's own syntax. */
  flags: z.array(z.string()),
  detail: z.string(),
});
export type ConfigFault = z.infer<typeof ConfigFault>;

/** A socket of some other program's, on a port that the settings name. */
export const Listener = z.object({
  address: z.string(),
  port: z.number(),
  /** Missing where this login cannot see the process. */
  holder: z.optional(z.object({ pid: z.number(), program: z.string() })),
});
export type Listener = z.infer<typeof Listener>;

const place = {
  /** The setting that leads to it. Missing for etcd's own program. */
  flag: z.optional(z.string()),
  path: z.string(),
};

export const PathFault = z.discriminatedUnion('kind', [
  z.object({ ...place, kind: z.literal('missing') }),
  z.object({ ...place, kind: z.literal('read-only'), mount: z.string() }),
  z.object({
    ...place,
    kind: z.literal('denied'),
    user: z.string(),
    needs: z.enum(['read', 'write', 'enter']),
    ownerId: z.number(),
    /** As `ls -l` prints it. */
    mode: z.string(),
  }),
]);
export type PathFault = z.infer<typeof PathFault>;

export const StartFacts = z.object({
  /** Only an address in the host's own list can be listened on. False in a container's network. */
  bindsOwnAddressesOnly: z.boolean(),
  listeners: z.array(Listener),
  paths: z.array(PathFault),
  /** On the data's filesystem. Missing where that has no fixed number. */
  freeInodes: z.optional(z.number()),
  /** Only where the WAL lies outside the data folder. */
  walFreeInodes: z.optional(z.number()),
});
export type StartFacts = z.infer<typeof StartFacts>;

const Share = z.object({ path: z.string(), amount: z.number() });

/** What takes the room on a filesystem that is short of it, largest first. */
export const DiskUsage = z.object({
  /** What earlier changes of quorate's have kept there, in bytes. */
  leftovers: z.array(Share),
  unit: z.enum(['bytes', 'inodes']),
  /** Empty where the filesystem could not be walked in time. */
  largest: z.array(Share),
});
export type DiskUsage = z.infer<typeof DiskUsage>;
