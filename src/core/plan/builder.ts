import { damagedRivals } from '../history/damaged-rivals.ts';
import { holdersOf } from '../history/describe.ts';
import type { Member } from '../model/member.ts';
import { ReachedHost } from '../model/observation.ts';
import type { Request } from '../model/request.ts';
import { reachedHost, type ClusterState, type Tally } from '../state/cluster-state.ts';
import { bestMisplaced } from '../state/hosts/misplaced.ts';
import { quarantinedHosts } from '../state/manager.ts';
import { leaderWithoutRestoredData, leaderWithLostLog } from '../state/members/startable.ts';
import { CHECK, COMPARE_SIDES, keeping, RECOVER, text, type Text } from '../text/command.ts';
import { basisOf } from './basis.ts';
import { tallyOf, type Standing } from './guards/margin.ts';
import {
  hostsOfPlan,
  refusal,
  type Plan,
  type Planned,
  type PlanOptions,
  type Refusal,
} from './plan.ts';
import type { Step } from './steps/all.ts';
import { standingOf } from './steps/cluster-calls.ts';

/** A member as the steps so far would leave it. One that is still to be added has the ID 0. */
export interface Expected extends Standing {
  readonly member: Member;
  readonly host: string | undefined;
}

/** A plan being written, and the membership that its steps so far would leave. */
export class PlanBuilder {
  readonly cluster: ClusterState;
  readonly options: PlanOptions;
  #roster: readonly Expected[];
  #refusal: Refusal | undefined;
  readonly #steps: Plan['steps'] = [];
  readonly #notes = new Map<string, Text>();

  /** Only a rebuild, or an undo where no data is left, may be planned on no history or on several. */
  constructor(cluster: ClusterState, options: PlanOptions, { acceptsRivals = false } = {}) {
    this.cluster = cluster;
    this.options = options;
    this.#roster = cluster.members.map((state) => ({
      ...standingOf(state),
      member: state.member,
      host: state.host?.name,
    }));
    const manager = quarantinedHosts(cluster.observation)[0]?.facts.manager;
    if (manager) {
      this.refuse(
        `${manager.name} has the cluster in quarantine, as it does to create, restore or upgrade it`,
        `Wait until it is done; ${manager.log ?? 'its log'} shows how far it is.`,
      );
    }
    if (acceptsRivals) return;
    const { histories, main } = cluster;
    // Only `recover` may choose against it.
    const mayChoose = options.request.kind === 'recover';
    const misplaced = mayChoose ? undefined : bestMisplaced(cluster);
    const [damaged] = mayChoose ? [] : damagedRivals(cluster.observation);
    if (misplaced) {
      this.refuse(
        `${misplaced.host.name} has data in ${misplaced.folder} that no member has, and any change could bury it`,
        text`Run ${keeping(misplaced.host.name)}. To give that data up, move its folder away.`,
      );
    } else if (damaged) {
      this.refuse(
        `the damaged data on ${damaged.host.name} holds writes that no member has, and any change could bury them`,
        text`Choose first, with ${RECOVER}.`,
      );
    } else if (histories.length > 1) {
      this.refuse(
        `there is more than one history (${histories.map(holdersOf).join('; ')}), and any change could destroy the real one`,
        text`Run ${COMPARE_SIDES} to see the sides.`,
      );
    } else if (leaderWithLostLog(cluster)) {
      this.refuse(
        'the leader has lost the end of its log, so the cluster drops what it commits',
        text`Run ${RECOVER}.`,
      );
    } else if (leaderWithoutRestoredData(cluster)) {
      this.refuse(
        'what serves lacks the data that the cluster was restored from',
        text`Run ${RECOVER}.`,
      );
    } else if (!main) {
      this.refuse(
        'no usable copy of the data was found',
        text`Run ${CHECK} to see what each host holds.`,
      );
    }
  }

  get roster(): readonly Expected[] {
    return this.#roster;
  }

  get tally(): Tally {
    return tallyOf(this.#roster);
  }

  /** The roster's hosts that are in reach. */
  get hosts(): ReachedHost[] {
    return this.#roster.flatMap(({ host }) => (host && reachedHost(this.cluster, host)) || []);
  }

  /** Whether there is already such a step on that host. */
  has(kind: Step['kind'], host: string): boolean {
    return this.steps.some((step) => step.kind === kind && 'host' in step && step.host === host);
  }

  get steps(): readonly Step[] {
    return this.#steps.map(({ step }) => step);
  }

  get notes(): Text[] {
    return [...this.#notes.values()];
  }

  get refusal(): Refusal | undefined {
    return this.#refusal;
  }

  on(host: string): Expected | undefined {
    return this.#roster.find((one) => one.host === host);
  }

  add(step: Step, effect?: (roster: readonly Expected[]) => readonly Expected[]): void {
    const before = this.tally;
    this.#roster = effect?.(this.#roster) ?? this.#roster;
    this.#steps.push({ step, before, after: this.tally });
  }

  note(prose: Text): void {
    this.#notes.set(JSON.stringify(prose), prose);
  }

  /** The first refusal stands, and later steps no longer matter. */
  refuse(reason: string, next: Text): void {
    this.#refusal ??= refusal(reason, next);
  }

  finish(particulars: Partial<Pick<Plan, 'clusterId' | 'recovery' | 'sequel'>> = {}): Planned {
    if (this.#refusal) return this.#refusal;
    const { cluster } = this;
    const plan: Plan = {
      version: 2,
      request: this.options.request,
      cluster: cluster.observation.name,
      clusterId: cluster.main?.clusterId ?? 0n,
      hosts: hostsOfPlan(cluster),
      basis: basisOf(cluster),
      steps: this.#steps,
      notes: this.notes,
      ...particulars,
    };
    return { kind: 'plan', plan };
  }
}

/** The effect of a step on the member that a host holds. */
export const changing =
  (host: string, change: Partial<Standing>) =>
  (roster: readonly Expected[]): Expected[] =>
    roster.map((one) => (one.host === host ? { ...one, ...change } : one));

/** For when all there is to do is to give up an unfinished operation. */
export const emptyPlan = (cluster: ClusterState, request: Request): Planned =>
  new PlanBuilder(cluster, { request, graceMs: 0, allowDowntime: false, snapshot: false }).finish();
