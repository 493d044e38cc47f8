import { expect, test } from 'vitest';
import { loadSimulator } from '../sim/bundle.js';

const SEEDS = 2000;

interface Mutant {
  bug: string;
  breaks: string;
  /** Where the search begins. A seed that has caught it before saves time, and no more. */
  from?: number;
  /** A module under src/, and the exports to put in place of its own, which are in `original`. */
  module: string;
  code: string;
}

const WITHOUT_A_GUARD: Mutant[] = [
  {
    bug: 'no quorum guard',
    from: 19,
    breaks: 'quorum',
    module: 'core/plan/guards/quorum.ts',
    code: 'export const shortfall = () => undefined',
  },
  {
    bug: 'no joining as a learner',
    from: 8,
    breaks: 'learner-first',
    module: 'cluster/apply/actions/cluster-call.ts',
    code: `export const callCluster = (clientOf, action) =>
      action.kind === 'add-learner' ? clientOf(action.via).add(action.peerUrls, false) : original.callCluster(clientOf, action)`,
  },
  {
    bug: 'no wait for a learner to catch up',
    from: 201,
    breaks: 'learner-first',
    module: 'core/plan/steps/membership/promote.ts',
    code: `export const promote = {
      ...original.promote,
      next(step, now) {
        const learner = now.members.find(({ member }) => member.learner)?.member;
        const via = now.leader?.copy;
        if (!learner || !via) return original.promote.next(step, now);
        return { kind: 'act', action: { kind: 'promote', via, id: learner.id } };
      },
    }`,
  },
  {
    bug: 'no stopping of blank members',
    from: 11,
    breaks: 'blank-first',
    module: 'core/plan/guards/blank.ts',
    code: 'export const blankHosts = () => []',
  },
  {
    bug: 'no majority of intact copies before a start',
    from: 44,
    breaks: 'intact-start',
    module: 'core/plan/guards/intact.ts',
    code: 'export const whyNotStart = () => undefined',
  },
  {
    bug: 'no handing over of leadership',
    from: 117,
    breaks: 'leader-first',
    module: 'core/plan/steps/cluster-calls.ts',
    code: 'export const handOver = () => undefined',
  },
  {
    bug: 'no restart of members on resuming',
    from: 10,
    breaks: 'convergence',
    module: 'core/plan/operation/precautions.ts',
    code: 'export const startsToResume = () => []',
  },
];

const IN_EACH_PART: Mutant[] = [
  {
    bug: 'observing: a read that fails is taken to have gone through',
    from: 7,
    breaks: 'diagnosis',
    module: 'cluster/clients/ask-member.ts',
    code: `export async function askMember(...question) {
      const answer = await original.askMember(...question);
      return { ...answer, serving: !answer.learner };
    }`,
  },
  {
    bug: 'diagnosing: a member that answers is called healthy',
    from: 7,
    breaks: 'diagnosis',
    module: 'core/state/members/condition.ts',
    code: `export const judge = (placement, context) =>
      placement.copy?.answer ? { condition: 'healthy', evidence: [] } : original.judge(placement, context)`,
  },
  {
    bug: 'locking: a lock that another run holds is passed over',
    breaks: 'one-run',
    module: 'cluster/apply/locks.ts',
    code: `export class Locks extends original.Locks {
      async take() {
        const trouble = await super.take();
        return trouble?.kind === 'taken' ? undefined : trouble;
      }
    }`,
  },
  {
    bug: 'resuming: the step that was under way is taken as done',
    from: 19,
    breaks: 'convergence',
    module: 'core/plan/operation/resume.ts',
    code: `export function rewound(operation, now) {
      const start = original.rewound(operation, now);
      return { ...start, next: Math.min(start.next + 1, start.plan.steps.length) };
    }`,
  },
  {
    bug: 'planning: `repair` leaves the snapshot out',
    from: 8,
    breaks: 'snapshot-first',
    module: 'core/plan/goals/repair.ts',
    code: 'export const planRepair = (now, options) => original.planRepair(now, { ...options, snapshot: false })',
  },
];

test.each([...WITHOUT_A_GUARD, ...IN_EACH_PART])('the simulator catches $bug', async (mutant) => {
  const { simulate } = await loadSimulator(mutant);
  const broken = new Set<string | undefined>();
  let seed = mutant.from ?? 0;
  while (seed < SEEDS && !broken.has(mutant.breaks))
    broken.add((await simulate(seed++)).violation?.rule);
  if (process.env.SIM_SEEDS)
    console.log(`${mutant.bug}: ${[...broken].join()} by seed ${seed - 1}`);
  expect([...broken]).toContain(mutant.breaks);
});
