import { isBase } from '../../backup/archive/chains.ts';
import { DamagedSnapshotError } from '../../backup/fetch.ts';
import {
  describeLikeness,
  relatePieces,
  relateToBase,
  type Base,
  type Folder,
  type Piece,
} from '../../core/history/replay/material.ts';
import { onwardFrom, routeFrom, type Route } from '../../core/history/replay/routes.ts';
import { reachedHosts } from '../../core/model/observation.ts';
import { Operation } from '../../core/plan/operation/operation.ts';
import type { ClusterState } from '../../core/state/cluster-state.ts';
import type { FoundBase } from '../../etcd/disk/database/bases.ts';
import { Observer } from '../observe/observer.ts';
import type { Backups } from '../replay/backups.ts';
import { foundingSnapshots, openKept, type Kept } from '../replay/kept.ts';
import { surveyLogs } from '../replay/survey.ts';
import { oldestOf, type Miss } from './oldest.ts';
import type { Mark } from './timeline.ts';

/** What a replay might begin with. */
type Origin = { readonly atMs: number } & (
  | {
      readonly kind: 'backup';
      readonly name: string;
      readonly revision: number | undefined;
      /** The archive goes on from it. From any other, only the hosts' logs can. */
      readonly isLinked: boolean;
    }
  | ({ readonly kind: 'kept' } & Kept)
);

const isLinked = (origin: Origin): boolean => origin.kind === 'backup' && origin.isLinked;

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
  readonly #now: ClusterState;
  readonly #folders: readonly Folder[];
  readonly #backups: Backups | undefined;
  readonly #past: readonly Operation[];
  readonly #trustLog: boolean;
  /** Each oldest first. The archive may reach back much further than the hosts' logs. */
  readonly #linked: readonly Origin[];
  readonly #unlinked: readonly Origin[];
  readonly #tried = new Map<Origin, Promise<Start | Miss>>();

  /** `folders` are those of the running members, and `past` the changes that their hosts remember. */
  constructor(
    observer: Observer,
    now: ClusterState,
    folders: readonly Folder[],
    backups: Backups | undefined,
    past: readonly Operation[],
    trustLog: boolean,
  ) {
    [this.#now, this.#past, this.#trustLog] = [now, past, trustLog];
    [this.#observer, this.#folders, this.#backups] = [observer, folders, backups];
    const clusterId = now.main?.clusterId;
    const saved = (backups?.of(observer.name) ?? []).toReversed().flatMap((backup): Origin[] => {
      const { name, savedAtMs } = backup;
      const sidecar = backup.kind === 'described' ? backup.sidecar : undefined;
      if (sidecar && sidecar.clusterId !== clusterId) {
        this.faults.add(leadsNowhere(name));
        return [];
      }
      const [atMs, revision] = [savedAtMs || 0, sidecar?.revision];
      return [{ kind: 'backup', name, atMs, revision, isLinked: isBase(backup) }];
    });
    const kept = past
      .filter(({ plan }) => plan.clusterId === clusterId)
      .flatMap(({ kept: artifacts, startedAtMs: atMs }) =>
        artifacts.flatMap(({ kind, host, path }): Origin[] =>
          kind === 'snapshot' && host && observer.reached(host)
            ? [{ kind: 'kept', host, path, atMs }]
            : [],
        ),
      );
    const origins = [...saved, ...kept].sort(byAge);
    this.#linked = origins.filter(isLinked);
    this.#unlinked = origins.filter((origin) => !isLinked(origin));
  }

  /** From nothing, or from the snapshot that a rebuild made this cluster of. */
  async founding(): Promise<Start | undefined> {
    const logs = await this.#logs([]);
    const route = routeFrom(undefined, logs);
    if (route) return { route, revision: 1, marks: [], archivedBytes: 0 };
    const restored = foundingSnapshots(reachedHosts(this.#now.observation), this.#past, logs);
    return this.#firstOf(restored.map((kept) => ({ kind: 'kept', atMs: 0, ...kept })));
  }

  /** A log reaches back only so far, so those that it leads on from are the newer ones. */
  async oldest(): Promise<Start | undefined> {
    const attempt = (origin: Origin): Promise<Start | Miss> => this.#from(origin);
    const linked = await oldestOf(this.#linked, attempt);
    const since = this.#linked.find(
      (one) => one.kind === 'backup' && one.name === linked?.route.base?.path,
    );
    const earlier = this.#unlinked.filter(({ atMs }) => atMs < (since?.atMs ?? Infinity));
    const other = await oldestOf(earlier, attempt);
    return other && other.revision <= (linked?.revision ?? Infinity) ? other : linked;
  }

  /** Of those from this revision or before. */
  newest(upTo: number): Promise<Start | undefined> {
    const lastOf = (origins: readonly Origin[]): Origin[] =>
      origins.filter((one) => one.kind === 'kept' || (one.revision ?? 0) <= upTo).slice(-MAX_TRIES);
    const origins = [this.#linked, this.#unlinked].flatMap(lastOf);
    return this.#firstOf(origins.sort(byAge).reverse(), upTo);
  }

  /** The times that the archive has for this history. */
  async marks(): Promise<readonly Mark[]> {
    return (await this.#firstOf(this.#linked.slice(-MAX_TRIES).reverse()))?.marks ?? [];
  }

  async #firstOf(origins: readonly Origin[], upTo = Infinity): Promise<Start | undefined> {
    for (const origin of origins) {
      const start = await this.#from(origin);
      if (typeof start === 'object' && start.revision <= upTo) return start;
    }
    return undefined;
  }

  #from(origin: Origin): Promise<Start | Miss> {
    const trying = this.#tried.get(origin) ?? this.#try(origin);
    this.#tried.set(origin, trying);
    return trying;
  }

  async #try(origin: Origin): Promise<Start | Miss> {
    const found = await this.#open(origin);
    if (!found) return 'useless';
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
        this.faults.add(archive?.fault ?? leadsNowhere(origin.name));
      return isTooOld(base, logs) ? 'too-old' : 'useless';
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
      return await this.#backups?.fetch(origin.name, this.#past);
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

const byAge = (a: Origin, b: Origin): number => a.atMs - b.atMs;

const leadsNowhere = (name: string): string =>
  `no log is proven to lead from ${name} to the running cluster`;

/** It knows these members, and their logs no longer go back to it. */
const isTooOld = ({ index, memberIds }: Base, logs: readonly Piece[]): boolean =>
  logs.every(({ first }) => first > index + 1) &&
  logs.some(({ memberId }) => memberId === undefined || (memberIds?.includes(memberId) ?? true));

/** Each try fetches a whole snapshot. */
const MAX_TRIES = 3;
