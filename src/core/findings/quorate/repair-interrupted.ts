import { lockHolderIn, unfinishedWork } from '../../model/observation.ts';
import { resumable } from '../../report/interruption.ts';
import { changeCommand, STATUS } from '../../text/command.ts';
import type { Rule } from '../rule.ts';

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
            ? { summary: 'Finish the interrupted change.', command: changeCommand(request) }
            : next
              ? 'Finishing the other change gives this one up.'
              : STUCK,
      }),
    );
  },
};
