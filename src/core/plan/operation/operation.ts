import * as z from 'zod/mini';
import { hex } from '../../model/id.ts';
import type { JournalNote } from '../../model/journal.ts';
import { commandOf } from '../../model/request.ts';
import { byName } from '../../text/natural-order.ts';
import { StoredPlan, type Plan } from '../plan.ts';
import { describeStep, kindOf } from '../steps/all.ts';
import { choiceOf } from './outline.ts';

/** Something that an operation left behind on purpose. No host means the operator's machine. */
export const Artifact = z.object({
  kind: z.enum(['snapshot', 'data', 'config']),
  host: z.optional(z.string()),
  path: z.string(),
  sha256: z.optional(z.string()),
});
export type Artifact = z.infer<typeof Artifact>;

/** An approved plan and how far it has come: one journal entry, the same on every host. */
export const Operation = z.object({
  version: z.literal([1, 2]),
  /** Sorts by time, and goes into the names of files. */
  id: z.string().check(z.regex(/^[\w-]{1,64}$/)),
  by: z.string(),
  startedAtMs: z.number(),
  state: z.enum(['running', 'done', 'abandoned']),
  /** The step that is under way: all before it are done, and it may have taken effect. */
  next: z.number(),
  /** The first step after which giving up leaves work half done. */
  pointOfNoReturn: z.number(),
  kept: z.array(Artifact),
  plan: StoredPlan,
});
export type Operation = z.infer<typeof Operation>;

export function begin(plan: Plan, origin: Pick<Operation, 'id' | 'by' | 'startedAtMs'>): Operation {
  // A rebuild has only stopped things until it moves data, and `repair` can start those; but not
  // a member whose data ended with its process.
  const isFromLive = plan.steps.some(({ step }) => step.kind === 'snapshot' && step.restores);
  const first = plan.steps.findIndex(({ step }) =>
    plan.recovery?.successor === undefined
      ? kindOf(step).commits
      : step.kind === 'put-back' || step.kind === (isFromLive ? 'fence' : 'swap'),
  );
  const pointOfNoReturn = first < 0 ? plan.steps.length : first;
  return { version: 2, ...origin, state: 'running', next: 0, pointOfNoReturn, kept: [], plan };
}

/**
 * Whether the run has to stop if that host does not take this entry. A full disk must not keep its
 * own member from being removed, but nothing may be started on it.
 */
export function mustBeRecordedOn(
  { state, next, pointOfNoReturn, plan }: Operation,
  host: string,
): boolean {
  // A host that missed a rebuild's snapshot or its swap could later have it restored again.
  const isDecisive =
    next === 0 ||
    (next === pointOfNoReturn && plan.recovery !== undefined) ||
    plan.steps[next]?.step.kind === 'swap';
  const starts = plan.steps.some(
    ({ step }) => (step.kind === 'start' || step.kind === 'launch') && step.host === host,
  );
  return state === 'running' && isDecisive && starts;
}

/** Of the hosts' entries for each operation, the one that knows most; oldest operation first. */
export function furthest(entries: readonly Operation[]): Operation[] {
  const progress = ({ state, next }: Operation): number =>
    state === 'running' ? next : 1e6 + next;
  // An ID has the time only to the second.
  const ordered = entries.toSorted(
    (a, b) => a.startedAtMs - b.startedAtMs || byName(a.id, b.id) || progress(a) - progress(b),
  );
  return [...new Map(ordered.map((entry) => [entry.id, entry])).values()];
}

/** Whether the last word of `harden`, among these operations, was the operator's --no-strict. */
export function choseFullList(history: readonly Operation[]): boolean {
  const last = history
    .flatMap(({ state, plan }) => (state === 'done' ? [plan.request] : []))
    .findLast(({ kind }) => kind === 'harden' || kind === 'undo-harden');
  return last?.kind === 'harden' && !last.strict && !last.byDefault;
}

/** `host` is the plan's name for the host that holds the entry. */
export function noteOf(operation: Operation, host: string | undefined): JournalNote {
  const { id, next, plan } = operation;
  const step = plan.steps[next]?.step;
  return {
    id,
    request: plan.request,
    command: commandOf(plan.request),
    step: step ? `step ${next + 1} of ${plan.steps.length}, ${describeStep(step)}` : 'its end',
    later: plan.steps.slice(next + 1).map((one) => describeStep(one.step)),
    joins: plan.steps.some(
      ({ step: one }) => (one.kind === 'add-learner' || one.kind === 'launch') && one.host === host,
    ),
    hosts: plan.hosts.map(({ name, address }) => ({ name, address })),
    removes: plan.steps.flatMap(({ step: one }) => (one.kind === 'remove' ? hex(one.id) : [])),
    ...choiceOf(operation),
    ...rebuildOf(operation),
  };
}

function rebuildOf({ plan, next }: Operation): Pick<JournalNote, 'rebuild'> {
  const at = plan.steps.findIndex(({ step }) => step.kind === 'swap');
  const swap = plan.steps[at]?.step;
  if (swap?.kind !== 'swap') return {};
  const hosts = swap.founders.map(({ host }) => host);
  return { rebuild: { clusterId: swap.clusterId, hosts, isSwapped: next > at } };
}

/** How the name of a snapshot ends that was rolled forward. Each resumed run makes it anew. */
export const ROLLED = '-rolled.db';
