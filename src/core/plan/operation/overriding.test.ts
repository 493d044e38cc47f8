import { expect, test } from 'vitest';
import { assess } from '../../state/assess.ts';
import { Scene } from '../../testdata/scene.ts';
import { planRequest } from '../plan-request.ts';
import { overriding } from './overriding.ts';

const options = { request: { kind: 'rejoin', member: 'cp2' }, graceMs: 0, allowDowntime: false };

test('a plan does not go on in a cluster that was founded again under the same IDs', () => {
  const { plan } = planRequest(assess(new Scene().observe()), options);
  const { step } = plan.steps.find((one) => one.step.kind === 'add-learner');
  const verdict = (scene: Scene) => overriding(plan, step, assess(scene.observe()));
  expect(verdict(new Scene().wipe('cp2').remove('cp2', 'cp1 cp3'))).toBeUndefined();
  const founded = new Scene().wipe('cp2').powerOff('cp3').foundAgain('cp1', 0, { founder: true });
  expect(verdict(founded)).toMatchObject({
    kind: 'refuse',
    reason: expect.stringMatching(/no record of cp2 and cp3/),
  });
});

test('a plan goes on where the disks do not yet list the member that was added last', () => {
  const { plan } = planRequest(assess(new Scene().observe()), options);
  const observation = new Scene().observe();
  for (const { disk } of observation.hosts) disk.members = disk.members.slice(0, 2);
  expect(overriding(plan, plan.steps[0].step, assess(observation))).toBeUndefined();
});

test('a plan goes on where a member that never started is removed, and no disk shows either', () => {
  const { plan } = planRequest(assess(new Scene().observe()), options);
  const unstarted = {
    ...plan.basis.facts.find(({ kind }) => kind === 'member'),
    id: 99n,
    name: '',
  };
  const withIt = { ...plan, basis: { ...plan.basis, facts: [...plan.basis.facts, unstarted] } };
  expect(overriding(withIt, plan.steps[0].step, assess(new Scene().observe()))).toBeUndefined();
});
