import * as z from 'zod/mini';
import type { StepKind } from '../step-kind.ts';
import { AddLearner, addLearner } from './add-learner.ts';
import { ParkApiServer, parkApiServer, ReadyApiServer, readyApiServer } from './api-server.ts';
import { AwaitMember, awaitMember } from './await-member.ts';
import { ConfigureJoin, configureJoin } from './configure-join.ts';
import { Configure, configure } from './configure.ts';
import { Disarm, disarm } from './disarm.ts';
import { Grace, grace } from './grace.ts';
import { Harden, harden, KubeadmState, kubeadmState } from './harden.ts';
import { MoveLeader, moveLeader } from './move-leader.ts';
import { MoveStray, moveStray } from './move-stray.ts';
import { Promote, promote } from './promote.ts';
import { RefreshLists, refreshLists } from './refresh-lists.ts';
import { Remove, remove } from './remove.ts';
import { SetAside, setAside } from './set-aside.ts';
import { SetUrl, setUrl } from './set-url.ts';
import { Snapshot, snapshot } from './snapshot.ts';
import { Start, start } from './start.ts';
import { Stop, stop } from './stop.ts';
import { Verify, verify } from './verify.ts';

export const Step = z.discriminatedUnion('kind', [
  AddLearner,
  AwaitMember,
  Configure,
  ConfigureJoin,
  Disarm,
  Grace,
  Harden,
  KubeadmState,
  MoveLeader,
  MoveStray,
  ParkApiServer,
  Promote,
  ReadyApiServer,
  RefreshLists,
  Remove,
  SetAside,
  SetUrl,
  Snapshot,
  Start,
  Stop,
  Verify,
]);
export type Step = z.infer<typeof Step>;

const KINDS: { readonly [K in Step['kind']]: StepKind<Extract<Step, { kind: K }>> } = {
  'add-learner': addLearner,
  'await-member': awaitMember,
  configure,
  'configure-join': configureJoin,
  disarm,
  grace,
  harden,
  'kubeadm-state': kubeadmState,
  'move-leader': moveLeader,
  'move-stray': moveStray,
  'park-api-server': parkApiServer,
  promote,
  'ready-api-server': readyApiServer,
  'refresh-lists': refreshLists,
  remove,
  'set-aside': setAside,
  'set-url': setUrl,
  snapshot,
  start,
  stop,
  verify,
};

export const kindOf = (step: Step): StepKind<Step> => KINDS[step.kind];

export const describeStep = (step: Step): string => kindOf(step).describe(step);
