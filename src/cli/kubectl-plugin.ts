import { basename } from 'node:path';
import type { Command } from 'commander';
import { usualKubeconfigs } from '../kube/usual-kubeconfigs.ts';

/** Flags that say for themselves which Kubernetes cluster is meant, or that none is. */
const OWN_SOURCES = ['kubeconfig', 'context', 'config', 'from'];

const mayTakeContext = (command: Command): boolean =>
  command.options.some(({ long }) => long === '--kubeconfig') &&
  OWN_SOURCES.every((name) => command.getOptionValue(name) === undefined);

/** An executable has its name in argv0, and npm's link to a script has it in argv[1]. */
const isRunAs = (name: string): boolean =>
  [process.argv0, process.argv[1] ?? ''].some((path) => basename(path) === name);

/** kubectl finds a plugin, and its completions, by name. */
export const wordsToParse = (): string[] => [
  ...(isRunAs('kubectl_complete-quorate') ? ['__complete', '--'] : []),
  ...process.argv.slice(2),
];

export function adaptToKubectl(program: Command): Command {
  if (!isRunAs('kubectl-quorate')) {
    // As a flag, so that a daemon and the commands that a report suggests stay with that cluster.
    program.hook('preAction', async (_, command) => {
      if (!mayTakeContext(command) || usualKubeconfigs().length === 0) return;
      const { defaultContext } = await import('../commands/target/default-target.ts');
      const context = await defaultContext(command.opts());
      if (context !== undefined) command.setOptionValue('context', context);
    });
    return program;
  }
  program.name('kubectl quorate').hook('preAction', async (_, command) => {
    const paths = mayTakeContext(command) ? usualKubeconfigs() : [];
    if (paths.length === 1) command.setOptionValue('kubeconfig', paths[0]);
    if (paths.length <= 1) return;
    // No flag names a list. The context's name does, in the commands that a report suggests too.
    const { readCurrentContext } = await import('../kube/kubeconfig.ts');
    command.setOptionValue('context', (await readCurrentContext(paths)) ?? '');
  });
  return program;
}
