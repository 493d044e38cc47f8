import { indexAt } from '../../backup/archive/chains.ts';
import { DamagedSnapshotError } from '../../backup/fetch.ts';
import type { Backup } from '../../backup/list.ts';
import { parsePoint, type Point } from '../../backup/point.ts';
import { absolute, Backups, type OpenBackup } from '../../cluster/replay/backups.ts';
import { hostToReplayOn, orRefusal, tryRoute } from '../../cluster/replay/recipe.ts';
import { upTo, type Route } from '../../core/history/replay/routes.ts';
import { ReachedHost, reachedHosts, supersededOn } from '../../core/model/observation.ts';
import type { Request } from '../../core/model/request.ts';
import { beforeRestore, planRestoreTo } from '../../core/plan/goals/restore.ts';
import { refusal, type Refusal } from '../../core/plan/plan.ts';
import { NO_FOUNDER } from '../../core/plan/recovery/founders.ts';
import { resolveGone } from '../../core/plan/recovery/gone.ts';
import type { RebuildOptions } from '../../core/plan/recovery/rebuild.ts';
import { noteUnconfirmed } from '../../core/plan/recovery/replayed.ts';
import { changeCommand, RECOVER, text, type Text } from '../../core/text/command.ts';
import { count } from '../../core/text/words.ts';
import { UnreachableRevision } from '../../instance/replay.ts';
import type { ClusterChange } from '../course/change.ts';
import { pastDamage, reachOf, whyTwoLogs, type Reach } from './reach.ts';
import { whyTwoHistories } from './two-histories.ts';
import type { Replanned } from './salvage.ts';

export type Until = Extract<Request, { kind: 'restore' }> & { readonly until: string };

const iso = (atMs: number): string => new Date(atMs).toISOString();

/** Plans a restore to a point, from a backup, the archive and the hosts' logs. */
export async function restoreUntil(
  change: ClusterChange,
  request: Until,
  options: RebuildOptions,
): Promise<Replanned> {
  const { observer, now } = change;
  const { identity, again = false, trustLog } = change.options;
  const point = parsePoint(request.until);
  const settled = beforeRestore(now, ({ request: past }) => isSame(past, request), {
    ...options,
    again,
  });
  if (settled) return { planned: settled };
  const gone = resolveGone(now, options);
  const host = hostToReplayOn(now, gone);
  if (host === undefined) return { planned: NO_FOUNDER };
  const nearest = (until: string | number): Text =>
    text`The nearest point is ${String(until)}: run ${changeCommand({ ...request, until: String(until) })}.`;
  const backups = await Backups.open(request.snapshot, identity);
  try {
    const notes: string[] = [];
    const hosts = reachedHosts(now.observation).filter(
      (one) => !gone.hasHost(one) && one.disk.kind !== 'unreadable',
    );
    const reachFrom = async (order: readonly Backup[]): Promise<Reach | Refusal> => {
      const found = await backupBefore(backups, order, options.past, point, notes, nearest);
      if ('reason' in found) return found;
      return (
        whyTwoHistories(change, backups, found, point, request) ??
        reachOf(observer, hosts, backups, found, point, trustLog)
      );
    };
    const reach = await pastDamage(
      await reachFrom(backups.toReplayFrom(observer.name)),
      backups.of(observer.name),
      reachFrom,
    );
    if ('reason' in reach) return { planned: reach };
    const { backup } = reach;
    const route =
      point.kind === 'time' ? atTime(reach, backups, point.atMs, notes, nearest) : reach.route;
    if (route && 'reason' in route) return { planned: route };
    const revision = point.kind === 'revision' ? point.revision : undefined;
    const tried = await orRefusal(
      tryRoute(observer, route ?? reach.route, { host, backups, revision }),
    ).catch((error: unknown) => {
      if (!(error instanceof UnreachableRevision)) throw error;
      if (error.reached > (revision ?? 0))
        return refusal(`${error.message}: the cluster was under an alarm then`, error.next);
      return refusal(
        `the log reaches only revision ${error.reached}`,
        nearest(error.reached),
        reach.fault ? [reach.fault] : [],
      );
    });
    if ('reason' in tried) return { planned: tried };
    const ambiguous = whyTwoLogs(reach, point, tried.recipe.index);
    if (ambiguous) return { planned: ambiguous };
    const fault =
      reach.fault ??
      databaseAhead(hosts, backup, tried.recipe.revision) ??
      successorAhead(hosts, backup);
    if (!route || (point.kind === 'latest' && fault))
      return {
        planned: refusal(
          `the log reaches only revision ${tried.recipe.revision}`,
          reach.fault || !fault
            ? nearest(tried.recipe.revision)
            : text`${nearest(tried.recipe.revision)} ${RECOVER} may salvage more.`,
          fault ? [fault] : [],
        ),
      };
    if (point.kind === 'latest' && now.hasQuorum)
      notes.push(
        'The cluster still serves, and `latest` is the end of its log as it was read for this plan. Stop its clients first.',
      );
    if (reach.fork) notes.push(`Not used: ${reach.fork.unused}.`);
    notes.push(...noteUnconfirmed(upTo(route.legs, tried.recipe.index)));
    const { members, version: written } = backup;
    return {
      planned: planRestoreTo(
        now,
        { ...tried, recipe: { ...tried.recipe, written } },
        { members, notes },
        options,
      ),
      keys: tried.keys,
    };
  } finally {
    await backups.close();
  }
}

const isSame = (past: Request, { snapshot, until }: Until): boolean =>
  past.kind === 'restore' && past.until === until && absolute(past.snapshot) === absolute(snapshot);

/** The first sound one at or before the point. A sidecar's revision is only a lower bound. */
async function backupBefore(
  backups: Backups,
  order: readonly Backup[],
  past: RebuildOptions['past'],
  point: Point,
  notes: string[],
  nearest: (until: string | number) => Text,
): Promise<OpenBackup | Refusal> {
  let later: string | number | undefined;
  for (const stored of order) {
    const known = stored.kind === 'described' ? stored.sidecar : undefined;
    if (point.kind === 'time' && stored.savedAtMs > point.atMs) later = iso(stored.savedAtMs);
    else if (point.kind === 'revision' && known && known.revision > point.revision)
      later = known.revisionExact ? known.revision : (known.bounds?.maxRevision ?? known.revision);
    else {
      try {
        const backup = await backups.fetch(stored.name, past);
        if (point.kind !== 'revision' || backup.base.revision <= point.revision) return backup;
        later = backup.base.revision;
      } catch (error) {
        if (!(error instanceof DamagedSnapshotError)) throw error;
        notes.push(`Not used: ${error.message}.`);
      }
    }
  }
  return refusal(
    `${backups.source} has no sound backup from that point or before it`,
    later === undefined ? 'Use another place.' : nearest(later),
    notes,
  );
}

/** A database that has outlived its log also shows that more was written. */
function databaseAhead(
  hosts: readonly ReachedHost[],
  { base }: OpenBackup,
  revision: number,
): string | undefined {
  for (const { name, disk } of hosts) {
    if (disk.kind !== 'no-log' && disk.kind !== 'corrupt') continue;
    const clusterId = disk.kind === 'corrupt' ? disk.clusterId : undefined;
    if ((clusterId ?? base.clusterId) !== (base.clusterId ?? clusterId)) continue;
    if (disk.database && disk.database.revision > revision)
      return `the database on ${name} had reached revision ${disk.database.revision}`;
  }
  return undefined;
}

/** A rebuild begins a new log, which no earlier backup leads into. */
function successorAhead(hosts: readonly ReachedHost[], { base }: OpenBackup): string | undefined {
  const superseded = supersededOn(hosts);
  const holder = hosts.find(
    ({ disk }) =>
      (disk.kind === 'data' || disk.kind === 'corrupt') &&
      disk.log?.clientWrites &&
      !superseded.some((id) => id === disk.clusterId),
  );
  return holder && superseded.some((id) => id === base.clusterId)
    ? `the cluster was rebuilt after that backup, and the log on ${holder.name} has writes since`
    : undefined;
}

/** Only the archive dates entries. Undefined if that time lies beyond a fault. */
function atTime(
  { backup: { base }, route, fault }: Reach,
  backups: Backups,
  atMs: number,
  notes: string[],
  nearest: (until: string) => Text,
): Route | Refusal | undefined {
  const chain = backups.chainOf(base);
  const savedAtMs = backups.listed.find(({ name }) => name === base.path)?.savedAtMs ?? NaN;
  if (Number.isNaN(savedAtMs))
    return refusal(
      'one snapshot has no times for its log',
      'Name its folder, or give --until a revision or `latest`.',
    );
  const pieces = (chain?.pieces ?? []).filter(({ last }) => last > base.index);
  const { index = base.index, seenAtMs = savedAtMs, unsure } = indexAt(pieces, atMs);
  const next = pieces.find(({ last }) => last > index);
  if (index > route.index || (next && next.first > index + 1)) return undefined;
  const writesUpTo = (last: number): number =>
    upTo(route.legs, last).flatMap(({ piece, first, last: end }) =>
      piece.writes.filter((at) => at > index && at >= first && at <= end),
    ).length;
  const isQuietSince =
    !fault && writesUpTo(Infinity) === 0 && route.legs.some(({ piece }) => piece.folder);
  if (!next && atMs > seenAtMs && !isQuietSince)
    return refusal(
      `the archive dates nothing after ${iso(seenAtMs)}, and the hosts' logs have no times`,
      text`${nearest(iso(seenAtMs))} A revision, or \`latest\`, can go further.`,
    );
  const doubt =
    unsure &&
    (unsure.last > route.index
      ? 'Some writes'
      : writesUpTo(unsure.last) > 0 && count(writesUpTo(unsure.last), 'write'));
  notes.push(
    `Every write that is kept had been made by ${iso(seenAtMs)}. ` +
      (unsure && doubt
        ? `${doubt} between then and ${iso(unsure.untilMs)} may have come before ${iso(atMs)}, and will be left out.`
        : `The next came after ${iso(atMs)}.`),
  );
  return { ...route, index, legs: upTo(route.legs, index) };
}
