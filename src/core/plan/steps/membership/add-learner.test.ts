import { expect, test } from 'vitest';
import { assess } from '../../../state/assess.ts';
import { memberOf, Scene } from '../../../testdata/scene.ts';
import { kindOf } from '../all.ts';

const step = { kind: 'add-learner', host: 'cp3', peerUrls: memberOf(3).peerUrls } as const;
const isDone = (observation) => kindOf(step).done(step, assess(observation));

test('a learner that has told its name is the new one only where a pod starts by itself', () => {
  const scene = new Scene().register('cp3', { learner: true });
  expect(isDone(scene.observe())).toBe(false);
  expect(isDone(scene.observePods())).toBe(true);
  expect(isDone(new Scene().observePods())).toBe(false);
});
