import type { RollForward } from './actions.ts';
import { managerOf } from '../../state/manager.ts';
import { commitIndexOf, revisionOf, sizeOf, type Copy } from '../../history/copy.ts';
import { holdersOf } from '../../history/describe.ts';
import { reachedHosts } from '../../model/observation.ts';
import type { ClusterState } from '../../state/cluster-state.ts';
import { logEndOf } from '../../state/hosts/returned.ts';
import { describeAhead, writesAhead } from '../../state/members/ahead.ts';
import { hasWrites, lossWhileRunning } from '../../state/members/storage.ts';
import { shellQuote } from '../../text/shell-quote.ts';
import { listed } from '../../text/words.ts';
import { refusal, type Refusal } from '../plan.ts';
import { provenWith, sourcesOf, type Choice } from './choose.ts';
import type { Gone } from './gone.ts';
import type { Source } from './rebuild.ts';

/** What a rebuild of the chosen history starts from, and what that gives up. */
export function sourceOf(cluster: ClusterState, choice: Choice, gone: Gone): Source | Refusal {
  const { history, named } = choice;
  const isInReach = ({ host }: Copy): boolean => host !== undefined && !gone.hasHost(host);
  const hasFiles = ({ host, answer }: Copy): boolean =>
    host?.disk.kind === 'data' && !(answer && lossWhileRunning(host, cluster));
  const isUsable = (copy: Copy): boolean => isInReach(copy) && hasFiles(copy);
  const onDisk = sourcesOf(choice, isUsable);

  const stored = Array.isArray(onDisk) ? onDisk : [];
  if (!named && stored.length === 0 && history.copies.some(isUsable) && !Array.isArray(onDisk))
    return onDisk;

  const [running] = (named ? provenWith(named, history.copies) : history.copies)
    .filter(
      (copy) =>
        isInReach(copy) &&
        !hasFiles(copy) &&
        copy.answer &&
        !stored.some((one) => covers(one, copy)),
    )
    .toSorted((a, b) => appliedBy(b) - appliedBy(a));
  if (
    running &&
    !named &&
    stored.length > 0 &&
    !stored.some((one) => provenWith(one, history.copies).includes(running))
  )
    return refusal(
      `${running.label} runs without its files and is ahead, but nothing proves that it holds the history of ${listed(stored.map(({ label }) => label))}`,
      `Do not restart it. To keep what it has, add --keep ${shellQuote(running.label)}.`,
    );
  const copies = running ? [running] : onDisk;
  if (!Array.isArray(copies)) return copies;

  const labels = listed(copies.map(({ label }) => label).sort());
  const [ahead] = writesAhead(cluster, copies).filter(({ host }) => !gone.hasHost(host));
  if (ahead && !named)
    return refusal(
      `${describeAhead(ahead)} holds writes up to index ${ahead.index}, which ${labels} never got`,
      `Keep its files: they may be all that is left of those writes. ${ahead.kind === 'damaged' ? `To salvage from it alone, add --keep ${shellQuote(ahead.host.name)}. ` : ''}To go on without them, add --keep ${shellQuote(copies[0]?.label ?? '')}.`,
    );

  const givenUp = [
    ...cluster.histories.filter((other) => other !== history).map(holdersOf),
    ...history.copies
      .filter((copy) => isUsable(copy) && !copies.includes(copy))
      .map(({ label }) => label),
    ...reachedHosts(cluster.observation)
      .filter(
        ({ disk, name }) =>
          name !== running?.label &&
          (disk.kind === 'corrupt' || (disk.kind === 'no-log' && hasWrites(disk.database))),
      )
      .map(({ name }) => name),
  ];
  const rollForward = running && rollForwardOf(running);
  return {
    rollForward,
    step: running
      ? {
          kind: 'snapshot',
          host: running.label,
          restores: true,
          ...(rollForward?.held && { holdsLog: true }),
        }
      : {
          kind: 'salvage',
          clusterId: history.clusterId,
          copies: copies.map(({ label, memberId }) => ({ host: label, memberId })),
        },
    copies,
    keptTo: !running && copies[0] ? logEndOf(copies[0]) : undefined,
    sizeBytes: Math.max(...copies.map((c) => sizeOf(c) ?? 0)),
    revision: Math.max(...copies.map((copy) => revisionOf(copy) ?? 0)),
    notes: [
      running
        ? `The files on ${labels} are gone or damaged, so the snapshot comes from its running etcd.${running.serving && (!rollForward || managerOf(cluster.observation)) ? ' Stop its clients first: a later write is lost.' : ''}`
        : `Every write that reached ${labels} is kept. Any that reached only the other members is lost.`,
      ...(givenUp.length > 0
        ? [
            `What is only on ${listed(givenUp)} is given up, and stays in the data that is set aside.`,
          ]
        : []),
    ],
  };
}

/** Undefined if it takes no writes, or no log of its own is in sight. */
function rollForwardOf({ label, host, serving }: Copy): RollForward | undefined {
  if (!serving || !host) return undefined;
  const { disk, deletedFiles = [] } = host;
  const held = deletedFiles.some((path) => path.endsWith('.wal'));
  return held || disk.kind === 'data' || disk.kind === 'corrupt'
    ? { kind: 'roll-forward', host: label, held }
    : undefined;
}

/** A database may have gone further than the log beside it. */
function appliedBy(copy: Copy): number {
  const disk = copy.host?.disk;
  return Math.max(
    commitIndexOf(copy),
    (disk?.kind === 'corrupt' && disk.database?.consistentIndex) || 0,
  );
}

/** A tail from an earlier term may have been overruled, however long it is. */
function covers(stored: Copy, running: Copy): boolean {
  const { lastIndex = 0, lastTerm = 0 } = stored.log ?? {};
  const applied = appliedBy(running);
  return (
    Math.max(commitIndexOf(stored), stored.database?.consistentIndex ?? 0) >= applied ||
    (lastIndex >= applied && lastTerm >= (running.answer?.term ?? 0))
  );
}
