import { listed, unique } from '../../text/words.ts';
import { brokenLinks } from '../../state/members/links.ts';
import { whereMoved } from '../../state/members/moved.ts';
import { badPeerSetting } from '../../state/members/peer-settings.ts';
import { labelOf, membersIn, type MemberState } from '../../state/cluster-state.ts';
import type { Rule, Detection } from '../rule.ts';

/** Another finding names the cause of its missing links. */
const isExplained = (state: MemberState): boolean =>
  state.condition === 'bad-certificate' || whereMoved(state) !== undefined;

export const partialPartition: Rule = {
  level: 'warning',
  means: 'quorate reaches a member that some of its peers do not. Its data is intact.',
  withQuorate: 'Nothing: a replacement would be cut off in the same way.',
  byHand: 'Check firewalls, routes and peer certificates between the peer ports, both ways.',
  check(cluster) {
    if (!cluster.hasQuorum || cluster.histories.length > 1) return [];
    const cutOff = membersIn(cluster, 'cut-off').filter((state) => !isExplained(state));
    const links = brokenLinks(cluster).filter((pair) => !pair.some(isExplained));
    // Of a link's two ends, blame the one that suffers, else that misses more, else the follower.
    const suspicion = (state: MemberState): number =>
      (cutOff.includes(state) ? 100 : 0) +
      links.filter((pair) => pair.includes(state)).length -
      (state === cluster.leader ? 0.5 : 0);
    const blamed = ([a, b]: [MemberState, MemberState]): MemberState =>
      suspicion(b) > suspicion(a) ? b : a;
    return unique([...cutOff, ...links.map(blamed)]).map((state): Detection => {
      const peers = links
        .filter((pair) => pair.includes(state))
        .flatMap((pair) => pair.filter((end) => end !== state).map(labelOf));
      const noLink = { source: 'peers', detail: `it has no link with ${listed(peers)}` } as const;
      const urls = state.member.peerUrls.join(', ');
      const setting = badPeerSetting(state, cluster);
      return {
        member: state,
        summary: `${labelOf(state)} is cut off from ${listed(peers) || 'the leader'}`,
        evidence: [
          ...state.evidence,
          ...(peers.length > 0 ? [noLink] : []),
          ...(setting ? [setting.evidence] : []),
        ],
        remedy:
          setting?.cure ?? `Check the network to and from ${urls}. Do not replace the member.`,
      };
    });
  },
};
