import { listed } from '../../model/words.ts';
import { fatalCuts } from '../../situation/links.ts';
import { labelOf } from '../../situation/situation.ts';
import type { MemberState, Situation, Tally } from '../../situation/situation.ts';

/** Why those who stay could elect nobody, though they are enough by count. */
export function whyCutApart(
  { members }: Situation,
  leaving: readonly MemberState[],
  after: Tally,
): string | undefined {
  if (!leaving.some(({ up, member }) => up && !member.learner)) return undefined;
  const cuts = fatalCuts(members, leaving, after);
  if (cuts.length === 0) return undefined;
  return listed(cuts.map(([a, b]) => `${labelOf(a)} has no link with ${labelOf(b)}`));
}
