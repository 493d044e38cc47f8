import { expect, test } from 'vitest';
import { assess } from '../../core/state/assess.ts';
import { memberOf, Scene } from '../../core/testdata/scene.ts';
import { withUnreachedMembers } from './unreached.ts';

const ids = (...numbers: number[]) => numbers.map((n) => memberOf(n).id);

test.for([
  ['through etcdctl, and the leader does not hear it', true, ids(2), 'orphaned'],
  ['through etcdctl, and the leader hears it', true, ids(2, 3), 'down'],
  ['through etcdctl, and the leader cannot be watched', true, [], 'down'],
  ['on a connection that it has accepted', false, ids(2), 'down'],
])('a member that one link is stuck on gives no answer %s', async ([, byEtcdctl, senders, is]) => {
  const scene = new Scene()
    .destroy('cp3')
    .set('cp3', { failure: 'hung' })
    .set('cp1', { answer: { byEtcdctl } })
    .set('cp2', { answer: { byEtcdctl, metrics: { activePeers: ids(1, 3) } } });
  const seen = await withUnreachedMembers(scene.observe(), { askSenders: async () => senders });
  expect(assess(seen).members[2].condition).toBe(is);
});
