import { reachedHosts, type ReachedHost } from '../../model/observation.ts';
import { filesOf, advertisedPeerUrls, fileSettings, memberName } from '../../model/settings.ts';
import { hostsOf, isLoopback, shareEndpoint } from '../../model/url.ts';
import type { ClusterState } from '../../state/cluster-state.ts';
import { isBare } from '../../state/members/orphan.ts';
import { changeCommand, oneOf, text } from '../../text/command.ts';
import { count, listed, pairsOf } from '../../text/words.ts';
import type { PlanBuilder } from '../builder.ts';
import { whyHostCannotJoin } from '../moves/join.ts';
import { refusal } from '../plan.ts';
import type { Founder } from './actions.ts';
import { everyPlacement, type Gone } from './gone.ts';

export const NO_FOUNDER = refusal(
  'no host is set up to run etcd',
  'Install etcd, with its certificates and URLs.',
);

/** The hosts that some history lists, or that hold a copy of one. */
export function hostsInvolved(cluster: ClusterState): ReachedHost[] {
  const known = [...everyPlacement(cluster), ...cluster.histories.flatMap((h) => h.copies)];
  return reachedHosts(cluster.observation).filter((host) => known.some((k) => k.host === host));
}

/** Each takes the name and address in its own configuration: the registered ones may be of the past. */
export function foundersOn(
  builder: PlanBuilder,
  hosts: readonly ReachedHost[],
  gone: Gone,
): Founder[] {
  const fit = hosts.filter((host) => !gone.hasHost(host) && !isBare(host));
  const founders = fit.flatMap((host) => founderOn(builder, host, gone) ?? []);
  if (founders.length === 0) builder.refuse(NO_FOUNDER.reason, NO_FOUNDER.next);
  for (const [a, b] of pairsOf(founders)) {
    const isApart = ({ peerUrls }: Founder): boolean => hostsOf(peerUrls).every(isLoopback);
    const clash =
      (a.name === b.name && `both have the name ${a.name}`) ||
      (shareEndpoint(a.peerUrls, b.peerUrls) && `both advertise ${a.peerUrls.join(', ')}`) ||
      (isApart(a) !== isApart(b) &&
        'one advertises a loopback address, which the other cannot reach');
    if (clash)
      builder.refuse(
        `${a.host} and ${b.host} cannot be in one cluster: ${clash}`,
        'Give each its own name and initial-advertise-peer-urls.',
      );
  }
  const leftOut = [...gone.names, ...hosts.filter(isBare).map(({ name }) => name)];
  if (leftOut.length > 0)
    builder.note(
      text`The cluster comes back with ${count(founders.length, 'member')}, without ${listed(leftOut)}. Writes that reached only ${leftOut.length > 1 ? 'those' : 'that one'} are lost. To take in a host that returns, run ${oneOf(leftOut.map((host) => changeCommand({ kind: 'add', host })))}.`,
    );
  return founders;
}

function founderOn(builder: PlanBuilder, host: ReachedHost, gone: Gone): Founder | undefined {
  const { dataDir, walDir, config } = host.facts;
  const settings = fileSettings(host.facts);
  const unfit = whyHostCannotJoin(builder, host);
  const orLeaveOut = text`Or leave it out, with ${gone.commandWith([host.name])}.`;
  if (unfit) builder.refuse(unfit.reason, text`${unfit.next} ${orLeaveOut}`);
  if (!settings || dataDir === undefined || walDir === undefined) {
    builder.refuse(`where etcd keeps its data on ${host.name} is not known`, orLeaveOut);
    return undefined;
  }
  const name = memberName(settings);
  if (!/^[^,=]+$/.test(name))
    builder.refuse(
      `initial-cluster cannot hold the name ${JSON.stringify(name)}`,
      `Change it in ${filesOf(config, 'name')}.`,
    );
  return { host: host.name, name, peerUrls: advertisedPeerUrls(settings), dataDir, walDir };
}
