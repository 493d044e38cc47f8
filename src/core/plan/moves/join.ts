import { hex } from '../../model/id.ts';
import type { Settings } from '../../model/instance.ts';
import type { Member } from '../../model/member.ts';
import type { ReachedHost } from '../../model/observation.ts';
import {
  filesOf,
  advertisedClientUrls,
  advertisedPeerUrls,
  clearedFlags,
  fileSettings,
  isListable,
  memberName,
  strictChanges,
} from '../../model/settings.ts';
import { hostsOf, isLoopback, shareEndpoint } from '../../model/url.ts';
import { minorOf } from '../../model/version.ts';
import { NODE_INSTALLER } from '../../owners/all.ts';
import {
  labelOf,
  reachedHostOf,
  type ClusterState,
  type MemberState,
} from '../../state/cluster-state.ts';
import { certificateFaults } from '../../state/hosts/certificates.ts';
import { lastingObstaclesOn } from '../../state/hosts/obstacles.ts';
import { hasClonesName } from '../../state/members/clones.ts';
import { changeCommand, text, type Text } from '../../text/command.ts';
import { bytes, listed } from '../../text/words.ts';
import { changing, type Expected, type PlanBuilder } from '../builder.ts';
import { tallyOf, whyEtcdWouldNotAdd } from '../guards/margin.ts';
import { shortfall } from '../guards/quorum.ts';
import { whyQuotaKeepsOut } from '../guards/quota.ts';
import { NEW_WAL_BYTES } from '../guards/space.ts';
import { whyVersionKeepsOut } from '../guards/version.ts';
import { FREE_SPACE, inWords, refusal, type Refusal } from '../plan.ts';
import { admitHost } from './admit.ts';
import { restoreApiServer } from './api-server.ts';
import { clearHost } from './leave.ts';
import { largestDatabase } from './snapshot.ts';
import { GIVE_CONTROL, isControllable, reconfigure, startEtcd } from './supervise.ts';

const NEEDED_FLAGS = ['name', 'data-dir', 'wal-dir', 'initial-advertise-peer-urls'];

/** What on the host itself would strand a join. It is asked before anything is removed. */
export function whyHostCannotJoin(builder: PlanBuilder, host: ReachedHost): Refusal | undefined {
  const { name, facts } = host;
  const { config, volume, freeBytes } = facts;
  const no = (why: string, next: Text): Refusal => refusal(`${name} cannot join: ${why}`, next);
  if (config.kind === 'unreadable') return no(config.reason, 'Fix that, and run this again.');
  if (config.kind === 'absent') {
    return facts.kubernetesNode
      ? no(
          'it is a Kubernetes node with no etcd manifest, so its installer has to join it',
          NODE_INSTALLER.howToJoin,
        )
      : no(
          'it has no etcd configuration',
          'Install etcd there with its certificates and URLs; quorate writes the membership settings.',
        );
  }
  if (!isControllable(host))
    return no('quorate has no way to stop and start etcd there', GIVE_CONTROL);
  if (volume?.mounted === false)
    return no(`${volume.path} is not mounted`, 'Mount it first: the data may be on it.');
  const unresolved = config.unresolved.filter((flag) => NEEDED_FLAGS.includes(flag));
  if (unresolved.length > 0)
    return no(
      `${filesOf(config, ...unresolved)} does not settle ${listed(unresolved)}`,
      'Write the value out.',
    );
  const needed = largestDatabase(builder) + NEW_WAL_BYTES;
  if (freeBytes !== undefined && freeBytes < needed) {
    return no(`it has ${bytes(freeBytes)} free, and needs ${bytes(needed)}`, FREE_SPACE);
  }
  const [obstacle] = lastingObstaclesOn(host);
  if (obstacle) return no(obstacle.detail, 'Fix that, and run this again.');
  const [fault] = certificateFaults(host, builder.cluster.observation.atMs);
  if (fault) return no(fault.detail, 'Replace the certificate first.');
  return whyQuotaKeepsOut(builder.cluster, host);
}

/** What in the cluster would strand a join, if these were its members by then. */
function whyClusterCannotTake(
  builder: PlanBuilder,
  host: ReachedHost,
  roster: readonly Expected[],
): Refusal | undefined {
  const no = (why: string, next: Text): Refusal =>
    refusal(`${host.name} cannot join: ${why}`, next);
  const { name, peerUrls } = newcomer(fileSettings(host.facts) ?? {});
  if (!isListable(name))
    return no(
      `its name, ${JSON.stringify(name)}, cannot go into initial-cluster`,
      'Give it a name with no space, comma or equals sign.',
    );
  const misnamed = builder.cluster.members.filter(hasClonesName).map(({ member }) => member.id);
  const twin = roster.find(
    ({ member }) =>
      (member.name === name && !misnamed.includes(member.id)) ||
      shareEndpoint(member.peerUrls, peerUrls),
  );
  if (twin) {
    const shared =
      twin.member.name === name ? `the name ${name}` : `the address ${peerUrls.join(', ')}`;
    return no(
      `another member has ${shared}`,
      twin.up
        ? 'Give this host its own in its etcd settings.'
        : text`Give this host its own, or use ${changeCommand({ kind: 'replace', member: hex(twin.member.id), host: host.name })}.`,
    );
  }
  const others = hostsOf(roster.flatMap(({ member }) => member.peerUrls));
  if (hostsOf(peerUrls).every(isLoopback) && !others.every(isLoopback)) {
    return no(
      `the others cannot reach it at ${peerUrls.join(', ')}`,
      'Set initial-advertise-peer-urls and listen-peer-urls to its address.',
    );
  }
  const outdated = whyVersionKeepsOut(builder.cluster, host, roster);
  if (outdated) return outdated;
  const learner = roster.find(({ voter }) => !voter);
  if (learner) {
    return no(
      `${learner.member.name || 'another host'} is joining, and etcd takes one learner at a time`,
      'Let that join finish, or remove that learner.',
    );
  }
  const tally = tallyOf(roster);
  const version = builder.cluster.members.map(({ copy }) => copy?.answer?.version).find(Boolean);
  const stall = minorOf(version ?? '3.4.0') < 6 && whyNewcomerHangs(builder.cluster, roster);
  if (stall) return no(stall.why, stall.next);
  // A manager adds a voter, which counts before it is up. One alone has no other way to grow.
  const asVoter = host.facts.manager && tally.voters > 1;
  const why =
    shortfall({ ...tally, voters: tally.voters + (asVoter ? 1 : 0) }) ??
    whyEtcdWouldNotAdd(tally, version ?? '3.4.0');
  return why ? no(why, 'Bring back or remove the members that are down first.') : undefined;
}

/** Before 3.6 it asks every member for its version, and waits with no limit once it is connected. */
function whyNewcomerHangs(
  { members, observation }: ClusterState,
  roster: readonly Expected[],
): { why: string; next: string } | undefined {
  const staying = members.filter((state) => roster.some(({ member }) => member === state.member));
  const paused = staying.find((state) => {
    const process = reachedHostOf(state)?.facts.process;
    return process?.kind === 'running' && process.paused;
  });
  if (paused)
    return {
      why: `it would wait for ever on ${labelOf(paused)}, which is paused`,
      next: 'Let that run again first.',
    };
  const ignored = observation.peers.filter(
    ({ result }) => result.kind === 'failed' && result.isIgnored,
  );
  const silent = staying.find(({ member, host }) =>
    ignored.some(
      (probe) => (host && probe.host === host.name) || shareEndpoint(member.peerUrls, [probe.url]),
    ),
  );
  return (
    silent && {
      why: `it would wait for ever on ${labelOf(silent)}, whose peer port takes a request and never answers`,
      next: 'Stop or restart what listens there, or remove that member, first.',
    }
  );
}

/** A member is never removed for a rejoin that could not be finished. */
export function canReturn(
  builder: PlanBuilder,
  host: ReachedHost,
  leaving: readonly MemberState[],
): boolean {
  const staying = builder.roster.filter(
    (one) => !leaving.some(({ member }) => member === one.member),
  );
  const no = whyClusterCannotTake(builder, host, staying);
  if (no) builder.note(inWords(no));
  return no === undefined;
}

const newcomer = (settings: Settings): Member => ({
  id: 0n,
  name: memberName(settings),
  peerUrls: advertisedPeerUrls(settings),
  clientUrls: advertisedClientUrls(settings),
  learner: false,
});

/** Joins a host that has been cleared: as a learner, and as a voter only once it has caught up. */
export function joinHost(builder: PlanBuilder, host: ReachedHost): void {
  const no =
    whyHostCannotJoin(builder, host) ?? whyClusterCannotTake(builder, host, builder.roster);
  if (no) return builder.refuse(no.reason, no.next);
  const { name } = host;
  const settings = fileSettings(host.facts) ?? {};
  const member = newcomer(settings);
  const { peerUrls } = member;
  if (host.facts.manager) return admitHost(builder, host, host.facts.manager, member);

  builder.add({ kind: 'add-learner', host: name, peerUrls }, (roster) => [
    ...roster,
    { member, host: name, voter: false, up: false },
  ]);
  builder.add({
    kind: 'configure-join',
    host: name,
    peerUrls,
    clears: Object.keys(clearedFlags(settings)),
  });
  if (builder.options.fullList) {
    builder.add({ kind: 'start', host: name });
  } else {
    // Where the edit takes a restart, a learner's costs the cluster nothing.
    startEtcd(builder, [name]);
    reconfigure(builder, host, strictChanges(settings));
  }
  builder.add({ kind: 'promote', name, peerUrls }, changing(name, { voter: true, up: true }));
  restoreApiServer(builder, name);
}

export function clearAndJoin(builder: PlanBuilder, hosts: readonly ReachedHost[]): void {
  for (const host of hosts) {
    clearHost(builder, host);
    joinHost(builder, host);
  }
}
