import { replacementIn } from '../../history/memory.ts';
import type { Evidence } from '../../model/report.ts';
import type { ClusterState } from '../../state/cluster-state.ts';
import { leftOutCopies, type LeftOut } from '../../state/hosts/left-out.ts';
import { bestMisplaced } from '../../state/hosts/misplaced.ts';
import { returnedAhead } from '../../state/hosts/returned.ts';
import { keeping, text } from '../../text/command.ts';
import { run } from '../remedies.ts';
import type { Detection, Rule } from '../rule.ts';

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
    'it lacks; or a host that `recover` went on without has returned with some. ' +
    'It is critical if only the last writes were dropped and no client has written ' +
    'since, because they can then come back with no loss.',
  withQuorate:
    '`quorate recover --keep FOLDER` or `--keep HOST` goes back to that data, and gives up what was ' +
    'written since. To give up the old writes instead, move the folder away, or add the host.',
  byHand: 'Stop every member, move the old folders back, and start them.',
  check: (cluster) =>
    // Each of those names the folder too, and has to be settled first.
    bestMisplaced(cluster) || replacementIn(cluster)
      ? []
      : [...inFolder(cluster), ...onReturnedHost(cluster)],
};

function inFolder(cluster: ClusterState): Detection[] {
  // A cluster that was founded anew is history-replaced, or has been accepted.
  const copies = leftOutCopies(cluster).filter(({ cause }) => cause !== 'new-cluster');
  return copies.slice(0, 1).map(({ host, folder, cause, isLossless }) => ({
    ...leftOutBy(CAUSES[cause], `${folder} on ${host.name}`, isLossless),
    host: host.name,
    evidence: copies.map(evidenceOfLeftOut),
    remedy: isLossless
      ? run('Go back to that folder, before any client writes.', { kind: 'recover', keep: folder })
      : text`If that was meant, move the folder away. To go back to it, and give up what was written since, run ${keeping(folder)}.`,
  }));
}

function onReturnedHost(cluster: ClusterState): Detection[] {
  const copies = returnedAhead(cluster);
  return copies.slice(0, 1).map(({ copy: { label }, isLossless }) => ({
    ...leftOutBy('the recovery', label, isLossless),
    host: label,
    evidence: copies.map(({ copy, end }) => ({
      source: 'disk',
      detail: `${copy.label} holds writes up to log index ${copy.log?.lastWriteIndex} in term ${copy.log?.lastTerm}, and the log that was kept ends at ${end.index}${end.term ? ` in term ${end.term}` : ''}`,
    })),
    remedy: isLossless
      ? run('Go back to its data, before any client writes.', { kind: 'recover', keep: label })
      : text`To go on without them, add the host. To go back to its data, and give up what was written since, run ${keeping(label)}.`,
  }));
}

const leftOutBy = (
  cause: string,
  holder: string,
  isLossless: boolean,
): Pick<Detection, 'severity' | 'summary' | 'impact'> => ({
  severity: isLossless ? 'critical' : 'info',
  summary: `${holder} holds writes that ${cause} left out`,
  impact: isLossless
    ? { effect: 'Clients do not see their last writes', cause: `${cause} left them out` }
    : undefined,
});

export function evidenceOfLeftOut({
  host,
  folder,
  disk,
  by,
  cause,
  isLossless,
  revision,
  bumpedFrom,
  isContinued,
}: LeftOut): Evidence {
  const { log, database } = disk;
  const where = `${folder} on ${host.name}`;
  const lastWrite = `${where} holds writes up to log index ${log?.lastWriteIndex}`;
  const inUse = bumpedFrom
    ? `was bumped from ${bumpedFrom}`
    : isContinued === false
      ? 'has another write there'
      : `at ${revision}`;
  const detail =
    cause === 'force-new-cluster'
      ? `${lastWrite}, and the log of ${by.label} was cut after ${by.log?.forcedOut?.at(-1)?.index}`
      : isLossless
        ? `${lastWrite}, and the database that was restored had applied ${database?.consistentIndex}`
        : `${where} is at revision ${database?.revision}, and the cluster ${inUse}`;
  return { source: 'disk', detail };
}
