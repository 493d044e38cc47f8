import type { Clock } from '../host/time.ts';
import { randomBytes } from 'node:crypto';
import { EtcdClient } from '../etcd/client/client.ts';
import { fetchMetrics } from '../etcd/client/metrics.ts';
import { peerMembers } from '../etcd/client/peer.ts';
import { fetchProgress } from '../etcd/client/raft-status.ts';
import { systemClock } from '../host/time.ts';
import type { Via } from '../core/plan/action.ts';
import type { Backup } from '../core/plan/goals/restore.ts';
import type { ActionResult } from './apply/actions/result.ts';
import type { upload } from './apply/actions/upload.ts';
import { storedDivergences, type Divergences } from './memory/divergences.ts';
import { Memories } from './memory/memories.ts';

/** What a cluster is observed and changed through, beside its instances. The simulator has its own. */
export interface Adapters {
  readonly clock: Clock;
  readonly randomHex: (bytes: number) => string;
  /** What earlier runs on this machine saw. */
  readonly memories: () => Promise<Pick<Memories, 'of' | 'write'>>;
  readonly divergences: Divergences;
  openClient(options: ConstructorParameters<typeof EtcdClient>[0]): EtcdClient;
  readonly fetchMetrics: typeof fetchMetrics;
  readonly fetchProgress: typeof fetchProgress;
  readonly peerMembers: typeof peerMembers;
  /** In place of the snapshot files on this machine. */
  readonly snapshots?: {
    readonly examine: (name: string) => Promise<Backup & { kind: 'sound'; keys: undefined }>;
    readonly upload: typeof upload;
    readonly save: (client: EtcdClient, via: Via) => Promise<ActionResult>;
  };
}

export const REAL_ADAPTERS: Adapters = {
  clock: systemClock,
  randomHex: (bytes) => randomBytes(bytes).toString('hex'),
  memories: () => Memories.read(),
  divergences: storedDivergences,
  openClient: (options) => new EtcdClient(options),
  fetchMetrics,
  fetchProgress,
  peerMembers,
};
