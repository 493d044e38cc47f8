import { expect, test } from 'vitest';
import { canLose } from './can-lose.ts';
import { assess } from '../state/assess.ts';
import { Scene } from '../testdata/scene.ts';

const interrupted = {
  open: [{ id: '1', command: 'repair', step: 'step 2', joins: false, hosts: [] }],
};

test.for([
  ['one of three', new Scene(), 'cp1', true],
  ['one of three, by its address', new Scene(), '192.0.2.2', true],
  ['one of three, with endpoints alone', new Scene().endpointsAlone(), 'cp1', true],
  ['the one that is down already', new Scene().stop('cp3'), 'cp3', true],
  ['a second of five', new Scene(5).stop('cp5'), 'cp1', true],
  ['a second of three', new Scene().stop('cp3'), 'cp1', false],
  ['a second of four', new Scene(4).destroy('cp4'), 'cp1', false],
  ['one of two', new Scene(2), 'cp2', false],
  ['a voter beside a learner', new Scene().register('cp3', { learner: true }), 'cp1', false],
  [
    'a voter beside one that will not say',
    new Scene().set('cp3', { failure: 'denied' }),
    'cp1',
    false,
  ],
  [
    'the only one that both others reach',
    new Scene().set('cp2', { misses: ['cp3'] }),
    'cp1',
    false,
  ],
  ['one end of a cut link', new Scene().set('cp2', { misses: ['cp3'] }), 'cp2', true],
  ['one of five, beside a cut link', new Scene(5).set('cp2', { misses: ['cp3'] }), 'cp1', true],
  ['any in a split brain', new Scene(5).foundAgain('cp5', 1), 'cp1', false],
  ['any during a change', new Scene().set('cp2', { journal: interrupted }), 'cp1', false],
  ['a host that is not known', new Scene(), 'cp9', undefined],
])('can it lose %s', ([, scene, host, safe]) => {
  expect(canLose(assess(scene.observe()), host)?.safe).toBe(safe);
});

const claim = { kind: 'claim', name: 'data', phase: 'Bound', fromTemplate: true };

test.for([
  ['a static pod', {}, 'cp1', /^without cp1, 2 of 3/],
  ['its node', {}, 'node-cp1', /^without node-cp1, 2 of 3/],
  ['a pod with force-new-cluster', { settings: { 'force-new-cluster': 'true' } }, 'cp1', /evict/],
  ['a pod on a claim', { volume: claim }, 'cp1', /^without cp1, 2 of 3/],
  ['a pod whose claim is lost', { volume: { ...claim, phase: 'Lost' } }, 'cp1', /data is Lost/],
  [
    'a pod on an emptyDir',
    { volume: { kind: 'ephemeral', what: 'an emptyDir' } },
    'cp1',
    /goes with the pod/,
  ],
])('%s, seen through Kubernetes', ([, { settings, volume }, name, reason]) => {
  const seen = new Scene().observe();
  const hosts = seen.hosts.map(({ name: host, facts: { config } }, at) => ({
    kind: 'pod',
    name: host,
    access: '',
    pod: {
      name: `etcd-${at}`,
      node: `node-${host}`,
      state: 'running',
      config: { ...config, settings: { ...config.settings, ...settings } },
    },
  }));
  const pods = hosts.map(({ pod }) => ({ name: pod.name, peerUrls: [], volume }));
  const statefulSet = volume && { name: 'etcd', replicas: 3, firstOrdinal: 0, pods };
  const gate = canLose(assess({ ...seen, inventory: undefined, hosts, statefulSet }), name);
  expect(gate).toMatchObject({
    safe: reason.source.startsWith('^without'),
    reason: expect.stringMatching(reason),
  });
});
