import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inject } from 'vitest';
import { shellQuote } from '../../src/core/text/shell-quote.ts';
import type { Lab } from '../../src/lab/lab.ts';

const MOST_COMMANDS = 3;

export interface Ending {
  /** The commands that were pasted, without their target. */
  readonly commands: string[];
  /** The codes of the first `check` and of the last, above info. */
  readonly first: string[];
  readonly left: string[];
  /** What the last `check` printed, and how it exited. */
  readonly report: string;
  readonly code: number;
  readonly transcript: string;
}

/** An operator at a shell, who runs `check` and pastes what it prints. */
export class Operator {
  transcript = '';
  /** An info finding that is acted on too. */
  heeds: string | undefined;
  readonly #home: string;
  readonly #target: string;

  constructor(lab: Lab, target: readonly string[] = ['--config', lab.config]) {
    this.#home = join(lab.folder, 'operator');
    this.#target = target.map(shellQuote).join(' ');
    if (existsSync(this.#home)) return;
    mkdirSync(this.#home);
    // In so short a run, optimising costs a fifth of the processor time and gains nothing.
    const script = `#!/bin/sh\nexec ${[process.execPath, '--no-opt', inject('quorate')].map(shellQuote).join(' ')} "$@"\n`;
    writeFileSync(join(this.#home, 'quorate'), script, { mode: 0o755 });
  }

  async type(line: string): Promise<{ code: number; stdout: string }> {
    const env = { PATH: `${this.#home}:${process.env['PATH']}`, HOME: this.#home };
    const options = { env, cwd: this.#home, timeout: 400_000, killSignal: 'SIGKILL' as const };
    return new Promise((resolve) =>
      execFile('sh', ['-c', `exec ${line}`], options, (error, stdout, stderr) => {
        const code = error ? Number(error.code ?? -1) : 0;
        this.transcript += `\n$ ${line}\n${stderr}${stdout.startsWith('{') ? '' : stdout}[exit ${code}]\n`;
        resolve({ code, stdout });
      }),
    );
  }

  /** Runs a command of the operator's own choice on the target. */
  run(words: string) {
    return this.type(`quorate ${words} ${this.#target}`);
  }

  async check() {
    const { code, stdout } = await this.run('check');
    const isHeeded = this.heeds !== undefined && stdout.includes(`[${this.heeds}]`);
    const optional = /^(?:info {6}|Optional {2}).*\n(?: +.*\n)*/gm;
    const serious = isHeeded ? stdout : stdout.replaceAll(optional, '');
    const codes = [...serious.matchAll(/\[([a-z]+(?:-[a-z]+)*)\]$/gm)].map(([, one]) => one!);
    // The command stands on a line of its own, and ends with the target.
    const lines = serious.replaceAll(/ \\\n +/g, ' ').split('\n');
    const [command, another] = lines
      .map((line) => line.trim())
      .filter((line) => /^quorate .* --[a-z]+ \S+$/.test(line));
    if (another) this.fail('it printed more than one next command');
    // Where the next thing is for a person to do, the lesser faults can still be fixed.
    const later = /^ {2}later .*(?:\n {14}.*)*/m.exec(serious)?.[0] ?? '';
    return { code, report: stdout, codes, command: command ?? /`(quorate .*)`$/.exec(later)?.[1] };
  }

  /** Follows the advice until there is none to paste. Throws if it is refused, fails or repeats. */
  async follow(): Promise<Ending> {
    const commands: string[] = [];
    let first: string[] | undefined;
    for (;;) {
      const { code, report, codes, command } = await this.check();
      first ??= codes;
      // A dry run is for a person to read.
      if (command === undefined || command.startsWith('quorate recover --dry-run '))
        return { commands, first, left: codes, report, code, transcript: this.transcript };
      const words = command.replace(/ --(config|endpoints|exec|ssh) .*/, '');
      if (commands.includes(words)) this.fail(`the advice repeats: ${words}`);
      if (commands.push(words) > MOST_COMMANDS) this.fail('it takes more than three commands');
      const { code: exit, stdout } = await this.type(`${command} --yes --grace 1s --json`);
      const { outcome, reason, error } = JSON.parse(stdout || '{}');
      // A cluster may mend itself in between. If it has not, the advice repeats.
      if (!['done', 'nothing-to-do'].includes(outcome) || exit > 2)
        this.fail(
          `its own advice ended as ${outcome}, with exit ${exit}: ${reason ?? JSON.stringify(error)}`,
        );
    }
  }

  fail(why: string): never {
    throw new Error(`${why}\n${this.transcript}`);
  }
}
