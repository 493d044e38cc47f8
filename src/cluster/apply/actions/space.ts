import type { Action, Via } from '../../../core/plan/action.ts';
import type { EtcdClient } from '../../../etcd/client/client.ts';
import type { Outcome } from '../../../etcd/client/outcome.ts';
import type { Observer } from '../../observe/observer.ts';
import { noConnectionTo, resultOf } from './cluster-call.ts';
import type { ActionResult } from './result.ts';

type SpaceCall = Extract<Action, { kind: 'compact' | 'defrag' | 'prove-write' }>;

/** Compacting or copying many GiB takes minutes. */
const LONG_CALL_MS = 900_000;
const WRITE_MS = 10_000;
const LEASE_SECONDS = 5;

/** Each member deletes compacted records at its own pace, so each is asked, to wait for it. */
export async function callMembers(observer: Observer, action: SpaceCall): Promise<ActionResult> {
  for (const via of action.kind === 'defrag' ? [action.via] : action.members) {
    const client = observer.clients.clientOf(via);
    if (!client) return noConnectionTo(via);
    const reply = await send(client, action, via);
    if (reply.kind === 'failed' && !reply.reason.includes('has been compacted'))
      return resultOf(reply);
  }
  return { kind: 'done' };
}

async function send(client: EtcdClient, action: SpaceCall, expect: Via): Promise<Outcome<object>> {
  switch (action.kind) {
    case 'compact':
      return client.compact(action.revision, { timeoutMs: LONG_CALL_MS, expect });
    case 'defrag':
      // Nothing precedes revision 1, so this only waits for the compactions under way.
      if (action.afterCompaction) await client.compact(1, { timeoutMs: LONG_CALL_MS, expect });
      return client.defragment({ timeoutMs: LONG_CALL_MS, expect });
    case 'prove-write':
      return client.grantLease(LEASE_SECONDS, { timeoutMs: WRITE_MS, expect });
  }
}
