import { InputError } from '../model/input-error.ts';
import { commandOf, type Request } from '../model/request.ts';
import { shellQuote } from './shell-quote.ts';

/** A command that an operator may paste. It becomes a line only in `commandLine`. */
export type Command =
  | { readonly kind: 'change'; readonly request: Request; readonly flags: readonly string[] }
  /** One of quorate's that takes a target, and no plan. */
  | { readonly kind: 'quorate'; readonly words: readonly string[] }
  /** Another program's, or one of quorate's that takes no target. */
  | { readonly kind: 'other'; readonly words: readonly string[] }
  /** Each runs only if the one before has succeeded. */
  | { readonly kind: 'steps'; readonly commands: readonly Command[] };

export const changeCommand = (request: Request, ...flags: string[]): Command => ({
  kind: 'change',
  request,
  flags,
});
export const quorate = (...words: string[]): Command => ({ kind: 'quorate', words });
export const program = (...words: string[]): Command => ({ kind: 'other', words });

export const steps = (commands: readonly Command[]): Command => ({ kind: 'steps', commands });

export const CHECK = quorate('check');
export const STATUS = quorate('status');
export const REPAIR = changeCommand({ kind: 'repair' });

export const HARDEN = changeCommand({ kind: 'harden', strict: true });
export const SAVE_HERE = quorate('backup', 'save', '--to', 'etcd-backups');
export const RECOVER = changeCommand({ kind: 'recover' });
export const COMPARE_SIDES = changeCommand({ kind: 'recover' }, '--dry-run');
/** Only the operator knows where the backups are, so this stands only in a sentence that says so. */
export const RESTORE = changeCommand({ kind: 'restore', snapshot: 'SNAPSHOT' });
export const keeping = (host: string): Command => changeCommand({ kind: 'recover', keep: host });
/** It has no target: a place is all that it reads. */
export const listingOf = (place: string): Command => program('quorate', 'backup', 'list', place);

/** The flags that lead to the same cluster again, as unquoted words. */
export type TargetWords = readonly string[];

export function commandLine(command: Command, target: TargetWords = []): string {
  const quoted = (words: readonly string[]): string[] => words.map(shellQuote);
  if (command.kind === 'steps')
    return command.commands.map((one) => commandLine(one, target)).join(' && ');
  if (command.kind === 'other') return quoted(command.words).join(' ');
  const own =
    command.kind === 'change'
      ? [commandOf(command.request), ...quoted(command.flags)]
      : quoted(command.words);
  return ['quorate', ...own, ...quoted(target)].join(' ');
}

/** Prose that may name commands. */
export type Text = string | readonly (string | Command)[];

/** As in text`Run ${quorate('check')} again.` */
export const text = (parts: TemplateStringsArray, ...values: (Text | Command)[]): Text =>
  joined(
    parts.flatMap((part, at) => [part, values[at] ?? []]),
    '',
  );

/** It is a plain string unless it names a command. */
export function joined(parts: readonly (Text | Command)[], between = ' '): Text {
  const all = parts.flatMap((part, at) => [at > 0 ? between : [], part].flat());
  return all.every((part) => typeof part === 'string') ? all.join('') : all.filter(Boolean);
}

export type ChangeCommand = Extract<Command, { kind: 'change' }>;

/** Adds each flag, with its value, that the command lacks. */
export const withFlags = (
  command: ChangeCommand,
  more: readonly (readonly string[])[],
): ChangeCommand => ({
  ...command,
  flags: [...command.flags, ...more.filter(([flag = '']) => !command.flags.includes(flag)).flat()],
});

export const mapChanges = (prose: Text, amend: (command: ChangeCommand) => Command): Text =>
  typeof prose === 'string'
    ? prose
    : prose.map((part) =>
        typeof part !== 'string' && part.kind === 'change' ? amend(part) : part,
      );

/** For a choice that only a person can make. */
export const oneOf = (commands: readonly Command[]): Text => joined(commands, ' or ');

export const RESTORE_A_BACKUP = text`Restore a backup with ${RESTORE}, where SNAPSHOT is its path.`;

export const render = (prose: Text, target: TargetWords = []): string =>
  [prose]
    .flat()
    .map((part) => (typeof part === 'string' ? part : `\`${commandLine(part, target)}\``))
    .join('');

/** What to do about a finding. It becomes the report's `Remedy` once the target is known. */
export interface Instruction {
  readonly summary: Text;
  readonly command?: Command | undefined;
}

/** The change that it asks for. A dry run asks for none. */
export const requestIn = ({ command }: Instruction): Request | undefined =>
  command?.kind === 'change' && !command.flags.includes('--dry-run') ? command.request : undefined;

/** An `InputError` whose next step names a command. Its `next` has that without the target. */
export class AdvisedError extends InputError {
  readonly advice: Text;

  constructor(cause: string, advice: Text) {
    super(cause, render(advice));
    this.advice = advice;
  }
}

export function nextAfter(error: unknown): Text {
  if (error instanceof AdvisedError) return error.advice;
  return error instanceof InputError ? error.next : 'Fix that, and run this again.';
}
