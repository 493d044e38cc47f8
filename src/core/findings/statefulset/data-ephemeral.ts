import { SAVE_HERE, text } from '../../text/command.ts';
import { listed, unique } from '../../text/words.ts';
import type { Rule } from '../rule.ts';

export const dataEphemeral: Rule = {
  level: 'warning',
  means:
    "A StatefulSet keeps etcd's data on an emptyDir, or in the container itself. A pod that is " +
    'replaced loses its data, and a rolling update or a drain can lose all of it.',
  withQuorate: '`quorate backup save`, and restore that into a StatefulSet with claims.',
  byHand:
    'Save a snapshot before any pod is replaced. Give a new StatefulSet `volumeClaimTemplates`.',
  check({ observation: { statefulSet: set } }) {
    const pods = (set?.pods ?? []).flatMap(({ name, volume }) =>
      volume.kind === 'ephemeral' ? { name, what: volume.what } : [],
    );
    if (pods.length === 0) return [];
    return [
      {
        summary: 'The data does not outlive its pods',
        evidence: unique(pods.map(({ what }) => what)).map((what) => ({
          source: 'kubernetes',
          detail: `${listed(pods.filter((pod) => pod.what === what).map(({ name }) => name))}: the data folder is on ${what}`,
        })),
        remedy: text`Save a backup with ${SAVE_HERE}, and move to a StatefulSet with volumeClaimTemplates. Until then, do not edit the pod template: that replaces the pods.`,
      },
    ];
  },
};
