import { hex } from '../core/model/id.ts';
import { InputError } from '../core/model/input-error.ts';
import { shellQuote } from '../core/model/shell-quote.ts';
import { listed } from '../core/model/words.ts';
import { planAdd } from '../core/plan/goals/add.ts';
import { planRejoin } from '../core/plan/goals/rejoin.ts';
import { planRemove } from '../core/plan/goals/remove.ts';
import { planRepair } from '../core/plan/goals/repair.ts';
import { planReplace } from '../core/plan/goals/replace.ts';
import { planSetUrl } from '../core/plan/goals/set-url.ts';
import { refusal, whatChanged } from '../core/plan/plan.ts';
import type { Plan, Planned, PlanOptions } from '../core/plan/plan.ts';
import type { Situation } from '../core/situation/situation.ts';
import type { Estate } from '../observe/estate.ts';
import type { Observer } from '../observe/observer.ts';
import { study } from './change.ts';
import type { Goal } from './change.ts';

// What the command line and the library can both ask for, turned into goals.

export type MemberRequest =
  | { readonly kind: 'add'; readonly host: string }
  | { readonly kind: 'remove' | 'rejoin'; readonly member: string }
  | { readonly kind: 'replace'; readonly member: string; readonly host: string }
  | { readonly kind: 'set-url'; readonly member: string; readonly url?: string | undefined };

export interface Aim {
  readonly observer: Observer;
  /** Where it was already studied, to pick the cluster or to name the goal. */
  readonly now?: Situation | undefined;
  readonly goal: Omit<Goal, 'abandon'>;
}

type OptionsFor = (command: string) => PlanOptions;

export function onlyCluster({ observers }: Estate): Observer {
  const [only, ...more] = observers;
  if (only && more.length === 0) return only;
  throw new InputError(
    `there are several clusters: ${listed(observers.map(({ name }) => name))}`,
    'Say which with --cluster NAME.',
  );
}

export const repairGoal = (optionsFor: OptionsFor): Aim['goal'] => ({
  command: 'repair',
  resumesAny: true,
  plan: (now) => planRepair(now, optionsFor('repair')),
});

export async function aimAtMember(
  estate: Estate,
  request: MemberRequest,
  optionsFor: OptionsFor,
): Promise<Aim> {
  const observer = onlyCluster(estate);
  const aim = (
    words: readonly string[],
    plan: (now: Situation, options: PlanOptions) => Planned,
    now?: Situation,
  ): Aim => {
    const command = ['member', request.kind, ...words].map(shellQuote).join(' ');
    return { observer, now, goal: { command, plan: (at) => plan(at, optionsFor(command)) } };
  };
  switch (request.kind) {
    case 'remove':
      return aim([request.member], (now, how) => planRemove(now, request.member, how));
    case 'rejoin':
      return aim([request.member], (now, how) => planRejoin(now, request.member, how));
    case 'set-url': {
      const { member, url } = request;
      const words = url === undefined ? [member] : [member, url];
      return aim(words, (now, how) => planSetUrl(now, member, url, how));
    }
    case 'add': {
      const { name, now } = await withNewcomer(estate, observer, request.host);
      return aim([request.host], (at, how) => planAdd(at, name, how), now);
    }
    case 'replace': {
      const { member, host } = request;
      const { name, now } = await withNewcomer(estate, observer, host);
      return aim([member, host], (at, how) => planReplace(at, member, name, how), now);
    }
  }
}

/** A host that holds no member is in no member list, so it may have to be reached by its own name. */
async function withNewcomer(
  estate: Estate,
  observer: Observer,
  host: string,
): Promise<{ name: string; now: Situation }> {
  const now = await study(observer);
  const known = observer.posts.find(
    ({ identity }) => identity.name === host || identity.address === host,
  );
  if (known || !observer.scope.reach) return { name: known?.name ?? host, now };
  const name = await estate.include(observer, observer.scope.reach, host);
  return { name, now: await study(observer) };
}

/** A plan that was made earlier stands only while the cluster is as it was then. */
export function aimAtPlan(estate: Estate, plan: Plan): Aim {
  const ifStillValid = (now: Situation): Planned => {
    if (now.main && now.main.clusterId !== plan.clusterId) {
      return refusal(
        `the plan is for another cluster, ${hex(plan.clusterId)}, and this one is ${hex(now.main.clusterId)}`,
        'Check the target. A cluster that was recovered or restored has a new ID, and needs a new plan.',
      );
    }
    const change = whatChanged(plan, now);
    if (change === undefined) return { kind: 'plan', plan };
    return refusal(
      `the cluster has changed since the plan was made\n${change}`,
      `Make a new plan with \`quorate ${plan.command} --save-plan FILE\`.`,
    );
  };
  const observer =
    estate.observers.find(({ name }) => name === plan.cluster) ?? onlyCluster(estate);
  // A host that is to join is in no member list.
  const joiners = plan.steps.flatMap(({ step }) =>
    step.kind === 'add-learner' ? [step.host] : [],
  );
  observer.follow(
    plan.hosts.flatMap(({ name, address }) =>
      address && joiners.includes(name) && !observer.posts.some((post) => post.name === name)
        ? [{ name, address }]
        : [],
    ),
  );
  return { observer, goal: { command: plan.command, plan: ifStillValid } };
}
