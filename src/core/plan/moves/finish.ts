import { ReachedHost } from '../../model/observation.ts';
import { fileSettings, isStrict, joinsExisting } from '../../model/settings.ts';
import { sameEndpoints } from '../../model/url.ts';
import { alarmsOf } from '../../state/alarms.ts';
import { staleApiServers } from '../../state/api-servers.ts';
import { HARDEN, text, type Text } from '../../text/command.ts';
import { listed } from '../../text/words.ts';
import type { PlanBuilder } from '../builder.ts';
import type { Planned } from '../plan.ts';
import { shrinkLatecomers } from './shrink.ts';
import { editableSettings, makeStrict, willBeStrict } from './strict.ts';
import { warnOfLostTails } from './tails.ts';

/** Ends every plan: tidies up after a change of membership, adds any `last` steps, and compares hashes. */
export function finishPlan(builder: PlanBuilder, last?: (builder: PlanBuilder) => void): Planned {
  const { cluster, roster } = builder;
  for (const alarm of alarmsOf(cluster)) {
    // etcd uses ID 0 when it cannot tell which member is the corrupt one.
    const isLeftOver =
      alarm.memberId !== 0n && !roster.some(({ member }) => member.id === alarm.memberId);
    if (isLeftOver) builder.add({ kind: 'disarm', alarm });
    else if (alarm.type === 'CORRUPT' && roster.every(({ voter, up }) => voter && up))
      builder.add({ kind: 'disarm', alarm, onEqualHashes: true });
  }
  const before = cluster.members.flatMap(({ member }) => member.peerUrls);
  const moved = !sameEndpoints(
    before,
    roster.flatMap(({ member }) => member.peerUrls),
  );
  const joins = builder.steps.filter(({ kind }) => kind === 'add-learner').length;
  if (!builder.options.fullList) leaveStrict(builder, moved || joins > 0);
  // Of two that join, the first is given a list without the second.
  else if (moved || joins > 1) refreshLists(builder);
  if (moved) warnOfApiServers(builder);
  warnOfLostTails(builder);
  shrinkLatecomers(builder);
  last?.(builder);
  builder.add({ kind: 'verify' });
  return builder.finish();
}

/** Every host that was started, stopped or edited; after a change of membership, all of them. */
function leaveStrict(builder: PlanBuilder, all: boolean): void {
  const lastStep = ({ name }: ReachedHost): string | undefined =>
    builder.steps.findLast(
      (step) =>
        ['stop', 'start', 'configure'].includes(step.kind) && 'host' in step && step.host === name,
    )?.kind;
  const loose = builder.hosts
    .filter((host) => editableSettings(host) && !willBeStrict(builder, host))
    .filter((host) => all || lastStep(host));
  const restarting = loose.filter(({ facts }) => facts.supervisor.restartsOnEdit);
  for (const host of restarting) if (lastStep(host) === 'stop') makeStrict(builder, host);
  const hosts = loose.filter((host) => !restarting.includes(host)).map(({ name }) => name);
  if (hosts.length > 0) builder.add({ kind: 'refresh-lists', hosts, strict: true });
  const left = restarting.filter((host) => !willBeStrict(builder, host)).map(({ name }) => name);
  if (left.length > 0) builder.note(takesRestart(left));
}

const takesRestart = (hosts: readonly string[]): Text =>
  text`Updating initial-cluster on ${listed(hosts)} takes a restart. Run ${HARDEN} once, after your last change.`;

function refreshLists(builder: PlanBuilder): void {
  const joiners = builder.steps.flatMap((step) => (step.kind === 'add-learner' ? [step.host] : []));
  const withFullList = builder.hosts.filter(({ name, facts }) => {
    const settings = facts.manager ? undefined : fileSettings(facts);
    return settings && !isStrict(settings) && (joinsExisting(settings) || joiners.includes(name));
  });
  const names = (restarts: boolean): string[] =>
    withFullList
      .filter(({ facts }) => facts.supervisor.restartsOnEdit === restarts)
      .map(({ name }) => name);
  if (names(false).length > 0) builder.add({ kind: 'refresh-lists', hosts: names(false) });
  if (names(true).length > 0) builder.note(takesRestart(names(true)));
}

function warnOfApiServers(builder: PlanBuilder): void {
  const stale = staleApiServers(
    builder.cluster,
    builder.roster.map(({ member }) => member),
  );
  const [first] = stale;
  if (!first) return;
  const hosts = listed(stale.map(({ host }) => host));
  builder.note(`Afterwards, set --etcd-servers=${first.wanted} for the API server on ${hosts}.`);
}
