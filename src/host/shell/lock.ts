import { posix } from 'node:path';
import type { LockResult, RunResult } from '../host.ts';
import type { ShellPool } from './pool.ts';
import { fileError, operand, provesAbsence } from './files.ts';
import { words } from './shell.ts';

const TAKEN = 75;

/**
 * In all of these $1 is the lock file. Its text names the holder, if the disk has room for that.
 *
 * With flock, the holder has an exclusive lock, and those who only look take a shared one for an
 * instant. So a contender that can get a shared lock has met no holder, and tries again.
 *
 * Without, each contender makes an empty file named after its process and then looks for those of
 * other living processes: of two contenders, at least one sees the other. No name is used twice,
 * so clearing away the files of the dead cannot hit the living.
 */
const COMMON = `
has_flock() { command -v flock >/dev/null; }
identity() {
  if [ -r /proc/self/stat ]; then
    about=$(sed 's/.*) //' "/proc/$1/stat" 2>/dev/null | cut -d' ' -f1,20)
    boot=$(cat /proc/sys/kernel/random/boot_id 2>/dev/null)
  else
    about=$(TZ=UTC ps -o state= -o lstart= -p "$1")
  fi
  case $about in ''|Z*) return 1 ;; esac
  echo "$1-$(echo "\${about#* }$boot" | tr -cd 0-9a-zA-Z)"
}
rival() {
  for file in "$1.$2".*; do
    name=\${file##*.}
    [ -e "$file" ] && [ "$name" != "$me" ] || continue
    [ "$(identity "\${name%%-*}")" != "$name" ] || return 0
    [ -z "$me" ] || rm -f "$file"
  done
  return 1
}
taken() {
  for try in 1 2 3 4 5; do [ -s "$1" ] || sleep 0.05; done
  head -c 1000 "$1"
  exit ${TAKEN}
}
me=`;

const PREPARE = 'umask 077; { [ -d "$2" ] || mkdir -p "$2"; } && true >>"$1"';

const ACQUIRE = `${COMMON}
umask 077
has_flock || me=$(identity $$) || { echo 'neither flock nor ps can be used' >&2; exit 1; }
tries=0
while :; do
  if has_flock; then
    said=$(flock -n -x 9 2>&1) && break
    [ -z "$said" ] || { echo "$said" >&2; exit 1; }
    flock -n -s 9 || taken "$1"
    flock -u 9
  else
    ! rival "$1" held || taken "$1"
    true >"$1.claim.$me" || exit
    if ! rival "$1" claim; then
      true >"$1.held.$me" || exit
      break
    fi
    rm -f "$1.claim.$me"
  fi
  tries=$((tries + 1))
  [ $tries -lt 200 ] || taken "$1"
  sleep "0.0$(($$ / tries % 9 + 1))"
done
printf '%s\\n' "$2" >"$1" || :`;

const RELEASE = `${COMMON}
true >"$1"
if has_flock; then flock -u 9; else me=$(identity $$) && rm -f "$1.held.$me" "$1.claim.$me"; fi`;

const LOOK = `${COMMON}
[ -f "$1" ] && [ -r "$1" ] || head -c 1 "$1" >/dev/null || exit
if has_flock; then flock -n -s 9 9<"$1" || taken "$1"; else ! rival "$1" held || taken "$1"; fi`;

export async function lock(pool: ShellPool, path: string, holder: string): Promise<LockResult> {
  const file = operand(path);
  // Never given back: it runs nothing else, so nothing can inherit the lock.
  const shell = await pool.take('lock');
  try {
    const acquire = words([ACQUIRE, file, holder.replace(/\p{Cc}+/gu, ' ')]);
    // Sent together. Where the file cannot be made, the first says why.
    const [prepared, acquired] = await Promise.all([
      shell.call(PREPARE, [file, posix.dirname(file)]),
      shell.exchange(`command exec 9<>${words([file])}; _q_call ${acquire}`),
    ]);
    const result = prepared.exitCode === 0 ? acquired : prepared;
    if (result.exitCode === TAKEN) {
      await shell.stop();
      return { kind: 'taken', holder: holderOf(result) };
    }
    if (result.exitCode !== 0) throw fileError(`${pool.label}: cannot lock ${path}`, result);
  } catch (error) {
    await shell.stop();
    throw error;
  }
  let released: Promise<void> | undefined;
  async function release(): Promise<void> {
    // A shell that cannot be asked has lost the lock already, or does so as it ends.
    if (shell.alive) await shell.call(RELEASE, [file]).catch(() => {});
    await shell.stop();
  }
  return {
    kind: 'held',
    isHeld: () => shell.alive && released === undefined,
    release: () => (released ??= release()),
  };
}

export async function lockHolder(pool: ShellPool, path: string): Promise<string | undefined> {
  const result = await pool.share((shell) => shell.call(LOOK, [operand(path)]));
  if (result.exitCode === TAKEN) return holderOf(result);
  if (result.exitCode === 0 || provesAbsence(result)) return undefined;
  throw fileError(`${pool.label}: cannot read the lock ${path}`, result);
}

const holderOf = ({ stdout }: RunResult): string =>
  stdout.toString().split('\n')[0] || 'a run that could not record its name';
