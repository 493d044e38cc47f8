import { filesOf } from '../../model/settings.ts';
import type { Evidence } from '../../model/report.ts';
import { needsRenewal, servedInstead } from '../../state/hosts/certificates.ts';
import { configuredMembers } from '../../state/hosts/configured.ts';
import { unique } from '../../text/words.ts';
import type { Detection, Rule } from '../rule.ts';

// The first matter only with no data, and the last has a finding of its own.
const EXEMPT = /^(initial-(cluster|advertise)|discovery|force-new-cluster$)/;

export const configDrift: Rule = {
  level: 'warning',
  means:
    'etcd runs with other settings than its file has now (apart from `initial-*`), or serves ' +
    'another certificate, so its next restart will change something.',
  withQuorate: '`quorate check --can-lose HOST` says when it is safe to restart it.',
  byHand: 'Undo the edit, or restart etcd when it suits you.',
  check: (cluster) =>
    configuredMembers(cluster).flatMap(({ state, host, settings }): Detection | [] => {
      const { process, config } = host.facts;
      const running = process.kind === 'running' ? process.settings : undefined;
      if (!running || config.kind !== 'read') return [];
      const changed = unique([...Object.keys(settings), ...Object.keys(running)])
        .filter((flag) => !EXEMPT.test(flag) && !config.unresolved.includes(flag))
        .filter((flag) => settings[flag] !== running[flag]);
      const evidence = changed.map((flag): Evidence => {
        const [now, next] = [running[flag] ?? 'not set', settings[flag] ?? 'not set'];
        return {
          source: 'config',
          detail: `${flag} is ${now} in the process, ${next} in the file`,
        };
      });
      const other = servedInstead(host, cluster.observation);
      // One that is near its end has a finding of its own.
      if (other && !needsRenewal(other.served, cluster.observation.atMs))
        evidence.push(other.evidence);
      if (evidence.length === 0) return [];
      const summary = `etcd on ${host.name} runs with other settings than ${filesOf(config, ...changed)} has`;
      const remedy = 'Undo the edit, or restart etcd there while the others are healthy.';
      return { member: state, summary, evidence, remedy };
    }),
};
