import { revisionOf, type Copy } from '../history/copy.ts';
import { chosenAtMs, signsAgainst } from '../history/signs.ts';
import { reachedHosts } from '../model/observation.ts';
import type { HistorySummary } from '../model/past.ts';
import type { Request } from '../model/request.ts';
import { quorumOf, type ClusterState } from '../state/cluster-state.ts';
import { changeCommand, REPAIR, text, type Text } from '../text/command.ts';
import { listed } from '../text/words.ts';

/** The cluster had acknowledged this revision by that time. */
export type Reached = Pick<HistorySummary, 'clusterId' | 'revision' | 'atMs'>;

export interface Hold {
  readonly why: string;
  readonly next?: Text | undefined;
}

/**
 * Set where a start would put older or other data in the place of what served. Clients would then
 * write to that, and no later recovery could keep both.
 */
export function whyStartGoesBack(now: ClusterState, archived?: Reached): Hold | undefined {
  const { main, observation, histories, members, tally } = now;
  if (!main || now.hasQuorum) return undefined;
  const place = observation.watched?.backup?.place;
  const instead = (request: Request): Text =>
    text`Leave them stopped, and run ${changeCommand(request)}${place ? '' : ', where PLACE holds your backups'}. To start them as they are, run ${REPAIR}.`;
  if (signsAgainst(main, observation, histories).length > 0)
    return {
      why: 'the disks are not of the cluster that was seen before',
      next: instead({ kind: 'restore', snapshot: place ?? 'PLACE', until: 'latest' }),
    };

  const revision = furthestRevision(now, archived);
  const voters = members.flatMap(({ member, copy }) => (member.learner ? [] : (copy ?? [])));
  const behind = voters.filter((copy) => lastRevisionOn(copy) < revision);
  // A majority had each acknowledged write, so no crash leaves a majority without it.
  if (behind.length < quorumOf(tally.voters)) return undefined;
  const ahead = voters.find((copy) => !behind.includes(copy));
  return {
    why: `the disks of a majority (${listed(behind.map(({ label }) => label))}) end before revision ${revision}, which the cluster had reached`,
    next: ahead
      ? `Start ${ahead.label}, which may have the rest, and then only as many others as a quorum takes.`
      : instead({ kind: 'recover', backups: place ?? 'PLACE' }),
  };
}

/** Nothing counts from before the operator last chose the data. */
function furthestRevision(
  { main, observation, histories }: ClusterState,
  archived: Reached | undefined,
): number {
  const sinceMs = chosenAtMs(observation, histories);
  const witnesses = [
    archived,
    observation.watched?.memory,
    observation.past?.memory,
    ...reachedHosts(observation).map(({ traces }) => traces?.memory),
  ];
  return Math.max(
    0,
    ...witnesses.map((one) =>
      one && one.clusterId === main?.clusterId && one.atMs >= sinceMs ? one.revision : 0,
    ),
  );
}

/** At the most. A database lags its log after a power cut, and each entry may add a revision. */
function lastRevisionOn(copy: Copy): number {
  const { database, log } = copy;
  if (!database || !log) return Infinity;
  const unapplied = Math.max(0, log.lastIndex - database.consistentIndex);
  const stored = Math.max(database.revision, database.compactRevision);
  return Math.max(stored + unapplied, revisionOf(copy) ?? 0);
}
