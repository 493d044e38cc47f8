import { hex } from '../../../core/model/id.ts';
import type { Action, Via } from '../../../core/plan/action.ts';
import type { EtcdClient } from '../../../etcd/client/client.ts';
import type { CallOptions, Failed, Outcome } from '../../../etcd/client/outcome.ts';
import type { ActionResult } from './result.ts';

type ClusterCall = Exclude<
  Extract<Action, { via: Via }>,
  { kind: 'snapshot' | 'undelete' | 'defrag' | 'explain-usage' }
>;

const CALL_TIMEOUT_MS = 5000;

// Refusals that pass by themselves, or that mean an earlier try took effect: the next look tells.
const PASSING =
  /unhealthy cluster|not enough started members|can only promote|member not found|already exist|too many learner|not leader|bad leader transferee|leader changed|not capable|server stopped|too many requests/;

export function resultOf({ fault, reason }: Failed): ActionResult {
  if (fault === 'no-path') return { kind: 'later', reason };
  if (fault === 'hung' || fault === 'timeout' || fault === 'path-lost')
    return { kind: 'unknown', reason: `no answer, so it may yet take effect (${reason})` };
  if (/unhealthy cluster/.test(reason)) {
    return {
      kind: 'later',
      reason: 'etcd takes this change only once its peers have been connected for 5 s',
    };
  }
  const passes = ['refused', 'no-connection', 'no-leader', 'learner', 'wrong-responder'].includes(
    fault,
  );
  return {
    kind: passes || PASSING.test(reason) ? 'later' : 'failed',
    reason: `etcd said: ${reason}`,
  };
}

export const noConnectionTo = ({ memberId }: Via): ActionResult => ({
  kind: 'later',
  reason: `member ${hex(memberId)} has stopped answering`,
});

export async function callCluster(
  clientOf: (via: Via) => EtcdClient | undefined,
  action: ClusterCall,
): Promise<ActionResult> {
  const client = clientOf(action.via);
  if (!client) return noConnectionTo(action.via);
  const reply = await send(client, action, { timeoutMs: CALL_TIMEOUT_MS, expect: action.via });
  if (reply.kind === 'ok') return { kind: 'done' };
  if (action.kind !== 'add-learner' || !reply.reason.includes('unhealthy cluster'))
    return resultOf(reply);
  const [via, ...others] = action.others ?? [];
  return via ? callCluster(clientOf, { ...action, via, others }) : resultOf(reply);
}

function send(
  client: EtcdClient,
  action: ClusterCall,
  options: CallOptions,
): Promise<Outcome<object>> {
  switch (action.kind) {
    case 'move-leader':
      return client.moveLeader(action.to, options);
    case 'remove':
      return client.remove(action.id, options);
    case 'add-learner':
      return client.addLearner(action.peerUrls, options);
    case 'promote':
      return client.promote(action.id, options);
    case 'set-url':
      return client.update(action.id, action.peerUrls, options);
    case 'nudge':
      return client.nudge(options);
    case 'disarm':
      return client.disarm(action.alarm, options);
  }
}
