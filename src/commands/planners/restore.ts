import { resolve } from 'node:path';
import { DamagedSnapshotError, fetchSnapshot, type FetchedSnapshot } from '../../backup/fetch.ts';
import { verifyFetched } from '../../backup/verify.ts';
import { keyNamesIn, type KeyNames } from '../../cluster/compare/key-names.ts';
import { compareSides } from '../../cluster/compare/sides.ts';
import { Backups } from '../../cluster/replay/backups.ts';
import type { InputError } from '../../core/model/input-error.ts';
import type { Request } from '../../core/model/request.ts';
import { planRestore, type Backup } from '../../core/plan/goals/restore.ts';
import { refusal, type Refusal } from '../../core/plan/plan.ts';
import { localFiles } from '../../host/files/local.ts';
import type { ClusterChange, Planner } from '../course/change.ts';
import { rebuildOptions } from './recover.ts';
import type { Replanned } from './salvage.ts';
import type { Until } from './until.ts';

type Examined =
  | (Backup & { readonly kind: 'sound'; readonly keys: KeyNames | undefined })
  | Refusal;

export function restorePlanner(
  change: ClusterChange,
  request: Extract<Request, { kind: 'restore' }>,
): Planner {
  const { observer, now } = change;
  const { again = false, identity } = change.options;
  const { snapshot, gone, until } = request;
  if (until !== undefined) return untilPlanner(change, { ...request, until });
  // Only when it is needed: a machine that resumes the operation may not have the file.
  let examining: Promise<Examined> | undefined;
  const readSnapshot = (): Promise<Examined> =>
    (examining ??=
      observer.adapters.snapshots?.examine(snapshot) ??
      examineNewest(snapshot, observer.name, identity));
  return {
    readSnapshot,
    async plan(options) {
      const backup = await readSnapshot();
      if (backup.kind === 'refused') return backup;
      return planRestore(now, backup, {
        ...(await rebuildOptions(observer, options, gone)),
        again,
      });
    },
    async compare() {
      const backup = await readSnapshot();
      if (backup.kind === 'refused') return undefined;
      return compareSides(now, observer, { kind: 'snapshot', keys: backup.keys });
    },
  };
}

function untilPlanner(change: ClusterChange, request: Until): Planner {
  const { observer, now } = change;
  let made: Replanned | undefined;
  return {
    async plan(options) {
      const { restoreUntil } = await import('./until.ts');
      made = await restoreUntil(
        change,
        request,
        await rebuildOptions(observer, options, request.gone),
      );
      return made.planned;
    },
    compare: async (plan) =>
      plan && compareSides(now, observer, { kind: 'snapshot', keys: made?.keys }),
  };
}

/** Of one snapshot, that itself. */
async function examineNewest(
  source: string,
  cluster: string,
  identity: string | undefined,
): Promise<Examined> {
  const backups = await Backups.open(source, undefined);
  try {
    const [newest] = backups.of(cluster);
    const examined = await examine(newest?.location ?? source, identity);
    if (examined.kind === 'refused' || !newest) return examined;
    const span = backups
      .spansOf(cluster)
      .findLast(
        ({ toMs, toRevision }) => toMs >= newest.savedAtMs && toRevision > examined.revision,
      );
    const more = span
      ? [
          `The archive goes on to revision ${span.toRevision}. To keep those writes too, add --until latest.`,
        ]
      : [];
    return { ...examined, warnings: [...examined.warnings, ...more] };
  } finally {
    await backups.close();
  }
}

async function examine(snapshot: string, identity: string | undefined): Promise<Examined> {
  const damaged = ({ message, next }: InputError): Refusal => refusal(message, next);
  let fetched: FetchedSnapshot | undefined;
  try {
    fetched = await fetchSnapshot(snapshot, identity);
    const verdict = await verifyFetched(fetched);
    if (verdict.kind === 'damaged')
      return damaged(new DamagedSnapshotError(snapshot, verdict.reason));
    const { sha256, sizeBytes, revision, clusterVersion: version, members, warnings } = verdict;
    return {
      kind: 'sound',
      source: /^s3:/i.test(snapshot) ? snapshot : resolve(snapshot),
      sha256,
      sizeBytes,
      revision,
      version,
      members,
      warnings: warnings.map((warning) => `About the snapshot: ${warning}.`),
      keys: await keyNamesIn(localFiles, fetched.path),
    };
  } catch (error) {
    if (error instanceof DamagedSnapshotError) return damaged(error);
    throw error;
  } finally {
    await fetched?.dispose();
  }
}
