import {
  Fingerprints,
  NearbyCopy,
  StrayPart,
  type Depth,
  type FingerprintRequest,
} from '../core/model/disk.ts';
import { MemberLog } from '../core/model/events.ts';
import { InstanceFacts, SettingChanges, Settings } from '../core/model/instance.ts';
import { HostObservation, ReachedHost } from '../core/model/observation.ts';
import { Memory } from '../core/model/past.ts';
import { PodFacts } from '../core/model/pod.ts';
import type { Action } from '../core/plan/action.ts';
import { Artifact, Operation } from '../core/plan/operation/operation.ts';
import { Founder } from '../core/plan/recovery/actions.ts';
import type { Snapshot } from '../etcd/client/snapshot.ts';
import type { TlsMaterial } from '../etcd/client/tls-material.ts';
import type { TextEdit } from '../etcd/config/types.ts';
import type { Etcdctl } from '../etcd/etcdctl/runner.ts';
import type { Files, Host, LockResult } from '../host/host.ts';
import type { Credentials } from './facts/credentials.ts';
import type { Pki } from './facts/pki.ts';
import type { Provisioner } from './installers/provisioner.ts';
import type { Replay, Replayed } from './replay.ts';
import type { ArtifactListing } from './state-folder/artifacts.ts';

/**
 * `brief` keeps from the last look what no step changes, such as certificates. `quick` reads only
 * the identity of a running member. The others read its log too, and the folders nearby; `full`
 * reads all of a stopped member's data.
 */
export type LookDepth = 'brief' | 'quick' | 'bounded' | 'full';

export const isQuick = (depth: LookDepth): boolean => depth === 'brief' || depth === 'quick';

/** Connections that are made from a machine. */
export type Network = Pick<Host, 'access' | 'roundTripMs' | 'dial' | 'ping'>;

/** How the etcd in a pod is called. Its `network` forwards to the pod's ports. */
export interface PodAccess {
  readonly facts: PodFacts;
  readonly settings: Settings | undefined;
  readonly tls: TlsMaterial | undefined;
  readonly login: { readonly user: string; readonly password: string } | undefined;
  readonly etcdctl: Etcdctl;
  readonly hasHostNetwork: boolean;
  /** For where `etcdctl` is the only way to the member at that URL. It creates a pod for the while. */
  readonly fetchSnapshot: (url: string, idleMs: number) => Promise<Snapshot>;
}

export type StageAction = Extract<Action, { kind: 'stage' }>;

/** One change to one instance. Each may be done twice. */
export type Task =
  /** Has the deleted log of the running etcd saved in the state folder, as soon as that has stopped. */
  | { readonly kind: 'hold-log' }
  | Extract<
      Action,
      {
        kind:
          | 'stop'
          | 'start'
          | 'configure'
          | 'move-stray'
          | 'restore-access'
          | 'renew-certificates'
          | 'wake'
          | 'set-aside'
          | 'put-back'
          | 'park-api-server'
          | 'salvage';
      }
    >
  | { readonly kind: 'unpark-api-server' | 'wake-api-server' }
  | { readonly kind: 'kill-api-server'; readonly pid: number }
  /** `restores` makes it the one that the operation restores. */
  | {
      readonly kind: 'save-snapshot';
      readonly chunks: AsyncIterable<Uint8Array>;
      readonly restores: boolean;
    }
  /** Makes the snapshot that the operation restores. `check` throws if it is not the approved one. */
  | {
      readonly kind: 'save-replayed';
      readonly replay: Replay;
      /** It goes on from the operation's own snapshot, which stays as it is. */
      readonly isRolled?: boolean;
      readonly check?: (result: Replayed) => void;
    }
  /** Restores the snapshot that `holder` has, beside the data. */
  | {
      readonly kind: 'stage';
      readonly founder: Founder;
      readonly action: StageAction;
      readonly holder: Reached;
      readonly snapshot: Artifact;
    }
  | { readonly kind: 'unstage' | 'stop-if-staged'; readonly founder: Founder }
  | { readonly kind: 'swap'; readonly founder: Founder; readonly supersedes: readonly bigint[] };

export interface TaskContext {
  readonly operationId: string;
  readonly report: (doing: string) => void;
}

/**
 * One etcd on one machine, whether or not that can be reached just now. All that observes or changes
 * a cluster goes through this. But for `look`, a method throws a HostError where it fails.
 */
export interface Instance {
  readonly name: string;
  /** As in "ssh ops@cp2". */
  readonly access: string;
  /** The peer address at which it was found. */
  readonly address: string | undefined;
  /** As they were last seen. */
  readonly facts: InstanceFacts | undefined;
  /** By the last look. Nothing but `look` is called without this. */
  readonly isReached: boolean;
  /** Of one in a pod, once it has been looked at. Its host is never reached. */
  readonly pod?: PodAccess | undefined;
  readonly network: Network;
  readonly files: Files & Pick<Host, 'download'>;
  /** The shell commands that stop and start it. */
  readonly byHand: { readonly stop: string; readonly start: string };

  /**
   * `onFacts` comes before the disk is read, so that calls to etcd can begin. With `keepsSetup`, as
   * in any brief look, what no step changes is not read again.
   */
  look(depth: LookDepth, onFacts?: () => void, keepsSetup?: boolean): Promise<HostObservation>;
  readDisk(depth: Exclude<Depth, 'identity'>): Promise<Pick<ReachedHost, 'disk' | 'receivedBytes'>>;
  /** Of the data as it was last read, or of that in another folder. */
  fingerprints(request: FingerprintRequest, nearby?: NearbyCopy): Promise<Fingerprints | undefined>;
  /** The logs and databases that lie near its own, as they are now. */
  strayParts(): Promise<StrayPart[]>;
  operations(folder: 'journal' | 'history'): Promise<Operation[]>;
  /** What changes have left on its machine. `neighbours` are the instances there, itself included. */
  artifacts(
    neighbours: readonly InstanceFacts[],
    operations: readonly Operation[],
  ): Promise<ArtifactListing>;
  /** What etcd's log tells of elections, members, alarms and restarts. Undefined where none is found. */
  events(): Promise<Omit<MemberLog, 'host'> | undefined>;
  credentials(): Promise<Credentials>;
  /** With private keys, for an encrypted backup alone. */
  pki(): Promise<Pki>;
  /** With nothing in it that refers to another file. */
  kubeconfig(): Promise<{ source: string; text: string } | undefined>;
  /** The other machines that have lately connected to a port. */
  callers(port: number): Promise<string[]>;
  /** How long its running etcd has waited for a CPU. Undefined where the host does not count that. */
  cpuWaitMs(): Promise<number | undefined>;
  provisioner(): Promise<Provisioner | undefined>;
  /** Undefined where its etcd program is not found. `failure` says why there is no version. */
  etcdVersion(): Promise<{ version: string | undefined; failure: string } | undefined>;
  /** Undefined where no tool restores a snapshot. */
  restorer(): Promise<{ bumps: boolean } | undefined>;
  /** The edits that `configure` would make, with nothing in them but those settings. */
  preview(changes: SettingChanges): Promise<TextEdit[]>;
  /** Has its own etcd apply a log to a base, in a private folder that is removed once `use` ends. */
  replay<T>(request: Replay, use: (result: Replayed) => Promise<T>): Promise<T>;

  lockHolder(): Promise<string | undefined>;
  /** A lock that was lost still names its holder, until another run takes it. */
  lastLockHolder(): Promise<string | undefined>;

  lock(holder: string): Promise<LockResult>;
  record(operation: Operation): Promise<void>;
  remember(memory: Memory): Promise<void>;
  /** Gives what it has saved or set aside. The caller waits for a stop or a start to show. */
  perform(task: Task, context: TaskContext): Promise<Artifact[]>;
  deleteArtifact(path: string): Promise<void>;
}

export type Reached = Instance & { readonly facts: InstanceFacts };

export const reachedOf = (instances: readonly Instance[]): Reached[] =>
  instances.filter((one): one is Reached => one.isReached);
