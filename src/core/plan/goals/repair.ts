import { SettingChanges } from '../../model/instance.ts';
import { reachedHosts, type ReachedHost } from '../../model/observation.ts';
import { isStrict, strictChanges } from '../../model/settings.ts';
import { idleApiServers } from '../../state/api-servers.ts';
import {
  labelOf,
  memberOn,
  membersIn,
  reachedHostOf,
  type ClusterState,
} from '../../state/cluster-state.ts';
import { hasForceFlag } from '../../state/hosts/configured.ts';
import { whereMoved } from '../../state/members/moved.ts';
import { isBlockedFromStart, isStartable, whyBlocked } from '../../state/members/startable.ts';
import { CHECK, COMPARE_SIDES, joined, text } from '../../text/command.ts';
import { PlanBuilder } from '../builder.ts';
import { startsGiveQuorum, whyNotStart } from '../guards/intact.ts';
import { whyQuotaKeepsOut } from '../guards/quota.ts';
import { whyRealDataMayBeUnseen } from '../guards/unseen.ts';
import {
  awaitApiServers,
  needsRenewalFirst,
  planRenewal,
  reloadCertificates,
  renewDue,
} from '../moves/certificates.ts';
import { finishPlan } from '../moves/finish.ts';
import { removeOrphans } from '../moves/leave.ts';
import { rejoinBroken } from '../moves/rejoin.ts';
import { registerMoved } from '../moves/set-url.ts';
import { takeSnapshot } from '../moves/snapshot.ts';
import { endNoSpace } from '../moves/space.ts';
import { editableSettings, makeStrict } from '../moves/strict.ts';
import {
  adviceOnOutage,
  reconfigure,
  restoreAccessOf,
  startEtcd,
  stopBlanks,
  whyNoOutage,
} from '../moves/supervise.ts';
import { refusal, type Planned, type PlanOptions } from '../plan.ts';
import { isStopped } from '../steps/on-host.ts';
import { planFasterLeader } from './faster-leader.ts';

/** Mends all that can be fixed without discarding an acknowledged write, and notes the rest. */
export function planRepair(cluster: ClusterState, options: PlanOptions): Planned {
  const builder = new PlanBuilder(cluster, options);
  if (builder.refusal) return builder.refusal;
  const unseen = !cluster.hasQuorum && whyRealDataMayBeUnseen(cluster, options.request);
  if (unseen) return unseen;
  if (needsRenewalFirst(cluster)) return planRenewal(builder);
  const stopped = cluster.members
    .filter(isStartable)
    .flatMap((state) => reachedHostOf(state) ?? [])
    .filter((host) => hasRoomToStart(builder, host));
  const blocked = cluster.members
    .filter(isBlockedFromStart)
    .map((state) => `etcd cannot start on ${state.host?.name}: ${whyBlocked(state)}.`);
  if (!cluster.hasQuorum) {
    const why =
      whyNotStart(cluster, options.request) ??
      (stopped.length === 0 ? 'no member is merely stopped' : undefined) ??
      (startsGiveQuorum(cluster, options.request) || !cluster.members.some(whereMoved)
        ? undefined
        : 'the members look for each other at old addresses');
    if (why) {
      return refusal(
        `there is no quorum: ${why}`,
        text`Run ${CHECK} to see what can be brought back, or ${COMPARE_SIDES}.`,
        blocked,
      );
    }
  }

  for (const why of blocked) builder.note(why);
  const noted = builder.notes.length;
  if (cluster.hasQuorum) takeSnapshot(builder);
  // With nothing to do, none is taken.
  const ofSnapshot = builder.notes.slice(noted);
  stopBlanks(builder);
  const opening = builder.steps.length;
  renewDue(builder, 'expired');
  for (const state of cluster.members) restoreAccessOf(builder, state);
  for (const host of stopped.filter(needsTidying)) tidy(builder, host);
  // Later, the edit would take a restart.
  for (const host of options.fullList ? [] : stopped)
    if (host.facts.supervisor.restartsOnEdit && isStopped(host)) makeStrict(builder, host);
  startEtcd(
    builder,
    stopped.map(({ name }) => name),
  );
  if (!cluster.hasQuorum) takeSnapshot(builder);
  removeOrphans(builder);
  promoteLearners(builder);
  if (membersIn(cluster, 'data-lost', 'data-corrupt').length > 0) registerMoved(builder);
  const rejoined = rejoinBroken(builder);
  for (const host of reachedHosts(cluster.observation).filter(needsTidying)) {
    if (!stopped.includes(host) && !rejoined.includes(host)) tidy(builder, host);
  }

  for (const { name, facts } of idleApiServers(cluster))
    if (!facts.apiServer?.inService && !builder.has('ready-api-server', name))
      builder.add({ kind: 'ready-api-server', host: name, restart: false });

  reloadCertificates(builder);
  // Last, so that a renewal that can wait never stands in the way of a repair.
  renewDue(builder, 'all');
  awaitApiServers(builder);
  const mending = builder.steps.length - opening;
  const planned = finishPlan(builder, endNoSpace);
  const disarms = builder.steps.some(({ kind }) => kind === 'disarm' || kind === 'disarm-nospace');
  if (mending > 0 || disarms) return planned;
  const last = planFasterLeader(cluster, options);
  if (last && last.kind !== 'nothing') return last;
  const notes = [
    ...builder.notes.filter((note) => !ofSnapshot.includes(note)),
    ...(last ? [last.reason] : []),
  ];
  return {
    kind: 'nothing',
    reason: notes.length > 0 ? joined(notes) : 'There is nothing that repair can fix.',
  };
}

function hasRoomToStart(builder: PlanBuilder, host: ReachedHost): boolean {
  const no = whyQuotaKeepsOut(builder.cluster, host);
  if (no) builder.note(text`${host.name} is not started: ${no.reason}. ${no.next}`);
  return no === undefined;
}

const needsTidying = (host: ReachedHost): boolean =>
  hasForceFlag(host) || host.facts.strayManifests.length > 0;

function tidy(builder: PlanBuilder, host: ReachedHost): void {
  if (host.facts.supervisor.restartsOnEdit) {
    const isWaiting = memberOn(builder.cluster, host.name)?.condition === 'waiting';
    const why = whyNoOutage(builder, host) ?? (isWaiting ? 'it is needed for a quorum' : undefined);
    if (why)
      return builder.note(
        text`${host.name} is left as it is: fixing it restarts etcd, and ${why}. ${adviceOnOutage(builder)}`,
      );
  }
  const settings = builder.options.fullList ? undefined : editableSettings(host);
  const unforced: SettingChanges = hasForceFlag(host) ? { 'force-new-cluster': null } : {};
  const hardens = settings && !isStrict(settings) && memberOn(builder.cluster, host.name);
  reconfigure(builder, host, hardens ? strictChanges(settings) : unforced);
}

function promoteLearners(builder: PlanBuilder): void {
  const fit = builder.cluster.members.filter(
    (state) => state.condition === 'healthy' || isStartable(state),
  );
  for (const state of fit.filter(({ member }) => member.learner)) {
    builder.add(
      { kind: 'promote', name: labelOf(state), peerUrls: state.member.peerUrls },
      (roster) =>
        roster.map((one) =>
          one.member === state.member ? { ...one, voter: true, up: true } : one,
        ),
    );
  }
}
