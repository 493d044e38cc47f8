// The settings that the etcd on a host refuses, by its version.
import { hasFlag, isInEveryRelease, releaseOf } from '../../model/flag-versions.ts';
import type { Config, InstanceFacts, Settings } from '../../model/instance.ts';
import { filesOf, isOn } from '../../model/settings.ts';
import type { ConfigFault } from '../../model/start.ts';

type Read = Extract<Config, { kind: 'read' }>;

/** Each gate, with the first minor version that has it. */
const GATES = new Map([
  ...`AllAlpha AllBeta CompactHashCheck InitialCorruptCheck LeaseCheckpoint LeaseCheckpointPersist
    SetMemberLocalAddr StopGRPCServiceOnDefrag TxnModeWriteWithSharedBuffer`
    .split(/\s+/)
    .map((gate) => [gate, 6] as const),
  ['FastLeaseKeepAlive', 7],
  ['PriorityRequest', 7],
]);

/** The flags that 3.6 turned into gates. */
const GATE_OF = new Map([
  ['experimental-compact-hash-check-enabled', 'CompactHashCheck'],
  ['experimental-enable-lease-checkpoint', 'LeaseCheckpoint'],
  ['experimental-enable-lease-checkpoint-persist', 'LeaseCheckpointPersist'],
  ['experimental-initial-corrupt-check', 'InitialCorruptCheck'],
  ['experimental-stop-grpc-service-on-defrag', 'StopGRPCServiceOnDefrag'],
  ['experimental-txn-mode-write-with-shared-buffer', 'TxnModeWriteWithSharedBuffer'],
]);

/** Whether it takes etcd's version to judge this configuration. */
export const dependsOnVersion = ({ settings, flagsGiven = [] }: Read): boolean =>
  [...Object.keys(settings), ...flagsGiven].some((flag) => !isInEveryRelease(flag)) ||
  (settings['logger'] ?? 'zap') !== 'zap';

export function rejectedSettings({ config, etcdVersion, lastWords }: InstanceFacts): ConfigFault[] {
  if (config.kind !== 'read') return [];
  const { flagsGiven = [], faults = config.problems.map((detail) => ({ flags: [], detail })) } =
    config;
  // An unknown flag is fatal, but an unknown variable or key is passed over.
  const isIgnored = (flag: string): boolean =>
    hasFlag(etcdVersion, flag) === false && !flagsGiven.includes(flag);
  const refused = /^flag provided but not defined: -(\S+)/.exec(lastWords?.line ?? '')?.[1];
  const unknown = flagsGiven.filter((flag) => !(hasFlag(etcdVersion, flag) ?? flag !== refused));
  const inEffect = Object.entries(config.settings).filter(([flag]) => hasFlag(etcdVersion, flag));
  return [
    ...faults.filter(({ flags }) => !flags.some(isIgnored)),
    ...[
      ...unknown.map((flag) => unknownFlag(flag, etcdVersion, config.settings)),
      ...refusedLevel(config.settings, lastWords?.line),
      ...versionFaults(Object.fromEntries(inEffect), etcdVersion),
    ].map(({ flags, detail }) => ({ flags, detail: `${filesOf(config, ...flags)}: ${detail}` })),
  ];
}

/** Whether `warning` is a level goes by the logger that a build has, so only its log tells. */
const refusedLevel = (settings: Settings, line = ''): ConfigFault[] =>
  /^warning$/i.test(settings['log-level'] ?? '') &&
  /(?:unrecognized|unknown) level.*warning/i.test(line)
    ? [{ flags: ['log-level'], detail: 'this etcd has no log-level warning; it has warn' }]
    : [];

/** The flags that 3.5 dropped for others. */
const RENAMED = new Map([
  ['debug', 'log-level=debug'],
  ['log-output', 'log-outputs'],
  ['log-package-levels', 'log-level'],
]);

export function unknownFlag(
  flag: string,
  version: string | undefined,
  settings: Settings,
): ConfigFault {
  const gate = GATE_OF.get(flag);
  const successor = gate
    ? `feature-gates=${gate}=${isOn(settings[flag])}`
    : (RENAMED.get(flag) ?? flag.replace(/^experimental-/, ''));
  const instead = hasFlag(version, successor.replace(/=.*/, '')) ? `; it has --${successor}` : '';
  return { flags: [flag], detail: `etcd ${version ?? 'there'} has no flag --${flag}${instead}` };
}

function versionFaults(settings: Settings, version: string | undefined): ConfigFault[] {
  const [minor = 0] = releaseOf(version) ?? [];
  const faults: ConfigFault[] = [];
  const refuse = (what: string, ...flags: string[]): number =>
    faults.push({ flags, detail: `etcd ${version} refuses ${what}` });

  if (minor >= 5 && (settings['logger'] || 'zap') !== 'zap') refuse('any logger but zap', 'logger');
  if (isOn(settings['enable-v2']) && (settings['v2-deprecation'] ?? 'not-yet') !== 'not-yet')
    refuse('enable-v2 beside this v2-deprecation', 'enable-v2', 'v2-deprecation');
  if (!settings['discovery-token'] !== !settings['discovery-endpoints'])
    refuse(
      'one of discovery-token and discovery-endpoints without the other',
      'discovery-token',
      'discovery-endpoints',
    );

  const gates = (settings['feature-gates'] ?? '').split(',').filter(Boolean);
  const named = gates.map((pair) => pair.split('=', 1).join().trim());
  for (const gate of named.filter((name) => (GATES.get(name) ?? Infinity) > minor))
    refuse(`the unknown gate ${gate} in feature-gates`, 'feature-gates');
  if (gates.some((pair) => !/=\s*(?:[01tf]|true|false)\s*$/i.test(pair)))
    refuse('a gate in feature-gates that is not set to true or false', 'feature-gates');

  for (const flag of Object.keys(settings).filter((name) => name.startsWith('experimental-'))) {
    const [gate, stable] = [GATE_OF.get(flag), flag.slice('experimental-'.length)];
    if (stable in settings) refuse(`${flag} beside ${stable}`, flag, stable);
    if (gate && named.includes(gate))
      refuse(`${flag} beside ${gate} in feature-gates`, flag, 'feature-gates');
  }
  return faults;
}
