// `recover --backups` may not settle in silence for less than those backups hold.
import { furthestIn } from '../../backup/archive/furthest.ts';
import type { Backup } from '../../backup/list.ts';
import { withBackups, type Backups } from '../../cluster/replay/backups.ts';
import type { Base } from '../../core/history/replay/material.ts';
import { chosenAtMs } from '../../core/history/signs.ts';
import type { Refusal } from '../../core/plan/plan.ts';
import { backupIsAhead, mostRevisionOf } from '../../core/plan/recovery/salvage.ts';
import { assess } from '../../core/state/assess.ts';
import type { ClusterChange } from '../course/change.ts';

/** Where the cluster serves, and there is nothing to salvage. */
export function whyAheadOfServing(
  change: ClusterChange,
  place: string,
): Promise<Refusal | undefined> {
  return withBackups(place, change.options.identity, async (backups) => {
    // After the listing, since a daemon may be archiving meanwhile.
    const { histories } = assess(await change.observer.observe({ depth: 'quick', hashMs: 0 }));
    const revision = mostRevisionOf(histories.flatMap(({ copies }) => copies));
    return whyPassedOver(change, backups, revision);
  });
}

/** `first` was fetched, and may have no sidecar. Where the archive of one that is `used` is damaged, the plan says so. */
export function whyPassedOver(
  { observer, now }: ClusterChange,
  backups: Backups | undefined,
  revision: number,
  { first, used = [] }: { first?: Base | undefined; used?: readonly Base[] } = {},
): Refusal | undefined {
  if (!backups) return undefined;
  const isUsed = ({ name }: Backup): boolean => used.some(({ path }) => path === name);
  const stored = backups.of(observer.name);
  // What the cluster has knowingly gone on from is no later state of it.
  const sinceMs = Math.max(
    chosenAtMs(now.observation, now.histories),
    ...stored.filter(isUsed).map(({ savedAtMs }) => savedAtMs || 0),
  );
  const all = stored.filter((one) => !isUsed(one) && !(one.savedAtMs < sinceMs));
  const spans = backups
    .spansOf(observer.name)
    .filter(({ bases, toMs }) => !bases.some(isUsed) && toMs >= sinceMs);
  const fetched = all.flatMap(({ name, location }) =>
    name === first?.path ? { location, revision: first.revision } : [],
  );
  const furthest = furthestIn(all, spans, fetched);
  return furthest && furthest.revision > revision ? backupIsAhead(furthest, revision) : undefined;
}
