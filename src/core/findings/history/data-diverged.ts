import { describeRivals, holdersOf } from '../../history/describe.ts';
import { isDivergence } from '../../history/histories.ts';
import { damageOn, sideWithRestoredData } from '../../state/members/storage.ts';
import { chooseSide } from '../remedies.ts';
import type { Rule } from '../rule.ts';

export const dataDiverged: Rule = {
  level: 'critical',
  means:
    'Members of one cluster hold different data, although their IDs, member lists, leader and ' +
    'indexes may all agree. A client gets different answers from different members.',
  withQuorate:
    '`quorate recover --dry-run` shows what each side holds; `quorate recover --keep HOST` keeps ' +
    "that host's data and rejoins the others.",
  byHand:
    'Compare `etcdctl endpoint hashkv --rev N` at one revision. Stop the members with the wrong ' +
    'data before anything else, so that none can lead and refill the others; then rejoin them.',
  check({ histories }) {
    if (!isDivergence(histories)) return [];
    const whole = sideWithRestoredData(histories);
    const damage = histories
      .flatMap(({ copies }) => copies)
      .flatMap((copy) => (whole && copy.host && damageOn(copy.host)) ?? []);
    return [
      {
        summary: `Members of one cluster hold different data: ${histories.map(holdersOf).join(' against ')}`,
        impact: {
          effect: 'Clients may get different answers',
          cause: 'the members hold different data',
        },
        evidence: [...damage, ...describeRivals(histories)],
        remedy: chooseSide(histories, 'The majority may be wrong.'),
      },
    ];
  },
};
