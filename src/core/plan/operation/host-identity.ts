import type { HostObservation } from '../../model/observation.ts';
import type { InstanceFacts } from '../../model/instance.ts';
import { advertisedPeerUrls, liveSettings } from '../../model/settings.ts';
import { hostsOf, isLoopback } from '../../model/url.ts';
import { unique } from '../../text/words.ts';
import type { Operation } from './operation.ts';
import type { Plan } from '../plan.ts';

// A host is an instance: a data folder at an address. Its name depends on how a run has reached it.

/** A host as this run knows it. */
interface KnownHost extends Pick<HostObservation, 'name' | 'address'> {
  readonly facts?: InstanceFacts | undefined;
}

type PlanHost = Plan['hosts'][number];

function isAt({ address, dataDir, managed }: PlanHost, host: KnownHost): boolean {
  const { facts } = host;
  if (address === undefined || isLoopback(address))
    return dataDir !== undefined && dataDir === facts?.dataDir;
  if (!facts) return [host.name, host.address].includes(address);
  const isItsInstance =
    managed === undefined
      ? dataDir === undefined || facts.dataDir === undefined || dataDir === facts.dataDir
      : managed === facts.manager?.cluster;
  const advertised = hostsOf(advertisedPeerUrls(liveSettings(facts) ?? {}));
  return isItsInstance && [host.address, ...facts.addresses, ...advertised].includes(address);
}

const hasItsName = ({ name }: PlanHost, host: KnownHost): boolean => name === host.name;

/** This run's name for each of a plan's hosts that it knows, by the strongest link first. */
export function namesNow(
  { hosts }: Pick<Plan, 'hosts'>,
  known: readonly KnownHost[],
): Map<string, string> {
  const links = [
    (one: PlanHost, host: KnownHost): boolean => hasItsName(one, host) && isAt(one, host),
    isAt,
    hasItsName,
  ];
  const names = new Map<string, string>();
  for (const isLinked of links) {
    const open = hosts.filter(({ name }) => !names.has(name));
    const free = known.filter(({ name }) => ![...names.values()].includes(name));
    for (const one of open) {
      const [host, ...more] = free.filter((other) => isLinked(one, other));
      if (host && more.length === 0 && open.filter((rival) => isLinked(rival, host)).length === 1)
        names.set(one.name, host.name);
    }
  }
  return names;
}

/** The same plan, with its hosts called what this run calls them. */
export function inOurNames(plan: Plan, known: readonly KnownHost[]): Plan {
  const rename = renamer(plan, known);
  return {
    ...plan,
    hosts: plan.hosts.map((host) => {
      const name = rename(host.name);
      if (name === host.name) return host;
      return { ...host, name, formerly: unique([...(host.formerly ?? []), host.name]) };
    }),
    basis: withHosts(plan.basis, rename),
    steps: withHosts(plan.steps, rename),
    ...(plan.recovery && {
      recovery: { ...withHosts(plan.recovery, rename), keeps: plan.recovery.keeps.map(rename) },
    }),
  };
}

export const operationInOurNames = (
  operation: Operation,
  known: readonly KnownHost[],
): Operation => ({
  ...operation,
  kept: withHosts(operation.kept, renamer(operation.plan, known)),
  plan: inOurNames(operation.plan, known),
});

function renamer(plan: Plan, known: readonly KnownHost[]): (name: string) => string {
  const names = namesNow(plan, known);
  const taken = new Set(names.values());
  // The steps of a host that is out of sight must not fall to another that now has its name.
  return (name) => names.get(name) ?? (taken.has(name) ? `the former ${name}` : name);
}

/** In every step, fact and artifact, a host's name is in a field called `host` or `hosts`. */
function withHosts<T>(value: T, rename: (name: string) => string): T {
  const copy = structuredClone(value);
  const visit = (part: unknown): void => {
    if (typeof part !== 'object' || part === null) return;
    if ('host' in part && typeof part.host === 'string') part.host = rename(part.host);
    if ('hosts' in part && Array.isArray(part.hosts))
      part.hosts = part.hosts.map((one: unknown) => (typeof one === 'string' ? rename(one) : one));
    for (const inner of Object.values(part)) visit(inner);
  };
  visit(copy);
  return copy;
}

/** The one host of a plan that goes by this word, or did so in an earlier run. */
export function hostCalled({ hosts }: Plan, word: string): string | undefined {
  const [only, ...more] = hosts.filter(
    ({ address, formerly = [] }) => address === word || formerly.includes(word),
  );
  return hosts.some(({ name }) => name === word) ? word : more.length > 0 ? undefined : only?.name;
}
