import * as z from 'zod/mini';
import { byName } from '../text/natural-order.ts';
import { Id } from './member.ts';
import { requestInWords } from './released-request.ts';
import { commandOf, isRecovery, Request } from './request.ts';

const progress = {
  id: z.string(),
  /** The step that it has reached, in words. */
  step: z.string(),
  /** The steps after that one, in words. */
  later: z.optional(z.array(z.string())),
  /** It sets this very host up to run a member. */
  joins: z.boolean(),
  /** The hosts that it chose in a split, until the other side is set aside. */
  chose: z.optional(z.array(z.string())),
  /** The members that it removes, or has removed, by their IDs in hex. */
  removes: z.optional(z.array(z.string())),
  /** Where its hosts were found, since one may be in no member list just now. */
  hosts: z.array(z.object({ name: z.string(), address: z.optional(z.string()) })),
};

/** The cluster that it makes, on which hosts, and whether all of those have had the data. */
const rebuild = { hosts: z.array(z.string()), isSwapped: z.boolean() };

const Note = z.object({
  ...progress,
  request: Request,
  rebuild: z.optional(z.object({ ...rebuild, clusterId: Id })),
});

/** What a host's journal says of an operation that, as far as it knows, has not ended. */
export const JournalNote = z.codec(
  z.object({
    ...progress,
    request: z.optional(Request),
    command: z.optional(z.string()),
    rebuild: z.optional(z.object({ ...rebuild, clusterId: z.string() })),
  }),
  z.extend(Note, { command: z.string() }),
  {
    decode({ command = '', request = requestInWords(command), ...note }, { issues }) {
      if (request) return { ...note, request, command: commandOf(request) };
      issues.push({ code: 'custom', input: command, path: ['command'] });
      return z.NEVER;
    },
    encode: (note) => note,
  },
);
export type JournalNote = z.infer<typeof JournalNote>;

export const Journal = z.object({
  open: z.array(JournalNote),
  endedIds: z.array(z.string()),
  /** The clusters that a recovery has put a new one in place of. */
  superseded: z.array(Id),
});
export type Journal = z.infer<typeof Journal>;

/**
 * An operation is over once any host says so, and as far as any says: another may have been down.
 * If the host that saw one end is lost, it is open again beside its successor. So the one to resume
 * comes first: a recovery, and else the newest.
 */
export function unfinishedIn(journals: readonly Journal[]): JournalNote[] {
  const ended = new Set(journals.flatMap(({ endedIds }) => endedIds));
  const open = journals
    .flatMap((journal) => journal.open)
    .filter(({ id }) => !ended.has(id))
    .toSorted((a, b) => byName(a.id, b.id) || (b.later?.length ?? 0) - (a.later?.length ?? 0));
  const recovers = ({ request }: JournalNote): number => Number(isRecovery(request));
  return [...new Map(open.map((note) => [note.id, note])).values()]
    .toReversed()
    .toSorted((a, b) => recovers(b) - recovers(a));
}
