import { type Text } from '../../text/command.ts';
import type { Exit } from './exits.ts';
import type * as z from 'zod/mini';
import type { ClusterState } from '../../state/cluster-state.ts';
import type { Action } from '../action.ts';

export type Verdict =
  /** `more` says that the step itself is still to do, as when leadership has to move first. */
  | { readonly kind: 'act'; readonly action: Action; readonly more?: boolean }
  /** Not now. A `progress` that grows renews the step's patience. */
  | { readonly kind: 'wait'; readonly reason: string; readonly progress?: number }
  /** Something needs mending; the operation can be resumed after that. */
  | { readonly kind: 'fail'; readonly reason: string; readonly next?: Text }
  /** What was approved no longer fits the cluster. */
  | { readonly kind: 'refuse'; readonly reason: string };

export const act = (action: Action): Verdict => ({ kind: 'act', action });
/** An action that has to come before the step's own. */
export const first = (action: Action): Verdict => ({ kind: 'act', action, more: true });
export const wait = (reason: string, progress?: number): Verdict => ({
  kind: 'wait',
  reason,
  progress,
});
export const fail = (reason: string): Verdict => ({ kind: 'fail', reason });
export const refuse = (reason: string): Verdict => ({ kind: 'refuse', reason });

/** What `byHand` needs to know of a host. */
export interface HandContext {
  readonly now: ClusterState;
  supervisor(host: string): { readonly stop: string; readonly start: string };
}

/** The runner looks, skips a step that is `done`, asks `next`, acts, and looks until it is done. */
export interface StepKind<S> {
  describe(step: S): string;
  /** The postcondition. Without one, the step is done once its action has succeeded. */
  done?(step: S, now: ClusterState, elapsedMs: number): boolean;
  /** The precondition, and the action if that holds. */
  next(step: S, now: ClusterState): Verdict;
  /** Acts even if it looks done: between two turns of a crash loop, etcd looks stopped. */
  readonly alwaysActs?: boolean;
  /** It could let a blank member in, or set it free. */
  readonly needsBlanksStopped?: boolean;
  /** From here on, giving up would leave the work half done. */
  readonly commits?: boolean;
  /** Nothing is half done if it fails, so the operation is closed, and the next run plans afresh. */
  readonly closesOnFailure?: boolean;
  readonly needsHashes?: boolean;
  /** It goes by the links between members, or by the proofs of an orphan, as they are now. */
  needsLinks?(step: S, now: ClusterState): boolean;
  /** How long it may go without progress; a minute unless given. */
  patienceMs?(step: S, now: ClusterState): number;
  /** What it is waiting for, once it has acted. */
  awaiting?(step: S, now: ClusterState): string;
  /** Why it is of no use to wait on, `waitedMs` after it has acted. */
  failure?(step: S, now: ClusterState, waitedMs: number): string | undefined;
  /** The last exit of the etcd that it waits for. A supervisor's retries end the wait. */
  lastExit?(step: S, now: ClusterState): Exit | undefined;
  byHand(step: S, context: HandContext): { readonly run?: string; readonly undo?: string };
}

/** A kind of step: what is stored of it, and how it is run. */
export const stepKind = <Schema extends z.ZodMiniType>(
  schema: Schema,
  kind: StepKind<z.infer<Schema>>,
): StepKind<z.infer<Schema>> & { readonly schema: Schema } => ({ ...kind, schema });
