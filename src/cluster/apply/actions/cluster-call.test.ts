import { expect, test } from 'vitest';
import { callCluster } from './cluster-call.ts';

const via = (memberId: bigint) => ({ clusterId: 1n, memberId });
const UNHEALTHY = { kind: 'failed', fault: 'rejected', reason: 'etcdserver: unhealthy cluster' };
const HUNG = { kind: 'failed', fault: 'hung', reason: 'no answer' };

test.for([
  ['the leader takes it', [{ kind: 'ok' }], 'done'],
  ['the leader counts a link as down', [UNHEALTHY, { kind: 'ok' }], 'done'],
  ['all do', [UNHEALTHY, UNHEALTHY, UNHEALTHY], 'later'],
  ['it may yet take effect', [HUNG], 'unknown'],
] as const)('a learner is offered no further than needed when %s', async ([, replies, kind]) => {
  const asked: bigint[] = [];
  const clientOf = ({ memberId }) => ({
    addLearner: async () => replies[asked.push(memberId) - 1],
  });
  const action = { kind: 'add-learner', via: via(1n), others: [via(2n), via(3n)], peerUrls: [] };
  expect((await callCluster(clientOf, action)).kind).toBe(kind);
  expect(asked).toEqual([1n, 2n, 3n].slice(0, replies.length));
});
