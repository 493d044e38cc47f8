import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import type { Lab } from '../src/lab/lab.ts';
import { waitFor } from '../src/lab/wait.ts';

export interface Usage {
  /** Of the daemon and all that it has run, but not of etcd. */
  readonly cpuMs: number;
  readonly residentBytes: number;
  readonly sockets: number;
  readonly children: number;
}

export interface Daemon {
  metrics(): Promise<string>;
  get(path: string): Promise<string>;
  /** Waits until it calls this many clusters healthy. */
  allWell(clusters?: number): Promise<void>;
  usage(): Usage;
  log(): string;
}

/** Linux gives times in hundredths of a second, whatever its own tick. */
const TICK_MS = 10;

/** Runs `quorate watch` with its defaults for as long as `work` takes. */
export async function withDaemon<T>(
  cli: string,
  lab: Lab,
  flags: readonly string[],
  work: (daemon: Daemon) => Promise<T>,
): Promise<T> {
  const args = ['watch', '--listen=127.0.0.1:0', '--ignore=slow-disk', `--config=${lab.config}`];
  const child = spawn(process.execPath, [cli, ...args, ...flags], {
    env: { PATH: process.env.PATH, XDG_STATE_HOME: join(lab.folder, 'operator') },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const kill = (): void => void child.kill('SIGKILL');
  process.on('exit', kill);
  const ended = once(child, 'close');
  let log = '';
  child.stdout.on('data', (text) => (log += text));
  try {
    const url = await waitFor('the daemon to start', () => /http:[^"]+/.exec(log)?.[0]);
    const get = async (path: string): Promise<string> => (await fetch(url + path)).text();
    return await work({
      get,
      metrics: () => get('/metrics'),
      async allWell(clusters = 1) {
        const count = async () => (await get('/metrics')).match(/^quorate_status\S+ 0$/gm)?.length;
        await waitFor('all to be well', async () => (await count()) === clusters, 300_000);
      },
      usage: () => usageOf(child.pid ?? 0),
      log: () => log,
    });
  } finally {
    child.kill();
    await ended;
    process.off('exit', kill);
  }
}

function usageOf(pid: number): Usage {
  const table = readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .flatMap((name) => {
      const stat = unlessGone(() => readFileSync(`/proc/${name}/stat`, 'utf8'));
      const fields = stat?.replace(/^.*\) /s, '').split(' ');
      if (!fields) return [];
      // Its own user and system time, then those of the children that it has waited for.
      const ticks = fields.slice(11, 15).reduce((sum, field) => sum + Number(field), 0);
      return [{ pid: Number(name), parent: Number(fields[1]), ticks }];
    });
  const family = table.filter((one) => one.pid === pid);
  for (const member of family) family.push(...table.filter(({ parent }) => parent === member.pid));
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  const open = readdirSync(`/proc/${pid}/fd`).map((fd) =>
    unlessGone(() => readlinkSync(`/proc/${pid}/fd/${fd}`)),
  );
  return {
    cpuMs: family.reduce((sum, { ticks }) => sum + ticks, 0) * TICK_MS,
    residentBytes: Number(/^VmRSS:\s*(\d+)/m.exec(status)?.[1]) * 1024,
    sockets: open.filter((target) => target?.startsWith('socket:')).length,
    children: family.length - 1,
  };
}

function unlessGone<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

export const megabytes = (bytes: number): string => `${Math.round(bytes / 1e6)} MB`;
