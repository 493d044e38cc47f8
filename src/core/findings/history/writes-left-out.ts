import { replacementIn } from '../../history/memory.ts';
import type { Evidence } from '../../model/report.ts';
import { leftOutCopies, type LeftOut } from '../../state/hosts/left-out.ts';
import { bestMisplaced } from '../../state/hosts/misplaced.ts';
import { changeCommand, keeping, text } from '../../text/command.ts';
import type { Rule } from '../rule.ts';

const CAUSES: Record<LeftOut['cause'], string> = {
  'new-cluster': 'the new cluster',
  restore: 'the restore',
  'force-new-cluster': 'force-new-cluster',
  'older-copy': 'going back to an older copy',
};

export const writesLeftOut: Rule = {
  level: 'info',
  means:
    'The cluster was restored, forced or rolled back by hand, and an old data folder nearby holds writes that ' +
    'it lacks. It is critical if only the last writes were dropped and no client has written ' +
    'since, because they can then come back with no loss.',
  withQuorate:
    '`quorate recover --keep FOLDER` goes back to that folder, and gives up what was written ' +
    'since. To give up the old writes instead, move the folder away.',
  byHand: 'Stop every member, move the old folders back, and start them.',
  check(cluster) {
    // A cluster that was founded anew is history-replaced, or has been accepted.
    const copies = leftOutCopies(cluster).filter(({ cause }) => cause !== 'new-cluster');
    const [best] = copies;
    // Each of those names the folder too.
    if (!best || bestMisplaced(cluster) || replacementIn(cluster)) return [];
    const { host, folder, cause, isLossless } = best;
    const what = CAUSES[cause];
    return [
      {
        host: host.name,
        severity: isLossless ? 'critical' : 'info',
        summary: `${folder} on ${host.name} holds writes that ${what} left out`,
        impact: isLossless
          ? { effect: 'Clients do not see their last writes', cause: `${what} left them out` }
          : undefined,
        evidence: copies.map(evidenceOfLeftOut),
        remedy: isLossless
          ? {
              summary: 'Go back to that folder, before any client writes.',
              command: changeCommand({ kind: 'recover', keep: folder }),
            }
          : text`If that was meant, move the folder away. To go back to it, and give up what was written since, run ${keeping(folder)}.`,
      },
    ];
  },
};

export function evidenceOfLeftOut({
  host,
  folder,
  disk,
  by,
  cause,
  isLossless,
  revision,
}: LeftOut): Evidence {
  const { log, database } = disk;
  const where = `${folder} on ${host.name}`;
  const lastWrite = `${where} holds writes up to log index ${log?.lastWriteIndex}`;
  const detail =
    cause === 'force-new-cluster'
      ? `${lastWrite}, and the log of ${by.label} was cut after ${by.log?.forcedOut?.at(-1)?.index}`
      : isLossless
        ? `${lastWrite}, and the database that was restored had applied ${database?.consistentIndex}`
        : `${where} is at revision ${database?.revision}, and the cluster at ${revision}`;
  return { source: 'disk', detail };
}
