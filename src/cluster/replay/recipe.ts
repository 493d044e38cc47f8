import { posix } from 'node:path';
import { lastOf, type Folder, type Piece } from '../../core/history/replay/material.ts';
import { upTo, type Route } from '../../core/history/replay/routes.ts';
import { InputError } from '../../core/model/input-error.ts';
import { hostsToRestoreOn } from '../../core/plan/goals/restore.ts';
import { NEW_WAL_BYTES } from '../../core/plan/guards/space.ts';
import { Artifact } from '../../core/plan/operation/operation.ts';
import { refusal, type Refusal } from '../../core/plan/plan.ts';
import type { Gone } from '../../core/plan/recovery/gone.ts';
import { partsOf, Recipe, type Tried } from '../../core/plan/recovery/replayed.ts';
import type { ClusterState } from '../../core/state/cluster-state.ts';
import { isBare } from '../../core/state/members/orphan.ts';
import { bytes } from '../../core/text/words.ts';
import { foldersOf } from '../../etcd/disk/data-dir.ts';
import { Moved } from '../../etcd/disk/faults.ts';
import type { Entry } from '../../etcd/disk/wal/entry.ts';
import { entriesOf, findPieces } from '../../etcd/disk/wal/pieces.ts';
import { downloadLocal } from '../../host/files/local.ts';
import { HostError } from '../../host/host.ts';
import type { Replay, Replayed } from '../../instance/replay.ts';
import { snapshotPath } from '../../instance/state-folder/journal.ts';
import type { ActionContext } from '../apply/actions/result.ts';
import { keyNamesIn, type KeyNames } from '../compare/key-names.ts';
import type { Observer } from '../observe/observer.ts';
import { withBackups, type Backups } from './backups.ts';
import { isKeptName, snapshotsOn } from './kept.ts';
import { foldersOn, isDatabaseName } from './survey.ts';

type Parts = Pick<Recipe, 'host' | 'base' | 'log'>;

/** `known` spares reading the logs a second time. */
export async function replayOf(
  observer: Observer,
  { host, base, log }: Parts,
  backups: Backups | undefined,
  known: readonly Piece[] = [],
): Promise<Replay> {
  const needed = (): Backups => {
    if (backups) return backups;
    throw new InputError(
      'this needs the backups that it was planned with',
      'Name their place again.',
    );
  };
  async function* entries(after: number): AsyncGenerator<Entry[]> {
    for (const leg of log.filter(({ last }) => last > after)) {
      const range = { first: Math.max(leg.first, after + 1), last: leg.last };
      if (leg.kind === 'archive') {
        yield* needed().entries(leg.chain, range.first - 1, range.last);
        continue;
      }
      const { files } = observer.instance(leg.host);
      const holds = (one: Piece): boolean =>
        one.folder?.host === leg.host &&
        one.folder.walDir === leg.walDir &&
        one.first <= range.first &&
        range.last <= lastOf(one);
      const piece =
        known.find(holds) ??
        (await findPieces(files, { ...leg, dataDir: '', inUse: true })).pieces.find(holds);
      if (!piece)
        throw new InputError(
          `${leg.walDir} on ${leg.host} no longer holds entries ${range.first} to ${range.last}`,
          AGAIN,
        );
      yield* entriesOf(files, piece, range);
    }
  }
  if (base.kind === 'nothing') return { base, log: entries };
  if (base.kind === 'backup') {
    const { file, base: found } = await needed().fetch(base.name);
    if (found.sha256 !== base.sha256)
      throw new InputError(`${base.name} has changed since the plan was made`, AGAIN);
    return { base: { kind: 'stream', open: () => downloadLocal(file) }, log: entries };
  }
  const { path, older, restoredAt } = base;
  const open = (): AsyncIterable<Uint8Array> => observer.instance(base.host).files.download(path);
  return {
    base:
      base.host === host
        ? { kind: 'file', path, older, restoredAt }
        : { kind: 'stream', open, older, restoredAt },
    log: entries,
  };
}

const AGAIN = 'Run this again, for a new plan.';

/** Only etcd can tell which revision a log reaches, so a plan rests on a replay that is then thrown away. */
export async function tryRoute(
  observer: Observer,
  route: Route,
  {
    host,
    backups,
    revision,
  }: { host: string; backups: Backups | undefined; revision?: number | undefined },
): Promise<Tried & { readonly keys: KeyNames | undefined }> {
  const { freeBytes = Infinity, dataDir } = observer.instance(host).facts;
  // A member may be running from that disk.
  if (freeBytes < roomFor(route))
    throw new HostError(
      'failed',
      `${host} has ${bytes(freeBytes)} free in ${dataDir}, and a replay needs ${bytes(roomFor(route))}`,
    );
  const pieces = route.legs.map(({ piece }) => piece);
  const request = await replayOf(observer, { host, ...partsOf(route) }, backups, pieces);
  const stop = revision === undefined ? { index: route.index } : { revision };
  return observer.replayOn(host, { ...request, stop }, async (result) => {
    const { index, digest, sizeBytes } = result;
    const parts = partsOf({ ...route, legs: upTo(route.legs, index) });
    const isUsed = parts.base.kind === 'backup' || parts.log.some(({ kind }) => kind === 'archive');
    return {
      recipe: {
        host,
        place: isUsed ? backups?.source : undefined,
        ...parts,
        index,
        revision: result.revision,
        digest,
      },
      sizeBytes,
      keys: await keyNamesIn(result.files, result.path),
    };
  });
}

/** Makes the operation's snapshot, which has to be the very one that the plan showed. */
export async function saveRecipe(
  observer: Observer,
  recipe: Recipe,
  context: ActionContext,
): Promise<Artifact[]> {
  const { host, index, revision, digest, version } = recipe;
  // A resumed run fences again and then comes by here, perhaps with the old data set aside.
  const path = snapshotPath(observer.instance(host).facts, context.operationId, true);
  if (context.kept.some((one) => one.host === host && one.path === path)) return [];
  return withBackups(recipe.place, context.identity, async (backups) => {
    await requireOwnData(observer, recipe);
    const replay = { ...(await replayOf(observer, recipe, backups)), stop: { index }, version };
    const check = (result: Replayed): void => {
      if (result.revision !== revision || result.digest !== digest)
        throw new InputError(
          `the replay is not the one that was planned: it ends at revision ${result.revision}, and that at ${revision}`,
          AGAIN,
        );
    };
    return observer.instance(host).perform({ kind: 'save-replayed', replay, check }, context);
  });
}

/** A resumed recipe comes from one host's journal, and must not have another host's files sent there. */
async function requireOwnData(observer: Observer, { base, log }: Recipe): Promise<void> {
  const check = async (
    host: string,
    path: string,
    fits: (folder: Folder) => boolean,
  ): Promise<void> => {
    const instance = observer.instance(host);
    const own = { name: host, facts: instance.facts, strays: await instance.strayParts() };
    if ((await foldersOn(observer, [own])).some(fits)) return;
    throw new InputError(`${path} on ${host} is no part of its member's data`, AGAIN);
  };
  if (base.kind === 'database') {
    const { dir, base: name } = posix.parse(base.path);
    const isKept = dir === snapshotsOn(observer.instance(base.host)) && isKeptName(name);
    if (!isKept)
      await check(base.host, base.path, (folder) =>
        folder.stray
          ? folder.stray.database === base.path
          : foldersOf(folder).snap === dir && isDatabaseName(name),
      );
  }
  for (const leg of log)
    if (leg.kind === 'wal')
      await check(leg.host, leg.walDir, ({ walDir }) => walDir === leg.walDir);
}

/** A host that will found the new cluster; by preference `wanted`. */
export function hostToReplayOn(
  cluster: ClusterState,
  gone: Gone,
  wanted?: string,
): string | undefined {
  const names = hostsToRestoreOn(cluster)
    .filter((host) => !gone.hasHost(host) && !isBare(host))
    .map(({ name }) => name);
  return names.find((name) => name === wanted) ?? names[0];
}

/** A replay that fails has changed nothing. */
export async function orRefusal<T>(work: Promise<T>): Promise<T | Refusal> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof Moved) return refusal(error.message, 'Run this again.');
    if (!(error instanceof HostError) || error.fault !== 'failed') throw error;
    return refusal(
      error.message,
      "Check that the host has etcd and etcdutl of the data's version, and room for two copies of the database.",
    );
  }
}

/** The base is there twice while it is restored. Then the log is, as entries and as records. */
function roomFor({ base, legs }: Route): number {
  const baseBytes = base?.sizeBytes ?? 0;
  const logBytes = legs.reduce(
    (sum, { piece, first, last }) =>
      sum + (piece.sizeBytes * (last - first + 1)) / piece.marks.length,
    0,
  );
  return baseBytes + Math.max(baseBytes, 2 * logBytes) + NEW_WAL_BYTES;
}
