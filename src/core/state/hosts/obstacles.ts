// What would make etcd's next start on a host fail, whether or not it is running now.
import type { InstanceFacts } from '../../model/instance.ts';
import { bindingsOf, collides, type Binding } from '../../model/listeners.ts';
import type { ReachedHost } from '../../model/observation.ts';
import type { Evidence } from '../../model/report.ts';
import { isOn } from '../../model/settings.ts';
import type { PathFault } from '../../model/start.ts';
import { isLoopback, isWildcard } from '../../model/url.ts';
import { listed, pairsOf, unique } from '../../text/words.ts';
import { exitLogOf } from '../members/storage.ts';
import { rejectedSettings } from './rejected-settings.ts';
import { shortageOn } from './room.ts';

export interface Obstacle extends Evidence {
  readonly cause:
    | 'setting'
    | 'address'
    | 'port'
    | 'file'
    | 'access'
    | 'read-only'
    | 'space'
    | 'version'
    | 'too-new';
  /** The settings that it is about. */
  readonly flags: readonly string[];
}

/** Empty where nothing is known against a start, which is no promise that it works. */
export const whyCannotStart = (host: ReachedHost): Evidence[] => obstaclesOn(host).map(asEvidence);

export const asEvidence = ({ source, detail }: Obstacle): Evidence => ({ source, detail });

/** As `obstaclesOn`, less what a join or a rebuild replaces: the list of members, and the data. */
export function lastingObstaclesOn(host: ReachedHost): Obstacle[] {
  // All that a manager goes by is replaced.
  if (host.facts.manager) return [];
  const { start, dataDir, walDir } = host.facts;
  const isReplaced = ({ kind, path }: PathFault): boolean =>
    kind === 'denied' &&
    [`${dataDir}/member/`, `${walDir}/`].some((folder) => `${path}/`.startsWith(folder));
  const paths = start?.paths.filter((fault) => !isReplaced(fault)) ?? [];
  const facts = { ...host.facts, start: start && { ...start, paths } };
  return obstaclesOn({ ...host, facts }).filter(
    ({ cause, flags }) => cause !== 'version' && !flags.some(isBootstrapFlag),
  );
}

const isBootstrapFlag = (flag: string): boolean =>
  /^(initial-cluster(-state)?|discovery(-srv|-endpoints|-token)?)$/.test(flag);

export function obstaclesOn(host: ReachedHost): Obstacle[] {
  const { name, facts } = host;
  const { config, start } = facts;
  if (config.kind !== 'read') return [];
  const settings = rejectedSettings(facts).map((fault): Obstacle => ({
    ...fault,
    cause: 'setting',
    source: 'config',
  }));
  if (!start)
    return facts.manager ? settings : [...settings, ...wrongVersion(host), ...lackOfSpace(facts)];
  const bindings = bindingsOf(config.settings, config.unresolved);
  const sharesPorts = isOn(config.settings['socket-reuse-port']);
  return [
    ...settings,
    ...wrongVersion(host),
    ...(start.bindsOwnAddressesOnly ? foreignAddresses(name, facts, bindings) : []),
    ...(sharesPorts ? [] : takenPorts(facts, bindings)),
    ...start.paths.map(describePath),
    ...lackOfSpace(facts),
  ];
}

/** The log speaks of the next start only while the same release is installed. */
function wrongVersion(host: ReachedHost): Obstacle[] {
  const refused = host.facts.lastWords?.wrongVersion;
  if (!refused || refused.ran !== host.facts.etcdVersion) return [];
  // The data may have been replaced since.
  if (host.disk.kind !== 'data' || !exitLogOf(host)) return [];
  const detail = `after a downgrade that was not completed, etcd ${refused.ran} exits on this data, and asks for ${refused.needed}`;
  return [{ cause: 'version', source: 'log', flags: [], detail }];
}

function foreignAddresses(name: string, facts: InstanceFacts, bindings: Binding[]): Obstacle[] {
  const { addresses } = facts;
  if (addresses.length === 0) return [];
  const outward = addresses.filter((one) => !isLoopback(one) && !one.startsWith('fe80:'));
  const has = listed(outward.length > 0 ? outward : addresses);
  // Linux answers on all of 127.0.0.0/8, and lists one address of it.
  const foreign = bindings.filter(
    ({ address }) =>
      !isWildcard(address) && !address.startsWith('127.') && !addresses.includes(address),
  );
  return unique(foreign.map(({ address }) => address)).map((address) => {
    const flags = unique(foreign.filter((one) => one.address === address).map(({ flag }) => flag));
    const detail = `${address}, in ${listed(flags)}, is not an address of ${name}, which has ${has}`;
    return { cause: 'address', source: 'host', flags, detail };
  });
}

function takenPorts({ start }: InstanceFacts, bindings: Binding[]): Obstacle[] {
  // One client socket may serve both http and https.
  const clashes = pairsOf(bindings).filter(
    ([a, b]) => collides(a, b) && (a.flag !== b.flag || a.address !== b.address),
  );
  return [
    ...clashes.map(([a, b]): Obstacle => {
      const detail = `port ${a.port} is both in ${a.flag} and in ${b.flag}`;
      return { cause: 'setting', source: 'config', flags: [a.flag, b.flag], detail };
    }),
    ...bindings.flatMap((binding): Obstacle[] => {
      const listener = start?.listeners.find((other) => collides(binding, other));
      if (!listener) return [];
      const { holder } = listener;
      const by = holder ? `${holder.program} (pid ${holder.pid})` : 'another program';
      const detail = `port ${binding.port}, in ${binding.flag}, is in use by ${by}`;
      return [{ cause: 'port', source: 'host', flags: [binding.flag], detail }];
    }),
  ];
}

function describePath(fault: PathFault): Obstacle {
  const { flag, path } = fault;
  const flags = flag === undefined ? [] : [flag];
  const what = `${path} (${flag ?? "etcd's program"})`;
  if (fault.kind === 'missing')
    return { cause: 'file', source: 'host', flags, detail: `${what} does not exist` };
  const detail =
    fault.kind === 'read-only'
      ? `${what} cannot be written: ${fault.mount} is mounted read-only`
      : `etcd's user, ${fault.user}, cannot ${fault.needs} ${what}: its owner is ${fault.ownerId === 0 ? 'root' : `user ${fault.ownerId}`}, and its mode ${fault.mode}`;
  return { cause: fault.kind === 'denied' ? 'access' : fault.kind, source: 'host', flags, detail };
}

function lackOfSpace(facts: InstanceFacts): Obstacle[] {
  const shortage = shortageOn(facts);
  if (!shortage?.isFull) return [];
  return [{ cause: 'space', source: 'host', flags: [shortage.flag], detail: shortage.detail }];
}

/** The user to whom the data has to be given back, where it is there and quorate can do that. */
export function userLockedOut({ facts, disk }: ReachedHost): string | undefined {
  if (!facts.privileged || disk.kind !== 'data') return undefined;
  return facts.start?.paths
    .filter((fault) => fault.kind === 'denied')
    .find((fault) => isOwnData(fault, facts))?.user;
}

/** Not a folder above the data, nor a key: other programs may depend on who owns those. */
const isOwnData = ({ path }: PathFault, { dataDir, walDir }: InstanceFacts): boolean =>
  path === dataDir ||
  [`${dataDir}/member/`, `${walDir}/`].some((folder) => `${path}/`.startsWith(folder));

/** As `obstaclesOn`, less what giving the data back to etcd's user ends. */
export function obstaclesAfterRepair(host: ReachedHost): Obstacle[] {
  const { facts } = host;
  if (!facts.start || userLockedOut(host) === undefined) return obstaclesOn(host);
  const paths = facts.start.paths.filter((one) => one.kind !== 'denied' || !isOwnData(one, facts));
  return obstaclesOn({ ...host, facts: { ...facts, start: { ...facts.start, paths } } });
}
