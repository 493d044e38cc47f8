import { hashesAgree } from '../history/compare.ts';
import type { Database } from '../model/disk.ts';
import { Alarm } from '../model/member.ts';
import { pairsOf } from '../text/words.ts';
import type { ClusterState } from './cluster-state.ts';

/** Sorted, because etcd lists them in another order each time. */
export function alarmsOf({ members }: ClusterState): Alarm[] {
  const alarms = members.flatMap(({ copy }) => copy?.answer?.alarms ?? []);
  const distinct = new Map(alarms.map((one) => [`${one.type} ${one.memberId}`, one]));
  return [...distinct].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, one]) => one);
}

/** Where no member answers, the databases that a start would open: the one furthest on first. */
export const storedDatabasesOf = ({ members }: ClusterState): Database[] =>
  members.some(({ copy }) => copy?.answer)
    ? []
    : members
        .flatMap(({ copy }) => copy?.database ?? [])
        .toSorted((a, b) => b.consistentIndex - a.consistentIndex);

/** The alarms that are raised, or will be once the stopped cluster has started. */
export const lastingAlarmsOf = (cluster: ClusterState): Alarm[] =>
  storedDatabasesOf(cluster)[0]?.alarms ?? alarmsOf(cluster);

/** Whether every member was hashed, and none differs: a CORRUPT alarm then has no cause left. */
export const allHashAlike = (cluster: ClusterState): boolean =>
  cluster.members.every(({ copy }) => copy?.serving) && servingHashAlike(cluster);

export function servingHashAlike({ histories, members }: ClusterState): boolean {
  const serving = members.flatMap(({ copy }) => (copy?.serving ? [copy] : []));
  return histories.length === 1 && pairsOf(serving).every((pair) => hashesAgree(...pair));
}
