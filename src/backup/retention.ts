import { hex } from '../core/model/id.ts';
import { InputError } from '../core/model/input-error.ts';
import { listBackups, newestFirst, type Backup, type DescribedBackup } from './list.ts';
import { savedAtOf, sidecarName } from './names.ts';
import type { Sidecar } from './sidecar.ts';
import type { Place } from './store.ts';

/** A backup goes once it is past either limit. With neither, all stay. */
interface RetentionPolicy {
  readonly cluster: string;
  readonly keepCount?: number;
  readonly maxAgeMs?: number;
}

export interface RetentionPlan {
  /** Oldest first. */
  readonly remove: readonly DescribedBackup[];
  /** Past a limit, and kept all the same. Only the operator deletes these. */
  readonly spared: readonly { readonly backup: DescribedBackup; readonly reason: string }[];
}

/** Considers only whole backups of that cluster that still bear the name quorate gave them. */
export function planRetention(
  backups: readonly Backup[],
  policy: RetentionPolicy,
  nowMs: number,
): RetentionPlan {
  const { cluster, keepCount = Infinity, maxAgeMs = Infinity } = policy;
  if (!(keepCount >= 1 && maxAgeMs > 0)) {
    throw new InputError('that retention would keep no backup', 'Give a count and an age above 0.');
  }
  const ours = backups
    .filter((backup) => backup.kind === 'described')
    .filter(({ name, sidecar }) => sidecar.cluster === cluster && savedAtOf(name) !== undefined)
    .sort(newestFirst);
  const reasons = reasonsToSpare(ours);
  const expired = ours
    // Backups dated ahead by a wrong clock must not use up the count.
    .filter(({ savedAtMs }) => savedAtMs <= nowMs)
    .filter(({ savedAtMs }, newer) => newer >= keepCount || nowMs - savedAtMs > maxAgeMs)
    .reverse();
  return {
    remove: expired.filter((backup) => !reasons.has(backup)),
    spared: expired.flatMap((backup) => {
      const reason = reasons.get(backup);
      return reason ? [{ backup, reason }] : [];
    }),
  };
}

export async function applyRetention(
  place: Place,
  policy: RetentionPolicy,
  nowMs: number,
): Promise<RetentionPlan> {
  const plan = planRetention(await listBackups(place), policy, nowMs);
  for (const { name } of plan.remove) {
    // In this order, since a snapshot that has lost its sidecar would never be deleted.
    await place.remove(name);
    await place.remove(sidecarName(name));
  }
  return plan;
}

/**
 * Nothing here can tell which history is the real one, so the last backup of each stays.
 * So does the first after a break: an impostor with the old IDs overtakes the old revision in time,
 * and without that witness a later run would see one unbroken history.
 */
function reasonsToSpare(newestToOldest: readonly DescribedBackup[]): Map<DescribedBackup, string> {
  const reasons = new Map<DescribedBackup, string>();
  const successors = new Map<bigint, DescribedBackup>();
  const replacements = newestToOldest.flatMap(({ sidecar: { replacedAt } }) =>
    replacedAt === undefined ? [] : [Date.parse(replacedAt)],
  );
  for (const backup of newestToOldest) {
    const { clusterId } = backup.sidecar;
    const next = successors.get(clusterId);
    successors.set(clusterId, backup);
    if (!next) {
      reasons.set(backup, `it is the newest backup of cluster ID ${hex(clusterId)}`);
      continue;
    }
    const wasReplaced = replacements.some((ms) => backup.savedAtMs < ms && ms <= next.savedAtMs);
    const change =
      breakBetween(backup.sidecar, next.sidecar) ??
      (wasReplaced ? 'the history was replaced' : undefined);
    if (!change) continue;
    reasons.set(backup, `it is the last backup before ${change}`);
    if (!reasons.has(next)) reasons.set(next, `it is the first backup after ${change}`);
  }
  return reasons;
}

function breakBetween(older: Sidecar, newer: Sidecar): string | undefined {
  if (newer.revision < older.revision) {
    return `the revision went back from ${older.revision} to ${newer.revision}`;
  }
  if (newer.keyCount === 0 && older.keyCount !== 0) return 'the store became empty';
  // One member in common is not enough: a wiped founder gets its old ID back.
  const stayed = older.members.filter(({ id }) => newer.members.some((it) => it.id === id)).length;
  const total = older.members.length;
  if (total > 0 && stayed * 2 <= total) return `${total - stayed} of ${total} members were gone`;
  return undefined;
}
