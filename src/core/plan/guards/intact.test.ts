import { expect, test } from 'vitest';
import { assess } from '../../state/assess.ts';
import { Scene } from '../../testdata/scene.ts';
import { whyNotStart } from './intact.ts';

test('a member whose peer port shows that it has begun again is no intact copy', () => {
  const scene = new Scene().stop('cp1').powerOff('cp3');
  scene.set('cp2', { state: 'hanging', reach: 'unreachable' });
  expect(whyNotStart(assess(scene.observe()))).toBeUndefined();
  for (const member of scene.on('cp2').lists) member.clientUrls = [];
  expect(whyNotStart(assess(scene.observe()))).toMatch(/^1 intact copy of 3/);
});
