import { isUtf8 } from 'node:buffer';
import { InputError } from '../../core/model/input-error.ts';
import type { Selection, What } from '../../core/model/selection.ts';
import { CHECK, text } from '../../core/text/command.ts';
import { keyName } from '../../etcd/disk/database/live-keys.ts';
import { Resources } from '../../kube/resources.ts';
import { encryptedIn } from '../../kube/stored/encryption.ts';
import {
  addressIn,
  clusterWide,
  definitionOf,
  keyAt,
  nameAt,
  type Address,
} from '../../kube/stored/keys.ts';
import { KubeError } from '../../kube/transport.ts';
import type { Observer } from '../observe/observer.ts';
import type { RunningMember } from './running.ts';

const KUBE_SYSTEM = clusterWide('namespaces', 'kube-system');

const valueNow = (member: RunningMember, address: Address): ReturnType<RunningMember['valueAt']> =>
  member.valueAt(Buffer.from(keyAt(address)), 0);

export const holdsKubernetes = async (member: RunningMember): Promise<boolean> =>
  (await valueNow(member, KUBE_SYSTEM)) !== undefined;

/** An API server that is shown to sit on this etcd: an object's resourceVersion is its revision. */
export async function apiOf(
  { apiServers }: Observer,
  member: RunningMember,
): Promise<Resources | undefined> {
  for (const kube of apiServers.all) {
    const api = new Resources(kube);
    const said = await api.get({ apiVersion: 'v1', ...KUBE_SYSTEM }).catch((error: unknown) => {
      if (error instanceof KubeError) return undefined;
      throw error;
    });
    const stored = await valueNow(member, KUBE_SYSTEM);
    if (said?.kind !== 'ok' || !stored) continue;
    const { uid = '?', resourceVersion } = said.object.metadata;
    const isSame = encryptedIn(stored.value) !== undefined || stored.value.includes(uid);
    if (isSame && resourceVersion === String(stored.modRevision)) return api;
  }
  return undefined;
}

export const NO_API = {
  reason: 'objects go back through an API server, and none that sits on this etcd answers',
  next: text`Give --kubeconfig, or the control plane with --ssh. ${CHECK} says if one is down.`,
};

/** The keys that the operator's words stand for. */
export async function select(
  { what, prefix, namespace }: What,
  observer: Observer,
  member: RunningMember,
): Promise<Selection> {
  const [, kind, name] = (!prefix && /^([a-z][\w.-]*)\/([^/]+)$/i.exec(what)) || [];
  if (kind === undefined || name === undefined || !(await holdsKubernetes(member))) {
    if (namespace === undefined) return { key: what, prefix: prefix ?? false };
    throw new InputError(
      '-n goes only with KIND/NAME, in the etcd of a Kubernetes cluster',
      'Leave it out.',
    );
  }
  const api = await apiOf(observer, member);
  if (!api)
    throw new InputError(
      `only an API server knows what ${kind} stands for, and none that sits on this etcd answers`,
      'Give --kubeconfig, or name the key, as in /registry/namespaces/shop.',
    );
  const found = await api.named(kind);
  if (!found)
    throw new InputError(
      `Kubernetes has no kind ${JSON.stringify(kind)}`,
      'See `kubectl api-resources`. If its definition was deleted, undelete crd/NAME, which brings its objects too.',
    );
  const [group = ''] = found.apiVersion.split('/').slice(0, -1);
  const address = {
    group,
    resource: found.name,
    namespace: found.namespaced ? (namespace ?? 'default') : undefined,
    name,
  };
  const definition = group === '' ? undefined : definitionOf(address);
  const isBuiltIn =
    group === '' || (definition !== undefined && !(await valueNow(member, definition)));
  return { key: keyAt(isBuiltIn ? { ...address, group: undefined } : address), prefix: false };
}

/** As text where it is text, and else with each odd byte as \xNN. */
export const keyText = (key: Buffer): string =>
  isUtf8(key) ? key.toString().replaceAll('\t', '\\x09') : keyName(key);

/** As `undelete` takes it. */
export function objectName(key: Buffer): string | undefined {
  const address = addressIn(key.toString());
  return address && nameAt(address) + (address.namespace ? ` -n ${address.namespace}` : '');
}
