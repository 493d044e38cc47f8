import { hex } from '../../core/model/id.ts';
import type { Observation } from '../../core/model/observation.ts';
import type { Artifact } from '../../core/plan/operation/operation.ts';
import type { Plan } from '../../core/plan/plan.ts';
import { describeStep, kindOf } from '../../core/plan/steps/all.ts';
import type { HandContext } from '../../core/plan/steps/step-kind.ts';
import { render, type TargetWords } from '../../core/text/command.ts';
import { printable } from '../../core/text/printable.ts';
import { count, listed, unique } from '../../core/text/words.ts';
import { wrap, type Paint } from './text.ts';

const TEXT_COLUMNS = 82;

const labelled = (label: string, text: string): string =>
  wrap(text, ' '.repeat(14), `  ${label}`.padEnd(14));

/** What the plan was made from, so that the operator can see that it is the right cluster. */
export function renderSources(
  { target, inventory, hosts, clients, kube }: Observation,
  paint: Paint,
): string {
  const answering = unique(
    clients.flatMap(({ url, result }) => (result.kind === 'answered' ? [url] : [])),
  );
  const servers = (kube?.views ?? []).flatMap((view) =>
    view.kind === 'answered' ? [view.server] : [],
  );
  const pods = hosts.flatMap((host) => (host.kind === 'pod' ? [host.pod.name] : []));
  const named = hosts
    .filter(({ kind }) => kind !== 'pod')
    .map(({ name, kind }) => (kind === 'reached' ? name : `${name} (not reached)`));
  const line = (label: string, text: string): string[] => (text ? [labelled(label, text)] : []);
  return [
    paint('bold', 'Sources'),
    ...line('target', target ?? ''),
    ...line('inventory', inventory ?? ''),
    ...line('hosts', listed(named) || 'none, so there is no lock and no journal'),
    ...line('pods', listed(pods)),
    ...line('etcd', listed(answering)),
    ...line('kubernetes', listed(servers)),
  ].join('\n');
}

interface PlanView {
  readonly target: TargetWords;
  /** The steps before this one are done. */
  readonly next?: number | undefined;
  /** With it, each step is shown as the commands that would do and undo it. */
  readonly hand?: HandContext | undefined;
}

export function renderPlan(plan: Plan, { next = 0, hand, target }: PlanView, paint: Paint): string {
  const title = `Plan for ${plan.cluster} (cluster ${hex(plan.clusterId)}), ${count(plan.steps.length, 'step')}`;
  const steps = plan.steps.map(({ step, before, after }, at) => {
    const tallies = unique([before, after].map(({ up, voters }) => `${up}/${voters}`)).join(' -> ');
    const text = wrap(
      describeStep(step),
      ' '.repeat(6),
      `${String(at + 1).padStart(4)}. `,
      TEXT_COLUMNS,
    );
    const [first = '', ...rest] = text.split('\n');
    const lines = [`${first.padEnd(TEXT_COLUMNS)}  ${at < next ? 'done' : tallies}`, ...rest];
    const { run, undo } = hand && at >= next ? kindOf(step).byHand(step, hand) : {};
    if (run) lines.push(paint('dim', `        do    ${printable(run)}`));
    if (undo) lines.push(paint('dim', `        undo  ${printable(undo)}`));
    return lines.join('\n');
  });
  return [
    `${paint('bold', printable(title).padEnd(TEXT_COLUMNS))}  ${paint('dim', 'voters up')}`,
    ...steps,
    ...plan.notes.map(
      (note) => `\n${wrap(render(note, target), ' '.repeat(6), paint('yellow', 'Note: '))}`,
    ),
  ].join('\n');
}

const KEPT = { snapshot: 'snapshot', data: 'old data', config: 'old config' };

export const renderKept = (kept: readonly Artifact[]): string[] =>
  kept.map(({ kind, host, path }) => labelled(KEPT[kind], host ? `${host}:${path}` : path));
