// Whether a look shows more than the sound copies hold, and on which hosts.
import type { Copy } from '../../history/copy.ts';
import { damagedRivals } from '../../history/damaged-rivals.ts';
import { reachedHosts, type Observation, type ReachedHost } from '../../model/observation.ts';
import type { Request } from '../../model/request.ts';
import type { ClusterState } from '../../state/cluster-state.ts';
import { bestMisplaced, misplacedNamed } from '../../state/hosts/misplaced.ts';
import type { Misplaced } from '../../state/hosts/nearby.ts';
import { managerOf } from '../../state/manager.ts';
import { writesAhead } from '../../state/members/ahead.ts';
import { leaderWithLostLog, leaderWithoutRestoredData } from '../../state/members/startable.ts';
import {
  damagedHosts,
  lossWhileRunning,
  pathsOf,
  showsBase,
  sideWithRestoredData,
} from '../../state/members/storage.ts';
import { unique } from '../../text/words.ts';
import type { Planned } from '../plan.ts';
import { resolveGone, whyNotAllAccountedFor, type Gone } from './gone.ts';

/** Whether `recover` should look for more than the sound copies hold. `planned` is its plan without that. */
export function wantsSalvage(
  cluster: ClusterState,
  { keep, backups }: Extract<Request, { kind: 'recover' }>,
  planned: Planned,
): boolean {
  const { observation, histories } = cluster;
  const misplaced = misplacedNamed(cluster, keep);
  // check names a misplaced copy with --keep, so that is no choice against what other disks hold.
  if (misplaced)
    return (
      planned.kind === 'plan' &&
      withRemains(observation).some((one) => one !== misplaced.host || hasOtherStrays(misplaced))
    );
  if (keepsDamagedRival(cluster, keep)) return !managerOf(observation);
  const rebuilds =
    planned.kind === 'plan' && planned.plan.steps.some(({ step }) => step.kind === 'salvage');
  // So it names this side, whose log the others may have taken further.
  const whole = sideWithRestoredData(histories);
  if (whole?.copies.some(({ label }) => label === keep)) return rebuilds && !whole.serving;
  const copies = histories.flatMap((history) => history.copies);
  const ahead = histories.length === 1 ? writesAhead(cluster, copies) : [];
  const damaged =
    keep === undefined
      ? [...withRemains(observation), ...ahead.map(({ host }) => host)]
      : damagedHosts(observation).filter(({ name }) => name === keep);
  // They may be newer than a copy that is sound.
  const hasBackups =
    backups !== undefined &&
    !cluster.hasQuorum &&
    (keep === undefined || copies.some(({ label }) => label === keep));
  if ((damaged.length === 0 && !hasBackups) || managerOf(observation) || bestMisplaced(cluster))
    return false;
  // It serves, but applies no write for now, and the log that it lost may still be there.
  const strays = leaderWithLostLog(cluster)?.copy?.host?.strays;
  if (histories.length === 1 && strays?.some(({ wal }) => wal)) return true;
  if (histories.length === 1 && leaderWithoutRestoredData(cluster)) return true;
  // What serves may take writes after the replay, and what runs without its files holds more than they do.
  const isOurs = ({ clusterId }: Copy): boolean =>
    damaged.some(
      ({ disk }) => disk.kind !== 'corrupt' || (disk.clusterId ?? clusterId) === clusterId,
    );
  if (
    copies.some(
      (copy) =>
        copy.answer &&
        (copy.serving ? isOurs(copy) : copy.host && lossWhileRunning(copy.host, cluster)),
    )
  )
    return false;
  if (histories.length === 0 || keep !== undefined) return true;
  return histories.length === 1 && (rebuilds || hasBackups || ahead.length > 0);
}

const keepsDamagedRival = ({ observation }: ClusterState, keep: string | undefined): boolean =>
  damagedRivals(observation).some(({ host }) => host.name === keep);

/** The hosts to read. A former member's log is worth that only if it goes further than the others. */
export function hostsToSalvageFrom(
  cluster: ClusterState,
  gone: Gone,
  keep: string | undefined,
): ReachedHost[] {
  const { observation, histories, retired } = cluster;
  // The logs of those that serve would join theirs, and overrule its end.
  if (keepsDamagedRival(cluster, keep))
    return damagedRivals(observation).flatMap(({ host }) => (gone.hasHost(host) ? [] : host));
  const ahead = writesAhead(
    cluster,
    histories.flatMap(({ copies }) => copies),
  );
  return reachedHosts(observation).filter(
    (host) =>
      !gone.hasHost(host) &&
      (ahead.some((one) => one.host === host) || !retired.some((copy) => copy.host === host)),
  );
}

/** A misplaced copy is itself among the stray parts only where it lies near the data folder. */
const hasOtherStrays = ({ host: { strays = [] }, folder }: Misplaced): boolean =>
  strays.length > 1 || strays.flatMap(pathsOf).some((path) => !path.startsWith(`${folder}/`));

/** The hosts that etcd cannot start from, and on which something may hold the newest writes. */
const withRemains = (observation: Observation): ReachedHost[] =>
  unique([...damagedHosts(observation), ...reachedHosts(observation).filter(hasLogNearby)]);

/** An installer's old backup is not worth reading every disk for. */
const hasLogNearby = ({ disk, facts: { dataDir }, strays = [] }: ReachedHost): boolean =>
  disk.kind !== 'data' && strays.some(({ wal }) => dataDir && wal?.startsWith(dataDir));

/** As far as a look can tell: only `recover` itself reads every page and tries the replay. */
export const promisesSalvage = (
  cluster: ClusterState,
  request: Extract<Request, { kind: 'recover' }>,
  planned: Planned,
): boolean =>
  wantsSalvage(cluster, request, planned) &&
  (cluster.histories.length > 0 || damagedHosts(cluster.observation).some(showsBase)) &&
  !whyNotAllAccountedFor(cluster, resolveGone(cluster, { request, gone: [] }));
