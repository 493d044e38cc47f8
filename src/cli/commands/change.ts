import { setFlagsFromString } from 'node:v8';
import { Session } from '../../cluster/session.ts';
import type { ChangeOptions, ChangeRequest } from '../../commands/course/change.ts';
import { changeAll, type ChangePreview, type ChangeResult } from '../../commands/course/course.ts';
import { withDryNotes } from '../../commands/course/own-flags.ts';
import type { Caller } from '../../commands/outcome.ts';
import { PLAN_FILE } from '../../commands/planners/saved.ts';
import { handContext } from '../../commands/status.ts';
import { readStored } from '../../commands/stored.ts';
import type { ClusterReport } from '../../core/model/report.ts';
import { Operation } from '../../core/plan/operation/operation.ts';
import { Plan } from '../../core/plan/plan.ts';
import { describeStep } from '../../core/plan/steps/all.ts';
import { diagnose } from '../../core/report/diagnose.ts';
import {
  changeCommand,
  CHECK,
  commandLine,
  quorate,
  render,
  type TargetWords,
} from '../../core/text/command.ts';
import { printOutcomes } from '../outcome.ts';
import { renderDiff } from '../render/diff.ts';
import { paragraphs, timeOf } from '../render/facts.ts';
import { renderKept, renderPlan, renderSources } from '../render/plan.ts';
import { renderClusters, renderVerdict } from '../render/report.ts';
import { renderSides } from '../render/sides.ts';
import { command, sentence, wrap, type Paint } from '../render/text.ts';
import { terminalCaller, wordsFor, type Flags } from '../terminal.ts';
import * as z from 'zod/mini';

export interface ChangeFlags extends Flags, ChangeOptions {
  readonly verbose?: boolean;
}

export const applyCommand = async (path: string, flags: ChangeFlags): Promise<number> =>
  makeChange({ kind: 'apply', plan: (await readStored(path, PLAN_FILE)).plan }, flags);

/** Every changing command. */
export async function makeChange(request: ChangeRequest, flags: ChangeFlags): Promise<number> {
  // These read whole databases, and V8 would let their garbage grow to four times what is in use.
  // Not for every command: code that is loaded after a change of flags has to be compiled.
  if (request.kind === 'recover' || request.kind === 'restore')
    setFlagsFromString('--heap-growing-percent=25');
  const callerIn = (session: Session): Caller<ChangePreview> =>
    terminalCaller(flags, (preview: ChangePreview, paint) =>
      renderPreview(preview, flags, wordsFor(flags, session, preview.change.observer.name), paint),
    );
  let isCritical = false;
  const code = await printOutcomes<Reported>(flags, {
    async *run(session) {
      for await (const result of changeAll(session, request, flags, callerIn(session))) {
        const observer = session.observers.find(({ name }) => name === result.name);
        const report =
          result.now &&
          diagnose(result.now, observer?.scope.ignore, wordsFor(flags, session, result.name));
        isCritical ||= report?.status === 'critical';
        yield { ...result, report };
        if (!flags.json && request.kind !== 'apply' && observer !== session.observers.at(-1))
          console.log();
      }
    },
    text: (result, target, paint) => renderResult(result, flags, target, paint),
    json: (result, target) => resultJson(result, flags, target),
  });
  // `repair` is asked for a sound cluster, not for one change.
  return request.kind === 'repair' && isCritical ? Math.max(code, 2) : code;
}

type Reported = ChangeResult & { readonly report: ClusterReport | undefined };

function renderPreview(
  { change: { observer, now }, proposal, comparison, edits }: ChangePreview,
  flags: ChangeFlags,
  target: TargetWords,
  paint: Paint,
): string[] {
  const sides = comparison ? renderSides(comparison, paint) : '';
  if (!proposal) return [sides];
  const { plan, resumes, abandons } = proposal;
  const begun = (verb: string, { plan, by, startedAtMs }: Operation): string =>
    wrap(
      `${verb} "${commandLine(changeCommand(plan.request))}", begun by ${by} at ${timeOf(startedAtMs)}.`,
      '',
    );
  const hand = flags.verbose ? handContext(observer, now) : undefined;
  return [
    sides,
    edits.map((edit) => renderDiff(`Edit of ${edit.path}`, edit, paint)).join('\n'),
    renderSources(now.observation, paint),
    resumes ? begun('Resuming', resumes) : '',
    ...abandons.map((one) => begun('Giving up', one)),
    renderPlan(withDryNotes(plan, flags), { next: resumes?.next, hand, target }, paint),
  ];
}

function renderResult(
  result: Reported,
  flags: ChangeFlags,
  target: TargetWords,
  paint: Paint,
): string {
  const { outcome, details = [], next, resume, kept = [], report, sequel = [] } = result;
  const reason = render(result.reason ?? '', target);
  const savedTo = outcome === 'planned' ? flags.savePlan : undefined;
  const headline = {
    done:
      report?.status === 'critical'
        ? 'Done and verified, but a critical fault remains.'
        : 'Done and verified.',
    planned: savedTo ? `Nothing was changed. To run the saved plan:` : 'Nothing was changed.',
    'nothing-to-do': `Nothing to do. ${reason}`,
    refused: `Refused, and nothing was changed: ${reason}`,
    error: `Stopped ${reason}`,
    stopped: `Stopped ${reason}`,
    interrupted: `Stopped ${reason}`,
  }[outcome];
  // A resumed run writes only to a place that it names itself.
  const place = resume && flags.snapshotTo !== undefined ? ['--snapshot-to', flags.snapshotTo] : [];
  const identity = flags.identity === undefined ? [] : ['--identity', flags.identity];
  const follow = savedTo ? quorate('apply', savedTo) : resume;

  const lines = [
    paint(
      'bold',
      wrap(details.length > 0 && outcome !== 'done' ? `${headline}:` : sentence(headline), ''),
    ),
    ...details.map((detail) => wrap(detail, '    ', '  ')),
    ...renderKept(kept),
    ...(next ? [wrap(render(next, target), '')] : []),
    ...(follow
      ? [command(commandLine(follow, [...place, ...identity, ...target]), '  ', paint)]
      : []),
    ...(result.command ? [command(commandLine(result.command, target), '  ', paint)] : []),
    ...sequel.flatMap((one, at) => [
      wrap(render(one.text, target), '     ', `  ${at + 1}. `),
      ...(one.command ? [command(one.command, '       ', paint)] : []),
    ]),
  ];
  // Advice of the kind that `check` always has would bury what this run has to say.
  const findings = report?.findings.filter(({ severity }) => severity !== 'info') ?? [];
  // A refusal has just shown the copies, and the findings would only point back to this command.
  const isShown = result.comparison !== undefined && outcome === 'refused';
  // Where the run names a command of its own, that is the next one.
  const hasNext =
    !follow && ![next].flat().some((part) => typeof part === 'object' && part !== CHECK);
  const screen =
    report && !resume && !isShown && sequel.length === 0
      ? renderClusters([{ ...report, findings }], paint, { hasNext })
      : undefined;
  // Whoever stops half-way has to know what works meanwhile.
  const state = screen?.state ?? (report && resume ? renderVerdict(report, paint) : '');
  const text = paragraphs(state, lines.join('\n'), screen?.next ?? '');
  return `${result.plan && outcome !== 'planned' ? '\n' : ''}${text}`;
}

const resultJson = (
  { resume, command: steps, plan, run, sequel, kept = [], comparison, report }: Reported,
  flags: ChangeFlags,
  target: TargetWords,
): object => ({
  resume: resume && commandLine(resume, target),
  command: steps && commandLine(steps, target),
  steps:
    plan &&
    z.encode(Plan, plan).steps.map((one, at) => ({
      ...one,
      text: plan.steps[at] && describeStep(plan.steps[at].step),
    })),
  notes: plan && withDryNotes(plan, flags).notes.map((note) => render(note, target)),
  remarks: run?.remarks.length ? run.remarks : undefined,
  sequel: sequel?.map((one) => ({ ...one, text: render(one.text, target) })),
  kept,
  ...comparison,
  report,
});
