import { filesOf, isOn } from '../../model/settings.ts';
import { memberOn } from '../../state/cluster-state.ts';
import { readConfigs } from '../../state/hosts/configured.ts';
import { repair } from '../remedies.ts';
import type { Rule } from '../rule.ts';
import { podsForcingNewCluster } from '../statefulset/pods.ts';

export const forceNewClusterSet: Rule = {
  level: 'critical',
  means:
    '`force-new-cluster` is still in a configuration. It acts at every start: the next one ' +
    'removes all other members, and drops the writes that this one missed.',
  withQuorate: '`quorate repair` clears it before it starts or restarts anything.',
  byHand: 'Take the setting out before etcd next starts there.',
  checkPods: podsForcingNewCluster,
  check: (cluster) =>
    readConfigs(cluster)
      .filter(({ config }) => isOn(config.settings['force-new-cluster']))
      .map(({ name, config }) => ({
        needsHost: true,
        member: memberOn(cluster, name),
        host: name,
        summary: `The next start of etcd on ${name} would evict every other member`,
        evidence: [
          {
            source: 'config',
            detail: `${filesOf(config, 'force-new-cluster')}: force-new-cluster is set`,
          },
        ],
        remedy: repair('Clear the flag. Do not restart etcd there until then.'),
      })),
};
