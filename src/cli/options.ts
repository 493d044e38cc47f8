import { InvalidArgumentError, Option, type Command } from 'commander';
import {
  DEFAULT_GRACE_MS,
  DEFAULT_TIMEOUT_MS,
  type TargetOptions,
} from '../commands/target/target.ts';
import { AdvisedError, quorate, text } from '../core/text/command.ts';

const UNIT_MS: Readonly<Record<string, number>> = {
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
  d: 86_400_000,
};

/** As Go writes durations, and days too. */
export function parseDuration(text: string): number {
  if (text === '0') return 0;
  if (!/^(\d{1,9}(\.\d+)?(ms|s|m|h|d))+$/.test(text))
    throw new InvalidArgumentError('Give a number and a unit, as in 500ms, 15s or 2m.');
  const parts = [...text.matchAll(/([\d.]+)([a-z]+)/g)];
  return Math.round(
    parts.reduce((sum, [, n, unit = '']) => sum + Number(n) * (UNIT_MS[unit] ?? 0), 0),
  );
}

export const parseWithin =
  (least: string, most: string) =>
  (text: string): number => {
    const ms = parseDuration(text);
    if (ms >= parseDuration(least) && ms <= parseDuration(most)) return ms;
    throw new InvalidArgumentError(`Give a time from ${least} to ${most}.`);
  };

export function parseCount(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number, 1 or more.');
}

export const collect = (value: string, earlier: readonly string[] = []): string[] => [
  ...earlier,
  value,
];

export const collectList = (value: string, earlier: readonly string[] = []): string[] => [
  ...earlier,
  ...value.split(',').map((item) => item.trim()),
];

export const withJson = (command: Command): Command =>
  command.option('--json', 'print the result as JSON');

export const withIdentity = (command: Command): Command =>
  command.option('--identity <file>', 'the age private key that opens an encrypted backup');

export const withReplayOptions = (command: Command): Command =>
  withIdentity(command).option(
    '--trust-log',
    'apply a log that seems to follow the backup, even without proof',
  );

/** `log` and `undelete` have a further use for -n. */
const namespaceHelp = (command: Command): string =>
  ['log', 'undelete'].includes(command.name())
    ? 'its namespace; or else that of KIND/NAME (default: default)'
    : "its namespace (default: the context's)";

/** Ignored, it would turn a command that was meant for a StatefulSet on the control plane's etcd. */
function rejectLoneNamespace(command: Command): void {
  const { namespace = 'kube-system', statefulset, config } = command.opts<Partial<TargetOptions>>();
  const hasOwnUse = ['check', 'log', 'undelete'].includes(command.name());
  if (hasOwnUse || namespace === 'kube-system' || (statefulset ?? config) !== undefined) return;
  throw new AdvisedError(
    '-n goes with --statefulset',
    text`Add --statefulset NAME, or leave out -n. ${quorate('check', '-n', namespace)} lists the StatefulSets.`,
  );
}

export const withTargets = (command: Command): Command =>
  withJson(command)
    .hook('preAction', rejectLoneNamespace)
    .optionsGroup("Where to look (by default ./quorate.yaml, an etcd here, or kubectl's context):")
    .option('--config <file>', 'a quorate.yaml')
    .option(
      '--inventory <file>',
      "Ansible's inventory, or KubeOne's manifest or Terraform output",
      collect,
    )
    .option('--ssh <[user@]host>', 'a host; the others are found from it (repeatable)', collect)
    .option('--ssh-config <file>', "ssh's configuration file")
    .option(
      '--exec <prefix>',
      "run commands with this instead of ssh, as in 'docker exec -i {host}'",
    )
    .option('--kubeconfig <file>', "a kubeconfig, which alone reaches the control plane's etcd")
    .option('--context <name>', "the kubeconfig's context")
    .option('--statefulset <name>', 'a StatefulSet whose pods are the members')
    .option('-n, --namespace <name>', namespaceHelp(command))
    .option('--endpoints <urls>', "etcd's client URLs (or ETCDCTL_ENDPOINTS)", collectList)
    .option('--cacert <file>', "etcd's CA (or ETCDCTL_CACERT)")
    .option('--cert <file>', 'a client certificate (or ETCDCTL_CERT)')
    .option('--key <file>', 'its key (or ETCDCTL_KEY)')
    .option('--user <name>', 'an etcd user; the password is asked for, or in ETCDCTL_PASSWORD')
    .option('--insecure-skip-tls-verify', "do not check etcd's certificates")
    .option('--cluster <name>', 'choose one cluster, if there are several')
    .addOption(
      new Option('--timeout <duration>', 'how long to wait for each member')
        .argParser(parseWithin('1ms', '1h'))
        .default(DEFAULT_TIMEOUT_MS, '2s'),
    )
    .optionsGroup('Options:');

export const withChangeOptions = (command: Command): Command =>
  withTargets(
    command
      .option('--dry-run', 'show the plan, and change nothing')
      .option('--save-plan <file>', 'save the plan for `quorate apply`, and change nothing')
      .option('-y, --yes', 'do not ask; required without a terminal')
      .addOption(
        new Option('--grace <duration>', 'how long an orphan must stay silent')
          .argParser(parseDuration)
          .default(DEFAULT_GRACE_MS, '15s'),
      )
      .option(
        '--snapshot-to <place>',
        'a folder or s3://… for the snapshot (default: a healthy host)',
      )
      .option('--no-snapshot', 'take no snapshot first')
      .option('--allow-downtime', 'allow a restart in a cluster of one or two members')
      .option('--abandon', 'give up an unfinished operation, instead of resuming it')
      .option('--verbose', 'show the commands that would do and undo each step by hand'),
  );
