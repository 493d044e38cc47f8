import type { Action } from '../../src/core/plan/action.ts';
import type { Operation } from '../../src/core/plan/operation/operation.ts';
import { HostError } from '../../src/host/host.ts';
import type { Cluster } from './etcd/cluster.ts';
import type { Store } from './etcd/log.ts';
import type { Machine } from './etcd/machine.ts';
import { judge, Violation } from './judge.ts';
import type { Approval } from './judge.ts';
import type { Rebuilds } from './rebuilds.ts';
import { truthOf } from './truth.ts';
import type { Truth } from './truth.ts';

export class Killed extends Error {}

/** All that befalls a run from outside. */
export interface Conditions {
  /** Comes wherever something else could happen. It may throw `Killed`. */
  meanwhile(lastTouched: Machine | undefined): void;
  /** Whether this call loses its answer. */
  dropsCall(): boolean;
  /** Ctrl-C. */
  readonly signal?: AbortSignal;
}

/** Whoever started a run, and knows what it is allowed. */
export interface Starter {
  /** Each throws a Violation if the run may not write that entry, or act for that operation. */
  onRecord(operation: Operation): void;
  approvalOf(operationId: string | undefined): Approval;
  /** Comes before each look that is taken under a lock, and the run waits for it. */
  onLockedLook?(): Promise<unknown> | undefined;
}

/** The tasks that are parts of one action, and so go by one look: each, and what it may follow. */
const FOLLOWS: Readonly<Record<string, readonly string[]>> = {
  'save-snapshot': ['snapshot'],
  stage: ['stage'],
  unstage: ['stage', 'unstage'],
  'stop-if-staged': ['stop-if-staged'],
  swap: ['stop-if-staged', 'swap'],
};

/** One process of quorate. All that it does to the model passes through here, and is judged. */
export class Run {
  readonly cluster: Cluster;
  readonly #edited = new Set<string>();
  readonly rebuilds: Rebuilds;
  readonly number: number;
  /** Where it has told the supervisor to stop. */
  readonly stopped = new Set<Machine>();
  /** What was so as the last look began, and whenever that changed before it ended. */
  truths: Truth[] = [];
  lastTouched: Machine | undefined;
  /** What a member has sent as its snapshot since the last look. */
  streamed: Store | undefined;

  readonly #conditions: Conditions;
  readonly #starter: Starter;
  #isOver = false;
  #end: (cause: unknown) => void = () => {};
  #approval: Approval | undefined;
  #isLooking = false;
  #untilPause = -1;
  /** The last look, or the kind of what it has done since. */
  #last = 'nothing';
  #pauses = 0;

  constructor(cluster: Cluster, rebuilds: Rebuilds, conditions: Conditions, starter: Starter) {
    [this.cluster, this.rebuilds, this.number] = [cluster, rebuilds, cluster.nextNumber()];
    [this.#conditions, this.#starter] = [conditions, starter];
  }

  /** Runs the product, until it returns or is killed. Its locks go with it. */
  async live<T>(program: () => Promise<T>): Promise<T> {
    try {
      return await new Promise<T>((resolve, reject) => {
        this.#end = reject;
        program().then(resolve, reject);
      });
    } finally {
      this.#isOver = true;
      for (const machine of this.cluster.machines)
        if (machine.lockedBy === this) machine.lockedBy = undefined;
    }
  }

  /**
   * The product would catch a kill or a violation, and go on in its `finally` blocks. So it is not
   * told: this call, and every later one, never returns.
   */
  call<T>(work: () => T): Promise<T> {
    if (this.#isOver) return new Promise(() => {});
    try {
      const result = work();
      // It may have ended in a call that this one led to.
      return this.#isOver ? new Promise(() => {}) : Promise.resolve(result);
    } catch (error) {
      return error instanceof HostError ? Promise.reject(error) : this.#die(error);
    }
  }

  /** A long wait oversleeps more and more, as on a busy machine, which saves most of the looks. */
  sleep(ms: number): Promise<void> {
    return this.call(() => {
      if (this.#isLooking) return this.#pass(ms * 4);
      this.#last = 'sleep';
      this.#pass(Math.min(ms * 2 ** this.#pauses++, 20_000));
    });
  }

  async look<T>(observe: () => Promise<T>): Promise<T> {
    if (this.#isLooking) return observe();
    const { cluster } = this;
    if (!this.#isOver && this.#holdsLock)
      await this.#starter.onLockedLook?.()?.catch((error: unknown) => this.#die(error));
    await this.call(() => {
      this.#isLooking = true;
      this.truths = [truthOf(cluster)];
      this.streamed = undefined;
      this.#untilPause = cluster.random.between(0, cluster.machines.length * 6);
    });
    const observation = await observe().finally(() =>
      this.call(() => {
        if (this.#untilPause >= 0) this.#pass(cluster.random.between(20, 120));
        this.#untilPause = -1;
        this.#isLooking = false;
      }),
    );
    this.#last = 'look';
    return observation;
  }

  /** Time passes part of the way through a look, so that answers can contradict each other. */
  beforeWitness(): void {
    if (this.#untilPause-- === 0) this.#pass(this.cluster.random.between(20, 120));
  }

  beforeRecord(operation: Operation): void {
    this.#starter.onRecord(operation);
    const { random, machines } = this.cluster;
    if (random.chance(1 / machines.length)) this.#conditions.meanwhile(this.lastTouched);
  }

  /** Judges a change, and makes it. `effect` is told whether the answer will be lost. */
  act<T>(
    action: Action,
    operationId: string | undefined,
    effect: (isDropped: boolean) => T,
  ): Promise<T> {
    const { cluster } = this;
    return this.call(() => {
      cluster.trace?.(`ACT ${describe(cluster, action)}`);
      const approval = (this.#approval = this.#starter.approvalOf(operationId));
      const isFirstPart = !FOLLOWS[action.kind]?.includes(this.#last);
      if (isFirstPart) {
        if (!this.#holdsLock) throw new Violation('one-run', 'it acts without a lock');
        if (this.#last !== 'look' && !this.#editsAnotherHost(action))
          throw new Violation('fresh-look', 'it acts on an old look');
        judge(cluster, this.truths, { action, approval, stopped: this.stopped });
      }
      if (this.#last === 'look') this.#edited.clear();
      if (action.kind === 'configure') this.#edited.add(action.host);
      this.#last = action.kind;
      cluster.events.add(`action: ${action.kind}`);
      this.#pass(cluster.random.between(1, 30));
      const result = effect(
        this.#conditions.dropsCall() && (isFirstPart || cluster.random.chance(0.2)),
      );
      if ((result as { kind?: string }).kind !== 'failed') this.#pauses = 0;
      if (isFirstPart) this.#pass(cluster.random.between(1, 100));
      return result;
    });
  }

  /** One look may serve one edit on each of several hosts. Each is still judged by itself. */
  #editsAnotherHost(action: Action): boolean {
    return (
      action.kind === 'configure' && this.#last === 'configure' && !this.#edited.has(action.host)
    );
  }

  snapshotIsSaved(): void {
    if (this.#approval) this.#approval.owesSnapshot = false;
  }

  get #holdsLock(): boolean {
    return this.cluster.machines.some(({ lockedBy }) => lockedBy === this);
  }

  #pass(ms: number): void {
    const { cluster } = this;
    const { changes } = cluster;
    this.#conditions.meanwhile(this.lastTouched);
    cluster.clock.pass(ms);
    if (this.#isLooking && cluster.changes !== changes) this.truths.push(truthOf(cluster));
  }

  #die(cause: unknown): Promise<never> {
    this.#isOver = true;
    this.#end(cause);
    return new Promise(() => {});
  }
}

function describe(cluster: Cluster, action: Action): string {
  const nameOf = (id: bigint): string =>
    `${cluster.head.members.find((member) => member.id === id)?.name ?? ''}#${id.toString(16).slice(0, 4)}`;
  return JSON.stringify(action, (key, value) => {
    if (['founder', 'action', 'holder', 'snapshot', 'chunks'].includes(key)) return undefined;
    if (key === 'via') return nameOf(value.memberId);
    return typeof value === 'bigint' ? nameOf(value) : value;
  });
}
