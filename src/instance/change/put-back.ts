import { posix } from 'node:path';
import type { Host } from '../../host/host.ts';
import { runOrThrow } from '../../host/scripts.ts';
import { setAside } from './set-aside.ts';

// Between filesystems it is copied, and the original stays where it is, under another name.
const MOVE = `trap '' HUP INT PIPE TERM
from=$1 data=$2 wal=$3 suffix=$4
device() { df -P "$1" | awk 'NR == 2 { print $1, $NF }'; }
move() {
  if [ "$(device "$1")" = "$(device "\${2%/*}/")" ]; then mv "$1" "$2"; return; fi
  rm -rf "$2.quorate-work" && cp -a "$1" "$2.quorate-work" && sync && mv "$2.quorate-work" "$2" &&
    mv "$1" "$1.$suffix"
}
[ -d "$data" ] || mkdir -p -m 700 "$data" || exit
[ ! -d "$from/member" ] || move "$from/member" "$data/member" || exit
case $from in */quorate-found) rmdir "$from" 2>/dev/null ;; esac
[ "$wal" = "$data/member/wal" ] || [ -e "$wal" ] || move "$data/member/wal" "$wal"`;

// They get a `member` of their own first, with their owner, since the rebuilt data takes that one's.
const GATHER = `trap '' HUP INT PIPE TERM
from=$1 member=$2/member suffix=$3
for part in snap wal; do
  [ -d "$from/$part$suffix" ] || continue
  owner=$(ls -ldnL "$from/$part$suffix" | awk '{ print $3 ":" $4 }')
  mkdir -p -m 700 "$member" && chown "$owner" "$member" && [ ! -e "$member/$part" ] &&
    mv "$from/$part$suffix" "$member/$part" || exit
done`;

const IS_ANOTHER = `[ ! "$1/member" -ef "$2/member" ] || { echo 'it is the folder in use' >&2; exit 1; }`;

const MOVE_MS = 3_600_000;

/** Moves a misplaced copy to where etcd looks, and gives where what was there has gone. */
export async function putBack(
  host: Host,
  folders: Record<'from' | 'dataDir' | 'walDir', string> & {
    readonly isLoose?: boolean | undefined;
    readonly suffix?: string | undefined;
  },
  operationId: string,
): Promise<string[]> {
  const { isLoose, suffix = '', dataDir, walDir } = folders;
  // Renamed parts lie in the very folder that is set aside.
  const from = isLoose
    ? posix.join(suffix ? dataDir : folders.from, 'quorate-found')
    : folders.from;
  if (isLoose)
    await runOrThrow(host, `move the data in ${folders.from}`, GATHER, [
      folders.from,
      from,
      suffix,
    ]);
  // Once it has moved, what lies in the data folder is the copy itself.
  const isThere = await host.list(posix.join(from, 'member'));
  await runOrThrow(host, `move ${from}/member`, IS_ANOTHER, [from, dataDir]);
  const kept = isThere ? await setAside(host, folders, operationId) : [];
  const args = [from, dataDir, walDir, `quorate-aside-${operationId}`];
  await runOrThrow(host, `move ${from}/member into ${dataDir}`, MOVE, args, { timeoutMs: MOVE_MS });
  return kept;
}
