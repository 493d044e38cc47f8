import { commitIndexOf, revisionOf, type Copy } from '../history/copy.ts';
import { holdersOf } from '../history/describe.ts';
import { replacementIn } from '../history/memory.ts';
import { refusal, type Refusal } from '../plan/plan.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { withoutRestoredData } from '../state/members/storage.ts';
import { withHosts } from '../state/static-pods.ts';
import { CHECK, COMPARE_SIDES, RECOVER, REPAIR, RESTORE, text } from '../text/command.ts';
import { count, listed } from '../text/words.ts';

export interface BackupSource {
  readonly copy: Copy;
  /** What a backup from it may lack. */
  readonly warnings: readonly string[];
}

/** The members to ask for a snapshot, best first. */
export function backupSources(now: ClusterState): Refusal | BackupSource[] {
  const { histories, main } = now;
  if (histories.length > 1) {
    return refusal(
      `there are ${count(histories.length, 'history', 'histories')} (${histories.map(holdersOf).join('; ')}), and a backup of the wrong one would pass for a good one`,
      text`${withHosts([COMPARE_SIDES], now)} shows them side by side. To save one side as it is, run \`etcdctl snapshot save\` against one of its members.`,
    );
  }
  const copies = main?.copies ?? [];
  const partial = withoutRestoredData(histories);
  const isWholeSource = (copy: Copy): boolean => !!copy.answer && !partial.includes(copy);
  // Retention would delete the backups that have it.
  if (partial.length > 0 && !copies.some(isWholeSource))
    return refusal(
      'what serves lacks the data that the cluster was restored from, and a backup of it would pass for a good one',
      text`Run ${RECOVER}. To save it as it is, run \`etcdctl snapshot save\`.`,
    );
  const replaced = replacementIn(now)
    ? ['other data was here before (history-replaced), and this backup does not hold it']
    : [];
  const sources = copies
    .filter(isWholeSource)
    .toSorted(bestFirst)
    .map((copy) => ({
      copy,
      warnings: [...replaced, ...doubtsAbout(copy, copies, now.hasQuorum)],
    }));
  if (sources.length > 0) return sources;
  return refusal(
    'no member answers, and only a running member can give a snapshot',
    main
      ? text`${REPAIR} starts what is only stopped; if that gives no quorum, use ${withHosts([RECOVER], now)}. To keep the data as it is, copy the whole data directory of a stopped member.`
      : text`${CHECK} says what is left. If all data is lost, ${withHosts([RESTORE], now)} brings back an earlier backup, where SNAPSHOT is its path.`,
  );
}

const hasCorruptAlarm = ({ answer, memberId }: Copy): boolean =>
  answer?.alarms.some((alarm) => alarm.type === 'CORRUPT' && alarm.memberId === memberId) ?? false;

/** Most versions of etcd refuse to take a snapshot from a learner. */
const standing = (copy: Copy): number =>
  (hasCorruptAlarm(copy) ? 0 : 4) + (copy.answer?.learner ? 0 : 2) + Number(copy.serving);

const bestFirst = (a: Copy, b: Copy): number =>
  standing(b) - standing(a) ||
  (revisionOf(b) ?? 0) - (revisionOf(a) ?? 0) ||
  commitIndexOf(b) - commitIndexOf(a);

function doubtsAbout(copy: Copy, all: readonly Copy[], hasQuorum: boolean): string[] {
  const alarmed = hasCorruptAlarm(copy)
    ? [`etcd has raised the CORRUPT alarm for ${copy.label}`]
    : [];
  if (copy.serving) return alarmed;
  const ahead = all.filter((other) => (revisionOf(other) ?? 0) > (revisionOf(copy) ?? 0));
  return [
    ...alarmed,
    hasQuorum
      ? `${copy.label} is not serving, so this may lack the latest writes`
      : `the cluster has no quorum: this is from ${copy.label}, the freshest member that gave a snapshot, and may lack the latest writes`,
    ...(ahead.length > 0
      ? [`a later revision is held by ${listed(ahead.map(({ label }) => label))}`]
      : []),
  ];
}
