import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { parse } from 'yaml';
import { check, eventually, from, NODES } from '../../support/rig-operator.ts';
import { rig } from '../../support/rig.ts';

export const MANIFEST = '/etc/kubernetes/manifests/etcd.yaml';

/** kubeadm leaves these, and only `harden` takes them away. */
const isUnhardened = (finding) => /^(unsafe-bootstrap|initial-cluster-stale) /.test(finding);

/** The kubelets report on their pods some seconds late, so this waits for them. */
export const expectNoFault = (node = 'cp2') =>
  eventually(async () =>
    (await check(from(node))).found.filter((one) => !isUnhardened(one)),
  ).toEqual([]);

export async function bootstrapFlags(node) {
  const manifest = await rig.exec(node, `cat ${MANIFEST}`);
  const list = /--initial-cluster=(\S+)/.exec(manifest)?.[1] ?? '';
  return {
    names: [...list.matchAll(/(\w+)=/g)].map(([, name]) => name).sort((a, b) => a.localeCompare(b)),
    state: /--initial-cluster-state=(\w+)/.exec(manifest)?.[1],
  };
}

/** Stores an object, and gives a check that each node's own API server serves that very one. */
export async function leaveMark() {
  const uid = ['-o', 'jsonpath={.metadata.uid}'];
  const name = `mark-${Date.now()}`;
  const stored = await rig.kubectl(['create', 'configmap', name, ...uid], { on: 'cp1' });
  return async (nodes = NODES) => {
    for (const on of nodes)
      expect(await rig.kubectl(['get', 'configmap', name, ...uid], { on }), on).toBe(stored);
  };
}

export const podReadiness = (pod, on) =>
  rig
    .kubectl(['-n', 'kube-system', 'get', 'pod', pod, '--no-headers'], { on })
    .then((row) => row.split(/\s+/)[1]);

/**
 * After an edit of its manifest, etcd serves well before the kubelet has replaced the pod that
 * Kubernetes shows. A node that loses its etcd in between never does, and shows no pod at all.
 */
export async function expectCurrentPod(node) {
  const manifest = parse(await rig.exec(node, `cat ${MANIFEST}`));
  await eventually(async () => {
    const get = ['-n', 'kube-system', 'get', 'pod', `etcd-${node}`, '-o', 'json'];
    const { metadata, spec, status } = JSON.parse(await rig.kubectl(get, { on: node }));
    return {
      command: spec.containers[0].command,
      deleted: metadata.deletionTimestamp !== undefined,
      ready: status.containerStatuses?.[0].ready,
    };
  }).toEqual({ command: manifest.spec.containers[0].command, deleted: false, ready: true });
}

/**
 * Reads through the load balancer for as long as `work` takes. A call that is under way when its
 * API server goes may fail, so the measure is that no two in a row do.
 */
export async function withKubectlWorking(work) {
  const failures = [];
  const state = { over: false, calls: 0, lastFailed: false };
  const polling = (async () => {
    for (; !state.over; await sleep(1000)) {
      const error = await rig.kubectl(['get', 'namespace', 'kube-system']).then(
        () => undefined,
        (thrown) => String(thrown),
      );
      if (error && state.lastFailed) failures.push(error);
      state.lastFailed = error !== undefined;
      state.calls++;
    }
  })();
  try {
    await work();
  } finally {
    state.over = true;
    await polling;
  }
  expect(failures).toEqual([]);
  expect(state.calls).toBeGreaterThan(5);
}
