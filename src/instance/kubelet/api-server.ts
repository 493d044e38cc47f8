import type { Host } from '../../host/host.ts';
import type { KubeNode } from './node.ts';
import { runOrThrow } from '../../host/scripts.ts';
import { staticPodControl } from './static-pod.ts';
import { restartIfUnregistered } from './unregistered.ts';

/** Time for the requests under way. Those that hang on a dead etcd would take all of the kubelet's 30 s. */
const DRAIN_SECONDS = 5;

// One with a shutdown delay is waiting for its load balancer, and is left to the kubelet.
const END = `runs() { grep -qs kube-apiserver "/proc/$1/cmdline"; }
n=$2
if [ "$n" -gt 0 ] && grep -qs shutdown-delay-duration "/proc/$1/cmdline"; then exit 0; fi
while [ "$n" -gt 0 ] && runs "$1"; do sleep 1; n=$((n - 1)); done
runs "$1" && kill -KILL "$1"
exit 0`;

/** An API server holds no state, so nothing is lost by killing it. */
export async function endApiServer(host: Host, pid: number, drainSeconds = 0): Promise<void> {
  await runOrThrow(host, 'end the API server', END, [String(pid), String(drainSeconds)]);
}

export async function setInService(
  host: Host,
  { apiServer }: KubeNode,
  inService: boolean,
): Promise<void> {
  if (!apiServer) return;
  const control = staticPodControl(host, apiServer.pod);
  if (inService) return control.start();
  await control.stop();
  const drainSeconds = (await restartIfUnregistered(host)) ? 0 : DRAIN_SECONDS;
  const { pid } = apiServer.facts;
  if (pid !== undefined) await endApiServer(host, pid, drainSeconds);
}
