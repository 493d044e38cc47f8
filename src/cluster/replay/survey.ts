import { posix } from 'node:path';
import {
  confirmLikeness,
  describeLikeness,
  isRenumbered,
  type Folder,
} from '../../core/history/replay/material.ts';
import { ReachedHost } from '../../core/model/observation.ts';
import type { Survey, Unsound } from '../../core/plan/recovery/salvage.ts';
import type { Misplaced } from '../../core/state/hosts/nearby.ts';
import { foldersOf } from '../../etcd/disk/data-dir.ts';
import { readBase, type FoundBase } from '../../etcd/disk/database/bases.ts';
import { readContents } from '../../etcd/disk/database/database.ts';
import { Damage, Moved, orDamage } from '../../etcd/disk/faults.ts';
import { hasSnapOfRestore, putsAskedIn } from '../../etcd/disk/restored-data.ts';
import { findPieces } from '../../etcd/disk/wal/pieces.ts';
import { HostError, type Files } from '../../host/host.ts';
import { ifAllowed } from '../../host/scripts.ts';
import { asStray } from '../../instance/data/stray-parts.ts';
import { loadOperations } from '../apply/journal.ts';
import type { Observer } from '../observe/observer.ts';

const ASIDE = 'quorate-aside-';

/** The data folders in use on these hosts, then those that were set aside, and the stray parts. */
export async function foldersOn(
  observer: Observer,
  hosts: readonly Pick<ReachedHost, 'name' | 'facts' | 'strays' | 'nearby'>[],
): Promise<Folder[]> {
  const found = hosts.map(
    async ({ name: host, facts, strays = [], nearby = [] }): Promise<Folder[]> => {
      const { dataDir, walDir, process } = facts;
      if (dataDir === undefined || walDir === undefined) return [];
      const { files } = observer.instance(host);
      const starting = async (start: string): Promise<string[]> => {
        const folder = posix.dirname(start);
        const entries = (await ifAllowed(files.list(folder))) ?? [];
        return entries
          .map(({ name }) => posix.join(folder, name))
          .filter((path) => path.startsWith(start));
      };
      const data = posix.resolve(dataDir);
      const aside = (
        await Promise.all([`${data}.${ASIDE}`, `${data}/${ASIDE}`].map(starting))
      ).flat();
      const isWalInside = walDir.startsWith(`${data}/member/`);
      return [
        { host, dataDir, walDir, inUse: true, live: process.kind === 'running' },
        ...aside.map((folder) => ({
          host,
          dataDir: folder,
          walDir: isWalInside
            ? folder + walDir.slice(data.length)
            : `${walDir}.${folder.slice(folder.lastIndexOf(ASIDE))}`,
          inUse: false,
          live: false,
        })),
        ...[...strays, ...nearby.filter(({ continues }) => continues).map(asStray)].map(
          (stray) => ({
            host,
            dataDir: '',
            walDir: stray.wal ?? '',
            inUse: false,
            live: false,
            stray,
          }),
        ),
      ];
    },
  );
  return (await Promise.all(found)).flat();
}

/** The same folders, with this misplaced copy in the place of what its host uses. */
export function asPutBack(folders: readonly Folder[], copy: Misplaced): Folder[] {
  const [host, stray] = [copy.host.name, asStray(copy)];
  return [
    { host, dataDir: '', walDir: stray.wal ?? '', inUse: true, live: false, stray },
    ...folders.filter((one) => one.host !== host || !(one.inUse || one.walDir === stray.wal)),
  ];
}

export const isDatabaseName = (name: string): boolean => name === 'db' || name.endsWith('.snap.db');

interface Databases {
  readonly found: readonly FoundBase[];
  readonly unsound: readonly Unsound[];
  readonly faults: readonly string[];
}

async function databasesIn(files: Files, folder: Folder): Promise<string[]> {
  if (folder.stray) return folder.stray.database === undefined ? [] : [folder.stray.database];
  const { snap } = foldersOf(folder);
  const names = ((await files.list(snap)) ?? []).map(({ name }) => name).sort();
  return names.filter(isDatabaseName).map((name) => posix.join(snap, name));
}

/** A stray part that changes or may not be read is another etcd's, and must not stop a salvage. */
async function unlessForeign<T>({ stray }: Folder, reading: Promise<T>): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (
      stray &&
      (error instanceof Moved || (error instanceof HostError && error.fault === 'denied'))
    )
      return undefined;
    throw error;
  }
}

/** Each `db` and `.snap.db`. Where its last tree is damaged, the one before is tried. */
export async function findDatabases(
  observer: Observer,
  folders: readonly Folder[],
): Promise<Databases> {
  const [found, unsound, faults]: [FoundBase[], Unsound[], string[]] = [[], [], []];
  for (const folder of folders) {
    const { files } = observer.instance(folder.host);
    for (const path of await databasesIn(files, folder)) {
      const read = (older: boolean): Promise<FoundBase | Damage | undefined> =>
        unlessForeign(folder, orDamage(readBase(files, path, { path, folder, older })));
      let base = await read(false);
      if (base instanceof Damage) {
        if (folder.inUse) faults.push(`on ${folder.host}, ${base.message}`);
        const { database } = (await readContents(files, path, false).catch(() => undefined)) ?? {};
        if (database)
          unsound.push({ folder, index: database.consistentIndex, revision: database.revision });
        base = await read(true);
      }
      if (base && !(base instanceof Damage)) found.push(base);
    }
  }
  return { found, unsound, faults };
}

/**
 * Tells the copies and backups of a database that etcd made from one of these logs alone. The log
 * has written them, and yet they lack what was restored.
 */
export async function madeFromLogsOf(
  observer: Observer,
  folders: readonly Folder[],
): Promise<(found: FoundBase) => Promise<boolean>> {
  const logs = await Promise.all(
    folders.map(({ host, walDir }) => putsAskedIn(observer.instance(host).files, walDir)),
  );
  return async ({ base: { folder, path, revision, index }, oldest }) => {
    if (revision > index || !logs.some((asked) => oldest.every((mark) => asked.has(mark))))
      return false;
    const beside = folder && (await observer.instance(folder.host).files.list(posix.dirname(path)));
    return !hasSnapOfRestore(beside ?? []);
  };
}

/** Reads every folder's log, and holds it against these databases. */
export async function surveyLogs(
  observer: Observer,
  folders: readonly Folder[],
  { found, unsound, faults }: Databases,
  trustLog = false,
): Promise<Survey> {
  const bases = found.map(({ base }) => base);
  const puts = found.flatMap(({ put }) => put ?? []);
  const [logs] = await Promise.all([
    Promise.all(
      folders
        .filter(({ walDir }) => walDir !== '')
        .map(async (folder) => {
          const { files } = observer.instance(folder.host);
          const log = await unlessForeign(folder, findPieces(files, folder, puts));
          return { folder, pieces: [], damage: [], isCutShort: true, ...log };
        }),
    ),
    Promise.all(found.map((one) => one.compareWith(found))),
  ]);
  const read = logs.flatMap((log) => log.pieces);
  const past = read.some(({ resembles }) => resembles?.size)
    ? await loadOperations(observer, undefined, () => {})
    : [];
  const founded = past.flatMap(({ plan }) => plan.recovery?.successor ?? []);
  const pieces = confirmLikeness(read, founded, trustLog);
  const renumbered = bases.flatMap((base) =>
    base.folder && isRenumbered(base, pieces) ? [{ ...base, folder: base.folder }] : [],
  );
  return {
    bases: bases.filter((base) => !base.folder || !isRenumbered(base, pieces)),
    unsound: [...unsound, ...renumbered],
    pieces,
    cutShort: logs.filter(({ isCutShort }) => isCutShort).map(({ folder }) => folder),
    faults: [
      ...faults,
      ...bases.flatMap((base) => (base.folder && describeLikeness(base, pieces)) ?? []),
      ...renumbered.map(
        ({ folder, path }) =>
          `on ${folder.host}, ${path} holds later writes than its index says, as after a restore`,
      ),
      ...logs.flatMap(({ folder, damage }) =>
        folder.inUse ? damage.slice(0, 3).map((one) => `on ${folder.host}, ${one}`) : [],
      ),
    ],
  };
}
