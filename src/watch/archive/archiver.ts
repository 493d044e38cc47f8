import { listArchive, spansOf, type Span } from '../../backup/archive/chains.ts';
import { setTimeout as sleep } from 'node:timers/promises';
import { newChainId, writePiece } from '../../backup/archive/piece.ts';
import { openPlace } from '../../backup/places/place.ts';
import type { Place } from '../../backup/places/store.ts';
import type { Sidecar } from '../../backup/sidecar.ts';
import type { Copy } from '../../core/history/copy.ts';
import { replacementIn } from '../../core/history/memory.ts';
import { storedIndexOf } from '../../core/model/disk.ts';
import { InputError, messageOf } from '../../core/model/input-error.ts';
import type { ClusterState } from '../../core/state/cluster-state.ts';
import type { Reached } from '../../core/upkeep/rolled-back.ts';
import { happens } from '../../host/time.ts';
import type { BackupSchedule } from '../settings.ts';
import type { WatchedCluster } from '../visit.ts';
import { findOpenChain, type OpenChain } from './resume.ts';
import { Discontinuity, Source, type Position } from './source.ts';

/** With the time to read and store a piece, no acknowledged write is more than 5 s from safety. */
const EVERY_MS = 2000;
/** An election or a restart is over by then, and is not worth an event. */
const PATIENCE_ROUNDS = 5;
const LINK_MS = 60_000;
/** A chain begins a little before its base, so that it has a request to be known by. */
const LEAD_ENTRIES = 32;

export type ArchiveSpan = Pick<Span, 'fromMs' | 'fromRevision' | 'toMs' | 'toRevision'>;

/** One is `void` if it says nothing of the cluster or the place. */
type Round =
  | { readonly kind: 'caught-up' | 'void' }
  | { readonly kind: 'failed'; readonly why: string };

/** Copies one cluster's committed log to the backups' place, from one member at a time. */
export class Archiver {
  readonly #subject: WatchedCluster;
  readonly #schedule: BackupSchedule;
  #now: ClusterState | undefined;
  #place: Place | undefined;
  #chain: OpenChain | undefined;
  #source: Source | undefined;
  /** The member that last failed, which is tried last. */
  #failedId: bigint | undefined;
  #safeAtMs = Date.now();
  #failures = 0;
  #running: Promise<void> | undefined;
  #round: Promise<Round> = Promise.resolve({ kind: 'void' });
  #isOff = false;
  /** By chain: the oldest point from which it has no hole. */
  readonly #starts = new Map<string, Pick<Span, 'fromMs' | 'fromRevision'>>();

  constructor(subject: WatchedCluster, schedule: BackupSchedule) {
    [this.#subject, this.#schedule] = [subject, schedule];
  }

  /** How long ago the archive last had every acknowledged write. Undefined with no hosts to read. */
  get lagMs(): number | undefined {
    return this.#isOff ? undefined : Math.max(0, Date.now() - this.#safeAtMs);
  }

  /** What can be restored from the chain that is being written. */
  get span(): ArchiveSpan | undefined {
    const chain = this.#chain;
    const start = chain && this.#starts.get(chain.id);
    return (
      start && {
        ...start,
        toMs: Math.max(start.fromMs, chain.afterMs),
        toRevision: Math.max(start.fromRevision, chain.revision),
      }
    );
  }

  get reached(): Reached | undefined {
    const chain = this.#chain;
    return chain && { clusterId: chain.clusterId, revision: chain.revision, atMs: chain.afterMs };
  }

  /** Retention moves a span's start. A key that may only write leaves it at the first base that was saved. */
  async findSpans(place: Place): Promise<void> {
    const { chains = [] } = (await listArchive(place).catch(() => undefined)) ?? {};
    for (const { chain, fromMs, fromRevision } of chains.flatMap(spansOf))
      this.#starts.set(chain.id, { fromMs, fromRevision });
  }

  get needsBase(): boolean {
    return this.#chain?.hasBase === false && this.#failures === 0;
  }

  get running(): Promise<void> | undefined {
    return this.#running;
  }

  afterLook(now: ClusterState): void {
    const isOff = now.observation.hosts.length === 0;
    if (isOff && !this.#isOff) {
      const message =
        "Only snapshots are saved: the log is read from the members' hosts, and none is given";
      this.#subject.tell({ level: 'info', event: 'archive-off', message });
    }
    [this.#now, this.#isOff] = [now, isOff];
    if (!isOff) this.#running ??= this.#loop();
  }

  /**
   * To be called before a snapshot is taken. What it gives names the chain that the snapshot is a
   * base of: one that was being followed before it began, and still is after it ended.
   */
  async expectBase(): Promise<(sidecar: Sidecar) => Promise<string | undefined>> {
    await happens(this.#round, LINK_MS);
    const chain = this.#chain;
    return async ({ clusterId, bounds }) => {
      if (chain?.clusterId !== clusterId || !bounds || bounds.minIndex < chain.start)
        return undefined;
      const endMs = performance.now() + LINK_MS;
      for (let tries = 0; tries < PATIENCE_ROUNDS; await this.#pause()) {
        const round = this.#nextRound();
        if (!(await happens(round, LINK_MS)) || this.#chain !== chain) break;
        const { kind } = await round;
        if (kind === 'caught-up' && chain.tip.index >= bounds.maxIndex) return chain.id;
        if (this.#subject.signal.aborted) break;
        if (kind !== 'void' || performance.now() > endMs) tries++;
      }
      return undefined;
    };
  }

  /** Once that base's sidecar is stored. */
  noteBase({ chain, savedAt, revision }: Sidecar): void {
    if (!this.#chain || this.#chain.id !== chain) return;
    this.#chain.hasBase = true;
    if (!this.#starts.has(chain))
      this.#starts.set(chain, { fromMs: Date.parse(savedAt), fromRevision: revision });
  }

  /** Only these rounds count towards a failure, since they are the ones that take their time. */
  async #loop(): Promise<void> {
    const { signal } = this.#subject;
    while (!signal.aborted) {
      const pause = this.#pause();
      const round = await this.#nextRound();
      if (round.kind !== 'void') this.#announce(round.kind === 'failed' ? round.why : undefined);
      await pause;
    }
    await this.#round;
    this.#place?.close();
  }

  #pause(): Promise<void> {
    const { signal, settings } = this.#subject;
    return sleep(Math.min(EVERY_MS, settings.intervalMs), undefined, { signal }).catch(() => {});
  }

  #nextRound(): Promise<Round> {
    const subject = this.#subject;
    return (this.#round = this.#round.then(async (): Promise<Round> => {
      if (this.#isOff || subject.signal.aborted) return { kind: 'void' };
      const wasConnecting = subject.poller.isConnecting;
      const why = await this.#catchUp().then(() => undefined, messageOf);
      if (subject.signal.aborted) return { kind: 'void' };
      if (why === undefined) return { kind: 'caught-up' };
      return wasConnecting || subject.poller.isConnecting
        ? { kind: 'void' }
        : { kind: 'failed', why };
    }));
  }

  #announce(failure: string | undefined): void {
    const subject = this.#subject;
    if (failure === undefined && this.#failures >= PATIENCE_ROUNDS)
      subject.tell({
        level: 'info',
        event: 'archive-resumed',
        message: 'The log is being archived again',
      });
    this.#failures = failure === undefined ? 0 : this.#failures + 1;
    if (this.#failures === PATIENCE_ROUNDS)
      subject.tell({
        level: 'warning',
        event: 'archive-failed',
        message: `The log is not being archived: ${failure}`,
      });
  }

  async #catchUp(isRetry = false): Promise<void> {
    const { name, stateFile } = this.#subject;
    const now = this.#now;
    if (!now?.main) throw new Error('no member is seen');
    if (now.histories.length > 1) throw new Error('there is more than one history');
    if (replacementIn(now) ?? stateFile.entries.memory?.replacedBy)
      throw new Error('this is not the cluster that was seen before');
    if (!this.#place) {
      this.#place = await openPlace(this.#schedule.to);
      // A key that may only write must still archive.
      this.#chain = await findOpenChain(this.#place, name, this.#schedule).catch(() => undefined);
    }
    if (this.#chain && this.#chain.clusterId !== now.main.clusterId)
      this.#end('the cluster has a new ID');
    const faults: string[] = [];
    let gap: string | undefined;
    for (const source of this.#sourcesIn(now.main.copies)) {
      const { label, memberId } = source.copy;
      try {
        this.#source = source;
        if (await this.#copyFrom(source, this.#place)) return;
        faults.push(`${label} has no quorum`);
      } catch (error) {
        // That is the place's, and no other member would help.
        if (error instanceof InputError) throw error;
        [this.#source, this.#failedId] = [undefined, memberId];
        faults.push(`${label}: ${messageOf(error)}`);
        if (error instanceof Discontinuity) gap ??= faults.at(-1);
      }
    }
    if (gap === undefined || !this.#chain)
      throw new Error(faults.join('; ') || 'no running member has a host that can be read');
    this.#end(gap);
    // At once, so that a backup that waits for this round is the new chain's base.
    if (isRetry) throw new Error(gap);
    return this.#catchUp(true);
  }

  /** The one in use, then the followers, which have less to do than the leader. */
  #sourcesIn(copies: readonly Copy[]): Source[] {
    const current = this.#source;
    const rank = ({ memberId, answer }: Copy): number =>
      memberId === this.#failedId ? 2 : Number(answer?.leaderId === memberId);
    const others = copies
      .filter(({ answer, host }) => answer && !answer.learner && host?.facts.walDir !== undefined)
      .filter(({ memberId }) => memberId !== current?.copy.memberId)
      .toSorted((a, b) => rank(a) - rank(b))
      .map((copy) => new Source(copy, () => this.#subject.poller.observer));
    return current ? [current, ...others] : others;
  }

  /** Says whether that was all that has been acknowledged. */
  async #copyFrom(source: Source, place: Place): Promise<boolean> {
    const position = await source.position();
    const { currentAtMs, appliedIndex, seenAtMs } = position;
    if (!currentAtMs && (this.#chain?.tip.index ?? Infinity) >= appliedIndex) return false;
    const chain = this.#chain ?? (await this.#begin(source, position));
    for (;;) {
      this.#subject.signal.throwIfAborted();
      const entries = await source.after(chain.tip, position);
      if (entries.length === 0) break;
      const isAll = entries.at(-1)?.index === appliedIndex;
      const revision = Math.max(chain.revision, isAll ? position.revision : 0);
      const { id, tip: previous, afterMs } = chain;
      const piece = { chain: id, previous, entries, revision, afterMs, seenAtMs };
      chain.tip = await writePiece(place, piece, this.#schedule);
      chain.revision = revision;
    }
    if (!currentAtMs) return false;
    chain.afterMs = currentAtMs;
    if (chain.hasBase) this.#safeAtMs = currentAtMs;
    return true;
  }

  async #begin(source: Source, position: Position): Promise<OpenChain> {
    const onDisk = this.#now?.main?.copies.map(
      ({ database }) => storedIndexOf(database) ?? Infinity,
    );
    const index = Math.min(position.appliedIndex, ...(onDisk ?? []));
    const tip = await source.begin(Math.max(1, index - LEAD_ENTRIES), position);
    const id = newChainId(this.#subject.name);
    const message = `Archiving the log in ${this.#place?.locate(id)}`;
    this.#subject.tell({ level: 'info', event: 'archive-started', message });
    const { clusterId } = source.copy;
    return (this.#chain = {
      id,
      clusterId,
      start: tip.index,
      tip,
      revision: 0,
      afterMs: 0,
      hasBase: false,
    });
  }

  #end(why: string): void {
    const message = `The archived log ends at revision ${this.#chain?.revision}, and begins again with a new backup: ${why}`;
    this.#subject.tell({ level: 'warning', event: 'archive-gap', message });
    this.#chain = this.#source = undefined;
  }
}
