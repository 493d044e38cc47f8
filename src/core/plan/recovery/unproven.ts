// What a salvage may not use for want of proof, though it would reach further.
import {
  describeLikeness,
  lastWriteOf,
  type Base,
  type Piece,
} from '../../history/replay/material.ts';
import type { Material } from '../../history/replay/routes.ts';
import { pathsOf } from '../../state/members/storage.ts';
import { listed, unique } from '../../text/words.ts';
import { refusal, type Refusal } from '../plan.ts';

/**
 * Only the operator may settle for less than a base and a log that look alike would give.
 * `used` is the history that is proven, and `index` how far it reaches.
 */
export function whyDoubted(all: Material, used: Material, index: number): Refusal | undefined {
  for (const base of all.bases) {
    const piece = all.pieces.find(
      (one) =>
        one.resembles?.has(base) &&
        lastWriteOf(one) > index &&
        used.pieces.includes(one) !== used.bases.includes(base),
    );
    const doubt = piece && describeLikeness(base, [piece]);
    if (!doubt) continue;
    const [path, folder] = used.bases.includes(base)
      ? [piece.folder?.walDir, piece.folder]
      : [base.path, base.folder];
    if (folder && !folder.inUse)
      return refusal(
        doubt,
        `Else move ${path} on ${folder.host} far from the data folder, to salvage only up to log index ${index}.`,
      );
  }
  return undefined;
}

/** The stray parts that go further than the salvage, and the archive, where nothing joins them to it. */
export function noteUnproven(all: Material, used: Material, index: number): string[] {
  const isOurs = ({ clusterId }: Piece): boolean =>
    used.pieces.every((one) => one.clusterId === clusterId);
  const further: (Base | Piece)[] = [
    ...all.bases.filter((one) => !used.bases.includes(one) && one.index > index),
    ...all.pieces.filter(
      (one) => !used.pieces.includes(one) && isOurs(one) && lastWriteOf(one) > index,
    ),
  ];
  const strays = unique(further.map(({ folder }) => folder)).flatMap((folder) =>
    folder?.stray
      ? `Not used: ${listed(pathsOf(folder.stray))} on ${folder.host} may hold later writes, but nothing proves that they are of this history.`
      : [],
  );
  const archives = all.pieces
    .filter((one) => one.chain && !used.pieces.includes(one) && one.writes.length > 0)
    .map(
      (one) =>
        `Not used: the archive, with writes up to log index ${lastWriteOf(one)}. It goes another way than the hosts' logs, as after a rollback.`,
    );
  return [...strays, ...archives];
}
