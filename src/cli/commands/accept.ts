import { accept } from '../../commands/accept.ts';
import { render } from '../../core/text/command.ts';
import { printOutcomes } from '../outcome.ts';
import { wrap } from '../render/text.ts';
import type { Flags } from '../terminal.ts';

export const acceptCommand = (flags: Flags): Promise<number> =>
  printOutcomes(flags, {
    run: (session) => accept(session, flags),
    text: ({ name, reason = '', next }, target) =>
      wrap(`${name}: ${render(reason, target)}.${next ? ` ${render(next, target)}` : ''}`, ''),
  });
