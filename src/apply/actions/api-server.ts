import { setTimeout as sleep } from 'node:timers/promises';
import { duration } from '../../core/model/words.ts';
import type { Seat } from '../../layout/seat.ts';
import { runOrThrow } from '../../layout/shell.ts';
import { openKubeOn } from '../../observe/kubernetes.ts';
import type { ActionContext, ActionResult } from '../world.ts';

const PATIENCE_MS = 240_000;
/** After a long outage of its etcd it backs off for minutes, which a restart cuts short. */
const RECONNECT_MS = 15_000;
const PROBE_MS = 3000;

// It holds no state, and a graceful stop would go on serving its old caches for a minute.
const KILL = `grep -qs kube-apiserver "/proc/$1/cmdline" && kill -KILL "$1"; exit 0`;

/** Puts a host's API server in service, and waits until a process that can be trusted is ready. */
export async function readyApiServer(
  seat: Seat,
  restart: boolean,
  { report }: ActionContext,
): Promise<ActionResult> {
  const before = (await seat.facts()).apiServer;
  if (!before) return { kind: 'done' };
  await seat.setApiServer(true);
  const kube = await openKubeOn(seat, before.url);
  const startedMs = performance.now();
  let reason = 'it is not running';
  try {
    while (performance.now() - startedMs < PATIENCE_MS) {
      const pid = (await seat.facts()).apiServer?.pid;
      const isOld = pid !== undefined && pid === before.pid;
      if (isOld && (restart || performance.now() - startedMs > RECONNECT_MS)) {
        await runOrThrow(seat.host, 'restart the API server', KILL, [String(pid)]);
      } else if (pid !== undefined) {
        const readiness = await kube?.ready(PROBE_MS);
        if (!readiness || readiness.ready) return { kind: 'done' };
        reason = readiness.reason;
      }
      report(pid === undefined ? 'waiting for the kubelet to start it' : 'it is not ready yet');
      await sleep(500);
    }
  } finally {
    kube?.close();
  }
  return {
    kind: 'failed',
    reason: `etcd is mended, but the API server was not ready in ${duration(PATIENCE_MS)}: ${reason}`,
  };
}
