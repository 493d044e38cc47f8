// The snapshots that changes have left in the hosts' state folders, as bases for a replay.
import { posix } from 'node:path';
import type { Piece } from '../../core/history/replay/material.ts';
import type { ReachedHost } from '../../core/model/observation.ts';
import { ROLLED, type Operation } from '../../core/plan/operation/operation.ts';
import { readBase, type FoundBase } from '../../etcd/disk/database/bases.ts';
import { digestOf } from '../../etcd/disk/database/snapshot-digest.ts';
import { Damage, orDamage } from '../../etcd/disk/faults.ts';
import { ifAllowed } from '../../host/scripts.ts';
import { rolledPath, snapshotPath, statePaths } from '../../instance/state-folder/journal.ts';
import type { Observer } from '../observe/observer.ts';

export interface Kept {
  readonly host: string;
  readonly path: string;
  /** Set if a rebuild restored this very file. `revision` is what it was bumped to. */
  readonly founded?: { readonly clusterId: bigint; readonly revision: number | undefined };
}

export const snapshotsOn = ({ facts }: Pick<ReachedHost, 'facts'>): string =>
  statePaths(facts.stateDir).snapshots;

/** Those that changes save first. */
const SAVED = /^\d{8}T\d{6}Z-[0-9a-f]+\.db$/;

export const isKeptName = (name: string): boolean =>
  SAVED.test(name.replace(/-(restored|rolled)\.db$/, '.db'));

/** Those that changes saved first, the newest first. */
export async function keptSnapshots(
  observer: Observer,
  hosts: readonly ReachedHost[],
): Promise<Kept[]> {
  const found = hosts.map(async (host) => {
    const folder = snapshotsOn(host);
    const entries = (await ifAllowed(observer.instance(host.name).files.list(folder))) ?? [];
    return entries
      .filter(({ name }) => SAVED.test(name))
      .map(({ name }) => ({ host: host.name, name, path: posix.join(folder, name) }));
  });
  return (await Promise.all(found)).flat().sort((a, b) => (a.name < b.name ? 1 : -1));
}

/** What a rebuild restored, where one of these logs goes back to the start of its cluster. */
export function foundingSnapshots(
  hosts: readonly ReachedHost[],
  past: readonly Operation[],
  pieces: readonly Piece[],
): Kept[] {
  return past
    .flatMap((operation) => restoredBy(hosts, operation))
    .filter(({ founded }) =>
      pieces.some(({ first, clusterId }) => first === 1 && clusterId === founded?.clusterId),
    );
}

/** The copies on these hosts of the very file that this operation restored, if it was a rebuild. */
export function restoredBy(hosts: readonly ReachedHost[], { id, plan, kept }: Operation): Kept[] {
  const stage = plan.steps.map(({ step }) => step).find((step) => step.kind === 'stage');
  if (!stage) return [];
  const isRolled = kept.some(({ path }) => path.endsWith(ROLLED));
  return hosts
    .map(({ name, facts }) => ({
      host: name,
      path: isRolled ? rolledPath(facts, id) : snapshotPath(facts, id, true),
      founded: { clusterId: stage.clusterId, revision: stage.revision },
    }))
    .filter(({ host, path }) => kept.some((one) => one.host === host && one.path === path));
}

/** Only its checksum shows a value that has rotted since. */
export const isIntact = async (observer: Observer, { host, path }: Kept): Promise<boolean> =>
  (await ifAllowed(digestOf(observer.instance(host).files.download(path))))?.trailer === 'valid';

/** Undefined if it is damaged. */
export async function openKept(
  observer: Observer,
  { host, path, founded }: Kept,
): Promise<FoundBase | undefined> {
  const { files } = observer.instance(host);
  if (!(await isIntact(observer, { host, path }))) return undefined;
  const folder = { host, dataDir: '', walDir: '', inUse: false, live: false };
  const found = await orDamage(readBase(files, path, { path, folder, older: false }));
  if (!found || found instanceof Damage) return undefined;
  if (!founded) return found;
  // Its own index and records are of the cluster before. The first entry of the new log adds a member.
  const { clusterId, revision = found.base.revision } = founded;
  const { sizeBytes } = found.base;
  return {
    base: {
      path,
      folder,
      clusterId,
      revision,
      sizeBytes,
      index: 1,
      term: undefined,
      older: false,
      hasPut: false,
      records: new Map(),
      isAsRestored: true,
      isOrigin: true,
    },
    put: undefined,
    oldest: found.oldest,
    compareWith: async () => {},
  };
}
