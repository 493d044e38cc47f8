import type { Evidence } from '../../model/report.ts';
import { duration } from '../../text/words.ts';
import type { Rule } from '../rule.ts';

export const backupStale: Rule = {
  level: 'warning',
  means:
    '`quorate watch --backup-to` has no backup of this cluster that is younger than twice ' +
    '`--backup-every`. Only the daemon reports this.',
  withQuorate:
    'Fix what the evidence names; the daemon keeps trying. `quorate backup save` shows the ' +
    'same error in full.',
  byHand: '`etcdctl snapshot save FILE`, and keep the file away from the hosts.',
  check({ observation: { watched, atMs } }) {
    if (!watched?.backup) return [];
    const { place, everyMs, newestAtMs, failure } = watched.backup;
    const isStale =
      newestAtMs === undefined ? failure !== undefined : atMs - newestAtMs > 2 * everyMs;
    if (!isStale) return [];
    const evidence: Evidence[] = [
      { source: 'config', detail: `one is due in ${place} every ${duration(everyMs)}` },
    ];
    if (failure !== undefined)
      evidence.push({ source: 'log', detail: `the last attempt failed: ${failure}` });
    return [
      {
        summary:
          newestAtMs === undefined
            ? 'There is no backup of this cluster'
            : `The newest backup is ${duration(atMs - newestAtMs)} old`,
        evidence,
        remedy: 'Fix what keeps it from being saved; the daemon keeps trying.',
      },
    ];
  },
};
