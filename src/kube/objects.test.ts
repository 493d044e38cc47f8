import { expect, test } from 'vitest';
import { NodeList, toNode, toPod } from './objects.ts';

test("a Node's marks are its OS image and the keys of its annotations, never their values", () => {
  const annotations = { 'cluster.x-k8s.io/machine': 'secret-name' };
  const { items } = NodeList.parse({
    kind: 'NodeList',
    items: [
      {
        metadata: { name: 'a', resourceVersion: '1', annotations },
        status: { nodeInfo: { osImage: 'Talos (v1.9.0)' } },
      },
      { metadata: { name: 'b', resourceVersion: '1' } },
    ],
  });
  expect(items.map((node) => toNode(node).marks)).toEqual([
    ['Talos (v1.9.0)', 'cluster.x-k8s.io/machine'],
    [],
  ]);
});

test("OpenShift names a Node's Machine in one annotation", () => {
  const annotations = { 'machine.openshift.io/machine': 'openshift-machine-api/m1' };
  const { machine } = toNode({ metadata: { name: 'a', resourceVersion: '1', annotations } });
  expect(machine).toEqual({ namespace: 'openshift-machine-api', name: 'm1' });
});

test.for([
  { condition: 'False', containers: [true], readsReady: true },
  { condition: 'False', containers: [true, false], readsReady: undefined },
  { condition: 'False', containers: [], readsReady: undefined },
  { condition: 'True', containers: [true], readsReady: undefined },
])(
  'a pod with Ready $condition and containers $containers has readsReady $readsReady',
  ({ condition, containers, readsReady }) => {
    const pod = toPod({
      metadata: { name: 'etcd-a', labels: { component: 'etcd' } },
      spec: { nodeName: 'a', containers: [] },
      status: {
        conditions: [{ type: 'Ready', status: condition }],
        containerStatuses: containers.map((ready) => ({ ready })),
      },
    });
    expect([pod.ready, pod.readsReady]).toEqual([condition === 'True', readsReady]);
  },
);
