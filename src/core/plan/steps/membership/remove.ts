import * as z from 'zod/mini';
import { hex } from '../../../model/id.ts';
import { Id } from '../../../model/member.ts';
import { memberById } from '../../../state/cluster-state.ts';
import { whyCutApart } from '../../guards/links.ts';
import { afterRemoval, whyNotRemove } from '../../guards/margin.ts';
import { atLeader, handOver, seenByAll, standingOf, untilSeenByAll } from '../cluster-calls.ts';
import { stepKind, wait } from '../step-kind.ts';
import { whyNoLongerOrphan } from './grace.ts';

const Remove = z.object({
  kind: z.literal('remove'),
  id: Id,
  name: z.string(),
  /** It was approved only as an orphan, so both proofs must still stand. */
  orphan: z.boolean(),
});

export const remove = stepKind(Remove, {
  describe: ({ id, name }) => `remove member ${name === hex(id) ? name : `${name} (${hex(id)})`}`,
  needsBlanksStopped: true,
  commits: true,
  needsLinks: ({ id, orphan }, now) => orphan || memberById(now, id)?.up === true,
  done: ({ id }, now) => seenByAll(now, (members) => members.every((member) => member.id !== id)),
  next({ id, name, orphan }, now) {
    const state = memberById(now, id);
    if (!state) return untilSeenByAll(now, 'the removal');
    const standing = standingOf(state);
    const why =
      whyNotRemove(now.tally, standing) ??
      whyCutApart(now, [state], afterRemoval(now.tally, standing));
    if (why) return wait(`${name} cannot be removed now: ${why}`);
    return (
      (orphan ? whyNoLongerOrphan(id, name, now) : undefined) ??
      handOver(state, now) ??
      atLeader(now, (via) => ({ kind: 'remove', via, id }))
    );
  },
  byHand: ({ id }) => ({ run: `etcdctl member remove ${hex(id)}` }),
});
