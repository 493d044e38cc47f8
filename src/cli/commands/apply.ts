import { hex } from '../../core/model/id.ts';
import { refusal, whatChanged } from '../../core/plan/plan.ts';
import type { Planned } from '../../core/plan/plan.ts';
import type { Situation } from '../../core/situation/situation.ts';
import { makeChanges, onlyCluster, PLAN_FILE } from '../change.ts';
import type { ChangeOptions } from '../options.ts';
import { readStored } from '../stored.ts';
import { withEstate } from '../targets.ts';

export async function apply(path: string, options: ChangeOptions): Promise<number> {
  const { plan } = await readStored(path, PLAN_FILE);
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
  return withEstate(options, async (estate) => {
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
    return makeChanges(
      [{ observer, goal: { command: plan.command, plan: ifStillValid } }],
      options,
    );
  });
}
