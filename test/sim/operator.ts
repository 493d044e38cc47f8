import { runOperation } from '../../src/apply/run.ts';
import type { Progress } from '../../src/apply/world.ts';
import { InputError } from '../../src/core/model/input-error.ts';
import { unfinishedWork } from '../../src/core/model/observation.ts';
import { emptyPlan } from '../../src/core/plan/draft.ts';
import { begin, furthest } from '../../src/core/plan/operation.ts';
import type { Operation } from '../../src/core/plan/operation.ts';
import { refusal, whatChanged } from '../../src/core/plan/plan.ts';
import type { Planned, PlanOptions } from '../../src/core/plan/plan.ts';
import { describeStep } from '../../src/core/plan/steps/all.ts';
import { assess } from '../../src/core/situation/assess.ts';
import type { Situation } from '../../src/core/situation/situation.ts';
import type { Cluster } from './etcd/cluster.ts';
import type { Approval } from './judge.ts';
import type { Truth } from './truth.ts';
import { SimWorld } from './world.ts';
import type { Weather } from './world.ts';

const GRACE_MS = 15_000;

export interface Command {
  readonly words: string;
  /** The machine whose member the operator gives up. */
  readonly names?: string;
  readonly allowDowntime?: boolean;
  plan(now: Situation, options: PlanOptions): Planned;
}

export type Ending = 'done' | 'nothing' | 'refused' | 'stopped' | 'killed';

export class Killed extends Error {}

/** Types commands, and says yes. The course is that of src/apply/change.ts, less the locks. */
export class Operator {
  /** Every plan that has reached a journal, by its words. */
  readonly begun = new Set<string>();
  readonly #cluster: Cluster;
  readonly #inventory: boolean;
  readonly #approvals = new Map<string, Approval>();

  constructor(cluster: Cluster, inventory: boolean) {
    this.#cluster = cluster;
    this.#inventory = inventory;
  }

  async run(
    command: Command,
    weather: Weather & { readonly signal?: AbortSignal },
    abandon = false,
  ): Promise<Ending> {
    const { trace } = this.#cluster;
    trace?.(`$ quorate ${command.words}${abandon ? ' --abandon' : ''}`);
    try {
      const [ending, reason = ''] = await this.#course(command, weather, abandon);
      trace?.(`= ${ending} ${reason}`);
      return ending;
    } catch (error) {
      if (!(error instanceof Killed)) throw error;
      trace?.('= killed');
      return 'killed';
    }
  }

  async #course(
    command: Command,
    weather: Weather & { readonly signal?: AbortSignal },
    abandon: boolean,
  ): Promise<[Ending, string?]> {
    const cluster = this.#cluster;
    const world = new SimWorld(cluster, weather, this.#inventory);
    const studied = assess(world.look(false, true));
    const seen = world.truths;
    cluster.trace?.(
      `sees ${studied.members.map((m) => `${m.host?.name}:${m.condition}`).join(' ')}`,
    );
    const open = this.#openOperations(studied);
    const resumes = abandon ? undefined : open[0];
    if (resumes && command.words !== 'repair' && resumes.plan.command !== command.words) {
      return ['refused', 'another operation is unfinished'];
    }
    let planned: Planned = resumes ? { kind: 'plan', plan: resumes.plan } : plan(command, studied);
    if (planned.kind === 'nothing' && open.length > 0) planned = emptyPlan(studied, command.words);
    if (planned.kind !== 'plan') return [planned.kind, planned.reason];
    cluster.trace?.(`plans ${planned.plan.steps.map(({ step }) => describeStep(step)).join('; ')}`);

    const now = assess(await world.observe({ hashes: false }));
    const stillOpen = this.#openOperations(now);
    const ids = (operations: Operation[]): string => operations.map(({ id }) => id).join();
    if (ids(stillOpen) !== ids(resumes ? [resumes] : open))
      return ['refused', 'the journals changed'];
    const change = resumes ? undefined : whatChanged(planned.plan, now);
    if (change) return ['refused', change];
    for (const one of resumes ? [] : open) await world.record({ ...one, state: 'abandoned' });

    const id = String(cluster.nextNumber()).padStart(6, '0');
    const operation =
      (resumes && stillOpen[0]) ??
      begin(planned.plan, { id, by: 'ops', startedAtMs: world.nowMs() });
    if (!resumes) this.#approvals.set(id, this.#approve(command, seen));
    world.approval = this.#approvals.get(operation.id);
    this.begun.add(operation.plan.command);
    const { halt, operation: left } = await runOperation(operation, now, world, {
      resumed: resumes !== undefined,
      signal: weather.signal,
      onProgress: cluster.trace && ((progress) => this.#show(progress)),
    });
    return halt ? ['stopped', `${halt.kind}, ${left.state}: ${halt.reason}`] : ['done'];
  }

  #show(progress: Progress): void {
    if (progress.kind === 'step')
      this.#cluster.trace?.(`${progress.number ?? '+'}. ${progress.text}`);
    if (progress.kind === 'waiting') this.#cluster.trace?.(`  ${progress.text}`);
  }

  #openOperations({ observation }: Situation): Operation[] {
    const ids = unfinishedWork(observation).map(({ id }) => id);
    const entries = this.#cluster.machines
      .filter(({ name }) => observation.hosts.some((h) => h.name === name && h.kind === 'reached'))
      .flatMap(({ journal }) => ids.flatMap((id) => journal.get(id) ?? []));
    return furthest(entries);
  }

  #approve({ names, allowDowntime = false }: Command, truths: readonly Truth[]): Approval {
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
      orphans: idsOf(seats.filter(({ id }) => !present.has(id))),
      allowDowntime,
      graceEndsMs: cluster.clock.nowMs + GRACE_MS,
      owesSnapshot: true,
    };
  }
}

function plan(command: Command, now: Situation): Planned {
  const { words, allowDowntime = false } = command;
  try {
    return command.plan(now, { command: words, graceMs: GRACE_MS, allowDowntime, snapshot: {} });
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return refusal(error.message, error.next);
  }
}
