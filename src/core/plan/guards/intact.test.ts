import { expect, test } from 'vitest';
import { assess } from '../../state/assess.ts';
import { Scene } from '../../testdata/scene.ts';
import { whyNotStart } from './intact.ts';

test.for([
  [false, expect.stringMatching(/not mounted on cp2/)],
  [true, undefined],
])('a member alone, beside a host whose volume is mounted: %s', ([mounted, why]) => {
  const volume = { path: '/var/lib/etcd', declaredBy: '/etc/fstab', mounted };
  const scene = new Scene(2).foundAgain('cp1', 2).stop('cp1').wipe('cp2');
  expect(whyNotStart(assess(scene.set('cp2', { facts: { volume } }).observe()))).toEqual(why);
});
