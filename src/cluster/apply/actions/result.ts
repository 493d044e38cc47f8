import { Artifact } from '../../../core/plan/operation/operation.ts';
import type { ClusterState } from '../../../core/state/cluster-state.ts';
import { type Text } from '../../../core/text/command.ts';
import type { TaskContext } from '../../../instance/instance.ts';

export type ActionResult =
  | { readonly kind: 'done'; readonly kept?: readonly Artifact[] }
  /** It was turned away for now, and had no effect. */
  | { readonly kind: 'later'; readonly reason: string }
  /** It timed out or the connection broke, so it may have happened, or may yet. */
  | { readonly kind: 'unknown'; readonly reason: string }
  /** `isPartial` says that some of it did take effect. */
  | {
      readonly kind: 'failed';
      readonly reason: string;
      readonly next?: Text;
      readonly isPartial?: boolean;
    };

export interface ActionContext extends TaskContext {
  /** What the operation has made so far. */
  readonly kept: readonly Artifact[];
  /** The path of the operator's age identity file. */
  readonly identity?: string | undefined;
  /** The look that the action was chosen on. */
  readonly now: ClusterState;
  /** Takes what the operator should be told at the end. */
  readonly remarks: Set<string>;
}
