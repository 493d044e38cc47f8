import { expect, test } from 'vitest';
import { assess } from '../../state/assess.ts';
import { Scene } from '../../testdata/scene.ts';
import { planRequest } from '../plan-request.ts';

test('clearing the host of a member that was removed earlier begins with a snapshot', () => {
  const scene = new Scene(4).stop('cp4').remove('cp4', 'cp1 cp2 cp3');
  const request = { kind: 'remove', member: 'cp4' } as const;
  const options = { request, graceMs: 0, allowDowntime: false, snapshot: {} };
  const kinds = planRequest(assess(scene.observe()), options).plan.steps.map(
    ({ step }) => step.kind,
  );
  expect(kinds[0]).toBe('snapshot');
  expect(kinds).toContain('set-aside');
});
