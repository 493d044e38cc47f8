// Whether the files that etcd's settings name are there, and whether its user may use them.
import { posix } from 'node:path';
import { bindingsOf } from '../../core/model/listeners.ts';
import type { PathFault, StartFacts } from '../../core/model/start.ts';
import { splitUrls } from '../../core/model/url.ts';
import { unique } from '../../core/text/words.ts';
import type { EtcdConfig } from '../../etcd/config/types.ts';
import type { Host } from '../../host/host.ts';
import { settingPath } from './certificates.ts';
import { isWithin, mountHolding, type Mount } from '../machine/mounts.ts';
import type { Places } from '../machine/places.ts';
import { keyedLines, SAY } from '../../host/scripts.ts';

interface Need {
  readonly flag: string | undefined;
  readonly path: string;
  readonly needs: 'read' | 'write' | 'enter';
  /** etcd does not make it. */
  readonly required: boolean;
}

export interface Folders {
  readonly dataDir: string | undefined;
  readonly walDir: string | undefined;
}

// "$1" is etcd's user, "$2" its further groups, "$3" the data and "$4" the WAL. Prints the owner
// and mode of each further path, by its number, or that it is proven missing.
const SCRIPT = `${SAY}
user=$1 groups=$2 data=$3 wal=$4
shift 4
if [ -n "$user" ]; then
  case $user in *[!0-9]*) say uid "$(id -u -- "$user")" ;; *) say uid "$user" ;; esac
  say gids "$(id -G -- "$user")"
  for group in $groups; do
    case $group in *[!0-9]*) say gids "$(getent group "$group" | cut -d: -f3)" ;; *) say gids "$group" ;; esac
  done
  for file in "$wal"/*.wal; do
    [ -f "$file" ] && last=$file
  done
  [ -z "$last" ] || { say segment "$last"; say last "$(ls -ldnL "$last")"; }
fi 2>/dev/null
n=0
for path; do
  n=$((n + 1)) above=$path
  if [ -e "$path" ]; then
    [ -z "$user" ] || say "$n" "$(ls -ldnL "$path")"
  else
    while [ -n "$above" ] && [ ! -e "$above" ]; do above=\${above%/*}; done
    [ ! -x "\${above:-/}" ] || say "$n" missing
  fi
done
[ ! -d "$data" ] || say inodes "$(stat -f -c '%c %d' "$data" 2>/dev/null)"
case $wal in "$data"/*) ;; *) [ ! -d "$wal" ] || say wal-inodes "$(stat -f -c '%c %d' "$wal" 2>/dev/null)" ;; esac`;

export async function readPaths(
  host: Host,
  file: EtcdConfig,
  folders: Folders,
): Promise<Pick<StartFacts, 'paths' | 'freeInodes' | 'walFreeInodes'>> {
  const { user = '', groups = [], prepares } = file.runsAs;
  // What runs before etcd may make its files, or hand them over.
  const needs = prepares ? [] : needsOf(file, folders);
  const checksUser = !prepares && !['', 'root', '0'].includes(user);
  // A container has its own folders above its mounts.
  const above = (path: string): string[] => (checksUser && !file.image ? foldersAbove(path) : []);
  const paths = unique(needs.flatMap(({ path }) => [...above(path), path]));
  const { dataDir = '', walDir = '' } = folders;
  const args = [checksUser ? user : '', groups.join(' '), dataDir, walDir, ...paths];
  const lines = keyedLines((await host.ask(SCRIPT, args)).stdout.toString());

  const [uid] = lines('uid').filter(Boolean).map(Number);
  const gids = lines('gids').flatMap((line) => line.split(' ').filter(Boolean).map(Number));
  const listing = (path: string): string | undefined => lines(String(paths.indexOf(path) + 1))[0];
  const denial = (need: Need, row: string | undefined): PathFault[] => {
    // With a "+" after the mode, an access list may allow more than the mode does.
    const [, mode, owner, group] = /^(\S{10})[.@]? +\d+ +(\d+) +(\d+) /.exec(row ?? '') ?? [];
    if (mode === undefined || !uid) return [];
    const at = Number(owner) === uid ? 1 : gids.includes(Number(group)) ? 4 : 7;
    if (allows(mode.slice(at, at + 3), need.needs, mode.startsWith('d'))) return [];
    const { flag, path } = need;
    return [{ kind: 'denied', flag, path, user, needs: need.needs, ownerId: Number(owner), mode }];
  };
  const faultsOf = (need: Need): PathFault[] => {
    const { flag, path, required } = need;
    const closed = above(path).flatMap((folder) =>
      denial({ ...need, path: folder, needs: 'enter' }, listing(folder)),
    );
    if (closed.length > 0) return closed.slice(0, 1);
    if (listing(path) !== 'missing') return denial(need, listing(path));
    if (required) return [{ kind: 'missing', flag, path }];
    const parent = above(path).findLast((folder) => listing(folder) !== 'missing');
    return parent === undefined ? [] : denial({ ...need, path: parent }, listing(parent));
  };
  const segments = lines('segment').flatMap((path) =>
    denial({ flag: walFlag(file), path, needs: 'write', required: false }, lines('last')[0]),
  );
  const faults = [...needs.flatMap(faultsOf), ...segments];
  const free = (key: string): number | undefined => {
    const [total, left] = (lines(key)[0] ?? '').split(' ').map(Number);
    return total ? left : undefined;
  };
  return {
    // One line says it for a whole folder.
    paths: faults.filter(
      (fault, at) => !faults.slice(0, at).some(({ path }) => isWithin(fault.path, path)),
    ),
    freeInodes: free('inodes'),
    walFreeInodes: free('wal-inodes'),
  };
}

function allows(bits: string, needs: Need['needs'], isFolder: boolean): boolean {
  const [read, write, enter] = [bits[0] === 'r', bits[1] === 'w', /[xst]$/.test(bits)];
  if (needs === 'enter') return enter;
  return needs === 'read' ? read : write && (isFolder ? enter : read);
}

function foldersAbove(path: string): string[] {
  const parent = posix.dirname(path);
  return parent === '/' || parent === path ? [] : [...foldersAbove(parent), parent];
}

const walFlag = ({ settings }: EtcdConfig): string =>
  'wal-dir' in settings ? 'wal-dir' : 'data-dir';

const needOf = (needs: Need['needs'], flag?: string, path = '', required = false): Need[] =>
  path.startsWith('/') ? [{ flag, path, needs, required }] : [];

function needsOf(file: EtcdConfig, { dataDir, walDir }: Folders): Need[] {
  const { program, image, settings, unresolved, configFile } = file;
  const secure = bindingsOf(settings, unresolved).filter(({ isTls }) => isTls);
  const sides = unique(secure.map(({ flag }) => (flag === 'listen-peer-urls' ? 'peer-' : '')));
  const tls = sides.flatMap((side) =>
    ['cert-file', 'key-file', 'trusted-ca-file'].map((flag) => side + flag),
  );
  const logFolders = splitUrls(settings['log-outputs'])
    .filter((to) => to.startsWith('/') && !to.startsWith('/dev/'))
    .map((to) => file.hostPath(posix.dirname(to)));
  const signingKeys = [...(settings['auth-token'] ?? '').matchAll(/,(?:pub|priv)-key=([^,]+)/g)];
  const inData = ['', '/member', '/member/snap', '/member/snap/db'];
  const ownProgram = program?.startsWith('/') && !image ? file.hostPath(program) : undefined;
  const ownLogs = image || settings['enable-log-rotation'] === 'true' ? [] : logFolders;
  return [
    ...needOf('enter', undefined, ownProgram, true),
    // A config file that is missing is the configuration's own fault.
    ...needOf('read', 'config-file', unresolved.includes('name') ? undefined : configFile),
    ...tls.flatMap((flag) => needOf('read', flag, settingPath(file, flag), true)),
    ...signingKeys.flatMap(([, path = '']) =>
      needOf('read', 'auth-token', file.hostPath(path), true),
    ),
    ...ownLogs.flatMap((folder) => needOf('enter', 'log-outputs', folder, true)),
    ...inData.flatMap((part) => needOf('write', 'data-dir', dataDir && dataDir + part)),
    ...needOf('write', walFlag(file), walDir),
  ];
}

export function readOnlyFolders(
  file: EtcdConfig,
  { dataDir, walDir }: Folders,
  mounts: readonly Mount[],
  places: Places,
): PathFault[] {
  const holding = (path: string): Mount | undefined => mountHolding(places.real(path), mounts);
  // A sandbox around quorate itself makes every mount read-only, and leaves etcd's as they are.
  const isSandbox = holding('/')?.readOnly === 'mount';
  const apart = walFlag(file) === 'wal-dir' ? walDir : undefined;
  return Object.entries({ 'data-dir': dataDir, 'wal-dir': apart }).flatMap(([flag, path]) => {
    const mount = path === undefined ? undefined : holding(path);
    if (!path || !mount?.readOnly || (isSandbox && mount.readOnly === 'mount')) return [];
    return [{ kind: 'read-only', flag, path, mount: mount.point }];
  });
}
