import type { Comparison } from '../../cluster/compare/sides.ts';
import { Observer } from '../../cluster/observe/observer.ts';
import { Session } from '../../cluster/session.ts';
import type { Request } from '../../core/model/request.ts';
import type { Backup } from '../../core/plan/goals/restore.ts';
import type { Plan, Planned, PlanOptions, Refusal } from '../../core/plan/plan.ts';
import type { ClusterState } from '../../core/state/cluster-state.ts';
import type { TextEdit } from '../../etcd/config/types.ts';

/** An open session, or what stands in for one. */
export type Clusters = Pick<Session, 'observers' | 'include'>;

/** The last two stand for a `Request` that is known only once the cluster is seen, or the plan read. */
export type ChangeRequest =
  | Request
  | { readonly kind: 'leave' }
  | { readonly kind: 'apply'; readonly plan: Plan };

/** How a change is to be made, as opposed to what is asked. These are the command line's flags. */
export interface ChangeOptions {
  readonly grace: number;
  readonly snapshot: boolean;
  readonly snapshotTo?: string | undefined;
  readonly allowDowntime?: boolean | undefined;
  /** Gives up an unfinished operation, and plans afresh. */
  readonly abandon?: boolean;
  /** Restores a snapshot even if this cluster was made from it. */
  readonly again?: boolean | undefined;
  /** The path of the age identity file that opens an encrypted backup. */
  readonly identity?: string | undefined;
  /** Applies a log to a base that it resembles, with no proof that they are one history. */
  readonly trustLog?: boolean | undefined;
  readonly dryRun?: boolean;
  readonly savePlan?: string;
}

/** A request, with the cluster that it is for as that was just observed. */
export interface ClusterChange {
  readonly observer: Observer;
  readonly now: ClusterState;
  /** An unfinished operation of the same request, on the same inputs, is resumed. */
  readonly request: Request;
  readonly options: ChangeOptions;
  /** The plan to apply, where it was made earlier. Then only that very plan is resumed. */
  readonly saved?: Plan;
  /** The name that the host to be added turned out to go by. */
  readonly newcomer?: string;
}

export type SnapshotRead = (Backup & { readonly kind: 'sound' }) | Refusal;

/** All that differs from one changing command to the next. */
export interface Planner {
  plan(options: PlanOptions): Planned | Promise<Planned>;
  /** Reads the snapshot that the request names. */
  readonly readSnapshot?: () => Promise<SnapshotRead>;
  /** The copies side by side, for a command that gives some up. */
  compare?(plan: Plan | undefined): Promise<Comparison | undefined>;
  /** The edits that the plan would make to files, each with its host in its path. */
  preview?(plan: Plan): Promise<TextEdit[]>;
}
