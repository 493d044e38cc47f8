import * as z from 'zod/mini';
import type { Member } from '../../../model/member.ts';
import { sameEndpoints, shareEndpoint } from '../../../model/url.ts';
import { labelOf, podOf, type ClusterState } from '../../../state/cluster-state.ts';
import { shellQuote } from '../../../text/shell-quote.ts';
import type { Via } from '../../action.ts';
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
  done: ({ host, peerUrls }, now) =>
    seenByAll(now, (members) =>
      members.some(
        (member) => isNew(member, host, now) && sameEndpoints(member.peerUrls, peerUrls),
      ),
    ),
  next({ host, peerUrls }, now) {
    const holder = now.members.find(({ member }) => shareEndpoint(member.peerUrls, peerUrls));
    if (!holder) {
      // etcd gives one answer for this and for its 5 s window, and only the window passes by itself.
      const version = now.leader?.copy?.answer?.version;
      const why = version && whyEtcdWouldNotAdd(now.tally, version);
      if (why) return wait(why);
      const others = othersToAsk(now);
      return atLeader(now, (via) => ({
        kind: 'add-learner',
        via,
        peerUrls,
        ...(others.length > 0 && { others }),
      }));
    }
    return isNew(holder.member, host, now) || !now.hasQuorum
      ? untilSeenByAll(now, 'the learner')
      : refuse(`${labelOf(holder)} is registered at that address`);
  },
  byHand: ({ host, peerUrls }) => ({
    run: `etcdctl member add ${shellQuote(host)} --learner --peer-urls ${shellQuote(peerUrls.join(','))}`,
    undo: 'etcdctl member remove NEW_ID',
  }),
});

/** A pod is restarted until it gets in, so it may have told its name before the next look. */
const isNew = ({ name, learner }: Member, host: string, { observation }: ClusterState): boolean =>
  name === '' ||
  (learner && observation.hosts.some((one) => one.name === host && one.kind === 'pod'));

/**
 * etcd judges an addition by the links that the asked member counts. After pods have changed their
 * addresses, the leader may count a working link as down for good.
 */
const othersToAsk = ({ members, leader }: ClusterState): Via[] =>
  members.flatMap((state) =>
    state !== leader && !state.member.learner && state.copy?.serving && podOf(state)
      ? { clusterId: state.copy.clusterId, memberId: state.member.id }
      : [],
  );
