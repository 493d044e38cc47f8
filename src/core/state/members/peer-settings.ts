import type { Certificate } from '../../model/instance.ts';
import type { Evidence } from '../../model/report.ts';
import { filesOf, listenPeerUrls, liveSettings } from '../../model/settings.ts';
import { listed, unique } from '../../text/words.ts';
import { labelOf, reachedHostOf, type ClusterState, type MemberState } from '../cluster-state.ts';
import { covers } from '../hosts/certificates.ts';
import { leadsToListener, whereMoved } from './moved.ts';
import { tlsClash } from './peer-tls.ts';

/** A setting with which etcd starts, and which keeps its peers out. */
export interface PeerSetting {
  readonly flag: string;
  /** The member to correct it on. */
  readonly label: string;
  readonly evidence: Evidence;
  readonly cure: string;
}

export const badPeerSetting = (
  state: MemberState,
  cluster: ClusterState,
): PeerSetting | undefined =>
  listensElsewhere(state) ??
  refusesPeers(state, cluster) ??
  hasOtherCa(state, cluster) ??
  sharesNoTls(state, cluster);

function listensElsewhere(state: MemberState): PeerSetting | undefined {
  const facts = reachedHostOf(state)?.facts;
  const settings = facts && liveSettings(facts);
  const { peerUrls } = state.member;
  if (!settings || whereMoved(state)) return undefined;
  if (peerUrls.some((url) => leadsToListener(url, settings, facts))) return undefined;
  const [flag, urls] = ['listen-peer-urls', peerUrls.join(', ')];
  const detail = `it listens on ${listenPeerUrls(settings).join(', ')}, and is called at ${urls}`;
  return {
    flag,
    label: labelOf(state),
    evidence: { source: 'config', detail },
    cure: `Unless something forwards ${urls} there, set ${flag} to it, and restart etcd.`,
  };
}

const ALLOWS: Record<string, (certificate: Certificate, allowed: string) => boolean> = {
  'peer-cert-allowed-cn': ({ commonName }, allowed) => (commonName ?? allowed) === allowed,
  'peer-cert-allowed-hostname': (certificate, allowed) =>
    covers(certificate, allowed.toLowerCase()),
};

function refusesPeers(state: MemberState, { members }: ClusterState): PeerSetting | undefined {
  const facts = reachedHostOf(state)?.facts;
  const settings = facts && liveSettings(facts);
  if (!settings || !state.member.peerUrls.some((url) => url.startsWith('https:'))) return undefined;
  for (const [flag, allows] of Object.entries(ALLOWS)) {
    const value = settings[flag];
    if (!value) continue;
    const refused = members.flatMap((peer) => {
      const shown = peer === state ? undefined : certificateOf(peer);
      return shown && !value.split(',').some((one) => allows(shown, one)) ? { peer, shown } : [];
    });
    if (refused.length === 0) continue;
    const names = refused.flatMap(({ shown }) =>
      flag.endsWith('-cn') ? (shown.commonName ?? []) : shown.names,
    );
    const detail = `its ${flag} is ${value}, so it refuses ${listed(refused.map(({ peer }) => labelOf(peer)))}, with certificates for ${unique(names).join(', ') || 'no name'}`;
    return {
      flag,
      label: labelOf(state),
      evidence: { source: 'config', detail },
      cure: `Correct ${flag} in ${filesOf(facts.config, flag)}, and restart etcd.`,
    };
  }
  return undefined;
}

function sharesNoTls(state: MemberState, { members }: ClusterState): PeerSetting | undefined {
  const peers = members.filter((peer) => peer !== state && tlsClash(state, peer).length > 0);
  const limits = peers.flatMap((peer) => tlsClash(state, peer));
  // Its own come first: one change there ends the clash with all.
  const settings = limits
    .toSorted((a, b) => Number(b.on === state) - Number(a.on === state))
    .flatMap(({ on, flag }) => (flag ? { flag, label: labelOf(on) } : []));
  const [first] = settings;
  if (!first) return undefined;
  const own = settings.filter(({ label }) => label === labelOf(state));
  const choices = [own, settings.filter((one) => !own.includes(one))]
    .filter((some) => some.length > 0)
    .map(
      (some) =>
        `${listed(unique(some.map(({ flag }) => flag)))} on ${listed(unique(some.map(({ label }) => label)))}`,
    );
  const detail = `no TLS handshake with ${listed(peers.map(labelOf))} can work: ${unique(limits.map((limit) => limit.detail)).join('; ')}`;
  return {
    ...first,
    evidence: { source: 'config', detail },
    cure: `Correct ${choices.join(', or ')}, and restart etcd there.`,
  };
}

/** Each host's files may fit together, as when an installer has made a new CA on one of them. */
function hasOtherCa(state: MemberState, { members }: ClusterState): PeerSetting | undefined {
  const strangers = members.filter((peer) => distrusts(state, peer) || distrusts(peer, state));
  const path = authorityOf(state)?.path;
  if (!path || strangers.length === 0) return undefined;
  if (!state.member.peerUrls.some((url) => url.startsWith('https:'))) return undefined;
  const peers = listed(strangers.map(labelOf));
  return {
    flag: 'peer-trusted-ca-file',
    label: labelOf(state),
    evidence: {
      source: 'host',
      detail: `its peer certificate is from another CA than on ${peers}`,
    },
    cure: `Put the CA of ${peers} in ${path}, give it certificates from that CA, and restart etcd.`,
  };
}

function distrusts(state: MemberState, peer: MemberState): boolean {
  const trusted = authorityOf(state)?.authorities ?? [];
  const signers = certificateOf(peer)?.authorities ?? [];
  return trusted.length > 0 && signers.length > 0 && !signers.some((one) => trusted.includes(one));
}

const authorityOf = (state: MemberState): Certificate | undefined =>
  reachedHostOf(state)?.facts.certificates.find(({ use }) => use === 'peer-ca');

/** The one with which it calls its peers. */
function certificateOf(state: MemberState): Certificate | undefined {
  const usable = reachedHostOf(state)?.facts.certificates.filter(({ fault }) => !fault);
  return (
    usable?.find(({ use }) => use === 'peer-client') ?? usable?.find(({ use }) => use === 'peer')
  );
}
