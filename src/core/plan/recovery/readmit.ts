import type { Copy } from '../../history/copy.ts';
import { damagedRivals } from '../../history/damaged-rivals.ts';
import type { History } from '../../history/histories.ts';
import {
  reachedHosts,
  type ClientProbe,
  type HostObservation,
  type ReachedHost,
} from '../../model/observation.ts';
import { advertisedClientUrls, liveSettings } from '../../model/settings.ts';
import { shareEndpoint } from '../../model/url.ts';
import { assess } from '../../state/assess.ts';
import {
  memberOn,
  membersIn,
  reachedHost,
  reachedHostOf,
  type ClusterState,
  type MemberState,
} from '../../state/cluster-state.ts';
import { hasForceFlag } from '../../state/hosts/configured.ts';
import { isStartable } from '../../state/members/startable.ts';
import { CHECK, text } from '../../text/command.ts';
import { listed, unique } from '../../text/words.ts';
import { basisOf } from '../basis.ts';
import { PlanBuilder } from '../builder.ts';
import { blankHosts } from '../guards/blank.ts';
import { shortfall } from '../guards/quorum.ts';
import { parkApiServer } from '../moves/api-server.ts';
import { finishPlan } from '../moves/finish.ts';
import { canReturn, clearAndJoin, joinHost, whyHostCannotJoin } from '../moves/join.ts';
import { removeMember, removeOrphans } from '../moves/leave.ts';
import { removeExiting } from '../moves/rejoin.ts';
import { registerMoved } from '../moves/set-url.ts';
import { takeSnapshot } from '../moves/snapshot.ts';
import { makeStrict } from '../moves/strict.ts';
import { reconfigure, restoreAccessOf, startEtcd } from '../moves/supervise.ts';
import { inWords, type Planned, type PlanOptions } from '../plan.ts';
import type { Side } from '../steps/recovery/fence.ts';
import { canBeFenced, type Gone } from './gone.ts';

const rivalsOf = ({ histories }: ClusterState, kept: History): Copy[] =>
  histories.filter((history) => history !== kept).flatMap(({ copies }) => copies);

/** The cluster as it will be once every other history is stopped and set aside. */
export function withoutRivals(cluster: ClusterState, kept: History): ClusterState {
  const { observation } = cluster;
  const rivals = rivalsOf(cluster, kept);
  const isRival = (name: string | undefined): boolean =>
    rivals.some(({ host }) => host !== undefined && host.name === name);
  const emptied = (host: HostObservation): HostObservation =>
    host.kind === 'reached' && isRival(host.name)
      ? { ...host, disk: { kind: 'empty' }, facts: { ...host.facts, process: { kind: 'none' } } }
      : host;
  const isKept = ({ host, result }: ClientProbe): boolean =>
    result.kind === 'failed' ||
    (!isRival(host) &&
      kept.copies.some((c) => c.clusterId === result.clusterId && c.memberId === result.memberId));
  return assess({
    ...observation,
    hosts: observation.hosts.map(emptied),
    clients: observation.clients.filter(isKept),
    peers: observation.peers.filter(({ host }) =>
      kept.copies.some((c) => host && c.label === host),
    ),
  });
}

/** The kept side stays up, or is started; the others are set aside, and join it as new members. */
export function planReadmission(
  cluster: ClusterState,
  kept: History,
  gone: Gone,
  options: PlanOptions,
): Planned {
  const after = withoutRivals(cluster, kept);
  const builder = new PlanBuilder(after, options);
  const rivals = rivalsOf(cluster, kept);
  const damaged = damagedRivals(cluster.observation).map(({ host }) => host.name);
  const side: Side = { clusterId: kept.clusterId, memberIds: kept.copies.map((c) => c.memberId) };
  const isUp = !shortfall(after.tally);
  const leads = ({ answer, memberId }: Copy): number => Number(answer?.leaderId === memberId);
  const hosts = unique([
    ...blankHosts(after).filter(({ name }) => !rivals.some(({ label }) => label === name)),
    // One that leads could refill the others from its own data.
    ...rivals
      .toSorted((a, b) => leads(b) - leads(a))
      .flatMap(({ host }) => (host && reachedHost(after, host.name)) || []),
    ...membersIn(after, 'data-corrupt').flatMap((state) => reachedHostOf(state) ?? []),
    ...reachedHosts(after.observation).filter(
      (host) => gone.hasHost(host) || damaged.includes(host.name),
    ),
  ]).filter(canBeFenced);

  for (const host of hosts) {
    parkApiServer(builder, host);
    builder.add({ kind: 'fence', host: host.name, spares: isUp ? side : undefined });
  }
  for (const host of hosts) {
    const { name, facts, disk } = host;
    makeStrict(builder, host);
    const { dataDir, walDir, volume } = facts;
    if (dataDir !== undefined && disk.kind !== 'unreadable' && volume?.mounted !== false)
      builder.add({ kind: 'discard', host: name, dataDir, walDir, inFavourOf: side });
  }
  startKept(builder, gone);
  takeSnapshot(builder);
  for (const state of after.members) if (gone.hasMember(state)) removeMember(builder, state);
  removeOrphans(builder);
  registerMoved(builder);
  rejoin(
    builder,
    hosts.filter((host) => !gone.hasHost(host)),
  );
  restartClients(builder, rivals);
  const givenUp = [...rivals.map(({ label }) => label), ...damaged];
  if (givenUp.length > 0)
    builder.note(
      `What was written only to ${listed(givenUp.sort())} is given up, and stays in the data that is set aside.`,
    );

  const planned = finishPlan(builder);
  if (planned.kind !== 'plan') return planned;
  const recovery = {
    keeps: kept.copies.map(({ label }) => label),
    discards: rivals.map(({ label, memberId }) => ({ host: label, memberId })),
  };
  return { kind: 'plan', plan: { ...planned.plan, basis: basisOf(cluster), recovery } };
}

/** A host that cannot join yet stays fenced: ending the split must not wait for that. */
function rejoin(builder: PlanBuilder, hosts: readonly ReachedHost[]): void {
  const statesOn = (some: readonly ReachedHost[]): MemberState[] =>
    some.flatMap(({ name }) => memberOn(builder.cluster, name) ?? []);
  const ready = hosts.filter((host) => {
    const unfit = whyHostCannotJoin(builder, host);
    if (unfit) builder.note(inWords(unfit));
    return !unfit;
  });
  const joining = ready.filter((host) => canReturn(builder, host, statesOn(ready)));
  for (const state of statesOn(joining)) removeMember(builder, state);
  clearAndJoin(builder, removeExiting(builder));
  for (const host of joining) joinHost(builder, host);
  const waiting = hosts.filter((host) => !joining.includes(host)).map(({ name }) => name);
  if (waiting.length > 0)
    builder.note(text`etcd stays stopped on ${listed(waiting)}. ${CHECK} then says what is next.`);
}

function startKept(builder: PlanBuilder, gone: Gone): void {
  const kept = builder.cluster.members.filter(
    (state) => isStartable(state) && !gone.hasMember(state),
  );
  for (const state of kept) restoreAccessOf(builder, state);
  const stopped = kept.flatMap((state) => reachedHostOf(state) ?? []);
  for (const host of stopped.filter(hasForceFlag))
    reconfigure(builder, host, { 'force-new-cluster': null });
  startEtcd(
    builder,
    stopped.map(({ name }) => name),
  );
}

/** An API server that lists several members may have cached what a rival told it. */
function restartClients(builder: PlanBuilder, rivals: readonly Copy[]): void {
  const urls = rivals.flatMap(({ host }) =>
    advertisedClientUrls((host && liveSettings(host.facts)) ?? {}),
  );
  const mayHaveAsked = ({ name, facts }: ReachedHost): boolean =>
    facts.apiServer?.inService === true &&
    shareEndpoint(facts.apiServer.etcdServers, urls) &&
    !builder.has('park-api-server', name);
  for (const { name } of reachedHosts(builder.cluster.observation).filter(mayHaveAsked))
    builder.add({ kind: 'ready-api-server', host: name, restart: true });
}
