import { expect, test } from 'vitest';
import { reachedHosts } from '../model/observation.ts';
import { assess } from '../state/assess.ts';
import { CLUSTER_ID, memberOf, NOW_MS, Scene } from '../testdata/scene.ts';
import { breakBetween } from './continuity.ts';
import { remember, replacementIn, servingSummaries } from './memory.ts';
import { isSameCluster } from './locations.ts';

const HOUR = 3_600_000;
const FOUNDED = NOW_MS - HOUR;
const [BEFORE, AFTER] = [FOUNDED - 1000, FOUNDED + 1000];
const founding = { requestId: 5n, atMs: FOUNDED, restored: false };
const members = [1, 2, 3].map(memberOf);

/** A cluster that was founded an hour ago, with these traces on cp1. */
function seen(traces: object, scene = new Scene()) {
  const observation = scene.observe();
  for (const host of reachedHosts(observation)) {
    const none = { founding, operations: [], superseded: [], databases: [] };
    host.traces = host.name === 'cp1' ? { ...none, ...traces } : none;
  }
  return assess(observation);
}
const signs = (...args: Parameters<typeof seen>) =>
  replacementIn(seen(...args))?.signs.map(({ kind }) => kind) ?? [];

const operation = (changes: object) => ({
  id: 'x',
  startedAtMs: BEFORE,
  writtenAtMs: BEFORE,
  done: true,
  clusterId: CLUSTER_ID,
  kind: 'change',
  hosts: members.map(({ name }) => ({ name })),
  joined: [],
  ...changes,
});

test('a kubelet counts only if it is older than an empty founding of its own etcd', () => {
  const on = (etcdServers: string[]) =>
    new Scene().set('cp1', {
      facts: { apiServer: { manifest: '', inService: true, etcdServers } },
    });
  const own = () => on(memberOf(1).clientUrls);
  const kubelet = { path: '/etc/kubernetes/kubelet.conf', writtenAtMs: BEFORE };
  expect(signs({ kubelet }, own())).toEqual(['kubelet']);
  expect(signs({ kubelet: { ...kubelet, writtenAtMs: AFTER } }, own())).toEqual([]);
  expect(signs({ kubelet }, on(['https://192.0.2.1:4002']))).toEqual([]);
  expect(signs({ kubelet, founding: { ...founding, restored: true } }, own())).toEqual([]);
});

test("a founder's clock that is ahead makes nothing older than the cluster", () => {
  const operations = [operation({})];
  expect(signs({ operations })).toEqual(['operation']);
  const ahead = new Scene().set('cp2', { facts: { clockOffsetMs: 60_000 } });
  expect(signs({ operations }, ahead)).toEqual([]);
  expect(signs({ operations, founding: { ...founding, atMs: NOW_MS + HOUR } })).toEqual([]);
});

test('a machine that came from another cluster brings no alarm with it', () => {
  const others = [1, 8, 9].map(memberOf);
  const memory = { clusterId: 7n, revision: 99, atMs: BEFORE, members: others };
  const old = operation({ clusterId: 7n, hosts: others.map(({ name }) => ({ name })) });
  const database = { kind: 'set-aside', path: '/a', writtenAtMs: BEFORE, revision: 99 };
  const databases = [{ ...database, members: others }];
  expect(signs({ memory, operations: [old], databases })).toEqual([]);
  expect(signs({ memory: { ...memory, members }, databases: [{ ...database, members }] })).toEqual([
    'memory',
    'database',
  ]);

  const alone = { ...memory, members: [memberOf(1)] };
  const added = operation({ joined: ['cp1'], startedAtMs: AFTER, writtenAtMs: AFTER });
  expect(signs({ memory: alone })).toEqual(['memory']);
  expect(signs({ memory: alone, operations: [added] })).toEqual([]);
});

test("a restore that was handed to a manager accounts for that manager's new cluster", () => {
  const memory = { clusterId: 7n, revision: 99, atMs: BEFORE + 1, members };
  expect(signs({ memory })).toEqual(['memory']);
  const operations = [operation({ clusterId: 7n, kind: 'hand-over' })];
  expect(signs({ memory, operations })).toEqual([]);
});

test('what a host recorded during the look is not held against earlier answers', () => {
  const now = seen({ memory: { clusterId: CLUSTER_ID, revision: 99, atMs: NOW_MS - 5, members } });
  now.observation.past = { sinceMs: NOW_MS - 10 };
  expect(replacementIn(now)).toBeUndefined();
  now.observation.past = { sinceMs: NOW_MS };
  expect(replacementIn(now)).toBeDefined();
});

test('the verdict outlives the sign that led to it', () => {
  const memory = remember(seen({ operations: [operation({})] }), undefined);
  const later = assess({ ...new Scene().observe(), past: { sinceMs: NOW_MS, memory } });
  expect(replacementIn(later)?.signs).toMatchObject([{ why: 'seen-before' }]);
});

test('a founding that is no longer seen is remembered, but not across a bumped restore', () => {
  const now = seen({});
  for (const host of reachedHosts(now.observation)) host.traces = undefined;
  const [summary] = servingSummaries(now);
  const before = (revision: number) => ({ ...summary, revision, founding, atMs: BEFORE });
  expect(remember(now, before(summary.revision))?.founding).toEqual(founding);
  expect(remember(now, before(summary.revision - 1_000_000_000))?.founding).toBeUndefined();
});

test('the same private addresses on other hosts are another cluster', () => {
  const [here] = servingSummaries(assess(new Scene().observe()));
  const elsewhere = new Scene().set('cp1 cp2 cp3', { facts: { hostname: 'staging' } });
  const [there] = servingSummaries(assess(elsewhere.observe()));
  const [unseated] = servingSummaries(assess(elsewhere.endpointsAlone().observe()));
  expect([isSameCluster(here, there), isSameCluster(here, unseated)]).toEqual([false, true]);
});

test('no two samples of one history clash, whatever is written and deleted between them', () => {
  let seed = 1;
  const random = (below: number) => (seed = (seed * 48_271) % 2_147_483_647) % below;
  const live = new Map<string, { createRevision: number; modRevision: number }>();
  const sights = Array.from({ length: 300 }, (_, at) => {
    const revision = at + 2;
    // Several in one transaction.
    for (let left = 1 + random(3); left > 0; left--) {
      const key = `k${random(30)}`;
      const createRevision = live.get(key)?.createRevision ?? revision;
      if (random(3) === 0) live.delete(key);
      else live.set(key, { createRevision, modRevision: revision });
    }
    const first = [...live.keys()].sort().slice(0, 4);
    const keys = first.map((digest) => ({ digest, ...live.get(digest)! }));
    return { clusterId: 1n, revision, atMs: 0, sample: { revision, count: live.size, keys } };
  });
  expect(sights.filter((a) => sights.some((b) => breakBetween(a, b, false)))).toEqual([]);
});
