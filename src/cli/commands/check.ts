import type { Visible } from '../../cluster/statefulset/visible.ts';
import {
  canLose,
  canUpgrade,
  diagnoseAll,
  observeAll,
  type CheckRequest,
} from '../../commands/check.ts';
import { targetInJson, targetWords } from '../../commands/target/target.ts';
import { rejectUnknownCodes } from '../../core/model/codes.ts';
import { InputError } from '../../core/model/input-error.ts';
import type { Report, Severity } from '../../core/model/report.ts';
import type { Gate } from '../../core/report/can-lose.ts';
import { renderPrometheus } from '../../core/report/prometheus.ts';
import type { UpgradeIssue } from '../../core/report/upgrade.ts';
import { render } from '../../core/text/command.ts';
import { paragraphs } from '../render/facts.ts';
import { renderClusters } from '../render/report.ts';
import { renderSets, withCommands } from '../render/statefulsets.ts';
import { paintFor, printJson, wrap } from '../render/text.ts';
import { whileLooking, withPrompts, type Flags } from '../terminal.ts';

export interface CheckOptions extends CheckRequest, Flags {
  readonly ignore?: readonly string[];
  readonly failOn: Severity;
  readonly format: 'text' | 'json' | 'prometheus';
  readonly canLose?: string;
  readonly wait?: number;
  readonly upgradeTo?: string;
}

export async function check(options: CheckOptions): Promise<number> {
  rejectUnknownCodes(options.ignore);
  if (options.fullHashes && !options.hashes)
    throw new InputError('--full-hashes does not go with --no-hashes', 'Leave out one of them.');
  if (options.upgradeTo !== undefined) return upgradeGate(options.upgradeTo, options);
  if (options.canLose !== undefined) return gate(options.canLose, options);
  if (options.wait !== undefined)
    throw new InputError('--wait goes with --can-lose', 'Add --can-lose HOST.');

  const isJson = options.json || options.format === 'json';
  const paint = paintFor(process.stdout);
  let visible: Visible | undefined;
  // A managed control plane shows no etcd of its own, and may hold these all the same.
  const saved = await whileLooking(
    observeAll(withPrompts(options), undefined, (found) => (visible = found)),
  ).catch((error: unknown) => {
    if (visible?.sets.length && !isJson && options.format === 'text')
      console.log(renderSets(visible, options, paint));
    throw error;
  });
  const report = diagnoseAll(saved, options.ignore, isJson ? targetInJson(options) : options);
  const times = saved.clusters.map(({ observation }) => observation.atMs);
  if (isJson) printJson({ ...report, statefulSets: visible && withCommands(visible, options) });
  else if (options.format === 'prometheus') console.log(renderPrometheus(report, times));
  else {
    const { state, next } = renderClusters(report.clusters, paint);
    console.log(paragraphs(state, visible ? renderSets(visible, options, paint) : '', next));
  }
  return exitCodeFor(report, options.failOn);
}

function exitCodeFor({ status, clusters }: Report, failOn: Severity): number {
  if (status === 'critical') return 2;
  if (status === 'unknown') return 3;
  if (failOn === 'critical') return 0;
  const hasInfo = clusters.some(({ findings }) => findings.length > 0);
  return Number(status === 'warning' || (failOn === 'info' && hasInfo));
}

/** Exits with 0 only if every cluster on the host keeps its quorum without it. */
async function gate(host: string, options: CheckOptions): Promise<number> {
  if (options.from !== undefined)
    throw new InputError('--can-lose is about the cluster as it is now', 'Leave out --from.');
  const describe = ({ cluster, safe, reason }: Gate): string =>
    wrap(`${cluster} ${safe ? 'can' : 'cannot'} lose ${host}: ${reason}`, '  ', '');
  let shown = '';

  const result = await canLose(host, withPrompts(options), (gates) => {
    const lines = gates.map(describe).join('\n');
    if (lines !== shown) console.error(`${(shown = lines)}; waiting`);
  });
  if (options.json) printJson({ schemaVersion: 1, host, ...result });
  else console.log(result.clusters.map(describe).join('\n'));
  return result.canLose ? 0 : 2;
}

/** Exits with 0 only if nothing known stands in the way of that version of etcd. */
async function upgradeGate(version: string, options: CheckOptions): Promise<number> {
  const { canLose: host, wait, from, save, format } = options;
  if ([host, wait, from, save].some((value) => value !== undefined) || format === 'prometheus')
    throw new InputError(
      '--upgrade-to does not go with --can-lose, --wait, --from, --save or --format prometheus',
      'Run it by itself.',
    );
  const result = await canUpgrade(version, withPrompts(options));
  const isJson = options.json || format === 'json';
  const inWords = (
    cluster: string,
    issues: readonly UpgradeIssue[],
  ): (UpgradeIssue & { remedy: string })[] => {
    const target = targetWords(
      isJson ? targetInJson(options) : options,
      result.clusters.length > 1 ? cluster : undefined,
    );
    return issues.map((issue) => ({ ...issue, remedy: render(issue.remedy, target) }));
  };
  const clusters = result.clusters.map((one) => ({
    ...one,
    obstacles: inWords(one.cluster, one.obstacles),
    notes: inWords(one.cluster, one.notes),
  }));
  const lines = (label: string, issues: ReturnType<typeof inWords>): string[] =>
    issues.flatMap(({ host: on, reason, remedy }) => [
      '',
      wrap(on === undefined ? reason : `${on}: ${reason}`, ' '.repeat(10), label.padEnd(10)),
      wrap(remedy, ' '.repeat(10)),
    ]);
  const describe = ({ cluster, safe, obstacles, notes }: (typeof clusters)[number]): string =>
    [
      wrap(`${cluster} ${safe ? 'can' : 'cannot yet'} be upgraded to ${result.version}`, '  ', ''),
      ...lines('obstacle', obstacles),
      ...lines('note', notes),
    ].join('\n');
  if (isJson) printJson({ schemaVersion: 1, ...result, clusters });
  else console.log(clusters.map(describe).join('\n\n\n'));
  return result.canUpgrade ? 0 : 2;
}
