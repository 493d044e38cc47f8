import { holdsWrites, relate } from '../../history/replay/gather.ts';
import { lastWriteOf, type Base, type Folder, type Piece } from '../../history/replay/material.ts';
import type { Material } from '../../history/replay/routes.ts';
import { pathsOf } from '../../state/members/storage.ts';
import { listed, unique } from '../../text/words.ts';
import { refusal, type Refusal } from '../plan.ts';

type Item = Base | Piece;

const itemsOf = ({ bases, pieces }: Material): Item[] => [...bases, ...pieces];

const isAlike = (a: Item, b: Item): boolean =>
  'marks' in a ? !('marks' in b) && !!a.resembles?.has(b) : 'marks' in b && isAlike(b, a);

/** Two copies of one database have no record to compare, if it was just compacted. */
const areTwins = (a: Item, b: Item): boolean =>
  !('marks' in a) &&
  !('marks' in b) &&
  a.index === b.index &&
  a.revision === b.revision &&
  !a.unlike?.has(b) &&
  !b.unlike?.has(a);

/**
 * Only the operator may choose against a member's own stray copy that could be the newer one.
 * `used` is the history that is proven, and `index` how far it reaches.
 */
export function whyRivalled(
  all: Material & { readonly faults: readonly string[] },
  used: Material,
  index: number,
  keep: string | undefined,
): Refusal | undefined {
  const ours = itemsOf(used).filter(holdsWrites);
  const isInUse = ours.some(({ folder }) => folder?.inUse);
  const others = itemsOf(all).filter((item) => holdsWrites(item) && !ours.includes(item));
  const partsOf = (folder: Folder): Item[] => others.filter((item) => item.folder === folder);
  const anyPair = (folder: Folder, holds: (a: Item, b: Item) => boolean): boolean =>
    partsOf(folder).some((theirs) => ours.some((one) => holds(one, theirs)));
  const differs = (folder: Folder): boolean =>
    anyPair(folder, (a, b) => relate(a, b) === 'different');
  // A restore begins its log anew, so between stray copies the higher index shows nothing.
  const isRival = (folder: Folder): boolean =>
    differs(folder)
      ? !isInUse
      : !anyPair(folder, isAlike) &&
        !partsOf(folder).every((theirs) => ours.some((one) => areTwins(one, theirs))) &&
        (!isInUse || partsOf(folder).some((item) => lastWriteOf(item) > index));
  const rivals = foldersOf(others).filter(
    (folder) => folder.stray?.isBase && (keep ?? folder.host) === folder.host && isRival(folder),
  );
  if (rivals.length === 0) return undefined;
  const sides = `${describe(ours)}; and ${rivals.map((one) => describe(partsOf(one))).join('; and ')}`;
  return refusal(
    rivals.some(differs)
      ? `what is left is of more than one history: ${sides}`
      : `nothing proves that what is left is one history: ${sides}`,
    'Move what does not belong far from the data folder, and run this again. If the cluster was never restored, the higher index is the newer.',
    all.faults,
  );
}

const foldersOf = (items: readonly Item[]): Folder[] =>
  unique(items.flatMap(({ folder }) => folder ?? []));

function describe(items: readonly Item[]): string {
  const places = foldersOf(items).map(
    ({ host, dataDir, stray }) => `${stray ? listed(pathsOf(stray)) : dataDir} on ${host}`,
  );
  const revision = Math.max(0, ...items.map((item) => ('marks' in item ? 0 : item.revision)));
  const database = revision > 0 ? `, and a database at revision ${revision}` : '';
  return `${listed(places)}, with writes up to log index ${Math.max(...items.map(lastWriteOf))}${database}`;
}
