import * as z from 'zod/mini';
import { publish } from '../../owners/kops/publish.ts';
import { kubeadmState } from '../../owners/kubeadm/kubeadm-state.ts';
import { renewCertificates } from '../../owners/kubeadm/renew-certificates.ts';
import { awaitApiServer, parkApiServer, readyApiServer } from './hosts/api-server.ts';
import { configureJoin } from './hosts/configure-join.ts';
import { configure, harden } from './hosts/configure.ts';
import { moveStray } from './hosts/move-stray.ts';
import { refreshLists } from './hosts/refresh-lists.ts';
import { restoreAccess } from './hosts/restore-access.ts';
import { setAside } from './hosts/set-aside.ts';
import { start, wake } from './hosts/start.ts';
import { stop } from './hosts/stop.ts';
import { addLearner } from './membership/add-learner.ts';
import { admit } from './membership/admit.ts';
import { awaitMember } from './membership/await-member.ts';
import { disarm } from './membership/disarm.ts';
import { grace } from './membership/grace.ts';
import { moveLeaderTo } from './membership/move-leader-to.ts';
import { moveLeader } from './membership/move-leader.ts';
import { promote } from './membership/promote.ts';
import { remove } from './membership/remove.ts';
import { setUrl } from './membership/set-url.ts';
import { verify } from './membership/verify.ts';
import { discard, fence } from './recovery/fence.ts';
import { putBack } from './recovery/put-back.ts';
import { clearAlarms, launch, stage, swap } from './recovery/rebuild.ts';
import { snapshot } from './recovery/snapshot.ts';
import { replay, rollForward, salvage, upload } from './recovery/source.ts';
import { compact } from './space/compact.ts';
import { defrag } from './space/defrag.ts';
import { disarmNospace } from './space/disarm-nospace.ts';
import { proveWrite } from './space/prove-write.ts';
import { shrink } from './space/shrink.ts';
import type { StepKind } from './step-kind.ts';
import { undelete } from './undelete.ts';

const KINDS = [
  addLearner,
  admit,
  awaitApiServer,
  awaitMember,
  clearAlarms,
  compact,
  configure,
  configureJoin,
  defrag,
  disarm,
  disarmNospace,
  discard,
  fence,
  grace,
  harden,
  kubeadmState,
  launch,
  moveLeader,
  moveLeaderTo,
  moveStray,
  parkApiServer,
  promote,
  proveWrite,
  publish,
  putBack,
  readyApiServer,
  refreshLists,
  remove,
  renewCertificates,
  replay,
  rollForward,
  restoreAccess,
  salvage,
  setAside,
  setUrl,
  shrink,
  snapshot,
  stage,
  start,
  stop,
  swap,
  undelete,
  upload,
  verify,
  wake,
] as const;

const [head, ...rest] = KINDS;
export const Step = z.discriminatedUnion('kind', [head.schema, ...rest.map((one) => one.schema)]);
export type Step = z.infer<typeof Step>;

const BY_NAME = Object.fromEntries(KINDS.map((one) => [one.schema.shape.kind.def.values[0], one]));

export const kindOf = (step: Step): StepKind<Step> => BY_NAME[step.kind] as StepKind<Step>;

export const describeStep = (step: Step): string => kindOf(step).describe(step);
