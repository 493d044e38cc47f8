import { expect, test } from 'vitest';
import { assess } from '../../state/assess.ts';
import { Scene } from '../../testdata/scene.ts';
import { basisOf } from '../basis.ts';
import { whyKeptIsNeeded } from './stopped-recovery.ts';

const split = () => new Scene(2).foundAgain('cp2', 2);
const plan = {
  basis: basisOf(assess(split().observe())),
  recovery: { keeps: ['cp1'], discards: [] },
};
const why = (request, scene: Scene, state = 'abandoned') =>
  whyKeptIsNeeded(request, [{ startedAtMs: 1, state, plan }], assess(scene.observe()));

test('the side that a stopped recovery fenced is not taken for the only one', () => {
  const unseen = split().stop('cp2').powerOff('cp1');
  expect(why({ kind: 'recover' }, unseen)?.reason).toMatch(/chose the data on cp1/);
  expect(why({ kind: 'repair' }, unseen)).toBeDefined();
  expect(why({ kind: 'recover', gone: ['cp1'] }, unseen)).toBeUndefined();
  expect(why({ kind: 'recover' }, unseen, 'done')).toBeUndefined();
  expect(why({ kind: 'recover' }, split().stop('cp1 cp2'))).toBeUndefined();
});
