import { latest } from '../../model/observation.ts';
import { reachedHostOf, type ClusterState, type MemberState } from '../cluster-state.ts';
import {
  lastingObstaclesOn,
  obstaclesAfterRepair,
  obstaclesOn,
  userLockedOut,
  type Obstacle,
} from '../hosts/obstacles.ts';
import { whereMoved } from './moved.ts';
import { withoutRestoredData } from './storage.ts';

/** Stopped with its data in order, on a host where quorate can start it. */
export function isStartable(state: MemberState): boolean {
  const host = reachedHostOf(state);
  return (
    state.condition === 'down' &&
    state.copy?.host !== undefined &&
    host?.facts.process.kind === 'none' &&
    host.facts.supervisor.controllable &&
    host.facts.config.kind === 'read' &&
    whyBlocked(state) === undefined
  );
}

/** What is known against its next start, less what a rejoin would replace anyway. */
export function obstaclesOf(state: MemberState): Obstacle[] {
  const host = reachedHostOf(state);
  // A manager makes etcd's settings anew, and with a volume away, missing files are no news.
  if (!host || host.facts.manager || state.condition === 'volume-missing') return [];
  if (isToRejoin(state)) return lastingObstaclesOn(host);
  const { tooNew: detail } = state;
  const skipped: Obstacle[] = detail
    ? [{ cause: 'too-new', source: 'host', flags: [], detail }]
    : [];
  return [...skipped, ...obstaclesOn(host)];
}

const isToRejoin = ({ condition }: MemberState): boolean =>
  condition === 'data-lost' || condition === 'data-corrupt';

/** Its data is in order, but for an owner or a mode that `repair` puts right. */
export function isLockedOut(state: MemberState): boolean {
  const host = state.copy?.host;
  return host !== undefined && !isToRejoin(state) && userLockedOut(host) !== undefined;
}

/** What `repair` cannot mend on a silent member's host, and keeps etcd from starting. */
export function whyBlocked(state: MemberState): string | undefined {
  const host = reachedHostOf(state);
  if (state.condition !== 'down' || !host) return undefined;
  return state.tooNew ?? obstaclesAfterRepair(host)[0]?.detail;
}

export const isBlockedFromStart = (state: MemberState): boolean =>
  !reachedHostOf(state)?.facts.manager && whyBlocked(state) !== undefined;

/** It still runs with all that it knew, from files that its next start would miss. */
export const runsWithoutFiles = ({ condition, copy }: MemberState): boolean =>
  (condition === 'data-lost' || condition === 'data-corrupt') && copy?.answer !== undefined;

/** It runs with its data, and lacks only a quorum. */
export const isWaiting = (state: MemberState): boolean =>
  state.condition === 'waiting' || (runsWithoutFiles(state) && !state.up);

/**
 * Its disk is out of sight, and its peer port lists it as never having served, which the others
 * know that it has. So it has begun again on an empty disk.
 */
export function hasForgottenItself({ member, copy }: MemberState): boolean {
  if (!copy || copy.host || copy.answer || member.clientUrls.length === 0) return false;
  return copy.members.some(({ id, clientUrls }) => id === member.id && clientUrls.length === 0);
}

/** Its process is there, and has yet to open its ports. */
export function isStarting({ condition, copy }: MemberState): boolean {
  const process = copy?.host?.facts.process;
  return condition === 'down' && process?.kind === 'running' && !process.paused;
}

/** It has its data, can run, and listens where the others look for it. */
export function canVote(state: MemberState): boolean {
  const { member, up } = state;
  if (member.learner || up) return !member.learner;
  const disk = state.copy?.host?.disk;
  // The first leader that it helps to elect would remove it.
  if (disk?.kind === 'data' && disk.isLeaving) return false;
  return (
    !whereMoved(state) && !hasForgottenItself(state) && (isWaiting(state) || isStartable(state))
  );
}

/**
 * Members that have lost the end of their logs have elected one of their own. It gives new writes
 * indexes that the databases have applied already, so they are dropped, and so is any change.
 */
export function leaderWithLostLog({ leader }: ClusterState): MemberState | undefined {
  const { answer, host } = leader?.copy ?? {};
  const applied = host?.disk.kind === 'corrupt' ? host.disk.database?.consistentIndex : undefined;
  return answer && (applied ?? 0) > latest(answer).commitIndex ? leader : undefined;
}

/** No member that answers has the data that the cluster was restored from. */
export const leaderWithoutRestoredData = ({
  leader,
  members,
  histories,
}: ClusterState): MemberState | undefined =>
  members.every(({ copy }) => !copy?.answer || withoutRestoredData(histories).includes(copy))
    ? leader
    : undefined;

/** It serves, and yet no rejoin can fix it. */
export const needsRebuild = (cluster: ClusterState): boolean =>
  (leaderWithLostLog(cluster) ?? leaderWithoutRestoredData(cluster)) !== undefined ||
  (cluster.tally.voters === 1 &&
    cluster.members.some((state) => !state.member.learner && runsWithoutFiles(state)));
