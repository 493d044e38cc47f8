import { setTimeout as sleep } from 'node:timers/promises';
import { whyUnreached } from '../../../core/model/observation.ts';
import { duration } from '../../../core/text/words.ts';
import type { Reached } from '../../../instance/instance.ts';
import type { Kube } from '../../../kube/client.ts';
import { openKubeOn } from '../../observe/kubernetes.ts';
import type { ActionContext, ActionResult } from './result.ts';

const PATIENCE_MS = 240_000;
/** After a long outage of its etcd it backs off for minutes, which a restart cuts short. */
const RECONNECT_MS = 15_000;
/** The kubelet probes a starting pod every ten seconds, and reports what it sees as often. */
const POD_STATUS_MS = 45_000;
const PROBE_MS = 3000;
const PAUSE_MS = 400;

export const awaitingApiServer = (host: string, isRunning: boolean): string =>
  isRunning
    ? `waiting for the API server on ${host} to be ready`
    : `waiting for the kubelet to start the API server on ${host}`;

/** Puts a host's API server in service, and waits until a process that can be trusted is ready. */
export async function readyApiServer(
  instance: Reached,
  restart: boolean,
  context: ActionContext,
): Promise<ActionResult> {
  const { report } = context;
  const { apiServer: before, addresses } = instance.facts;
  if (!before) return { kind: 'done' };
  await instance.perform({ kind: 'unpark-api-server' }, context);
  const kube = await openKubeOn(instance, before.url);
  const startedMs = performance.now();
  let reason = 'it is not running';
  try {
    while (performance.now() - startedMs < PATIENCE_MS) {
      const host = await instance.look('brief');
      if (host.kind !== 'reached') return { kind: 'unknown', reason: whyUnreached(host) };
      const pid = host.facts.apiServer?.pid;
      const isOld = pid !== undefined && pid === before.pid;
      if (isOld && (restart || performance.now() - startedMs > RECONNECT_MS)) {
        // A graceful stop would go on serving its old caches for a minute.
        await instance.perform({ kind: 'kill-api-server', pid }, context);
      } else if (pid !== undefined) {
        const readiness = await kube?.ready(PROBE_MS);
        if (!readiness || readiness.ready) {
          if (kube) await awaitPods(kube, addresses, report);
          return { kind: 'done' };
        }
        reason = readiness.reason;
      }
      report(awaitingApiServer(instance.name, pid !== undefined));
      await sleep(PAUSE_MS);
    }
  } finally {
    kube?.close();
  }
  return {
    kind: 'failed',
    reason: `etcd is fixed, but the API server was not ready in ${duration(PATIENCE_MS)}: ${reason}`,
  };
}

/** Whatever runs next, kubeadm included, goes by the pods' status. One that stays unready is a finding. */
export async function awaitPods(
  kube: Kube,
  addresses: readonly string[],
  report: ActionContext['report'],
): Promise<void> {
  const startedMs = performance.now();
  while (performance.now() - startedMs < POD_STATUS_MS) {
    const view = await kube.view([], PROBE_MS);
    if (view.kind === 'answered') {
      const own = view.nodes.find((node) => node.addresses.some((one) => addresses.includes(one)));
      if (view.pods.every(({ node, ready }) => ready || node !== own?.name)) return;
    }
    report('the API server is ready; waiting for its pods to show as Ready');
    await sleep(PAUSE_MS);
  }
}
