import { isatty } from 'node:tty';
import { Session } from '../cluster/session.ts';
import { LOOKING, type Caller } from '../commands/outcome.ts';
import { targetInJson, targetWords, type TargetOptions } from '../commands/target/target.ts';
import { InputError } from '../core/model/input-error.ts';
import type { TargetWords } from '../core/text/command.ts';
import { beginQuestion } from '../host/questions.ts';
import { paragraphs } from './render/facts.ts';
import { showProgress } from './render/progress.ts';
import { paintFor, type Paint } from './render/text.ts';

/** The flags of every command that has a target. */
export interface Flags extends TargetOptions {
  readonly json?: boolean;
  readonly yes?: boolean;
}

const progress = showProgress(process.stderr);

/** For a look at the cluster, which takes long where a host or a member is silent. */
export const whileLooking = <T>(work: Promise<T>): Promise<T> => progress.waiting(LOOKING, work);

const hasTerminal = (): boolean => isatty(0) && isatty(2);

// Questions go to stderr, since stdout is for results.
async function askSecret(message: string): Promise<string> {
  const { isCancel, password } = await import('@clack/prompts');
  const over = beginQuestion();
  const answer = await password({ message, output: process.stderr }).finally(over);
  if (!isCancel(answer)) return answer;
  throw new InputError('no password was given', 'Run this again when you have it.');
}

export const withPrompts = <T extends TargetOptions>(flags: T): T => ({
  ...flags,
  interactive: hasTerminal(),
  showWork: progress.during,
  askSecret: isatty(0) ? askSecret : undefined,
});

/** What leads a printed command to this cluster. A program that reads JSON knows its own target. */
export const wordsFor = (flags: Flags, { observers }: Session, name: string): TargetWords =>
  targetWords(flags.json ? targetInJson(flags) : flags, observers.length > 1 ? name : undefined);

/** `describe` gives the paragraphs to show before the question. */
export const terminalCaller = <Shown>(
  { json, yes }: Flags,
  describe?: (shown: Shown, paint: Paint) => string[],
): Caller<Shown> => ({
  show(shown) {
    // With --json, stdout is kept for the result.
    const stream = json ? process.stderr : process.stdout;
    const text = paragraphs(...(describe?.(shown, paintFor(stream)) ?? []));
    if (text) stream.write(`${text}\n\n`);
  },
  async approve() {
    if (yes) return true;
    const cause = 'there is no terminal to ask on, so nothing was changed';
    if (!hasTerminal()) throw new InputError(cause, 'Add --yes to go ahead.');
    const { confirm } = await import('@clack/prompts');
    const question = { message: 'Go ahead?', initialValue: false, output: process.stderr };
    return (await confirm(question)) === true;
  },
  stoppable: whileInterruptible,
  progress,
});

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** The first Ctrl-C asks `work` to stop at a safe point; a second one does not wait. */
async function whileInterruptible<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  const onSignal = (): void => {
    if (controller.signal.aborted) {
      process.stderr.write('\nStopped at once. Run the same command again to go on.\n');
      process.exit(4);
    }
    process.stderr.write('\nStopping at the next safe point; Ctrl-C again stops at once.\n');
    controller.abort();
  };
  for (const signal of SIGNALS) process.on(signal, onSignal);
  try {
    return await work(controller.signal);
  } finally {
    for (const signal of SIGNALS) process.off(signal, onSignal);
  }
}
