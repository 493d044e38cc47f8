import type { Command } from 'commander';
import { withJson } from '../options.ts';
import { examples, run } from './define.ts';

export function addUpkeepCommands(program: Command): void {
  withJson(
    program
      .command('inspect <path>')
      .description('check one config file, data directory or snapshot, with no network')
      .option('--wal-dir <folder>', "the data directory's WAL, if that is kept elsewhere")
      .option('--deep', 'read all of its log and database, not only both ends of the log'),
  )
    .addHelpText(
      'after',
      examples(
        'inspect /etc/kubernetes/manifests/etcd.yaml',
        'inspect /var/lib/etcd --deep',
        'inspect snapshot.db.gz --json',
      ),
    )
    .action(run(async () => (await import('../commands/inspect.ts')).inspect));
}
