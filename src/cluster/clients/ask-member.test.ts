import { expect, test } from 'vitest';
import { kindOf } from '../../core/plan/steps/all.ts';
import { assess } from '../../core/state/assess.ts';
import { memberOf, Scene } from '../../core/testdata/scene.ts';
import { askMember } from './ask-member.ts';

const at = (index: number) => ({ revision: 21, commitIndex: index, appliedIndex: index });

test.for<[string, number[], string]>([
  ['keeps up with the writes', [27, 33], 'act'],
  ['has stopped applying', [27, 27], 'wait'],
])('where calls cost, a learner that %s', async ([, applied, kind]) => {
  const scene = new Scene().register('cp3', { learner: true });
  scene.set('cp1 cp2', { answer: { first: at(30), later: [] } });
  const observation = scene.observe();
  const probe = observation.clients[2];
  const indexes = [...applied];
  const client = {
    isCostly: true,
    status: async () => ({ ...probe.result, kind: 'ok', ...at(indexes.shift()) }),
    memberList: async () => ({ kind: 'failed', fault: 'learner', reason: 'not for a learner' }),
  };
  const adapters = { clock: { steadyMs: () => 0 } };
  const { first, later } = await askMember(client, [], { timeoutMs: 1000, adapters });
  Object.assign(probe.result, { first, later });

  const step = { kind: 'promote', name: 'cp3', peerUrls: memberOf(3).peerUrls };
  expect(kindOf(step).next(step, assess(observation)).kind).toBe(kind);
});
