import { randomBytes } from 'node:crypto';
import { hostname, userInfo } from 'node:os';
import { InputError } from '../core/model/input-error.ts';
import { unfinishedWork } from '../core/model/observation.ts';
import { emptyPlan } from '../core/plan/draft.ts';
import { begin } from '../core/plan/operation.ts';
import type { Operation } from '../core/plan/operation.ts';
import { refusal, whatChanged } from '../core/plan/plan.ts';
import type { Plan, Planned, Refusal } from '../core/plan/plan.ts';
import { assess } from '../core/situation/assess.ts';
import type { Situation } from '../core/situation/situation.ts';
import { rejectBadInput } from '../observe/bad-input.ts';
import type { Observer } from '../observe/observer.ts';
import { loadOperations, recordOperation } from './journal.ts';
import { liveWorld } from './live-world.ts';
import { findHolder, Locks } from './locks.ts';
import { preflight } from './preflight.ts';
import { runOperation } from './run.ts';
import type { RunOptions, RunResult } from './run.ts';

export interface Goal {
  /** The words after `quorate`. An unfinished operation with the same ones is resumed. */
  readonly command: string;
  /** It resumes whatever is unfinished, as `repair` does. */
  readonly resumesAny?: boolean;
  /** Gives up an unfinished operation, and plans afresh. */
  readonly abandon: boolean;
  plan(now: Situation): Planned | Promise<Planned>;
}

/** A plan that awaits the operator's yes. */
export interface Proposal {
  readonly kind: 'proposal';
  readonly plan: Plan;
  readonly resumes: Operation | undefined;
  readonly abandons: readonly Operation[];
}

export type Considered = Proposal | Exclude<Planned, { kind: 'plan' }>;

/** The look that a change is planned from: every stopped log is read to its end. */
export async function study(observer: Observer): Promise<Situation> {
  const observation = await observer.observe({ depth: 'full', hashMs: 60_000 });
  rejectBadInput(observation);
  return assess(observation);
}

/** Works out what to do, and changes nothing. */
export async function consider(
  observer: Observer,
  now: Situation,
  goal: Goal,
): Promise<Considered> {
  // What another run is in the middle of would look like a fault, or like nothing to do.
  const rival = await findHolder(observer.posts);
  if (rival) return heldBy(rival.host, rival.holder);
  const open = await openOperations(observer, now);
  const [unfinished] = goal.abandon ? [] : open;
  if (unfinished) {
    const { plan } = unfinished;
    if (goal.resumesAny || plan.command === goal.command)
      return { kind: 'proposal', plan, resumes: unfinished, abandons: [] };
    return refusal(
      `"quorate ${plan.command}" was interrupted, and one change is made at a time`,
      'Run that again to finish it. To give it up instead, add --abandon.',
    );
  }
  let planned = await goal.plan(now);
  if (planned.kind === 'nothing' && open.length > 0) planned = emptyPlan(now, goal.command);
  if (planned.kind !== 'plan') return planned;
  const { plan } = planned;
  return (
    (await preflight(plan, now, observer)) ?? {
      kind: 'proposal',
      plan,
      resumes: undefined,
      abandons: open,
    }
  );
}

/** Locks the hosts, makes sure that the cluster is still as it was, and runs the plan. */
export async function carryOut(
  observer: Observer,
  { plan, resumes, abandons }: Proposal,
  options: Omit<RunOptions, 'resumed'>,
): Promise<({ readonly kind: 'ran' } & RunResult) | Refusal> {
  const startedAt = new Date();
  const stamp = startedAt.toISOString().replace(/\.\d+/, '');
  const by = `${whoAmI()}@${hostname()}`;
  const locks = new Locks(
    observer.posts,
    `${by}, pid ${process.pid}, running "quorate ${plan.command}" since ${stamp}`,
  );
  try {
    const trouble = await locks.take();
    if (trouble?.kind === 'taken') return heldBy(trouble.host, trouble.holder);
    if (trouble)
      throw new InputError(
        `no host could be locked: ${trouble.reason}`,
        'Run as root, or set `state` in quorate.yaml to a folder of your own.',
      );
    const world = liveWorld(observer, locks);
    const now = assess(await world.observe({ hashes: false }));
    const open = await openOperations(observer, now);
    const expected = [...abandons, ...(resumes ? [resumes] : [])].map(({ id }) => id);
    if (open.map(({ id }) => id).join() !== expected.join()) {
      return refusal(
        'another run has changed the cluster since this one looked',
        'Run this again.',
      );
    }
    const change = resumes ? undefined : whatChanged(plan, now);
    if (change)
      return refusal(
        `the cluster has changed since the plan was made\n${change}`,
        'Run this again, for a new plan.',
      );

    for (const operation of abandons)
      await recordOperation(observer.posts, { ...operation, state: 'abandoned' });
    const id = `${stamp.replace(/[-:]/g, '')}-${randomBytes(2).toString('hex')}`;
    const operation =
      (resumes && open[0]) ?? begin(plan, { id, by, startedAtMs: startedAt.getTime() });
    const result = await runOperation(operation, now, world, {
      ...options,
      resumed: resumes !== undefined,
    });
    await locks.release();
    // The last look was taken while the operation was still open.
    return { kind: 'ran', ...result, now: assess(await world.observe({ hashes: false })) };
  } finally {
    await locks.release();
  }
}

async function openOperations(observer: Observer, now: Situation): Promise<Operation[]> {
  const fault = observer.posts.find(({ journalFault }) => journalFault)?.journalFault;
  if (fault) throw fault;
  const ids = unfinishedWork(now.observation).map(({ id }) => id);
  if (ids.length === 0) return [];
  return (await loadOperations(observer.posts, 'journal')).filter(({ id }) => ids.includes(id));
}

const heldBy = (host: string, holder: string): Refusal =>
  refusal(
    `another run holds the cluster (on ${host}): ${holder}`,
    'Wait for it to end; `quorate status` shows how far it is. If it dies, its lock clears by itself.',
  );

/** A container's user may have no name. */
function whoAmI(): string {
  try {
    return process.env['SUDO_USER'] ?? userInfo().username;
  } catch {
    return `uid ${process.getuid?.()}`;
  }
}
