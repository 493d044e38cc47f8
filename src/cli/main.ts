#!/usr/bin/env node
import { CommanderError } from 'commander';
import { targetInJson, targetWords } from '../commands/target/target.ts';
import { InputError, messageOf } from '../core/model/input-error.ts';
import { CHECK, nextAfter, render, text } from '../core/text/command.ts';
import { adaptToKubectl, wordsToParse } from './kubectl-plugin.ts';
import { buildProgram } from './program.ts';
import { printJson, sentence, wrap } from './render/text.ts';
import type { Flags } from './terminal.ts';

const BAD_USAGE = 3;

function report(error: unknown, flags: Partial<Flags>): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : BAD_USAGE;
  const advice =
    error instanceof InputError
      ? nextAfter(error)
      : text`Run ${CHECK} to see where things stand. If this is a bug, QUORATE_DEBUG=1 shows where.`;
  const next = render(advice, targetWords(flags.json ? targetInJson(flags) : flags));

  const [first = '', ...rest] = messageOf(error).split('\n');
  const lines = [`quorate: ${rest.length > 0 ? first : sentence(first)}`, ...rest, next];
  console.error(lines.map((line) => wrap(line, '  ', '')).join('\n'));
  if (process.env['QUORATE_DEBUG']) console.error(error);
  if (process.argv.includes('--json')) {
    printJson({
      schemaVersion: 1,
      status: 'unknown',
      outcome: 'error',
      changed: false,
      error: { cause: messageOf(error), next },
      clusters: [],
    });
  }
  return BAD_USAGE;
}

// Any user can read a process's arguments, and etcdctl's form of --user has the password in them.
if (process.argv.some((word) => word.startsWith('--user'))) process.title = 'quorate';
// A reader that has gone, as with `| head`, is no reason to stop in the middle of a change.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

const words = wordsToParse();
const program = buildProgram(words[0]);
let flags: Partial<Flags> = {};
program.hook('preAction', (_program, action) => void (flags = action.opts()));
adaptToKubectl(program)
  .parseAsync(words, { from: 'user' })
  .catch((error: unknown) => {
    process.exitCode = report(error, flags);
  });
