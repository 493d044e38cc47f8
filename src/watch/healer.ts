import { randomUUID } from 'node:crypto';
import type { Progress } from '../cluster/apply/progress.ts';
import type { Observer } from '../cluster/observe/observer.ts';
import { changeCluster } from '../commands/course/course.ts';
import { observeBefore } from '../commands/course/observe.ts';
import { inWords, type Caller } from '../commands/outcome.ts';
import { replacementIn } from '../core/history/memory.ts';
import { messageOf } from '../core/model/input-error.ts';
import { commandOf } from '../core/model/request.ts';
import { assess } from '../core/state/assess.ts';
import type { ClusterState } from '../core/state/cluster-state.ts';
import { render } from '../core/text/command.ts';
import { spentOf, type Attempt } from '../core/upkeep/attempts.ts';
import {
  decideHealing,
  REPLACED,
  updateClocks,
  type Clock,
  type HealDecision,
  type HealRequest,
} from '../core/upkeep/healing.ts';
import type { Hold, Reached } from '../core/upkeep/rolled-back.ts';
import type { Settings } from './settings.ts';
import { isPaused } from './state/switches.ts';
import { visit, type WatchedCluster } from './visit.ts';

type Policy = NonNullable<Settings['heal']>;
type Outcome = Exclude<Attempt['outcome'], 'started'>;

export interface HealStatus {
  /** In a few words, for people. */
  readonly doing: string;
  readonly paused: boolean;
  readonly budgetLeft: number;
  /** Since the daemon started. */
  readonly outcomes: Readonly<Record<Outcome, number>>;
}

interface End {
  readonly outcome: Outcome;
  readonly reason: string;
}

/** Runs `repair` or `harden` on one cluster when the time has come, and one at a time. */
export class Healer {
  running: Promise<void> | undefined;
  readonly #subject: WatchedCluster;
  readonly #policy: Policy;
  readonly #outcomes = { done: 0, stopped: 0, interrupted: 0, refused: 0 };
  #clocks: readonly Clock[] = [];
  #doing = 'nothing to do';
  #paused = false;
  #archived: Reached | undefined;
  /** Of the change that is under way: aborted once what serves is seen to be other data. */
  #replaced = new AbortController();

  constructor(subject: WatchedCluster, policy: Policy) {
    this.#subject = subject;
    this.#policy = policy;
  }

  get status(): HealStatus {
    const spent = spentOf(this.#subject.stateFile.entries.attempts, Date.now());
    const budgetLeft = Math.max(0, this.#policy.budget - spent);
    return { doing: this.#doing, paused: this.#paused, budgetLeft, outcomes: this.#outcomes };
  }

  /** A fault has lasted only for as long as it was seen to. */
  resetClocks(): void {
    this.#clocks = [];
  }

  async afterLook(now: ClusterState, archived: Reached | undefined): Promise<void> {
    this.#archived = archived;
    this.#stopIfReplaced(now);
    await this.#readSwitch();
    const steadyMs = performance.now();
    // What is stopped for maintenance gets its full grace once the pause ends.
    this.#clocks = this.#paused ? [] : updateClocks(this.#clocks, now, this.#policy, steadyMs);
    if (this.running || this.#subject.signal.aborted) return;
    const decision = this.#decide(now);
    if (decision.kind !== 'go') return this.#hold(decision);
    this.#doing = `looking closely at ${decision.faults}`;
    this.running = this.#attempt(decision, now).finally(() => (this.running = undefined));
  }

  #stopIfReplaced(now: ClusterState): void {
    if (replacementIn(now)) this.#replaced.abort();
  }

  async #readSwitch(): Promise<boolean> {
    const { settings, name, stateFile } = this.#subject;
    const names = [name, ...stateFile.aliases.map(({ cluster }) => cluster)];
    return (this.#paused = await isPaused(settings.stateDir, ...names));
  }

  #decide(now: ClusterState): HealDecision {
    const { stateFile, poller, settings } = this.#subject;
    return decideHealing(now, this.#policy, {
      clocks: this.#clocks,
      steadyMs: performance.now(),
      attempts: stateFile.entries.attempts,
      paused: this.#paused,
      archived: this.#archived,
      ignore: [...poller.scope.ignore, ...settings.ignore],
    });
  }

  #hold(decision: Exclude<HealDecision, { kind: 'go' }>): void {
    const verb = decision.kind === 'held' ? 'standing still' : 'waiting';
    const doing =
      decision.kind === 'idle' ? 'nothing to do' : `${verb}, as ${this.#explain(decision)}`;
    if (doing === this.#doing) return;
    this.#doing = doing;
    const level = decision.kind === 'held' ? 'warning' : 'info';
    this.#subject.tell({ level, event: `heal-${decision.kind}`, message: `Healing: ${doing}` });
  }

  #explain({ why, next }: Hold): string {
    const { settings, name } = this.#subject;
    return next ? `${why}. ${render(next, settings.targetFor(name))}` : why;
  }

  async #attempt(
    { request, faults }: Extract<HealDecision, { kind: 'go' }>,
    seen: ClusterState,
  ): Promise<void> {
    const subject = this.#subject;
    const { entries } = subject.stateFile;
    const command = commandOf(request);
    const id = randomUUID();
    const record = (outcome: Attempt['outcome']): void => {
      const others = entries.attempts.filter((one) => one.id !== id);
      entries.attempts = [...others, { id, atMs: Date.now(), faults, outcome }];
    };
    let isBegun = false;
    this.#replaced = new AbortController();
    const work = async (observer: Observer, commit: () => void): Promise<End> => {
      const { watched } = seen.observation;
      const now = assess({ ...(await observeBefore(request.kind, observer)).observation, watched });
      // The daemon has already watched an orphan for its grace.
      const options = { grace: 0, snapshot: true, snapshotTo: this.#policy.snapshotTo };
      let objection: string | undefined;
      const approve = async (): Promise<boolean> => {
        objection = await this.#objection(request, now);
        if (objection !== undefined) return false;
        commit();
        // No change is made that a restart could forget to count.
        record('started');
        await subject.stateFile.save();
        this.#doing = `running ${command}, for ${faults}`;
        subject.tell({
          level: 'warning',
          event: 'heal-started',
          message: `Healing: ${this.#doing}`,
        });
        return (isBegun = true);
      };
      // A start may show what the disks could not, and the next step comes before the watch's next look.
      const onState = ({ observation }: ClusterState): void =>
        this.#stopIfReplaced(assess({ ...observation, watched }));
      const result = await changeCluster(
        { observer, now, request, options },
        { ...this.#caller(approve), onState },
      );
      if (!result.run)
        return { outcome: 'refused', reason: objection ?? inWords(result, []).reason ?? '' };
      onState(result.run.now);
      if (this.#replaced.signal.aborted) return { outcome: 'stopped', reason: REPLACED };
      const { halt, operation } = result.run;
      const kept = operation.kept.map(({ host, path }) => (host ? `${host}:${path}` : path));
      if (!halt)
        return { outcome: 'done', reason: `verified; kept ${kept.join(', ') || 'nothing'}` };
      return {
        outcome: halt.kind === 'interrupted' ? halt.kind : 'stopped',
        reason: halt.next ? `${halt.reason}. ${render(halt.next)}` : halt.reason,
      };
    };
    // The targets as they are now, which may list a host that this daemon has not been told of.
    const { outcome, reason } = await subject.settings
      .readScopes()
      .then((scopes) => visit(subject, scopes, work))
      .catch((error: unknown): End => {
        return { outcome: isBegun ? 'stopped' : 'refused', reason: messageOf(error) };
      });
    if (!isBegun && subject.signal.aborted) return;
    record(outcome);
    this.#outcomes[outcome]++;
    // The look that is under way may be from before the change.
    if (outcome === 'done') this.resetClocks();
    const level = outcome === 'done' ? 'info' : outcome === 'stopped' ? 'critical' : 'warning';
    this.#doing = `${command} ${outcome === 'done' ? 'is' : 'was'} ${outcome}: ${reason}`;
    subject.tell({ level, event: 'heal-ended', outcome, message: `Healing: ${this.#doing}` });
  }

  /** Decides again on the look that the plan is made from, which reads more and is newer. */
  async #objection(request: HealRequest, now: ClusterState): Promise<string | undefined> {
    await Promise.all([this.#readSwitch(), this.#subject.stateFile.catchUp()]);
    if (this.#subject.stateFile.entries.memory?.replacedBy) return REPLACED;
    this.#clocks = updateClocks(this.#clocks, now, this.#policy, performance.now());
    const decision = this.#decide(now);
    if (decision.kind === 'go' && decision.request.kind === request.kind) return undefined;
    return 'why' in decision ? this.#explain(decision) : 'the fault has passed';
  }

  /** A pause or a replaced history stops the change, as the daemon's own stop does. */
  #caller(approve: () => Promise<boolean>): Caller<unknown> {
    const { settings, signal, name } = this.#subject;
    const show = (progress: Progress): void => {
      if (progress.kind === 'step')
        settings.log({ level: 'info', event: 'heal-step', message: progress.text }, name);
    };
    return {
      approve,
      progress: { show, end() {} },
      stoppable: (work) => {
        const pause = new AbortController();
        const polling = setInterval(
          () => void this.#readSwitch().then((paused) => paused && pause.abort()),
          Math.min(settings.intervalMs, 1000),
        );
        return work(AbortSignal.any([signal, pause.signal, this.#replaced.signal])).finally(() =>
          clearInterval(polling),
        );
      },
    };
  }
}
