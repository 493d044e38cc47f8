import type { Member } from './member.ts';
import { hex } from './id.ts';
import { listed, unique } from '../text/words.ts';
import { SettingChanges, type Config, type InstanceFacts, type Settings } from './instance.ts';
import { sameEndpoints, splitUrls } from './url.ts';

/** What the next start will use. */
export const fileSettings = (facts: InstanceFacts): Settings | undefined =>
  facts.config.kind === 'read' ? facts.config.settings : undefined;

/** The files to open in order to change these settings. */
export function filesOf(config: Config, ...flags: readonly string[]): string {
  const origins = new Map(Object.entries((config.kind === 'read' && config.origins) || {}));
  const named = config.path ?? "etcd's configuration";
  return listed(unique(flags.map((flag) => origins.get(flag) ?? named))) || named;
}

/** What etcd runs with now or, failing that, will start with. */
export const liveSettings = (facts: InstanceFacts): Settings | undefined =>
  (facts.process.kind === 'running' ? facts.process.settings : undefined) ?? fileSettings(facts);

export const isOn = (value: string | undefined): boolean => /^(1|t|true)$/i.test(value ?? '');

export const memberName = (settings: Settings): string => settings['name'] ?? 'default';

export const advertisedPeerUrls = (settings: Settings): string[] =>
  splitUrls(settings['initial-advertise-peer-urls'] ?? 'http://localhost:2380');

export const listenPeerUrls = (settings: Settings): string[] =>
  splitUrls(settings['listen-peer-urls'] ?? 'http://localhost:2380');

export const advertisedClientUrls = (settings: Settings): string[] =>
  splitUrls(settings['advertise-client-urls'] ?? 'http://localhost:2379');

export const listenClientUrls = (settings: Settings): string[] =>
  splitUrls(settings['listen-client-urls'] ?? 'http://localhost:2379');

export const joinsExisting = (settings: Settings): boolean =>
  settings['initial-cluster-state'] === 'existing';

/** Beside `initial-cluster`, any of these is fatal. */
export const discoveryFlags = (settings: Settings): string[] =>
  Object.keys(settings).filter((flag) => /^discovery(-srv|-endpoints|-token)?$/.test(flag));

/** The peer URLs in `initial-cluster`, which by default holds the member's own. */
export function initialPeerUrls(settings: Settings): string[] {
  const list = settings['initial-cluster'];
  if (list === undefined) return advertisedPeerUrls(settings);
  return splitUrls(list).map((entry) => entry.slice(entry.indexOf('=') + 1));
}

export const listsOnlyItself = (settings: Settings): boolean =>
  sameEndpoints(initialPeerUrls(settings), advertisedPeerUrls(settings)) ||
  splitUrls(settings['initial-cluster']).every((one) => one.startsWith(`${memberName(settings)}=`));

/** With an empty disk it cannot start at all. */
export const isStrict = (settings: Settings): boolean =>
  joinsExisting(settings) && listsOnlyItself(settings) && discoveryFlags(settings).length === 0;

/** Takes out whatever would overrule `initial-cluster`, or act at every start. */
export const clearedFlags = (settings: Settings): SettingChanges =>
  Object.fromEntries(
    [...discoveryFlags(settings), 'force-new-cluster']
      .filter((flag) => flag in settings)
      .map((flag) => [flag, null]),
  );

/** The edit after which a member with an empty disk cannot start. */
export const strictChanges = (settings: Settings): SettingChanges => ({
  'initial-cluster': advertisedPeerUrls(settings)
    .map((url) => `${memberName(settings)}=${url}`)
    .sort()
    .join(','),
  'initial-cluster-state': 'existing',
  ...clearedFlags(settings),
});

/** Any other name is replaced in a list, and a newcomer has to find its own there. */
export const isListable = (name: string): boolean => /^[^,=\s]+$/.test(name);

/** The value of `initial-cluster`. Of two members with one name, the first keeps it. */
export function initialCluster(members: readonly Member[]): string {
  // etcd matches by URL, but merges equal names, and has no way to escape a comma.
  const label = ({ id, name }: Member): string =>
    isListable(name) && members.find((other) => other.name === name)?.id === id
      ? name
      : `member-${hex(id)}`;
  return members
    .flatMap((member) => member.peerUrls.map((url) => `${label(member)}=${url}`))
    .sort()
    .join(',');
}
