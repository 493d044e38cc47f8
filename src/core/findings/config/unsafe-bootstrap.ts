import { filesOf, joinsExisting, listsOnlyItself } from '../../model/settings.ts';
import { memberOn } from '../../state/cluster-state.ts';
import { readConfigs } from '../../state/hosts/configured.ts';
import { harden } from '../remedies.ts';
import type { Detection, Rule } from '../rule.ts';
import { templateFoundsAnew } from '../statefulset/pods.ts';

export const unsafeBootstrap: Rule = {
  level: 'warning',
  means:
    '`initial-cluster-state` is `new` or not set. If this member loses its disk it can create ' +
    'an empty cluster, and serve that to clients with no error.',
  withQuorate: '`quorate harden`. Run it again after an upgrade that rewrites the configuration.',
  byHand: 'Set `initial-cluster-state` to `existing`. It matters only at a start with no data.',
  checkPods: templateFoundsAnew,
  check: (cluster) =>
    readConfigs(cluster).flatMap(({ name, config, isManaged }): Detection | [] => {
      // A manager says `new` only while it is creating a cluster.
      if (isManaged) return [];
      if (config.unresolved.includes('initial-cluster-state')) return [];
      const { settings } = config;
      const path = filesOf(config, 'initial-cluster-state');
      const member = memberOn(cluster, name);
      const isRival = cluster.histories.some(({ copies }) =>
        copies.some(({ host }) => host?.name === name),
      );
      if (joinsExisting(settings) || !(member ?? isRival)) return [];
      const value = settings['initial-cluster-state'] ?? 'not set, which means new';
      const list = listsOnlyItself(settings) ? ', and it lists only itself' : '';
      return {
        member,
        host: name,
        summary: `With an empty disk, ${name} could found a new, empty cluster`,
        evidence: [
          { source: 'config', detail: `${path}: initial-cluster-state is ${value}${list}` },
        ],
        remedy: harden('Make a lost disk fail loudly instead.'),
      };
    }),
};
