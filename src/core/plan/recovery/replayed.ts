import * as z from 'zod/mini';
import { unconfirmedWrites, type Leg, type Route } from '../../history/replay/routes.ts';
import { count, listed } from '../../text/words.ts';

const Range = { first: z.number(), last: z.number() };

/** What a replay is made of, and what it gave when the plan was made. */
export const Recipe = z.object({
  /** Whose etcd does the work. */
  host: z.string(),
  /** A folder or bucket of backups, or one snapshot, as this machine reaches it. */
  place: z.optional(z.string()),
  base: z.discriminatedUnion('kind', [
    z.object({ kind: z.literal('nothing') }),
    z.object({
      kind: z.literal('database'),
      host: z.string(),
      path: z.string(),
      older: z.boolean(),
      /** The log is of a cluster that was restored from it, and began at this revision. */
      restoredAt: z.optional(z.number()),
    }),
    z.object({ kind: z.literal('backup'), name: z.string(), sha256: z.string() }),
  ]),
  log: z.array(
    z.discriminatedUnion('kind', [
      z.object({
        kind: z.literal('wal'),
        host: z.string(),
        walDir: z.string(),
        live: z.boolean(),
        ...Range,
      }),
      z.object({ kind: z.literal('archive'), chain: z.string(), ...Range }),
    ]),
  ),
  index: z.number(),
  revision: z.number(),
  /** Of the requests that were applied. */
  digest: z.string(),
  /** The version of the cluster that wrote the base. */
  written: z.optional(z.string()),
  /** The oldest etcd among the hosts, which has to start from the snapshot. */
  version: z.optional(z.string()),
});
export type Recipe = z.infer<typeof Recipe>;

export function partsOf({ base, legs }: Route): Pick<Recipe, 'base' | 'log'> {
  return {
    base: !base
      ? { kind: 'nothing' }
      : base.folder
        ? {
            kind: 'database',
            host: base.folder.host,
            path: base.path,
            older: base.older,
            ...(base.isOrigin && { restoredAt: base.revision }),
          }
        : { kind: 'backup', name: base.path, sha256: base.sha256 ?? '' },
    log: legs.map(({ piece: { folder, chain = '' }, first, last }) =>
      folder
        ? { kind: 'wal', host: folder.host, walDir: folder.walDir, live: folder.live, first, last }
        : { kind: 'archive', chain, first, last },
    ),
  };
}

export function describeParts({ base, log }: Pick<Recipe, 'base' | 'log'>): string {
  const entries = log.map(
    (leg) =>
      `entries ${leg.first} to ${leg.last} of ${leg.kind === 'wal' ? `${leg.walDir} on ${leg.host}` : `the archive ${leg.chain}`}`,
  );
  if (base.kind === 'nothing') return listed(entries);
  const start =
    base.kind === 'backup'
      ? `the backup ${base.name}`
      : `${base.path} on ${base.host}${base.older ? ' (its older meta page)' : ''}`;
  return listed([start, ...entries]);
}

/** A replay that was run for a plan, and thrown away. */
export interface Tried {
  readonly recipe: Recipe;
  readonly sizeBytes: number;
}

/** etcd acknowledges a write before its log says that it is committed, so such writes are kept. */
export function noteUnconfirmed(legs: readonly Leg[]): string[] {
  const writes = unconfirmedWrites(legs);
  if (writes === 0) return [];
  return [
    `The log ends in ${count(writes, 'write')} that it does not mark as committed. Any such write is kept, since it may have been acknowledged, but its client may have seen it fail.`,
  ];
}
