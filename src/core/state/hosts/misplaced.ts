import { compare } from '../../history/compare.ts';
import { revisionOf, commitIndexOf, copiesOf, type Copy } from '../../history/copy.ts';
import { freshestFirst } from '../../history/histories.ts';
import { outvoted } from '../../history/tails.ts';
import { Disk } from '../../model/disk.ts';
import { reachedHosts, type ReachedHost } from '../../model/observation.ts';
import { fileSettings } from '../../model/settings.ts';
import { memberOn, type ClusterState } from '../cluster-state.ts';
import { hasWrites } from '../members/storage.ts';
import { isLeftOut, leftOutCopies } from './left-out.ts';
import {
  asCopy,
  isOfThisHost,
  isSuperseded,
  lastIndexOf,
  nearbyOn,
  withDataBack,
  type Misplaced,
} from './nearby.ts';

/** What people call a folder that they have put out of use on purpose. */
const BACKUP_NAME =
  /(?:^|[._-])(?:bak|backup|old|orig|saved?|broken|corrupt(?:ed)?|copy|\d{4}-?\d\d-?\d\d)(?![a-z])/i;

/** At most one for each host: the one that matters most, or another that has gone on from that. */
export function misplacedCopies(cluster: ClusterState): Misplaced[] {
  return mayBeMisplaced(cluster).flatMap((all) => {
    const left = all.filter((copy) => !isHarmless(copy, cluster));
    const first = left.find((copy) => !isCoveredByQuorum(copy, cluster)) ?? left[0];
    if (!first) return [];
    const [furthest] = ofOneHistory(first, left, cluster).sort((a, b) =>
      freshestFirst(a.copy, b.copy),
    );
    return furthest?.folder ?? first;
  });
}

/** Host by host, with those that only a comparison with the other copies can clear. */
export function mayBeMisplaced(cluster: ClusterState): Misplaced[][] {
  return reachedHosts(cluster.observation)
    .map((host) =>
      nearbyOn(host)
        .filter((copy) => isLeftBehind(copy, cluster) && !isRetired(copy, cluster))
        .toSorted(
          (a, b) =>
            Number(hasBackupName(a)) - Number(hasBackupName(b)) || lastIndexOf(b) - lastIndexOf(a),
        ),
    )
    .filter((all) => all.length > 0);
}

/** Those of these folders that are proven to be one history with the first. */
function ofOneHistory(
  first: Misplaced,
  folders: readonly Misplaced[],
  { observation }: ClusterState,
): { folder: Misplaced; copy: Copy }[] {
  const own = asCopy(first, observation);
  return folders.flatMap((folder) => {
    const copy = asCopy(folder, observation);
    return own && copy && compare(own, copy).kind === 'same' ? { folder, copy } : [];
  });
}

const isHarmless = (copy: Misplaced, cluster: ClusterState): boolean =>
  hasBackupName(copy) && (isCoveredByQuorum(copy, cluster) || isRestoredOver(copy, cluster));

/** Nobody renames `member` by accident, so any other name for it counts as one. */
export const hasBackupName = ({ folder, isLoose, host }: Misplaced): boolean =>
  (isLoose === true && folder !== host.facts.dataDir) ||
  BACKUP_NAME.test(folder.slice(folder.lastIndexOf('/') + 1));

const holdsWrites = (disk: Disk): boolean =>
  disk.kind === 'corrupt' ||
  disk.kind === 'unreadable' ||
  (disk.kind !== 'empty' && hasWrites(disk.database)) ||
  (disk.kind === 'data' && disk.log?.clientWrites === true);

/** The folder in use is blank, or was begun anew and does not go on from this one. */
function isLeftBehind(copy: Misplaced, cluster: ClusterState): boolean {
  const { host, disk, isContinued } = copy;
  const current = host.disk;
  if (!holdsWrites(disk)) return false;
  // A folder that was moved from under a running etcd is still in use.
  if (memberOn(cluster, host.name)?.copy?.answer && current.kind !== 'data') return false;
  if (!holdsWrites(current)) return isOfThisHost(copy, true);
  if (current.kind !== 'data' || current.log?.origin !== 'bootstrap') return false;
  if (hasBackupName(copy) || !isOfThisHost(copy, false)) return false;
  if (current.clusterId !== disk.clusterId) return true;
  const isAhead = (disk.database?.revision ?? 0) > (current.database?.revision ?? Infinity);
  return current.memberId === disk.memberId && (isAhead || isContinued === false);
}

/** What serves was restored since, however long ago: its log does not begin with an empty cluster. */
const isRestoredOver = ({ disk }: Misplaced, { histories }: ClusterState): boolean =>
  histories.some(
    ({ serving, clusterId, copies }) =>
      serving &&
      copies.some(({ log }) =>
        clusterId === disk.clusterId
          ? log?.origin === 'restore' && disk.log?.origin !== 'restore'
          : log && log.origin !== 'bootstrap',
      ),
  );

/** Its cluster serves without it, so it holds nothing that is missing. */
const isCoveredByQuorum = (misplaced: Misplaced, cluster: ClusterState): boolean =>
  copiesCovering(misplaced, cluster).some(({ serving }) => serving);

/** The copies in place that have come as far. Equal IDs do not show that, since a refounding gives those. */
function copiesCovering(misplaced: Misplaced, { observation }: ClusterState): Copy[] {
  const copies = copiesOf(withDataBack(observation, [misplaced]));
  const own = copies.find(({ host }) => host?.name === misplaced.host.name);
  if (!own || outvoted(own, copies)) return [];
  return copies.filter((copy) => {
    if (copy === own || compare(own, copy).kind === 'different') return false;
    const reached = Math.max(copy.log?.lastIndex ?? 0, commitIndexOf(copy));
    // A quorum has dropped whatever it never committed.
    const needed = copy.serving ? commitIndexOf(own) : lastIndexOf(misplaced);
    const hasRevision = !copy.serving || (revisionOf(copy) ?? 0) >= (revisionOf(own) ?? 0);
    return reached >= needed && hasRevision;
  });
}

function isRetired(copy: Misplaced, { observation, histories }: ClusterState): boolean {
  const { disk } = copy;
  const { clusterId, memberId } = disk;
  const others = histories.flatMap((history) =>
    history.clusterId === clusterId ? history.copies : [],
  );
  return (
    isSuperseded(copy, observation) ||
    [disk, ...others].some(({ removedIds }) => removedIds?.includes(memberId))
  );
}

/** The folder setting that an edit has changed under a running etcd, so that its next start looks elsewhere. */
export function pendingMove({
  facts,
}: ReachedHost): { flag: string; from: string; to: string } | undefined {
  const [file, process] = [fileSettings(facts), facts.process];
  if (!file || process.kind !== 'running' || !process.settings || facts.config.kind !== 'read')
    return undefined;
  const folders = [
    ['data-dir', facts.dataDir],
    ['wal-dir', facts.walDir],
  ] as const;
  for (const [flag, from] of folders) {
    const to = file[flag]?.replace(/(.)\/+$/, '$1');
    const isSame = file[flag] === process.settings[flag] || to === from;
    if (!isSame && from !== undefined && !facts.config.unresolved.includes(flag))
      return { flag, from, to: to ?? "etcd's default" };
  }
  return undefined;
}

/** Those that no serving cluster has outlived. */
const missed = (cluster: ClusterState): Misplaced[] =>
  misplacedCopies(cluster).filter((copy) => !isCoveredByQuorum(copy, cluster));

/** Those that were passed over for another on the same host, and may hold writes that it lacks. */
export function otherFolders(cluster: ClusterState): Misplaced[] {
  const all = mayBeMisplaced(cluster).flat();
  return missed(cluster).flatMap((chosen) => {
    const others = all.filter(
      (one) => one.host === chosen.host && one.disk !== chosen.disk && !isHarmless(one, cluster),
    );
    const proven = ofOneHistory(chosen, others, cluster);
    return others.filter((one) => !proven.some(({ folder }) => folder === one));
  });
}

/** The copy that `--keep` names. One that was left out goes only by its folder: its host has data in use. */
export function misplacedNamed(
  cluster: ClusterState,
  keep: string | undefined,
): Misplaced | undefined {
  const isFolder = ({ folder }: Misplaced): boolean => keep?.replace(/\/+$/, '') === folder;
  return (
    missed(cluster).find((copy) => keep === copy.host.name || isFolder(copy)) ??
    otherFolders(cluster).find(isFolder) ??
    leftOutCopies(cluster).find(isFolder)
  );
}

/** The copies that are put back with this one, itself included. */
export const sameClusterAs = (named: Misplaced, cluster: ClusterState): Misplaced[] =>
  (isLeftOut(named) ? leftOutCopies(cluster) : misplacedCopies(cluster))
    .map((copy) => (copy.host === named.host ? named : copy))
    .filter(({ disk }) => disk.clusterId === named.disk.clusterId);

/** The furthest misplaced copy, unless one that is in place has come as far. */
export function bestMisplaced(cluster: ClusterState): Misplaced | undefined {
  return missed(cluster)
    .filter((one) => copiesCovering(one, cluster).length === 0)
    .toSorted((a, b) => lastIndexOf(b) - lastIndexOf(a))[0];
}
