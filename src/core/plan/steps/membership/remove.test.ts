import { expect, test } from 'vitest';
import { assess } from '../../../state/assess.ts';
import { memberOf, Scene } from '../../../testdata/scene.ts';
import { kindOf } from '../all.ts';

test('a removal that the quorum did not outlive says what it waits for', () => {
  const step = { kind: 'remove', id: memberOf(2).id, name: 'cp2', orphan: false } as const;
  const scene = new Scene().remove('cp2', 'cp1 cp2 cp3').stop('cp2').wipe('cp1');
  expect(kindOf(step).next(step, assess(scene.observe()))).toMatchObject({
    kind: 'wait',
    reason: 'there is no quorum to confirm the removal: 0 of 2 voters up, 2 needed',
  });
});
