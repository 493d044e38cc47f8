import { commitIndexOf } from '../../history/copy.ts';
import { damagedRivals } from '../../history/damaged-rivals.ts';
import type { History } from '../../history/histories.ts';
import { reachedHosts } from '../../model/observation.ts';
import { assess } from '../../state/assess.ts';
import { labelOf, quorumOf, type ClusterState } from '../../state/cluster-state.ts';
import { isLeftOut } from '../../state/hosts/left-out.ts';
import { bestMisplaced, misplacedNamed, sameClusterAs } from '../../state/hosts/misplaced.ts';
import { withDataBack, type Misplaced } from '../../state/hosts/nearby.ts';
import { withReturnedBack } from '../../state/hosts/returned.ts';
import { managerOf } from '../../state/manager.ts';
import { writesAhead } from '../../state/members/ahead.ts';
import { canVote, isStartable, needsRebuild } from '../../state/members/startable.ts';
import { CHECK, keeping, text } from '../../text/command.ts';
import { listed } from '../../text/words.ts';
import { whyRealDataMayBeUnseen } from '../guards/unseen.ts';
import { refusal, type Planned } from '../plan.ts';
import { choose, provenWith, toKeepASide, type Choice } from '../recovery/choose.ts';
import { hostsInvolved } from '../recovery/founders.ts';
import { resolveGone, whyNotAllAccountedFor } from '../recovery/gone.ts';
import { planHandOver } from '../recovery/hand-over.ts';
import { planReadmission, withoutRivals } from '../recovery/readmit.ts';
import { planRebuild, type RebuildOptions } from '../recovery/rebuild.ts';
import { sourceOf } from '../recovery/source.ts';
import { planRepair } from './repair.ts';

interface RecoverOptions extends RebuildOptions {
  readonly keep: string | undefined;
}

/** Ends a split brain, a divergence or a loss of quorum, by the least that works. */
export function planRecover(cluster: ClusterState, options: RecoverOptions): Planned {
  const gone = resolveGone(cluster, options);
  const goingBack = recoverMisplaced(cluster, options) ?? recoverReturned(cluster, options);
  if (goingBack) return goingBack;
  const choice = choose(cluster, options.keep);
  if (choice.kind === 'refused') return choice;
  const unseen =
    !cluster.hasQuorum && !choice.named && whyRealDataMayBeUnseen(cluster, options.request);
  if (unseen) return unseen;
  const { history, named } = choice;
  const [damaged] = damagedRivals(cluster.observation);
  const hasRivals = cluster.histories.length > 1 || damaged !== undefined;
  const kept = withoutRivals(cluster, history);
  const { members, tally } = kept;
  const isBeyondRepair = needsRebuild(kept);
  if (damaged && !named)
    return refusal(
      `the damaged data on ${damaged.host.name} holds writes that the serving members lack`,
      text`Name the side to keep: ${keeping(damaged.host.name)} or ${toKeepASide(cluster)}.`,
    );
  if (!hasRivals && cluster.hasQuorum && !isBeyondRepair)
    return {
      kind: 'nothing',
      reason: text`There is one history, and it has a quorum. ${CHECK} names any other fault.`,
    };

  const needed = quorumOf(tally.voters);
  const able = members.filter((state) => canVote(state) && !gone.hasMember(state));
  const isStale =
    tally.up < needed &&
    writesAhead(
      cluster,
      able.flatMap(({ copy }) => copy ?? []),
      { committed: true },
    ).length > 0;
  const cannotRejoin = hasDuplicateId(cluster, history) || mayOutrunItsLog(cluster, history);
  if (able.length < needed || isBeyondRepair || isStale || cannotRejoin)
    return rebuild(cluster, cluster, choice, options);
  if (tally.up < needed && !able.some(isStartable))
    return refusal(
      `${listed(able.map(labelOf))} are running with their data, and are enough for a quorum; a new cluster could not connect either`,
      'Check the network and the certificates between their peer ports. To go on without a member, name it with --gone.',
    );
  const proven = named ? provenWith(named, history.copies) : history.copies;
  if (!able.some((state) => proven.some(({ memberId }) => memberId === state.member.id)))
    return refusal(
      `nothing proves that ${named?.label} holds the history that ${listed(able.map(labelOf))} do`,
      'To keep theirs, name one of them with --keep. To keep that copy alone, name them with --gone.',
    );
  if (!hasRivals && gone.names.length === 0) return startOnly(cluster, options);

  const staying = history.copies.filter(({ answer }) => answer);
  const alive = members.find((state) => state.up && gone.hasMember(state));
  if (alive)
    return refusal(
      `${labelOf(alive)} is not gone: it is serving the side that is kept`,
      'Leave it out of --gone.',
    );
  return (
    whyNotAllAccountedFor(cluster, gone, staying) ??
    planReadmission(cluster, history, gone, options)
  );
}

/** Steps that go by IDs cannot tell a lone member from another that has the same. */
const hasDuplicateId = ({ histories }: ClusterState, kept: History): boolean =>
  kept.members.length === 1 &&
  histories.some(
    (other) =>
      other !== kept &&
      other.clusterId === kept.clusterId &&
      other.members.length === 1 &&
      other.members[0]?.id === kept.members[0]?.id,
  );

/**
 * An older etcd's `force-new-cluster` cuts from the log even what the database has applied, so a
 * member that is filled from that log differs again. Another side shows how far that may have been.
 */
const mayOutrunItsLog = ({ histories }: ClusterState, kept: History): boolean =>
  histories
    .flatMap((other) => (other === kept || other.clusterId !== kept.clusterId ? [] : other.copies))
    .map((rival) => Math.max(commitIndexOf(rival), rival.database?.consistentIndex ?? 0))
    .some((applied) => kept.copies.some(({ log }) => applied >= (log?.droppedFrom ?? Infinity)));

/** Undefined unless the data that matters lies where etcd does not look. */
function recoverMisplaced(cluster: ClusterState, options: RecoverOptions): Planned | undefined {
  const named = misplacedNamed(cluster, options.keep);
  if (!named) {
    const best = options.keep === undefined ? bestMisplaced(cluster) : undefined;
    return (
      best &&
      refusal(
        `${best.host.name} has data in ${best.folder}, where etcd does not look, and it may be the newest`,
        text`To bring that back, run ${keeping(best.host.name)}. To give it up, move that folder away.`,
      )
    );
  }
  const misplaced = sameClusterAs(named, cluster);
  const after = assess(withDataBack(cluster.observation, misplaced));
  const choice = choose(after, named.host.name);
  if (choice.kind === 'refused') return choice;
  // What went on without that data shares its records, and may be of a later term.
  const copies = choice.history.copies.filter(
    (copy) => !isLeftOut(named) || misplaced.some(({ host }) => host.name === copy.label),
  );
  const history =
    copies.length < choice.history.copies.length ? { ...choice.history, copies } : choice.history;
  return (
    whyNotAllAccountedFor(after, resolveGone(after, options)) ??
    rebuild(cluster, after, { ...choice, history }, options, misplaced)
  );
}

/** Undefined unless --keep names a host with writes that an earlier recovery went on without. */
function recoverReturned(cluster: ClusterState, options: RecoverOptions): Planned | undefined {
  const observation = withReturnedBack(cluster, options.keep);
  if (!observation) return undefined;
  const after = assess(observation);
  const choice = choose(after, options.keep);
  if (choice.kind === 'refused') return choice;
  // That recovery has accounted for the old cluster's other voters.
  return rebuild(cluster, after, choice, options);
}

function startOnly(cluster: ClusterState, options: RecoverOptions): Planned {
  const planned = planRepair(cluster, options);
  if (planned.kind !== 'plan') return planned;
  const note = 'Starting the stopped members is enough: nothing is rebuilt, and no write is lost.';
  return { kind: 'plan', plan: { ...planned.plan, notes: [note, ...planned.plan.notes] } };
}

/** `after` is the cluster once the misplaced or returned copies count again, and `choice` was made in it. */
function rebuild(
  cluster: ClusterState,
  after: ClusterState,
  choice: Choice,
  options: RecoverOptions,
  misplaced: readonly Misplaced[] = [],
): Planned {
  const [gone, goneAfter] = [resolveGone(cluster, options), resolveGone(after, options)];
  const unaccounted = whyNotAllAccountedFor(cluster, gone);
  if (unaccounted) return unaccounted;
  const source = sourceOf(after, choice, goneAfter);
  if ('reason' in source) return source;
  const [best] = source.copies;
  if (best && managerOf(cluster.observation))
    return planHandOver(cluster, best, source.notes, options);

  const used = misplaced.filter(({ host }) =>
    source.copies.some(({ label }) => label === host.name),
  );
  const notes = used.map(
    ({ host, folder }) =>
      `Here ${host.name} means the data in ${folder}. What ${host.facts.dataDir} holds now is given up, and set aside.`,
  );
  const names = [...hostsInvolved(cluster), ...hostsInvolved(after)].map(({ name }) => name);
  const hosts = reachedHosts(cluster.observation).filter(({ name }) => names.includes(name));
  return planRebuild(
    cluster,
    hosts,
    { ...source, goesBack: after !== cluster, misplaced: used, notes: [...notes, ...source.notes] },
    gone,
    options,
  );
}
