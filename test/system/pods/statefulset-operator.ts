// An operator who has kubectl and quorate, no ssh and no sight of the nodes' processes.
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, inject, vi } from 'vitest';
import { eventually, reportOf } from '../../support/rig-operator.ts';
import { rig } from '../../support/rig.ts';

const KEYS = 5;
/** These depend on how busy the machine is. */
const IGNORE = '--ignore slow-disk,leader-unstable';

/** Installs a StatefulSet called etcd for the tests of a `describe`, and writes keys to it. */
export function useStatefulSet(namespace: string, layout: () => object[] | Promise<object[]>) {
  const target = `--statefulset etcd -n ${namespace}`;
  let home = '';
  let login: string[] = [];

  const kubectl = (...args: string[]) => rig.kubectl(['-n', namespace, ...args]);
  const etcdctl = (pod: string, ...args: string[]) =>
    kubectl('exec', pod, '--', 'etcdctl', ...login, ...args);
  const shell = (script: string, kubeconfig = rig.kubeconfig) => {
    const alone = ['unshare', '--pid', '--fork', '--mount-proc', 'env', '-i', '-C', home];
    const env = [`HOME=${home}`, `PATH=${home}/bin:/usr/bin:/bin`, `KUBECONFIG=${kubeconfig}`];
    return rig.admin([...alone, ...env, '/bin/sh', '-c', script]);
  };
  const run = async (script: string, exitCode = 0) => {
    const { code, stdout, stderr } = await shell(script);
    expect(code, `${script}\n${stdout}${stderr}`).toBe(exitCode);
    return stdout + stderr;
  };
  const check = async () => reportOf(await shell(`quorate check --json ${IGNORE} ${target}`));
  const memberIds = async (pod = 'etcd-0') => {
    const rows = (await etcdctl(pod, 'member', 'list')).trim().split('\n');
    return Object.fromEntries(rows.map((row) => row.split(', ')).map(([id, , name]) => [name, id]));
  };

  /** By etcdctl: so many pods are all the voters, and each serves every key. */
  const expectWhole = async (size = 3) => {
    const pods = Array.from({ length: size }, (_, n) => `etcd-${n}`);
    const seen = async (pod: string) => {
      const list = (await etcdctl(pod, 'member', 'list')).trim().split('\n');
      const values = await etcdctl(pod, 'get', '--prefix', '/kept/', '--print-value-only');
      return {
        voters: list
          .map((row) => /started, (\S+),.*false$/.exec(row)?.[1] ?? row)
          .toSorted((a, b) => a.localeCompare(b)),
        values: values.split('\n').filter(Boolean),
      };
    };
    const values = Array.from({ length: KEYS }, (_, n) => `value ${n}`);
    await eventually(() => Promise.all(pods.map(seen))).toEqual(
      pods.map(() => ({ voters: pods, values })),
    );
  };

  beforeAll(async () => {
    home = mkdtempSync(join(tmpdir(), 'quorate-operator-'));
    mkdirSync(join(home, 'bin'));
    symlinkSync(rig.kubectlProgram, join(home, 'bin/kubectl'));
    writeFileSync(join(home, 'bin/ssh'), '#!/bin/sh\nexit 255\n', { mode: 0o755 });
    // With no terminal, this is the operator's yes.
    const quorate = `#!/bin/sh
case $1 in member | repair | defrag | undelete) set -- "$@" --yes ;; esac
exec '${process.execPath}' '${String(inject('quorate'))}' "$@" --timeout 10s\n`;
    writeFileSync(join(home, 'bin/quorate'), quorate, { mode: 0o755 });
    writeFileSync(
      join(home, 'set.json'),
      JSON.stringify({ apiVersion: 'v1', kind: 'List', items: await layout() }),
    );
    await rig.kubectl(['create', 'namespace', namespace]);
    await kubectl('apply', '-f', join(home, 'set.json'));
    const patiently = (ask: () => Promise<string>) =>
      vi.waitFor(ask, { timeout: 240_000, interval: 2500 });
    for (const n of [0, 1, 2]) await patiently(() => etcdctl(`etcd-${n}`, 'endpoint', 'health'));
    for (let n = 0; n < KEYS; n++)
      await patiently(() => etcdctl('etcd-0', 'put', `/kept/${n}`, `value ${n}`));
  });
  afterAll(async () => {
    rmSync(home, { recursive: true, force: true });
    await rig.kubectl(['delete', 'namespace', namespace, '--wait=false']);
  });

  return {
    target,
    kubectl,
    etcdctl,
    shell,
    run,
    check,
    memberIds,
    expectWhole,
    settles: (...found: string[]) => eventually(async () => (await check()).found).toEqual(found),
    path: (name: string) => join(home, name),
    logIn: (user: string) => void (login = ['--user', user]),
    quorate: (words: string, exitCode = 0) => run(`quorate ${words} ${target}`, exitCode),
    scale: (replicas: number) => kubectl('scale', 'statefulset/etcd', `--replicas=${replicas}`),
    patch: (type: 'json' | 'merge', patch: object) =>
      kubectl('patch', 'statefulset/etcd', `--type=${type}`, '-p', JSON.stringify(patch)),
    async loseVolume(pod: string) {
      await kubectl('delete', 'pvc', `data-${pod}`, '--wait=false');
      await rig.kubectl(['--request-timeout=0', '-n', namespace, 'delete', 'pod', pod]);
    },
    /** Waits until `check` has that finding, says all this and has commands to run next. */
    async finding(code: string, ...sayings: string[]) {
      let [text, commands] = ['', ''];
      await eventually(async () => {
        const { stdout, stderr } = await shell(
          `quorate check ${IGNORE},members-colocated ${target}`,
        );
        [text, commands] = [stdout.replaceAll(/\s+/g, ' '), commandsIn(stdout)];
        const isIt = commands && [`[${code}]`, ...sayings].every((words) => text.includes(words));
        return isIt ? 'printed' : stdout + stderr;
      }).toBe('printed');
      return { text, commands };
    },
  };
}

/** As an operator would copy them from the terminal. */
export const commandsIn = (text: string) =>
  /^ +(kubectl -n|quorate (member|repair) )[^]*/m.exec(
    text.split(/^(?:Next|Refused)/m)[1] ?? '',
  )?.[0] ?? '';
