import type { Detection } from '../findings/rule.ts';
import type { FindingCode } from '../model/codes.ts';
import { InputError } from '../model/input-error.ts';
import type { Request } from '../model/request.ts';
import { ownerOf } from '../owners/detect.ts';
import { refusedInStatefulSet } from '../owners/statefulset/refusals.ts';
import { inStatefulSet } from '../owners/statefulset/remedies.ts';
import { underManager } from '../owners/under-manager.ts';
import { underOwner } from '../owners/under-owner.ts';
import { planHarden } from '../plan/goals/harden.ts';
import { planRecover } from '../plan/goals/recover.ts';
import { planRequest } from '../plan/plan-request.ts';
import { inWords, refusal, type Planned } from '../plan/plan.ts';
import type { RebuildOptions } from '../plan/recovery/rebuild.ts';
import { promisesSalvage } from '../plan/recovery/wants-salvage.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { needsHosts, sshFlag, withHosts } from '../state/static-pods.ts';
import {
  changeCommand,
  nextAfter,
  requestIn,
  RESTORE,
  text,
  withFlags,
  type Instruction,
} from '../text/command.ts';

export const remedyAsGiven = ({ remedy }: Detection): Instruction =>
  typeof remedy === 'object' && 'summary' in remedy ? remedy : { summary: remedy };

/** The remedy as it can be followed on this cluster, and under whoever manages it. */
export function remedyOf(
  detection: Detection,
  code: FindingCode,
  cluster: ClusterState,
): Instruction {
  const remedy = fitted(detection, code, cluster);
  const summary = withHosts(remedy.summary, cluster, hostOf(detection));
  // It cannot be pasted, and the summary says what it lacks.
  return remedy.command === RESTORE ? { summary } : { ...remedy, summary };
}

const hostOf = ({ host, member }: Detection): string | undefined => host ?? member?.host?.name;

function fitted(detection: Detection, code: FindingCode, cluster: ClusterState): Instruction {
  const remedy = remedyAsGiven(detection);
  const { statefulSet } = cluster.observation;
  if (statefulSet)
    return (
      inStatefulSet({ ...detection, code, remedy }, statefulSet, cluster) ??
      checked(remedy, cluster)
    );
  const owner = ownerOf(cluster.observation);
  if (owner) return underOwner({ ...detection, code, remedy }, owner, cluster);
  const { command } = remedy;
  const ssh = sshFlag(cluster, hostOf(detection));
  if (
    command?.kind === 'change' &&
    ssh.length > 0 &&
    (needsHosts(command.request) || detection.needsHost)
  )
    return {
      summary: text`${remedy.summary} That takes the host.`,
      command: withFlags(command, [ssh]),
    };
  // An unfinished change is resumed, and not planned anew.
  return underManager(
    code === 'repair-interrupted' ? remedy : checked(remedy, cluster),
    cluster.observation,
  );
}

/** The change is planned here as it would be for real, so that none is printed that is refused. */
function checked(remedy: Instruction, cluster: ClusterState): Instruction {
  const { summary } = remedy;
  const request = requestIn(remedy);
  if (!request || request.kind === 'restore') return remedy;
  if (cluster.histories.length > 1 && request.kind !== 'recover')
    return { summary: text`End the split first. ${summary}` };
  const planned = dryRun(request, cluster, false);
  if (planned.kind === 'plan' || (planned.kind === 'nothing' && request.kind === 'harden'))
    return remedy;
  if (request.kind === 'recover' && promisesSalvage(cluster, request, planned)) return remedy;
  if (dryRun(request, cluster, true).kind === 'plan')
    return {
      summary: text`${summary} That takes a short outage.`,
      command: changeCommand(request, '--allow-downtime'),
    };
  if (request.kind === 'harden')
    return {
      summary: text`${summary} That has to wait until every member is healthy and its host can be read.`,
    };
  if (planned.kind === 'nothing') return { summary: text`${summary} ${planned.reason}` };
  // Where the refusal gives the same command with more flags, a second one would only be pasted by mistake.
  const isAmended = [planned.next]
    .flat()
    .some(
      (part) =>
        typeof part === 'object' && part.kind === 'change' && part.request.kind === request.kind,
    );
  const lead = isAmended ? 'But' : text`${changeCommand(request)} would refuse now:`;
  return { summary: text`${summary} ${lead} ${inWords(planned)}` };
}

function dryRun(request: Request, cluster: ClusterState, allowDowntime: boolean): Planned {
  const options = { request, graceMs: 0, allowDowntime, snapshot: {} };
  const mint: RebuildOptions['mint'] = () => ({ token: '', clusterId: 0n });
  try {
    const refused = refusedInStatefulSet(request, cluster);
    if (refused) return refused;
    if (request.kind === 'harden')
      return planHarden(cluster, request.strict, { kind: 'other' }, options);
    if (request.kind === 'recover')
      return planRecover(cluster, { ...options, keep: request.keep, gone: [], past: [], mint });
    return planRequest(cluster, options);
  } catch (error) {
    if (error instanceof InputError) return refusal(error.message, nextAfter(error));
    throw error;
  }
}
