import type { SettingChanges } from '../model/instance.ts';
import type { Alarm } from '../model/member.ts';
import type { KubeadmAction, Renewal } from '../owners/kubeadm/kubeadm.ts';
import type { RebuildAction } from './recovery/actions.ts';
import type { RestoreAccess } from './steps/hosts/restore-access.ts';
import { Undelete } from './steps/undelete.ts';

/** The member that takes a call, which has to prove that it is this one. */
export interface Via {
  readonly clusterId: bigint;
  readonly memberId: bigint;
}

export interface Configure {
  readonly kind: 'configure';
  readonly host: string;
  readonly changes: SettingChanges;
}

/** One thing to do to the world, with every choice already made. Each may be done twice. */
export type Action =
  | RebuildAction
  | {
      readonly kind: 'snapshot';
      readonly folder?: string | undefined;
      readonly via: Via;
      readonly host?: string;
      readonly place?: string;
      readonly restores?: boolean | undefined;
      readonly holdsLog?: boolean | undefined;
    }
  | { readonly kind: 'move-leader'; readonly via: Via; readonly to: bigint }
  | { readonly kind: 'remove'; readonly via: Via; readonly id: bigint }
  | {
      readonly kind: 'add-learner';
      readonly via: Via;
      readonly peerUrls: readonly string[];
      /** Asked in turn, while each refuses for want of links. */
      readonly others?: readonly Via[];
    }
  | { readonly kind: 'promote'; readonly via: Via; readonly id: bigint }
  | {
      readonly kind: 'set-url';
      readonly via: Via;
      readonly id: bigint;
      readonly peerUrls: readonly string[];
    }
  | { readonly kind: 'disarm'; readonly via: Via; readonly alarm: Alarm }
  | { readonly kind: 'compact'; readonly members: readonly Via[]; readonly revision: number }
  | { readonly kind: 'defrag'; readonly via: Via; readonly afterCompaction?: boolean }
  | { readonly kind: 'prove-write'; readonly members: readonly Via[] }
  /** Always fails, and says between the two what takes the room. */
  | {
      readonly kind: 'explain-usage';
      readonly via: Via;
      readonly problem: string;
      readonly advice: string;
    }
  | { readonly kind: 'nudge'; readonly via: Via }
  | { readonly kind: 'undelete'; readonly via: Via; readonly step: Undelete }
  | { readonly kind: 'stop'; readonly host: string }
  | { readonly kind: 'start'; readonly host: string }
  | { readonly kind: 'wake'; readonly host: string }
  | { readonly kind: 'await-api-server'; readonly host: string }
  | Renewal
  | Configure
  /** Edits that restart nothing, and so need not wait for each other. */
  | { readonly kind: 'configure-each'; readonly edits: readonly Configure[] }
  | {
      readonly kind: 'set-aside';
      readonly host: string;
      readonly dataDir: string;
      readonly walDir: string | undefined;
    }
  | {
      readonly kind: 'put-back';
      readonly host: string;
      readonly from: string;
      readonly isLoose?: boolean | undefined;
      readonly suffix?: string | undefined;
      readonly dataDir: string;
      readonly walDir: string;
    }
  | { readonly kind: 'move-stray'; readonly host: string; readonly path: string }
  | RestoreAccess
  | KubeadmAction
  | { readonly kind: 'park-api-server'; readonly host: string }
  | { readonly kind: 'ready-api-server'; readonly host: string; readonly restart: boolean };
