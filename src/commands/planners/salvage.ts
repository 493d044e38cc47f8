import { DamagedSnapshotError } from '../../backup/fetch.ts';
import type { KeyNames } from '../../cluster/compare/key-names.ts';
import type { Observer } from '../../cluster/observe/observer.ts';
import { withBackups, type Backups } from '../../cluster/replay/backups.ts';
import { foundingSnapshots, keptSnapshots, openKept } from '../../cluster/replay/kept.ts';
import { hostToReplayOn, orRefusal, tryRoute } from '../../cluster/replay/recipe.ts';
import {
  asPutBack,
  findDatabases,
  foldersOn,
  madeFromLogsOf,
  surveyLogs,
} from '../../cluster/replay/survey.ts';
import {
  describeLikeness,
  lastOf,
  type Base,
  type Folder,
} from '../../core/history/replay/material.ts';
import type { ReachedHost } from '../../core/model/observation.ts';
import type { Request } from '../../core/model/request.ts';
import { refusal, type Planned } from '../../core/plan/plan.ts';
import { resolveGone, whyNotAllAccountedFor } from '../../core/plan/recovery/gone.ts';
import type { RebuildOptions } from '../../core/plan/recovery/rebuild.ts';
import {
  chooseSalvage,
  mostRevisionOf,
  nothingToSalvage,
  planSalvage,
  soundCopies,
  writesAfter,
  type Salvage,
  type Survey,
} from '../../core/plan/recovery/salvage.ts';
import { hostsToSalvageFrom } from '../../core/plan/recovery/wants-salvage.ts';
import { misplacedNamed } from '../../core/state/hosts/misplaced.ts';
import { leaderWithoutRestoredData } from '../../core/state/members/startable.ts';
import { lacksRestoredData, withoutRestoredData } from '../../core/state/members/storage.ts';
import type { FoundBase } from '../../etcd/disk/database/bases.ts';
import type { ClusterChange } from '../course/change.ts';
import { whyPassedOver } from './passed-over.ts';

/** Each is fetched whole, and takes another reading of the logs. */
const MAX_BACKUPS_TRIED = 5;
/** Of the snapshots that changes have saved on the hosts. The log seldom reaches back further. */
const MAX_KEPT_TRIED = 2;

export interface Replanned {
  readonly planned: Planned;
  /** Those of the state that the plan restores. */
  readonly keys?: KeyNames | undefined;
}

/** Undefined if the damaged disks add nothing to what `recover` would do without them. */
export async function salvage(
  change: ClusterChange,
  { keep, backups: place }: Extract<Request, { kind: 'recover' }>,
  options: RebuildOptions,
): Promise<Replanned | undefined> {
  const { observer, now } = change;
  const { identity, trustLog } = change.options;
  const gone = resolveGone(now, options);
  const unaccounted = whyNotAllAccountedFor(now, gone);
  if (unaccounted) return { planned: unaccounted };
  const hosts = hostsToSalvageFrom(now, gone, keep);
  const misplaced = misplacedNamed(now, keep);
  return withBackups(place, identity, async (backups) => {
    // Such a member's log may pass for one that needs no base.
    const isFilled = ({ host: name, inUse }: Folder): boolean =>
      inUse &&
      withoutRestoredData(now.histories).some(
        ({ host }) => host?.name === name && !lacksRestoredData(host),
      );
    const folders = (await foldersOn(observer, hosts)).filter((folder) => !isFilled(folder));
    const { survey, chosen, first } = await search(
      observer,
      { hosts, folders: misplaced ? asPutBack(folders, misplaced) : folders },
      backups,
      { past: options.past, trustLog },
      (found) => chooseSalvage(now, found, keep),
    );
    if (!chosen) {
      const sound = soundCopies(now, keep);
      const needsRoute = keep === undefined ? now.histories.length === 0 : sound.length === 0;
      if (!misplaced && (needsRoute || leaderWithoutRestoredData(now)))
        return { planned: nothingToSalvage(survey, place) };
      const refused = whyPassedOver(change, backups, mostRevisionOf(sound, first), { first });
      return refused && { planned: refused };
    }
    if (chosen.kind === 'refused') return { planned: chosen };
    const { route } = chosen;
    const host = hostToReplayOn(
      now,
      gone,
      (route.base?.folder ?? route.legs[0]?.piece.folder)?.host,
    );
    if (host === undefined) return undefined;
    const tried = await orRefusal(tryRoute(observer, route, { host, backups }));
    if ('reason' in tried) return { planned: tried };
    const used = chosen.material.bases.filter(({ folder }) => !folder);
    // A backup that the hosts' own log has passed is no later state of theirs.
    const seen = tried.recipe.revision + writesAfter(chosen.material.pieces, route.index).size;
    const refused = whyPassedOver(change, backups, seen, { first, used });
    if (refused) return { planned: refused };
    return { planned: planSalvage(now, chosen, survey, tried, options), keys: tried.keys };
  });
}

interface Searched {
  readonly survey: Survey;
  readonly chosen: Salvage | undefined;
}

/** Goes back through the backups until one is part of the history, and so as good as any before it. */
async function search(
  observer: Observer,
  { hosts, folders }: { hosts: readonly ReachedHost[]; folders: readonly Folder[] },
  backups: Backups | undefined,
  { past, trustLog }: { past: RebuildOptions['past']; trustLog: boolean | undefined },
  choose: (survey: Survey) => Salvage | undefined,
): Promise<Searched & { first: Base | undefined }> {
  const isMadeAnew = (folder: Folder): boolean =>
    folder.inUse &&
    !folder.stray &&
    lacksRestoredData(hosts.find(({ name }) => name === folder.host));
  const all = await findDatabases(
    observer,
    folders.filter((folder) => !isMadeAnew(folder)),
  );
  const faults = [...all.faults];
  const isPartial = await madeFromLogsOf(observer, folders.filter(isMadeAnew));
  const isWhole = async (found: FoundBase): Promise<boolean> => {
    if (!(await isPartial(found))) return true;
    faults.push(`${found.base.path} lacks the data that was restored, too`);
    return false;
  };
  const areWhole = await Promise.all(all.found.map(isWhole));
  const databases = { ...all, found: all.found.filter((_, at) => areWhole[at]) };
  let first: Base | undefined;
  let doubted: { doubt: string; index: number } | undefined;
  // Only the operator may settle for less than a backup would give.
  const unlessDoubted = (
    survey: Survey,
    chosen: Salvage | undefined,
  ): Searched & { first: Base | undefined } => ({
    first,
    survey,
    chosen:
      doubted && chosen?.kind === 'route' && chosen.route.index < doubted.index
        ? refusal(
            doubted.doubt,
            `Else leave out --backups, to salvage only up to log index ${chosen.route.index}, or restore the backup as it is.`,
          )
        : chosen,
  });
  for (const { name, location } of backups
    ?.toReplayFrom(observer.name)
    .slice(0, MAX_BACKUPS_TRIED) ?? []) {
    const backup = await backups?.fetch(name, past).catch((error: unknown) => {
      if (!(error instanceof DamagedSnapshotError)) throw error;
      faults.push(error.message);
    });
    if (!backups || !backup || !(await isWhole(backup))) continue;
    first ??= backup.base;
    const { pieces, fault } = await backups.archivedAfter(backup.base);
    const found = [...databases.found, backup];
    const logs = await surveyLogs(
      observer,
      folders,
      {
        ...databases,
        found,
        faults: fault ? [...faults, fault] : faults,
      },
      trustLog,
    );
    const survey = { ...logs, pieces: [...logs.pieces, ...pieces] };
    const chosen = choose(survey);
    const doubt = describeLikeness(backup.base, survey.pieces);
    const alike = survey.pieces.filter(({ resembles }) => resembles?.has(backup.base));
    if (doubt) doubted ??= { doubt, index: Math.max(...alike.map(lastOf)) };
    if (chosen?.kind === 'route' && chosen.material.bases.includes(backup.base))
      return unlessDoubted(survey, chosen);
    const hasData = databases.found.length > 0 || logs.pieces.length > 0;
    if (doubt || hasData)
      faults.push(doubt ?? `nothing proves that ${location} is of the history on the hosts`);
  }
  const surveyWith = (...more: FoundBase[]): Promise<Survey> =>
    surveyLogs(
      observer,
      folders,
      { ...databases, found: [...databases.found, ...more], faults },
      trustLog,
    );
  const survey = await surveyWith();
  const chosen = choose(survey);
  const reached = chosen?.kind === 'route' ? chosen.route.index : 0;
  const isShort = survey.pieces.some(
    ({ folder, writes }) => folder?.inUse && (writes.at(-1) ?? 0) > reached,
  );
  const kept =
    isShort && chosen?.kind !== 'refused'
      ? [
          ...foundingSnapshots(hosts, past, survey.pieces),
          ...(await keptSnapshots(observer, hosts)).slice(0, MAX_KEPT_TRIED),
        ]
      : [];
  let alike: Searched | undefined;
  for (const one of kept) {
    const found = await openKept(observer, one);
    if (!found || !(await isWhole(found))) continue;
    const wider = await surveyWith(found);
    const better = choose(wider);
    if (better?.kind === 'route' && better.route.legs.length > 0 && better.route.index > reached)
      return unlessDoubted(wider, better);
    const doubt = describeLikeness(found.base, wider.pieces);
    if (doubt && better?.kind !== 'route') alike ??= { survey: wider, chosen: better };
  }
  return alike ? { ...alike, first } : unlessDoubted(survey, chosen);
}
