import type { Keepsake } from '../../core/plan/operation.ts';
import type { RebuildAction } from '../../core/plan/recovery/actions.ts';
import type { Observer } from '../../observe/observer.ts';
import type { ActionContext, ActionResult } from '../world.ts';
import { publish } from './publish.ts';
import { salvage } from './salvage.ts';
import { stage } from './stage.ts';
import { swap } from './swap.ts';
import { upload } from './transfer.ts';
import { placeOf } from './workshop.ts';

/** `kept` is what the journal says that the operation has made so far. */
export async function performRebuild(
  observer: Observer,
  action: RebuildAction,
  kept: readonly Keepsake[],
  context: ActionContext,
): Promise<ActionResult> {
  switch (action.kind) {
    case 'salvage':
      return salvage(placeOf(observer, action.host), action, context);
    case 'upload':
      return upload(placeOf(observer, action.host), action, context);
    case 'publish':
      return publish(placeOf(observer, action.host), action, kept);
    case 'stage':
      return stage(observer, action, kept, context);
    case 'swap':
      return swap(observer, action, context);
  }
}
