import * as z from 'zod/mini';
import { sameEndpoints, shareEndpoint } from '../../../model/url.ts';
import { labelOf } from '../../../state/cluster-state.ts';
import { shellQuote } from '../../../text/shell-quote.ts';
import { whyEtcdWouldNotAdd } from '../../guards/margin.ts';
import { atLeader, seenByAll, untilSeenByAll } from '../cluster-calls.ts';
import { refuse, stepKind, wait } from '../step-kind.ts';

const AddLearner = z.object({
  kind: z.literal('add-learner'),
  host: z.string(),
  peerUrls: z.array(z.string()),
});

export const addLearner = stepKind(AddLearner, {
  describe: ({ host, peerUrls }) => `add ${host} as a learner at ${peerUrls.join(', ')}`,
  commits: true,
  done: ({ peerUrls }, now) =>
    seenByAll(now, (members) =>
      members.some((member) => member.name === '' && sameEndpoints(member.peerUrls, peerUrls)),
    ),
  next({ peerUrls }, now) {
    const holder = now.members.find(({ member }) => shareEndpoint(member.peerUrls, peerUrls));
    if (!holder) {
      // etcd gives one answer for this and for its 5 s window, and only the window passes by itself.
      const version = now.leader?.copy?.answer?.version;
      const why = version && whyEtcdWouldNotAdd(now.tally, version);
      return why ? wait(why) : atLeader(now, (via) => ({ kind: 'add-learner', via, peerUrls }));
    }
    return holder.member.name === '' || !now.hasQuorum
      ? untilSeenByAll(now, 'the learner')
      : refuse(`${labelOf(holder)} is registered at that address`);
  },
  byHand: ({ host, peerUrls }) => ({
    run: `etcdctl member add ${shellQuote(host)} --learner --peer-urls ${shellQuote(peerUrls.join(','))}`,
    undo: 'etcdctl member remove NEW_ID',
  }),
});
