import { hex } from '../model/id.ts';
import { hostsOf, isLoopback, shareEndpoint } from '../model/url.ts';
import { listed } from '../model/words.ts';
import { managerOf } from '../situation/manager.ts';
import { labelOf, memberById } from '../situation/situation.ts';
import type { MemberState, Situation } from '../situation/situation.ts';
import type { Rule, Sighting } from './rule.ts';

export const wrongResponder: Rule = {
  level: 'warning',
  means:
    "A member's client URL is answered by another member, as with a shared name or a load " +
    'balancer. Any health check on that URL says nothing about the member.',
  withQuorate: 'Nothing to run. quorate judges each member at its own host.',
  byHand: 'Give each member an `advertise-client-urls` of its own.',
  check(situation) {
    const manager = managerOf(situation.observation);
    if (manager) return maskedMembers(situation, manager.name);
    const sightings = situation.observation.clients.flatMap(({ url, result }): Sighting[] => {
      if (result.kind !== 'answered') return [];
      const misled = situation.members
        .filter(({ member }) => shareEndpoint(member.clientUrls, [url]))
        .filter(({ member, condition }) => member.id !== result.memberId && condition !== 'rival')
        .filter((state) => !answersAt(url, state, situation))
        .toSorted((a, b) => Number(a.up) - Number(b.up));
      if (misled.length === 0) return [];
      const responder = memberById(situation, result.memberId);
      const who = responder ? labelOf(responder) : `a member of cluster ${hex(result.clusterId)}`;
      return [
        {
          member: misled[0],
          summary: `The client URL of ${listed(misled.map(labelOf).sort())} is answered by ${who}`,
          evidence: [{ source: 'etcd', detail: `${url} answered as ${hex(result.memberId)}` }],
          remedy: { summary: 'Trust no health check on that URL. Give each member its own.' },
        },
      ];
    });
    return [...new Map(sightings.map((one) => [one.summary, one])).values()];
  },
};

/** Where sharing a URL is the installer's design, it is a fault only once it hides a dead member. */
function maskedMembers({ members }: Situation, manager: string): Sighting[] {
  return members.flatMap((state): Sighting[] => {
    const { clientUrls } = state.member;
    const others = members
      .filter(({ up, member }) => up && shareEndpoint(member.clientUrls, clientUrls))
      .map(labelOf);
    if (state.copy?.answer || others.length === 0) return [];
    const name = labelOf(state);
    const detail = `${clientUrls.join(', ')} is also advertised by ${listed(others)}`;
    return [
      {
        member: state,
        summary: `The client URL of ${name} is answered by other members`,
        evidence: [{ source: 'etcd', detail }],
        remedy: {
          summary: `${manager} checks health at that URL, so it takes ${name} for healthy and will not mend it.`,
        },
      },
    ];
  });
}

/** As each member does at a loopback URL, when asked on its own machine. */
const answersAt = (url: string, { member }: MemberState, { observation }: Situation): boolean =>
  hostsOf([url]).every(isLoopback) &&
  observation.clients.some(
    (probe) =>
      probe.url === url && probe.result.kind === 'answered' && probe.result.memberId === member.id,
  );
