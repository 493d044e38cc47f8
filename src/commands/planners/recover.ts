import { loadOperations } from '../../cluster/apply/journal.ts';
import { keyNamesIn } from '../../cluster/compare/key-names.ts';
import { compareSides } from '../../cluster/compare/sides.ts';
import { Observer } from '../../cluster/observe/observer.ts';
import { mint } from '../../cluster/preflight/identity.ts';
import type { Request } from '../../core/model/request.ts';
import { hostNameFor } from '../../core/plan/find-member.ts';
import { planRecover } from '../../core/plan/goals/recover.ts';
import type { PlanOptions } from '../../core/plan/plan.ts';
import { choose } from '../../core/plan/recovery/choose.ts';
import type { RebuildOptions } from '../../core/plan/recovery/rebuild.ts';
import { wantsSalvage } from '../../core/plan/recovery/wants-salvage.ts';
import { givesUp } from '../../core/plan/recovery/sides.ts';
import { assess } from '../../core/state/assess.ts';
import { misplacedNamed } from '../../core/state/hosts/misplaced.ts';
import { withReturnedBack } from '../../core/state/hosts/returned.ts';
import { asStray } from '../../instance/data/stray-parts.ts';
import type { ClusterChange, Planner } from '../course/change.ts';
import type { Replanned } from './salvage.ts';

export function recoverPlanner(
  change: ClusterChange,
  request: Extract<Request, { kind: 'recover' }>,
): Planner {
  const { observer, now } = change;
  const { gone } = request;
  const keep = request.keep && hostNameFor(now, request.keep);
  let salvaged: Replanned | undefined;
  return {
    async plan(options) {
      const rebuild = await rebuildOptions(observer, options, gone);
      const planned = planRecover(now, { ...rebuild, keep });
      if (wantsSalvage(now, { ...request, keep }, planned))
        salvaged = await (
          await import('./salvage.ts')
        ).salvage(change, { ...request, keep }, rebuild);
      else if (request.backups !== undefined && planned.kind === 'nothing') {
        const { whyAheadOfServing } = await import('./passed-over.ts');
        return (await whyAheadOfServing(change, request.backups)) ?? planned;
      }
      return salvaged?.planned ?? planned;
    },
    async compare(plan) {
      if (salvaged?.planned.kind === 'plan')
        return compareSides(now, observer, { kind: 'snapshot', keys: salvaged.keys });
      const misplaced = plan && now.hasQuorum ? misplacedNamed(now, keep) : undefined;
      if (misplaced) {
        const { files } = observer.instance(misplaced.host.name);
        const keys = await keyNamesIn(files, asStray(misplaced).database);
        return compareSides(now, observer, { kind: 'snapshot', keys });
      }
      const returned = withReturnedBack(now, keep);
      const seen = returned ? assess(returned) : now;
      const choice = choose(seen, keep);
      if (choice.kind !== 'chosen') return compareSides(seen, observer, { kind: 'undecided' });
      const { history } = choice;
      const except = history.copies.filter(({ label }) => plan && givesUp(plan, label));
      const isNamed = keep !== undefined;
      return compareSides(seen, observer, { kind: 'history', history, isNamed, except });
    },
  };
}

export async function rebuildOptions(
  observer: Observer,
  options: PlanOptions,
  gone: string[] = [],
): Promise<RebuildOptions> {
  const operations = await loadOperations(observer);
  const past = operations.filter(({ plan }) => plan.recovery?.successor !== undefined);
  return { ...options, gone, past, mint: (all) => mint(all, observer.adapters.randomHex(8)) };
}
