import * as z from 'zod/mini';
import { shellQuote } from '../../../text/shell-quote.ts';
import { isStopped, onHost } from '../on-host.ts';
import { act, first, stepKind } from '../step-kind.ts';
import { hasMoved } from './fence.ts';
const PutBack = z.object({
  kind: z.literal('put-back'),
  host: z.string(),
  from: z.string(),
  /** `from` holds `snap` and `wal` themselves. */
  isLoose: z.optional(z.boolean()),
  dataDir: z.string(),
  walDir: z.string(),
});

export const putBack = stepKind(PutBack, {
  describe: ({ host, from, dataDir }) =>
    from === dataDir
      ? `on ${host}, set aside ${dataDir}/member, and move the snap and wal beside it into a new one`
      : `on ${host}, set aside what is in ${dataDir}, and move the data in ${from} there`,
  next: (step, now) =>
    onHost(now, step.host, (host) => {
      if (!isStopped(host)) return first({ kind: 'stop', host: host.name });
      return hasMoved(host, step.dataDir) ?? act(step);
    }),
  byHand({ from, isLoose, dataDir }) {
    const [old, data] = [shellQuote(`${from}/member`), shellQuote(`${dataDir}/member`)];
    const folder = shellQuote(from);
    if (isLoose)
      return {
        run: `mv ${data} ASIDE/; mkdir -m 700 ${data}; mv ${folder}/snap ${folder}/wal ${data}/`,
        undo: `mv ${data}/snap ${data}/wal ${folder}/`,
      };
    return { run: `mv ${data} ASIDE/; mv ${old} ${data}`, undo: `mv ${data} ${old}` };
  },
});
