import { parseId } from '../../model/id.ts';
import { reachedHosts, unfinishedWork } from '../../model/observation.ts';
import { isRecovery, type Request } from '../../model/request.ts';
import { memberOn, reachedHost, type ClusterState } from '../../state/cluster-state.ts';
import { keeping, text } from '../../text/command.ts';
import { listed } from '../../text/words.ts';
import { hostNameFor } from '../find-member.ts';
import { namesNow } from '../operation/host-identity.ts';
import type { Refusal } from '../plan.ts';

/**
 * A cluster that was founded on a lost disk looks like the only one while the real data is out of
 * sight. `asked` is a request that is being planned; without it, the unfinished one counts.
 */
export function whyRealDataMayBeUnseen(
  cluster: ClusterState,
  asked?: Request,
): Refusal | undefined {
  const [copy] = cluster.main?.copies ?? [];
  if (!copy) return undefined;
  const request = asked ?? unfinishedWork(cluster.observation)[0]?.request;
  const keep = request?.kind === 'recover' && request.keep && hostNameFor(cluster, request.keep);
  if (request?.kind === 'restore' || cluster.main?.copies.some(({ label }) => label === keep))
    return undefined;
  const gone = (request && isRecovery(request) && request.gone) || [];
  const isGone = (name: string): boolean => {
    const member = memberOn(cluster, name)?.member;
    return gone.some(
      (word) =>
        hostNameFor(cluster, word) === name ||
        (member && (member.name === word || member.id === parseId(word))),
    );
  };

  const otherwise = text`If it is lost for good, and ${copy.label} holds the data that you want, run ${keeping(copy.label)}.`;

  const chosen = cluster.hasQuorum
    ? []
    : lastChoice(cluster, asked !== undefined).filter((name) => !isGone(name));
  if (chosen.length > 0 && chosen.every((name) => isUnseen(cluster, name)))
    return {
      kind: 'refused',
      reason: `the last recovery chose the data on ${listed(chosen)}, which cannot be seen now`,
      next: text`Bring that back first. ${otherwise}`,
    };

  // Only another disk would tell that a member alone has founded its cluster anew.
  const unmounted = reachedHosts(cluster.observation).find(
    ({ name }) => isUnseen(cluster, name) && !memberOn(cluster, name) && !isGone(name),
  );
  if (cluster.members.length !== 1 || !unmounted) return undefined;
  return {
    kind: 'refused',
    reason: `${unmounted.facts.volume?.path} is not mounted on ${unmounted.name}, and may hold the real data`,
    next: 'Mount it first, or leave that host out of the target.',
  };
}

function isUnseen(cluster: ClusterState, name: string): boolean {
  const host = reachedHost(cluster, name);
  return !host || host.facts.volume?.mounted === false;
}

/** An operation keeps to its own choice, so that counts only against a plan that would replace it. */
function lastChoice({ observation }: ClusterState, isNewPlan: boolean): string[] {
  const [open] = unfinishedWork(observation);
  if (open && !isNewPlan) return [];
  const last =
    open ??
    reachedHosts(observation)
      .flatMap(({ traces }) => traces?.operations ?? [])
      .toSorted((a, b) => a.startedAtMs - b.startedAtMs)
      .at(-1);
  if (!last?.chose) return [];
  const names = namesNow(last, observation.hosts);
  return last.chose.map((name) => names.get(name) ?? name);
}
