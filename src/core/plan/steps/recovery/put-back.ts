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
  /** What was added to both of their names. They then lie in the `member` that is in use. */
  suffix: z.optional(z.string()),
  dataDir: z.string(),
  walDir: z.string(),
});

export const putBack = stepKind(PutBack, {
  describe: ({ host, from, suffix, dataDir }) =>
    suffix || from === dataDir
      ? `on ${host}, set aside ${dataDir}/member, and move the ${suffix ? `snap${suffix} and wal${suffix} in` : 'snap and wal beside'} it into a new one`
      : `on ${host}, set aside what is in ${dataDir}, and move the data in ${from} there`,
  next: (step, now) =>
    onHost(now, step.host, (host) => {
      if (!isStopped(host)) return first({ kind: 'stop', host: host.name });
      return hasMoved(host, step.dataDir) ?? act(step);
    }),
  byHand({ from, isLoose, suffix, dataDir }) {
    const [old, data] = [shellQuote(`${from}/member`), shellQuote(`${dataDir}/member`)];
    const folder = shellQuote(from);
    if (suffix) {
      const [snap, wal] = ['snap', 'wal'].map((part) => shellQuote(`${from}/${part}${suffix}`));
      return {
        run: `mv ${folder}/snap ${folder}/wal ASIDE/; mv ${snap} ${folder}/snap; mv ${wal} ${folder}/wal`,
        undo: `mv ${folder}/snap ${snap}; mv ${folder}/wal ${wal}`,
      };
    }
    if (isLoose)
      return {
        run: `mv ${data} ASIDE/; mkdir -m 700 ${data}; mv ${folder}/snap ${folder}/wal ${data}/`,
        undo: `mv ${data}/snap ${data}/wal ${folder}/`,
      };
    return { run: `mv ${data} ASIDE/; mv ${old} ${data}`, undo: `mv ${data} ${old}` };
  },
});
