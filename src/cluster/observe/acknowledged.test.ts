import { expect, test } from 'vitest';
import { assess } from '../../core/state/assess.ts';
import { memberOf, puts, Scene } from '../../core/testdata/scene.ts';
import { withAcknowledged } from './acknowledged.ts';

const behind = () =>
  new Scene().write('cp1 cp2', puts('later', 5)).set('cp3', { failure: 'refused' });

/** The leader has had `index` from cp3, whose disk is as in `later` when it is read again. */
async function conditionOf(scene: Scene, index: number, { quick = false, later = scene } = {}) {
  const pool = { askAcknowledged: async () => [{ id: memberOf(3).id, index }] };
  const instances = [{ name: 'cp3', readDisk: async () => later.observe().hosts[2] }];
  const { members } = assess(await withAcknowledged(scene.observe(), pool, instances, quick));
  return members[2].condition;
}

test.for([
  [27, 'data-lost'],
  [22, 'down'],
] as const)(
  'a silent member that is linked, and has acknowledged %i of the 22 entries that it holds, is %s',
  async ([index, condition]) => {
    expect(await conditionOf(behind(), index)).toBe(condition);
  },
);

test('a quick look asks only about a member that the leader has no link to', async () => {
  expect(await conditionOf(behind(), 27, { quick: true })).toBe('down');
  expect(await conditionOf(behind().stop('cp3'), 27, { quick: true })).toBe('data-lost');
});

test('a member that has caught up since its log was read has lost nothing', async () => {
  const later = behind().write('cp3', puts('later', 5));
  expect(await conditionOf(behind().stop('cp3'), 27, { quick: true, later })).toBe('down');
});
