import type { SeatFacts, Settings } from '../model/seat.ts';
import { advertisedPeerUrls, listenPeerUrls, liveSettings } from '../model/settings.ts';
import { addressOf, isIpAddress, isLoopback, isWildcard, shareEndpoint } from '../model/url.ts';
import { shellQuote } from '../model/shell-quote.ts';
import { labelOf, reachedHostOf, referenceTo } from '../situation/situation.ts';
import type { MemberState } from '../situation/situation.ts';
import type { Rule, Sighting } from './rule.ts';

export const peerUrlMismatch: Rule = {
  level: 'warning',
  means:
    "A member's registered peer URL is not where it listens. It may look healthy, because it " +
    'dials the others, but they cannot dial it, send it a snapshot, or add a member.',
  withQuorate:
    '`quorate member set-url MEMBER [URL]`. If every member has moved, `quorate recover`.',
  byHand:
    '`etcdctl member update ID --peer-urls URL`. Check the URL twice: one with a trailing slash ' +
    'crashes every member. Never update a learner.',
  check: (situation) =>
    situation.members.flatMap((state): Sighting[] => {
      const actual = whereMoved(state);
      if (!actual) return [];
      const { advertised, listening } = actual;
      const registered = state.member.peerUrls;
      const command = `quorate member set-url ${referenceTo(state, situation)} ${shellQuote(advertised.join(','))}`;
      return [
        {
          member: state,
          summary: `${labelOf(state)} is registered at an address where it does not listen`,
          evidence: [
            { source: 'etcd', detail: `registered at ${registered.join(', ')}` },
            { source: 'config', detail: `listens on ${listening.join(', ')}` },
          ],
          remedy: situation.hasQuorum
            ? { summary: 'Register the address that it has now.', command }
            : {
                summary: 'Without a quorum only a rebuild can change it.',
                command: 'quorate recover --dry-run',
              },
        },
      ];
    }),
};

/** Where a member is now, if that is not where it is registered. */
export function whereMoved(
  state: MemberState,
): { advertised: string[]; listening: string[] } | undefined {
  const facts = reachedHostOf(state)?.facts;
  const settings = facts && liveSettings(facts);
  if (!facts || !settings || !state.copy?.host) return undefined;
  const registered = state.member.peerUrls;
  const advertised = advertisedPeerUrls(settings);
  const isUnsure =
    facts.config.kind === 'read' &&
    facts.config.unresolved.some((flag) => flag.endsWith('peer-urls'));
  // What it advertises may be a proxy or a NAT, which only the operator can know.
  if (isUnsure || shareEndpoint(registered, advertised)) return undefined;
  if (registered.some((url) => leadsToListener(url, settings, facts))) return undefined;
  return { advertised, listening: listenPeerUrls(settings) };
}

export function leadsToListener(
  url: string,
  settings: Settings,
  { addresses }: SeatFacts,
): boolean {
  const wanted = addressOf(url);
  return listenPeerUrls(settings).some((one) => {
    const listener = addressOf(one);
    if (!wanted || listener?.port !== wanted.port || listener.scheme !== wanted.scheme)
      return false;
    if (isLoopback(wanted.host)) return isWildcard(listener.host) || shareEndpoint([url], [one]);
    if (!isIpAddress(wanted.host)) return true;
    return (
      listener.host === wanted.host ||
      (isWildcard(listener.host) && addresses.includes(wanted.host))
    );
  });
}
