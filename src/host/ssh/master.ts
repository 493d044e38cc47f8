import { existsSync, mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { HostError } from '../host.ts';
import type { Pace } from '../network/pace.ts';
import { beginQuestion } from '../questions.ts';
import { Child } from '../shell/child.ts';
import { happens } from '../time.ts';
import { sshFailure } from './failure.ts';

/** Time for a person to answer ssh's questions. */
const INTERACTIVE_TIMEOUT_MS = 180_000;

/**
 * Runs ssh until our end of its input closes, as it does however we die, and then removes the
 * folder $1. ssh leaves an ignored Ctrl-C ignored. If $2 says that the process group is ours alone,
 * a jump host's ssh that is still connecting is ended too.
 */
const KEEPER = `trap '' INT QUIT PIPE
folder=$1 alone=$2
shift 2
exec 3<&0
ssh "$@" </dev/null >/dev/null 3<&- &
master=$!
trap '' HUP
{ read -r _ <&3; kill $master; } >/dev/null 2>&1 &
watcher=$!
trap '' TERM
wait $master
code=$?
exec 2>/dev/null
kill $watcher
rm -rf "$folder"
[ -z "$alone" ] || kill 0
exit $code`;

/** Ours come first, because the first value of an option wins. None concerns keys or trust. */
export const commonOptions = (timeoutMs: number, interactive = false): string[] =>
  [
    ...(interactive ? [] : ['BatchMode=yes']),
    `ConnectTimeout=${Math.ceil(timeoutMs / 1000)}`,
    'ServerAliveInterval=2',
    'ServerAliveCountMax=4',
    'ClearAllForwardings=yes',
    'RemoteCommand=none',
    'RequestTTY=no',
    'ControlPersist=no',
    'LogLevel=INFO',
  ].flatMap((option) => ['-o', option]);

/** The one login to a host, which all of its shells and tunnels share. */
export class SshMaster {
  readonly socket: string;
  readonly child: Child;
  /** With the time that the login took. */
  readonly ready: Promise<number>;

  constructor(label: string, target: readonly string[], pace: Pace, interactive: boolean) {
    // A socket's path must be short, and ssh expands some characters in it.
    const parent = /^[\w./-]{1,60}$/.test(tmpdir()) ? tmpdir() : '/tmp';
    const folder = mkdtempSync(join(parent, 'quorate-ssh-'));
    this.socket = join(folder, 's');
    const own = ['-N', '-o', 'ControlMaster=yes', '-o', `ControlPath=${this.socket}`];
    // Only its debugging lines tell a slow host from a dead one.
    const verbose = ['-o', 'LogLevel=DEBUG1'];
    const ssh = [...own, ...verbose, ...commonOptions(pace.longestMs, interactive), ...target];
    this.child = new Child(
      ['/bin/sh', '-c', KEEPER, 'sh', folder, interactive ? '' : 'y', ...ssh],
      {
        terminal: interactive,
        // BatchMode does not reach a jump host's ssh, which must not open a window to ask either.
        env: interactive ? process.env : { ...process.env, SSH_ASKPASS_REQUIRE: 'never' },
      },
    );
    this.ready = this.#waitForLogin(label, pace, interactive).finally(
      interactive ? beginQuestion() : undefined,
    );
  }

  stop(): Promise<void> {
    return this.child.stop(3000);
  }

  async #waitForLogin(label: string, pace: Pace, interactive: boolean): Promise<number> {
    const startedMs = performance.now();
    // A jump host may be asking its own questions before the host has said anything.
    const sign = interactive
      ? /Remote protocol version|Executing proxy/
      : /Remote protocol version/;
    let isUnderWay = false;
    const unlisten = this.child.onStderr((text) => (isUnderWay ||= sign.test(text)));
    const limitMs = (): number => {
      if (!isUnderWay) return pace.limitMs(label);
      // From here on, ssh itself gives up on a host that falls silent.
      return interactive ? INTERACTIVE_TIMEOUT_MS : 3 * pace.longestMs;
    };
    while (!existsSync(this.socket)) {
      if (await happens(this.child.exited, 10)) throw sshFailure(label, await this.child.exited);
      const allowedMs = limitMs();
      if (performance.now() - startedMs < allowedMs) continue;
      await this.stop();
      const seconds = Math.round(allowedMs / 100) / 10;
      throw new HostError('unreachable', `${label}: no login within ${seconds} s`);
    }
    unlisten();
    const loginMs = performance.now() - startedMs;
    pace.noteAnswer(loginMs);
    return loginMs;
  }
}
