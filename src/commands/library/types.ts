import type { Progress } from '../../cluster/apply/progress.ts';
import type { ClusterReport } from '../../core/model/report.ts';

/** Where to look: the command line's flags. With none, `./quorate.yaml`, else this machine. */
export interface Target {
  readonly config?: string | undefined;
  readonly inventory?: readonly string[] | undefined;
  readonly ssh?: readonly string[] | undefined;
  readonly sshConfig?: string | undefined;
  readonly exec?: string | undefined;
  readonly kubeconfig?: string | undefined;
  readonly context?: string | undefined;
  readonly statefulset?: string | undefined;
  /** The StatefulSet's. */
  readonly namespace?: string | undefined;
  readonly endpoints?: readonly string[] | undefined;
  readonly cacert?: string | undefined;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
  /** etcd's user, as NAME or NAME:PASSWORD. */
  readonly user?: string | undefined;
  readonly insecureSkipTlsVerify?: boolean | undefined;
  readonly cluster?: string | undefined;
  /** For each probe; 2000 by default. */
  readonly timeoutMs?: number | undefined;
}

/** The JSON that `check --save` writes. Only `diagnose` and `check --from` should read further. */
export interface Observation {
  readonly kind: 'observation';
  readonly schemaVersion: number;
}

export interface ObserveOptions {
  /** False spares etcd the hashing of its data. */
  readonly hashes?: boolean | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** A `member` is a hex ID, a member's name or a host's name. */
export type Goal =
  | { readonly kind: 'repair' }
  | { readonly kind: 'add'; readonly host: string }
  | { readonly kind: 'remove' | 'rejoin'; readonly member: string }
  | { readonly kind: 'replace'; readonly member: string; readonly host: string }
  | { readonly kind: 'set-url'; readonly member: string; readonly url?: string | undefined }
  | { readonly kind: 'harden'; readonly strict?: boolean | undefined }
  | { readonly kind: 'undo-harden' }
  | { readonly kind: 'defrag'; readonly compact?: boolean | undefined }
  | {
      readonly kind: 'undelete';
      /** A key, KIND/NAME, or with `prefix` the start of the keys. */
      readonly what: string;
      readonly prefix?: boolean | undefined;
      readonly namespace?: string | undefined;
      readonly at?: string | undefined;
      readonly backups?: string | undefined;
    }
  | {
      readonly kind: 'recover';
      readonly keep?: string | undefined;
      readonly backups?: string | undefined;
      readonly gone?: Gone;
    }
  | {
      readonly kind: 'restore';
      readonly snapshot: string;
      readonly until?: string | undefined;
      readonly gone?: Gone;
    };

/** Voters that cannot be reached or read, and are known not to run. */
type Gone = readonly string[] | undefined;

export interface PlanOptions {
  /** How long an orphan must stay silent before it is removed; 15000 by default. */
  readonly graceMs?: number | undefined;
  /** A folder or `s3://…` in place of a healthy host, or false for no snapshot. */
  readonly snapshotTo?: string | false | undefined;
  /** Lets the plan restart a member of a cluster of one or two. */
  readonly allowDowntime?: boolean | undefined;
  /** Restores a snapshot even if this cluster was made from it. */
  readonly again?: boolean | undefined;
  /** Applies a log to a backup that it resembles, with no proof that they are one history. */
  readonly trustLog?: boolean | undefined;
  /** The path of the age identity file that opens an encrypted backup. */
  readonly identity?: string | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** The JSON that `--save-plan` writes, and that `quorate apply` runs. */
export interface Plan {
  readonly kind: 'plan';
  readonly schemaVersion: number;
  /** A sentence for each step. */
  readonly summary: readonly string[];
  /** `notes` are what to know before saying yes. */
  readonly plan: { readonly cluster: string; readonly notes: readonly string[] };
}

export type Planned =
  | Plan
  | { readonly kind: 'nothing'; readonly reason: string }
  | { readonly kind: 'refused'; readonly reason: string; readonly next: string };

export type { Progress };

export interface ApplyOptions {
  /** The path of the age identity file that opens an encrypted backup. */
  readonly identity?: string | undefined;
  readonly onProgress?: ((progress: Progress) => void) | undefined;
  /** Once the first step has begun, it stops the run at a safe point, as `interrupted`. */
  readonly signal?: AbortSignal | undefined;
}

export interface Result {
  /** After `stopped` or `interrupted`, `next` says how to go on. */
  readonly outcome: 'done' | 'refused' | 'stopped' | 'interrupted';
  readonly changed: boolean;
  readonly reason?: string | undefined;
  readonly next?: string | undefined;
  /** What turned out otherwise than planned. */
  readonly remarks: readonly string[];
  /** What was saved or set aside. One with no `host` is on this machine, or in a bucket. */
  readonly kept: readonly {
    readonly kind: 'snapshot' | 'data' | 'config';
    readonly host?: string | undefined;
    readonly path: string;
  }[];
  /** The cluster as it was last seen. */
  readonly report: ClusterReport;
}
