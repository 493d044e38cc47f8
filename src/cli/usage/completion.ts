import { Argument } from 'commander';
import type { Command } from 'commander';
import { examples, run } from './define.ts';

export function addCompletionCommands(program: Command): void {
  const load = (): Promise<typeof import('../commands/completion.ts')> =>
    import('../commands/completion.ts');
  program
    .command('completion')
    .description('print the script that completes commands and flags in a shell')
    .addArgument(new Argument('<shell>').choices(['bash', 'zsh', 'fish']))
    .addHelpText(
      'after',
      examples(
        'completion bash >/etc/bash_completion.d/quorate',
        'completion zsh >"${fpath[1]}/_quorate"',
        'completion fish >~/.config/fish/completions/quorate.fish',
      ),
    )
    .action(run(async () => (await load()).completion));

  program
    .command('__complete [words...]', { hidden: true })
    .action(async (words: string[]) => (await load()).complete(program, words));
}
