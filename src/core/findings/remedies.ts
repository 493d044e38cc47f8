import { holdersOf } from '../history/describe.ts';
import { beforeTheCut, onlyWritten, type History } from '../history/histories.ts';
import { ReachedHost } from '../model/observation.ts';
import type { Request } from '../model/request.ts';
import { referenceTo, type ClusterState, type MemberState } from '../state/cluster-state.ts';
import { needsRebuild, runsWithoutFiles } from '../state/members/startable.ts';
import { hasWrites, sideWithRestoredData } from '../state/members/storage.ts';
import { hasNoSpace } from '../state/space.ts';
import {
  changeCommand,
  COMPARE_SIDES,
  HARDEN,
  keeping,
  program,
  REPAIR,
  text,
  type Text,
} from '../text/command.ts';
import type { Advice } from './rule.ts';

export const run = (summary: string, request: Request): Advice => ({
  summary,
  command: changeCommand(request),
});
export const repair = (summary: string): Advice => ({ summary, command: REPAIR });
export const harden = (summary: string): Advice => ({ summary, command: HARDEN });

/** For a split that only the operator can end. It names a side only where that loses no write. */
export function chooseSide(histories: readonly History[], caution: string): Advice {
  const sides = [
    [sideWithRestoredData(histories), 'the rest lacks what was restored into the cluster'],
    [onlyWritten(histories), 'no client has written to the rest'],
  ] as const;
  for (const [side, why] of sides) {
    const host = side?.copies.find((copy) => copy.host)?.host;
    if (side && host)
      return {
        summary: `Keep the data on ${holdersOf(side)}: ${why}.`,
        command: keeping(host.name),
      };
  }
  const fuller = beforeTheCut(histories)?.host;
  if (fuller)
    return {
      summary: `Keep the data on ${fuller.name}: it has the last writes, which the other side dropped, and no client has written since.`,
      command: keeping(fuller.name),
    };
  return {
    summary: `${caution} Compare the sides. That changes nothing, and prints a command with --keep for each.`,
    command: COMPARE_SIDES,
  };
}

export const REJOIN_BY_HAND =
  'Stop etcd there and keep it stopped. Take a snapshot. Remove the member by its ID. Move its ' +
  'data and WAL aside together. Add it with --learner, set initial-cluster to the new list and ' +
  'initial-cluster-state to existing, start it, and promote it once it has caught up.';

export function rejoinRemedy(state: MemberState, cluster: ClusterState): Advice {
  const isRunning = runsWithoutFiles(state);
  if (!cluster.hasQuorum)
    return `Do not ${isRunning ? 'restart' : 'start'} it. Get a quorum back first; then it can rejoin.`;
  if (needsRebuild(cluster))
    return run(
      'Do not restart it. No sound voter can take it in again, so rebuild from what is left.',
      { kind: 'recover' },
    );
  const summary = isRunning
    ? 'Do not restart it. Take a snapshot, then rejoin it under a new ID.'
    : 'Rejoin it under a new ID. Do not start it as it is.';
  // With more to mend, the order matters.
  const isOnlyFault = cluster.members.every(
    (other) => other === state || (other.condition === 'healthy' && !other.member.learner),
  );
  const isRepairs = (!isOnlyFault || hasNoSpace(cluster)) && state.condition !== 'down';
  return isRepairs
    ? repair(summary)
    : run(summary, { kind: 'rejoin', member: referenceTo(state, cluster) });
}

/** For data that etcd cannot start from, where no other copy was seen. */
export function keepFiles({ disk, facts }: ReachedHost): Text {
  const keep = 'Do not start it, and keep the files: they may be all that is left.';
  const database = disk.kind === 'corrupt' || disk.kind === 'no-log' ? disk.database : undefined;
  // Elsewhere, the finding of no quorum points to a salvage.
  if (!hasWrites(database) || !facts.manager) return keep;
  const inspect = program('quorate', 'inspect', `${facts.dataDir}/member/snap/db`);
  return text`${keep} If ${inspect} finds it sound, it can be restored as a snapshot, at revision ${String(database?.revision)}.`;
}
