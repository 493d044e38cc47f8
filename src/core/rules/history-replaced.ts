import { remember } from '../history/memory.ts';
import { hex } from '../model/id.ts';
import { duration } from '../model/words.ts';
import type { Rule } from './rule.ts';

export const historyReplaced: Rule = {
  level: 'critical',
  means:
    'The cluster that serves is not the one that `quorate watch` saw before: its ID has changed, ' +
    'or its revision has gone back. When every disk is lost and etcd founds itself again, ' +
    'nothing inside it shows that. Only the daemon reports this, since only it remembers.',
  withQuorate:
    '`quorate restore SNAPSHOT` brings the data back. If the change was meant, ' +
    '`quorate watch accept` makes the daemon remember the new cluster instead.',
  byHand:
    'Stop the clients, since they are acting on the wrong data. Then restore every member from ' +
    'one snapshot, with a new token.',
  check(situation) {
    const memory = remember(situation);
    const { watched, atMs: nowMs } = situation.observation;
    if (!memory?.replacedBy || !watched) return [];
    const { replacedBy } = memory;
    const told = ({ clusterId, revision }: typeof replacedBy): string =>
      `cluster ${hex(clusterId)} served revision ${revision}`;
    const ago = (atMs: number): string => `${duration(Math.max(0, nowMs - atMs))} ago`;
    return [
      {
        summary:
          replacedBy.clusterId === memory.clusterId
            ? 'The revision has gone back: writes that were acknowledged are gone'
            : 'Another cluster has taken the place of this one',
        evidence: [
          { source: 'etcd', detail: `until ${ago(memory.atMs)}, ${told(memory)}` },
          { source: 'etcd', detail: `then ${told(replacedBy)}` },
        ],
        remedy: {
          summary: `Bring the data back with \`quorate restore SNAPSHOT\`. If this was meant, run \`${watched.accept}\`.`,
        },
      },
    ];
  },
};
