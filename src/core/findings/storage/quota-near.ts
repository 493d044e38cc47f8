import type { Evidence } from '../../model/report.ts';
import { bytes, duration } from '../../text/words.ts';
import { hasNoSpace } from '../../state/space.ts';
import { run } from '../remedies.ts';
import { labelOf } from '../../state/cluster-state.ts';
import { MAKE_SPACE } from './alarm.ts';
import type { Rule } from '../rule.ts';

export const quotaNear: Rule = {
  level: 'warning',
  means:
    "A member's database is over 80% of its quota, or `quorate watch` has seen it grow at a rate " +
    'that reaches the quota within a day. At 100% the cluster refuses writes.',
  withQuorate: '`quorate defrag --compact` discards the history, and gives the free space back.',
  byHand: `${MAKE_SPACE}.`,
  check(cluster) {
    if (hasNoSpace(cluster)) return [];
    const growth = cluster.observation.watched?.growthBytesPerHour ?? 0;
    let [isOver, isFull] = [false, false];
    const evidence = cluster.members.flatMap((state): Evidence[] => {
      const size = state.copy?.answer?.sizeBytes ?? 0;
      const quota = state.copy?.answer?.metrics?.quotaBytes ?? 0;
      const hoursLeft = growth > 0 ? Math.max(0, quota - size) / growth : Infinity;
      const isSoon = hoursLeft < 24;
      if (quota <= 0 || (size <= quota * 0.8 && !isSoon)) return [];
      isOver ||= size > quota * 0.8;
      isFull ||= size >= quota;
      const trend = isSoon
        ? `, and at ${bytes(growth)} an hour is full in ${duration(hoursLeft * 3_600_000)}`
        : '';
      return [
        {
          source: 'etcd',
          detail: `${labelOf(state)} uses ${bytes(size)} of ${bytes(quota)}${trend}`,
        },
      ];
    });
    if (evidence.length === 0) return [];
    const remedy = run('Compact and defragment, one member at a time, or raise the quota.', {
      kind: 'defrag',
      compact: true,
    });
    // etcd raises the alarm only at a write, as after a rebuild from a full database.
    if (isFull)
      return [
        {
          severity: 'critical',
          summary: 'The database is over its quota, and the next write raises NOSPACE',
          impact: { effect: 'Writes are refused', cause: 'the database is over its quota' },
          evidence,
          remedy,
        },
      ];
    const summary = isOver
      ? 'The database is over 80% of its quota'
      : 'The database is growing, and would reach its quota within a day';
    return [{ summary, evidence, remedy }];
  },
};
