import * as z from 'zod/mini';
import { hex } from '../../core/model/id.ts';
import { inOurNames } from '../../core/plan/operation/host-identity.ts';
import {
  refusal,
  refusalAfter,
  StoredPlan,
  type Plan,
  type Planned,
} from '../../core/plan/plan.ts';
import { describeStep } from '../../core/plan/steps/all.ts';
import { changeCommand, text } from '../../core/text/command.ts';
import { listed, unique } from '../../core/text/words.ts';
import type { ClusterChange } from '../course/change.ts';
import { recheck } from '../course/observe.ts';

export const PLAN_FILE = {
  kind: 'plan',
  version: 2,
  /** `summary` is for whoever reviews the file; only `plan` is run. */
  schema: z.object({ summary: z.array(z.string()), plan: StoredPlan }),
  madeBy: 'quorate COMMAND --save-plan FILE',
};

export const planFile = (plan: Plan): z.output<typeof PLAN_FILE.schema> => ({
  summary: plan.steps.map(({ step }) => describeStep(step)),
  plan,
});

/** A plan that was made earlier stands only while the cluster is as it was then. */
export async function ifStillValid(
  { observer, now }: ClusterChange,
  saved: Plan,
): Promise<Planned> {
  const plan = inOurNames(saved, now.observation.hosts);
  const ours = plan.basis.facts.flatMap((fact) => (fact.kind === 'history' ? fact.clusterId : []));
  const theirs = now.histories.map(({ clusterId }) => clusterId);
  if (theirs.length > 0 && !theirs.some((id) => ours.includes(id))) {
    return refusal(
      `the plan is for another cluster, ${hex(plan.clusterId)}, and this one is ${listed(unique(theirs).map(hex))}`,
      'Check the target. A cluster that was recovered or restored has a new ID, and needs a new plan.',
    );
  }
  const { change } = await recheck(observer, plan, now);
  if (!change) return { kind: 'plan', plan };
  const again = changeCommand(plan.request, '--save-plan', 'new-plan.json');
  return refusalAfter(change, text`Make a new plan with ${again}.`);
}
