// The kubectl commands that change a StatefulSet of etcd.
import type { SetPod, SettingSource, StatefulSet } from '../../model/statefulset.ts';
import { program, type Command } from '../../text/command.ts';

export const kubectl = (
  { kubeconfig, context, namespace }: StatefulSet,
  ...words: string[]
): Command =>
  program(
    'kubectl',
    ...(kubeconfig === undefined ? [] : ['--kubeconfig', kubeconfig]),
    ...(context === undefined ? [] : ['--context', context]),
    '-n',
    namespace,
    ...words,
  );

export const objectOf = ({ name }: StatefulSet): string => `statefulset/${name}`;

/** Undefined where the setting is in a script or a config file. */
function setSetting(
  set: StatefulSet,
  source: SettingSource,
  variable: string,
  value: string,
): Command | undefined {
  if (source.kind === 'elsewhere') return undefined;
  if (source.kind === 'variable')
    return kubectl(set, 'set', 'env', objectOf(set), '-c', set.container, `${variable}=${value}`);
  const patch = [{ op: 'replace', path: source.path, value: source.prefix + value }];
  return kubectl(set, 'patch', objectOf(set), '--type=json', '-p', JSON.stringify(patch));
}

export const setExisting = (set: StatefulSet): Command | undefined =>
  setSetting(set, set.initialClusterState.source, 'ETCD_INITIAL_CLUSTER_STATE', 'existing');

export const setList = (set: StatefulSet, list: string): Command | undefined =>
  setSetting(set, set.initialCluster.source, 'ETCD_INITIAL_CLUSTER', list);

/** Under `existing`, no pod can start on an empty volume with a list that has only the first. */
export function setStrictList(set: StatefulSet): Command | undefined {
  const [first] = set.pods;
  if (first?.memberName === undefined || first.peerUrls.length === 0) return undefined;
  const { memberName, peerUrls } = first;
  return setList(set, peerUrls.map((url) => `${memberName}=${url}`).join());
}

const setStrategy = (set: StatefulSet, updateStrategy: object): Command =>
  kubectl(
    set,
    'patch',
    objectOf(set),
    '--type=merge',
    '-p',
    JSON.stringify({ spec: { updateStrategy } }),
  );

/** A rolling update would replace a healthy pod while another is down. */
export const holdUpdates = (set: StatefulSet): Command[] =>
  set.rollingUpdate ? [setStrategy(set, { type: 'OnDelete', rollingUpdate: null })] : [];

/** Only where every pod is seen to keep its data when it is replaced. */
export const resumeUpdates = (set: StatefulSet): Command[] =>
  set.rollingUpdate && isAllOnClaims(set)
    ? [
        setStrategy(set, { type: 'RollingUpdate', rollingUpdate: set.rollingUpdate }),
        kubectl(set, 'rollout', 'status', objectOf(set)),
      ]
    : [];

export const isAllOnClaims = ({ pods }: StatefulSet): boolean =>
  pods.every(({ volume }) => volume.kind === 'claim');

export const hasEphemeralData = ({ pods }: StatefulSet): boolean =>
  pods.some(({ volume }) => volume.kind === 'ephemeral');

export const deletePod = (set: StatefulSet, { name }: SetPod): Command =>
  kubectl(set, 'delete', 'pod', name);

/** Starts a pod on a new, empty volume, and keeps the old one. Undefined where none would be made. */
export function renewVolume(set: StatefulSet, pod: SetPod): Command[] | undefined {
  const { volume } = pod;
  if (volume.kind === 'ephemeral') return [deletePod(set, pod)];
  if (volume.kind !== 'claim' || !volume.fromTemplate || volume.phase === undefined)
    return undefined;
  const retain = JSON.stringify({ spec: { persistentVolumeReclaimPolicy: 'Retain' } });
  return [
    ...(volume.volume !== undefined && volume.phase === 'Bound'
      ? [kubectl(set, 'patch', `pv/${volume.volume}`, '-p', retain)]
      : []),
    // The claim goes only once its pod has.
    ...(volume.phase === 'Missing'
      ? []
      : [kubectl(set, 'delete', 'pvc', volume.name, '--wait=false')]),
    deletePod(set, pod),
  ];
}
