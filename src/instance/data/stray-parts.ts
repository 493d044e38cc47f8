import { posix } from 'node:path';
import type { Disk, NearbyCopy, StrayPart } from '../../core/model/disk.ts';
import type { InstanceFacts } from '../../core/model/instance.ts';
import type { Member } from '../../core/model/member.ts';
import { advertisedPeerUrls, liveSettings } from '../../core/model/settings.ts';
import { addressOf, shareEndpoint } from '../../core/model/url.ts';
import { hasWrites } from '../../core/state/members/storage.ts';
import { unique } from '../../core/text/words.ts';
import { DataDir, foldersOf } from '../../etcd/disk/data-dir.ts';
import { readContents } from '../../etcd/disk/database/database.ts';
import type { Host } from '../../host/host.ts';
import { keyedLines, SAY } from '../../host/scripts.ts';
import { isWithin } from '../machine/mounts.ts';

/** Of logs, and of databases: a salvage reads each whole. */
const MAX_OF_A_KIND = 4;

// Nearest first. Beside the data folder only likely names are entered: a dead network mount would hang the look.
const SEARCH = `${SAY}
data=$1 wal=$2
above=\${data%/*}
report() { case $2 in *quorate-aside-* | *quorate-work* | */db.tmp.*) ;; *) say "$1" "$2" ;; esac; }
for file in "$wal"/*.wal?*; do [ ! -f "$file" ] || report log "$wal/*.wal\${file##*.wal}"; done
for folder in "$data"/member/* "$data"/member/wal/* "$data"/* "$data"/*/* "$wal"?* "$data"?* \\
  "$data"?*/wal "$data"?*/member/wal "$above"/*wal* "$above"/*wal*/*; do
  [ -d "$folder" ] && [ ! "$folder" -ef "$wal" ] || continue
  for file in "$folder"/*.wal; do [ ! -f "$file" ] || report log "$folder"; break; done
done
for file in "$data"/member/*/db* "$data"/member/db* "$data"/db* "$data"/*/db "$data"/*/snap/db \\
  "$data"/*.db "$data"?*/snap/db "$data"?*/member/snap/db; do
  [ ! -f "$file" ] || [ "$file" -ef "$data/member/snap/db" ] || report database "$file"
done
# The newest copy that a kubeadm upgrade has left, and the newest of kubespray's playbooks.
last() { for path; do :; done; [ -e "$path" ]; }
if [ "$data" = /var/lib/etcd ]; then
  if last /etc/kubernetes/tmp/kubeadm-backup-etcd-*/etcd/member/snap/db; then
    report database "$path"
    report log "\${path%/snap/db}/wal"
  fi
  ! last /var/backups/etcd-*/snapshot.db || report database "$path"
fi
exit 0`;

/** The logs and databases that were renamed, moved or copied to near the member's own. */
export async function findStrayParts(
  host: Host,
  { dataDir, walDir, manager, volume }: InstanceFacts,
): Promise<StrayPart[]> {
  if (dataDir === undefined || walDir === undefined || manager || volume?.mounted === false)
    return [];
  const { stdout } = await host.ask(
    SEARCH,
    [dataDir, walDir].map((path) => posix.resolve(path)),
  );
  const lines = keyedLines(stdout.toString());
  const found = (kind: string): string[] => unique(lines(kind)).slice(0, MAX_OF_A_KIND);
  const databases = found('database');
  const logs = found('log').map((wal) => ({
    wal,
    database: databases.find((path) => wal === posix.join(path, '../../wal')),
  }));
  const alone = databases.filter((path) => !logs.some(({ database }) => database === path));
  return [...logs, ...alone.map((database) => ({ database }))];
}

/** Without those whose database shows them to be of another cluster on this host, which has ports of its own. */
export async function withoutForeign(
  host: Host,
  facts: InstanceFacts,
  parts: readonly StrayPart[],
): Promise<StrayPart[]> {
  const portOf = (url: string): number | undefined => addressOf(url)?.port;
  const own = advertisedPeerUrls(liveSettings(facts) ?? {}).map(portOf);
  const isForeign = async ({ database }: StrayPart): Promise<boolean> => {
    if (database === undefined || isWithin(database, posix.resolve(facts.dataDir ?? '')))
      return false;
    const contents = await readContents(host, database, true).catch(() => undefined);
    const urls = contents?.membership.members.flatMap(({ peerUrls }) => peerUrls) ?? [];
    return urls.length > 0 && !urls.some((url) => own.includes(portOf(url)));
  };
  const foreign = await Promise.all(parts.map(isForeign));
  return parts.filter((_, at) => !foreign[at]);
}

export function asStray(copy: Omit<NearbyCopy, 'disk'>): { wal: string; database: string } {
  const { wal, snap } = foldersOf({ ...copy, dataDir: copy.folder });
  return { wal, database: posix.join(snap, 'db') };
}

/** Marks those that were plainly this member's, and from which a replay could start. */
export function markBases(
  host: Host,
  facts: InstanceFacts,
  parts: readonly StrayPart[],
  superseded: readonly bigint[],
): Promise<StrayPart[]> {
  const dataDir = posix.resolve(facts.dataDir ?? '');
  const ownUrls = advertisedPeerUrls(liveSettings(facts) ?? {});
  const isBase = async ({ wal, database }: StrayPart): Promise<boolean> => {
    const path = wal ?? database ?? '';
    const isInside = /^(member|db)/.test(posix.relative(dataDir, path));
    // A lone database elsewhere is a backup, and only the operator knows whether there is a newer one.
    if (!isInside && (wal === undefined || !path.startsWith(dataDir))) return false;
    if (wal !== undefined && (await isSuperseded(host, wal, superseded))) return false;
    const members = await membersOfBase(host, { wal, database });
    // A folder with a like name may be another cluster's, as etcd-events is.
    return (
      !!members && (isInside || members.some(({ peerUrls }) => shareEndpoint(peerUrls, ownUrls)))
    );
  };
  return Promise.all(
    parts.map(async (part) => ((await isBase(part)) ? { ...part, isBase: true } : part)),
  );
}

/** With no snap folder, it is read as etcd would read the log alone. */
const readLog = (host: Host, wal: string): Promise<Disk> =>
  new DataDir(host, { dataDir: wal, walDir: wal }).read('bounded', { live: false });

/** A recovery has replaced its cluster, so it lacks every write since. */
async function isSuperseded(
  host: Host,
  wal: string,
  superseded: readonly bigint[],
): Promise<boolean> {
  if (superseded.length === 0) return false;
  const disk = await readLog(host, wal);
  return 'clusterId' in disk && superseded.some((id) => id === disk.clusterId);
}

/** Undefined unless it is a database with writes, or a log with every write since the founding. */
async function membersOfBase(
  host: Host,
  { wal, database }: StrayPart,
): Promise<readonly Member[] | undefined> {
  if (database !== undefined) {
    const contents = await readContents(host, database, false).catch(() => undefined);
    if (hasWrites(contents?.database)) return contents?.membership.members;
  }
  if (wal === undefined) return undefined;
  const disk = await readLog(host, wal);
  if (disk.kind === 'corrupt') return disk.logIsWhole && disk.lastWriteIndex ? [] : undefined;
  return disk.kind === 'data' && disk.log?.origin === 'bootstrap' && disk.log.clientWrites
    ? disk.members
    : undefined;
}
