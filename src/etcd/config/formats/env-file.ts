// A bare env file does not say who reads it, and systemd and sh disagree on some lines.
import { flagOf, wantedInstead } from '../flags.ts';
import { ifReadable, malformed, notEtcd, type Reading } from '../reading.ts';
import { parseEnvFile } from '../syntax/env.ts';
import { appendLines } from '../syntax/lines.ts';
import { parseShell, quoteWord, type Command } from '../syntax/shell.ts';
import { isKnown, lineNumber, type Traced } from '../syntax/traced.ts';
import { splitVariable } from '../syntax/unit.ts';
import { Environment, unsettled, type Variable, type Word } from '../syntax/words.ts';
import type { Launch } from './launch.ts';
import { Shell, type Context } from './script.ts';

const SHELL_ONLY =
  /^\uFEFF?#!|^[ \t\uFEFF]*(export[ \t]+\w|\[ |set[ \t]+-|(exec[ \t]+)?(\S*\/)?etcd[ \t]+[-\\$])/m;

export function readEnvFile(file: Traced, reading: Reading): Launch {
  const { context, command } = SHELL_ONLY.test(file.value)
    ? asShell(file, reading)
    : { context: asSystemdOrEither(file, reading), command: undefined };

  const names = [...context.environment.variables.keys()];
  const isOurs = (name: string): boolean => name.startsWith('ETCD') || name === 'DAEMON_ARGS';
  if (!command && names.length > 0 && !names.some(isOurs)) {
    throw notEtcd(file.path, 'it sets no ETCD_ variable');
  }
  // Debian's unit and init script both pass these on as flags.
  const extra = context.environment.valueOf('DAEMON_ARGS');
  return {
    context,
    program: command?.[0],
    args: command?.slice(1) ?? (extra ? splitVariable(extra) : []),
    addVariable: (name, value) => [appendLines(file, [quoteWord(`${name}=${value}`)])],
  };
}

const contextFor = (reading: Reading): Context => ({
  reading,
  environment: new Environment(),
  workingDir: undefined,
  onHost: (path) => path,
});

interface Sourced {
  readonly context: Context;
  readonly command: Word[] | undefined;
}

function asShell(file: Traced, reading: Reading): Sourced {
  const run = (exportsAll: boolean): Sourced => {
    const context = contextFor(reading);
    const shell = new Shell(context);
    shell.exportsAll = exportsAll;
    return { context, command: shell.run(file) };
  };
  // Whoever reads a list of variables exports them all; a script that starts etcd is on its own.
  const asList = run(true);
  if (asList.command) return run(false);
  if (
    asList.context.environment.variables.size === 0 &&
    /^[ \t]*[^\s#]/m.test(file.value.replace(/^set .*/gm, ''))
  ) {
    throw notEtcd(file.path, 'it is a script that does not start etcd');
  }
  return asList;
}

function asSystemdOrEither(file: Traced, reading: Reading): Context {
  const context = contextFor(reading);
  const { variables, skipped } = parseEnvFile(file, reading, false);
  const [at] = skipped;
  if (at !== undefined) {
    if (variables.length === 0) {
      throw notEtcd(
        file.path,
        `line ${lineNumber(file.value, at)} is not YAML, a unit or NAME=VALUE`,
      );
    }
    throw malformed(file, at, 'this is not NAME=VALUE', 'Fix the line, or put # before it.');
  }
  for (const variable of variables) context.environment.set(variable);
  const shell = ifShellCould(file, reading);
  if (!shell) return context;

  const disputed = [...context.environment.variables.values()].filter(
    ({ name, value }) => shell.environment.valueOf(name)?.value !== value.value,
  );
  const proof = disputed.find(
    (it) => isRefused(it) && !isRefused(shell.environment.variables.get(it.name)),
  );
  if (proof) {
    reading.note(
      `read as sh would: under systemd, etcd would refuse this ${proof.name}`,
      proof.value,
    );
    return shell;
  }
  for (const variable of disputed) {
    const advice = 'put any comment on a line of its own, and the value in single quotes';
    reading.note(`systemd and sh read ${variable.name} differently; ${advice}`, variable.value);
    // Where its value ends is not known either, so a change overrides it with a new line.
    context.environment.variables.set(variable.name, { ...unsettled(variable), set: () => [] });
  }
  return context;
}

/** Undefined where sh would take a line for a command, as with `A = b` or `A=b c`. */
function ifShellCould(file: Traced, reading: Reading): Context | undefined {
  const isAssignment = ({ words, operator, redirected }: Command): boolean =>
    words.length > 0 &&
    !redirected &&
    ['', '\n', ';'].includes(operator) &&
    words.every(({ start, end }) => /^[A-Za-z_]\w*=/.test(file.value.slice(start, end)));
  if (!ifReadable(() => parseShell(file))?.every(isAssignment)) return undefined;
  return asShell(file, reading).context;
}

function isRefused(variable: Variable | undefined): boolean {
  const flag = variable && flagOf(variable.name);
  if (!variable || !flag || !isKnown(variable.value.value)) return false;
  return wantedInstead(flag, variable.value.value) !== undefined;
}
