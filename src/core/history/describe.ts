import { hex } from '../model/id.ts';
import type { Evidence } from '../model/report.ts';
import { listed, pairsOf } from '../text/words.ts';
import { compare } from './compare.ts';
import { revisionOf } from './copy.ts';
import type { History } from './histories.ts';
import { outvoted } from './tails.ts';

export const holdersOf = ({ copies }: History): string =>
  listed(copies.map(({ label }) => label).sort());

function describe(history: History): Evidence {
  const { copies, clusterId, members, serving, impostor } = history;
  const revision = Math.max(...copies.map((copy) => revisionOf(copy) ?? 0));
  const running = copies.some((copy) => copy.running);
  const names = members.map(({ name, id }) => name || hex(id)).sort();
  const parts = [
    `cluster ${hex(clusterId)}`,
    `lists ${names.join(', ') || 'nobody'}`,
    ...(revision > 0 ? [`revision ${revision}`] : []),
    serving ? 'serving' : running ? 'no quorum' : 'stopped',
    ...(impostor ? ['founded anew on an empty disk'] : []),
  ];
  const silentSource = copies.some(({ host }) => host) ? 'disk' : 'peers';
  const source = copies.some(({ answer }) => answer) ? 'etcd' : silentSource;
  return { source, detail: `${holdersOf(history)}: ${parts.join('; ')}` };
}

/** Each side in a line, and then what sets each apart from the first. */
export function describeRivals(histories: readonly History[]): Evidence[] {
  const differences = pairsOf(histories)
    .filter(([a, b]) => a === histories[0] && a.clusterId === b.clusterId)
    .flatMap(([a, b]) => {
      const relations = a.copies.flatMap((ours) => b.copies.map((theirs) => compare(ours, theirs)));
      const both = [...a.copies, ...b.copies];
      return (
        relations.find((relation) => relation.kind === 'different')?.evidence ??
        both.flatMap((copy) => outvoted(copy, both) ?? []).slice(0, 1)
      );
    });
  return [...histories.map(describe), ...differences];
}
