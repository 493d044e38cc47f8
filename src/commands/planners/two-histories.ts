// A cluster that is wiped or rolled back goes through the same revisions again, and may be backed up too.
import type { Span } from '../../backup/archive/chains.ts';
import type { Backup } from '../../backup/list.ts';
import type { Point } from '../../backup/point.ts';
import type { Backups, OpenBackup } from '../../cluster/replay/backups.ts';
import { chosenAtMs } from '../../core/history/signs.ts';
import type { Request } from '../../core/model/request.ts';
import { refusal, type Refusal } from '../../core/plan/plan.ts';
import { changeCommand, text, type Command } from '../../core/text/command.ts';
import type { ClusterChange } from '../course/change.ts';

/** What a history had reached by a time, and the backup to restore it from. */
interface Earlier {
  readonly backup: Backup;
  readonly revision: number;
  readonly atMs: number;
}

/** Set where the place shows a higher revision from before this backup, and the point may be meant in that history. */
export function whyTwoHistories(
  { observer, now }: ClusterChange,
  backups: Backups,
  { base }: OpenBackup,
  point: Point,
  request: Extract<Request, { kind: 'restore' }>,
): Refusal | undefined {
  const later = backups.listed.find(({ name }) => name === base.path);
  if (!later || point.kind === 'time') return undefined;
  const spans = backups.spansOf(observer.name);
  const sinceMs = chosenAtMs(now.observation, now.histories);
  const candidates =
    point.kind === 'revision'
      ? spans
          .filter(
            (span) => span.fromRevision <= point.revision && point.revision <= span.toRevision,
          )
          .map((span) => endOf(span, point.revision))
      : [
          ...spans.map((span) => endOf(span, Infinity)),
          ...muchFuller(backups.of(observer.name), later),
        ].filter(({ atMs }) => atMs >= sinceMs);
  const [earlier] = candidates
    .filter(({ atMs, revision }) => atMs < later.savedAtMs && revision > base.revision)
    .sort((a, b) => b.atMs - a.atMs);
  if (!earlier) return undefined;
  const from = ({ location }: Backup): Command => changeCommand({ ...request, snapshot: location });
  return refusal(
    `${backups.source} holds two histories: one had reached revision ${earlier.revision} by ${new Date(earlier.atMs).toISOString()}, and a later backup is at revision ${base.revision}`,
    text`For the earlier, run ${from(earlier.backup)}. For the later, run ${from(later)}.`,
  );
}

const endOf = ({ bases, toRevision, toMs }: Span, upTo: number): Earlier => ({
  backup: bases.findLast(({ sidecar }) => sidecar.bounds.maxRevision <= upTo) ?? bases[0],
  revision: toRevision,
  atMs: toMs,
});

/** An earlier install's backups stay for good, so they count only against a cluster that is still nearly empty. */
function muchFuller(all: readonly Backup[], later: Backup): Earlier[] {
  const keys = (later.kind === 'described' ? later.sidecar.keyCount : undefined) ?? Infinity;
  return all.flatMap((backup) =>
    backup.kind === 'described' && (backup.sidecar.keyCount ?? 0) > 2 * keys
      ? { backup, revision: backup.sidecar.revision, atMs: backup.savedAtMs }
      : [],
  );
}
