import { lastingAlarmsOf } from '../../state/alarms.ts';
import { labelOf, memberById, type MemberState } from '../../state/cluster-state.ts';
import {
  fullMembers,
  howToRaiseQuota,
  needsDefrag,
  noSpaceAlarmsOf,
  revisionsOf,
} from '../../state/space.ts';
import { listed } from '../../text/words.ts';
import type { Expected, PlanBuilder } from '../builder.ts';
import { whyHostCannotDefrag, whyReleaseCannotDefrag } from '../guards/defrag.ts';
import { shortfall } from '../guards/quorum.ts';
import { handOverFrom } from './supervise.ts';

const stateOf = ({ cluster }: PlanBuilder, { member }: Expected): MemberState | undefined =>
  memberById(cluster, member.id);

const nameOf = ({ member, host }: Expected): string => member.name || host || 'a new member';

/** The voters that will serve by then, with the leader last. A learner takes no such call. */
function targetsOf(builder: PlanBuilder): Expected[] {
  const leads = (one: Expected): number =>
    Number(one.member.id === builder.cluster.leader?.member.id);
  return builder.roster
    .filter((one) => one.voter && one.up && stateOf(builder, one)?.condition !== 'cut-off')
    .toSorted((a, b) => leads(a) - leads(b));
}

function hasHistory({ cluster }: PlanBuilder): boolean {
  const { newest, compacted = 0 } = revisionsOf(cluster);
  return newest > compacted;
}

/** How much there is to copy is known only after a compaction, so each step checks the host again. */
export function whyNoDefrag(builder: PlanBuilder, compacts: boolean): string | undefined {
  const isRaised = lastingAlarmsOf(builder.cluster).some(({ type }) => type === 'CORRUPT');
  // That step comes first, and stops the plan unless the hashes agree.
  const isEnded = builder.steps.some((step) => step.kind === 'disarm' && step.onEqualHashes);
  if (isRaised && !isEnded) return 'the CORRUPT alarm is raised; end that first';
  const isSizeKnown = !compacts || !hasHistory(builder);
  return targetsOf(builder)
    .flatMap((one) => stateOf(builder, one) ?? [])
    .map((state) =>
      state.condition === 'data-lost' || state.condition === 'data-corrupt'
        ? `${labelOf(state)} runs on damaged or deleted files; fix that first`
        : (whyReleaseCannotDefrag(state) ?? whyHostCannotDefrag(state, isSizeKnown)),
    )
    .find(Boolean);
}

export function giveSpaceBack(builder: PlanBuilder, compacts: boolean): void {
  if (compacts && hasHistory(builder)) compactAll(builder);
  const targets = targetsOf(builder);
  // The plan itself may disarm a former member's alarm first, while the rest are still full.
  const allowDowntime =
    builder.options.allowDowntime ||
    builder.steps.some((step) => step.kind === 'disarm' && step.alarm.type === 'NOSPACE');
  for (const one of targets) {
    const { member, host } = one;
    if (targets.length > 1) handOverFrom(builder, member.id);
    const [id, name, { peerUrls }] = [member.id || undefined, nameOf(one), member];
    builder.add({
      kind: 'defrag',
      id,
      peerUrls,
      name,
      host,
      healthy: targets.length,
      allowDowntime,
    });
  }
  const left = builder.roster.filter((one) => !targets.includes(one)).map(nameOf);
  if (left.length > 0)
    builder.note(
      `Only voters that serve are defragmented, so not ${listed(left)}. A member that comes back over its quota raises NOSPACE.`,
    );
  const unseen = targets.filter(({ host }) => !builder.hosts.some(({ name }) => name === host));
  // A pod tells of its probe.
  const arePods = unseen.every((one) => stateOf(builder, one)?.host?.kind === 'pod');
  const unchecked = arePods
    ? 'free disk space was not'
    : 'neither free disk space nor a liveness probe was';
  if (unseen.length > 0)
    builder.note(
      `No host is in reach for ${listed(unseen.map(nameOf))}, so ${unchecked} checked there. A member needs room for a second copy of its data.`,
    );
}

function compactAll(builder: PlanBuilder): void {
  const { newest, compacted } = revisionsOf(builder.cluster);
  builder.add({ kind: 'compact', revision: newest });
  const span = compacted
    ? `from revision ${compacted} up to ${newest}`
    : `before revision ${newest}`;
  const kept = builder.options.snapshot
    ? 'The snapshot keeps that history.'
    : 'No snapshot keeps that history.';
  builder.note(
    `The compaction discards the overwritten and deleted values ${span}. Every key keeps its current value, and a watch that is behind has to start again. ${kept}`,
  );
}

export function allowWrites(builder: PlanBuilder): void {
  builder.add({ kind: 'disarm-nospace' });
  builder.add({ kind: 'prove-write' });
}

/** Ends NOSPACE, and discards no history where there is room already. */
export function endNoSpace(builder: PlanBuilder): void {
  const { cluster, roster } = builder;
  const alarms = noSpaceAlarmsOf(cluster);
  if (alarms.length === 0 || shortfall(builder.tally)) return;
  const isLeftOver = alarms.every(
    ({ memberId }) => !roster.some(({ member }) => member.id === memberId),
  );
  if (isLeftOver && fullMembers(cluster).length === 0) return;
  if (needsDefrag(cluster)) {
    const why = whyNoDefrag(builder, true);
    if (why)
      return builder.note(
        `NOSPACE stays raised: ${why}. Or ${howToRaiseQuota(cluster)}; then repair disarms it.`,
      );
    giveSpaceBack(builder, true);
  }
  allowWrites(builder);
}
