import type { JournalNote } from '../model/journal.ts';
import { unfinishedWork } from '../model/observation.ts';
import type { Finding } from '../model/report.ts';
import { isRecovery } from '../model/request.ts';
import { startsGiveQuorum } from '../plan/guards/intact.ts';
import { renewalGivesQuorum } from '../state/certificates.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import type { Instruction } from '../text/command.ts';

/** The unfinished operation that is the next thing to run. Without a cluster, it takes a recovery. */
export function resumable(cluster: ClusterState): JournalNote | undefined {
  const { observation, histories, hasQuorum } = cluster;
  const [note] = unfinishedWork(observation);
  if (!note || isRecovery(note.request)) return note;
  if (histories.length === 0) return note.request.kind === 'undo-harden' ? note : undefined;
  return histories.length === 1 &&
    (hasQuorum || startsGiveQuorum(cluster) || renewalGivesQuorum(cluster))
    ? note
    : undefined;
}

/** What a change looks like half-way, and would be wrong to fix by hand. */
const HALF_WAY: readonly string[] = [
  'apiserver-down',
  'even-size',
  'learner-stuck',
  'member-data-lost',
  'member-down',
  'member-missing',
  'member-unstarted',
  'no-quorum',
  'pod-not-ready',
  'split-brain',
];

/** Any other command would be refused, or would undo the operation's work, so only its own is given. */
export function duringInterruption(
  findings: Finding<Instruction>[],
  cluster: ClusterState,
): Finding<Instruction>[] {
  if (!resumable(cluster)) return findings;
  const isOutOfReach = (host: string | undefined): boolean =>
    cluster.observation.hosts.some(({ name, kind }) => name === host && kind !== 'reached');
  const own = findings.find(({ code }) => code === 'repair-interrupted')?.remedy;
  return findings.map((finding) => {
    const { code, host, remedy } = finding;
    const conflicts =
      remedy.command !== undefined || (HALF_WAY.includes(code) && !isOutOfReach(host));
    if (code === 'repair-interrupted' || !conflicts) return finding;
    // With no command to give, this is the finding that the report ends with.
    if (code === 'no-quorum' && own && !own.command) return { ...finding, remedy: own };
    return { ...finding, remedy: { summary: 'See to the interrupted change first.' } };
  });
}
