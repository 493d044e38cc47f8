import { planRepair } from '../../core/plan/goals/repair.ts';
import { makeChanges, planOptions } from '../change.ts';
import type { Change } from '../change.ts';
import type { ChangeOptions } from '../options.ts';
import { withEstate } from '../targets.ts';

export function repair(options: ChangeOptions): Promise<number> {
  const goal: Change['goal'] = {
    command: 'repair',
    resumesAny: true,
    plan: (now) => planRepair(now, planOptions('repair', options)),
  };
  return withEstate(options, ({ observers }) =>
    makeChanges(
      observers.map((observer) => ({ observer, goal })),
      options,
    ),
  );
}
