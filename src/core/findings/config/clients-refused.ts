import type { InstanceFacts, Settings } from '../../model/instance.ts';
import type { Observation } from '../../model/observation.ts';
import { filesOf, listenClientUrls, liveSettings } from '../../model/settings.ts';
import { addressOf, isIpAddress, isLoopback, isWildcard, shareEndpoint } from '../../model/url.ts';
import { labelOf, membersIn, reachedHostOf, type MemberState } from '../../state/cluster-state.ts';
import type { Detection, Rule } from '../rule.ts';

/** Anything less is a slip: 10 meant as megabytes, or 0 as no limit. */
const LIMITS = [
  { flag: 'max-request-bytes', least: 4096, refused: 'every larger write' },
  { flag: 'max-txn-ops', least: 1, refused: 'every transaction' },
];

export const clientsRefused: Rule = {
  level: 'critical',
  means:
    'A healthy member has a tiny request limit, or does not listen at its advertised client URL.',
  withQuorate: '`quorate check` names the setting.',
  byHand: 'Correct it, and restart etcd.',
  check: (cluster) =>
    membersIn(cluster, 'healthy').flatMap((state) => {
      const facts = reachedHostOf(state)?.facts;
      const settings = facts && liveSettings(facts);
      if (!settings) return [];
      return [
        ...tinyLimits(state, settings, facts),
        ...listensElsewhere(state, settings, facts, cluster.observation),
      ];
    }),
};

const tinyLimits = (state: MemberState, settings: Settings, facts: InstanceFacts): Detection[] =>
  LIMITS.filter(({ flag, least }) => settings[flag] && Number(settings[flag]) < least).map(
    ({ flag, refused }) => ({
      member: state,
      summary: `${flag} is too low on ${labelOf(state)}`,
      impact: { effect: 'Writes are refused' },
      evidence: [
        { source: 'config', detail: `${flag} is ${settings[flag]}, so etcd refuses ${refused}` },
      ],
      remedy: `Raise or remove ${flag} in ${filesOf(facts.config, flag)}, and restart etcd, one member at a time.`,
    }),
  );

/** The settings alone prove nothing, since a proxy may forward the URL. So a call has to fail too. */
function listensElsewhere(
  state: MemberState,
  settings: Settings,
  { config, manager }: InstanceFacts,
  { clients }: Observation,
): Detection[] {
  const [advertised, listening] = [state.member.clientUrls, listenClientUrls(settings)];
  const isClosed = (url: string): boolean => {
    const calls = clients.filter((probe) => shareEndpoint([probe.url], [url]));
    return (
      calls.length > 0 &&
      calls.every(({ result }) => result.kind === 'failed' && result.fault === 'refused') &&
      !listening.some((listener) => mayLeadTo(url, listener))
    );
  };
  if (manager || advertised.length === 0 || !advertised.every(isClosed)) return [];
  const flags = ['listen-client-urls', 'advertise-client-urls'];
  return [
    {
      member: state,
      // Its clients may all be on its own host.
      severity: 'warning',
      summary: `${labelOf(state)} does not listen at the client URL that it advertises`,
      evidence: [
        { source: 'etcd', detail: `${advertised.join(', ')}: connection refused` },
        { source: 'config', detail: `listens on ${listening.join(', ')}` },
      ],
      remedy: `Correct ${flags.join(' or ')} in ${filesOf(config, ...flags)}, and restart etcd, one member at a time.`,
    },
  ];
}

function mayLeadTo(url: string, listener: string): boolean {
  const [wanted, bound] = [addressOf(url), addressOf(listener)];
  if (!wanted || !bound) return false;
  const mayBeItsName = !isIpAddress(wanted.host) && !isLoopback(bound.host);
  return (
    shareEndpoint([url], [listener]) ||
    (wanted.port === bound.port && (isWildcard(bound.host) || mayBeItsName))
  );
}
