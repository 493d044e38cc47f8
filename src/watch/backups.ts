import { shareProcess } from '../backup/lineage.ts';
import { listBackups, type DescribedBackup } from '../backup/list.ts';
import { openPlace } from '../backup/places/place.ts';
import type { Place } from '../backup/places/store.ts';
import { describeSpared } from '../backup/retention.ts';
import type { MemberProcess } from '../backup/sidecar.ts';
import { backUp, processesOf } from '../cluster/upkeep/back-up.ts';
import { replacementIn } from '../core/history/memory.ts';
import { messageOf } from '../core/model/input-error.ts';
import type { BackupStanding } from '../core/model/watched.ts';
import { assess } from '../core/state/assess.ts';
import type { ClusterState } from '../core/state/cluster-state.ts';
import type { Reached } from '../core/upkeep/rolled-back.ts';
import { Archiver, type ArchiveSpan } from './archive/archiver.ts';
import type { BackupSchedule } from './settings.ts';
import { visit, type WatchedCluster } from './visit.ts';

const HASH_MS = 60_000;
const MAX_RETRY_MS = 300_000;

/** Saves one cluster on a schedule, as `backup save` does, and archives its log in between. */
export class Backups {
  readonly #subject: WatchedCluster;
  readonly #schedule: BackupSchedule;
  readonly #archiver: Archiver;
  #failure: string | undefined;
  #retryMs = 0;
  #hasListed = false;
  #hadQuorum = true;
  #running: Promise<void> | undefined;

  constructor(subject: WatchedCluster, schedule: BackupSchedule) {
    this.#subject = subject;
    this.#schedule = schedule;
    this.#archiver = new Archiver(subject, schedule);
  }

  /** Only a backup of the cluster that is remembered counts, and none from the future. */
  get status(): BackupStanding {
    const { to: place, everyMs } = this.#schedule;
    const { lastBackup: last, memory } = this.#subject.stateFile.entries;
    const counts =
      last?.place === place &&
      last.clusterId === (memory ?? last).clusterId &&
      last.atMs <= Date.now();
    return { place, everyMs, newestAtMs: counts ? last.atMs : undefined, failure: this.#failure };
  }

  get archiveLagMs(): number | undefined {
    return this.#archiver.lagMs;
  }

  get archiveSpan(): ArchiveSpan | undefined {
    return this.#archiver.span;
  }

  get archived(): Reached | undefined {
    return this.#archiver.reached;
  }

  get running(): Promise<unknown> {
    return Promise.all([this.#running, this.#archiver.running]);
  }

  afterLook(now: ClusterState): void {
    this.#archiver.afterLook(now);
    // What failed in an outage is worth trying as soon as that ends.
    if (now.hasQuorum && !this.#hadQuorum) this.#retryMs = 0;
    this.#hadQuorum = now.hasQuorum;
    const isWanted = this.#isDue() || !this.#hasListed;
    if (this.#running || !isWanted || performance.now() < this.#retryMs) return;
    this.#running = this.#attempt(now)
      .catch((error: unknown) => this.#fail(messageOf(error)))
      .finally(() => (this.#running = undefined));
  }

  #isDue(): boolean {
    const { newestAtMs = -Infinity, everyMs } = this.status;
    return Date.now() - newestAtMs >= everyMs || this.#archiver.needsBase;
  }

  async #attempt({ observation: { watched }, histories }: ClusterState): Promise<void> {
    const subject = this.#subject;
    const place = await openPlace(this.#schedule.to);
    try {
      await this.#findNewest(place);
      if (!this.#isDue()) {
        this.#failure = undefined;
        return await this.#archiver.findSpans(place);
      }
      const chainOf = await this.#archiver.expectBase();
      const wasForBase = this.#archiver.needsBase;
      await visit(subject, [subject.poller.scope], async (observer) => {
        const hashMs = subject.settings.hashes ? HASH_MS : 0;
        const sparesWrites = histories.length <= 1;
        const seen = await observer.observe({ depth: 'bounded', hashMs, sparesWrites });
        const now = assess({ ...seen, watched });
        // An empty cluster may have overtaken the old revision since the watch saw it replaced.
        if (replacementIn(now) ?? subject.stateFile.entries.memory?.replacedBy)
          return this.#fail('this is not the cluster that was seen before');
        const options = { ...this.#schedule, replacedAtMs: subject.stateFile.entries.replacedAtMs };
        const save = await backUp(now, {
          observer,
          place,
          options,
          chainOf,
          signal: subject.signal,
        });
        if (!save.backup) return this.#fail(save.reason ?? save.outcome);
        const { sidecar, savedAtMs: atMs, location } = save.backup;
        subject.stateFile.entries.lastBackup = {
          place: options.to,
          clusterId: sidecar.clusterId,
          atMs,
        };
        this.#failure = undefined;
        this.#archiver.noteBase(sidecar);
        if (wasForBase && !sidecar.chain) this.#backOff();
        const warnings = [...(save.warnings ?? []), ...(save.reason ? [save.reason] : [])];
        const saved = `Saved revision ${sidecar.revision} as ${location}`;
        subject.tell({
          level: warnings.length > 0 ? 'warning' : 'info',
          event: 'backup-saved',
          message: [saved, ...describeSpared(save.spared ?? []), ...warnings].join('; '),
        });
        await this.#archiver.findSpans(place);
      });
    } finally {
      place.close();
    }
  }

  /** The place knows best: another daemon may have saved one, or somebody deleted ours. */
  async #findNewest(place: Place): Promise<void> {
    this.#hasListed = true;
    const { name, stateFile } = this.#subject;
    // A key that may only write must still save, and then the ledger's word stands.
    const backups = await listBackups(place).catch(() => undefined);
    if (!backups) return;
    const alike = backups
      .filter((backup) => backup.kind === 'described')
      .filter(
        ({ sidecar: { cluster, clusterId }, savedAtMs }) =>
          cluster === name &&
          clusterId === (stateFile.entries.memory?.clusterId ?? clusterId) &&
          savedAtMs <= Date.now() &&
          savedAtMs < (stateFile.entries.memory?.replacedBy?.atMs ?? Infinity),
      );
    // Another cluster with this name and these IDs must not keep this one from being saved.
    const isTaken = ({ savedAtMs, sidecar }: DescribedBackup): boolean =>
      savedAtMs === stateFile.entries.lastBackup?.atMs || !sidecar.processes?.length;
    const processes = alike.slice(0, 1).every(isTaken) ? [] : await this.#askProcesses();
    const newest = alike.find(
      (one) => isTaken(one) || processes.length === 0 || shareProcess(one.sidecar, { processes }),
    );
    stateFile.entries.lastBackup = newest && {
      place: this.#schedule.to,
      clusterId: newest.sidecar.clusterId,
      atMs: newest.savedAtMs,
    };
  }

  #askProcesses(): Promise<MemberProcess[]> {
    return visit(this.#subject, [this.#subject.poller.scope], async (observer) => {
      const now = assess(await observer.observe({ depth: 'bounded', hashMs: 0 }));
      return processesOf(now.main?.copies ?? [], observer);
    });
  }

  #backOff(): void {
    this.#retryMs = performance.now() + Math.min(this.#schedule.everyMs / 4, MAX_RETRY_MS);
  }

  #fail(reason: string): void {
    const { signal } = this.#subject;
    if (signal.aborted) return;
    this.#backOff();
    const message = `No backup was saved: ${reason}`;
    if (this.#failure === undefined)
      this.#subject.tell({ level: 'warning', event: 'backup-failed', message });
    this.#failure = reason;
  }
}
