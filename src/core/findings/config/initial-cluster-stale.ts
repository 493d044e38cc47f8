import type { Settings } from '../../model/instance.ts';
import {
  filesOf,
  advertisedPeerUrls,
  fileSettings,
  initialPeerUrls,
  joinsExisting,
  listsOnlyItself,
} from '../../model/settings.ts';
import { shareEndpoint } from '../../model/url.ts';
import { NODE_INSTALLER } from '../../owners/all.ts';
import { labelOf, type ClusterState } from '../../state/cluster-state.ts';
import { BOOTSTRAP_FLAGS, configuredMembers } from '../../state/hosts/configured.ts';
import { whereMoved } from '../../state/members/moved.ts';
import { listed } from '../../text/words.ts';
import { hostsLackingMember } from '../members/member-missing.ts';
import { harden } from '../remedies.ts';
import type { Detection, Rule } from '../rule.ts';

export const initialClusterStale: Rule = {
  level: 'warning',
  partOf: 'unsafe-bootstrap',
  means:
    '`initial-cluster` is neither all the members nor only this one, as after any join by ' +
    `${NODE_INSTALLER.name}. It does no harm while the data is there, but misleads whoever rejoins the member by hand.`,
  withQuorate: '`quorate harden`.',
  byHand: 'Set it to the names and peer URLs of `etcdctl member list`.',
  check: (cluster) =>
    configuredMembers(cluster, ...BOOTSTRAP_FLAGS)
      .filter(({ settings }) => joinsExisting(settings) && !listsOnlyItself(settings))
      .flatMap(({ state, host, settings }): Detection | [] => {
        const faults = staleness(settings, cluster);
        if (faults.length === 0) return [];
        return {
          member: state,
          summary: `The initial-cluster of ${host.name} is out of date`,
          evidence: [
            {
              source: 'config',
              detail: `${filesOf(host.facts.config, 'initial-cluster')}: initial-cluster ${faults.join(', and ')}`,
            },
          ],
          remedy: harden('Rewrite it.'),
        };
      }),
};

/** A member on its way in, out or elsewhere has its own finding, and is no reason to rewrite yet. */
export function staleness(settings: Settings, cluster: ClusterState): string[] {
  const { members } = cluster;
  const urls = initialPeerUrls(settings);
  const lacking = members
    .filter(({ member, host, copy }) => !member.learner && member.name !== '' && (host ?? copy))
    .filter((state) => !shareEndpoint(state.member.peerUrls, urls) && !whereMoved(state));
  const expected = [
    ...members.flatMap((state) => [
      ...state.member.peerUrls,
      ...(whereMoved(state)?.advertised ?? []),
    ]),
    ...hostsLackingMember(cluster).flatMap(({ host }) => {
      const its = fileSettings(host.facts);
      return its ? advertisedPeerUrls(its) : [];
    }),
  ];
  const extra = urls.filter((url) => !shareEndpoint(expected, [url]));
  return [
    ...(lacking.length > 0 ? [`lacks ${listed(lacking.map(labelOf))}`] : []),
    ...(extra.length > 0 ? [`names ${listed(extra)}, where no member is registered`] : []),
  ];
}
