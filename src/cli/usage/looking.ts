import { Argument, Option, type Command } from 'commander';
import { collectList, parseDuration, withJson, withTargets } from '../options.ts';
import { define } from './define.ts';

export function addLookingCommands(program: Command): void {
  const failOn = new Option(
    '--fail-on <level>',
    'the lowest severity that gives a non-zero exit code',
  );
  const format = new Option('--format <format>', 'the output format');
  const check = program
    .command('check')
    .description('show what is wrong, why, and how to fix it')
    .option('--save <file>', 'save what was seen, with no key, password or stored value')
    .option('--from <file>', 'use a file from --save instead of the cluster')
    .option('--ignore <code>', 'leave out a finding (repeatable)', collectList)
    .addOption(failOn.choices(['info', 'warning', 'critical']).default('warning'))
    .addOption(format.choices(['text', 'json', 'prometheus']).default('text'))
    .option('--no-hashes', 'do not compare hashes, for which etcd reads all its data')
    .option('--full-hashes', 'hash a large database too, although writes wait meanwhile')
    .option(
      '--can-lose <host>',
      'exit with 0 only if every cluster on that host keeps its quorum without it',
    )
    .option('--wait <duration>', 'with --can-lose: keep checking for this long', parseDuration)
    .option(
      '--upgrade-to <version>',
      'exit with 0 only if nothing known blocks an upgrade to that etcd version',
    );
  define(
    withTargets(check),
    ['check --ssh ops@cp2', 'check --can-lose cp1 --wait 5m', 'check --upgrade-to 3.6.14'],
    async () => (await import('../commands/check.ts')).check,
  );
  const report = program
    .command('report')
    .description('write one HTML file for a ticket: the status, the findings and a timeline')
    .option('--out <file>', 'the file to write (default: quorate-report-TIME.html)')
    .option('--from <file>', 'use a file from `check --save` instead of the cluster')
    .option('--ignore <code>', 'leave out a finding (repeatable)', collectList)
    .option('--no-hashes', 'do not compare hashes, for which etcd reads all its data');
  define(
    withTargets(report),
    ['report --ssh ops@cp2', 'report --from observation.json --out incident.html'],
    async () => (await import('../commands/report.ts')).reportCommand,
  );

  define(
    withTargets(program.command('accept')).description(
      'accept the current data as correct, after `history-replaced`',
    ),
    ['accept --ssh ops@cp2'],
    async () => (await import('../commands/accept.ts')).acceptCommand,
  );
  define(
    withJson(program.command('explain [code]')).description(
      'say what a finding means, or list them all',
    ),
    ['explain member-orphaned'],
    async () => (await import('../commands/explain.ts')).explain,
  );
}

export function addCompletionCommands(program: Command): void {
  const load = (): Promise<typeof import('../commands/completion.ts')> =>
    import('../commands/completion.ts');
  define(
    program
      .command('completion')
      .description('print the script that completes commands and flags in a shell')
      .addArgument(new Argument('<shell>').choices(['bash', 'zsh', 'fish'])),
    [
      'completion bash >/etc/bash_completion.d/quorate',
      'completion zsh >"${fpath[1]}/_quorate"',
      'completion fish >~/.config/fish/completions/quorate.fish',
    ],
    async () => (await load()).completion,
  );
  program
    .command('__complete [words...]', { hidden: true })
    .action(async (words: string[]) => (await load()).complete(program, words));
}
