import type { Command, Option } from 'commander';
import { FINDING_CODES } from '../../core/model/codes.ts';

// Each script asks `quorate __complete`, so it stays right across upgrades. The answer is in
// cobra's form, which kubectl asks of its plugins: lines of "WORD<tab>MEANING", then a last line
// that says whether file names fit too.
const WITH_FILES = ':0';
const WITHOUT_FILES = ':4';

const SCRIPTS = {
  bash: `_quorate() {
  local line
  COMPREPLY=()
  while IFS= read -r line; do
    case $line in
      ${WITH_FILES}) ;;
      ${WITHOUT_FILES}) compopt +o default 2>/dev/null ;;
      *) COMPREPLY+=("\${line%%$'\\t'*}") ;;
    esac
  done < <(quorate __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _quorate quorate`,
  zsh: `#compdef quorate
_quorate() {
  local -a lines
  lines=("\${(@f)$(quorate __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)}")
  compset -P '--[^=]#='
  if [[ $lines[-1] == ${WITH_FILES} ]]; then _files; return; fi
  lines=("\${(@)lines[1,-2]/$'\\t'/:}")
  _describe quorate lines
}
if [[ $funcstack[1] == _quorate ]]; then _quorate; else compdef _quorate quorate; fi`,
  fish: `function __quorate
    set -l word (commandline -ct)
    set -l lines (quorate __complete -- (commandline -opc)[2..] "$word" 2>/dev/null)
    set -l flag (string match -r -- '^--[^=]*=' "$word")
    if test "$lines[-1]" = ${WITH_FILES}
        __fish_complete_path "$word"
    else if set -q lines[2]
        printf '%s\\n' "$flag"$lines[..-2]
    end
end
complete -c quorate -f -a '(__quorate)'`,
};

export function completion(shell: keyof typeof SCRIPTS): number {
  console.log(SCRIPTS[shell]);
  return 0;
}

type Candidate = readonly [word: string, meaning?: string];

/** The last of `words` is the one being typed. */
export async function complete(program: Command, words: readonly string[]): Promise<void> {
  // bash hands over "--flag=value" as three words, and the others as one.
  const split = words.flatMap((word) => /^(--[^=]+)=(.*)$/s.exec(word)?.slice(1) ?? [word]);
  const before = split.slice(0, -1).filter((word) => word !== '=');
  const typed = (split.at(-1) ?? '').replace(/^=$/, '');
  const candidates = await candidatesAfter(program, before, typed);
  for (const candidate of candidates === 'files' ? [] : candidates)
    if (candidate[0].startsWith(typed)) console.log(candidate.join('\t'));
  console.log(candidates === 'files' ? WITH_FILES : WITHOUT_FILES);
}

async function candidatesAfter(
  program: Command,
  before: readonly string[],
  typed: string,
): Promise<readonly Candidate[] | 'files'> {
  let command = program;
  let position = 0;
  let awaiting: Option | undefined;
  for (const word of before) {
    const next = command.commands.find((one) => one.name() === word);
    if (awaiting) awaiting = undefined;
    else if (word.startsWith('-'))
      awaiting = command.options.find(({ long, required }) => required && long === word);
    else if (next) command = next;
    else position++;
  }
  if (awaiting) return valuesOf(/<(.*)>/.exec(awaiting.flags)?.[1], awaiting.argChoices);
  const help = command.createHelp();
  if (typed.startsWith('-'))
    return help.visibleOptions(command).map(({ long = '', description }) => [long, description]);
  const argument = command.registeredArguments[position];
  if (argument) return valuesOf(argument.name(), argument.argChoices);
  return position > 0
    ? []
    : help.visibleCommands(command).map((one) => [one.name(), one.description()]);
}

/** What a value may be is told by its placeholder, as in `--save <file>`. */
async function valuesOf(
  placeholder = '',
  choices: readonly string[] = [],
): Promise<readonly Candidate[] | 'files'> {
  if (/^(file|folder|path|place|plan|snapshot)$/.test(placeholder)) return 'files';
  if (placeholder === 'scenario') {
    const { scenarios } = await import('../../lab/scenarios/catalogue.ts');
    return scenarios.map(({ name, description }) => [name, description]);
  }
  return (placeholder === 'code' ? FINDING_CODES : choices).map((word) => [word]);
}
