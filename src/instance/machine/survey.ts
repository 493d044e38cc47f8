import { hash, randomBytes } from 'node:crypto';
import { isIPv4, SocketAddress } from 'node:net';
import { setImmediate } from 'node:timers/promises';
import { tryParse } from '../../core/text/try-parse.ts';
import type { Host } from '../../host/host.ts';
import { keyedLines, outputOf, parseDate } from '../../host/scripts.ts';
import {
  mountOfUnit,
  parseFstab,
  parseMountInfo,
  parseMountLine,
  type DeclaredMount,
  type Mount,
} from './mounts.ts';
import { parseProcesses, type Process } from './processes.ts';
import { SURVEY_SCRIPT } from './survey-script.ts';

/** What a machine shows at one look, whichever installer set it up. */
export interface Survey {
  readonly hostname: string;
  readonly machine: string;
  readonly addresses: string[];
  /** Its kernel lets a program listen on an address that it does not have. */
  readonly bindsAnyAddress: boolean;
  readonly cwd: string;
  /** By the host's clock. */
  readonly nowMs: number;
  readonly clockOffsetMs: number;
  readonly mounts: readonly Mount[];
  readonly declaredMounts: readonly DeclaredMount[];
  /** etcd, k3s, the kubelet and the API server, oldest first. */
  readonly processes: readonly Process[];
  /** Other users' processes cannot even be listed. */
  readonly processesHidden: boolean;
  /** Units' files and instances' drop-in folders named after etcd, in systemd's order of precedence. */
  readonly units: readonly string[];
  readonly kubeletInstalled: boolean;
  /** Which of the few paths that the script tests exist. */
  readonly existing: readonly string[];
  /** The files that the script reads. One that could not be read is empty. */
  readonly files: ReadonlyMap<string, string>;
}

/** The same at every look, so that the survey can be read ahead. */
const mark = `MARK=${randomBytes(12).toString('hex')}`;

const waiting = new Map<Host['access'] | 'local', Promise<Survey>>();

/** Instances of one machine that ask together share a survey, but never one that has already begun. */
export function surveyHost(host: Host): Promise<Survey> {
  const machine = host.access.kind === 'local' ? 'local' : host.access;
  const survey =
    waiting.get(machine) ??
    setImmediate().then(() => {
      waiting.delete(machine);
      return takeSurvey(host);
    });
  waiting.set(machine, survey);
  return survey;
}

async function takeSurvey(host: Host): Promise<Survey> {
  const sentMs = Date.now();
  const result = await host.ask(SURVEY_SCRIPT, [mark]);
  const output = outputOf(host, 'survey the machine', result);
  const receivedMs = Date.now();
  const [head = '', ...contents] = output.toString().split(new RegExp(`${mark}\0PATH=[^\0]*\0`));
  const lines = keyedLines(head);
  const files = new Map(lines('file').map((path, i) => [path, contents[i] ?? '']));
  const file = (path: string): string => files.get(path) ?? '';
  const clock = parseDate(lines('clock')[0]) ?? { from: sentMs, to: receivedMs };
  const hostname = lines('hostname')[0] ?? file('/proc/sys/kernel/hostname').trim();
  // Clones share a machine ID and containers a boot ID, so neither will do alone.
  const identity = [hostname, file('/etc/machine-id'), file('/proc/sys/kernel/random/boot_id')];
  return {
    hostname,
    machine: hash('sha256', identity.join('\n')).slice(0, 16),
    addresses: parseAddresses(result.stderr, file),
    bindsAnyAddress: lines('nonlocal-bind').includes('1'),
    cwd: lines('cwd')[0] ?? '/',
    nowMs: clock.from,
    clockOffsetMs: Math.max(0, clock.from - receivedMs) + Math.min(0, clock.to - sentMs),
    mounts: [
      ...parseMountInfo(file('/proc/self/mountinfo')),
      ...lines('mount').flatMap(parseMountLine),
    ],
    declaredMounts: [
      ...parseFstab(file('/etc/fstab')),
      ...lines('mount-unit').map(mountOfUnit),
    ].filter(({ path }) => path !== '/'),
    processes: parseProcesses(lines, files, clock.to - Number(lines('uptime')[0]) * 1000),
    processesHidden: lines('hidden').length > 0,
    units: lines('unit'),
    kubeletInstalled: lines('kubelet').length > 0,
    existing: lines('exists'),
    files,
  };
}

function parseAddresses(listing: string, file: (path: string) => string): string[] {
  const captures = (text: string, pattern: RegExp): string[] =>
    Array.from(text.matchAll(pattern), (match) => match[1] ?? '');
  const found = [
    ...captures(listing, /^(?:\d+: \S+)?[ \t]+inet6? (?:addr: ?)?([0-9a-f.:]+)/gm),
    ...captures(file('/proc/net/fib_trie'), /-- ([\d.]+)\n(?: +\/.*\n)*? +\/32 host LOCAL/g),
    ...captures(file('/proc/net/if_inet6'), /^([0-9a-f]{32}) /gm).map((hex) =>
      hex.replace(/(.{4})(?!$)/g, '$1:'),
    ),
  ];
  return [...new Set(found.flatMap((text) => (isIPv4(text) ? text : (asIpv6(text) ?? []))))];
}

export const shortestForm = (address: string): string => asIpv6(address) ?? address;

/** Not `isIPv6`, whose first call compiles a pattern for longer than the rest of a survey takes. */
const asIpv6 = (address: string): string | undefined =>
  address.includes(':')
    ? tryParse(() => new SocketAddress({ address, family: 'ipv6' }).address)
    : undefined;
