import { program, changeCommand, keeping, quorate, RESTORE, text } from '../../text/command.ts';
import { replacementIn, type Replacement } from '../../history/memory.ts';
import type { Sign } from '../../history/signs.ts';
import { hex } from '../../model/id.ts';
import type { HistorySummary } from '../../model/past.ts';
import type { Evidence } from '../../model/report.ts';
import { leftOutCopies, type LeftOut } from '../../state/hosts/left-out.ts';
import { bestMisplaced } from '../../state/hosts/misplaced.ts';
import { duration, unique } from '../../text/words.ts';
import type { Advice, Rule } from '../rule.ts';
import { evidenceOfLeftOut } from './writes-left-out.ts';

export const historyReplaced: Rule = {
  level: 'critical',
  means:
    'Other data was here before, and the current data does not continue it. When every disk is ' +
    'lost, etcd may start again empty, with its old IDs, and look healthy. The signs are an ' +
    "earlier run from this machine, the hosts' state folders, data that was set aside, and a " +
    'kubelet that is older than the cluster.',
  withQuorate:
    '`quorate restore SNAPSHOT` brings the data back. If you meant the change, `quorate accept` ' +
    'accepts the current data as correct.',
  byHand:
    'Stop the clients, since they are acting on the wrong data. Then restore every member from ' +
    'one snapshot, with a new token and `--bump-revision 1000000000 --mark-compacted`.',
  check(cluster) {
    const replacement = replacementIn(cluster);
    // Data that is only in another folder has a finding of its own, and a cure that loses nothing.
    if (!replacement || bestMisplaced(cluster)) return [];
    const { by, signs } = replacement;
    const [leftOut] = leftOutCopies(cluster);
    const { watched, atMs: nowMs } = cluster.observation;
    const ago = (atMs: number): string => `${duration(Math.max(0, nowMs - atMs))} ago`;
    const founded = by.founding?.restored === false && `founded empty ${ago(by.founding.atMs)}`;
    return [
      {
        summary: summaryOf(replacement),
        impact: {
          effect: 'Clients see the wrong data',
          cause: 'what serves now does not continue what was here',
        },
        evidence: [
          ...newestOfEachKind(signs).map((sign) => evidenceOf(sign, ago(sign.atMs))),
          ...(leftOut && leftOut.cause !== 'new-cluster' ? [evidenceOfLeftOut(leftOut)] : []),
          {
            source: 'etcd',
            detail: `now cluster ${hex(by.clusterId)}${founded ? `, ${founded},` : ''} serves revision ${by.revision}`,
          },
        ],
        remedy: remedyFor(signs, leftOut, watched?.accept),
      },
    ];
  },
};

function summaryOf({ by, signs }: Replacement): string {
  if (signs.some(({ clusterId = by.clusterId }) => clusterId !== by.clusterId))
    return 'Another cluster has taken the place of this one';
  return signs.some(({ revision = 0 }) => revision > by.revision)
    ? 'The revision has gone back: writes that were acknowledged are gone'
    : 'Other data has taken the place of what was here, under the same cluster ID';
}

/** Every host shows much the same. */
function newestOfEachKind(signs: readonly Sign[]): Sign[] {
  const kindOf = (sign: Sign): string =>
    sign.kind === 'database' ? sign.database.kind : `${sign.kind} ${sign.host === undefined}`;
  const ordered = signs.toSorted(
    (a, b) => (a.revision ?? 0) - (b.revision ?? 0) || a.atMs - b.atMs,
  );
  return [...new Map(ordered.map((sign) => [kindOf(sign), sign])).values()];
}

const DIFFERENCE = {
  cluster: '',
  revision: '',
  age: '',
  founding: ', from a log with another beginning',
  keys: ', with other keys',
  hash: ', with other values',
  'seen-before': ', and was then seen to be replaced',
};

const served = ({ clusterId, revision }: HistorySummary): string =>
  `cluster ${hex(clusterId)} served revision ${revision}`;

function evidenceOf(sign: Sign, ago: string): Evidence {
  switch (sign.kind) {
    case 'memory': {
      const { host, memory, why } = sign;
      // Revision 0 is the verdict of an earlier look, on signs that may since have gone.
      const what =
        memory.revision === 0 ? 'other data was here' : `${served(memory)}${DIFFERENCE[why]}`;
      return host === undefined
        ? { source: 'etcd', detail: `until ${ago}, ${what}` }
        : { source: 'journal', detail: `${host} records that ${ago}, ${what}` };
    }
    case 'operation':
      return {
        source: 'journal',
        detail: `${sign.host} records a change to cluster ${hex(sign.operation.clusterId)}, ${ago}`,
      };
    case 'superseded':
      return {
        source: 'journal',
        detail: `${sign.host} records that a recovery put another cluster in place of the one that serves, ${ago}`,
      };
    case 'database': {
      const { path, revision } = sign.database;
      return {
        source: 'disk',
        detail: `${sign.host} holds revision ${revision}, from ${ago}, in ${path}`,
      };
    }
    case 'kubelet':
      return {
        source: 'host',
        detail: `the kubelet on ${sign.host} had a working API server ${ago}, as ${sign.path} shows`,
      };
  }
}

/** Each write that its database has yet to apply may have taken a revision. */
function reaches({ disk }: LeftOut, { clusterId = disk.clusterId, revision = 0 }: Sign): boolean {
  const { revision: stored = 1, consistentIndex = 0 } = disk.database ?? {};
  const unapplied = Math.max(0, (disk.log?.lastWriteIndex ?? 0) - consistentIndex);
  return clusterId === disk.clusterId && stored + unapplied >= revision;
}

function remedyFor(
  signs: readonly Sign[],
  leftOut: LeftOut | undefined,
  daemons: string[] | undefined,
): Advice {
  const accept = daemons ? program(...daemons) : quorate('accept');
  const otherwise = text`If this was meant, run ${accept}.`;
  const copies = signs.filter((sign) => sign.kind === 'database');
  // Otherwise it may be any old folder, or a backup may hold more.
  const isOnlyOne = unique(copies.map(({ host }) => host)).length === copies.length;
  const isBefore = leftOut?.continues === true || (leftOut?.cause === 'new-cluster' && isOnlyOne);
  if (
    leftOut &&
    (leftOut.isLossless || (isBefore && signs.every((sign) => reaches(leftOut, sign))))
  )
    return {
      summary: text`Go back to ${leftOut.folder} on ${leftOut.host.name}, which discards what was written since. ${otherwise}`,
      command: changeCommand({ kind: 'recover', keep: leftOut.folder }),
    };
  const [best] = copies.toSorted((a, b) => b.database.revision - a.database.revision);
  const folder = leftOut ? text` Or go back to that folder, with ${keeping(leftOut.folder)}.` : '';
  if (!best)
    return text`Bring the data back with ${RESTORE}, where SNAPSHOT is your newest backup.${folder} ${otherwise}`;

  const { path, revision, local } = best.database;
  const newest = Math.max(...signs.map((sign) => sign.revision ?? 0));
  if (local && revision === newest && copies.every((copy) => copy.revision === revision))
    return {
      summary: text`Bring the data back from the copy on ${best.host}, which discards what was written since. ${otherwise}`,
      command: changeCommand({ kind: 'restore', snapshot: path }),
    };
  const lacks = revision < newest ? `, of at least ${newest}` : '';
  return text`Bring the data back with ${RESTORE}, where SNAPSHOT is your newest backup. The fullest copy on the hosts is ${path} on ${best.host}, with revision ${String(revision)}${lacks}. ${otherwise}`;
}
