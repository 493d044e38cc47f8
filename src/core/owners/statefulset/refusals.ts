import type { Request } from '../../model/request.ts';
import { findMember, matchMember } from '../../plan/find-member.ts';
import { refusal, type Refusal } from '../../plan/plan.ts';
import { labelOf, quorumOf, type ClusterState } from '../../state/cluster-state.ts';
import { setPodOf } from '../../state/statefulset.ts';
import { CHECK, REPAIR, text } from '../../text/command.ts';
import { joinRemedy } from './join.ts';
import { joinersOf, whyNotJoin } from './remedies.ts';

/** What takes a pod stopped or edited, or would race its entry script. An operator is an Owner. */
export function refusedInStatefulSet(request: Request, cluster: ClusterState): Refusal | undefined {
  const set = cluster.observation.statefulSet;
  if (!set || set.controller !== undefined) return undefined;
  const script = {
    etcd: undefined,
    bitnami: "Bitnami's entry script",
    script: "the pods' entry script",
  }[set.entry];
  const check = text`${CHECK} gives each fault's remedy as kubectl's commands.`;
  switch (request.kind) {
    case 'rejoin': {
      const old = findMember(cluster, request.member);
      const pod = setPodOf(set, old);
      if (!pod) return refusal(`${labelOf(old)} has no pod`, check);
      const reason = 'a rejoin takes a new volume and a new pod, and quorate changes neither';
      const joiners = joinersOf(set, cluster, [{ pod, old }]);
      const why = cluster.histories.length > 1 ? check : whyNotJoin(joiners, cluster);
      if (why) return refusal(reason, why);
      if (script && old.up && cluster.tally.up - 1 < quorumOf(cluster.tally.voters))
        return refusal(
          `without ${labelOf(old)} there is no quorum, and ${script} takes one to add it again`,
          'Scale the StatefulSet up first.',
        );
      // The script would add a running member again as soon as it was removed.
      const leaving =
        script && old.up
          ? joiners.map((one) => (one.old === old ? { pod, old: undefined } : one))
          : joiners;
      const { summary, command } = joinRemedy('Do it with kubectl.', leaving, set, cluster);
      return { ...refusal(reason, summary), command };
    }
    case 'remove': {
      const state = matchMember(cluster, request.member);
      if (!script || !state?.up || !setPodOf(set, state)) return undefined;
      return refusal(
        `${script} would add ${labelOf(state)} again, and may erase its data`,
        text`Scale the StatefulSet down first. Then ${REPAIR} removes what is left behind.`,
      );
    }
    case 'add':
    case 'set-url':
      return script
        ? refusal(`${script} registers each pod's member, and would race this`, check)
        : undefined;
    case 'replace':
    case 'harden':
    case 'undo-harden':
      return refusal('quorate does not edit a StatefulSet', check);
    case 'recover':
    case 'restore':
      return refusal(
        "that rewrites the members' disks, and quorate cannot reach a pod's volume",
        check,
      );
    default:
      return undefined;
  }
}
