import { commitIndexOf, revisionOf, type Copy } from '../../history/copy.ts';
import { damagedRivals } from '../../history/damaged-rivals.ts';
import { holdersOf } from '../../history/describe.ts';
import { gather } from '../../history/replay/gather.ts';
import { lastOf, type Base, type Folder, type Piece } from '../../history/replay/material.ts';
import { routesIn, type Material, type Route } from '../../history/replay/routes.ts';
import type { ReachedHost } from '../../model/observation.ts';
import { assess } from '../../state/assess.ts';
import { labelOf, type ClusterState } from '../../state/cluster-state.ts';
import { misplacedNamed, sameClusterAs } from '../../state/hosts/misplaced.ts';
import { withDataBack } from '../../state/hosts/nearby.ts';
import { leaderWithLostLog, leaderWithoutRestoredData } from '../../state/members/startable.ts';
import { damagedHosts, withoutRestoredData } from '../../state/members/storage.ts';
import {
  changeCommand,
  keeping,
  oneOf,
  RESTORE,
  RESTORE_A_BACKUP,
  text,
  type Command,
} from '../../text/command.ts';
import { count, listed, unique } from '../../text/words.ts';
import { hostsToRestoreOn } from '../goals/restore.ts';
import { refusal, type Planned, type Refusal } from '../plan.ts';
import { resolveGone } from './gone.ts';
import { planRebuild, type RebuildOptions } from './rebuild.ts';
import { noteUnconfirmed, type Tried } from './replayed.ts';
import { whyRivalled } from './rivals.ts';
import { noteUnproven, whyDoubted } from './unproven.ts';

/** A database that cannot be a base, and how far it says that it had come. */
export interface Unsound {
  readonly folder: Folder;
  readonly index: number;
  readonly revision: number;
}

export interface Survey extends Material {
  readonly unsound: readonly Unsound[];
  /** The WALs that end in something unreadable, and not where etcd stopped writing. */
  readonly cutShort: readonly Folder[];
  /** What could not be used, a sentence each. */
  readonly faults: readonly string[];
}

/** The copies that `recover` would go on from without a salvage. */
export function soundCopies(cluster: ClusterState, keep: string | undefined): readonly Copy[] {
  const misplaced = misplacedNamed(cluster, keep);
  if (!misplaced) {
    const partial = withoutRestoredData(cluster.histories);
    const isNamed = ({ label, host }: Copy): boolean =>
      label === keep && host?.disk.kind === 'data';
    const all = cluster.histories.flatMap(({ copies }) =>
      keep === undefined || copies.some(isNamed) ? copies : [],
    );
    return all.filter((copy) => !partial.includes(copy));
  }
  const { histories } = assess(
    withDataBack(cluster.observation, sameClusterAs(misplaced, cluster)),
  );
  const isNamed = ({ host }: Copy): boolean => host?.name === misplaced.host.name;
  return histories.find(({ copies }) => copies.some(isNamed))?.copies ?? [];
}

export type Salvage =
  | { readonly kind: 'route'; readonly route: Route; readonly material: Material }
  | Refusal;

/** The fullest state that can be proven. Undefined if that is no more than a sound copy holds. */
export function chooseSalvage(
  cluster: ClusterState,
  survey: Survey,
  keep: string | undefined,
): Salvage | undefined {
  const kept = misplacedNamed(cluster, keep)?.host.name ?? keep;
  const material = gather(survey, kept, keep !== undefined && !misplacedNamed(cluster, keep));
  const sound = soundCopies(cluster, keep);
  if (material.kind !== 'one') {
    if (sound.length > 0) return undefined;
    const hosts = listed(material.hosts);
    if (material.hosts.length === 1)
      return refusal(
        `the database and the log on ${hosts} are of different histories`,
        'Move the one that does not belong out of its data folder, and run this again.',
        survey.faults,
      );
    return refusal(
      material.kind === 'different'
        ? `what is left on ${hosts} is of more than one history`
        : `nothing proves that what is left on ${hosts} is one history`,
      text`Compare their data folders with the inspect command, then name the one to keep: ${oneOf(material.hosts.map(keeping))}.`,
      survey.faults,
    );
  }
  const [route] = routesIn(material);
  if (!route) return undefined;
  const chosen: Salvage = whyRivalled(survey, material, route.index, kept) ?? {
    kind: 'route',
    route,
    material,
  };
  if (sound.length === 0) return whyDoubted(survey, material, route.index) ?? chosen;
  const end = Math.max(
    ...sound.map((copy) => Math.max(copy.log?.lastIndex ?? 0, commitIndexOf(copy))),
  );
  const lastWrite = Math.max(
    (route.base?.revision ?? 1) > Math.max(...sound.map((copy) => revisionOf(copy) ?? 1))
      ? (route.base?.index ?? 0)
      : 0,
    ...route.legs.map(({ piece, last }) => piece.writes.findLast((index) => index <= last) ?? 0),
  );
  return lastWrite > end || chosen.kind === 'refused' ? chosen : undefined;
}

const restoring = (snapshot: string, until: string): Command =>
  changeCommand({ kind: 'restore', snapshot, until });

/** Each write that a copy has yet to apply may take a revision, but none past a later backup's. */
export const mostRevisionOf = (copies: readonly Copy[], backup?: Base): number =>
  Math.max(
    1,
    ...copies.map((copy) => {
      const { answer, database, log, clusterId } = copy;
      const applied = answer ? commitIndexOf(copy) : (database?.consistentIndex ?? 0);
      const isShort =
        backup &&
        (backup.clusterId ?? clusterId) === clusterId &&
        (log?.lastIndex ?? 0) < backup.index;
      const unapplied = isShort ? 0 : Math.max(0, (log?.lastWriteIndex ?? 0) - applied);
      return (revisionOf(copy) ?? 1) + unapplied;
    }),
  );

/** Backups that go further than the hosts' data may not be passed over in silence. */
export const backupIsAhead = (
  backup: { readonly location: string; readonly revision: number; readonly isArchived?: boolean },
  revision: number,
): Refusal =>
  refusal(
    `the backup ${backup.location} leads to revision ${backup.revision}, beyond the hosts' ${revision}, but may be of another cluster or history`,
    text`If it is the one that you want, run ${restoring(backup.location, backup.isArchived ? String(backup.revision) : 'latest')}. To go on from the hosts, leave out --backups, or give it the file of one of their own backups.`,
  );

/** Rebuilds from a replay that has been tried. */
export function planSalvage(
  cluster: ClusterState,
  { route, material }: Extract<Salvage, { kind: 'route' }>,
  survey: Survey,
  { recipe, sizeBytes }: Tried,
  options: RebuildOptions,
): Planned {
  const gone = resolveGone(cluster, options);
  const folders = new Set([...material.bases, ...material.pieces].map(({ folder }) => folder));
  const witnesses = [
    ...material.bases.filter(({ older }) => !older),
    ...survey.unsound.filter(({ folder }) => folders.has(folder)),
  ];
  // The same entries give the same revisions, so the log would then lack what that database began with.
  const ahead = witnesses.find(
    ({ index, revision }) => index <= recipe.index && revision > recipe.revision,
  );
  if (ahead)
    return refusal(
      `the replay ends at revision ${recipe.revision}, but a database had reached ${ahead.revision} by index ${ahead.index}, so it would lack writes`,
      text`Keep the files. Add --backups with the folder or bucket of your backups. Failing that: ${RESTORE_A_BACKUP}`,
      survey.faults,
    );
  const onNewLog = leaderWithLostLog(cluster);
  const serving = onNewLog ?? leaderWithoutRestoredData(cluster);
  const silent = serving ? undefined : damagedHosts(cluster.observation).find(runsBesideItsLog);
  const notes = [
    `The data is salvaged up to revision ${recipe.revision} (log index ${recipe.index}). The damaged files are kept, in the data that is set aside.`,
    ...lossOf(cluster, route, material, survey, witnesses),
    ...(serving
      ? [
          `${labelOf(serving)} serves ${onNewLog ? 'on a new log, and has applied none of it' : 'only a part of the data'}. Any write that it acknowledges from now until it is fenced is lost, and stays in the data that is set aside.`,
        ]
      : []),
    ...(silent
      ? [
          `etcd runs on ${silent.name}, and may begin to serve. Any write that it acknowledges before it is fenced is lost, and stays in the data that is set aside.`,
        ]
      : []),
    ...(damagedRivals(cluster.observation).length > 0
      ? cluster.histories.map(
          (history) =>
            `What is only on ${holdersOf(history)} is given up, and stays in the data that is set aside.`,
        )
      : []),
    ...noteUnconfirmed(route.legs),
    ...noteUnproven(survey, material, route.index),
    ...survey.faults.map((fault) => `Not used: ${fault}.`),
  ];
  const revision = Math.max(recipe.revision, ...witnesses.map((one) => one.revision));
  const supersedes = material.pieces.flatMap(({ clusterId }) => clusterId ?? []);
  const [clusterId] = supersedes;
  const source = {
    keptTo: clusterId === undefined ? undefined : { clusterId, index: recipe.index },
    step: { kind: 'replay', ...recipe },
    copies: [],
    supersedes,
    isInUse: (serving ?? silent) !== undefined,
    sizeBytes,
    revision,
    notes,
  } as const;
  return planRebuild(cluster, hostsToRestoreOn(cluster), source, gone, options);
}

/** From 3.6 on it answers no client until its new log has passed its database, and then takes writes. */
const runsBesideItsLog = ({ disk, facts, strays = [] }: ReachedHost): boolean =>
  facts.process.kind === 'running' &&
  disk.kind === 'corrupt' &&
  disk.database !== undefined &&
  strays.some(({ wal }) => wal);

export const writesAfter = (pieces: readonly Piece[], index: number): Set<number> =>
  new Set(pieces.flatMap((piece) => piece.writes.filter((at) => at > index)));

function lossOf(
  { observation }: ClusterState,
  { index, base, legs }: Route,
  { pieces }: Material,
  { cutShort }: Survey,
  witnesses: readonly Pick<Unsound, 'index' | 'revision'>[],
): string[] {
  const seenTo = Math.max(index, ...pieces.map(lastOf), ...witnesses.map((one) => one.index));
  const writes = writesAfter(pieces, index);
  const applied = Math.max(
    0,
    ...witnesses.filter((one) => one.index > index).map((one) => one.revision),
  );
  const whole = unique(
    pieces
      .filter(
        (piece) =>
          lastOf(piece) === index && piece.folder?.inUse && !cutShort.includes(piece.folder),
      )
      .flatMap(({ folder }) => folder?.host ?? []),
  );
  const unchecked =
    base?.older && legs.length === 0
      ? [
          'No log confirms the older tree of that database. If etcd had begun to reuse its pages, it may mix two states.',
        ]
      : [];
  if (seenTo > index)
    return [
      `Lost: entries ${index + 1} to ${seenTo}, since nothing leads from ${index} to them. At least ${count(writes.size, 'write')} by clients ${writes.size === 1 ? 'is' : 'are'} among them${applied > 0 ? `, and a damaged database had reached revision ${applied}` : ''}. A newer backup, with --backups, may bridge that.`,
      ...unchecked,
    ];
  if (whole.length === 0)
    return [
      `No whole log goes past index ${index}. Any write that was acknowledged after it is lost, and nothing shows whether there was one.`,
      ...unchecked,
    ];
  const others =
    observation.hosts.length > whole.length
      ? ' Any that reached only the other members is lost.'
      : '';
  return [`Every write in the log of ${listed(whole)} is kept.${others}`];
}

export const nothingToSalvage = ({ faults, pieces }: Survey, place: string | undefined): Refusal =>
  refusal(
    'no host that could be read holds a usable copy of the data, or enough to salvage one',
    place !== undefined
      ? text`To go on from the backups alone, run ${restoring(place, 'latest')}.`
      : pieces.some(({ writes }) => writes.length > 0)
        ? text`The logs still hold writes: add --backups PLACE, to apply them to a backup. To do without them, run ${RESTORE}, where SNAPSHOT is the backup's path.`
        : RESTORE_A_BACKUP,
    faults,
  );
