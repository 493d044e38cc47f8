import type { SettingChanges, Settings } from '../../model/instance.ts';
import { reachedHosts, type ReachedHost } from '../../model/observation.ts';
import {
  discoveryFlags,
  fileSettings,
  initialCluster,
  isStrict,
  memberName,
} from '../../model/settings.ts';
import { splitUrls } from '../../model/url.ts';
import { MANAGER } from '../../owners/all.ts';
import {
  stepsToKeep,
  stepsToRevert,
  whatUndoesHardening,
  type Provisioning,
} from '../../owners/provisioning.ts';
import { labelOf, reachedHostOf, type ClusterState } from '../../state/cluster-state.ts';
import {
  BOOTSTRAP_FLAGS,
  configuredMembers,
  hasForceFlag,
  type Configured,
} from '../../state/hosts/configured.ts';
import { managerOf } from '../../state/manager.ts';
import {
  CHECK,
  HARDEN,
  joined,
  REPAIR,
  RESTORE_A_BACKUP,
  STATUS,
  text,
  type Text,
} from '../../text/command.ts';
import { listed } from '../../text/words.ts';
import { PlanBuilder } from '../builder.ts';
import { takeSnapshot } from '../moves/snapshot.ts';
import { isControllable, startEtcd, stopEtcd } from '../moves/supervise.ts';
import type { Operation } from '../operation/operation.ts';
import { isUndo, refusal, type Planned, type PlanOptions, type Refusal } from '../plan.ts';
import type { Step } from '../steps/all.ts';
import type { Harden } from '../steps/hosts/configure.ts';

const REMAINING_RISK = text`With the full list, a member that loses its disk is kept out only until the leader changes; it then votes under its old ID with no memory. ${HARDEN} rules that out too.`;

export function planHarden(
  cluster: ClusterState,
  strict: boolean,
  provisioning: Provisioning,
  options: PlanOptions,
): Planned {
  const manager = managerOf(cluster.observation);
  if (manager) return { kind: 'nothing', reason: MANAGER.whyNoHardening(manager) };

  const builder = new PlanBuilder(cluster, options);
  const no = builder.refusal ?? whyNotNow(cluster);
  if (no) return no;
  const configured = configuredMembers(cluster);
  const edits = configured.flatMap((one) => editOf(one.host, hardened(one, cluster, strict)));
  const notes: Text[] = [];
  const loosened = configured
    .filter(
      ({ host, settings }) => isStrict(settings) && edits.some((one) => one.host === host.name),
    )
    .map(({ host }) => host.name);
  if (!strict && loosened.length > 0)
    notes.push(`This gives ${listed(loosened)} the full list in place of a strict one.`);
  if (!strict && cluster.members.length !== 1) notes.push(REMAINING_RISK);
  notes.push(...whatUndoesHardening(provisioning));
  const first = stepsToKeep(provisioning);
  // The hosts' history is where later joins and rebuilds find the choice.
  const isNewChoice = strict === (options.fullList ?? false);
  if (isNewChoice)
    notes.push(
      `From now on, joins and rebuilds ${strict ? 'leave their hosts strict' : 'write the full list too'}.`,
    );
  if (edits.length + first.length === 0 && !isNewChoice)
    return { kind: 'nothing', reason: joined(['Every member is hardened.', ...notes]) };
  for (const note of notes) builder.note(note);
  return rollOut(builder, edits, first);
}

/** `history` is every operation that the hosts remember, oldest first. */
export function planUndo(
  cluster: ClusterState,
  history: readonly Operation[],
  provisioning: Provisioning,
  options: PlanOptions,
): Planned {
  const lastUndo = history.findLastIndex(({ plan, state }) => isUndo(plan) && state === 'done');
  const taken = history
    .slice(lastUndo + 1)
    .filter(({ plan }) => !isUndo(plan))
    .flatMap(({ plan, next }) => plan.steps.slice(0, next + 1).map(({ step }) => step));
  const edits = reachedHosts(cluster.observation).flatMap((host) =>
    editOf(host, original(host.name, taken)),
  );
  const first = stepsToRevert(provisioning, taken);
  if (edits.length + first.length === 0)
    return {
      kind: 'nothing',
      reason: text`No host has an edit by harden left to undo. Where another command made a host strict, ${STATUS} lists the old config that it kept.`,
    };
  if (!cluster.main) return undoWithNoData(cluster, edits, options);
  const builder = new PlanBuilder(cluster, options);
  builder.note('Afterwards a member that loses its disk can again found an empty cluster.');
  return builder.refusal ?? whyNotNow(cluster) ?? rollOut(builder, edits, first);
}

function whyNotNow(cluster: ClusterState): Refusal | undefined {
  const { members } = cluster;
  const joining = members.find(({ member }) => member.learner || member.name === '');
  if (joining)
    return refusal(
      `${labelOf(joining)} is still joining, so the member list is not settled`,
      'Let that join finish, or remove that member.',
    );
  const unhealthy = members.filter(({ condition }) => condition !== 'healthy');
  if (unhealthy.length > 0)
    return refusal(
      `the cluster is not healthy: see ${listed(unhealthy.map(labelOf))}`,
      text`Fix that first; ${CHECK} says how.`,
    );
  const editable = configuredMembers(cluster, 'name', ...BOOTSTRAP_FLAGS);
  const unseen = members.filter((state) => !editable.some((one) => one.state === state));
  if (unseen.length > 0) {
    return refusal(
      `the configuration of ${listed(unseen.map(labelOf))} could not be read in full`,
      text`Give access to every host with --ssh or quorate.yaml; ${CHECK} says what is missing.`,
    );
  }
  const forced = editable.find(({ host }) => hasForceFlag(host));
  return (
    forced && refusal(`force-new-cluster is set on ${forced.host.name}`, text`Run ${REPAIR} first.`)
  );
}

function hardened(
  { state, settings }: Configured,
  { members }: ClusterState,
  strict: boolean,
): SettingChanges {
  const self = { ...state.member, name: memberName(settings) };
  const others = strict
    ? []
    : members.filter((other) => other !== state).map(({ member }) => member);
  return {
    'initial-cluster': initialCluster([self, ...others]),
    'initial-cluster-state': 'existing',
    ...Object.fromEntries(discoveryFlags(settings).map((flag) => [flag, null])),
  };
}

/** Each setting as it was before the first edit since the installer last wrote the file. */
function original(host: string, taken: readonly Step[]): SettingChanges {
  const edits = taken.filter((step) => step.kind === 'harden').filter((step) => step.host === host);
  const start = Math.max(
    0,
    edits.findLastIndex(({ changes }) => 'initial-cluster-state' in changes),
  );
  return Object.fromEntries(
    edits
      .slice(start)
      .toReversed()
      .flatMap(({ before }) => Object.entries(before)),
  );
}

/** The order of a list means nothing to etcd, and is no reason to restart it. */
function editOf({ name, facts }: ReachedHost, wanted: SettingChanges): Harden[] {
  const settings: Settings | undefined = fileSettings(facts);
  const sorted = (value: string | null | undefined): string | undefined =>
    typeof value === 'string' ? splitUrls(value).sort().join() : undefined;
  const changed = Object.entries(wanted).filter(
    ([flag, value]) => sorted(settings?.[flag]) !== sorted(value),
  );
  if (!settings || changed.length === 0) return [];
  const before = Object.fromEntries(changed.map(([flag]) => [flag, settings[flag] ?? null]));
  return [{ kind: 'harden', host: name, changes: Object.fromEntries(changed), before }];
}

/** One member at a time, the leader last, and with a restart only where the edit forces one. */
function rollOut(builder: PlanBuilder, edits: readonly Harden[], first: readonly Step[]): Planned {
  const { members, leader } = builder.cluster;
  if (edits.length + first.length > 0) takeSnapshot(builder);
  for (const step of first) builder.add(step);
  for (const state of members.toSorted((a, b) => Number(a === leader) - Number(b === leader))) {
    const host = reachedHostOf(state);
    const edit = edits.find((one) => one.host === host?.name);
    if (!host || !edit) continue;
    const restarts = host.facts.supervisor.restartsOnEdit;
    if (restarts) stopEtcd(builder, host);
    builder.add(edit);
    if (restarts) startEtcd(builder, [host.name]);
  }
  builder.add({ kind: 'verify' });
  return builder.finish();
}

/** Once undone, each empty member would found a cluster of its own, so all are left stopped. */
function undoWithNoData(
  cluster: ClusterState,
  edits: readonly Harden[],
  options: PlanOptions,
): Planned {
  const { hosts } = cluster.observation;
  const unseen = hosts.find(
    (host) =>
      host.kind !== 'reached' ||
      !isControllable(host) ||
      host.disk.kind === 'unreadable' ||
      host.disk.kind === 'corrupt' ||
      host.facts.volume?.mounted === false,
  );
  if (unseen)
    return refusal(
      `no data was found, but ${unseen.name} may still hold some, or cannot be stopped`,
      text`Run ${CHECK}.`,
    );
  const builder = new PlanBuilder(cluster, options, { acceptsRivals: true });
  for (const { host } of edits)
    builder.add({ kind: 'stop', host, blank: true, allowDowntime: false });
  for (const edit of edits) builder.add(edit);
  builder.note(
    text`No host holds data, and etcd is left stopped on all: the next start founds a new, empty cluster. To get the data back instead: ${RESTORE_A_BACKUP}`,
  );
  return builder.finish();
}
