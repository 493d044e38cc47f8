import { onlyCluster } from '../../apply/request.ts';
import { planRecover } from '../../core/plan/goals/recover.ts';
import type { Plan } from '../../core/plan/plan.ts';
import { choose } from '../../core/plan/recovery/choose.ts';
import { givesUp } from '../../core/plan/recovery/sides.ts';
import type { Situation } from '../../core/situation/situation.ts';
import { compareSides } from '../../observe/sides.ts';
import type { Keeping } from '../../observe/sides.ts';
import { makeChanges } from '../change.ts';
import type { Change } from '../change.ts';
import { commandWords, pastRebuilds, rebuildOptions } from '../recovery.ts';
import type { RecoveryOptions } from '../recovery.ts';
import { withEstate } from '../targets.ts';

export function recover(options: RecoveryOptions & { readonly keep?: string }): Promise<number> {
  const { keep } = options;
  const command = commandWords(
    ['recover', ...(keep === undefined ? [] : ['--keep', keep])],
    options,
  );
  const keeping = (now: Situation, plan: Plan | undefined): Keeping => {
    const choice = choose(now, keep);
    if (choice.kind !== 'chosen') return { kind: 'undecided' };
    const { history } = choice;
    const except = history.copies.filter(({ label }) => plan && givesUp(plan, label));
    return { kind: 'history', history, isNamed: keep !== undefined, except };
  };
  return withEstate(options, (estate) => {
    const observer = onlyCluster(estate);
    const change: Change = {
      observer,
      compare: (now, plan) => compareSides(now, observer, keeping(now, plan)),
      goal: {
        command,
        // With no choices of its own, it cannot contradict those that were approved.
        resumes: (plan) => command === 'recover' && plan.command.startsWith('recover '),
        supersedesLesser: true,
        async plan(now) {
          const past = await pastRebuilds(observer);
          return planRecover(now, { ...rebuildOptions(command, options, past), keep });
        },
      },
    };
    return makeChanges([change], options);
  });
}
