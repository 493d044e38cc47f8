import { setTimeout as sleep } from 'node:timers/promises';
import { REAL_ADAPTERS } from '../cluster/adapters.ts';
import { writeMemory } from '../cluster/memory/write.ts';
import { wordsForSet } from '../commands/target/target.ts';
import { summarize } from '../core/history/continuity.ts';
import { realHistory, remember, servingSummaries } from '../core/history/memory.ts';
import { hex } from '../core/model/id.ts';
import { InputError, messageOf } from '../core/model/input-error.ts';
import { answersOf, type Observation } from '../core/model/observation.ts';
import type { ClusterReport } from '../core/model/report.ts';
import { examine, reportOf, type Diagnosis } from '../core/report/diagnose.ts';
import { assess } from '../core/state/assess.ts';
import { membersIn, type ClusterState } from '../core/state/cluster-state.ts';
import { duration } from '../core/text/words.ts';
import { growthPerHour, withSample, type SizeSample } from '../core/upkeep/growth.ts';
import { Backups } from './backups.ts';
import { changesBetween, type Event } from './events.ts';
import { Healer } from './healer.ts';
import type { Poller } from './poller.ts';
import { CADENCE, staleAfterMs, type Settings } from './settings.ts';
import { acceptedAtMs } from './state/aliases.ts';
import type { StateFile } from './state/state-file.ts';
import { isAccepted } from './state/switches.ts';
import { staleReport, type View } from './view.ts';
import type { WatchedCluster } from './visit.ts';

interface Look {
  readonly cluster: ClusterState;
  readonly diagnosis: Diagnosis;
  /** When the look began, by the steady clock and by the date: a suspend stops the first. */
  readonly steadyMs: number;
  readonly atMs: number;
}

/** Watches one cluster, on a loop of its own. */
export class Watcher implements WatchedCluster {
  readonly name: string;
  readonly settings: Settings;
  readonly stateFile: StateFile;
  #poller: Poller;
  readonly #stopping = new AbortController();
  readonly #healer: Healer | undefined;
  readonly #backups: Backups | undefined;
  #last: Look | undefined;
  #serving: string[] = [];
  #sizes: readonly SizeSample[] = [];
  #told: ClusterReport | undefined;
  #lookFailure: string | undefined;
  #saveFailure: string | undefined;
  #saveByMs = Infinity;
  #expiry: NodeJS.Timeout | undefined;

  constructor(name: string, poller: Poller, stateFile: StateFile, settings: Settings) {
    this.name = name;
    this.settings = settings;
    this.stateFile = stateFile;
    this.#poller = poller;
    this.#healer = settings.heal && new Healer(this, settings.heal);
    this.#backups = settings.backup && new Backups(this, settings.backup);
    this.#expireIn(staleAfterMs(settings));
    void this.#loop();
  }

  get poller(): Poller {
    return this.#poller;
  }

  get signal(): AbortSignal {
    return this.#stopping.signal;
  }

  get view(): View {
    const last = this.#last;
    const fresh = this.#isFresh() ? last : undefined;
    const unfinished = last
      ? `no look has ended within ${duration(staleAfterMs(this.settings))}`
      : 'the first look has not ended';
    const diagnosis =
      fresh?.diagnosis ?? staleReport(this.name, last?.diagnosis, this.#lookFailure ?? unfinished);
    return {
      diagnosis,
      report: reportOf(diagnosis, wordsForSet(last?.cluster.observation.statefulSet) ?? []),
      cluster: fresh?.cluster,
      serving: fresh ? this.#serving : [],
      observedAtMs: last?.atMs,
      heal: this.#healer?.status,
      backup: this.#backups?.status,
      archiveLagMs: this.#backups?.archiveLagMs,
      archiveSpan: this.#backups?.archiveSpan,
      timeline: this.stateFile.entries.timeline,
    };
  }

  /** For when the targets have changed. A repair that is under way goes on. */
  replacePoller(poller: Poller): void {
    this.#poller.close();
    this.#poller = poller;
  }

  tell(event: Event): void {
    this.settings.log(event, this.name);
    this.stateFile.note(event);
    this.#saveByMs = 0;
  }

  /** Resolves once any repair has reached a safe point. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    clearTimeout(this.#expiry);
    this.#poller.close();
    await Promise.all([this.#healer?.running, this.#backups?.running]);
    await this.#save();
  }

  #isFresh(): boolean {
    if (!this.#last || this.#lookFailure !== undefined) return false;
    const { steadyMs, atMs } = this.#last;
    return Math.max(performance.now() - steadyMs, Date.now() - atMs) < staleAfterMs(this.settings);
  }

  async #loop(): Promise<void> {
    const { signal, settings } = this;
    while (!signal.aborted) {
      const startedMs = performance.now();
      await this.#tick().catch((error: unknown) => this.#fail(error));
      if (performance.now() >= this.#saveByMs && !signal.aborted) await this.#save();
      // After a slow look there is still a pause, so that a sick cluster is not hammered.
      const restMs = Math.max(settings.intervalMs - (performance.now() - startedMs), 50);
      await sleep(restMs, undefined, { signal }).catch(() => {});
    }
  }

  async #tick(): Promise<void> {
    const { stateFile, settings, poller } = this;
    const begun = { steadyMs: performance.now(), atMs: Date.now() };
    const isCurrent = (): boolean => !this.signal.aborted && poller === this.#poller;
    const observation = await poller
      .look((pulse) => this.#doubt(pulse))
      .catch((error: unknown) => (isCurrent() ? Promise.reject(error) : undefined));
    if (!observation || !isCurrent()) return;
    if (!stateFile.hasMet) {
      const { histories } = assess(observation);
      await stateFile.meet(histories.map((history) => summarize(history, observation)));
    }
    if (await isAccepted(stateFile)) await this.#accept(observation);
    if (!isCurrent()) return;

    const sizeBytes = Math.max(0, ...answersOf(observation).map((answer) => answer.sizeBytes));
    const sample = { steadyMs: begun.steadyMs, sizeBytes };
    this.#sizes = withSample(this.#sizes, sample, CADENCE.sizes * settings.intervalMs);
    const watched = {
      growthBytesPerHour: growthPerHour(this.#sizes),
      memory: stateFile.entries.memory,
      acceptedAtMs: acceptedAtMs(stateFile.entries),
      accept: settings.acceptCommand(this.name),
      backup: this.#backups?.status,
    };
    const cluster = assess({ ...observation, watched });
    const diagnosis = examine(cluster, [...poller.scope.ignore, ...settings.ignore]);

    if (!this.#isFresh()) this.#healer?.resetClocks();
    this.#last = { cluster, diagnosis, ...begun };
    this.#lookFailure = undefined;
    this.#serving = servingIn(cluster);
    this.#remember(cluster);
    this.#announce();
    this.#expireIn(begun.steadyMs + staleAfterMs(settings) - performance.now());
    this.#backups?.afterLook(cluster);
    await this.#healer?.afterLook(cluster, this.#backups?.archived);
  }

  async #accept(observation: Observation): Promise<void> {
    const { entries } = this.stateFile;
    entries.replacedAtMs = entries.memory?.replacedBy?.atMs;
    entries.acceptedAtMs = observation.atMs;
    entries.memory = undefined;
    this.tell({ level: 'warning', event: 'accepted', message: 'The new history was accepted' });
    // So that `check` on this machine agrees. A daemon that only watches writes to no host.
    const cluster = assess(observation);
    const [sight, ...rivals] = servingSummaries(cluster);
    if (sight && rivals.length === 0)
      await writeMemory({ reachedInstances: [], adapters: REAL_ADAPTERS }, cluster, {
        ...sight,
        chosenAtMs: sight.atMs,
      });
  }

  /** A member fails its probe as soon as it is silent, before the look at its host says why. */
  #doubt(pulse: Observation): void {
    const clusterId = this.#last?.cluster.main?.clusterId;
    const answering = answersOf(pulse).filter((one) => one.serving && one.clusterId === clusterId);
    this.#serving = this.#serving.filter((id) => answering.some((one) => hex(one.memberId) === id));
  }

  /** A new identity is written at once, and a revision that has only grown a little later. */
  #remember(cluster: ClusterState): void {
    const { entries } = this.stateFile;
    const [before, now] = [entries.memory, remember(cluster, entries.memory)];
    entries.memory = now;
    const isNew =
      before?.clusterId !== now?.clusterId || before?.replacedBy?.atMs !== now?.replacedBy?.atMs;
    if (!isNew && before?.revision === now?.revision) return;
    const waitMs = isNew ? 0 : CADENCE.ailing * this.settings.intervalMs;
    this.#saveByMs = Math.min(this.#saveByMs, performance.now() + waitMs);
  }

  #announce(): void {
    const { report } = this.view;
    for (const event of changesBetween(this.#told, report)) this.tell(event);
    this.#told = report;
  }

  /** A look that hangs tells nobody, so a timer does. */
  #expireIn(ms: number): void {
    clearTimeout(this.#expiry);
    this.#expiry = setTimeout(() => this.#announce(), ms + 10);
  }

  #fail(error: unknown): void {
    const reason = `${messageOf(error)}${error instanceof InputError ? `. ${error.next}` : ''}`;
    if (reason === this.#lookFailure) return;
    this.#lookFailure = reason;
    this.tell({ level: 'warning', event: 'look-failed', message: reason });
    this.#announce();
  }

  async #save(): Promise<void> {
    this.#saveByMs = Infinity;
    try {
      await this.stateFile.save();
      this.#saveFailure = undefined;
    } catch (error) {
      const message = messageOf(error);
      if (this.#saveFailure === undefined)
        this.settings.log({ level: 'critical', event: 'state-unsaved', message }, this.name);
      this.#saveFailure = message;
      this.#saveByMs = performance.now() + CADENCE.hosts * this.settings.intervalMs;
    }
  }
}

function servingIn(cluster: ClusterState): string[] {
  if (!cluster.main || realHistory(cluster) !== cluster.main) return [];
  return membersIn(cluster, 'healthy')
    .filter(({ copy }) => copy?.serving)
    .map(({ member }) => hex(member.id));
}
