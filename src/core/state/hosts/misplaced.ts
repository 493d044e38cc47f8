import { compare } from '../../history/compare.ts';
import { revisionOf, commitIndexOf, copiesOf, type Copy } from '../../history/copy.ts';
import { NearbyCopy, Disk } from '../../model/disk.ts';
import {
  ReachedHost,
  reachedHosts,
  Observation,
  HostObservation,
  ClientProbe,
  PeerProbe,
} from '../../model/observation.ts';
import {
  liveSettings,
  advertisedPeerUrls,
  memberName,
  fileSettings,
} from '../../model/settings.ts';
import { shareEndpoint, addressOf } from '../../model/url.ts';
import { memberOn, type ClusterState } from '../cluster-state.ts';
import { hasWrites } from '../members/storage.ts';

/** A member's data, in another folder than the one that its etcd uses. */
export interface Misplaced extends NearbyCopy {
  readonly host: ReachedHost;
  readonly disk: Extract<Disk, { kind: 'data' }>;
}

/** What people call a folder that they have put out of use on purpose. */
const BACKUP_NAME =
  /(?:^|[._-])(?:bak|backup|old|orig|saved?|broken|corrupt(?:ed)?|copy|\d{4}-?\d\d-?\d\d)(?![a-z])/i;

/** At most one for each host: the one that has come furthest. */
export function misplacedCopies(cluster: ClusterState): Misplaced[] {
  return reachedHosts(cluster.observation).flatMap((host) =>
    (host.nearby ?? [])
      .flatMap((copy): Misplaced[] =>
        copy.disk.kind === 'data' ? [{ ...copy, disk: copy.disk, host }] : [],
      )
      .filter((copy) => isLeftBehind(copy, cluster) && !isRetired(copy, cluster))
      .toSorted(
        (a, b) =>
          Number(hasBackupName(a)) - Number(hasBackupName(b)) || lastIndexOf(b) - lastIndexOf(a),
      )
      .slice(0, 1),
  );
}

export const lastIndexOf = ({ disk }: Misplaced): number => disk.log?.lastIndex ?? 0;

/** Nobody renames `member` by accident, so any other name for it counts as one. */
const hasBackupName = ({ folder, isLoose, host }: Misplaced): boolean =>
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
  if (!holdsWrites(current))
    return isOfThisHost(copy, true) && !(hasBackupName(copy) && isCoveredByQuorum(copy, cluster));
  if (current.kind !== 'data' || current.log?.origin !== 'bootstrap') return false;
  if (hasBackupName(copy) || !isOfThisHost(copy, false)) return false;
  if (current.clusterId !== disk.clusterId) return true;
  const isAhead = (disk.database?.revision ?? 0) > (current.database?.revision ?? Infinity);
  return current.memberId === disk.memberId && (isAhead || isContinued === false);
}

/** Hosts may hold several clusters, each on ports of its own. Loosely, a new address is allowed for. */
function isOfThisHost({ host, disk, folder }: Misplaced, loosely: boolean): boolean {
  const settings = liveSettings(host.facts) ?? {};
  const own = disk.members.find(({ id }) => id === disk.memberId);
  const advertised = advertisedPeerUrls(settings);
  if (!own || shareEndpoint(own.peerUrls, advertised)) return own !== undefined;
  const portOf = (url: string): number | undefined => addressOf(url)?.port;
  const hasPort = own.peerUrls.some((url) => advertised.map(portOf).includes(portOf(url)));
  const { dataDir = '' } = host.facts;
  const isNested = folder.startsWith(`${dataDir}/`) || dataDir.startsWith(`${folder}/`);
  return (
    loosely &&
    (isNested ? hasPort || own.name === 'default' : hasPort && own.name === memberName(settings))
  );
}

/** Its cluster serves without it, so it holds nothing that is missing. */
const isCoveredByQuorum = (misplaced: Misplaced, cluster: ClusterState): boolean =>
  copiesCovering(misplaced, cluster).some(({ serving }) => serving);

/** The copies in place that have come as far. Equal IDs do not show that, since a refounding gives those. */
function copiesCovering(misplaced: Misplaced, { observation }: ClusterState): Copy[] {
  const copies = copiesOf(withDataBack(observation, [misplaced]));
  const own = copies.find(({ host }) => host?.name === misplaced.host.name);
  return copies.filter((copy) => {
    if (!own || copy === own || compare(own, copy).kind === 'different') return false;
    const reached = Math.max(copy.log?.lastIndex ?? 0, commitIndexOf(copy));
    // A quorum has dropped whatever it never committed.
    const needed = copy.serving ? commitIndexOf(own) : lastIndexOf(misplaced);
    const hasRevision = !copy.serving || (revisionOf(copy) ?? 0) >= (revisionOf(own) ?? 0);
    return reached >= needed && hasRevision;
  });
}

function isRetired({ disk }: Misplaced, { observation, histories }: ClusterState): boolean {
  const { clusterId, memberId } = disk;
  const others = histories.flatMap((history) =>
    history.clusterId === clusterId ? history.copies : [],
  );
  return (
    reachedHosts(observation).some(({ journal }) => journal.superseded.includes(clusterId)) ||
    [disk, ...others].some(({ removedIds }) => removedIds?.includes(memberId))
  );
}

/** The hosts as they will be once etcd is stopped there, and these copies are where it looks. */
export function withDataBack(
  observation: Observation,
  misplaced: readonly Misplaced[],
): Observation {
  const on = (name: string | undefined): Misplaced | undefined =>
    misplaced.find(({ host }) => host.name === name);
  const hosts = observation.hosts.map((host): HostObservation => {
    const copy = on(host.name);
    if (!copy || host.kind !== 'reached') return host;
    const facts = { ...host.facts, process: { kind: 'none' } as const, lastWords: undefined };
    return { ...host, facts, disk: copy.disk, fingerprints: copy.fingerprints, nearby: undefined };
  });
  // A port that was dialled by its URL alone may be that of a blank folder.
  const isKept = ({ host, result }: ClientProbe | PeerProbe): boolean =>
    host === undefined
      ? result.kind === 'answered' &&
        'memberId' in result &&
        !misplaced.some(
          ({ host: { disk } }) => disk.kind === 'data' && disk.memberId === result.memberId,
        )
      : !on(host);
  return {
    ...observation,
    hosts,
    clients: observation.clients.filter(isKept),
    peers: observation.peers.filter(isKept),
  };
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

/** The misplaced copy that `--keep` names, by its host or its folder. */
export const misplacedNamed = (
  cluster: ClusterState,
  keep: string | undefined,
): Misplaced | undefined =>
  missed(cluster).find(
    ({ host, folder }) => keep === host.name || keep?.replace(/\/+$/, '') === folder,
  );

/** The misplaced copies that are put back with this one, itself included. */
export const sameClusterAs = ({ disk }: Misplaced, cluster: ClusterState): Misplaced[] =>
  misplacedCopies(cluster).filter((one) => one.disk.clusterId === disk.clusterId);

/** The furthest misplaced copy, unless one that is in place has come as far. */
export function bestMisplaced(cluster: ClusterState): Misplaced | undefined {
  return missed(cluster)
    .filter((one) => copiesCovering(one, cluster).length === 0)
    .toSorted((a, b) => lastIndexOf(b) - lastIndexOf(a))[0];
}
