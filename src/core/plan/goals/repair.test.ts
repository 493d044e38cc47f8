import { expect, test } from 'vitest';
import { assess } from '../../state/assess.ts';
import { Scene } from '../../testdata/scene.ts';
import { planRepair } from './repair.ts';

test('with nothing to do in pods, it says nothing of a snapshot', () => {
  const scene = new Scene().set('cp1 cp2 cp3', { answer: { byEtcdctl: true } });
  for (const { name } of scene.machines) scene.configure(name, { 'data-dir': '/var/lib/etcd' });
  const request = { kind: 'repair' } as const;
  const options = { request, graceMs: 0, allowDowntime: false, snapshot: {} };
  expect(planRepair(assess(scene.observePods()), options)).toEqual({
    kind: 'nothing',
    reason: 'There is nothing that repair can fix.',
  });
});
