import type { ReachedHost } from '../../model/observation.ts';
import { MANAGER } from '../../owners/all.ts';
import {
  podOf,
  labelOf,
  membersIn,
  reachedHostOf,
  type MemberState,
} from '../../state/cluster-state.ts';
import { managerOf } from '../../state/manager.ts';
import { isBare } from '../../state/members/orphan.ts';
import { sshFlag } from '../../state/static-pods.ts';
import { changeCommand, CHECK, text } from '../../text/command.ts';
import { listed } from '../../text/words.ts';
import type { PlanBuilder } from '../builder.ts';
import { whyCutApart } from '../guards/links.ts';
import { afterRemoval, whyNotRemove } from '../guards/margin.ts';
import { isClearForManager } from './admit.ts';
import { parkApiServer } from './api-server.ts';
import { makeStrict } from './strict.ts';
import { handOverFrom, isControllable, stopEtcd } from './supervise.ts';

export function whyNotLeave(builder: PlanBuilder, state: MemberState): string | undefined {
  const expected = builder.roster.find((one) => one.member === state.member);
  if (!expected) return undefined;
  const after = afterRemoval(builder.tally, expected);
  return whyNotRemove(builder.tally, expected) ?? whyCutApart(builder.cluster, [state], after);
}

/** A live member is removed before it is stopped, so that the cluster is never a voter short. */
export function removeMember(builder: PlanBuilder, state: MemberState, orphan = false): void {
  const { member } = state;
  const name = labelOf(state);
  const why = whyNotLeave(builder, state);
  if (why) {
    const next = builder.cluster.hasQuorum
      ? 'Fix or remove the members that are down or cut off first.'
      : 'Get a quorum back first.';
    builder.refuse(`${name} cannot be removed: ${why}`, text`${next} ${CHECK} says how.`);
  }
  const host = reachedHostOf(state);
  if (state.up && host) parkApiServer(builder, host);
  handOverFrom(builder, member.id);
  builder.add({ kind: 'remove', id: member.id, name, orphan }, (roster) =>
    roster.filter((one) => one.member !== member),
  );
}

export function removeOrphans(builder: PlanBuilder): void {
  const orphans = membersIn(builder.cluster, 'orphaned').filter((state) =>
    builder.roster.some(({ member }) => member === state.member),
  );
  const forMs = builder.options.graceMs;
  if (orphans.length > 0 && forMs > 0) {
    const ids = orphans.map(({ member }) => member.id);
    builder.add({ kind: 'grace', ids, names: listed(orphans.map(labelOf)), forMs });
  }
  for (const orphan of orphans) removeMember(builder, orphan, true);
}

/** Leaves a former member's host with no etcd running, and none that could start, on old data or on none. */
export function clearHost(builder: PlanBuilder, host: ReachedHost): void {
  const { name, facts, disk } = host;
  if (isClearForManager(host)) return;
  stopEtcd(builder, host);
  // A blank member may write a WAL at any time until it is stopped, so "empty" is no reason to skip.
  if (facts.dataDir === undefined || disk.kind === 'unreadable') {
    const why = disk.kind === 'unreadable' ? disk.reason : 'its config does not settle data-dir';
    return builder.refuse(
      `the data on ${name} cannot be set aside: ${why}`,
      text`Run ${CHECK} to see what access is missing.`,
    );
  }
  // First, so that no reboot finds an empty folder beside settings that would found a cluster.
  makeStrict(builder, host);
  builder.add({ kind: 'set-aside', host: name, dataDir: facts.dataDir, walDir: facts.walDir });
}

/** Removes a member, and clears its host as far as quorate can. */
export function retire(builder: PlanBuilder, state: MemberState): void {
  removeMember(builder, state);
  const host = reachedHostOf(state);
  const manager = managerOf(builder.cluster.observation);
  if (manager)
    builder.note(
      `${manager.name} adds a member again whenever there are fewer than ${MANAGER.installer} asks for. For a smaller cluster, ${MANAGER.howToShrink}.`,
    );
  if (host && isBare(host)) return;
  if (
    host &&
    isControllable(host) &&
    host.facts.volume?.mounted !== false &&
    host.disk.kind !== 'unreadable'
  ) {
    return clearHost(builder, host);
  }
  if (host && !host.facts.supervisor.restartsOnEdit) makeStrict(builder, host);
  if (state.condition === 'orphaned' || state.condition === 'unstarted') return;
  if (podOf(state)?.isStatic) {
    const clear = changeCommand(
      { kind: 'remove', member: labelOf(state) },
      ...sshFlag(builder.cluster, state.host?.name),
    );
    return builder.note(
      text`The pod of ${labelOf(state)} will keep failing, and the API server on its node stops working. If that is the one in your kubeconfig, this run cannot see its own end. Clearing the node takes the host: ${clear}.`,
    );
  }
  if (builder.cluster.observation.statefulSet)
    return builder.note(
      `The pod of ${labelOf(state)} and its volume stay. Scale it away, or join it anew.`,
    );
  builder.note(
    `The host of ${labelOf(state)} is not cleared. Its etcd exits when it learns of the removal; stop it for good, and never start it on an empty disk.`,
  );
}
