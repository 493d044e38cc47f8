import type { Copy } from '../../history/copy.ts';
import { freshestFirst } from '../../history/histories.ts';
import type { SettingChanges } from '../../model/instance.ts';
import type { ReachedHost } from '../../model/observation.ts';
import { labelOf, quorumOf, type MemberState } from '../../state/cluster-state.ts';
import { userLockedOut, whyCannotStart } from '../../state/hosts/obstacles.ts';
import { canVote, isLockedOut, isWaiting } from '../../state/members/startable.ts';
import { changeCommand, text, type Text } from '../../text/command.ts';
import { changing, type PlanBuilder } from '../builder.ts';
import { blankHosts } from '../guards/blank.ts';
import { whyNotStop } from '../guards/margin.ts';
import { whyRealDataMayBeUnseen } from '../guards/unseen.ts';
import type { Step } from '../steps/all.ts';
import { parkApiServer, restoreApiServer } from './api-server.ts';

export const GIVE_CONTROL =
  "Give that host's config, start and stop in quorate.yaml, and log in as root or with sudo.";

export const isControllable = ({ facts }: ReachedHost): boolean =>
  facts.supervisor.controllable && facts.process.kind !== 'unknown';

/** Comes before any start, move of leadership or removal. */
export function stopBlanks(builder: PlanBuilder): void {
  for (const host of blankHosts(builder.cluster)) stopEtcd(builder, host, true);
}

export function handOverFrom(builder: PlanBuilder, id: bigint): void {
  const { leader } = builder.cluster;
  const isPlanned = builder.steps.some(({ kind }) => kind === 'move-leader');
  if (leader?.member.id !== id || builder.tally.up < 2 || isPlanned) return;
  builder.add({ kind: 'move-leader', from: id, name: labelOf(leader) });
}

/** Why etcd on this host may not be stopped at this point of the plan. */
export function whyNoOutage(builder: PlanBuilder, host: ReachedHost): string | undefined {
  const expected = builder.on(host.name);
  return expected && !mayGoDown(builder) ? whyNotStop(builder.tally, expected) : undefined;
}

/** Only a cluster of one or two cannot restart a member without an outage. */
export const mayGoDown = ({ options, tally }: PlanBuilder): boolean =>
  options.allowDowntime && tally.voters <= 2;

export const adviceOnOutage = ({ tally, options }: PlanBuilder): Text =>
  tally.voters <= 2
    ? text`To accept a short outage, run ${changeCommand(options.request, '--allow-downtime')}.`
    : 'Bring the other members back first.';

const lastStartOrStop = ({ steps }: PlanBuilder, host: string | undefined): Step | undefined =>
  steps.findLast((step) => (step.kind === 'stop' || step.kind === 'start') && step.host === host);

export function stopEtcd(builder: PlanBuilder, host: ReachedHost, blank = false): void {
  const { name, facts } = host;
  const last = lastStartOrStop(builder, name);
  if (last?.kind === 'stop') return;
  if (!isControllable(host)) {
    const risk = blank ? ', and with its empty disk it must be kept from starting' : '';
    builder.refuse(`quorate has no way to stop etcd on ${name}${risk}`, GIVE_CONTROL);
  }
  const why = whyNoOutage(builder, host);
  if (why) builder.refuse(`etcd on ${name} cannot be stopped: ${why}`, adviceOnOutage(builder));
  const expected = builder.on(name);
  const unseen =
    expected?.up &&
    builder.roster.length === 1 &&
    whyRealDataMayBeUnseen(builder.cluster, builder.options.request);
  if (unseen)
    builder.refuse(`etcd on ${name} would not be started again: ${unseen.reason}`, unseen.next);
  if (expected?.up) handOverFrom(builder, expected.member.id);
  const allowDowntime = mayGoDown(builder);
  for (const path of last ? [] : facts.strayManifests) {
    builder.add({ kind: 'move-stray', host: name, path, allowDowntime });
  }
  if (facts.supervisor.restartsOnEdit) parkApiServer(builder, host);
  builder.add({ kind: 'stop', host: name, blank, allowDowntime }, changing(name, { up: false }));
}

export function restoreAccessOf(builder: PlanBuilder, state: MemberState): void {
  const host = isLockedOut(state) ? state.copy?.host : undefined;
  const user = host && userLockedOut(host);
  const { dataDir, walDir } = host?.facts ?? {};
  if (host && user && dataDir && walDir)
    builder.add({ kind: 'restore-access', host: host.name, user, dataDir, walDir });
}

export function startEtcd(builder: PlanBuilder, names: readonly string[]): void {
  const later = heldBack(builder, names);
  startTogether(
    builder,
    names.filter((name) => !later.includes(name)),
  );
  startTogether(builder, later);
}

/**
 * A write that only a minority holds may have been acknowledged, if a disk has gone back since. A
 * bare quorum that includes a holder can elect no other, so the rest wait for that.
 */
function heldBack({ cluster, tally }: PlanBuilder, names: readonly string[]): string[] {
  const needed = quorumOf(tally.voters);
  if (tally.up >= needed) return [];
  const voters = cluster.members.filter(({ member }) => !member.learner);
  const isStarted = ({ host }: MemberState): boolean => names.includes(host?.name ?? '');
  const running = voters.filter((state) => isWaiting(state) && !isStarted(state));
  const stopped = voters.filter(isStarted);
  if (![...running, ...stopped].every(canVote)) return [];
  const copiesIn = (states: MemberState[]): Copy[] =>
    states.flatMap(({ copy }) => copy ?? []).toSorted(freshestFirst);
  const [best, ...others] = copiesIn([...running, ...stopped]);
  const lacking = others.filter(
    ({ log }) => log && log.lastIndex < (best?.log?.lastWriteIndex ?? 0),
  );
  if (lacking.length < needed) return [];
  return copiesIn(stopped)
    .slice(Math.max(1, needed - running.length))
    .map(({ label }) => label);
}

/** All are started before any is waited for: without a quorum, none serves by itself. */
function startTogether(builder: PlanBuilder, names: readonly string[]): void {
  for (const host of names) builder.add({ kind: 'start', host });
  // Those that only wait for a quorum serve again as soon as one that was started does.
  const waiting = builder.cluster.members
    .filter(isWaiting)
    .filter(({ host }) => lastStartOrStop(builder, host?.name)?.kind !== 'stop');
  for (const host of names) {
    builder.add({ kind: 'await-member', host }, (roster) =>
      roster.map((one) =>
        one.host === host || waiting.some(({ member }) => member === one.member)
          ? { ...one, up: true }
          : one,
      ),
    );
  }
  for (const host of names) if (builder.on(host)?.voter) restoreApiServer(builder, host);
}

/** Edits a config, and moves strays out, with a restart only where the supervisor would force one. */
export function reconfigure(
  builder: PlanBuilder,
  host: ReachedHost,
  changes: SettingChanges,
): void {
  const restarts = host.facts.supervisor.restartsOnEdit;
  const wasUp = builder.on(host.name)?.up ?? false;
  if (restarts && wasUp) refuseIfNoReturn(builder, host);
  if (restarts) stopEtcd(builder, host);
  if (Object.keys(changes).length > 0) builder.add({ kind: 'configure', host: host.name, changes });
  if (restarts && wasUp) startEtcd(builder, [host.name]);
}

function refuseIfNoReturn(builder: PlanBuilder, host: ReachedHost): void {
  const [obstacle] = builder.on(host.name)?.voter ? whyCannotStart(host) : [];
  if (obstacle)
    builder.refuse(
      `etcd on ${host.name} would not start again: ${obstacle.detail}`,
      'Fix that first.',
    );
}
