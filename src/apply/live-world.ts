import { setTimeout as sleep } from 'node:timers/promises';
import { InputError } from '../core/model/input-error.ts';
import type { Action } from '../core/plan/action.ts';
import type { Keepsake } from '../core/plan/operation.ts';
import type { RebuildAction } from '../core/plan/recovery/actions.ts';
import { HostError } from '../host/host.ts';
import type { Observer } from '../observe/observer.ts';
import { callCluster, noConnectionTo } from './actions/cluster-call.ts';
import { actOnSeat } from './actions/on-seat.ts';
import { takeSnapshot } from './actions/snapshot.ts';
import { recordOperation } from './journal.ts';
import { setKubeadmState } from './kubeadm-config.ts';
import type { Locks } from './locks.ts';
import type { ActionContext, ActionResult, World } from './world.ts';

/** etcd hashes some 100 MiB a second, and its quota can be set to many GiB. */
const HASH_MS = 240_000;

export function liveWorld(observer: Observer, locks: Locks): World {
  let journaled: readonly Keepsake[] = [];
  return {
    observe: ({ hashes }) => observer.observe({ depth: 'glance', hashMs: hashes ? HASH_MS : 0 }),
    async perform(action, context) {
      const trouble = await locks.take();
      if (trouble?.kind === 'taken') return { kind: 'failed', reason: passedTo(trouble) };
      if (trouble) return { kind: 'later', reason: `the lock is lost: ${trouble.reason}` };
      return dispatch(observer, action, journaled, context).catch(asResult);
    },
    async record(operation) {
      // The entry is now the other run's, which may have come further.
      const trouble = await locks.take();
      if (trouble?.kind === 'taken') return passedTo(trouble);
      journaled = operation.kept;
      return recordOperation(observer.posts, operation);
    },
    nowMs: () => performance.now(),
    sleep,
  };
}

const passedTo = ({ host, holder }: Record<'host' | 'holder', string>): string =>
  `the lock on ${host} has passed to ${holder}`;

async function dispatch(
  observer: Observer,
  action: Action,
  journaled: readonly Keepsake[],
  context: ActionContext,
): Promise<ActionResult> {
  if (action.kind === 'snapshot') return takeSnapshot(observer, action, context);
  if (action.kind === 'kubeadm-state') return setKubeadmState(observer, action.state);
  if (isRebuild(action))
    return (await import('./rebuild/perform.ts')).performRebuild(
      observer,
      action,
      journaled,
      context,
    );
  if ('via' in action) {
    const client = observer.switchboard.clientOf(action.via);
    return client ? callCluster(client, action) : noConnectionTo(action.via);
  }
  const reached = observer.reached(action.host);
  return reached
    ? actOnSeat(reached, action, context)
    : { kind: 'later', reason: `${action.host} cannot be reached` };
}

const isRebuild = (action: Action): action is RebuildAction =>
  ['salvage', 'upload', 'publish', 'stage', 'swap'].includes(action.kind);

function asResult(error: unknown): ActionResult {
  if (error instanceof InputError)
    return { kind: 'failed', reason: `${error.message}. ${error.next}` };
  if (!(error instanceof HostError)) throw error;
  const mayHaveHappened = error.fault === 'unreachable' || error.fault === 'timeout';
  return { kind: mayHaveHappened ? 'unknown' : 'failed', reason: error.message };
}
