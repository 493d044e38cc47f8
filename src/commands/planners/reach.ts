// How far one backup can be rolled forward, by the archive and the hosts' logs.
import type { Backup } from '../../backup/list.ts';
import type { Point } from '../../backup/point.ts';
import type { Observer } from '../../cluster/observe/observer.ts';
import type { Backups, OpenBackup } from '../../cluster/replay/backups.ts';
import { foldersOn, surveyLogs } from '../../cluster/replay/survey.ts';
import {
  describeLikeness,
  lastOf,
  lastShared,
  relatePieces,
  relateToBase,
  type Piece,
} from '../../core/history/replay/material.ts';
import { onwardFrom, type Route } from '../../core/history/replay/routes.ts';
import type { ReachedHost } from '../../core/model/observation.ts';
import { refusal, type Refusal } from '../../core/plan/plan.ts';
import { listed, unique } from '../../core/text/words.ts';

/** A backup, with all the log that is proven to go on from it. */
export interface Reach {
  readonly backup: OpenBackup;
  readonly route: Route;
  /** Why it goes no further, though more was written. */
  readonly fault: string | undefined;
  /** Its archive is damaged there. */
  readonly isCutShort: boolean;
  readonly fork: Fork | undefined;
}

/** The members have gone on in another history than the archive. */
interface Fork {
  /** The last entry that both have. */
  readonly index: number;
  /** Where the archive ends. */
  readonly revision: number;
  readonly unused: string;
}

const FOR_THE_HOSTS =
  "for the hosts' history, copy the backup to another folder, and restore the copy";

export async function reachOf(
  observer: Observer,
  hosts: readonly ReachedHost[],
  backups: Backups,
  backup: OpenBackup,
  point: Point,
  trustLog: boolean | undefined,
): Promise<Reach | Refusal> {
  const { base } = backup;
  const archive = await backups.archivedAfter(base);
  const found = { found: [backup], unsound: [], faults: [] };
  const logs = await surveyLogs(observer, await foldersOn(observer, hosts), found, trustLog);
  const end = backups.chainOf(base)?.pieces.at(-1);
  const [own] = archive.pieces;
  const apart = logs.pieces.filter(
    (piece) =>
      own && relateToBase(base, piece) !== 'different' && relatePieces(own, piece) === 'different',
  );
  const inUse = apart.filter(({ folder }) => folder?.inUse);
  const holders = listed(unique(inUse.map(({ folder }) => folder?.host ?? '')));
  const revision = end?.revision ?? 0;
  // The operator has named the archive, so that goes first for every point that it has.
  const isHosts = inUse.length > 0 && point.kind === 'revision' && point.revision > revision;
  const unused = isHosts ? apart.filter((piece) => !inUse.includes(piece)) : apart;
  const alike = logs.pieces.filter(({ folder }) => !unused.some((one) => one.folder === folder));
  const onward = onwardFrom(base, [...(isHosts ? [] : archive.pieces), ...alike]);
  if (onward.kind === 'forked') {
    const places = onward.pieces.map(({ folder }) => `${folder?.walDir} on ${folder?.host}`);
    return refusal(
      `more than one history goes on from ${base.path}: ${listed(places)}`,
      'Name the hosts of the wrong one with --gone, or move its files far from the data folder. Or restore the backup as it is.',
    );
  }
  const { route, beyond } = onward;
  const fork =
    own && inUse.length > 0
      ? {
          index: Math.min(...inUse.map((piece) => lastShared(own, piece) ?? base.index)),
          revision,
          unused: isHosts
            ? `the archive, which goes another way than the log on ${holders}, and ends at revision ${revision}`
            : `the log on ${holders} goes another way than the archive, as after a rollback; ${FOR_THE_HOSTS}`,
        }
      : undefined;
  const isCutShort = !isHosts && route.index < (end?.last ?? 0);
  const fault = isCutShort
    ? archive.fault
    : beyond && (describeLikeness(base, alike) ?? unreached(beyond, route));
  return { backup, route, fault: fault ?? fork?.unused, isCutShort, fork };
}

const unreached = (piece: Piece, { index }: Route): string =>
  `the log on ${piece.folder?.host} has writes up to index ${lastOf(piece)}, but nothing is proven to lead there from ${index}`;

/** A later backup may lie beyond the damage in an archive. `newestFirst` are all that there are. */
export async function pastDamage(
  first: Reach | Refusal,
  newestFirst: readonly Backup[],
  reachFrom: (order: readonly Backup[]) => Promise<Reach | Refusal>,
): Promise<Reach | Refusal> {
  if ('reason' in first || !first.isCutShort) return first;
  const at = newestFirst.findIndex(({ name }) => name === first.backup.base.path);
  if (at < 1) return first;
  const later = await reachFrom(newestFirst.slice(0, at));
  if ('reason' in later || later.route.index <= first.route.index) return first;
  // What the archive had after it is still missing, unless the hosts have that.
  const isPast = later.route.legs.some(({ piece }) => piece.folder);
  return isPast ? later : { ...later, fault: later.fault ?? first.fault };
}

/** Between a fork and the archive's end, each revision is there twice. `index` is that of the archive's. */
export function whyTwoLogs({ fork }: Reach, point: Point, index: number): Refusal | undefined {
  if (!fork || point.kind !== 'revision') return undefined;
  if (index <= fork.index || point.revision >= fork.revision) return undefined;
  return refusal(
    `the archive and the hosts' logs each have a revision ${point.revision} of their own, as after a rollback`,
    `For the archive's history, give --until a time, or its last revision, ${fork.revision}; ${FOR_THE_HOSTS}.`,
  );
}
