import type { InstanceFacts } from '../../core/model/instance.ts';
import { hideSecrets } from '../../core/text/secrets.ts';
import { tryParse } from '../../core/text/try-parse.ts';

const MAX_LENGTH = 400;

/** What etcd prints first, and what systemd prints before it. */
const RUN_BEGINS = [
  /"(?:msg|message)":"(?:Running: |recognized and used environment variable|configuring peer listeners)/,
  /\t(?:Running: |recognized and used environment variable)/,
  /\| (?:etcdmain: etcd Version:|pkg\/flags: recognized and used environment variable)/,
  /^Starting .*\.\.\.$/,
];

const RUN_ENDED = /^\S+\.service: (?:Main process exited|Scheduled restart)|^Stopped /;
/** Failures that come before any of those lines, and so are a run of their own. */
const FAILED_EARLY =
  /^flag provided but not defined|^invalid (?:boolean )?value "|failed to verify flags|error verifying flags|conflicting environment variable/;

const REMOVED = /has been permanently removed from the cluster/;
const FATAL = /^(?:panic|fatal error): |^\S+\.service: Failed (?:at step|to load|to locate)/;
/** etcd logs nothing as the kernel kills it for memory, but systemd does. */
const KILLED = /^\S+\.service: (?:.* killed by the OOM killer|Failed with result 'oom-kill')/;
const SIGNALLED = /received (?:\w+ )?signal[;,] shutting down/;

const DOWNGRADE = /^(?:cluster cannot be downgraded|invalid downgrade;)/;
/** 3.4 has them in its sentence, and zap in fields, whose quotes Docker escapes. */
const VERSIONS =
  /current[ -](?:server-)?version[\\": ]+(3\.[\w.-]+).*?cluster[ -]version[\\": ]+(3\.\d+)/g;

const STACK_BEGINS = /^goroutine \d+ .*\[running.*\]:$/;
/** Go's runtime reports a bad address so, whatever led to it. */
const FAULT = 'fatal error: fault';
/** Other goroutines may log for a moment after a fatal line, but not for this long. */
const EXITED_MS = 250;

interface Entry {
  readonly fatal: boolean;
  /** At once, unlike a panic, which first runs what was deferred. */
  readonly exits?: boolean;
  readonly text: string;
  /** Missing for what etcd's logger did not write. */
  readonly atMs?: number | undefined;
}

type LastWords = Omit<NonNullable<InstanceFacts['lastWords']>, 'source' | 'atMs'>;

/** The line that says why the log's last run of etcd ended, if one does. */
export function lastWordsIn(log: string, secrets: readonly string[] = []): LastWords | undefined {
  // Go writes a panic in pieces, and a log line may land between them.
  const whole = log.replace(/^(panic: |fatal error: )(?:\{"level":.*\n)+/gm, '$1');
  const entries = lastRun(whole.split(/[\r\n]+/).map(withoutRuntimePrefix));
  const deciding =
    entries.find(({ text }) => REMOVED.test(text)) ??
    entries.find(({ fatal, text }) => (fatal && text !== FAULT) || FAILED_EARLY.test(text)) ??
    entries.find(({ text }) => text === FAULT) ??
    entries.find(({ text }) => KILLED.test(text)) ??
    entries.find(({ text }) => SIGNALLED.test(text));
  if (!deciding) return undefined;
  const line = hideSecrets(deciding.text, secrets).slice(0, MAX_LENGTH);
  const [, ran, needed] = (DOWNGRADE.test(line) && [...whole.matchAll(VERSIONS)].at(-1)) || [];
  if (ran && needed) return { line, wrongVersion: { ran, needed } };
  // A damaged page can make bbolt fail in any way, and only the stack tells that it did.
  const isCrash = deciding.text === FAULT || deciding.text.startsWith('panic: ');
  const after = entries.slice(entries.indexOf(deciding));
  return isCrash && /\b(?:bbolt|boltdb\/bolt)[./]/.test(topFrame(after) ?? '')
    ? { line: `${line}, in bbolt`, crashedIn: 'bbolt' }
    : { line };
}

/** When etcd last logged, by the host's clock. */
export const lastStampIn = (log: string): number | undefined =>
  lastRun(log.split(/[\r\n]+/).map(withoutRuntimePrefix)).findLast(({ atMs }) => atMs)?.atMs;

function topFrame(entries: readonly Entry[]): string | undefined {
  const stack = entries.findIndex(({ text }) => STACK_BEGINS.test(text));
  return entries
    .slice(stack < 0 ? entries.length : stack + 1)
    .map(({ text }) => /^(\S+)\(.*\)$/.exec(text)?.[1])
    .find((name) => name !== undefined && name !== 'panic' && /^[\w-]+\.[\w.-]+\//.test(name));
}

function lastRun(lines: readonly string[]): Entry[] {
  const begun = lines.findLastIndex(
    (line) => FAILED_EARLY.test(line) || RUN_BEGINS.some((pattern) => pattern.test(line)),
  );
  // systemd may say "Started" after a quick failure's own line, so the run before has to end it.
  const started = lines.findLastIndex((line) => line.startsWith('Started '));
  const ended = lines.slice(0, Math.max(started, 0)).findLastIndex((line) => RUN_ENDED.test(line));
  const entries = lines.slice(Math.max(begun, ended, 0)).map(parseEntry);

  // Above the level info, etcd does not log its start. Whatever it logs after a death is a new run.
  let [start, deadAfterMs] = [0, Infinity];
  for (const [at, { fatal, exits, text, atMs }] of entries.entries()) {
    if (atMs !== undefined && atMs > deadAfterMs) [start, deadAfterMs] = [at, Infinity];
    if (STACK_BEGINS.test(text)) deadAfterMs = 0;
    else if (exits && atMs !== undefined) deadAfterMs = Math.min(deadAfterMs, atMs + EXITED_MS);
    else if (fatal && deadAfterMs === 0) [start, deadAfterMs] = [at, Infinity];
  }
  return entries.slice(start);
}

/** A container runtime wraps each line: CRI with a prefix, Docker in JSON. */
function withoutRuntimePrefix(line: string): string {
  const wrapped = line.startsWith('{"log":') ? parseObject(line)?.['log'] : undefined;
  return typeof wrapped === 'string'
    ? wrapped.trimEnd()
    : line.replace(/^\S+ std(?:out|err) [FP] /, '');
}

function parseEntry(line: string): Entry {
  const json = line.startsWith('{') ? parseObject(line) : undefined;
  if (json) return structured(json['ts'], json['level'], json['msg'], json['error']);
  const [, stamp, level, message, fields = ''] =
    /^(\S+)\t(\w+)\t(?:\S+:\d+\t)?([^\t]*)(?:\t(\{.*))?$/.exec(line) ?? [];
  if (level !== undefined) return structured(stamp, level, message, parseObject(fields)?.['error']);
  const [, day, time, letter, text] =
    /^([\d-]+) ([\d:.]+) ([A-Z]) \| (?:[\w/]+: )?(.*)$/.exec(line) ?? [];
  if (text === undefined) return { fatal: FATAL.test(line), text: line.trim() };
  return { fatal: letter === 'C', exits: letter === 'C', text, atMs: timeOf(`${day}T${time}`) };
}

function timeOf(stamp: unknown): number | undefined {
  const atMs =
    typeof stamp === 'number' ? stamp * 1000 : typeof stamp === 'string' ? Date.parse(stamp) : NaN;
  return Number.isNaN(atMs) ? undefined : atMs;
}

// The other fields are left out: they can hold keys and values.
const structured = (stamp: unknown, level: unknown, message: unknown, error: unknown): Entry => ({
  fatal: typeof level === 'string' && /^(?:fatal|panic)$/i.test(level),
  exits: typeof level === 'string' && /^fatal$/i.test(level),
  text: [message, error].filter((part) => typeof part === 'string').join(': '),
  atMs: timeOf(stamp),
});

function parseObject(text: string): Record<string, unknown> | undefined {
  const value = tryParse((): unknown => JSON.parse(text));
  return typeof value === 'object' && value !== null ? { ...value } : undefined;
}
