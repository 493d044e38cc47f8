import { listed } from '../model/words.ts';
import { brokenLinks } from '../situation/links.ts';
import { labelOf, membersIn } from '../situation/situation.ts';
import type { MemberState } from '../situation/situation.ts';
import type { Rule, Sighting } from './rule.ts';

export const partialPartition: Rule = {
  level: 'warning',
  means: 'quorate reaches a member that some of its peers do not. Its data is sound.',
  withQuorate: 'Nothing: a replacement would be cut off in the same way.',
  byHand: 'Check firewalls, routes and peer certificates between the peer ports, both ways.',
  check(situation) {
    if (!situation.hasQuorum || situation.histories.length > 1) return [];
    const cutOff = membersIn(situation, 'cut-off');
    const links = brokenLinks(situation).filter((pair) =>
      pair.every(({ condition }) => condition !== 'bad-certificate'),
    );
    // Of a link's two ends, blame the one that suffers from it, and never the leader.
    const blamed = ([a, b]: [MemberState, MemberState]): MemberState =>
      cutOff.includes(b) || (!cutOff.includes(a) && a === situation.leader) ? b : a;
    return [...new Set([...cutOff, ...links.map(blamed)])].map((state): Sighting => {
      const peers = links
        .filter((pair) => pair.includes(state))
        .flatMap((pair) => pair.filter((end) => end !== state).map(labelOf));
      const noLink = { source: 'peers', detail: `it has no link with ${listed(peers)}` } as const;
      const urls = state.member.peerUrls.join(', ');
      return {
        member: state,
        summary: `${labelOf(state)} is cut off from ${listed(peers) || 'the leader'}`,
        evidence: [...state.evidence, ...(peers.length > 0 ? [noLink] : [])],
        remedy: { summary: `Check the network to and from ${urls}. Do not replace the member.` },
      };
    });
  },
};
