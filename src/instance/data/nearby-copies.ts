import { posix } from 'node:path';
import { Disk, NearbyCopy } from '../../core/model/disk.ts';
import { InstanceFacts } from '../../core/model/instance.ts';
import { HostPast } from '../../core/model/past.ts';
import { hasWrites } from '../../core/state/members/storage.ts';
import { unique } from '../../core/text/words.ts';
import { DataDir } from '../../etcd/disk/data-dir.ts';
import type { Host } from '../../host/host.ts';
import { keyedLines, SAY } from '../../host/scripts.ts';

const MAX_FOLDERS = 8;
/** A cluster's first keys are seldom written again, so they outlast compactions. */
const FIRST_REVISIONS = [2, 3, 4, 5, 6, 7, 8, 9];

// Beside the folder, others are entered only by a likely name, unless it may have been begun anew: a dead
// network mount among them would hang the look.
const SEARCH = `${SAY}
data=$1 wide=$2 config=$3 pid=$4
try() {
  for folder; do
    # A data folder that is itself called member cannot be moved into itself, so its parts count as loose.
    [ ! -d "$folder/member/wal" ] || [ "$folder/member" -ef "$data" ] || report found "$folder" "$folder/member"
    case $folder in "$data") ;; */member | */member/) continue ;; esac
    [ ! -d "$folder/wal" ] || [ ! -f "$folder/snap/db" ] || report loose "$folder" "$folder"
  done
}
report() {
  [ "$3/snap" -ef "$data/member/snap" ] || [ "$3" -ef "$data/member" ] && return
  real=$(cd -P "$2" && pwd) || return
  case $real in *quorate-aside-* | *quorate-work*) ;; *) say "$1" "$real" ;; esac
}
above=\${data%/*}
try "$data" "$data"/* "$data"/*/* "$above/" "\${above%/*}/" "$data"?* "$above"/*etcd* "$above"/*data*
for wal in "$data"/member/wal?*; do
  suffix=\${wal#"$data"/member/wal}
  [ ! -f "$data/member/snap$suffix/db" ] || say renamed "$suffix"
done
try /var/lib/etcd /var/lib/etcd/* /*.etcd
[ -z "$pid" ] || try "/proc/$pid/cwd"/*.etcd
[ -z "$wide" ] || try "$above"/* "$above"/*etcd*/* "\${config%/*}"/* "\${config%/*}"/*/*.etcd
exit 0`;

type Place = Pick<NearbyCopy, 'folder' | 'isLoose' | 'suffix'>;

/** The data folders above, below and beside a member's own, and where etcd looks by default. */
export async function findNearbyFolders(
  host: Host,
  facts: InstanceFacts,
  past: HostPast | Promise<HostPast>,
  reading: Promise<Disk>,
): Promise<Place[]> {
  const { dataDir, manager, volume, config, process } = facts;
  if (dataDir === undefined || manager || volume?.mounted === false) return [];
  const search = async (isWide: boolean): Promise<Place[]> => {
    const pid = process.kind === 'running' ? String(process.pid) : '';
    const { stdout } = await host.ask(SEARCH, [
      dataDir,
      isWide ? 'wide' : '',
      config.path ?? dataDir,
      pid,
    ]);
    const lines = keyedLines(stdout.toString());
    const found = lines('found');
    const member = posix.join(dataDir, 'member');
    return [
      ...lines('renamed').map((suffix) => ({ folder: member, isLoose: true, suffix })),
      ...unique([...found, ...lines('loose')]).map((folder) =>
        found.includes(folder) ? { folder } : { folder, isLoose: true },
      ),
    ].slice(0, MAX_FOLDERS);
  };
  const isYoung = (await past).founding?.restored === false;
  const near = search(isYoung);
  near.catch(() => {});
  const disk = await reading;
  const isBare = disk.kind !== 'data' || !hasWrites(disk.database) || disk.members.length === 1;
  return isBare && !isYoung ? search(true) : near;
}

/** `inUse` is the folder that etcd has now, and `current` what it holds. */
export async function readNearby(
  host: Host,
  place: Place,
  inUse: DataDir | undefined,
  current: Disk,
): Promise<NearbyCopy> {
  const copy = new DataDir(host, { ...place, dataDir: place.folder });
  const disk = await copy.read('bounded', { live: false });
  if (disk.kind !== 'data' || !disk.database) return { ...place, disk };
  const ends = [
    disk.database.revision,
    (current.kind === 'data' && current.database?.revision) || 0,
  ];
  const request = { spans: [], revisions: unique([...ends, ...FIRST_REVISIONS]) };
  const both = await Promise.all([copy.fingerprints(request), inUse?.fingerprints(request)]);
  const [isContinued, continues, ...first] = [...ends, ...FIRST_REVISIONS].map((end) => {
    const [its, ours] = both.map((one) => one?.records.find(({ revision }) => revision === end));
    return its && ours && its.digest === ours.digest;
  });
  const { revision, compactRevision } = (current.kind === 'data' && current.database) || {};
  const bumped = revision === compactRevision ? await inUse?.lastWrite() : undefined;
  // The compaction that comes with a bump removes a deletion's record, so only a put can be missed.
  const last = bumped?.isBumped ? await copy.lastWrite() : undefined;
  return {
    ...place,
    disk,
    isContinued,
    ...(bumped && last?.isPut && !last.isBumped && { bumpedFrom: bumped.revision }),
    ...(continues && { continues }),
    ...(first.includes(false) && { isUnrelated: true }),
  };
}
