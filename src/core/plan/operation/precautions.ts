import { memberOn, reachedHostOf, type ClusterState } from '../../state/cluster-state.ts';
import { hasForceFlag } from '../../state/hosts/configured.ts';
import { isLockedOut, isStartable } from '../../state/members/startable.ts';
import { blankHosts } from '../guards/blank.ts';
import { whyNotStart } from '../guards/intact.ts';
import type { Plan } from '../plan.ts';
import { kindOf, type Step } from '../steps/all.ts';
import { isStopped } from '../steps/on-host.ts';
import type { Operation } from './operation.ts';
import { isFencing } from './resume.ts';

/**
 * The blank members to stop before this step, whether or not the plan foresaw them. Only a stop
 * made by this run counts, since a crash loop looks stopped most of the time.
 */
export function blanksToStop(step: Step, now: ClusterState, stopped: ReadonlySet<string>): Step[] {
  const mayMoveLeader =
    (step.kind === 'stop' || step.kind === 'move-stray') && memberOn(now, step.host)?.up;
  if (!kindOf(step).needsBlanksStopped && !mayMoveLeader) return [];
  return blankHosts(now)
    .filter((host) => !stopped.has(host.name) || !isStopped(host))
    .map(({ name }) => ({ kind: 'stop', host: name, blank: true, allowDowntime: false }));
}

/**
 * Before an operation resumes, the members that should be running and have stopped since. A start
 * removes nothing and sets nothing aside, and the operation may be unable to finish without it.
 */
export function startsToResume(operation: Operation, now: ClusterState): Step[] {
  if (isFencing(operation) || now.histories.length !== 1 || whyNotStart(now)) return [];
  const steps = operation.plan.steps.map(({ step }) => step);
  const [sofar, ahead] = [steps.slice(0, operation.next + 1), steps.slice(operation.next)];
  // etcd may add nobody while a voter is away, so one that leaves after a join is needed till then.
  const joinsAt = ahead.findIndex(({ kind }) => kind === 'add-learner');
  const leaving = (joinsAt < 0 ? ahead : ahead.slice(0, joinsAt)).flatMap((step) =>
    step.kind === 'remove' ? [step.id] : [],
  );
  return now.members
    .filter((state) => !now.hasQuorum || !leaving.includes(state.member.id))
    .flatMap((state): Step[] => {
      const host = reachedHostOf(state);
      if (host?.facts.process.kind !== 'none' || hasForceFlag(host)) return [];
      const last = sofar.findLast(
        (s) => (s.kind === 'stop' || s.kind === 'start') && s.host === host.name,
      );
      const isOurLearner =
        last?.kind === 'start' && state.condition === 'unstarted' && now.hasQuorum;
      // One that was stopped as blank has its data again once its volume is back.
      const mayRun = last?.kind !== 'stop' || last.blank || !now.hasQuorum;
      const isDue = isOurLearner || (mayRun && isStartable(state) && !isLockedOut(state));
      return isDue ? [{ kind: 'start', host: host.name }] : [];
    });
}

/** Stopping at this step would leave no member and no API server down that the plan took down for a restart. */
export function isSafePoint({ steps }: Plan, next: number, isBegun: boolean): boolean {
  const find = (kind: Step['kind'], host: string, from: number): number =>
    steps.findIndex(
      ({ step }, at) => at > from && step.kind === kind && 'host' in step && step.host === host,
    );
  return !steps.some(({ step, before, after }, at) => {
    if (step.kind !== 'stop' || after.up === before.up) return false;
    if (at <= next && find('start', step.host, at) >= next) return true;
    const parkedAt = find('park-api-server', step.host, -1);
    const isParked = parkedAt >= 0 && (parkedAt < next || (parkedAt === next && isBegun));
    return isParked && find('ready-api-server', step.host, at) >= next;
  });
}
