import { DamagedSnapshotError } from '../../backup/fetch.ts';
import {
  describeLikeness,
  relatePieces,
  relateToBase,
  type Folder,
  type Piece,
} from '../../core/history/replay/material.ts';
import { onwardFrom, routeFrom, type Route } from '../../core/history/replay/routes.ts';
import { Operation } from '../../core/plan/operation/operation.ts';
import type { FoundBase } from '../../etcd/disk/database/bases.ts';
import { Observer } from '../observe/observer.ts';
import type { Backups } from '../replay/backups.ts';
import { openKept } from '../replay/kept.ts';
import { surveyLogs } from '../replay/survey.ts';
import type { Mark } from './timeline.ts';

/** What a replay might begin with. */
type Origin =
  | { readonly kind: 'backup'; readonly name: string; readonly atMs: number }
  | { readonly kind: 'kept'; readonly host: string; readonly path: string; readonly atMs: number };

/** A base, or nothing, from which the log is proven to lead into the running members' own. */
export interface Start {
  readonly route: Route;
  readonly revision: number;
  /** When the archive saw each revision, where the base has one. */
  readonly marks: readonly Mark[];
  readonly archivedBytes: number;
}

/** Finds where a replay can start: the cluster's founding, a backup, or a snapshot from before a change. */
export class Starts {
  /** Why a backup was of no use. */
  readonly faults = new Set<string>();
  /** Of a start that would do on the operator's word. */
  doubt: string | undefined;
  readonly #observer: Observer;
  readonly #folders: readonly Folder[];
  readonly #backups: Backups | undefined;
  readonly #trustLog: boolean;
  /** Oldest first. */
  readonly #origins: readonly Origin[];
  readonly #tried = new Map<Origin, Promise<Start | undefined>>();

  /** `folders` are those of the running members, and `kept` the snapshots on their hosts. */
  constructor(
    observer: Observer,
    folders: readonly Folder[],
    backups: Backups | undefined,
    kept: readonly Operation[],
    trustLog: boolean,
  ) {
    this.#trustLog = trustLog;
    [this.#observer, this.#folders, this.#backups] = [observer, folders, backups];
    this.#origins = [
      ...(backups?.of(observer.name) ?? [])
        .map(({ name, savedAtMs }): Origin => ({ kind: 'backup', name, atMs: savedAtMs || 0 }))
        .reverse(),
      ...kept.flatMap(({ kept: artifacts, startedAtMs: atMs }) =>
        artifacts.flatMap(({ kind, host, path }): Origin[] =>
          kind === 'snapshot' && host && observer.reached(host)
            ? [{ kind: 'kept', host, path, atMs }]
            : [],
        ),
      ),
    ].sort((a, b) => a.atMs - b.atMs);
  }

  async founding(): Promise<Start | undefined> {
    const route = routeFrom(undefined, await this.#logs([]));
    return route && { route, revision: 1, marks: [], archivedBytes: 0 };
  }

  /** The log reaches back only so far, so those that it leads on from are the newer ones. */
  async oldest(): Promise<Start | undefined> {
    let [low, high] = [0, this.#origins.length];
    let best: Start | undefined;
    for (let at = 0; low < high; at = (low + high) >> 1) {
      const start = await this.#from(this.#origins[at]);
      if (start) [best, high] = [start, at];
      else low = at + 1;
    }
    return best;
  }

  /** Of those from this revision or before. */
  async newest(upTo: number): Promise<Start | undefined> {
    const isLater = (origin: Origin): boolean =>
      origin.kind === 'backup' &&
      (this.#backups?.listed.some(
        (one) =>
          one.name === origin.name && one.kind === 'described' && one.sidecar.revision > upTo,
      ) ??
        false);
    for (const origin of this.#origins
      .filter((one) => !isLater(one))
      .slice(-MAX_TRIES)
      .reverse()) {
      const start = await this.#from(origin);
      if (start && start.revision <= upTo) return start;
    }
    return undefined;
  }

  /** The times that the archive has for this history. */
  async marks(): Promise<readonly Mark[]> {
    return (await this.#from(this.#origins.findLast(({ kind }) => kind === 'backup')))?.marks ?? [];
  }

  #from(origin: Origin | undefined): Promise<Start | undefined> {
    if (!origin) return Promise.resolve(undefined);
    const trying = this.#tried.get(origin) ?? this.#try(origin);
    this.#tried.set(origin, trying);
    return trying;
  }

  async #try(origin: Origin): Promise<Start | undefined> {
    const found = await this.#open(origin);
    if (!found) return undefined;
    const { base } = found;
    const [archive, logs] = [await this.#backups?.archivedAfter(base), await this.#logs([found])];
    const onward = onwardFrom(base, [...(archive?.pieces ?? []), ...logs]);
    const route = onward.kind === 'route' ? onward.route : undefined;
    const end = route?.legs.at(-1)?.piece;
    const isOurs = end
      ? logs.some((piece) => relatePieces(piece, end) === 'same')
      : logs.some((piece) => relateToBase(base, piece) === 'same');
    if (!route || !isOurs) {
      const doubt = describeLikeness(base, logs);
      if (doubt) this.doubt ??= doubt;
      else if (origin.kind === 'backup')
        this.faults.add(
          archive?.fault ?? `no log is proven to lead from ${origin.name} to the running cluster`,
        );
      return undefined;
    }
    const { bases: [first] = [], pieces = [] } = this.#backups?.chainOf(base) ?? {};
    const marks = first
      ? [
          { revision: first.sidecar.revision, atMs: first.savedAtMs },
          ...pieces.map(({ revision, seenAtMs }) => ({ revision, atMs: seenAtMs })),
        ]
      : [];
    const archivedBytes = pieces.reduce(
      (sum, { last, storedBytes }) => sum + (last > base.index ? storedBytes : 0),
      0,
    );
    return {
      route,
      revision: base.revision,
      marks: marks.sort((a, b) => a.revision - b.revision || a.atMs - b.atMs),
      archivedBytes,
    };
  }

  async #open(origin: Origin): Promise<FoundBase | undefined> {
    if (origin.kind === 'kept') return openKept(this.#observer, origin);
    try {
      return await this.#backups?.fetch(origin.name);
    } catch (error) {
      if (!(error instanceof DamagedSnapshotError)) throw error;
      this.faults.add(error.message);
      return undefined;
    }
  }

  async #logs(found: readonly FoundBase[]): Promise<readonly Piece[]> {
    return (
      await surveyLogs(
        this.#observer,
        this.#folders,
        { found, unsound: [], faults: [] },
        this.#trustLog,
      )
    ).pieces;
  }
}

/** Each try fetches a whole snapshot. */
const MAX_TRIES = 3;
