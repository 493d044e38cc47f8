import { InputError } from '../../core/model/input-error.ts';
import {
  answersOf,
  podHosts,
  type ClientProbe,
  type Gap,
  type Observation,
} from '../../core/model/observation.ts';
import { shareEndpoint } from '../../core/model/url.ts';
import { assess } from '../../core/state/assess.ts';
import {
  podOf,
  labelOf,
  membersIn,
  reachedHostOf,
  type ClusterState,
  type MemberState,
} from '../../core/state/cluster-state.ts';
import { peersOn } from '../../core/state/members/orphan.ts';
import { failureOf } from '../../core/state/members/silence.ts';
import { sshFlag } from '../../core/state/static-pods.ts';
import { listed } from '../../core/text/words.ts';
import type { ClientPool } from '../clients/client-pool.ts';

/**
 * A member that quorate cannot connect to, and that its peers hear, is behind a firewall and not
 * down. etcd's count of links can outlive a peer, so the leader is watched for its messages.
 */
export async function withUnreachedMembers(
  observation: Observation,
  pool: Pick<ClientPool, 'askSenders'>,
): Promise<Observation> {
  const cluster = assess(observation);
  const linked = cluster.members.filter((state) => isLinkedButUnreached(state, cluster));
  if (linked.length === 0) return observation;
  const leader = cluster.leader?.copy?.answer;
  const senders = leader?.metrics ? await pool.askSenders(leader) : [];
  // A leader hears from every live member, so with no message at all its metrics failed.
  const isHeard = ({ member }: MemberState): boolean =>
    senders.length === 0 || senders.includes(member.id);
  const alive = linked.filter(isHeard);
  const dead = linked.filter((state) => !isHeard(state)).map(({ member }) => member.id);

  const clients = observation.clients.map((probe): ClientProbe => {
    const { result, url } = probe;
    if (result.kind === 'answered') {
      if (!result.metrics) return probe;
      const activePeers = result.metrics.activePeers.filter((id) => !dead.includes(id));
      return { ...probe, result: { ...result, metrics: { ...result.metrics, activePeers } } };
    }
    const isAlive = alive.some(({ member }) => shareEndpoint(member.clientUrls, [url]));
    if (!isAlive || result.fault === 'path' || result.fault === 'hung') return probe;
    const reason = `${result.reason} from here, while its peers are linked to it`;
    return { ...probe, result: { kind: 'failed', fault: 'path', reason } };
  });
  return { ...observation, clients };
}

function isLinkedButUnreached(state: MemberState, { observation, members }: ClusterState): boolean {
  const fault = failureOf(state, observation)?.failure.fault;
  // etcdctl does not tell a machine that is silent from a member that hangs.
  const mayBeSilent = fault === 'hung' && answersOf(observation).some(({ byEtcdctl }) => byEtcdctl);
  return (
    !state.copy?.answer &&
    (fault === 'refused' || fault === 'no-connection' || fault === 'path' || mayBeSilent) &&
    !reachedHostOf(state) &&
    peersOn(state, members).heardBy.length > 0
  );
}

/** What quorate's own way to the members has hidden. */
export function pathGaps(observation: Observation): Gap[] {
  return [...unaskedGaps(observation), ...metricsGaps(observation)];
}

/** Before a change: where no member could be asked, nothing shows that there is no quorum. */
export function rejectBrokenPath(observation: Observation): void {
  const [gap] = answersOf(observation).length === 0 ? unaskedGaps(observation) : [];
  if (gap) throw new InputError(`${gap.what} (${gap.why})`, gap.advice);
}

function unaskedGaps(observation: Observation): Gap[] {
  if (!observation.clients.some(({ result }) => 'fault' in result && result.fault === 'path'))
    return [];
  // With no answer at all, no member is known by name.
  const reasons =
    answersOf(observation).length > 0 || podHosts(observation).length === 0
      ? []
      : observation.clients.flatMap(({ result }) =>
          result.kind === 'failed' && result.fault === 'path' ? [result.reason] : [],
        );
  const [why] = reasons.toSorted(
    (a, b) => Number(b.includes(' may not ')) - Number(a.includes(' may not ')),
  );
  if (why !== undefined) {
    const ssh = sshFlag(assess(observation));
    const advice = `Fix that${ssh.length > 0 ? `, or add ${ssh.join(' ')}` : ''}.`;
    return [
      {
        what: 'etcd could not be asked: quorate has no working way into its pods',
        why,
        source: 'kubernetes',
        advice,
        decisive: true,
      },
    ];
  }
  return membersIn(assess(observation), 'unverified').flatMap((state): Gap[] => {
    const failed = failureOf(state, observation);
    if (failed?.failure.fault !== 'path') return [];
    const advice = observation.statefulSet
      ? 'Fix that.'
      : podOf(state)
        ? 'Fix that, or add --ssh [USER@]HOST.'
        : reachedHostOf(state)
          ? "Fix that. A tunnel takes ssh's forwarding, or bash, socat or nc on the host."
          : 'Give a way to its host with --ssh, or run quorate where its client URL can be reached.';
    return [
      {
        what: `${labelOf(state)} could not be asked: quorate has no working way to it`,
        why: `${failed.url}: ${failed.failure.reason}`,
        source: 'etcd',
        advice,
        decisive: true,
      },
    ];
  });
}

function metricsGaps(observation: Observation): Gap[] {
  const withMetrics = answersOf(observation).filter(({ metrics }) => metrics);
  const urls = observation.clients.flatMap(({ url, result }) =>
    result.kind === 'answered' && !withMetrics.some(({ memberId }) => memberId === result.memberId)
      ? [url]
      : [],
  );
  if (urls.length === 0) return [];
  const fault = answersOf(observation).find(({ metricsFault }) => metricsFault)?.metricsFault;
  return [
    {
      what: 'Metrics could not be read, so peer links, the quota and disk latency were not checked',
      why: `no metrics from ${listed(urls.toSorted())}${fault ? `: ${fault}` : ''}`,
      source: 'etcd',
      advice: fault
        ? 'Fix that. No orphan can be proven without them.'
        : observation.statefulSet
          ? 'Set listen-metrics-urls to an http URL in the pods.'
          : 'With listen-client-http-urls set, they are served there. Add --ssh [USER@]HOST, so that quorate can find and reach that port.',
    },
  ];
}

/** No way leads to a member that is no pod of the StatefulSet, so only its peers can tell of it. */
export function withPodlessMembers(observation: Observation): Observation {
  if (!observation.statefulSet) return observation;
  const result = {
    kind: 'failed',
    fault: 'no-connection',
    reason: 'no pod has that name',
  } as const;
  const unasked = assess(observation)
    .members.filter((state) => !state.host && !state.copy && !failureOf(state, observation))
    .flatMap(({ member }) => member.clientUrls.slice(0, 1).map((url) => ({ url, result })));
  return { ...observation, clients: [...observation.clients, ...unasked] };
}
