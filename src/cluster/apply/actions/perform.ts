import { InputError } from '../../../core/model/input-error.ts';
import type { Action } from '../../../core/plan/action.ts';
import { AdvisedError } from '../../../core/text/command.ts';
import { Moved } from '../../../etcd/disk/faults.ts';
import { HostError } from '../../../host/host.ts';
import { Observer } from '../../observe/observer.ts';
import { readyApiServer } from './api-server.ts';
import { callCluster } from './cluster-call.ts';
import type { ActionContext, ActionResult } from './result.ts';
import { takeSnapshot } from './snapshot.ts';

export async function performAction(
  observer: Observer,
  action: Action,
  context: ActionContext,
): Promise<ActionResult> {
  try {
    return await dispatch(observer, action, context);
  } catch (error) {
    if (error instanceof AdvisedError)
      return { kind: 'failed', reason: error.message, next: error.advice };
    if (error instanceof InputError)
      return { kind: 'failed', reason: `${error.message}. ${error.next}` };
    if (error instanceof Moved) return { kind: 'later', reason: error.message };
    if (!(error instanceof HostError)) throw error;
    const mayHaveHappened = error.fault === 'unreachable' || error.fault === 'timeout';
    return { kind: mayHaveHappened ? 'unknown' : 'failed', reason: error.message };
  }
}

/** Done if any is, so that what that one kept is recorded. The next look shows which are left. */
async function performEach(
  observer: Observer,
  actions: readonly Action[],
  context: ActionContext,
): Promise<ActionResult> {
  const results = await Promise.all(actions.map((one) => performAction(observer, one, context)));
  const done = results.filter((result) => result.kind === 'done');
  if (done.length === 0 && results[0]) return results[0];
  return { kind: 'done', kept: done.flatMap(({ kept = [] }) => kept) };
}

async function dispatch(
  observer: Observer,
  action: Action,
  context: ActionContext,
): Promise<ActionResult> {
  switch (action.kind) {
    case 'configure-each':
      return performEach(observer, action.edits, context);
    case 'snapshot':
      return takeSnapshot(observer, action, context);
    case 'undelete':
      return (await import('./undelete.ts')).undelete(observer, action, context);
    case 'compact':
    case 'defrag':
    case 'prove-write':
      return (await import('./space.ts')).callMembers(observer, action);
    case 'explain-usage':
      return (await import('./usage.ts')).explainUsage(observer, action);
    case 'kubeadm-state':
      return (await import('./kubeadm-config.ts')).setKubeadmState(observer, action.state);
    case 'stage':
      return (await import('./rebuild.ts')).stageAll(observer, action, context);
    case 'swap':
      return (await import('./rebuild.ts')).swapAll(observer, action, context);
    default:
  }
  if ('via' in action) return callCluster((via) => observer.clients.clientOf(via), action);
  const instance = observer.reached(action.host);
  if (!instance) return { kind: 'later', reason: `${action.host} cannot be reached` };
  switch (action.kind) {
    case 'ready-api-server':
      return readyApiServer(instance, action.restart, context);
    case 'renew-certificates':
      return (await import('./renewal.ts')).renew(observer, instance, action, context);
    case 'await-api-server':
      return (await import('./renewal.ts')).seeApiServerServe(instance, context);
    case 'replay':
      return {
        kind: 'done',
        kept: await (await import('../../replay/recipe.ts')).saveRecipe(observer, action, context),
      };
    case 'roll-forward':
      return (await import('./roll-forward.ts')).rollForward(observer, action, context);
    case 'upload':
      return (observer.adapters.snapshots ?? (await import('./upload.ts'))).upload(
        instance,
        action,
        context,
      );
    case 'publish':
      return (await import('./publish.ts')).publish(instance, action, context.kept);
    default:
      return { kind: 'done', kept: await instance.perform(action, context) };
  }
}
