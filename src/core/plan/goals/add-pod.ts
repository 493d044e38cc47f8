import { InputError } from '../../model/input-error.ts';
import type { StatefulSet } from '../../model/statefulset.ts';
import { sameEndpoints, shareEndpoint } from '../../model/url.ts';
import { labelOf } from '../../state/cluster-state.ts';
import { CHECK, text } from '../../text/command.ts';
import { listed } from '../../text/words.ts';
import type { PlanBuilder } from '../builder.ts';
import { finishPlan } from '../moves/finish.ts';
import { takeSnapshot } from '../moves/snapshot.ts';
import { refusal, type Planned } from '../plan.ts';

/** The kubelet keeps starting the pod, so registering its member is all that is left to do. */
export function planAddPod(builder: PlanBuilder, set: StatefulSet, name: string): Planned {
  const { cluster } = builder;
  const pod = [...set.pods, ...(set.coming ?? [])].find((one) => one.name === name);
  if (!pod)
    throw new InputError(
      `statefulset/${set.name} has no pod ${JSON.stringify(name)}`,
      `It has ${listed(set.pods.map((one) => one.name))}. For another, scale it up first.`,
    );
  const check = text`${CHECK} prints the steps that join it.`;
  const present = cluster.members.find(({ member }) =>
    shareEndpoint(member.peerUrls, pod.peerUrls),
  );
  if (present?.condition === 'healthy' && !present.member.learner)
    return { kind: 'nothing', reason: `${name} already holds a healthy member.` };
  if (present && !present.member.learner)
    return refusal(`${name} is already registered, as ${labelOf(present)}`, check);
  const { peerUrls, joinsWith } = pod;
  const others = cluster.members.filter((state) => state !== present);
  const all = [...others.flatMap(({ member }) => member.peerUrls), ...peerUrls];
  if (peerUrls.length === 0 || !joinsWith || !sameEndpoints(joinsWith, all))
    return refusal(
      `${name} cannot join as it is set up: that takes initial-cluster-state existing, and an initial-cluster of exactly the members and itself`,
      check,
    );
  if (!others.every(({ up, member }) => up && !member.learner))
    return refusal(
      'etcd adds no member while another is down or joining',
      text`Fix that first; ${CHECK} says how.`,
    );

  takeSnapshot(builder);
  const member = present?.member ?? { id: 0n, name, peerUrls, clientUrls: [], learner: true };
  if (!present)
    builder.add({ kind: 'add-learner', host: name, peerUrls }, (roster) => [
      ...roster,
      { member, host: name, voter: false, up: false },
    ]);
  builder.add({ kind: 'promote', name, peerUrls }, (roster) =>
    roster.map((one) => (one.member === member ? { ...one, voter: true, up: true } : one)),
  );
  return finishPlan(builder);
}
