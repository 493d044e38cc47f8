// A kubelet that has reached no API server since it started, as after a reboot during an outage, ends no
// pod whose manifest is gone. Nor does it start an edited one in that pod's place, or end its back-off.
import type { Host } from '../../host/host.ts';
import { runOrThrow } from '../../host/scripts.ts';

// It tries to register every few seconds until it succeeds, and never again after that.
const RESTART = `systemctl -q is-active kubelet 2>/dev/null || exit 0
journalctl -q -u kubelet --since -60s -o cat 2>/dev/null |
  grep -E 'Attempting to register node|Successfully registered node' | tail -n 1 | grep -q Attempting || exit 0
systemctl restart kubelet && echo restarted`;

/** Makes such a kubelet forget the pods that were parked. If it says true, the caller has to end their processes. */
export async function restartIfUnregistered(host: Host): Promise<boolean> {
  const said = await runOrThrow(host, 'restart the kubelet', RESTART, []);
  return said.includes('restarted');
}

const GRACE_SECONDS = 10;

const END = `runs() { grep -qs etcd "/proc/$1/cmdline"; }
runs "$1" && kill "$1"
n=$2
while [ "$n" -gt 0 ] && runs "$1"; do sleep 1; n=$((n - 1)); done
runs "$1" && kill -KILL "$1"
exit 0`;

/** As the kubelet would have. */
export async function endEtcd(host: Host, pid: number): Promise<void> {
  await runOrThrow(host, 'end etcd', END, [String(pid), String(GRACE_SECONDS)]);
}
