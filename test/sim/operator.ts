import { isExpected } from '../../src/cluster/apply/run.ts';
import type { Progress } from '../../src/cluster/apply/progress.ts';
import { changeAll } from '../../src/commands/course/course.ts';
import type { ChangeResult } from '../../src/commands/course/course.ts';
import { observeBriefly } from '../../src/commands/course/observe.ts';
import { commandOf, isRecovery } from '../../src/core/model/request.ts';
import type { Request } from '../../src/core/model/request.ts';
import type { Operation } from '../../src/core/plan/operation/operation.ts';
import type { Plan } from '../../src/core/plan/plan.ts';
import { diagnose } from '../../src/core/report/diagnose.ts';
import { render } from '../../src/core/text/command.ts';
import { judgeReport } from './diagnosis.ts';
import type { Cluster } from './etcd/cluster.ts';
import { Violation } from './judge.ts';
import type { Approval } from './judge.ts';
import type { Rebuilds } from './rebuilds.ts';
import { Killed, Run } from './run.ts';
import type { Conditions, Starter } from './run.ts';
import { openSession } from './session.ts';
import type { Truth } from './truth.ts';
import { flawOf, openOperations } from './wholeness.ts';

const GRACE_MS = 15_000;

export interface Command {
  readonly request: Request;
  /** The machine whose member the operator gives up. */
  readonly names?: string;
  readonly allowDowntime?: boolean;
  readonly abandon?: boolean;
}

export type Ending = 'done' | 'nothing' | 'refused' | 'stopped' | 'killed';

const ENDINGS: Partial<Record<ChangeResult['outcome'], Ending>> = {
  done: 'done',
  'nothing-to-do': 'nothing',
  refused: 'refused',
};

const STILL: Conditions = { meanwhile() {}, dropsCall: () => false };

/** For a run that has to leave everything as it is. */
function forbidding(why: string): Starter {
  const forbid = (): never => {
    throw new Violation('one-run', why);
  };
  return { onRecord: forbid, approvalOf: forbid };
}

/** Types commands into the product's own course, and says yes. */
export class Operator {
  /** The kinds of request that have reached a journal. */
  readonly begun = new Set<Request['kind']>();
  readonly #cluster: Cluster;
  readonly #rebuilds: Rebuilds;
  readonly #inventory: boolean;
  readonly #approved = new Map<string, { approval: Approval; by: Run; plan: Plan }>();

  constructor(cluster: Cluster, rebuilds: Rebuilds, inventory: boolean) {
    [this.#cluster, this.#rebuilds, this.#inventory] = [cluster, rebuilds, inventory];
  }

  /** Runs `check`, and holds its report against the truth. */
  async check(): Promise<void> {
    const cluster = this.#cluster;
    const run = new Run(cluster, this.#rebuilds, STILL, forbidding('`check` changes something'));
    const session = openSession(run, this.#inventory);
    const flaws = [flawOf(cluster)];
    const now = await run
      .live(() => observeBriefly(session, session.observers[0], 60_000))
      .catch(ifExpected);
    if (now instanceof Error) return;
    const report = diagnose(now);
    const states = report.members.map(({ host, state }) => `${host}:${state}`);
    cluster.trace?.(
      `$ quorate check: ${[report.status, ...states, ...report.findings.map(({ code }) => code)].join(' ')}`,
    );
    cluster.events.add(`check: ${report.status}`);
    judgeReport(cluster, report, run.truths, [...flaws, flawOf(cluster)]);
  }

  /** Runs a command, and follows a refusal's advice where that is to be trusted. */
  async run(command: Command, conditions: Conditions, rival?: Command): Promise<Ending> {
    const { machines } = this.#cluster;
    const { request } = command;
    const [ending, result] = await this.#withRival(command, conditions, rival);
    if (ending !== 'refused') return ending;
    const gone = goneAskedBy(result);
    const isTrue = gone.every((name) => machines.some((one) => one.name === name && one.destroyed));
    if (isRecovery(request) && gone.length > 0 && isTrue)
      return (await this.#withRival({ ...command, request: { ...request, gone } }, conditions))[0];
    // `repair` asks for an interrupted recovery to be run again.
    const [open] = openOperations(machines.filter(({ hasShell }) => hasShell));
    if (request.kind !== 'repair' || command.abandon || !open?.plan.recovery) return ending;
    return (await this.#withRival({ request: open.plan.request }, conditions))[0];
  }

  /** A rival starts in the middle of the run, or has planned before it and is approved there. */
  async #withRival(
    command: Command,
    conditions: Conditions,
    rival?: Command,
  ): Promise<[Ending, ChangeResult?]> {
    if (!rival) return this.#change(command, conditions);
    const cluster = this.#cluster;
    const start = (approve: () => boolean | Promise<boolean>): Promise<unknown> => {
      cluster.trace?.('a second run:');
      const run = new Run(
        cluster,
        this.#rebuilds,
        STILL,
        forbidding('a second run acts under the lock of the first'),
      );
      return this.#course(run, rival, STILL, approve);
    };
    let intrude = (): Promise<unknown> => start(() => true);
    if (cluster.random.chance(0.5)) {
      await new Promise((asked, failed) => {
        const waiting: Promise<unknown> = start(
          () =>
            new Promise((answer) => {
              intrude = () => (answer(true), waiting);
              asked(undefined);
            }),
        );
        waiting.then(asked, failed);
      });
    }
    let looks = cluster.random.between(0, cluster.random.pick([1, 8]));
    return this.#change(command, conditions, () => {
      if (looks-- !== 0) return undefined;
      cluster.events.add('run: beside another');
      return intrude();
    });
  }

  #change(
    command: Command,
    conditions: Conditions,
    onLockedLook?: Starter['onLockedLook'],
  ): Promise<[Ending, ChangeResult?]> {
    const cluster = this.#cluster;
    const { request } = command;
    let seen: readonly Truth[] | undefined;
    let recorded: string | undefined;
    const approvalOf = (id = recorded): Approval => {
      const known = id === undefined ? undefined : this.#approved.get(id);
      if (!known || !cluster.machines.some(({ journal }) => journal.has(id ?? '')))
        throw new Violation('journal-first', 'no host has the operation in its journal');
      if (known.by === run) return known.approval;
      cluster.events.add('run: resumed');
      const { kind } = known.plan.request;
      if (kind !== request.kind && request.kind !== 'repair')
        throw new Violation('same-operation', `${request.kind} goes on with an unfinished ${kind}`);
      return known.approval;
    };
    const onRecord = ({ id, state, plan }: Operation): void => {
      if (!seen) throw new Violation('approval', 'it writes a journal before the operator agrees');
      if (state !== 'running') return;
      recorded = id;
      if (this.#approved.has(id)) return;
      const isOnLocked = (open: Operation): boolean =>
        cluster.machines.some(({ lockedBy, journal }) => lockedBy === run && journal.has(open.id));
      if (openOperations(cluster.machines).some(isOnLocked))
        throw new Violation('same-operation', 'it begins an operation while another is unfinished');
      this.begun.add(request.kind);
      this.#approved.set(id, { approval: this.#approve(command, plan, seen), by: run, plan });
    };
    const run: Run = new Run(cluster, this.#rebuilds, conditions, {
      approvalOf,
      onRecord,
      onLockedLook,
    });
    return this.#course(run, command, conditions, () => {
      seen = run.truths;
      return true;
    });
  }

  async #course(
    run: Run,
    { request, allowDowntime, abandon }: Command,
    { signal }: Conditions,
    approve: () => boolean | Promise<boolean>,
  ): Promise<[Ending, ChangeResult?]> {
    const { trace } = this.#cluster;
    trace?.(`$ quorate ${commandOf(request)}${abandon ? ' --abandon' : ''}`);
    const show = (progress: Progress): void => {
      if (progress.kind === 'step') trace?.(`${progress.number ?? '+'}. ${progress.text}`);
      if (progress.kind === 'waiting') trace?.(`  ${progress.text}`);
    };
    const results = changeAll(
      openSession(run, this.#inventory),
      request,
      { grace: GRACE_MS, snapshot: true, allowDowntime, abandon },
      { approve, stoppable: (work) => work(signal), progress: trace && { show, end() {} } },
    );
    try {
      const result: ChangeResult = (await run.live(() => results.next())).value;
      trace?.(
        `= ${result.outcome} ${[render(result.reason ?? ''), ...(result.details ?? [])].join(' ')}`,
      );
      return [ENDINGS[result.outcome] ?? 'stopped', result];
    } catch (error) {
      const ending = error instanceof Killed ? 'killed' : 'refused';
      const why = ending === 'killed' ? '' : ifExpected(error).message;
      trace?.(`= ${ending} ${why}`);
      return [ending];
    }
  }

  #approve(
    { names, allowDowntime = false }: Command,
    { recovery }: Plan,
    truths: readonly Truth[],
  ): Approval {
    const cluster = this.#cluster;
    const seats = truths.flatMap(({ members, machines }) =>
      members.map(({ id, peerUrls }) => {
        const machine = cluster.at(peerUrls);
        return { id, name: machine?.name, truth: machine && machines.get(machine) };
      }),
    );
    const idsOf = (some: typeof seats): Set<bigint> => new Set(some.map(({ id }) => id));
    const present = idsOf(seats.filter(({ truth }) => !truth?.gone));
    return {
      named: idsOf(seats.filter(({ name }) => name === names)),
      lost: idsOf(seats.filter(({ id, truth }) => truth?.holds !== id)),
      orphans: idsOf(seats.filter(({ id }) => !recovery && !present.has(id))),
      recovery: recovery && (recovery.successor === undefined ? 'readmission' : 'rebuild'),
      allowDowntime,
      graceEndsMs: cluster.clock.nowMs + GRACE_MS,
      owesSnapshot: true,
    };
  }
}

function ifExpected(error: unknown): Error {
  if (isExpected(error)) return error;
  throw error;
}

const goneAskedBy = (result: ChangeResult | undefined): string[] =>
  [result?.next ?? []]
    .flat()
    .flatMap((part) =>
      typeof part !== 'string' && part.kind === 'change' && 'gone' in part.request
        ? (part.request.gone ?? [])
        : [],
    );
