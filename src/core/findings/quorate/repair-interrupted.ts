import type { JournalNote } from '../../model/journal.ts';
import { lockHolderIn, unfinishedWork } from '../../model/observation.ts';
import { isRecovery, type Request } from '../../model/request.ts';
import { diedSince, strandedBy } from '../../plan/operation/stranded.ts';
import { resumable } from '../../report/interruption.ts';
import { labelOf, type ClusterState } from '../../state/cluster-state.ts';
import { changeCommand, STATUS, text, type Text } from '../../text/command.ts';
import { listed } from '../../text/words.ts';
import type { Advice, Rule } from '../rule.ts';

const STUCK =
  'It cannot go on without one history that has a quorum. A recovery or a restore takes its place.';

export const repairInterrupted: Rule = {
  level: 'warning',
  means: "The hosts' journal shows a change that was approved, begun and not finished.",
  withQuorate:
    'Run the same command again, from any machine: it resumes that operation. To give it up, ' +
    'add `--abandon` to a changing command.',
  byHand: '`quorate status` shows the steps that are left, and all that was set aside.',
  check(cluster) {
    const holder = lockHolderIn(cluster.observation);
    const next = resumable(cluster);
    return unfinishedWork(cluster.observation).map(
      ({ id, request, command, step, later = [] }) => ({
        summary: `"quorate ${command}" ${holder ? 'is still running' : 'was interrupted'}`,
        evidence: [
          { source: 'journal', detail: `it is at ${step}` },
          ...(later.length > 0
            ? [{ source: 'journal', detail: `left after that: ${later.join('; ')}` } as const]
            : []),
          ...(holder ? [{ source: 'host', detail: `the lock is held by ${holder}` } as const] : []),
        ],
        remedy: holder
          ? { summary: 'Let it finish, and change nothing meanwhile.', command: STATUS }
          : id === next?.id
            ? toFinish(next, cluster)
            : next
              ? text`Finishing the other change gives this one up.${afterwards(request)}`
              : text`${STUCK}${afterwards(request)}`,
      }),
    );
  },
};

/** Once it is given up, no finding may be left to tell that its work was not done. */
const afterwards = (request: Request): Text =>
  request.kind === 'repair' || isRecovery(request)
    ? ''
    : text` Then run ${changeCommand(request)} again, for what is left of it.`;

function toFinish(note: JournalNote, cluster: ClusterState): Advice {
  const dead = diedSince(note, cluster).map(labelOf);
  if (dead.length > 0)
    return {
      summary: text`It cannot go on while ${listed(dead)} cannot run. Give it up, and repair that first.${afterwards(note.request)}`,
      command: changeCommand({ kind: 'repair' }, '--abandon'),
    };
  const { emptied, unreached } = strandedBy(note, cluster);
  const finish = changeCommand(note.request);
  if (unreached.length > 0) {
    const without = changeCommand({ kind: 'recover', gone: [...unreached] }, '--abandon');
    return text`Bring back ${listed(unreached)}, and run ${finish}. If that cannot be done, run ${without}.`;
  }
  if (emptied.length === 0) return { summary: 'Finish the interrupted change.', command: finish };
  // With two sides, the dry run prints a command for each.
  const flags = cluster.histories.length > 1 ? ['--dry-run', '--abandon'] : ['--abandon'];
  return {
    summary: `It cannot be finished: the restored data is gone from ${listed(emptied)}. Give it up, and go on from what is left.`,
    command: changeCommand({ kind: 'recover' }, ...flags),
  };
}
