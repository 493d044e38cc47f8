// The steps by which pods get a new member each, on an empty volume.
import { hex } from '../../model/id.ts';
import type { Member } from '../../model/member.ts';
import { initialCluster } from '../../model/settings.ts';
import type { SetPod, StatefulSet } from '../../model/statefulset.ts';
import type { ClusterState, MemberState } from '../../state/cluster-state.ts';
import {
  changeCommand,
  joined,
  steps,
  text,
  type Command,
  type Instruction,
} from '../../text/command.ts';
import { listed } from '../../text/words.ts';
import {
  deletePod,
  holdUpdates,
  isAllOnClaims,
  kubectl,
  objectOf,
  renewVolume,
  resumeUpdates,
  setExisting,
  setList,
  setStrictList,
} from './kubectl.ts';

/** A pod that needs a new member, with the one that is registered for it now. */
export interface Joiner {
  readonly pod: SetPod;
  readonly old: MemberState | undefined;
}

type Steps = readonly (Command | undefined)[];

const BY_HAND =
  'Remove its old member, if it has one. Set initial-cluster-state to existing and ' +
  'initial-cluster to the members and this pod. Start it on an empty volume';

/** `lead` says what the steps are for. */
export function joinRemedy(
  lead: string,
  joiners: readonly Joiner[],
  set: StatefulSet,
  cluster: ClusterState,
): Instruction {
  if (set.entry === 'script')
    return {
      summary: `${lead} Its entry script may add and remove members, so read that first. It usually takes the old member removed, and the pod started on an empty volume.`,
    };
  const all =
    set.entry === 'bitnami' ? byBitnami(joiners, set, cluster) : byQuorate(joiners, set, cluster);
  const commands = all.filter((step) => step !== undefined);
  const names = listed(joiners.map(({ pod }) => pod.name));
  if (commands.length < all.length)
    return {
      summary: text`${lead} No exact steps fit, since ${whyNoSteps(joiners, set)}. For ${names}: ${BY_HAND}, and run ${joined(
        joiners.map(({ pod }) => changeCommand({ kind: 'add', host: pod.name })),
        ' and ',
      )}.`,
    };
  const edits = commands.some(
    (step) =>
      step.kind === 'other' && step.words.some((word) => word === 'env' || word === '--type=json'),
  );
  const notes = [
    lead,
    set.entry === 'bitnami' && "Bitnami's entry script adds the member itself.",
    joiners.some(({ pod }) => pod.volume.kind === 'claim' && pod.volume.phase === 'Bound') &&
      'The old volume is kept.',
    edits && resumeUpdates(set).length > 0 && 'At the end the pods restart, one at a time.',
    edits &&
      set.rollingUpdate &&
      !isAllOnClaims(set) &&
      'Updates stay on OnDelete, since a pod that is replaced may lose its data.',
    edits &&
      set.helmRelease !== undefined &&
      `Make the same edit in the Helm release ${set.helmRelease}.`,
  ];
  return { summary: notes.filter(Boolean).join(' '), command: steps(commands) };
}

function whyNoSteps(joiners: readonly Joiner[], set: StatefulSet): string {
  if (joiners.some(({ pod }) => !renewVolume(set, pod)))
    return 'its data is not seen to be on a claim that the StatefulSet would make again';
  return joiners.some(({ pod }) => pod.peerUrls.length === 0 || pod.memberName === undefined)
    ? 'its settings do not settle its name and peer URL'
    : 'those settings are in a script or a config file';
}

const removals = (joiners: readonly Joiner[]): Command[] =>
  joiners.flatMap(({ old }) =>
    old ? changeCommand({ kind: 'remove', member: hex(old.member.id) }) : [],
  );

const renewal = (set: StatefulSet, pod: SetPod): Steps => renewVolume(set, pod) ?? [undefined];

const whileHeld = (set: StatefulSet, edits: boolean, inner: Steps): Steps =>
  edits ? [...holdUpdates(set), ...inner, ...resumeUpdates(set)] : inner;

/** Older scripts join only under `existing`, and only once the old member is gone. */
function byBitnami(
  joiners: readonly Joiner[],
  set: StatefulSet,
  { histories }: ClusterState,
): Steps {
  const edits = set.initialClusterState.value === 'new';
  const ready = `--for=jsonpath={.status.readyReplicas}=${set.replicas}`;
  return [
    ...(histories.length > 1 ? [] : removals(joiners)),
    ...whileHeld(set, edits, [
      ...(edits ? [setExisting(set)] : []),
      ...joiners.flatMap(({ pod }) => renewal(set, pod)),
      kubectl(set, 'wait', objectOf(set), ready, '--timeout=10m'),
    ]),
  ];
}

/**
 * No pod is ever empty, under `existing` and a full list, while its old member is registered: it
 * would vote under that ID with no memory. Each is added last, since it cannot start until then.
 */
function byQuorate(joiners: readonly Joiner[], set: StatefulSet, cluster: ClusterState): Steps {
  if (joiners.some(({ pod }) => pod.peerUrls.length === 0 || pod.memberName === undefined))
    return [undefined];
  const members = cluster.members
    .filter((state) => !joiners.some(({ old }) => old === state))
    .map(({ member }) => member);
  const listAt = (at: number): string =>
    initialCluster([...members, ...joiners.slice(0, at + 1).map(newcomer)]);
  const isListed = (list: string): boolean =>
    joiners.length === 1 &&
    set.initialCluster.value?.split(',').filter(Boolean).toSorted().join() === list;
  const state = set.initialClusterState.value === 'existing' ? [] : [setExisting(set)];
  const add = ({ name }: SetPod): Command => changeCommand({ kind: 'add', host: name });

  // While a rival runs nothing can be removed, so it first gets a list that it cannot start with.
  if (cluster.histories.length > 1)
    return whileHeld(set, true, [
      ...state,
      setStrictList(set),
      ...joiners.flatMap(({ pod }) => renewal(set, pod)),
      ...removals(joiners),
      ...joiners.flatMap(({ pod }, at) => [
        setList(set, listAt(at)),
        deletePod(set, pod),
        add(pod),
      ]),
      setStrictList(set),
    ]);

  const keepsList = isListed(listAt(0));
  const edits = state.length > 0 || !keepsList;
  return [
    ...removals(joiners),
    ...whileHeld(set, edits, [
      ...state,
      ...joiners.flatMap(({ pod }, at) => [
        ...(keepsList ? [] : [setList(set, listAt(at))]),
        ...renewal(set, pod),
        add(pod),
      ]),
      ...(edits && set.initialCluster.source.kind !== 'elsewhere' ? [setStrictList(set)] : []),
    ]),
  ];
}

const newcomer = ({ pod }: Joiner, at: number): Member => ({
  id: BigInt(at),
  name: pod.memberName ?? pod.name,
  peerUrls: pod.peerUrls,
  clientUrls: [],
  learner: true,
});
