import { SnapshotDigest } from '../../etcd/disk/database/snapshot-digest.ts';
import type { Host } from '../../host/host.ts';
import { DIGEST, runOrThrow } from '../../host/scripts.ts';

const TRANSFER = { timeoutMs: 3_600_000 };

// Synced all at the end, a large file would hold up the syncs of the etcd on the same disk.
const RECEIVE = `umask 077
synced() { dd bs=4M iflag=fullblock oflag=dsync status=none of="$1"; }
synced /dev/null </dev/null 2>/dev/null || synced() { cat >"$1"; }
mkdir -p "\${1%/*}" && synced "$1.part" || { rm -f "$1.part"; exit 1; }`;
const KEEP = `${DIGEST}
case $(digest <"$1.part") in "$2"*) sync "$1.part" && mv "$1.part" "$1" ;; *) rm -f "$1.part"; echo 'it did not arrive whole' >&2; exit 1 ;; esac`;

/** Streams a snapshot into a file that appears only once it is whole, and gives its SHA-256. */
export async function saveOnHost(
  host: Host,
  path: string,
  chunks: AsyncIterable<Uint8Array>,
): Promise<string> {
  const digest = new SnapshotDigest();
  const doing = `save ${path}`;
  await runOrThrow(host, doing, RECEIVE, [path], { ...TRANSFER, input: digest.through(chunks) });
  const { sha256, trailer } = digest;
  await runOrThrow(host, doing, KEEP, [path, trailer === 'valid' ? sha256 : 'none'], TRANSFER);
  return sha256;
}
