import { statusOfAll, type ClusterStatus } from '../../commands/status.ts';
import { withSession } from '../../commands/target/scopes.ts';
import { targetWords } from '../../commands/target/target.ts';
import { hex } from '../../core/model/id.ts';
import { commandOf } from '../../core/model/request.ts';
import type { Operation } from '../../core/plan/operation/operation.ts';
import { describeStep, kindOf } from '../../core/plan/steps/all.ts';
import { changeCommand, commandLine, quorate, type TargetWords } from '../../core/text/command.ts';
import { count, listed } from '../../core/text/words.ts';
import { artifactJson, renderArtifacts, renderUnasked } from '../render/artifacts.ts';
import { isoTime, paragraphs, remark, timeOf } from '../render/facts.ts';
import { renderKept, renderPlan } from '../render/plan.ts';
import { command, paintFor, printJson, wrap, type Paint } from '../render/text.ts';
import { whileLooking, withPrompts, type Flags } from '../terminal.ts';

const RECENT = 10;

export async function statusCommand(flags: Flags): Promise<number> {
  const all = await whileLooking(withSession(withPrompts(flags), statusOfAll));
  const paint = paintFor(process.stdout);
  const target = (name: string): TargetWords =>
    targetWords(flags, all.length > 1 ? name : undefined);
  if (flags.json) printJson({ schemaVersion: 1, clusters: all.map(statusJson) });
  else console.log(all.map((one) => render(one, target(one.name), paint)).join('\n\n\n'));
  return 0;
}

function render(status: ClusterStatus, target: TargetWords, paint: Paint): string {
  const { history, leftovers, asked, unasked } = status;
  const unseen =
    'no host was looked at, and the lock, the journal and what was set aside are on the hosts. ' +
    'Add --ssh [USER@]HOST, or list them in quorate.yaml';
  if (status.isStatefulSet)
    return wrap(
      `${status.name} is a StatefulSet, for which quorate keeps no lock or journal. Run one change at a time, and run it again if it stops.`,
      '',
    );
  return paragraphs(
    paint('bold', wrap(verdict(status), '')),
    ...status.unfinished.map((operation) => renderUnfinished(operation, status, target, paint)),
    renderHistory(history, paint),
    renderArtifacts('Set aside or kept', leftovers, paint),
    leftovers.some(({ stays }) => !stays) && status.unfinished.length === 0
      ? `To free that space:\n${command(commandLine(quorate('prune'), target), '  ', paint)}`
      : '',
    renderUnasked(unasked, paint),
    asked.length + unasked.length === 0 ? remark('Note', unseen, paint) : '',
  );
}

function verdict({ name, lock, unfinished, asked, unread }: ClusterStatus): string {
  if (lock) return `${name} is locked (on ${lock.host}) by ${lock.holder}.`;
  if (unfinished.length > 0)
    return `${name} has an unfinished operation, and no run holds its lock.`;
  if (unread.length > 0)
    return `${name} may have an unfinished operation: the journal on ${listed(unread)} cannot be read.`;
  return asked.length === 0
    ? `Nothing is known of ${name}'s lock and journal.`
    : `${name} is not locked and has nothing unfinished, on the ${count(asked.length, 'host')} asked.`;
}

function renderUnfinished(
  { id, plan, next, by, startedAtMs, kept }: Operation,
  { lock, hand, nextId }: ClusterStatus,
  target: TargetWords,
  paint: Paint,
): string {
  const underWay = next < plan.steps.length ? ` Step ${next + 1} may have taken effect.` : '';
  return paragraphs(
    wrap(
      `"quorate ${commandOf(plan.request)}" was begun by ${by} at ${timeOf(startedAtMs)}.${underWay}`,
      '',
    ),
    renderPlan(plan, { next, hand, target }, paint),
    renderKept(kept).join('\n'),
    lock
      ? 'Let it finish, and change nothing meanwhile.'
      : id === nextId
        ? `To finish it, from any machine:\n${command(commandLine(changeCommand(plan.request), target), '  ', paint)}`
        : `It cannot go on yet. For what comes first:\n${command(commandLine(quorate('check'), target), '  ', paint)}`,
  );
}

function renderHistory(history: readonly Operation[], paint: Paint): string {
  if (history.length === 0) return '';
  const indent = ' '.repeat(35);
  const lines = history.slice(0, RECENT).flatMap(({ startedAtMs, state, plan, by, kept }) => [
    wrap(
      `quorate ${commandOf(plan.request)}, by ${by}`,
      indent,
      `  ${timeOf(startedAtMs)}  ${state}`.padEnd(indent.length),
    ),
    // These are on no host, and so in no other list.
    ...kept.flatMap(({ host, path }) => (host ? [] : [wrap(`snapshot in ${path}`, indent)])),
  ]);
  const part = history.length > RECENT ? ` (the last ${RECENT} of ${history.length})` : '';
  return [paint('bold', `History${part}`), ...lines].join('\n');
}

function statusJson(status: ClusterStatus): object {
  const { name, lock, asked, unasked, hand } = status;
  const outline = ({ id, plan, by, startedAtMs, state, kept }: Operation): object => ({
    id,
    command: commandOf(plan.request),
    clusterId: hex(plan.clusterId),
    by,
    startedAt: isoTime(startedAtMs),
    state,
    kept,
  });
  return {
    name,
    lock: lock ?? null,
    unfinished: status.unfinished.map((operation) => ({
      ...outline(operation),
      steps: operation.plan.steps.map(({ step }, at) => ({
        text: describeStep(step),
        done: at < operation.next,
        byHand: at < operation.next ? undefined : kindOf(step).byHand(step, hand),
      })),
    })),
    history: status.history.map(outline),
    leftovers: status.leftovers.map(artifactJson),
    asked,
    unasked,
  };
}
