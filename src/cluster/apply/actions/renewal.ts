import { setTimeout as sleep } from 'node:timers/promises';
import type { Renewal } from '../../../core/owners/kubeadm/kubeadm.ts';
import { duration } from '../../../core/text/words.ts';
import type { Reached } from '../../../instance/instance.ts';
import { openKube, type Kube } from '../../../kube/client.ts';
import { routeVia } from '../../clients/routes.ts';
import { openKubeOn } from '../../observe/kubernetes.ts';
import type { Observer } from '../../observe/observer.ts';
import { awaitingApiServer, awaitPods } from './api-server.ts';
import type { ActionContext, ActionResult } from './result.ts';

/** Longer than the kubelet's longest back-off. */
const PATIENCE_MS = 360_000;
/** After a long outage it waits up to two minutes before it dials etcd again. */
const RECONNECT_MS = 20_000;
/** Just after its start it refuses everyone, and it exits if that lasts 30 s. */
const STARTING_MS = 40_000;
const PROBE_MS = 3000;
const PAUSE_MS = 1000;

export async function renew(
  observer: Observer,
  instance: Reached,
  action: Renewal,
  context: ActionContext,
): Promise<ActionResult> {
  try {
    return { kind: 'done', kept: await instance.perform(action, context) };
  } finally {
    observer.clients.forgetCertificates();
  }
}

/** It reads its certificate for etcd at each connection, so only one that does not serve is restarted. */
export async function seeApiServerServe(
  instance: Reached,
  context: ActionContext,
): Promise<ActionResult> {
  const { apiServer: before, addresses } = instance.facts;
  if (!before) return { kind: 'done' };
  const admin = await openKubeOn(instance, before.url);
  const anonymous = await openAnonymously(instance, before.url ?? 'https://127.0.0.1:6443');
  const startedMs = performance.now();
  let [reason, isRestarted] = ['it is not running', false];
  let refusingSinceMs: number | undefined;
  try {
    while (performance.now() - startedMs < PATIENCE_MS) {
      const host = await instance.look('brief');
      if (host.kind !== 'reached')
        return { kind: 'unknown', reason: `${instance.name} cannot be reached` };
      const { pid, inService } = host.facts.apiServer ?? {};
      const mayServe = pid !== undefined && inService;
      if (mayServe) {
        const [asAdmin, asAnyone] = await Promise.all([
          admin?.ready(PROBE_MS),
          anonymous.ready(PROBE_MS),
        ]);
        if (admin && asAdmin?.ready) await awaitPods(admin, addresses, context.report);
        if (asAdmin?.ready || asAnyone.ready) return { kind: 'done' };
        reason = asAnyone.reason;
        const isRefusing = refuses(asAnyone) && (asAdmin?.status === undefined || refuses(asAdmin));
        refusingSinceMs = isRefusing ? (refusingSinceMs ?? performance.now()) : undefined;
        const isForGood = asAnyone.status === 401 && (!asAdmin || asAdmin.status === 401);
        if (isForGood || performance.now() - (refusingSinceMs ?? Infinity) > STARTING_MS) {
          context.remarks.add(
            `The API server on ${instance.name} answers, but not whether it is ready: it refuses anonymous callers, and no admin.conf works there. It was left running. If it had lost etcd, it dials again within two minutes.`,
          );
          return { kind: 'done' };
        }
      } else refusingSinceMs = undefined;
      const isLate = refusingSinceMs === undefined && performance.now() - startedMs > RECONNECT_MS;
      if (!isRestarted && (!mayServe || isLate)) {
        context.remarks.add(`The API server on ${instance.name} did not serve, and was restarted.`);
        await instance.perform({ kind: 'wake-api-server' }, context);
        isRestarted = true;
      }
      context.report(awaitingApiServer(instance.name, mayServe === true));
      await sleep(PAUSE_MS);
    }
  } finally {
    admin?.close();
    anonymous.close();
  }
  return {
    kind: 'failed',
    reason: `the API server was not ready in ${duration(PATIENCE_MS)}: ${reason}`,
  };
}

const refuses = ({ status }: { status?: number | undefined }): boolean =>
  status === 401 || status === 403;

/** As the kubelet's probe asks: its own certificate and the kubeconfig's may have expired too. No secret is sent. */
function openAnonymously({ name, network }: Reached, server: string): Promise<Kube> {
  const { dial, allowanceMs } = routeVia(network);
  const text = JSON.stringify({
    'current-context': 'probe',
    contexts: [{ name: 'probe', context: { cluster: 'probe', user: 'probe' } }],
    clusters: [{ name: 'probe', cluster: { server, 'insecure-skip-tls-verify': true } }],
    users: [{ name: 'probe', user: {} }],
  });
  return openKube({ text, source: `the API server on ${name}`, trusted: false, dial, allowanceMs });
}
