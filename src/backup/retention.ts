import { hex } from '../core/model/id.ts';
import { InputError } from '../core/model/input-error.ts';
import { unique } from '../core/text/words.ts';
import { SnapshotComparer } from './comparer.ts';
import { traceBackups, type Comparer, type Standing } from './lineage.ts';
import { listBackups, type Backup, type DescribedBackup } from './list.ts';
import { pkiName, shareStem, sidecarName } from './names.ts';
import { formatSidecar, type Comparison } from './sidecar.ts';
import type { Place } from './places/store.ts';
import { isBase, listChains } from './archive/chains.ts';
import { expiredPieces } from './archive/retention.ts';

const DELETES_AT_ONCE = 16;

/** A backup goes once it is past either limit, if a newer one that stays continues its history. */
interface RetentionRequest {
  /** The backup just saved. It always stays, and only its own cluster's backups are deleted. */
  readonly saved: DescribedBackup;
  /** The IDs that the cluster had before a recovery or a restore. */
  readonly formerIds: readonly bigint[];
  readonly keepCount: number;
  readonly maxAgeMs: number;
  readonly nowMs: number;
}

export interface RetentionPlan {
  /** Oldest first. */
  readonly remove: readonly DescribedBackup[];
  /** Past a limit, and kept all the same. Only the operator deletes these. */
  readonly spared: readonly { readonly backup: Backup; readonly reason: string }[];
}

interface Retention extends RetentionPlan {
  readonly warnings: readonly string[];
  /** The first refusal to delete. `remove` has only what was deleted. */
  readonly failure: InputError | undefined;
}

/** `backups` is newest first. Considers only those that still bear the name quorate gave them. */
export async function planRetention(
  backups: readonly Backup[],
  request: RetentionRequest,
  comparer: Comparer,
): Promise<RetentionPlan & { readonly record: readonly Comparison[] }> {
  const { saved, formerIds, keepCount, maxAgeMs, nowMs } = request;
  if (!(keepCount >= 1 && maxAgeMs > 0)) {
    throw new InputError('that retention would keep no backup', 'Give a count and an age above 0.');
  }
  const namesakes = backups.filter(
    (backup) =>
      backup.name !== saved.name &&
      shareStem(backup.name, saved.name) &&
      (backup.kind !== 'described' || backup.sidecar.cluster === saved.sidecar.cluster),
  );
  const { chains, standings, record } = await traceBackups(
    namesakes.filter((backup) => backup.kind === 'described'),
    { saved, formerIds, comparer },
  );
  const isPast = ({ savedAtMs }: Backup, earlierPlace: number): boolean =>
    earlierPlace + 1 >= keepCount || nowMs - savedAtMs > maxAgeMs;
  const own = chains.flat().slice(1);
  const expired = own.filter(isPast).reverse();
  // No other backup is shown to hold the writes that were archived after it.
  const endsLog = (backup: Backup): boolean =>
    isBase(backup) &&
    ![saved, ...own].some(
      (other) =>
        other !== backup &&
        isBase(other) &&
        other.sidecar.chain === backup.sidecar.chain &&
        (other.sidecar.bounds.minIndex - backup.sidecar.bounds.minIndex ||
          other.savedAtMs - backup.savedAtMs) > 0,
    );
  const isContinued = (backup: DescribedBackup): boolean =>
    standings.get(backup)?.kind === 'continued';
  const remove = expired.filter((backup) => isContinued(backup) && !endsLog(backup));
  const counted = new Set<Backup>(own);
  const spared = [
    ...expired.filter((backup) => !remove.includes(backup)),
    // A flaw is worth knowing of before the backup is due.
    ...namesakes
      .filter(
        (backup, place) => !counted.has(backup) && (isPast(backup, place) || isDamaged(backup)),
      )
      .reverse(),
  ];
  function isDamaged(backup: Backup): boolean {
    return (backup.kind === 'described' ? standings.get(backup) : backup)?.kind === 'damaged';
  }
  return {
    remove,
    spared: spared.map((backup) => ({ backup, reason: whySpared(backup, standings) })),
    record,
  };
}

/** `earlierNames` are the files that were there before the save began. */
export async function applyRetention(
  place: Place,
  request: RetentionRequest & {
    readonly earlierNames: ReadonlySet<string>;
    readonly signal?: AbortSignal;
  },
): Promise<Retention> {
  const { saved, earlierNames, signal } = request;
  const backups = (await listBackups(place)).filter(({ name }) => earlierNames.has(name));
  const comparer = new SnapshotComparer(signal);
  const plan = await planRetention(backups, request, comparer).finally(() => comparer.close());
  const warnings: string[] = [];
  if (plan.record.length > 0) {
    const text = formatSidecar({ ...saved.sidecar, compared: [...plan.record] });
    await place.write(sidecarName(saved.name), Buffer.from(text)).catch((error: unknown) => {
      if (!(error instanceof InputError)) throw error;
      warnings.push(`the next save has to read the older backups again: ${error.message}`);
    });
  }
  const remove: DescribedBackup[] = [];
  let failure: InputError | undefined;
  for (const backup of plan.remove) {
    try {
      // In this order, since a snapshot that has lost its sidecar would never be deleted.
      await place.remove(backup.name);
      remove.push(backup);
      if (backup.sidecar.encryption?.pki) await place.remove(pkiName(backup.name));
      await place.remove(sidecarName(backup.name));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      // One that is locked must not hold up the rest.
      failure ??= error;
    }
    if (signal?.aborted) break;
  }
  await expireLog(place, saved, remove, signal).catch((error: unknown) => {
    if (!(error instanceof InputError)) throw error;
    failure ??= error;
  });
  return { remove, spared: plan.spared, warnings, failure };
}

async function expireLog(
  place: Place,
  saved: DescribedBackup,
  deleted: readonly DescribedBackup[],
  signal: AbortSignal | undefined,
): Promise<void> {
  const ids = unique([saved, ...deleted].flatMap(({ sidecar }) => sidecar.chain ?? []));
  if (ids.length === 0) return;
  const backups = await listBackups(place);
  // It may be a base.
  if (
    backups.some(
      ({ kind, name }) =>
        (kind === 'unreadable' || kind === 'future') && shareStem(name, saved.name),
    )
  )
    return;
  for (const id of ids) {
    const pieces = (await listChains(place, backups, id)).flatMap((chain) =>
      expiredPieces(chain, deleted),
    );
    for (let start = 0; start < pieces.length && !signal?.aborted; start += DELETES_AT_ONCE)
      await Promise.all(
        pieces.slice(start, start + DELETES_AT_ONCE).map(({ name }) => place.remove(name)),
      );
  }
}

/** A phrase for each reason, for a log line. */
export const describeSpared = (spared: RetentionPlan['spared']): string[] =>
  unique(spared.map(({ reason }) => reason)).map((reason) => {
    const alike = spared.filter((one) => one.reason === reason);
    const more = alike.length > 1 ? ` and ${alike.length - 1} more` : '';
    return `kept ${alike.at(-1)?.backup.name}${more}: ${reason}`;
  });

function whySpared(backup: Backup, standings: ReadonlyMap<Backup, Standing>): string {
  if (backup.kind === 'foreign') return 'it has no sidecar';
  if (backup.kind !== 'described') return backup.reason;
  const standing = standings.get(backup);
  if (standing && 'reason' in standing) return `it is ${standing.kind}: ${standing.reason}`;
  const unproven = 'no newer backup can be shown to continue its history';
  return {
    'other-cluster': `it is of another cluster, ID ${hex(backup.sidecar.clusterId)}`,
    behind: 'its revision is higher than that of the new backup',
    different: 'the newer backups hold a different history',
    emptied: 'it is the last backup before most of the keys were deleted',
    unproven,
    unread: unproven,
    continued:
      'it is the last backup of an archived log, which may hold writes that no later one has',
  }[standing?.kind ?? 'unproven'];
}
