import { expect, test } from 'vitest';
import { assess } from '../../../state/assess.ts';
import { memberOf, Scene } from '../../../testdata/scene.ts';
import { kindOf } from '../all.ts';

const step = { kind: 'promote', name: 'cp3', peerUrls: memberOf(3).peerUrls } as const;
const moving = (from: number, to: number) => {
  const at = (index: number) => ({ revision: 21, commitIndex: index, appliedIndex: index });
  return { answer: { first: at(from), later: [at(to)] } };
};

test.for([
  ['has stopped applying', 27, 27, 'wait'],
  ['is behind by writes in flight', 27, 28, 'act'],
  ['has all that was committed', 30, 30, 'act'],
] as const)('while the leader commits, a learner that %s', ([, from, to, kind]) => {
  const scene = new Scene().register('cp3', { learner: true });
  scene.set('cp1 cp2', moving(30, 31)).set('cp3', moving(from, to));
  expect(kindOf(step).next(step, assess(scene.observe())).kind).toBe(kind);
});
