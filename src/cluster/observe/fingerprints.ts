// Digests of the disks, so that one copy can be held against another.
import { copiesOf, type Copy } from '../../core/history/copy.ts';
import { lastDamagedRevisions, withLogsAsCopies } from '../../core/history/damaged-rivals.ts';
import { fingerprintRequests, toCompare } from '../../core/history/questions.ts';
import type { FingerprintRequest, Fingerprints, NearbyCopy } from '../../core/model/disk.ts';
import type { Observation, ReachedHost } from '../../core/model/observation.ts';
import { assess } from '../../core/state/assess.ts';
import { leftOutCopies, type LeftOut } from '../../core/state/hosts/left-out.ts';
import { mayBeMisplaced } from '../../core/state/hosts/misplaced.ts';
import { asCopy } from '../../core/state/hosts/nearby.ts';
import type { Instance } from '../../instance/instance.ts';
import { amend } from './amend.ts';

/** For the data that is no member's copy: damaged, misplaced, or left out by a repair by hand. */
export async function withRemainsCompared(
  first: Observation,
  instances: readonly Instance[],
): Promise<Observation> {
  let observation = first;
  for (const compare of [withDamagedCompared, withMisplacedCompared, withLeftOutCompared])
    observation = await compare(observation, instances);
  return observation;
}

async function withDamagedCompared(
  observation: Observation,
  instances: readonly Instance[],
): Promise<Observation> {
  const [asCopies, revisions] = [withLogsAsCopies(observation), lastDamagedRevisions(observation)];
  if ((asCopies === observation && revisions.length === 0) || !assess(observation).hasQuorum)
    return observation;
  const requests = asCopies === observation ? undefined : fingerprintRequests(asCopies);
  return amend(observation, instances, (instance, host) =>
    withFingerprints(instance, host, { spans: requests?.get(host.name)?.spans ?? [], revisions }),
  );
}

/** Any of a host's folders may turn out to be the one, so each is held against all the rest. */
async function withMisplacedCompared(
  observation: Observation,
  instances: readonly Instance[],
): Promise<Observation> {
  const folders = mayBeMisplaced(assess(observation))
    .flat()
    .map((folder) => ({ folder, copy: asCopy(folder, observation) }));
  if (folders.length === 0) return observation;
  const inPlace = copiesOf(observation);
  const all = [...inPlace, ...folders.flatMap(({ copy }) => copy ?? [])];
  const asking = (copy: Copy | undefined): FingerprintRequest | undefined => {
    const others = all.filter((one) => one !== copy && one.clusterId === copy?.clusterId);
    return copy && others.length > 0 ? toCompare(copy, others) : undefined;
  };
  return amend(observation, instances, async (instance, host) => {
    const own = inPlace.find((copy) => copy.host === host);
    let amended = await withFingerprints(instance, host, asking(own));
    for (const { folder, copy } of folders.filter((one) => one.folder.host === host)) {
      const request = asking(copy);
      if (request) amended = await withNearbyFingerprints(instance, amended, request, folder);
    }
    return amended;
  });
}

function withLeftOutCompared(
  observation: Observation,
  instances: readonly Instance[],
): Promise<Observation> {
  const copies = leftOutCopies(assess(observation));
  const asking = (of: readonly LeftOut[]): FingerprintRequest | undefined => {
    const spans = of.flatMap(({ shared }) => shared ?? []);
    return spans.length > 0 ? { spans, revisions: [] } : undefined;
  };
  return amend(observation, instances, async (instance, host) => {
    const against = asking(copies.filter(({ by }) => by.host === host));
    const forced = await withFingerprints(instance, host, against);
    const own = copies.find((copy) => copy.host === host);
    const request = own && asking([own]);
    return request ? withNearbyFingerprints(instance, forced, request, own) : forced;
  });
}

async function withNearbyFingerprints(
  instance: Instance,
  host: ReachedHost,
  request: FingerprintRequest,
  own: NearbyCopy,
): Promise<ReachedHost> {
  const fingerprints = joined(own.fingerprints, await instance.fingerprints(request, own));
  return {
    ...host,
    nearby: host.nearby?.map((copy) => (copy.disk === own.disk ? { ...copy, fingerprints } : copy)),
  };
}

const joined = (...all: (Fingerprints | undefined)[]): Fingerprints => ({
  spans: all.flatMap((one) => one?.spans ?? []),
  records: all.flatMap((one) => one?.records ?? []),
});

export async function withFingerprints(
  instance: Instance,
  host: ReachedHost,
  request: FingerprintRequest | undefined,
): Promise<ReachedHost> {
  const more = request && (await instance.fingerprints(request));
  return more ? { ...host, fingerprints: joined(host.fingerprints, more) } : host;
}
