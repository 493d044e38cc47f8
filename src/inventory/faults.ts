// What is wrong with a quorate.yaml, in an operator's words.
import type * as z from 'zod/mini';
import { FINDING_CODES } from '../core/model/codes.ts';
import { InputError } from '../core/model/input-error.ts';
import { KEYS_UNDER } from './schema.ts';
import { splitCommand } from './split-command.ts';
import { suggest } from './suggest.ts';

export type Path = readonly PropertyKey[];

export interface Fault {
  readonly path: Path;
  readonly message: string;
  /** Its place in the text, where the path does not lead there. */
  readonly offset?: number | undefined;
}

/** A host's keys that name a path on that host. */
export const HOST_PATHS = ['config', 'bin', 'state', 'volume'] as const;

export const quoted = (text: string): string => JSON.stringify(text.slice(0, 60));

const keyOf = (path: Path): string => path.findLast((step) => typeof step === 'string') ?? '';
const WANTED: Record<string, string> = {
  object: 'a map',
  array: 'a list',
  string: 'text',
  boolean: 'true or false',
};

export function faultsOfIssue(issue: z.core.$ZodIssue): Fault[] {
  const { path } = issue;
  const key = keyOf(path);
  const subject = typeof path.at(-1) === 'number' ? `an item of ${key}` : key || 'the file';
  const fault = (message: string): Fault[] => [{ path, message: `${subject} ${message}` }];
  if (issue.code === 'unrecognized_keys') {
    return issue.keys.map((it) => ({ path: [...path, it], message: unknownKey(it, key) }));
  }
  if (issue.input === undefined)
    return fault(key === 'version' ? 'is missing; write "version: 1"' : 'is missing');
  if (issue.input === null || issue.code === 'too_small') return fault('is empty');
  if (issue.code === 'invalid_type')
    return fault(`must be ${WANTED[issue.expected] ?? issue.expected}`);
  if (issue.code !== 'invalid_value') return fault(issue.message);
  if (key !== 'ignore') return fault(`must be ${issue.values.join(' or ')}`);
  if (typeof issue.input !== 'string') return fault("must be a finding's code");
  const meant = suggest(issue.input, FINDING_CODES);
  const hint = meant ? `did you mean ${meant}?` : 'the codes are those that check prints';
  return [{ path, message: `${quoted(issue.input)} is not a finding's code; ${hint}` }];
}

function unknownKey(key: string, under: string): string {
  const allowed = KEYS_UNDER[under] ?? [];
  const home = Object.keys(KEYS_UNDER).find((it) => KEYS_UNDER[it]?.includes(key));
  const meant = suggest(key, allowed);
  let hint = `the keys here are ${allowed.join(', ')}`;
  if (home !== undefined)
    hint = `it belongs ${home ? `under ${home}` : 'at the top'}, so check its indentation`;
  else if (meant) hint = `did you mean ${meant}?`;
  return `unknown key ${quoted(key)}; ${hint}`;
}

type Loose = Readonly<Record<string, unknown>>;

export const loose = (value: unknown): Loose =>
  typeof value === 'object' && value ? (value as Loose) : {};
const listOf = (value: unknown): Loose[] => (Array.isArray(value) ? value.map(loose) : []);

/** Rules that span keys. They take any data, so that all faults are told at once. */
export function faultsAcrossKeys(data: unknown): Fault[] {
  const clusters = listOf(loose(data).clusters);
  const names = clusters.map(({ name }) => name ?? 'main');
  return [
    ...repeats(names, ['clusters'], 'cluster'),
    ...clusters.flatMap((cluster, at) => clusterFaults(cluster, ['clusters', at])),
  ];
}

function repeats(names: readonly unknown[], path: Path, what: string): Fault[] {
  const seen = new Set<string>();
  return names.flatMap((name, at) => {
    if (typeof name !== 'string') return [];
    if (seen.has(name))
      return { path: [...path, at, 'name'], message: `a second ${what} is named ${quoted(name)}` };
    seen.add(name);
    return [];
  });
}

function clusterFaults(cluster: Loose, path: Path): Fault[] {
  const hosts = listOf(cluster.hosts);
  const tls = loose(cluster.tls);
  const faults = [
    ...repeats(
      hosts.map(({ name }) => name),
      [...path, 'hosts'],
      'host',
    ),
    ...hosts.flatMap((host, at) => hostFaults(host, [...path, 'hosts', at])),
  ];
  if ('cert' in tls !== 'key' in tls)
    faults.push({ path: [...path, 'tls'], message: 'cert and key go together' });
  if ('passwordFile' in cluster && !('user' in cluster)) {
    faults.push({ path: [...path, 'passwordFile'], message: 'passwordFile needs a user' });
  }
  return faults;
}

function hostFaults(host: Loose, path: Path): Fault[] {
  const faults: Fault[] = [];
  const add = (key: string, message: string): number =>
    faults.push({ path: [...path, key], message });
  const ways = ['ssh', 'exec', 'local'].filter((key) => key in host);
  if (ways.length === 0 && 'name' in host)
    add('name', 'a host needs one of ssh, exec and "local: true"');
  if (ways[1]) add(ways[1], `a host has ${ways.join(' and ')}; keep one`);
  if (host.local === true && host.sudo === true)
    add('sudo', 'a local host never uses sudo; run quorate as root');
  for (const key of host.local === true ? [] : HOST_PATHS) {
    const value = host[key];
    if (typeof value === 'string' && /^[^/]/.test(value))
      add(key, `${key} must be an absolute path on that host`);
  }
  if (Array.isArray(host.exec) && host.exec[0] === '') add('exec', 'exec names no program');
  try {
    if (typeof host.exec === 'string' && host.exec !== '') splitCommand(host.exec);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    add('exec', `exec: ${error.message}. ${error.next}`);
  }
  return faults;
}
