import { copiesOf, type Copy } from '../../history/copy.ts';
import type { Disk, NearbyCopy } from '../../model/disk.ts';
import {
  reachedHosts,
  supersededOn,
  type ClientProbe,
  type HostObservation,
  type Observation,
  type PeerProbe,
  type ReachedHost,
} from '../../model/observation.ts';
import { advertisedPeerUrls, liveSettings, memberName } from '../../model/settings.ts';
import { addressOf, shareEndpoint } from '../../model/url.ts';

/** A member's data, in another folder than the one that its etcd uses. */
export interface Misplaced extends NearbyCopy {
  readonly host: ReachedHost;
  readonly disk: Extract<Disk, { kind: 'data' }>;
}

export const nearbyOn = (host: ReachedHost): Misplaced[] =>
  (host.nearby ?? []).flatMap((copy) =>
    copy.disk.kind === 'data' ? [{ ...copy, disk: copy.disk, host }] : [],
  );

export const lastIndexOf = ({ disk }: Misplaced): number => disk.log?.lastIndex ?? 0;

/** Hosts may hold several clusters, each on ports of its own. Loosely, a new address is allowed for. */
export function isOfThisHost({ host, disk, folder }: Misplaced, loosely: boolean): boolean {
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

/** A recovery has put another cluster in the place of its own. */
export const isSuperseded = ({ disk }: Misplaced, observation: Observation): boolean =>
  supersededOn(reachedHosts(observation)).includes(disk.clusterId);

/** What its host will hold, once it is back. */
export const asCopy = (misplaced: Misplaced, observation: Observation): Copy | undefined =>
  copiesOf(withDataBack(observation, [misplaced])).find(
    ({ host }) => host?.name === misplaced.host.name,
  );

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
