import { expect, test } from 'vitest';
import { assess } from '../../state/assess.ts';
import { memberOf, Scene } from '../../testdata/scene.ts';
import { planRequest } from '../plan-request.ts';

const options = {
  request: { kind: 'rejoin', member: 'cp3' },
  graceMs: 0,
  allowDowntime: false,
  snapshot: {},
};

test.for([
  ['cp3', 'plan'],
  ['cp 3', 'refused'],
  ['cp,3', 'refused'],
  ['cp=3', 'refused'],
] as const)('a rejoin of a member named "%s": %s', ([name, kind]) => {
  const scene = new Scene().register('cp3', { name }).configure('cp3', { name });
  expect(planRequest(assess(scene.observe()), options).kind).toBe(kind);
});

test.for([
  ['3.5.30', 'refused'],
  ['3.6.14', 'plan'],
] as const)('a rejoin beside a paused member of etcd %s: %s', ([version, kind]) => {
  const process = { kind: 'running', pid: 7, paused: true };
  const scene = new Scene(5)
    .set('cp1 cp2 cp4', { answer: { version } })
    .wipe('cp3')
    .set('cp5', { state: 'stopped', failure: 'hung', facts: { process } });
  expect(planRequest(assess(scene.observe()), options).kind).toBe(kind);
});

test.for([
  ['3.5.30', true, 'refused'],
  ['3.5.30', undefined, 'plan'],
  ['3.6.14', true, 'plan'],
] as const)(
  'on etcd %s, beside a hung peer port that took the request (%s): %s',
  ([version, isIgnored, kind]) => {
    const seen = new Scene(5)
      .set('cp1 cp2 cp4', { answer: { version } })
      .wipe('cp3')
      .set('cp5', { state: 'stopped', failure: 'hung', reach: 'unreachable' })
      .observe();
    const result = { kind: 'failed', fault: 'hung', reason: '', isIgnored } as const;
    const peers = [{ url: memberOf(5).peerUrls[0], result }];
    expect(planRequest(assess({ ...seen, peers }), options).kind).toBe(kind);
  },
);

test('a healthy member that has the same name is not offered for replacement', () => {
  const scene = new Scene().configure('cp3', { name: 'cp1' }).wipe('cp3');
  expect(planRequest(assess(scene.observe()), options)).toMatchObject({
    reason: 'cp3 cannot join: another member has the name cp1',
    next: 'Give this host its own in its etcd settings.',
  });
});
