import type { RunResult } from './host.ts';
import { hideSecrets } from '../core/text/secrets.ts';
import { HostError, type Host, type RunOptions } from './host.ts';

/** Runs a script that has to succeed, and gives its output. `doing` completes "could not …". */
export async function runOrThrow(
  host: Host,
  doing: string,
  script: string,
  args: readonly string[],
  { secrets, ...options }: RunOptions & { readonly secrets?: readonly string[] | undefined } = {},
): Promise<Buffer> {
  return outputOf(host, doing, await host.run(script, args, options), secrets);
}

export const askOrThrow = async (
  host: Host,
  doing: string,
  script: string,
  args: readonly string[],
): Promise<Buffer> => outputOf(host, doing, await host.ask(script, args));

export function outputOf(
  host: Host,
  doing: string,
  { exitCode, stdout, stderr }: RunResult,
  secrets?: readonly string[],
): Buffer {
  if (exitCode === 0) return stdout;
  const cause =
    hideSecrets(stderr, secrets).trim().split('\n').slice(-3).join('; ') || `exit code ${exitCode}`;
  const denied = /permission denied|not permitted|access denied/i.test(cause);
  throw new HostError(denied ? 'denied' : 'failed', `${host.label}: could not ${doing}: ${cause}`);
}

/** For evidence that may be out of this login's reach. A lost connection is still an error. */
export async function ifAllowed<T>(reading: Promise<T>): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (isRefusal(error)) return undefined;
    throw error;
  }
}

/** The host answered, and the answer was no. */
export const isRefusal = (error: unknown): error is HostError =>
  error instanceof HostError && (error.fault === 'denied' || error.fault === 'failed');

/** Reads lines of "key value". A key may repeat. */
export function keyedLines(text: string): (key: string) => string[] {
  const values = new Map<string, string[]>();
  for (const line of text.split('\n')) {
    const [key = ''] = line.split(' ', 1);
    const list = values.get(key) ?? [];
    list.push(line.slice(key.length + 1));
    values.set(key, list);
  }
  return (key) => values.get(key) ?? [];
}

/** Shell: `say KEY VALUE` prints a line for `keyedLines`, unless the value would forge another. */
export const SAY = `say() { case $2 in *'
'*) ;; *) printf '%s %s\\n' "$1" "$2" ;; esac; }`;

/** Shell: `vacancy PATH` sets $free to the first of PATH, PATH.1, PATH.2… that does not exist. */
export const VACANCY = `vacancy() {
  free=$1 n=0
  while [ -e "$free" ] || [ -L "$free" ]; do n=$((n + 1)); free=$1.$n; done
}`;

/** Shell: `digest` prints the SHA-256 of its input, and then a blank. */
export const DIGEST = `digest() { if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi; }`;

/** A login's PATH often lacks the folders where installers put their programs. */
export const WIDE_PATH = 'PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin:/opt/bin';

/** `date +%s%N`, as the span of milliseconds that it stands for. Not every date knows %N. */
export function parseDate(text: string | undefined): { from: number; to: number } | undefined {
  const [, seconds, millis] = /^(\d{10})(\d{3})?/.exec(text ?? '') ?? [];
  if (seconds === undefined) return undefined;
  const from = Number(seconds) * 1000 + Number(millis ?? 0);
  return { from, to: from + (millis === undefined ? 1000 : 1) };
}
