import { spawnSync } from 'node:child_process';
import { chmodSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { expect, inject } from 'vitest';
import { operatorFile, PATIENT } from './rig-operator.ts';
import { rig } from './rig.ts';

const PLAYBOOK = resolve(import.meta.dirname, '../../contrib/ansible/harden.yml');
// Ansible refuses to write to a socket, which is what a child's output is here.
const PIPED = ['bash', '-o', 'pipefail', '-c', 'ansible-playbook "$@" </dev/null 2>&1 | cat', '-'];

export const hasAnsible = (): boolean =>
  spawnSync('sh', ['-c', 'command -v ansible-playbook']).status === 0;

interface Flags {
  readonly forAnsible?: readonly string[];
  readonly forQuorate?: readonly string[];
}

/** Runs contrib/ansible/harden.yml, and gives how many tasks changed something. */
export async function hardenByPlaybook(
  inventory: string,
  { forAnsible = [], forQuorate = [] }: Flags,
): Promise<number> {
  const cli = `#!/bin/sh\nexec "${process.execPath}" "${String(inject('quorate'))}" "$@"\n`;
  const bin = operatorFile('quorate', cli);
  chmodSync(bin, 0o755);
  const home = dirname(bin);
  const env = ['env', `HOME=${home}`, `XDG_STATE_HOME=${home}`, 'LC_ALL=C.UTF-8'];
  const variables = JSON.stringify({ quorate_bin: bin, quorate_args: [...PATIENT, ...forQuorate] });
  const args = ['-i', operatorFile('hosts', inventory), '-e', variables, ...forAnsible, PLAYBOOK];
  const { code, stdout } = await rig.admin([...env, ...PIPED, ...args]);
  expect(code, stdout).toBe(0);
  return Number(/changed=(\d+)/.exec(stdout)?.[1]);
}
