import { createHash, randomBytes } from 'node:crypto';
import { mkdir, rm } from 'node:fs/promises';
import { posix } from 'node:path';
import type { Host } from '../host.ts';
import { DIGEST, runOrThrow, VACANCY } from '../scripts.ts';
import { replaceFile } from './replace-file.ts';

interface WriteOptions {
  /** Without it, a file keeps its mode, and a new one gets 0600. */
  readonly mode?: number | undefined;
  /** Refuse unless the file holds exactly this now. A missing file counts as empty. */
  readonly expected?: Uint8Array | undefined;
  /** The old file is first copied there; a later copy adds .1, .2 and so on. */
  readonly keepAs?: string | undefined;
  /** This file is removed once the new one is in place. */
  readonly supersedes?: string | undefined;
}

// The draft is a dot-file, which neither the kubelet nor systemd loads. Its checksum is compared
// because a lost connection looks like the end of the input.
const SCRIPT = `
file=$1 suffix=$2 wanted=$3 expected=$4 mode=$5
fail() { printf '%s\\n' "$1" >&2; exit 1; }
${DIGEST}
holds() { case $(digest <"$1") in "$2"*) ;; *) return 1 ;; esac; }
owner() { ls -ldn "$1" | { read -r _ _ user group _; echo "$user:$group"; }; }
is_ours() { [ -O "$1" ] && [ -G "$1" ]; } 2>/dev/null
folder_at() { [ -d "$1" ] || mkdir -p "$1"; }
${VACANCY}
keep() {
  umask 077
  folder_at "\${1%/*}" || return
  vacancy "$1"
  case $n in 0) last= ;; 1) last=$1 ;; *) last=$1.$((n - 1)) ;; esac
  # A rerun finds its own copy as the last one, and adds no other.
  [ -n "$last" ] && cmp -s "$file" "$last" && return
  draft=\${1%/*}/.quorate-$suffix
  cat "$file" >"$draft" && sync "$draft" && mv "$draft" "$free" || { rm -f "$draft"; return 1; }
}
[ -z "$7" ] || keep "$7" || fail "could not keep a copy as $7"
case $file in /*) ;; *) file=$PWD/$file ;; esac
links=0
while [ -L "$file" ]; do
  [ $((links += 1)) -le 40 ] || fail 'its symbolic links form a loop'
  target=$(readlink "$file") || exit
  case $target in /*) file=$target ;; *) file=\${file%/*}/$target ;; esac
done
folder=\${file%/*}/
draft=$folder.quorate-$suffix
umask "$6"
folder_at "$folder" || exit
umask 077
trap '[ ! -e "$draft" ] || rm -f "$draft"' EXIT
trap 'exit 1' HUP INT TERM PIPE
current=/dev/null
if [ -e "$file" ]; then
  [ -f "$file" ] || fail 'it is not a regular file'
  current=$file
  cp -a "$file" "$draft" || exit
  { is_ours "$file" && is_ours "$draft"; } || [ "$(owner "$file")" = "$(owner "$draft")" ] ||
    fail 'not permitted to keep its owner'
  [ -w "$draft" ] || { chmod u+w "$draft" && mode=\${mode:-u-w}; }
fi
cat >"$draft" || exit
holds "$draft" "$wanted" || fail 'only part of the new content arrived'
[ -z "$mode" ] || chmod "$mode" "$draft" || exit
sync "$draft" || exit
[ -z "$expected" ] || holds "$current" "$expected" ||
  fail 'it has changed since it was read; run the command again'
mv -f "$draft" "$file" || exit
sync "$folder" 2>/dev/null
[ -z "$8" ] || rm -f -- "$8"`;

/**
 * Replaces a file, or the target of a symbolic link, all at once or not at all. Owner, mode and
 * security label are kept. Missing folders are made, and are private unless `mode` is not.
 */
export async function writeFileAtomically(
  host: Host,
  path: string,
  bytes: Uint8Array,
  { mode, expected, keepAs = '', supersedes = '' }: WriteOptions = {},
): Promise<void> {
  const args = [
    path,
    randomBytes(6).toString('hex'),
    sha256(bytes),
    expected ? sha256(expected) : '',
    mode?.toString(8) ?? '',
    (mode ?? 0) & 0o004 ? '022' : '077',
    keepAs,
    supersedes,
  ];
  await runOrThrow(host, `write ${path}`, SCRIPT, args, { input: bytes, timeoutMs: 60_000 });
}

const sha256 = (bytes: Uint8Array): string => createHash('sha256').update(bytes).digest('hex');

/** For a private file of quorate's own, which on this machine takes no shell. */
export async function writeOwnFile(
  host: Host,
  path: string,
  text: string,
  supersedes?: string,
): Promise<void> {
  if (host.access.kind !== 'local')
    return writeFileAtomically(host, path, Buffer.from(text), { supersedes });
  await mkdir(posix.dirname(path), { recursive: true, mode: 0o700 });
  await replaceFile(path, text);
  if (supersedes !== undefined) await rm(supersedes, { force: true });
}
