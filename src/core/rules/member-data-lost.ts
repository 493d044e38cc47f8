import { reachedHosts } from '../model/observation.ts';
import { labelOf, membersIn } from '../situation/situation.ts';
import type { Situation } from '../situation/situation.ts';
import { lossOn } from '../situation/storage.ts';
import { REJOIN_BY_HAND, rejoinRemedy } from './remedies.ts';
import type { Rule, Sighting } from './rule.ts';

export const memberDataLost: Rule = {
  level: 'critical',
  means:
    "A member's host is set up to run it, but its copy is blank or has no log. Started as it is, " +
    'it crashes, founds an empty cluster, or votes under its old ID with no memory of its votes.',
  withQuorate: '`quorate repair` or `quorate member rejoin MEMBER` rejoins it under a new ID.',
  byHand: REJOIN_BY_HAND,
  check(situation) {
    if (!situation.main) return withNoMemberList(situation);
    return membersIn(situation, 'data-lost').map((state) => ({
      member: state,
      summary: `${labelOf(state)} has lost its data, and is still a member`,
      evidence: state.evidence,
      remedy: rejoinRemedy(state, situation),
    }));
  },
};

function withNoMemberList(situation: Situation): Sighting[] {
  return reachedHosts(situation.observation).flatMap((host) => {
    const loss = host.facts.volume?.mounted === false ? undefined : lossOn(host, situation);
    if (!loss) return [];
    const remedy = { summary: 'Do not start it: it could found an empty cluster.' };
    return [{ host: host.name, summary: `${host.name} holds no data`, evidence: [loss], remedy }];
  });
}
