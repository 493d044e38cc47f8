import type { Progress } from '../cluster/apply/progress.ts';
import { Observer } from '../cluster/observe/observer.ts';
import { messageOf } from '../core/model/input-error.ts';
import type { Refusal } from '../core/plan/plan.ts';
import type { ClusterState } from '../core/state/cluster-state.ts';
import {
  nextAfter,
  render,
  type Command,
  type TargetWords,
  type Text,
} from '../core/text/command.ts';

/** The worst comes first, and stands for a run over several clusters. */
export const OUTCOMES = [
  'interrupted',
  'stopped',
  'error',
  'refused',
  'done',
  'planned',
  'nothing-to-do',
] as const;

/** How a command that may change something ended for one cluster. */
export interface Outcome {
  readonly name: string;
  readonly outcome: (typeof OUTCOMES)[number];
  readonly changed: boolean;
  readonly reason?: Text | undefined;
  readonly details?: readonly string[] | undefined;
  readonly next?: Text | undefined;
  readonly command?: Command | undefined;
}

/** Whoever runs a command: a person at a terminal, the daemon, or a program. */
export interface Caller<Shown = never> {
  /** What was worked out, before anything is asked or changed. */
  show?(shown: Shown): void;
  approve(): boolean | Promise<boolean>;
  /** Runs the part that changes things. The signal stops that at a safe point. */
  readonly stoppable: <T>(work: (signal: AbortSignal | undefined) => Promise<T>) => Promise<T>;
  readonly progress?: {
    readonly show: (progress: Progress) => void;
    end(): void;
    /** For the waits between the steps that a person sees. */
    waiting?<T>(text: string, work: Promise<T>): Promise<T>;
  };
  /** Is shown the cluster as last seen before each step, in time to stop that step. */
  readonly onState?: ((now: ClusterState) => void) | undefined;
  /** Gives up while nothing has been approved. */
  readonly signal?: AbortSignal | undefined;
}

export const LOOKING = 'asking the hosts, the members and Kubernetes';

export const refused = (name: string, { reason, details, next, command }: Refusal): Outcome => ({
  name,
  outcome: 'refused',
  changed: false,
  reason,
  details,
  next,
  command,
});

/** Its words, for JSON. */
export const inWords = (
  { reason, details = [], next }: Pick<Outcome, 'reason' | 'details' | 'next'>,
  target: TargetWords,
): { reason: string | undefined; next: string | undefined } => ({
  reason: reason && [render(reason, target), ...details].join('\n'),
  next: next && render(next, target),
});

/** Deals with one cluster after another, until one is interrupted. */
export async function* inTurn<T extends { readonly observer: Observer }, R extends Outcome>(
  clusters: readonly T[],
  work: (cluster: T) => Promise<R>,
): AsyncGenerator<R | Outcome> {
  let hasChanged = false;
  for (const cluster of clusters) {
    const { name } = cluster.observer;
    const result = await work(cluster).catch((error: unknown): Outcome => {
      // An error alone would say that nothing was changed.
      if (!hasChanged) throw error;
      const next = nextAfter(error);
      return {
        name,
        outcome: 'stopped',
        changed: false,
        reason: `at ${name}: ${messageOf(error)}`,
        next,
      };
    });
    yield result;
    if (result.outcome === 'interrupted') return;
    hasChanged ||= result.changed;
  }
}
