import { RULES } from '../findings/all.ts';
import { replacementIn } from '../history/memory.ts';
import type { FindingCode } from '../model/codes.ts';
import { hex } from '../model/id.ts';
import { lockHolderIn, reachedHosts, unfinishedWork } from '../model/observation.ts';
import type { Request } from '../model/request.ts';
import { ownerOf } from '../owners/detect.ts';
import { alarmsOf } from '../state/alarms.ts';
import { dueForRenewal } from '../state/certificates.ts';
import {
  labelOf,
  memberById,
  membersIn,
  type ClusterState,
  type MemberState,
} from '../state/cluster-state.ts';
import { hasForceFlag } from '../state/hosts/configured.ts';
import { isLockedOut, isStartable } from '../state/members/startable.ts';
import { hasNoSpace, isFullOfLiveData } from '../state/space.ts';
import { successionOf } from '../state/timing/faster-leader.ts';
import { count, duration } from '../text/words.ts';
import { BUDGET_WINDOW_MS, spentOf, waitAfter, type Attempt } from './attempts.ts';
import { whyStartGoesBack, type Hold, type Reached } from './rolled-back.ts';

export interface HealPolicy {
  readonly graceMs: number;
  readonly orphanGraceMs: number;
  /** How many changes it may begin in a day. */
  readonly budget: number;
  /** The pause after a first failure. It doubles with each further one. */
  readonly backOffMs: number;
  readonly harden: 'full' | 'strict' | undefined;
}

/** The only commands that the daemon ever runs or resumes. */
export type HealRequest = Extract<Request, { kind: 'repair' | 'harden' }>;

/** Something that one of those commands would act on. */
interface Fault {
  readonly key: string;
  readonly code: FindingCode;
  readonly what: string;
  readonly request: HealRequest;
  readonly memberId?: bigint | undefined;
}

export interface Clock extends Fault {
  readonly sinceMs: number;
  readonly seenMs: number;
}

interface HealState {
  readonly clocks: readonly Clock[];
  /** On the clock that `clocks` are kept by, which no change of the date moves. */
  readonly steadyMs: number;
  readonly attempts: readonly Attempt[];
  readonly paused: boolean;
  readonly ignore: readonly string[];
  /** How far the archived log goes. */
  readonly archived?: Reached | undefined;
}

export type HealDecision =
  | { readonly kind: 'idle' }
  /** `why` stays the same for as long as the cause does, so that it is logged once. */
  | ({ readonly kind: 'waiting' | 'held' } & Hold)
  | { readonly kind: 'go'; readonly request: HealRequest; readonly faults: string };

export const REPLACED = 'this is not the cluster that was seen before';

/** Each turn of a crash loop looks different for a moment, and is still the one fault. */
const FLAP_MS = 15_000;

function faultsOf(now: ClusterState, { harden }: HealPolicy, mayMoveLeader = true): Fault[] {
  const hardening = harden && ({ kind: 'harden', strict: harden === 'strict' } as const);
  const open = unfinishedWork(now.observation);
  if (open.length > 0) {
    if (lockHolderIn(now.observation) !== undefined) return [];
    return open.flatMap(({ id, request, command }): Fault[] =>
      request.kind === 'repair' ||
      (request.kind === 'harden' && request.strict === hardening?.strict)
        ? [{ key: id, code: 'repair-interrupted', what: `an unfinished ${command}`, request }]
        : [],
    );
  }
  const broken = repairable(now);
  if (broken.length > 0) return broken;
  // No other repair moves leadership, so this one can be left out without holding those up.
  const succession = mayMoveLeader ? successionOf(now) : undefined;
  if (succession?.kind === 'move') {
    const { from } = succession;
    const [key, what] = [`slow-disk ${hex(from.member.id)}`, `slow-disk on ${labelOf(from)}`];
    return [{ key, code: 'slow-disk', what, request: { kind: 'repair' } }];
  }
  if (!hardening) return [];
  const codes: FindingCode[] = ['unsafe-bootstrap', 'initial-cluster-stale'];
  if (harden === 'strict') codes.push('amnesia-possible');
  return codes.flatMap((code) =>
    RULES[code].check(now).map(({ member, host = member?.host?.name ?? '' }): Fault => ({
      key: `${code} ${host}`,
      code,
      what: host ? `${code} on ${host}` : code,
      request: hardening,
    })),
  );
}

function repairable(now: ClusterState): Fault[] {
  const fault = (code: FindingCode, id: string, label: string, memberId?: bigint): Fault => ({
    key: `${code} ${id}`,
    code,
    what: `${code} on ${label}`,
    request: { kind: 'repair' },
    memberId,
  });
  const ofMembers = now.members.flatMap((state) => {
    const code = repairableIn(state);
    return code ? [fault(code, hex(state.member.id), labelOf(state), state.member.id)] : [];
  });
  const ofHosts = reachedHosts(now.observation).flatMap((host) => [
    ...(hasForceFlag(host) ? [fault('force-new-cluster-set', host.name, host.name)] : []),
    ...(dueForRenewal(host, now).some(({ notAfterMs }) => notAfterMs < now.observation.atMs)
      ? [fault('cert-invalid', host.name, host.name)]
      : []),
    ...host.facts.strayManifests.map((path) =>
      fault('stray-manifest', `${host.name} ${path}`, host.name),
    ),
  ]);
  const leftOver = alarmsOf(now)
    .filter(({ memberId }) => memberId !== 0n && !memberById(now, memberId))
    .map(({ memberId, type }) => fault('alarm', `${type} ${hex(memberId)}`, hex(memberId)));
  // Only a person can delete live data, or raise the quota.
  const isCurable = hasNoSpace(now) && !isFullOfLiveData(now);
  const noSpace = isCurable ? [fault('alarm', 'NOSPACE', 'the quota')] : [];
  return [...ofMembers, ...ofHosts, ...leftOver, ...noSpace];
}

function repairableIn(state: MemberState): FindingCode | undefined {
  const { condition, member } = state;
  if (condition === 'orphaned' || condition === 'data-lost' || condition === 'data-corrupt')
    return `member-${condition}`;
  if (condition === 'healthy' && member.learner) return 'learner-stuck';
  if (!isStartable(state)) return undefined;
  return isLockedOut(state) ? 'data-unreadable' : 'member-down';
}

/** How long each fault has been seen for. An orphan's clock starts again at the least doubt. */
export function updateClocks(
  clocks: readonly Clock[],
  now: ClusterState,
  policy: HealPolicy,
  steadyMs: number,
): Clock[] {
  const [all, others] = [faultsOf(now, policy), faultsOf(now, policy, false)];
  const faults = [...all, ...others.filter(({ key }) => !all.some((one) => one.key === key))];
  const open = faults.map((fault): Clock => {
    const sinceMs = clocks.find(({ key }) => key === fault.key)?.sinceMs ?? steadyMs;
    return { ...fault, sinceMs, seenMs: steadyMs };
  });
  const flapping = clocks.filter(
    ({ key, code, memberId, seenMs }) =>
      !open.some((one) => one.key === key) &&
      code !== 'member-orphaned' &&
      steadyMs - seenMs < FLAP_MS &&
      memberId !== undefined &&
      memberById(now, memberId)?.up === false,
  );
  return [...open, ...flapping];
}

/** Whether to change the cluster now. The plan itself is still `repair`'s, with all of its guards. */
export function decideHealing(
  now: ClusterState,
  policy: HealPolicy,
  state: HealState,
): HealDecision {
  // The day's last change is kept for a member that breaks.
  const isSpare = spentOf(state.attempts, now.observation.atMs) < Math.max(1, policy.budget - 1);
  const isIgnored = state.ignore.some((code) => code === 'slow-disk' || code === 'leader-unstable');
  const faults = faultsOf(now, policy, isSpare && !isIgnored);
  const [first] = faults;
  const hold = whyHold(now, faults, state);
  if (hold !== undefined) return { kind: 'held', why: hold };
  if (!first) return { kind: 'idle' };
  const back = whyStartGoesBack(now, state.archived);
  if (back) return { kind: 'held', ...back };

  const nowMs = now.observation.atMs;
  if (spentOf(state.attempts, nowMs) >= policy.budget) {
    const limit = `${count(policy.budget, 'change')} in ${duration(BUDGET_WINDOW_MS)}`;
    return { kind: 'held', why: `the budget of ${limit} is spent` };
  }
  // A repair mends all that it finds, so the youngest fault sets the time.
  for (const { key, code, what } of faults) {
    const graceMs = code === 'member-orphaned' ? policy.orphanGraceMs : policy.graceMs;
    const clock = state.clocks.find((one) => one.key === key);
    if (!clock || state.steadyMs - clock.sinceMs < graceMs)
      return { kind: 'waiting', why: `${what} has not lasted ${duration(graceMs)} yet` };
  }
  const all = faults.map(({ what }) => what).join(', ');
  const backOff = waitAfter(state.attempts, all, policy.backOffMs, nowMs);
  if (backOff !== undefined)
    return { kind: 'waiting', why: `backing off for ${duration(backOff)} after the last attempt` };
  return { kind: 'go', request: first.request, faults: all };
}

function whyHold(
  now: ClusterState,
  faults: readonly Fault[],
  { paused, ignore }: HealState,
): string | undefined {
  if (paused) return 'it is paused';
  if (now.histories.length > 1) return 'there is more than one history';
  if (replacementIn(now)) return REPLACED;
  if (!now.main) return 'no copy of the data can be seen';
  const owner = ownerOf(now.observation);
  if (owner) return `${owner.name} manages this cluster's membership`;
  const open = unfinishedWork(now.observation);
  if (open.length > 0 && lockHolderIn(now.observation) !== undefined)
    return 'another run holds the cluster';
  const foreign = open.find(({ id }) => !faults.some(({ key }) => key === id));
  if (foreign) return `"quorate ${foreign.command}" is unfinished, and is not the daemon's to run`;
  const ignored = faults.find(({ code }) => ignore.includes(code));
  if (ignored) return `${ignored.code} is ignored, and a ${ignored.request.kind} would act on it`;
  const gap = whatIsUnseen(now);
  return gap && `the evidence is incomplete: ${gap}`;
}

/** Only an orphan's machine may be out of sight: that it is gone has been proven. */
function whatIsUnseen(now: ClusterState): string | undefined {
  const orphans = membersIn(now, 'orphaned');
  const unreached = now.observation.hosts.find(
    (host) => host.kind !== 'reached' && !orphans.some((orphan) => orphan.host === host),
  );
  if (unreached) return `${unreached.name} cannot be reached`;
  const hostless = now.members.find((state) => !state.host && !orphans.includes(state));
  if (hostless) return `the host of ${labelOf(hostless)} is not known`;
  const spared = now.observation.gaps.filter((gap) => gap.spared).map(({ what }) => what);
  return RULES['evidence-missing'].check(now).find(({ summary }) => !spared.includes(summary))
    ?.summary;
}
