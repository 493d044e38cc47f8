import { InputError } from '../../model/input-error.ts';
import { settingsOf } from '../../model/observation.ts';
import { advertisedPeerUrls } from '../../model/settings.ts';
import { checkPeerUrl, shareEndpoint, splitUrls } from '../../model/url.ts';
import {
  labelOf,
  reachedHostOf,
  referenceTo,
  type ClusterState,
  type MemberState,
} from '../../state/cluster-state.ts';
import { certificateFaults } from '../../state/hosts/certificates.ts';
import { addressesOf, leadsToListener } from '../../state/members/moved.ts';
import { changeCommand, CHECK, text } from '../../text/command.ts';
import type { PlanBuilder } from '../builder.ts';
import { findMember } from '../find-member.ts';
import { shortfall } from '../guards/quorum.ts';
import { leftToManager } from '../moves/admit.ts';
import { finishPlan } from '../moves/finish.ts';
import { setUrl } from '../moves/set-url.ts';
import { takeSnapshot } from '../moves/snapshot.ts';
import { refusal, type Planned, type Refusal } from '../plan.ts';

export function planSetUrl(builder: PlanBuilder, reference: string, given?: string): Planned {
  const { cluster } = builder;
  const managed = leftToManager(
    cluster,
    "sets the peer URLs, and keeps each name pointed at its member's machine",
    () =>
      text`If a member is registered wrongly all the same, use ${changeCommand({ kind: 'rejoin', member: reference })}.`,
  );
  if (managed) return managed;
  const state = findMember(cluster, reference);
  const { member } = state;
  const name = labelOf(state);
  const settings = state.host && settingsOf(state.host);
  const peerUrls =
    given === undefined ? ((settings && advertisedPeerUrls(settings)) ?? []) : splitUrls(given);
  if (peerUrls.length === 0) {
    throw new InputError(
      `no URL was given, and the config of ${name} was not read`,
      'Give the URL, as in https://10.0.0.3:2380.',
    );
  }
  peerUrls.forEach(checkPeerUrl);
  if (peerUrls.join() === member.peerUrls.join()) {
    return { kind: 'nothing', reason: `${name} is already registered at ${peerUrls.join(', ')}.` };
  }
  const no = objection(state, peerUrls, cluster);
  if (no) return no;
  takeSnapshot(builder);
  setUrl(builder, state, peerUrls);
  return finishPlan(builder);
}

function objection(
  state: MemberState,
  peerUrls: readonly string[],
  cluster: ClusterState,
): Refusal | undefined {
  const name = labelOf(state);
  const host = reachedHostOf(state);
  const [facts, settings] = [addressesOf(state), state.host && settingsOf(state.host)];
  if (state.member.learner) {
    return refusal(
      `${name} is a learner, and etcd would list it as a voter afterwards`,
      text`Rejoin it instead: ${changeCommand({ kind: 'rejoin', member: referenceTo(state, cluster) })}.`,
    );
  }
  const short = shortfall(cluster.tally);
  if (short) return refusal(`there is no quorum to agree to it: ${short}`, text`Run ${CHECK}.`);
  const owner = cluster.members.find(
    (one) => one !== state && shareEndpoint(one.member.peerUrls, peerUrls),
  );
  if (owner)
    return refusal(
      `${labelOf(owner)} is registered at that address`,
      'Remove that member first, if it is gone.',
    );
  if (!facts || !settings) {
    return refusal(
      `the host of ${name} was not read, so nothing shows that it listens there`,
      'Give access with --ssh or quorate.yaml. With endpoints alone, a member can only be removed.',
    );
  }
  const isItsOwn = (url: string): boolean =>
    advertisedPeerUrls(settings).includes(url) || leadsToListener(url, settings, facts);
  const foreign = peerUrls.find((url) => !isItsOwn(url));
  if (foreign) {
    return refusal(
      `${name} neither listens on nor advertises ${foreign}`,
      'Set its listen-peer-urls and initial-advertise-peer-urls, and restart it first.',
    );
  }
  const [fault] = host ? certificateFaults(host, cluster.observation.atMs) : [];
  return fault && refusal(fault.detail, 'Replace the certificate first.');
}
