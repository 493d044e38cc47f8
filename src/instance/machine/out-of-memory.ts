import type { Host } from '../../host/host.ts';

// etcd logs nothing as the kernel kills it for memory, and in a pod nothing else on the host does.
const SCRIPT = `read -r uptime </proc/uptime && echo "$uptime" &&
{ dmesg -l err 2>/dev/null || dmesg; } | grep -E 'Killed process [0-9]+ \\(etcd\\)' | tail -n 1`;

interface MemoryKill {
  readonly line: string;
  readonly agoMs: number;
}

/** The last one of any etcd on this machine. Only root may be allowed to see it. */
export async function lastMemoryKill(host: Host): Promise<MemoryKill | undefined> {
  const { stdout } = await host.ask(SCRIPT, []);
  const [, uptime, at, line] =
    /^([\d.]+) .*\n\[ *([\d.]+)\] (.*?\(etcd\))/.exec(stdout.toString()) ?? [];
  return line === undefined ? undefined : { line, agoMs: (Number(uptime) - Number(at)) * 1000 };
}
