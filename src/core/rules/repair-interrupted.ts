import { lockHolderIn, unfinishedWork } from '../model/observation.ts';
import type { Rule } from './rule.ts';

export const repairInterrupted: Rule = {
  level: 'warning',
  means: "The hosts' journal shows a change that was approved, begun and not finished.",
  withQuorate:
    'Run the same command again, from any machine: it resumes that operation. To give it up, ' +
    'add `--abandon` to a changing command.',
  byHand: '`quorate status` shows the steps that are left, and all that was set aside.',
  check({ observation }) {
    const holder = lockHolderIn(observation);
    return unfinishedWork(observation).map(({ command, step }) => ({
      summary: `"quorate ${command}" ${holder ? 'is still running' : 'was interrupted'}`,
      evidence: [
        { source: 'journal', detail: `it has reached: ${step}` },
        ...(holder ? [{ source: 'host', detail: `the lock is held by ${holder}` } as const] : []),
      ],
      remedy: holder
        ? { summary: 'Let it finish, and change nothing meanwhile.', command: 'quorate status' }
        : { summary: 'Finish it.', command: `quorate ${command}` },
    }));
  },
};
