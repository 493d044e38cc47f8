import type { Duplex } from 'node:stream';
import { messageOf } from '../core/model/input-error.ts';
import type { KubeNode, KubeView } from '../core/model/kube.ts';
import type { Dial } from '../host/network/tcp.ts';
import type { StartProcess } from '../host/process.ts';
import { within } from '../host/time.ts';
import { parseJson } from './json.ts';
import { parseServer, readKubeconfig, type KubeconfigInput } from './kubeconfig.ts';
import {
  ConfigMap,
  CONTROL_PLANE_LABELS,
  Namespace,
  NodeList,
  PodList,
  toNode,
  toPod,
} from './objects.ts';
import { podPath, type PodRef } from './pods.ts';
import {
  callOnce,
  converse,
  KubeError,
  openTransport,
  type Answer,
  type Call,
  type Send,
} from './transport.ts';
import type * as z from 'zod/mini';

const KUBE_SYSTEM = '/api/v1/namespaces/kube-system';
const KUBEADM_CONFIG = `${KUBE_SYSTEM}/configmaps/kubeadm-config`;
/** A crash is followed by the stack of every goroutine. */
const LOG_LINES = 2000;
const NODE_NAME = /^[a-z0-9][a-z0-9.-]{0,252}$/;

export type KubeOptions = KubeconfigInput & {
  /** Asks this API server instead. Its certificate must name it, or the kubeconfig's server. */
  readonly server?: string;
  /** A tunnel, in place of a TCP connection from this machine. */
  readonly dial?: Dial;
  /** What a time-out adds for that tunnel. */
  readonly allowanceMs?: () => number;
};

export type Readiness =
  | { readonly ready: true }
  | { readonly ready: false; readonly reason: string; readonly status?: number | undefined };

export interface KubeadmConfigMap {
  readonly resourceVersion: string;
  readonly data: Readonly<Record<string, string>>;
}

/** `view` and `ready` never throw; the others fail with a KubeError. */
export interface Kube {
  readonly server: string;
  readonly context: string;
  /** The context's. */
  readonly namespace: string;
  view(nodeNames: readonly string[], timeoutMs: number): Promise<KubeView>;
  ready(timeoutMs: number): Promise<Readiness>;
  /** Undefined where the server says that there is no such object. */
  read<T>(path: string, shape: z.ZodMiniType<T>, timeoutMs: number): Promise<T | undefined>;
  /** The end of a container's log, or of the log of its last run. */
  readLog(
    pod: PodRef,
    container: string,
    previous: boolean,
    timeoutMs: number,
    lines?: number,
  ): Promise<string>;
  /** `signal` bounds only the opening. */
  portForward(pod: PodRef, port: number, signal: AbortSignal): Promise<Duplex>;
  exec(pod: PodRef, container: string): StartProcess;
  /** kube-system/kubeadm-config; undefined where the server says that there is none. */
  readConfigMap(timeoutMs: number): Promise<KubeadmConfigMap | undefined>;
  /** Sets one key, unless the ConfigMap has changed since it was read at `resourceVersion`. */
  replaceConfigMapKey(
    change: { readonly key: string; readonly value: string; readonly resourceVersion: string },
    timeoutMs: number,
  ): Promise<'replaced' | 'conflict'>;
  /** Any request. It fails only where no answer comes. */
  call(call: Call, timeoutMs: number): Promise<Answer>;
  close(): void;
}

/** Reads the kubeconfig and runs its credential plugin, but contacts no server yet. */
export async function openKube(options: KubeOptions): Promise<Kube> {
  const config = await readKubeconfig(options);
  const server =
    options.server === undefined ? config.server : parseServer(options.server, 'the API server');
  const transport = await openTransport(config, server, options.dial);

  /** The limit starts again after each round trip, since a view takes many in turn. */
  async function talk<T>(eachMs: number, work: (send: Send) => Promise<T>): Promise<T> {
    const timeoutMs = eachMs + (options.allowanceMs?.() ?? 0);
    const deadline = new AbortController();
    const startedMs = performance.now();
    let limitMs = timeoutMs;
    const restart = (): void => void (limitMs = performance.now() - startedMs + timeoutMs);
    const working = converse(transport, deadline.signal, restart, work);
    // The work itself makes a failure of the abort.
    const giveUp = (): void => deadline.abort(new Error(`no answer in ${timeoutMs} ms`));
    await within<unknown>(() => limitMs, working, giveUp).finally(() => deadline.abort());
    return working;
  }

  return {
    server: transport.server,
    context: config.context,
    namespace: config.namespace,
    view: (nodeNames, timeoutMs) =>
      talk(timeoutMs, (send) => view(send, transport.server, nodeNames)).catch(
        (error: unknown) => ({
          kind: 'failed',
          server: transport.server,
          reason: messageOf(error),
          fault: faultOf(error),
        }),
      ),
    ready: (timeoutMs) =>
      talk(timeoutMs, (send) => send('/readyz')).then(
        (body): Readiness =>
          body.toString().trim() === 'ok'
            ? { ready: true }
            : { ready: false, reason: notKubernetes('/readyz') },
        (error: unknown) => ({
          ready: false,
          reason: messageOf(error),
          status: error instanceof KubeError ? error.status : undefined,
        }),
      ),
    read: (path, shape, timeoutMs) =>
      talk(timeoutMs, (send) => get(send, path, shape)).catch(
        unless(404, undefined, '" not found'),
      ),

    readLog(pod, container, previous, timeoutMs, lines = LOG_LINES) {
      const query = `container=${encodeURIComponent(container)}&previous=${previous}&tailLines=${lines}`;
      return talk(timeoutMs, (send) => send(`${podPath(pod)}/log?${query}`)).then(String);
    },

    exec: (pod, container) => async (request, signal) =>
      (await import('./exec.ts')).startIn(transport, podPath(pod), container, request, signal),

    async portForward(pod, port, signal) {
      const { forwardPort } = await import('./port-forward.ts');
      const path = `${podPath(pod)}/portforward?ports=${port}`;
      return forwardPort(transport, path, signal);
    },
    readConfigMap: (timeoutMs) =>
      talk(timeoutMs, async (send) => {
        const { metadata, data } = await get(send, KUBEADM_CONFIG, ConfigMap);
        return { resourceVersion: metadata.resourceVersion, data: data ?? {} };
      }).catch(unless(404, undefined, '"kubeadm-config" not found')),
    replaceConfigMapKey: ({ key, value, resourceVersion }, timeoutMs) =>
      talk(timeoutMs, async (send) => {
        const current = await get(send, KUBEADM_CONFIG, ConfigMap);
        if (current.metadata.resourceVersion !== resourceVersion) return 'conflict' as const;
        // The server checks the resourceVersion in it again.
        const changed = { ...current, data: { ...current.data, [key]: value } };
        await send(KUBEADM_CONFIG, JSON.stringify(changed));
        return 'replaced' as const;
      }).catch(unless(409, 'conflict' as const)),
    call: (call, timeoutMs) =>
      callOnce(
        transport,
        AbortSignal.timeout(Math.ceil(timeoutMs + (options.allowanceMs?.() ?? 0))),
        call,
      ),
    close: () => transport.close(),
  };
}

/** No request names a resourceVersion, so each is a consistent read and not one of a stale cache. */
async function view(send: Send, server: string, nodeNames: readonly string[]): Promise<KubeView> {
  const components = encodeURIComponent('component in (etcd,kube-apiserver)');
  const namespace = await get(send, KUBE_SYSTEM, Namespace);
  const pods = await get(send, `${KUBE_SYSTEM}/pods?labelSelector=${components}`, PodList);
  const nodes = new Map<string, KubeNode>();
  const gather = async (selector: string): Promise<void> => {
    const { items } = await get(send, `/api/v1/nodes?${selector}`, NodeList);
    for (const item of items ?? []) nodes.set(item.metadata.name, toNode(item));
  };
  for (const label of CONTROL_PLANE_LABELS)
    await gather(`labelSelector=${encodeURIComponent(label)}`);
  // The kubelet lowercases its host's name; no Node can bear a name of any other form.
  for (const name of new Set(nodeNames.map((one) => one.toLowerCase()))) {
    if (NODE_NAME.test(name) && !nodes.has(name))
      await gather(`fieldSelector=metadata.name%3D${name}`);
  }
  return {
    kind: 'answered',
    server,
    clusterUid: namespace.metadata.uid,
    nodes: [...nodes.values()].sort(byName),
    pods: (pods.items ?? []).map(toPod).sort(byName),
  };
}

async function get<T>(send: Send, path: string, shape: z.ZodMiniType<T>): Promise<T> {
  const answer = parseJson(shape, await send(path));
  if (answer === undefined) throw new KubeError(notKubernetes(path));
  return answer;
}

/** Rethrows, unless the server gave that status, with those words of its own. */
const unless =
  <T>(status: number, result: T, words = '') =>
  (error: unknown): T => {
    if (error instanceof KubeError && error.status === status && error.message.includes(words))
      return result;
    throw error;
  };

const notKubernetes = (path: string): string =>
  `the answer to ${path.split('?')[0]} is not what a Kubernetes API server sends`;

const byName = (a: { name: string }, b: { name: string }): number => (a.name < b.name ? -1 : 1);

function faultOf(error: unknown): Extract<KubeView, { kind: 'failed' }>['fault'] {
  if (!(error instanceof KubeError)) return undefined;
  const { status = 0, cause } = error;
  if (status >= 500) return 'server-error';
  const code = cause instanceof Error && 'code' in cause ? String(cause.code) : '';
  // Node has OpenSSL's names for a certificate that fails, and for an alert from the server.
  if (/CERT|UNABLE_TO_VERIFY|INVALID_(CA|PURPOSE)|_ALERT_|^EPROTO$/.test(code)) return 'tls';
  return ({ 401: 'unauthorized', 403: 'forbidden', 404: 'not-found' } as const)[status];
}
