// A pod has no host to work on, so what would take one is given as kubectl's commands.
import type { Case } from '../../findings/rule.ts';
import { ownPeerUrls } from '../../history/copy.ts';
import { holdersOf } from '../../history/describe.ts';
import { podHosts, settingsOf } from '../../model/observation.ts';
import { isOn } from '../../model/settings.ts';
import { ordinalOf, type SetPod, type StatefulSet } from '../../model/statefulset.ts';
import { shareEndpoint } from '../../model/url.ts';
import {
  membersIn,
  podOf,
  quorumOf,
  type ClusterState,
  type MemberState,
} from '../../state/cluster-state.ts';
import { podsLackingMember, scaledAway, setPodOf } from '../../state/statefulset.ts';
import {
  requestIn,
  SAVE_HERE,
  steps,
  text,
  type Command,
  type Instruction,
} from '../../text/command.ts';
import { listed } from '../../text/words.ts';
import { joinRemedy, type Joiner } from './join.ts';
import {
  holdUpdates,
  isAllOnClaims,
  kubectl,
  objectOf,
  resumeUpdates,
  setExisting,
  setStrictList,
} from './kubectl.ts';

/** Undefined where the rule's own remedy holds. */
export function inStatefulSet(
  found: Case,
  set: StatefulSet,
  cluster: ClusterState,
): Instruction | undefined {
  const own = remedyFor(found, set, cluster);
  if (set.controller === undefined) return own;
  const request = requestIn(found.remedy);
  if (
    own
      ? ['member-down', 'cannot-start'].includes(found.code)
      : !request || request.kind === 'defrag'
  )
    return own;
  return {
    summary: `An operator manages the members, and would undo a change to the StatefulSet. See what it says, and change ${set.controller}.`,
    command: kubectl(set, 'describe', set.controller),
  };
}

function remedyFor(
  { code, member, host, remedy }: Case,
  set: StatefulSet,
  cluster: ClusterState,
): Instruction | undefined {
  const pod = member ? setPodOf(set, member) : set.pods.find(({ name }) => name === host);
  switch (code) {
    case 'split-brain':
      return endSplit(set, cluster);
    case 'no-quorum':
      return scaleBack(set, cluster) ?? withoutQuorum(cluster);
    case 'member-orphaned':
      return cluster.hasQuorum
        ? {
            command: remedy.command,
            summary: hasKeptClaims(set, cluster.members)
              ? text`If the scale-down was meant, remove it. If not: ${scaleTo(set, cluster.members)}`
              : 'Remove it, even if you scale up again: its pod may come back empty.',
          }
        : undefined;
    case 'member-down':
    case 'cannot-start':
      return forSilent(member, pod, set);
    case 'unsafe-bootstrap':
    case 'amnesia-possible':
      return harden(set, cluster);
    case 'volume-missing':
      return (
        pod &&
        join('Put the volume back if you can. Only if it is gone for good, rejoin.', set, cluster, [
          { pod, old: member },
        ])
      );
    case 'member-data-lost':
    case 'member-data-corrupt':
      return join('Rejoin under a new ID.', set, cluster);
    case 'member-unstarted':
      return pod && join('Wait if a join is in progress. If none is, join it anew.', set, cluster);
    case 'member-missing':
      if (!pod?.hasStarted) return forSilent(undefined, pod, set);
      return join('If it is not joining just now, join it.', set, cluster);
    default:
      return undefined;
  }
}

/** All at once, since the steps end with a rolling update, which takes every pod to be well. */
export function joinersOf(
  set: StatefulSet,
  cluster: ClusterState,
  more: readonly Joiner[] = [],
): Joiner[] {
  const all = [
    ...membersIn(cluster, 'data-lost', 'data-corrupt', 'unstarted').flatMap((old) => {
      const pod = setPodOf(set, old);
      return pod ? { pod, old } : [];
    }),
    ...podsLackingMember(cluster)
      .filter(({ hasStarted }) => hasStarted)
      .map((pod) => ({ pod, old: undefined })),
    ...more,
  ];
  return set.pods.flatMap((pod) => all.find((one) => one.pod === pod) ?? []);
}

const UNFORCE = 'Take force-new-cluster out of the pods first.';

/** Each pod that the steps restart would then evict the others. */
const forcesNewCluster = ({ observation }: ClusterState): boolean =>
  podHosts(observation).some((host) => isOn(settingsOf(host)?.['force-new-cluster']));

/** Why the steps would not end well now. */
export function whyNotJoin(joiners: readonly Joiner[], cluster: ClusterState): string | undefined {
  const { hasQuorum, members } = cluster;
  if (forcesNewCluster(cluster)) return UNFORCE;
  if (!hasQuorum) return 'Get a quorum back first.';
  const staying = members.filter((state) => !joiners.some(({ old }) => old === state));
  if (staying.length === 0) return 'No other member could take it in again.';
  return staying.every(({ up, member }) => up && !member.learner)
    ? undefined
    : 'Fix the other members first.';
}

function join(
  lead: string,
  set: StatefulSet,
  cluster: ClusterState,
  more: readonly Joiner[] = [],
): Instruction {
  if (cluster.histories.length > 1) return { summary: 'End the split first.' };
  const joiners = joinersOf(set, cluster, more);
  const why = whyNotJoin(joiners, cluster);
  return why
    ? { summary: `${why} Then check again, for the steps.` }
    : joinRemedy(lead, joiners, set, cluster);
}

/** No disk is read, so nothing proves which side is real, and the operator has to say. */
function endSplit(set: StatefulSet, cluster: ClusterState): Instruction {
  const [main, ...others] = cluster.histories;
  const rivals = others.flatMap(({ copies }) => copies);
  const joiners = joinersOf(
    set,
    cluster,
    cluster.members.flatMap((old) => {
      const pod = setPodOf(set, old);
      return pod && old.condition === 'rival' ? { pod, old } : [];
    }),
  );
  const isEachAPod = rivals.every((copy) =>
    joiners.some(({ pod }) => shareEndpoint(pod.peerUrls, ownPeerUrls(copy))),
  );
  const isClear =
    main !== undefined && others.every(({ members }) => members.length < main.members.length);
  if (main && isClear && isEachAPod && !whyNotJoin(joiners, cluster)) {
    const names = listed(joiners.map(({ pod }) => pod.name));
    const lead = `Only if ${holdersOf(main)} hold the real data: rejoin ${names}. What clients wrote there leaves the cluster.`;
    return joinRemedy(lead, joiners, set, cluster);
  }
  return {
    summary:
      'Restart nothing until one side is chosen: compare their keys with etcdctl in each pod. If the pods ' +
      'that founded their own clusters came with a scale-up, scale back down.',
  };
}

function scaleTo(set: StatefulSet, members: readonly MemberState[]): Command {
  const ordinals = members.map(({ member }) => ordinalOf(set, scaledAway(set, member) ?? '') ?? 0);
  return kubectl(
    set,
    'scale',
    objectOf(set),
    `--replicas=${Math.max(...ordinals) + 1 - set.firstOrdinal}`,
  );
}

/** A pod that was scaled away and has no claim would come back empty, under its old ID. */
const hasKeptClaims = (set: StatefulSet, members: readonly MemberState[]): boolean =>
  members
    .flatMap(({ member }) => scaledAway(set, member) ?? [])
    .every((pod) => set.keptClaims?.includes(pod));

function scaleBack(set: StatefulSet, { members, tally }: ClusterState): Instruction | undefined {
  const voters = members.filter(({ member }) => !member.learner);
  const away = voters.filter(({ member }) => scaledAway(set, member) !== undefined);
  const waiting = voters.filter(({ condition }) => condition === 'waiting');
  if (
    away.length === 0 ||
    !hasKeptClaims(set, away) ||
    waiting.length + away.length < quorumOf(tally.voters)
  )
    return undefined;
  return {
    summary:
      'The scale-down took the quorum, and the claims are still there. Scale back up. To shrink it, remove each member before its pod.',
    command: scaleTo(set, away),
  };
}

const withoutQuorum = ({ members }: ClusterState): Instruction => ({
  summary: text`Bring back the pods whose volumes still hold data, and delete no claim. If those are no majority, restore a backup into a new StatefulSet.${
    members.some(({ copy }) => copy?.answer)
      ? text` First save what is left, before any pod restarts: ${SAVE_HERE}`
      : ''
  }`,
});

function forSilent(
  state: MemberState | undefined,
  pod: SetPod | undefined,
  set: StatefulSet,
): Instruction | undefined {
  if (pod?.running && state && !podOf(state)?.trouble?.length)
    return {
      summary: 'Read its log.',
      command: kubectl(set, 'logs', pod.name, '-c', set.container, '--tail=50'),
    };
  if (pod)
    return {
      summary: 'Fix what the evidence names, and keep its volume.',
      command: kubectl(set, 'describe', 'pod', pod.name),
    };
  if (state && scaledAway(set, state.member) && hasKeptClaims(set, [state]))
    return { summary: text`Its pod was scaled away. To bring it back: ${scaleTo(set, [state])}` };
  return state?.host || !state || set.pods.length < set.replicas
    ? { summary: 'See why it has no pod.', command: kubectl(set, 'describe', objectOf(set)) }
    : undefined;
}

function harden(set: StatefulSet, cluster: ClusterState): Instruction {
  if (forcesNewCluster(cluster)) return { summary: UNFORCE };
  const { members } = cluster;
  const isWell =
    members.length === set.replicas && members.every(({ condition }) => condition === 'healthy');
  if (!isWell) return { summary: 'Once every pod is a healthy member, check again for the steps.' };
  const helm = set.helmRelease === undefined ? '' : `, in the Helm release ${set.helmRelease} too`;
  const summary = `Set the state to existing and list only the first pod${helm}, so that an empty one never starts.`;
  if (!isAllOnClaims(set))
    return {
      summary: `${summary} That replaces the pods, and their data is not seen to be on claims: first make sure that it outlives them.`,
    };
  const edits = [
    ...(set.initialClusterState.value === 'existing' ? [] : [setExisting(set)]),
    setStrictList(set),
  ];
  if (!edits.every((edit) => edit !== undefined)) return { summary };
  const effect = set.rollingUpdate
    ? `The pods restart one at a time${members.length < 3 ? ', which takes a short outage' : ''}.`
    : 'Each pod gets that when it is next replaced.';
  return {
    summary: `${summary} ${effect}`,
    command: steps([...holdUpdates(set), ...edits, ...resumeUpdates(set)]),
  };
}
