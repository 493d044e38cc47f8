import { labelOf, memberOn } from '../../state/cluster-state.ts';
import { CHECK, text } from '../../text/command.ts';
import type { PlanBuilder } from '../builder.ts';
import { findHost } from '../find-member.ts';
import { finishPlan } from '../moves/finish.ts';
import { clearAndJoin, whyHostCannotJoin } from '../moves/join.ts';
import { registerMoved } from '../moves/set-url.ts';
import { takeSnapshot } from '../moves/snapshot.ts';
import { stopBlanks } from '../moves/supervise.ts';
import { refusal, type Planned } from '../plan.ts';

export function planAdd(builder: PlanBuilder, name: string): Planned {
  const { cluster } = builder;
  const host = findHost(cluster, name);
  const present = memberOn(cluster, name);
  if (present?.condition === 'healthy' && !present.member.learner) {
    return { kind: 'nothing', reason: `${name} already holds a healthy member.` };
  }
  if (present) {
    return refusal(
      `${name} is already registered, as ${labelOf(present)}`,
      text`Run ${CHECK} to see what is wrong with that member, and how to fix it.`,
    );
  }
  const unfit = whyHostCannotJoin(builder, host);
  if (unfit) return unfit;
  takeSnapshot(builder);
  stopBlanks(builder);
  registerMoved(builder);
  clearAndJoin(builder, [host]);
  return finishPlan(builder);
}
