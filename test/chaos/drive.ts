import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect } from 'vitest';
import type { Lab } from '../../src/lab/lab.ts';
import { waitFor } from '../../src/lab/wait.ts';
import { quorate, spawnQuorate } from '../support/lab.ts';

/** With its own check off etcd has no 5 s wait, and only quorate's guards are left. */
export const UNGUARDED = { settings: { 'strict-reconfig-check': 'false' } };

type Target = Pick<Lab, 'config'>;

const argsFor = ({ config }: Target, command: string) => [
  ...command.split(' '),
  `--config=${config}`,
  '--timeout=10s',
];

/** Each run has an empty state folder of its own, as another machine would. */
export const run = (target: Target, command: string) => quorate(argsFor(target, command));

export const start = (target: Target, command: string) => spawnQuorate(argsFor(target, command));

/** Both streams on one line, since quorate wraps its text. */
export const said = ({ stdout, stderr }: { stdout: string; stderr: string }) =>
  `${stderr}\n${stdout}`.replace(/\s+/g, ' ');

export async function expectExit(code: number, running: ReturnType<typeof run>) {
  const result = await running;
  expect(result.code, `${result.stderr}\n${result.stdout}`).toBe(code);
  return result;
}

export const change = (target: Target, command: string) =>
  expectExit(0, run(target, `${command} --yes`));

/** Starts a change that gets `signal` just as it shows a line of progress that matches. */
function tripped(target: Target, command: string, signal: NodeJS.Signals, ...at: RegExp[]) {
  const tripwire = pathToFileURL(join(import.meta.dirname, 'tripwire.js'));
  const env = {
    NODE_OPTIONS: `--import=${tripwire.href}`,
    TRIPWIRE: `${signal} ${at.map(({ source }) => source).join('\n')}`,
  };
  return spawnQuorate(argsFor(target, `${command} --yes`), { env });
}

export async function killedAt(target: Target, command: string, at: RegExp) {
  const result = await tripped(target, command, 'SIGKILL', at).result;
  expect(result.signal, `not killed at ${at}:\n${result.stderr}\n${result.stdout}`).toBe('SIGKILL');
  return result;
}

/** A change that stands still, holding its locks, until `goOn`, or `toNext` of the points. */
export async function heldAt(target: Target, command: string, ...at: RegExp[]) {
  const running = tripped(target, command, 'SIGSTOP', ...at);
  const stat = `/proc/${running.child.pid}/stat`;
  let trips = 0;
  const standStill = async () => {
    await running.printed(new RegExp(`(?:^tripped$[^]*){${++trips}}`, 'm'));
    await waitFor('quorate to stand still', () => /\) T /.test(readFileSync(stat, 'utf8')));
  };
  await standStill();
  const toNext = () => {
    running.signal('SIGCONT');
    return standStill();
  };
  const goOn = () => {
    running.signal('SIGCONT');
    return running.result;
  };
  return { ...running, goOn, toNext };
}
