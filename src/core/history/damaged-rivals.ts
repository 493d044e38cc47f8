// A damaged disk is no copy, and so in no history. It may still prove that the members which serve
// have gone on without writes, as when two that were emptied outvote the third.
import { memoize } from '../model/memoize.ts';
import {
  reachedHosts,
  supersededOn,
  type HostObservation,
  type Observation,
  type ReachedHost,
} from '../model/observation.ts';
import type { Evidence } from '../model/report.ts';
import { servedRevision } from './continuity.ts';
import { copiesOf } from './copy.ts';
import { describeRivals } from './describe.ts';
import { findHistories, isUnwritten, losslessSide, type History } from './histories.ts';

export interface DamagedRival {
  readonly host: ReachedHost;
  readonly evidence: readonly Evidence[];
  /** The members that serve have no write that it lacks. */
  readonly isLossless: boolean;
}

/** Those that answer nobody, and whose etcd could not start. */
function silentDamaged(observation: Observation): ReachedHost[] {
  const copies = copiesOf(observation);
  return reachedHosts(observation).filter(
    (host) =>
      (host.disk.kind === 'corrupt' || host.disk.kind === 'no-log') &&
      !copies.some((copy) => copy.host === host),
  );
}

/** With each of those as a copy of its log alone, which has checksums where a database has none. */
export const withLogsAsCopies = memoize((observation: Observation): Observation => {
  const damaged = silentDamaged(observation);
  const hosts = observation.hosts.map((host): HostObservation => {
    const disk = damaged.find((one) => one === host)?.disk;
    if (host.kind !== 'reached' || disk?.kind !== 'corrupt') return host;
    const { clusterId, memberId, log, members = [] } = disk;
    if (clusterId === undefined || memberId === undefined || !log?.clientWrites) return host;
    return {
      ...host,
      disk: { kind: 'data', clusterId, memberId, members, removedIds: [], log },
    };
  });
  return hosts.every((host, at) => host === observation.hosts[at])
    ? observation
    : { ...observation, hosts };
});

/** The furthest first. None unless one history serves, and there is no other. */
export const damagedRivals = memoize((observation: Observation): DamagedRival[] => {
  const [serving, ...others] = findHistories(observation).histories;
  if (!serving?.serving || others.length > 0) return [];
  const damaged = silentDamaged(observation);
  const { histories } = findHistories(withLogsAsCopies(observation));
  const byLog = histories
    .filter((history) => !history.serving && !history.impostor)
    .flatMap((history) =>
      history.copies.flatMap(({ label }) =>
        damaged
          .filter(({ name }) => name === label)
          .map((host) => ({
            host,
            evidence: describeRivals(histories),
            isLossless: losslessSide(histories) === history,
          })),
      ),
    );
  return byLog.length > 0 ? byLog : byDatabase(damaged, serving, observation);
});

/** The revision of a stopped, damaged disk's database, unless a recovery has given its cluster up; else 0. */
function revisionOn({ disk, facts }: ReachedHost, observation: Observation): number {
  if (facts.process.kind !== 'none' || (disk.kind !== 'corrupt' && disk.kind !== 'no-log'))
    return 0;
  const superseded = supersededOn(reachedHosts(observation));
  const isGivenUp = disk.kind === 'corrupt' && superseded.some((id) => id === disk.clusterId);
  return isGivenUp ? 0 : (disk.database?.revision ?? 0);
}

/** The revisions whose records every host is asked for: the last of each database that has no log to go by. */
export const lastDamagedRevisions = (observation: Observation): number[] =>
  silentDamaged(withLogsAsCopies(observation))
    .map((host) => revisionOn(host, observation))
    .filter((revision) => revision > 1);

/** What a database has applied was committed, so a quorum of the same history has it too. */
function byDatabase(
  damaged: readonly ReachedHost[],
  serving: History,
  observation: Observation,
): DamagedRival[] {
  const served = servedRevision(serving) ?? Infinity;
  return damaged
    .map((host) => ({ host, revision: revisionOn(host, observation) }))
    .sort((a, b) => b.revision - a.revision)
    .flatMap(({ host, revision }): DamagedRival[] => {
      const recordOn = (holder: ReachedHost | undefined): string | undefined =>
        holder?.fingerprints?.records.find((record) => record.revision === revision)?.digest;
      const [ours, theirs] = [
        recordOn(host),
        serving.copies.map((copy) => recordOn(copy.host)).find(Boolean),
      ];
      const differs = ours !== undefined && theirs !== undefined && ours !== theirs;
      if (revision <= served && !differs) return [];
      const detail = `the database on ${host.name} is at revision ${revision}, and the cluster ${differs ? 'has another record there' : `serves ${served}`}`;
      const isLossless = serving.copies.every(isUnwritten);
      return [{ host, evidence: [{ source: 'disk', detail }], isLossless }];
    });
}
