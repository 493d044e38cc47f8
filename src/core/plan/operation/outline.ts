import * as z from 'zod/mini';
import { Id } from '../../model/member.ts';
import { LogEnd, type PastOperation } from '../../model/past.ts';

/** As much of a journal entry, of any version, as tells of its cluster. */
export const Outline = z.object({
  id: z.string(),
  startedAtMs: z.number(),
  state: z.string(),
  next: z.optional(z.number()),
  plan: z.object({
    clusterId: Id,
    hosts: z.array(
      z.object({
        name: z.string(),
        address: z.optional(z.string()),
        dataDir: z.optional(z.string()),
        managed: z.optional(z.string()),
      }),
    ),
    basis: z.catch(
      z.optional(z.object({ facts: z.array(z.object({ kind: z.string() })) })),
      undefined,
    ),
    steps: z.array(
      z.object({ step: z.object({ kind: z.string(), host: z.optional(z.string()) }) }),
    ),
    recovery: z.optional(
      z.object({
        keeps: z.optional(z.array(z.string())),
        successor: z.optional(Id),
        keptTo: z.optional(LogEnd),
      }),
    ),
  }),
});
export type Outline = z.infer<typeof Outline>;

/** It has yet to give up a copy, which only the command that was approved for that may do. */
export function hasYetToDiscard({ plan, next }: Pick<Outline, 'plan' | 'next'>): boolean {
  return plan.steps.slice(next).some(({ step }) => step.kind === 'discard' || step.kind === 'swap');
}

/** The hosts that a recovery chose in a split, for as long as another side still has its data. */
export function choiceOf(entry: Outline): { chose?: string[] } {
  const { basis, recovery } = entry.plan;
  // Version 1 has its basis in words, so that may have been a split.
  const wasSplit = !basis || basis.facts.filter(({ kind }) => kind === 'history').length > 1;
  const isOpen = entry.state !== 'done' && wasSplit && hasYetToDiscard(entry);
  return isOpen && recovery?.keeps?.length ? { chose: recovery.keeps } : {};
}

export function pastOperationOf(entry: Outline, writtenAtMs: number): PastOperation {
  const { id, startedAtMs, state, plan } = entry;
  const steps = plan.steps.map(({ step }) => step);
  const successor = plan.recovery?.successor;
  const inPlace = plan.recovery ? 'recovery' : 'change';
  const isHandedOver = steps.some(({ kind }) => kind === 'publish');
  return {
    id,
    startedAtMs,
    writtenAtMs,
    done: state === 'done',
    clusterId: successor ?? plan.clusterId,
    kind: isHandedOver ? 'hand-over' : successor === undefined ? inPlace : 'rebuild',
    hosts: plan.hosts.map(({ name, address }) => ({ name, address })),
    joined: steps.flatMap((step) => (step.kind === 'add-learner' ? (step.host ?? []) : [])),
    ...choiceOf(entry),
    ...(plan.recovery?.keptTo && { keptTo: plan.recovery.keptTo }),
  };
}
