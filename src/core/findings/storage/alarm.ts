import { hex } from '../../model/id.ts';
import type { Alarm } from '../../model/member.ts';
import type { Evidence } from '../../model/report.ts';
import { ownerOf } from '../../owners/detect.ts';
import {
  fullMembers,
  hasRoom,
  howToRaiseQuota,
  isFullOfLiveData,
  quotaOf,
  underLowerQuota,
} from '../../state/space.ts';
import { CHECK, text } from '../../text/command.ts';
import { bytes, listed } from '../../text/words.ts';
import { alarmsOf, allHashAlike } from '../../state/alarms.ts';
import { labelOf, memberById, type ClusterState } from '../../state/cluster-state.ts';
import { repair, run } from '../remedies.ts';
import type { Rule, Detection, Advice } from '../rule.ts';

/** The four pages with which bbolt begins. */
const EMPTY_BYTES = 16_384;

export const MAKE_SPACE =
  '`etcdctl compact REVISION`, then `etcdctl defrag` on one member at a time, or raise ' +
  '`quota-backend-bytes`';

export const alarm: Rule = {
  level: 'critical',
  means:
    'etcd has raised NOSPACE or CORRUPT, and refuses writes until that is disarmed. An alarm ' +
    'stays even after its member is removed.',
  withQuorate:
    'For NOSPACE, `quorate repair` takes a snapshot, compacts, defragments one member at a time, ' +
    'disarms it and tests a write. If live data fills the quota, it shows what uses the space. ' +
    'It also disarms an alarm whose member is gone, and CORRUPT once all members have the same hash.',
  byHand: `For NOSPACE: ${MAKE_SPACE}; then \`etcdctl alarm disarm\`. For CORRUPT: rejoin that member.`,
  check: (cluster) =>
    (['NOSPACE', 'CORRUPT'] as const).flatMap((type): Detection | [] => {
      const ids = alarmsOf(cluster).flatMap((one) => (one.type === type ? [one.memberId] : []));
      if (ids.length === 0) return [];
      const states = ids.map((id) => memberById(cluster, id));
      const names = ids.map((id, at) =>
        states[at]
          ? labelOf(states[at])
          : id === 0n
            ? 'no member in particular'
            : `${hex(id)} (no member)`,
      );
      const member = states.find((state) => state !== undefined);
      return {
        member,
        summary: `etcd refuses writes: the ${type} alarm is raised`,
        impact:
          type === 'CORRUPT'
            ? { effect: 'Reads and writes are refused', cause: 'etcd has raised the CORRUPT alarm' }
            : {
                effect: 'Writes are refused',
                cause:
                  fullMembers(cluster).length > 0
                    ? 'the database is over its quota'
                    : 'the NOSPACE alarm is still raised',
              },
        evidence: [
          { source: 'etcd', detail: `raised for ${listed(names)}` },
          ...(type === 'NOSPACE' ? usageOf(cluster) : []),
        ],
        // etcd uses ID 0 when it cannot tell which member is the corrupt one.
        remedy: remedyFor(type, member === undefined && !ids.includes(0n), cluster),
      };
    }),
};

function remedyFor(type: Alarm['type'], isLeftOver: boolean, cluster: ClusterState): Advice {
  if (type === 'NOSPACE' && (!isLeftOver || fullMembers(cluster).length > 0))
    return makeRoom(cluster);
  if (isLeftOver) return repair('Its member is gone, so disarm it.');
  return allHashAlike(cluster)
    ? repair('Every member now has the same hash, so disarm it.')
    : 'Find the member whose data differs, and rejoin it before the alarm is disarmed.';
}

function makeRoom(cluster: ClusterState): Advice {
  const tiny = fullMembers(cluster).filter((state) => (quotaOf(state) ?? 0) < EMPTY_BYTES);
  if (tiny.length > 0)
    return text`Not even an empty database fits. On ${listed(tiny.map(labelOf))}, raise or remove quota-backend-bytes, which counts bytes, and restart etcd. Then run ${CHECK} again.`;
  const lower = underLowerQuota(cluster);
  // That works for certain, and discards no history.
  if (lower)
    return text`The quotas differ. On ${listed(lower.members.map(labelOf))}, set quota-backend-bytes to ${String(lower.quota)} (${bytes(lower.quota)}) too, and restart etcd, one member at a time. Then run ${CHECK} again.`;
  const isRoomy = hasRoom(cluster);
  const summary = isRoomy
    ? 'There is room again, so disarm it.'
    : isFullOfLiveData(cluster)
      ? `No history is left to compact: live data fills the quota. Delete what is not needed, or ${howToRaiseQuota(cluster)}. Then disarm it. Until there is room, this shows what takes it.`
      : 'Take a snapshot, compact, defragment one member at a time, and disarm it.';
  // Under an owner `repair` is refused, and `defrag`, which changes no membership, is not.
  if (!ownerOf(cluster.observation)) return repair(summary);
  return cluster.members.every(({ condition }) => condition === 'healthy')
    ? run(summary, { kind: 'defrag', compact: !isRoomy })
    : `Fix the members first. ${summary}`;
}

const usageOf = (cluster: ClusterState): Evidence[] =>
  fullMembers(cluster).map((state) => ({
    source: 'etcd',
    detail: `${labelOf(state)} holds ${bytes(state.copy?.answer?.sizeBytes ?? 0)}, and its quota is ${bytes(quotaOf(state) ?? 0)}`,
  }));
