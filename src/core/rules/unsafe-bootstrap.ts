import { joinsExisting, listsOnlyItself } from '../model/settings.ts';
import { configuredMembers, HARDEN } from './configured.ts';
import type { Rule } from './rule.ts';

export const unsafeBootstrap: Rule = {
  level: 'warning',
  means:
    '`initial-cluster-state` is `new` or not set. If this member loses its disk it can found an ' +
    'empty cluster, and serve that to clients as if all were well.',
  withQuorate: '`quorate harden`. Run it again after an upgrade that rewrites the configuration.',
  byHand: 'Set `initial-cluster-state` to `existing`. It matters only at a start with no data.',
  check: (situation) =>
    configuredMembers(situation, 'initial-cluster-state')
      .filter(({ settings }) => !joinsExisting(settings))
      .map(({ state, host, path, settings }) => {
        const value = settings['initial-cluster-state'] ?? 'not set, which means new';
        const list = listsOnlyItself(settings) ? ', and it lists only itself' : '';
        return {
          member: state,
          summary: `With an empty disk, ${host.name} could found a new, empty cluster`,
          evidence: [
            { source: 'config', detail: `${path}: initial-cluster-state is ${value}${list}` },
          ],
          remedy: { summary: 'Make a lost disk fail loudly instead.', command: HARDEN },
        };
      }),
};
