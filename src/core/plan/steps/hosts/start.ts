import * as z from 'zod/mini';
import type { ReachedHost } from '../../../model/observation.ts';
import { fileSettings, joinsExisting } from '../../../model/settings.ts';
import { memberOn, reachedHost, type ClusterState } from '../../../state/cluster-state.ts';
import { hasForceFlag } from '../../../state/hosts/configured.ts';
import { whyNotStart } from '../../guards/intact.ts';
import { lastExitOn } from '../exits.ts';
import { isStopped, onHost, supervisorPatienceMs } from '../on-host.ts';
import { act, fail, refuse, stepKind, wait, type StepKind, type Verdict } from '../step-kind.ts';

const Start = z.object({ kind: z.literal('start'), host: z.string() });

/** A start command may return before its etcd shows as a process. */
const LAUNCH_MS = 3000;

/** What every step that starts etcd has in common. */
export const starting: Omit<StepKind<{ host: string }>, 'next'> = {
  describe: ({ host }) => `start etcd on ${host}`,
  patienceMs: supervisorPatienceMs,
  awaiting({ host }, now) {
    const facts = reachedHost(now, host)?.facts;
    const line = facts?.lastWords?.line;
    const last = line && !/shutting down/.test(line) ? `; its log last said: ${line}` : '';
    return `waiting for ${facts?.supervisor.name ?? 'its supervisor'} to start etcd on ${host}${last}`;
  },
  failure({ host: name }, now, waitedMs) {
    const host = reachedHost(now, name);
    const line = host?.facts.lastWords?.line;
    // A clean stop is what the log said before, and a supervisor that is armed will try again.
    if (!host || !line || /shutting down/.test(line) || !isStopped(host)) return undefined;
    return waitedMs > LAUNCH_MS ? `etcd on ${name} has exited: ${line}` : undefined;
  },
  byHand: ({ host }, context) => ({
    run: context.supervisor(host).start,
    undo: context.supervisor(host).stop,
  }),
};

export const start = stepKind(Start, {
  ...starting,
  needsBlanksStopped: true,
  lastExit: lastExitOn,
  done: ({ host }, now) => reachedHost(now, host)?.facts.process.kind === 'running',
  next: (step, now) =>
    onHost(
      now,
      step.host,
      (host) => objection(host, now) ?? act({ kind: 'start', host: host.name }),
    ),
});

const Wake = z.object({ kind: z.literal('wake'), host: z.string() });

/** A start that also cuts short a supervisor's back-off, which grows to five minutes. */
export const wake = stepKind(Wake, {
  ...starting,
  describe: ({ host }) => `start etcd on ${host}, unless it runs`,
  needsBlanksStopped: true,
  done: ({ host }, now) => reachedHost(now, host)?.facts.process.kind === 'running',
  next: (step, now) => onHost(now, step.host, (host) => objection(host, now) ?? act(step)),
  patienceMs: () => 360_000,
});

/** Only two kinds of member are ever started: one with its own data, and a new learner with none. */
function objection(host: ReachedHost, now: ClusterState): Verdict | undefined {
  const { name, facts, disk } = host;
  const state = memberOn(now, name);
  const settings = fileSettings(facts);
  if (facts.volume?.mounted === false)
    return fail(`${facts.volume.path} is not mounted on ${name}`);
  if (hasForceFlag(host)) return fail(`force-new-cluster is set on ${name}`);
  if (!settings) return fail(`the configuration on ${name} cannot be read`);
  if (!state) return now.hasQuorum ? refuse(`${name} holds no member`) : wait('there is no quorum');

  if (state.condition === 'unstarted' && state.member.learner) {
    const isClean =
      disk.kind === 'empty' ||
      (disk.kind === 'no-log' && (disk.database?.revision ?? 1) <= 1) ||
      (disk.kind === 'data' && disk.memberId === state.member.id);
    if (!isClean) return refuse(`${name} holds other data than the new learner's`);
    if (!joinsExisting(settings)) return fail(`initial-cluster-state on ${name} is not existing`);
    return now.hasQuorum ? undefined : wait('there is no quorum to join');
  }
  if (
    state.copy?.host !== host ||
    state.condition === 'data-lost' ||
    state.condition === 'data-corrupt'
  ) {
    return refuse(`${name} has no intact copy to start from`);
  }
  const why = whyNotStart(now);
  return why ? wait(why) : undefined;
}
