import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import type { Command } from 'commander';

/** Flags that say for themselves which Kubernetes cluster is meant, or that none is. */
const OWN_SOURCES = ['kubeconfig', 'context', 'config', 'from'];

export const usualKubeconfig = (): string =>
  process.env['KUBECONFIG']?.split(':')[0] || `${process.env['HOME']}/.kube/config`;

/** kubectl finds a plugin, and its completions, by name. Gives the words to parse. */
export function adaptToKubectl(program: Command): string[] {
  const words = process.argv.slice(2);
  // An executable has its name in argv0, and npm's link to a script has it in argv[1].
  const names = [process.argv0, process.argv[1] ?? ''].map((path) => basename(path));
  if (names.includes('kubectl_complete-quorate')) return ['__complete', '--', ...words];
  if (!names.includes('kubectl-quorate')) return words;
  program.name('kubectl quorate').hook('preAction', (_, command) => {
    const takesOne = command.options.some(({ long }) => long === '--kubeconfig');
    const isTold = OWN_SOURCES.some((name) => command.getOptionValue(name) !== undefined);
    if (takesOne && !isTold && existsSync(usualKubeconfig()))
      command.setOptionValue('kubeconfig', usualKubeconfig());
  });
  return words;
}
