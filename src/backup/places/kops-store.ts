import { pipeline } from 'node:stream';
import { createGzip } from 'node:zlib';
import * as z from 'zod/mini';
import { messageOf } from '../../core/model/input-error.ts';
import { readAtMost } from '../../host/files/bounded-read.ts';
import type { Place } from './store.ts';

// etcd-manager keeps each backup in a folder of its own, and writes the meta file last.
export const KOPS_DATA = 'etcd.backup.gz';
const KOPS_META = '_etcd_backup.meta';
const KOPS_NAME = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)-\w+$/;
const MAX_META_BYTES = 2 ** 16;
const READS_AT_ONCE = 16;

interface KopsMeta {
  readonly etcdVersion: string;
  readonly memberCount: number | undefined;
}

export type KopsBackup = {
  readonly name: string;
  readonly location: string;
  readonly storedBytes: number;
  readonly savedAtMs: number;
} & (
  | ({ readonly kind: 'kops' } & KopsMeta)
  | { readonly kind: 'damaged'; readonly reason: string }
);

const Meta = z.object({
  etcdVersion: z.string().check(z.minLength(1)),
  clusterSpec: z.optional(z.object({ memberCount: z.optional(z.number()) })),
});

/** A backup may be named by its folder, as etcd-manager-ctl lists it. */
export function withKopsFile(text: string): string {
  const folder = text.replace(/\/+$/, '');
  return KOPS_NAME.test(folder.slice(folder.lastIndexOf('/') + 1))
    ? `${folder}/${KOPS_DATA}`
    : text;
}

export async function listKopsBackups(place: Place): Promise<KopsBackup[]> {
  // Every name begins with its year.
  const files = await place.listBelow('2');
  const sizes = new Map(files.map(({ name, sizeBytes }) => [name, sizeBytes]));
  const names = [...new Set(files.map(({ name }) => name.split('/', 1).join()))].filter((name) =>
    KOPS_NAME.test(name),
  );
  const describe = async (name: string): Promise<KopsBackup> => {
    const storedBytes = sizes.get(`${name}/${KOPS_DATA}`);
    const listed = {
      name,
      location: place.locate(`${name}/${KOPS_DATA}`),
      storedBytes: storedBytes ?? 0,
      savedAtMs: Date.parse(name.replace(KOPS_NAME, '$1')) || 0,
    };
    const meta =
      storedBytes === undefined ? `it has no ${KOPS_DATA}` : await readKopsMeta(place, `${name}/`);
    return typeof meta === 'string'
      ? { ...listed, kind: 'damaged', reason: meta }
      : { ...listed, kind: 'kops', ...meta };
  };
  const backups: KopsBackup[] = [];
  for (let start = 0; start < names.length; start += READS_AT_ONCE)
    backups.push(...(await Promise.all(names.slice(start, start + READS_AT_ONCE).map(describe))));
  return backups;
}

/** Gives why etcd-manager could not use it, if that is so. */
export async function readKopsMeta(place: Place, folder = ''): Promise<KopsMeta | string> {
  const fault = (what: string): string =>
    `its ${KOPS_META} ${what}, so etcd-manager cannot restore it`;
  let bytes: Buffer | undefined;
  try {
    const stream = await place.read(folder + KOPS_META);
    if (!stream) return fault('is missing');
    bytes = await readAtMost(stream, MAX_META_BYTES);
  } catch (error) {
    return `its ${KOPS_META} is unreadable: ${messageOf(error)}`;
  }
  if (!bytes) return fault('is larger than 64 KiB');
  // The manager's own reader takes no byte order mark.
  if (bytes.toString().startsWith('\uFEFF')) return fault('begins with a byte order mark');
  try {
    const { etcdVersion, clusterSpec } = Meta.parse(JSON.parse(bytes.toString()));
    return { etcdVersion, memberCount: clusterSpec?.memberCount };
  } catch {
    return fault('is not JSON with an etcdVersion');
  }
}

/** `folder` is the backup's own, named `name`. */
export async function writeKopsBackup(
  folder: Place,
  name: string,
  snapshot: AsyncIterable<Uint8Array>,
  { etcdVersion, memberCount }: KopsMeta,
): Promise<void> {
  // A failure also destroys the gzip stream, so the store hears of it.
  await folder.write(
    KOPS_DATA,
    pipeline(snapshot, createGzip(), () => {}),
  );
  const timestamp = String(Date.parse(name.replace(KOPS_NAME, '$1')) / 1000);
  const meta = { etcdVersion, timestamp, clusterSpec: { memberCount, etcdVersion } };
  await folder.write(KOPS_META, Buffer.from(`${JSON.stringify(meta, undefined, 2)}\n`));
}

/** kops writes the cluster's spec there before etcd first starts. */
export async function isKopsStore(place: Place): Promise<boolean> {
  const spec = await place.read('control/etcd-cluster-spec');
  spec?.destroy();
  return spec !== undefined;
}
