import { filesOf } from '../../model/settings.ts';
import { Config } from '../../model/instance.ts';
import { labelOf, reachedHostOf } from '../../state/cluster-state.ts';
import { asEvidence, type Obstacle } from '../../state/hosts/obstacles.ts';
import { obstaclesOf } from '../../state/members/startable.ts';
import { CHECK, text } from '../../text/command.ts';
import { listed, unique } from '../../text/words.ts';
import type { Detection, Rule } from '../rule.ts';
import { podsFailing } from '../statefulset/pods.ts';

/** `disk-full` and `data-unreadable` tell of these. */
const OF_OTHER_RULES: readonly Obstacle['cause'][] = ['space', 'access', 'read-only'];

export const cannotStart: Rule = {
  level: 'critical',
  means:
    "etcd's next start on a host would fail, whether or not it runs now. The evidence " +
    'names the cause: a setting that its version refuses, an address that the host lacks, a port ' +
    'in use, a missing file, or a wrong version.',
  withQuorate:
    '`quorate repair` does not start etcd there until the cause is fixed, and then starts the member ' +
    'with its ID and data.',
  byHand:
    'Fix what the evidence names, and start etcd. Do not restart a running member before that, ' +
    'and do not replace it: a new member would fail in the same way.',
  checkPods: podsFailing,
  check: ({ members }) =>
    members.flatMap((state): Detection | [] => {
      const host = reachedHostOf(state);
      const obstacles = obstaclesOf(state).filter(({ cause }) => !OF_OTHER_RULES.includes(cause));
      if (!host || obstacles.length === 0) return [];

      const { process, config } = host.facts;
      const isUp = process.kind === 'running' && state.copy?.answer !== undefined;
      const cures = listed(unique(obstacles.map((one) => cureOf(one, config))));
      const then = isUp ? 'Until then, do not restart it.' : text`Then run ${CHECK} again.`;
      return {
        member: state,
        summary: `${labelOf(state)} ${isUp ? 'runs, but could not start again' : 'cannot start'}`,
        evidence: obstacles.map(asEvidence),
        remedy: text`On ${host.name}, ${cures}. ${then}`,
      };
    }),
};

function cureOf({ cause, flags }: Obstacle, config: Config): string {
  const path = filesOf(config, ...flags);
  if (cause === 'address')
    return `give the host that address back, or put its new one in every URL in ${path}`;
  if (cause === 'version') return 'install the version of etcd that it asks for';
  if (cause === 'too-new') return 'install the version of etcd that the others run';
  if (cause === 'port') return 'stop what holds the port';
  if (cause === 'file') return 'put back what is missing';
  return flags.length > 0 ? `correct ${listed(unique(flags))} in ${path}` : `correct ${path}`;
}
