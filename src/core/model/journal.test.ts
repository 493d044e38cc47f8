import { expect, test } from 'vitest';
import { unfinishedIn } from './journal.ts';

test('of several unfinished operations, a recovery is resumed first, and else the newest', () => {
  const order = (...kinds: string[]) => {
    const open = kinds.map((kind, at) => ({ id: `${at}`, request: { kind } }));
    return unfinishedIn([{ open, endedIds: [], superseded: [] }]).map(({ id }) => id);
  };
  expect(order('repair', 'repair')).toEqual(['1', '0']);
  expect(order('repair', 'recover', 'repair')).toEqual(['1', '2', '0']);
});
