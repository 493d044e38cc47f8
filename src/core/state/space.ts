import { sizeOf } from '../history/copy.ts';
import type { Alarm } from '../model/member.ts';
import { latest, settingsOf, type Answer } from '../model/observation.ts';
import { bytes, listed, unique } from '../text/words.ts';
import { alarmsOf, lastingAlarmsOf, storedDatabasesOf } from './alarms.ts';
import { reachedHostOf, type ClusterState, type MemberState } from './cluster-state.ts';

/** Above this share of the quota, a disarmed alarm would soon be raised again. */
const FULL = 0.9;
const MIB = 2 ** 20;
export const DEFAULT_QUOTA_BYTES = 2 * 2 ** 30;
/** etcd warns of any quota above this. */
const LARGEST_ADVISED_BYTES = 8 * 2 ** 30;

export const hasNoSpace = (cluster: ClusterState): boolean =>
  alarmsOf(cluster).some(({ type }) => type === 'NOSPACE');

/** Infinity where the quota is turned off. */
export function quotaOf(state: MemberState): number | undefined {
  const setting = Number(state.host && settingsOf(state.host)?.['quota-backend-bytes']);
  const quota = state.copy?.answer?.metrics?.quotaBytes ?? (setting || undefined);
  return quota !== undefined && quota < 0 ? Infinity : quota;
}

export const inUseOf = ({ inUseBytes, sizeBytes }: Answer): number => inUseBytes ?? sizeBytes;

const serving = ({ members }: ClusterState): MemberState[] =>
  members.filter(({ copy }) => copy?.serving);

export const fills = (sizeBytes: number, quota = Infinity): boolean => sizeBytes >= FULL * quota;

/** The serving members that are known to be at their quota, or nearly. */
export const fullMembers = (cluster: ClusterState): MemberState[] =>
  serving(cluster).filter((state) => fills(state.copy?.answer?.sizeBytes ?? 0, quotaOf(state)));

/** It is full, and another member holds the same data in clearly less, which would fit. */
export function isBloated(state: MemberState, cluster: ClusterState): boolean {
  const [size, quota] = [sizeOf(state.copy) ?? 0, quotaOf(state)];
  const answers = serving(cluster).flatMap(({ copy }) => copy?.answer ?? []);
  return (
    fills(size, quota) &&
    answers.some((other) => other.sizeBytes < FULL * size && !fills(inUseOf(other), quota))
  );
}

/** Every member is known to have room, as after the quota was raised. */
export const hasRoom = (cluster: ClusterState): boolean =>
  cluster.hasQuorum &&
  fullMembers(cluster).length === 0 &&
  serving(cluster).every((state) => takesLargestRequest(state, quotaOf(state) ?? 0));

/** The same of a cluster that is stopped, by its files. */
const willHaveRoom = (cluster: ClusterState): boolean =>
  storedDatabasesOf(cluster).length > 0 &&
  cluster.members.every((state) => {
    const quota = quotaOf(state) ?? DEFAULT_QUOTA_BYTES;
    return !fills(sizeOf(state.copy) ?? 0, quota) && takesLargestRequest(state, quota);
  });

export const noSpaceAlarmsOf = (cluster: ClusterState): Alarm[] =>
  lastingAlarmsOf(cluster).filter(({ type }) => type === 'NOSPACE');

export const needsDefrag = (cluster: ClusterState): boolean =>
  noSpaceAlarmsOf(cluster).length > 0 && !hasRoom(cluster) && !willHaveRoom(cluster);

/** etcd raises the alarm for a request that would not fit, so a small quota may look far from full. */
function takesLargestRequest(state: MemberState, quota: number): boolean {
  const setting = Number(state.host && settingsOf(state.host)?.['max-request-bytes']);
  return (sizeOf(state.copy) ?? 0) + (setting || 1.5 * MIB) < quota;
}

/** The full members, where another has a quota that would give them room. */
export function underLowerQuota(
  cluster: ClusterState,
): { members: MemberState[]; quota: number } | undefined {
  const members = fullMembers(cluster);
  const quota = Math.max(...serving(cluster).map((state) => quotaOf(state) ?? 0));
  const fits = ({ copy }: MemberState): boolean => (copy?.answer?.sizeBytes ?? 0) < FULL * quota;
  return members.length > 0 && quota < Infinity && members.every(fits)
    ? { members, quota }
    : undefined;
}

/** The newest revision, and the last compaction where anything tells it. */
export function revisionsOf(cluster: ClusterState): { newest: number; compacted?: number } {
  const [stored] = storedDatabasesOf(cluster);
  if (stored) return { newest: stored.revision, compacted: stored.compactRevision };
  const { members } = cluster;
  const answers = members.flatMap(({ copy }) => copy?.answer ?? []);
  const compactions = [
    ...answers.flatMap(({ hashes }) => hashes.map((hash) => hash.compactRevision)),
    ...answers.flatMap((answer) => (answer.hasNoHistory ? [latest(answer).revision] : [])),
    ...members.flatMap((state) => {
      const disk = state.copy?.answer && reachedHostOf(state)?.disk;
      return disk?.kind === 'data' && disk.database ? [disk.database.compactRevision] : [];
    }),
  ];
  const newest = Math.max(0, ...answers.map((answer) => latest(answer).revision));
  return compactions.length > 0 ? { newest, compacted: Math.max(...compactions) } : { newest };
}

/** No history is left to compact, and the pages in use still fill the quota. */
export function isFullOfLiveData(cluster: ClusterState): boolean {
  const { newest, compacted = 0 } = revisionsOf(cluster);
  return (
    compacted >= newest &&
    fullMembers(cluster).some(
      (state) => state.copy?.answer && inUseOf(state.copy.answer) >= FULL * (quotaOf(state) ?? 0),
    )
  );
}

/** The quota to set, which is twice the database, and where. */
export function howToRaiseQuota({ members }: ClusterState): string {
  const largest = Math.max(MIB, ...members.map(({ copy }) => copy?.answer?.sizeBytes ?? 0));
  const unit = largest > 512 * MIB ? 1024 * MIB : MIB;
  const wanted = Math.ceil((2 * largest) / unit) * unit;
  const places = members.map((state) => {
    const facts = reachedHostOf(state)?.facts;
    if (facts?.manager) return `the settings of ${facts.manager.name}`;
    return facts?.config.kind === 'read' ? `${state.host?.name}:${facts.config.path}` : undefined;
  });
  const known = unique(places.filter((place) => place !== undefined));
  const where = places.includes(undefined) ? "every member's settings" : listed(known);
  const caution = wanted > LARGEST_ADVISED_BYTES ? ', which is more than etcd advises' : '';
  return `set quota-backend-bytes to ${wanted} (${bytes(wanted)}${caution}) in ${where}, and restart one member at a time`;
}
