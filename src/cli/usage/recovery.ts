import type { Command } from 'commander';
import { collect, withChangeOptions } from '../options.ts';
import { examples, run } from './define.ts';

const withGone = (command: Command): Command =>
  withChangeOptions(
    command.option(
      '--gone <host>',
      'a voter that cannot be reached or read, and is known not to run (repeatable)',
      collect,
    ),
  );

export function addRecoveryCommands(program: Command): void {
  withGone(
    program
      .command('recover')
      .description('end a split brain, a divergence or a loss of quorum')
      .option('--keep <host>', "keep this host's history, where more than one could be real"),
  )
    .addHelpText(
      'after',
      examples('recover --dry-run', 'recover --keep cp2', 'recover --gone cp2 --gone cp3'),
    )
    .action(run(async () => (await import('../commands/recover.ts')).recover));

  withGone(
    program
      .command('restore')
      .argument('<snapshot>', 'a file or s3://… from `backup save` or etcdctl, or a copied db')
      .description('make a new cluster on all hosts from a snapshot')
      .option('--again', 'restore it even if this cluster was made from it'),
  )
    .addHelpText('after', examples('restore snapshot.db --dry-run', 'restore snapshot.db.gz'))
    .action(run(async () => (await import('../commands/restore.ts')).restore));
}
