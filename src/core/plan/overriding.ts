import { holdersOf } from '../history/describe.ts';
import { hex } from '../model/id.ts';
import { fail, refuse, wait } from './step-kind.ts';
import type { Verdict } from './step-kind.ts';
import type { Situation } from '../situation/situation.ts';
import type { Plan } from './plan.ts';
import type { Step } from './steps/all.ts';

/** What stops any step of any plan. */
export function overriding(
  plan: Plan,
  _step: Step,
  { main, histories }: Situation,
): Verdict | undefined {
  if (histories.length > 1) {
    return refuse(`there is now more than one history: ${histories.map(holdersOf).join('; ')}`);
  }
  if (!main) return wait('no copy of the cluster can be seen');
  if (main.clusterId === plan.clusterId) return undefined;
  return fail(`this is cluster ${hex(main.clusterId)}, and the plan is for ${hex(plan.clusterId)}`);
}
