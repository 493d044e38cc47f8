import { Option, type Command } from 'commander';
import type { SwitchOptions } from '../commands/watch-switch.ts';
import { collectList, parseCount, parseDuration, parseWithin, withTargets } from '../options.ts';
import { define } from './define.ts';

export function addWatchCommands(program: Command): void {
  const watch = program
    .command('watch')
    .description('check continuously, with metrics and a web page; optionally repair and back up')
    .addOption(
      new Option('--interval <duration>', 'the time between checks')
        .argParser(parseWithin('100ms', '1h'))
        .default(2000, '2s'),
    )
    .option('--ignore <code>', 'leave out a finding (repeatable)', collectList)
    .option('--no-hashes', 'do not compare hashes, for which etcd reads all its data')
    .option(
      '--state <folder>',
      'where the daemon keeps its state (default: $XDG_STATE_HOME/quorate/watch)',
    )
    .optionsGroup('Routes:')
    .option(
      '--listen <address>',
      'where to listen; beyond loopback, give the next three flags',
      '127.0.0.1:9379',
    )
    .option('--tls-cert <file>', 'the certificate for HTTPS')
    .option('--tls-key <file>', 'its key')
    .option('--token-file <file>', 'a file with the bearer token that callers must give')
    .optionsGroup('Healing:')
    .option('--heal', 'run `repair` when a fault has lasted for --grace')
    .option(
      '--grace <duration>',
      'how long a fault must last (default: 1m, and 10m for an orphan)',
      parseDuration,
    )
    .option(
      '--budget <count>',
      'the most changes to a cluster in 24 hours (default: 3)',
      parseCount,
    )
    .addOption(
      new Option('--harden [list]', 'run `harden` too, when an upgrade has undone it')
        .choices(['full', 'strict'])
        .preset('strict'),
    )
    .option(
      '--snapshot-to <place>',
      'where to save the snapshot before a change (default: a healthy host)',
    )
    .optionsGroup('Backups:')
    .option('--backup-to <place>', 'a folder or s3://BUCKET/PREFIX, for snapshots and the log')
    .option(
      '--backup-every <duration>',
      'the time between snapshots (default: 1h)',
      parseWithin('1s', '365d'),
    )
    .option('--backup-keep <count>', 'keep only this many backups of each cluster', parseCount)
    .option(
      '--backup-max-age <duration>',
      'delete backups that are older than this',
      parseWithin('1s', '36500d'),
    )
    .option('--backup-gzip', 'compress them')
    .option(
      '--backup-encrypt-to <recipient>',
      'encrypt them to an age public key (repeatable)',
      collectList,
    )
    .optionsGroup('Options:');
  define(
    withTargets(watch),
    [
      'watch --ssh ops@cp2',
      'watch --heal --backup-to /var/backups/etcd --backup-keep 48',
      'watch pause',
    ],
    async () => (await import('../commands/watch.ts')).watch,
  );

  const switches = [
    ['pause', 'stop a daemon from healing, as for maintenance'],
    ['resume', 'let a paused daemon heal again'],
    ['accept', 'make a daemon accept the current data as correct, after `history-replaced`'],
  ] as const;
  for (const [name, description] of switches) {
    // `watch` has these flags too, and so takes them from wherever they stand.
    const command = watch
      .command(name)
      .description(description)
      .option('--cluster <name>', 'choose one cluster, if there are several')
      .option('--state <folder>', "the daemon's --state")
      .option('--json', 'print the result as JSON');
    define(command, [`watch ${name} --cluster main`], async () => {
      const { setSwitch } = await import('../commands/watch-switch.ts');
      return () => setSwitch(name, watch.opts<SwitchOptions>());
    });
  }
}
