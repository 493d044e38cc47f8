import { InvalidArgumentError } from 'commander';
import type { Command } from 'commander';
import { withJson } from '../options.ts';
import { examples, run } from './define.ts';

function parseSize(text: string): number {
  if (/^[1-7]$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a number from 1 to 7.');
}

export function addLabCommands(program: Command): void {
  program
    .command('demo')
    .description('break and mend a real etcd cluster on this machine')
    .option('--watch', 'do so under the daemon, and open its page')
    .addHelpText('after', examples('demo', 'demo --watch'))
    .action(run(async () => (await import('../commands/demo.ts')).demo));

  const lab = program.command('lab').description('run real etcd on this machine, to rehearse on');
  const load = (): Promise<typeof import('../commands/lab.ts')> => import('../commands/lab.ts');
  const define = (usage: string, description: string, example: string): Command =>
    withJson(lab.command(usage).description(description))
      .option('--dir <folder>', "the lab's folder")
      .addHelpText('after', examples(`lab ${example}`));
  lab.addHelpText('after', examples('lab up', 'lab break wiped', 'lab down'));
  define('up', 'start a cluster', 'up --size 5')
    .option('--size <members>', 'how many members', parseSize)
    .action(run(async () => (await load()).labUp));
  define('break <scenario>', 'stage an incident', 'break split-founder').action(
    run(async () => (await load()).labBreak),
  );
  define('down', 'stop the cluster and delete it', 'down').action(
    run(async () => (await load()).labDown),
  );
}
