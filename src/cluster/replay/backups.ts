import { existsSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import {
  archiveOfFile,
  isBase,
  listArchive,
  piecesAfter,
  spansOf,
  type Chain,
  type Span,
} from '../../backup/archive/chains.ts';
import { furthestFirst } from '../../backup/archive/furthest.ts';
import { DamagedPieceError, readEntries } from '../../backup/archive/read.ts';
import { DamagedSnapshotError, fetchSnapshot, type FetchedSnapshot } from '../../backup/fetch.ts';
import type { Backup } from '../../backup/list.ts';
import { isPlace, openPlace } from '../../backup/places/place.ts';
import type { Place } from '../../backup/places/store.ts';
import { verifyFetched } from '../../backup/verify.ts';
import { lastOf, type Base, type Piece } from '../../core/history/replay/material.ts';
import { InputError } from '../../core/model/input-error.ts';
import { Member } from '../../core/model/member.ts';
import { Operation } from '../../core/plan/operation/operation.ts';
import { revisionAfter } from '../../core/plan/recovery/rebuild.ts';
import { listingOf, render, text } from '../../core/text/command.ts';
import { listed, unique } from '../../core/text/words.ts';
import { readBase, type FoundBase } from '../../etcd/disk/database/bases.ts';
import { Damage, orDamage } from '../../etcd/disk/faults.ts';
import type { Entry } from '../../etcd/disk/wal/entry.ts';
import { extend, newPiece } from '../../etcd/disk/wal/pieces.ts';
import { localFiles } from '../../host/files/local.ts';

export const absolute = (text: string): string => (/^s3:/i.test(text) ? text : resolve(text));

/** A backup that was fetched and checked, and the archived log that goes on from it. */
export interface OpenBackup extends FoundBase {
  readonly file: string;
  readonly version: string | undefined;
  readonly members: readonly Member[];
}

/** The backups and the archive in a place, or one snapshot with its own archive. What it fetches lasts until `close`. */
export class Backups {
  readonly source: string;
  /** Newest first. */
  readonly listed: readonly Backup[];
  readonly #chains: readonly Chain[];
  readonly #place: Place | undefined;
  readonly #identity: string | undefined;
  readonly #isFile: boolean;
  #fetched: { name: string; snapshot: FetchedSnapshot; opened?: OpenBackup } | undefined;

  private constructor(
    source: string,
    identity: string | undefined,
    place: Place | undefined,
    { backups, chains }: { backups: Backup[]; chains: Chain[] },
    isFile = false,
  ) {
    [this.source, this.#identity, this.#place] = [absolute(source), identity, place];
    [this.listed, this.#chains, this.#isFile] = [backups, chains, isFile];
  }

  static async open(source: string, identity: string | undefined): Promise<Backups> {
    if (!(await isPlace(source))) {
      if (!/^s3:/i.test(source) && !existsSync(source))
        throw new InputError(
          `there is no folder of backups, and no snapshot, at ${source}`,
          'Check the path.',
        );
      const only = {
        kind: 'foreign',
        name: basename(source),
        location: source,
        storedBytes: 0,
        savedAtMs: NaN,
      } as const;
      const { place, ...archive } = (await archiveOfFile(source)) ?? {
        backups: [only],
        chains: [],
      };
      return new Backups(source, identity, place, archive, true);
    }
    const place = await openPlace(source);
    try {
      return new Backups(source, identity, place, await listArchive(place));
    } catch (error) {
      place.close();
      throw error;
    }
  }

  /** Where a place holds several clusters' backups, only those under this name. */
  of(cluster: string): Backup[] {
    const names = unique(
      this.listed.flatMap((one) => (one.kind === 'described' ? [one.sidecar.cluster] : [])),
    );
    if (this.listed.length === 0)
      throw new InputError(`there is no backup in ${this.source}`, 'Check the place.');
    if (names.length < 2) return [...this.listed];
    if (!names.includes(cluster))
      throw new InputError(
        `${this.source} holds backups of ${listed(names)}, and this cluster is called ${cluster}`,
        render(text`Name one file; ${listingOf(this.source)} shows them.`),
      );
    return this.listed.filter((one) => one.kind === 'described' && one.sidecar.cluster === cluster);
  }

  /** What the archive can restore of that cluster. */
  spansOf(cluster: string): Span[] {
    const own = new Set(this.of(cluster));
    return this.#chains.flatMap(spansOf).filter(({ bases }) => own.has(bases[0]));
  }

  /** The same backups as `of`, those that the archive takes furthest first. */
  toReplayFrom(cluster: string): Backup[] {
    return furthestFirst(this.of(cluster), this.spansOf(cluster));
  }

  /** Throws DamagedSnapshotError. Only the last one that was asked for stays on this machine.
   * `past` are the rebuilds that the hosts remember. */
  async fetch(name: string, past: readonly Operation[] = []): Promise<OpenBackup> {
    if (this.#fetched?.name === name && this.#fetched.opened) return this.#fetched.opened;
    const backup = this.listed.find((one) => one.name === name || this.#isFile);
    if (!backup)
      throw new InputError(
        `${this.source} no longer holds ${name}`,
        'Run this again, for a new plan.',
      );
    await this.#fetched?.snapshot.dispose();
    const snapshot = await fetchSnapshot(backup.location, this.#identity);
    this.#fetched = { name, snapshot };
    const verdict = await verifyFetched(snapshot);
    if (verdict.kind === 'damaged') throw new DamagedSnapshotError(backup.location, verdict.reason);
    const { sha256, sidecar, clusterVersion: version, members } = verdict;
    const isAsRestored = past.some(
      ({ plan }) =>
        plan.recovery?.successor === sidecar?.clusterId && revisionAfter(plan) === verdict.revision,
    );
    const about = {
      path: name,
      folder: undefined,
      older: false,
      sha256,
      // No cluster's log goes on from a copy's index.
      clusterId: sidecar?.ofCopy ? 0n : sidecar?.clusterId,
      isAsRestored,
    };
    const found = await orDamage(readBase(localFiles, snapshot.path, about));
    if (!found || found instanceof Damage)
      throw new DamagedSnapshotError(backup.location, found?.message ?? 'it is empty');
    return (this.#fetched.opened = { ...found, file: snapshot.path, version, members });
  }

  /** The chain that the daemon saw to be one history with this backup. */
  chainOf({ path }: Base): Chain | undefined {
    const backup = this.listed.find(({ name }) => name === path);
    return this.#chains.find(({ id }) => backup && isBase(backup) && id === backup.sidecar.chain);
  }

  /** Reads and checks the archive from a backup on. `fault` says why it was not read to its end. */
  async archivedAfter(base: Base): Promise<{ pieces: Piece[]; fault?: string }> {
    const chain = this.chainOf(base);
    if (!chain) return { pieces: [] };
    const piece = newPiece({
      folder: undefined,
      chain: chain.id,
      clusterId: base.clusterId,
      first: base.index + 1,
    });
    piece.wrote.add(base);
    let fault: string | undefined;
    try {
      for await (const entries of this.entries(chain.id, base.index))
        for (const entry of entries) extend(piece, entry);
    } catch (error) {
      if (!(error instanceof DamagedPieceError)) throw error;
      fault = error.message;
    }
    piece.commit = lastOf(piece);
    const beyond = chain.pieces.find(({ last }) => last > piece.commit);
    if (beyond)
      fault ??= `the archive lacks entries ${piece.commit + 1} to ${beyond.first - 1}, before ${beyond.location}`;
    return { pieces: piece.marks.length > 0 ? [piece] : [], ...(fault && { fault }) };
  }

  async *entries(id: string, after: number, upTo?: number): AsyncGenerator<Entry[]> {
    const chain = this.#chains.find((one) => one.id === id);
    if (!chain || !this.#place)
      throw new InputError(`${this.source} does not hold the archive ${id}`, 'Check the place.');
    const wanted = { after, upTo, identity: this.#identity };
    for await (const { entries } of readEntries(this.#place, piecesAfter(chain, after), wanted))
      yield entries;
  }

  async close(): Promise<void> {
    this.#place?.close();
    await this.#fetched?.snapshot.dispose();
  }
}

export async function withBackups<T>(
  source: string | undefined,
  identity: string | undefined,
  use: (backups: Backups | undefined) => Promise<T>,
): Promise<T> {
  const backups = source === undefined ? undefined : await Backups.open(source, identity);
  try {
    return await use(backups);
  } finally {
    await backups?.close();
  }
}
