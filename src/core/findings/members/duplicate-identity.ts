import { hex } from '../../model/id.ts';
import type { Evidence } from '../../model/report.ts';
import { shareEndpoint } from '../../model/url.ts';
import { listed, pairsOf } from '../../text/words.ts';
import { hasClonesName, runningClones } from '../../state/members/clones.ts';
import { reachedHostOf, type MemberState, type ClusterState } from '../../state/cluster-state.ts';
import { run } from '../remedies.ts';
import type { Advice, Rule, Detection } from '../rule.ts';

export const duplicateIdentity: Rule = {
  level: 'warning',
  means:
    'Two members share a name or a peer address, two etcd pods an endpoint, or two hosts one ' +
    "member's ID, as after a disk was copied. A tool that matches by name may then remove the live one.",
  withQuorate: '`quorate member remove ID`, for the ID that nothing answers for.',
  byHand: 'Find the live ID with `etcdctl endpoint status`, and remove the other by ID.',
  check: (cluster) => [...clones(cluster), ...duplicateMembers(cluster), ...duplicatePods(cluster)],
};

function shared({ member: a }: MemberState, { member: b }: MemberState): string | undefined {
  if (a.name !== '' && a.name === b.name) return `the name ${a.name}`;
  return shareEndpoint(a.peerUrls, b.peerUrls) ? `the address ${a.peerUrls.join(', ')}` : undefined;
}

/** Its silence is this finding's evidence, and no fault of its own. */
export const isDeadDuplicate = (state: MemberState, { members }: ClusterState): boolean =>
  !state.host && !state.copy && members.some((other) => other.up && shared(state, other));

function clones({ members, main }: ClusterState): Detection[] {
  return members.flatMap((state): Detection | [] => {
    const own = reachedHostOf(state);
    const others = runningClones(state, main?.copies ?? []);
    if (!own || others.length === 0) return [];
    const hosts = [own, ...others].toSorted((a, b) => (a.name < b.name ? -1 : 1));
    return {
      member: state,
      severity: 'critical',
      summary: `${listed(hosts.map(({ name }) => name))} run as one member, from copies of one disk`,
      evidence: hosts.map(({ name, facts }) => ({
        source: 'disk',
        detail: `${name}: ${facts.dataDir} holds the data of ${hex(state.member.id)}`,
      })),
      remedy: `They can vote twice, and crash each other. Keep ${own.name}, and give ${listed(others.map(({ name }) => name))} a member of its own, as the findings below say.`,
    };
  });
}

/** A copy of a disk announces its own name, and soon crashes the member that it was copied from. */
function copiesOfOneDisk({ member }: MemberState, { main }: ClusterState): Evidence[] {
  const hosts = (main?.copies ?? []).flatMap(({ memberId, host }) =>
    memberId === member.id && host ? [host.name] : [],
  );
  const detail = `${listed(hosts.toSorted())} have run as one member, from copies of one disk`;
  return hosts.length > 1 ? [{ source: 'disk', detail }] : [];
}

function duplicateMembers(cluster: ClusterState): Detection[] {
  return pairsOf(cluster.members).flatMap((pair): Detection | [] => {
    const what = shared(...pair);
    if (!what) return [];
    const [dead, alsoDead] = pair.filter(({ copy }) => !copy);
    const evidence = pair.map(({ member, copy }): Evidence => {
      const silent = copy ? 'has its data' : 'has nothing answering for it';
      const state = copy?.answer ? 'answers' : silent;
      return {
        source: 'etcd',
        detail: `${hex(member.id)} at ${member.peerUrls.join(', ')} ${state}`,
      };
    });
    evidence.push(...pair.flatMap((state) => copiesOfOneDisk(state, cluster)));
    const misnamed = pair.find(hasClonesName);
    const remedy = misnamed
      ? renameRemedy(misnamed, pair)
      : dead && !alsoDead
        ? run('If the silent one is gone for good, remove it by its ID.', {
            kind: 'remove',
            member: hex(dead.member.id),
          })
        : 'Give each its own name and address. Until then, act on them only by ID.';
    return { member: dead ?? pair[1], summary: `Two members share ${what}`, evidence, remedy };
  });
}

/** Either way waits until the other member is back, since this one is needed until then. */
function renameRemedy({ member, host }: MemberState, pair: readonly MemberState[]): Advice {
  const summary = `${host?.name} has another name in its configuration. Restart etcd there, or rejoin it`;
  return pair.every(({ up }) => up)
    ? run(`${summary}.`, { kind: 'rejoin', member: hex(member.id) })
    : `${summary}, once the other is fixed.`;
}

function duplicatePods({ kubernetes }: ClusterState): Detection[] {
  return pairsOf(kubernetes?.pods.filter(({ component }) => component === 'etcd') ?? [])
    .filter(([a, b]) => shareEndpoint(a.endpoints, b.endpoints))
    .map(([a, b]) => ({
      summary: `Pods ${a.name} and ${b.name} claim the same endpoint`,
      evidence: [{ source: 'kubernetes', detail: `both are annotated ${a.endpoints.join(', ')}` }],
      remedy: `Delete whichever of the Nodes ${a.node} and ${b.node} no longer exists.`,
    }));
}
