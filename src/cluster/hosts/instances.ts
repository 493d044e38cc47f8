import { hostname } from 'node:os';
import { InputError } from '../../core/model/input-error.ts';
import type { InstanceFacts } from '../../core/model/instance.ts';
import { liveSettings } from '../../core/model/settings.ts';
import { isIpAddress, isLoopback } from '../../core/model/url.ts';
import type { HostCandidate } from '../../core/state/hosts/candidates.ts';
import { HostError, type Access } from '../../host/host.ts';
import { HostInstance, type Way } from '../../instance/host-instance.ts';
import { locateInstallations, type Located } from '../../instance/installers/locate.ts';
import type { Instance } from '../../instance/instance.ts';
import { firstToSucceed } from '../clients/racing.ts';
import type { NamedHost, Reach } from '../scope.ts';
import type { Connections } from './connections.ts';

const WAY_HEAD_START_MS = 1000;
const HOST_NAME = /^[\w:][\w.:-]*$/;

function describeAccess(access: Access): string {
  if (access.kind === 'local') return 'this machine';
  return access.kind === 'ssh' ? `ssh ${access.destination}` : `exec ${access.prefix[0]}`;
}

/** Where one cluster's instances come from. */
export interface Locator {
  readonly connections: Connections;
  readonly cluster: string;
  /** A host's only installation is then taken whatever its name. */
  readonly isOnlyCluster: boolean;
}

export function pickFor({ cluster, isOnlyCluster }: Locator, found: readonly Located[]): Located {
  const fallback = found.length === 1 ? found[0] : found.find((one) => one.cluster === 'main');
  const own =
    found.find((one) => one.cluster === cluster) ?? (isOnlyCluster ? fallback : undefined);
  if (own) return own;
  const others = found.map((one) => one.cluster).join(', ');
  throw new HostError(
    'failed',
    `it has no place for cluster ${cluster}, only for ${others}; give its config in quorate.yaml`,
  );
}

/** `known` are the host's installations, where they have just been looked for. */
export function namedInstance(
  { name, access, declared, address }: NamedHost,
  locator: Locator,
  known: readonly Located[] = [],
): Instance {
  const unused = [...known];
  const pick = (found: readonly Located[]): Located => pickFor(locator, found);
  const open: Way['open'] = async () => ({
    host: await locator.connections.get(access, true),
    first: unused.length > 0 ? pick(unused.splice(0)) : undefined,
  });
  return new HostInstance(
    { name, access: describeAccess(access), address },
    { open, declared, pick },
  );
}

/** Outside an inventory a host goes by its member's name, so that every run calls it the same. */
export function nameFor(facts: InstanceFacts, given: string): string {
  const name = liveSettings(facts)?.['name'];
  if (name !== undefined && name !== 'default') return name;
  return given === hostname() || isIpAddress(given) ? facts.hostname : given;
}

export function discoveredInstance(
  candidate: HostCandidate,
  reach: Reach,
  locator: Locator,
): Instance {
  const pick = (found: readonly Located[]): Located => pickFor(locator, found);
  const locate = async (access: Access): ReturnType<Way['open']> => {
    const host = await locator.connections.get(access);
    const first = pick(await locateInstallations(host, {}));
    const isByAddress = access.kind === 'ssh' && access.destination === candidate.address;
    if (isByAddress || isAt(candidate, await first.facts())) return { host, first };
    throw new HostError(
      'failed',
      `${describeAccess(access)} leads to a machine that is not ${candidate.address}`,
    );
  };
  const open: Way['open'] = async () => {
    const ways = (await waysTo(candidate, reach)).map((access) => () => locate(access));
    return firstToSucceed(ways, WAY_HEAD_START_MS).catch((error: unknown) => {
      const errors: unknown[] = error instanceof AggregateError ? error.errors : [error];
      const withFault = (fault: string): unknown =>
        errors.find((one) => one instanceof HostError && one.fault === fault);
      throw (
        withFault('host-key') ??
        withFault('login') ??
        errors[0] ??
        new HostError('failed', 'its name is not a host name')
      );
    });
  };
  const identity = { ...candidate, access: `${reach.kind} ${candidate.address}` };
  return new HostInstance(identity, { open, declared: {}, pick });
}

/** A name may lead to some other machine. */
function isAt({ name, address }: HostCandidate, facts: InstanceFacts): boolean {
  if (isIpAddress(address) && !isLoopback(address)) return facts.addresses.includes(address);
  return [liveSettings(facts)?.['name'], facts.hostname].some(
    (own) => own === name || own === address,
  );
}

async function waysTo({ name, address }: HostCandidate, reach: Reach): Promise<Access[]> {
  // Both come from the cluster, and go to programs that have options and syntax of their own.
  if (!HOST_NAME.test(address)) return [];
  const candidate = { address, name: HOST_NAME.test(name) ? name : address };
  if (reach.kind === 'ssh') return (await import('./ssh-likeness.ts')).sshWaysTo(candidate, reach);
  return [...new Set([candidate.name, address])].map((host) => execAccess(reach.template, host));
}

export const execAccess = (template: readonly string[], host: string): Access => ({
  kind: 'exec',
  prefix: template.map((word) => word.replaceAll('{host}', () => host)),
});

export function hostNamed(destination: string, reach: Reach): NamedHost {
  const name = destination
    .replace(/^ssh:\/\/(.*?)(:\d+)?$/, '$1')
    .replace(/^.*@/, '')
    .replace(/^\[(.*)\]$/, '$1');
  if (name === '' || destination.startsWith('-')) {
    throw new InputError(
      `${JSON.stringify(destination)} is not a host`,
      'Write it as [USER@]HOST.',
    );
  }
  const access =
    reach.kind === 'exec'
      ? execAccess(reach.template, name)
      : { kind: 'ssh' as const, destination, options: reach.options };
  return { name, access, declared: {} };
}
