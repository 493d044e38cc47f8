import type { ChangeOptions } from '../../commands/course/change.ts';
import { inWords } from '../../commands/outcome.ts';
import type { UndeleteRequest } from '../../commands/undelete/search.ts';
import { undeleteToFile, type Saved } from '../../commands/undelete/to-file.ts';
import { render, type TargetWords } from '../../core/text/command.ts';
import { count } from '../../core/text/words.ts';
import { printOutcomes } from '../outcome.ts';
import { sentence, wrap, type Paint } from '../render/text.ts';
import type { Flags } from '../terminal.ts';

export const undeleteToFileCommand = (
  request: UndeleteRequest,
  out: string,
  flags: Flags & Pick<ChangeOptions, 'identity' | 'trustLog'>,
): Promise<number> =>
  printOutcomes<Saved>(flags, {
    run: async (session) => [await undeleteToFile(session, request, out, flags)],
    text: renderSaved,
    json: ({ file, count, notes }) => ({ file, count, notes }),
  });

function renderSaved(saved: Saved, target: TargetWords, paint: Paint): string {
  const reason = render(saved.reason ?? '', target);
  const { outcome, details = [], notes = [], noun = 'key', file } = saved;
  const headline =
    outcome === 'done'
      ? `Wrote ${count(saved.count ?? 0, noun)} to ${file}, and changed nothing in the cluster`
      : outcome === 'refused'
        ? `Refused, and nothing was written: ${reason}`
        : `Nothing to write. ${reason}`;
  const { next } = inWords(saved, target);
  return [
    ...notes.map((note) => `${wrap(note, ' '.repeat(6), paint('yellow', 'Note: '))}\n`),
    paint('bold', wrap(sentence(headline), '')),
    ...details.map((detail) => wrap(detail, '    ', '  ')),
    ...(next ? [wrap(next, '')] : []),
  ].join('\n');
}
