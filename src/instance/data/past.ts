import { posix } from 'node:path';
import { parseId } from '../../core/model/id.ts';
import { InputError } from '../../core/model/input-error.ts';
import type { InstanceFacts } from '../../core/model/instance.ts';
import type { HostPast, OldDatabase, PastOperation } from '../../core/model/past.ts';
import { Outline, pastOperationOf } from '../../core/plan/operation/outline.ts';
import { readSnapshotFile } from '../../etcd/disk/database/snapshot-file.ts';
import { readFounding } from '../../etcd/disk/wal/founding.ts';
import type { Host } from '../../host/host.ts';
import { ifAllowed, isRefusal, keyedLines } from '../../host/scripts.ts';
import { isAbout, snapshotPath, statePaths, type RecordKey } from '../state-folder/journal.ts';
import { memoryPathOn, readJson, readMemory } from '../state-folder/memory-file.ts';

const NEWEST_OPERATIONS = 12;
const NEWEST_DATABASES = 4;
const MAX_ENTRY_BYTES = 2 ** 20;

const DATES = `
history=$1 superseded=$2 snapshots=$3 data=$4 kubelet=$5
dated() {
  key=$1; shift
  for file; do [ -e "$file" ] && { stat -L -c "$key %Y %y %n" -- "$@"; break; }; done
}
{
  dated history "$history"/*.json
  dated superseded "$superseded"/*
  dated snapshot "$snapshots"/*.db
  if [ -n "$data" ]; then
    real=$data; [ -L "$data" ] && real=$(cd -P "$data" && pwd)
    dated set-aside "$data"?*/member*/snap/db "\${real:-$data}".quorate-aside-*/member*/snap/db \\
      "$data"/quorate-aside-*/member*/snap/db "$data"/member?*/snap/db
  fi
  if [ -n "$kubelet" ]; then
    grep -q kubelet-client-current /etc/kubernetes/kubelet.conf && dated kubeconfig /etc/kubernetes/kubelet.conf
    dated certificate /var/lib/kubelet/pki/kubelet-client-*.pem
    dated pod /var/lib/kubelet/pods/*-*-*-*-*
  fi
} 2>/dev/null
exit 0`;

interface Dated {
  readonly path: string;
  readonly writtenAtMs: number;
}

/** Two round trips, and more only where a database is older than the cluster. */
export async function readHostPast(
  host: Host,
  facts: RecordKey & Pick<InstanceFacts, 'walDir' | 'apiServer'>,
): Promise<HostPast> {
  const { history, superseded, snapshots } = statePaths(facts.stateDir);
  const dataDir = facts.dataDir?.replace(/\/+$/, '') ?? '';
  const args = [history, superseded, snapshots, dataDir, facts.apiServer ? 'yes' : ''];
  const [dates, founding, memory] = await Promise.all([
    ifAllowed(host.ask(DATES, args)),
    facts.walDir === undefined ? undefined : ifAllowed(readFounding(host, facts.walDir)),
    readMemory(host, memoryPathOn(facts)),
  ]);
  const lines = keyedLines(dates?.stdout.toString() ?? '');
  const dated = (key: string): Dated[] =>
    [...new Set(lines(key))].flatMap(parseDated).sort(oldestFirst);

  const older = (kind: OldDatabase['kind']): Promise<OldDatabase[]>[] =>
    dated(kind)
      .filter(({ writtenAtMs }) => founding && !founding.restored && writtenAtMs < founding.atMs)
      .slice(-NEWEST_DATABASES)
      .map((file) => readDatabase(host, kind, file));
  const entries = dated('history').slice(-NEWEST_OPERATIONS);
  const [operations, databases] = await Promise.all([
    Promise.all(entries.map((file) => readOperation(host, facts, file))),
    Promise.all([...older('snapshot'), ...older('set-aside')]),
  ]);
  const kept = new Set(dated('snapshot').map(({ path }) => path));
  const restorable = operations
    .flat()
    .filter(({ id }) => kept.has(snapshotPath(facts, id, true)))
    .map(({ clusterId }) => clusterId);
  return {
    founding,
    memory,
    operations: operations.flat(),
    ...(restorable.length > 0 && { restorable }),
    superseded: dated('superseded').flatMap(({ path, writtenAtMs }) => {
      const clusterId = parseId(posix.basename(path));
      return clusterId === undefined ? [] : [{ clusterId, writtenAtMs }];
    }),
    databases: databases.flat(),
    kubelet: oldestFromApiServer(dated),
  };
}

/**
 * Only a pod from an API server has dashes in its UID. Of a kubelet's own certificate and the config
 * that names it, one waits for an API server: the config in `kubeadm init`, else the certificate.
 * `kubeadm reset` removes them all.
 */
function oldestFromApiServer(dated: (key: string) => Dated[]): Dated | undefined {
  const [[config], [certificate], [pod]] = [
    dated('kubeconfig'),
    dated('certificate'),
    dated('pod'),
  ];
  const later = config && certificate && [config, certificate].sort(oldestFirst)[1];
  return [later, pod].filter((file) => file !== undefined).sort(oldestFirst)[0];
}

const oldestFirst = (a: Dated, b: Dated): number => a.writtenAtMs - b.writtenAtMs;

/** The latest time that the line can stand for: BusyBox may print zeros for a second's fraction. */
function parseDated(line: string): Dated[] {
  const [, seconds, fraction = '', path] =
    /^(\d+) \S+ [\d:]+(?:\.(\d+))?(?: [+-]\d+)? (.+)$/.exec(line) ?? [];
  if (path === undefined) return [];
  const ms = Number(fraction) > 0 ? Math.ceil(Number(`0.${fraction}`) * 1000) : 1000;
  return [{ path, writtenAtMs: Number(seconds) * 1000 + ms }];
}

async function readOperation(
  host: Host,
  facts: RecordKey,
  { path, writtenAtMs }: Dated,
): Promise<PastOperation[]> {
  const entry = await readJson(host, path, Outline, MAX_ENTRY_BYTES);
  return entry && isAbout(entry.plan.hosts, facts) ? [pastOperationOf(entry, writtenAtMs)] : [];
}

async function readDatabase(
  host: Host,
  kind: OldDatabase['kind'],
  file: Dated,
): Promise<OldDatabase[]> {
  try {
    const { revision, members } = await readSnapshotFile(host, file.path);
    const local = host.access.kind === 'local';
    const places = members.map(({ name, peerUrls }) => ({ name, peerUrls }));
    return [{ kind, ...file, local, revision, members: places }];
  } catch (error) {
    if (error instanceof InputError || isRefusal(error)) return [];
    throw error;
  }
}
