import type { Command } from 'commander';
import {
  collectList,
  parseCount,
  parseDuration,
  parseWithin,
  withIdentity,
  withJson,
  withTargets,
} from '../options.ts';
import { define, examples } from './define.ts';

export function addUpkeepCommands(program: Command): void {
  const backup = program
    .command('backup')
    .description('save, list and verify snapshots')
    .addHelpText('after', '\nA place is a folder on this machine, or s3://BUCKET/PREFIX.')
    .addHelpText('after', examples('backup save --to backups', 'backup list backups'));
  const save = backup
    .command('save')
    .description('save a snapshot of each cluster, with or without a quorum')
    .requiredOption('--to <place>', 'a folder or s3://BUCKET/PREFIX')
    .option('--gzip', 'compress it')
    .option(
      '--encrypt-to <recipient>',
      'encrypt it, and the PKI, to an age public key (repeatable)',
      collectList,
    )
    .option('--keep <count>', 'then keep only this many backups of this cluster', parseCount)
    .option(
      '--max-age <duration>',
      "then delete this cluster's backups that are older than this",
      parseWithin('1ms', '999999999d'),
    );
  define(
    withTargets(save),
    [
      'backup save --to /var/backups/etcd --keep 24',
      'backup save --to s3://backups/etcd --gzip --max-age 30d --ssh ops@cp2',
    ],
    async () => (await import('../commands/backup-save.ts')).save,
  );
  define(
    withJson(backup.command('list <place>')).description('list the backups there, newest first'),
    ['backup list /var/backups/etcd', 'backup list s3://backups/etcd'],
    async () => (await import('../commands/backup.ts')).list,
  );
  define(
    withJson(withIdentity(backup.command('verify <snapshot>'))).description(
      'check that a snapshot, or every backup in a place, can be restored',
    ),
    [
      'backup verify snapshot.db',
      'backup verify s3://backups/etcd/NAME.db.gz',
      'backup verify /var/backups/etcd',
    ],
    async () => (await import('../commands/backup.ts')).verify,
  );

  const inspect = program
    .command('inspect <path>')
    .description('check one config file, data directory or snapshot, with no network')
    .option('--wal-dir <folder>', "the data directory's WAL, if that is kept elsewhere")
    .option('--deep', 'read all of its log and database, not only both ends of the log');
  define(
    withJson(inspect),
    [
      'inspect /etc/kubernetes/manifests/etcd.yaml',
      'inspect /var/lib/etcd --deep',
      'inspect snapshot.db.gz --json',
    ],
    async () => (await import('../commands/inspect.ts')).inspect,
  );
  define(
    withTargets(program.command('status')).description(
      'show the lock, unfinished work, and what was done and set aside',
    ),
    ['status', 'status --ssh ops@cp2 --json'],
    async () => (await import('../commands/status.ts')).statusCommand,
  );
  const prune = program
    .command('prune')
    .description('delete the data and snapshots that changes have set aside')
    .option(
      '--older-than <duration>',
      'only what was set aside longer ago than this',
      parseDuration,
    )
    .option('--dry-run', 'list it, and delete nothing')
    .option('-y, --yes', 'do not ask; required without a terminal');
  define(
    withTargets(prune),
    ['prune --dry-run', 'prune --older-than 30d --yes'],
    async () => (await import('../commands/prune.ts')).pruneCommand,
  );
}
