import { expect, test } from 'vitest';
import { assess } from '../../../state/assess.ts';
import { memberOf, Scene } from '../../../testdata/scene.ts';
import { kindOf } from '../all.ts';

test('a newcomer that has taken the ID of the removed member is not waited for', () => {
  const step = { kind: 'await-member', host: 'cp3' } as const;
  const seen = new Scene().stop('cp3').remove('cp3', 'cp1 cp2').observe();
  const learner = { ...memberOf(3), id: 99n, name: '', clientUrls: [], learner: true };
  for (const { result } of seen.clients)
    if (result.kind === 'answered') result.members = [...result.members, learner];
  expect(kindOf(step).next(step, assess(seen))).toMatchObject({
    kind: 'refuse',
    reason: expect.stringMatching(/started as the removed member/),
  });
});
