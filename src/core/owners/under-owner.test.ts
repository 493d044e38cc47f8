import { describe, expect, test } from 'vitest';
import { diagnose } from '../report/diagnose.ts';
import { assess } from '../state/assess.ts';
import { ownerOf } from './detect.ts';
import { Scene } from '../testdata/scene.ts';

const findingsOf = (scene: Scene) =>
  diagnose(assess(scene.observe())).findings.filter(({ severity }) => severity !== 'info');
const remediesOf = (scene: Scene) => findingsOf(scene).map(({ remedy }) => remedy);
const onHosts = (layout: string) => new Scene().set('cp1 cp2 cp3', { facts: { layout } });

const onNodes = (marks: string[], scene = new Scene()) =>
  scene.onKubernetes(({ nodes }) => {
    for (const node of nodes)
      Object.assign(node, { marks, machine: { namespace: 'fleet', name: `m-${node.name}` } });
  });

const TALOS = ['Talos (v1.11.2)'];
const CLUSTER_API = ['cluster.x-k8s.io/machine'];

describe.for([
  ['k3s', () => onHosts('k3s'), 'kubectl delete node cp3', 'k3s server --cluster-reset'],
  [
    'RKE2',
    () => onNodes([...CLUSTER_API, 'etcd.rke2.cattle.io/node-name']),
    'kubectl delete node cp3',
    'rke2-killall.sh',
  ],
  [
    'Talos',
    () => onNodes(TALOS),
    'talosctl -n 192.0.2.3 reset --graceful=false --reboot --system-labels-to-wipe=EPHEMERAL',
    'bootstrap --recover-from',
  ],
  [
    'OpenShift',
    () => onNodes(['machineconfiguration.openshift.io/state']),
    'oc -n openshift-machine-api delete machine m-cp3',
    'quorum-restore.sh',
  ],
  [
    'Cluster API',
    () => onNodes(CLUSTER_API),
    'kubectl -n fleet delete machine m-cp3',
    '"paused":true',
  ],
] as const)('under %s', ([name, scene, rejoin, rebuild]) => {
  test('the bootstrap settings are left to it', () => {
    expect(ownerOf(scene().observe())?.name).toBe(name);
    expect(findingsOf(scene().configure('cp1', { 'initial-cluster-state': 'new' }))).toEqual([]);
  });

  test('a lost disk is fixed by its own command', () => {
    expect(remediesOf(scene().wipe('cp3'))[0]).toEqual({
      summary: expect.stringContaining(`${name} manages`),
      command: rejoin,
    });
  });

  test('what discards writes is described, and not offered to paste', () => {
    for (const broken of [scene().wipe('cp2 cp3'), scene().foundAgain('cp3', 5)]) {
      const remedies = remediesOf(broken);
      expect(remedies[0]?.summary).toContain(rebuild);
      expect(remedies.flatMap(({ command }) => command ?? [])).toEqual([]);
    }
  });

  test('no remedy names a command that would be refused', () => {
    const broken = [
      scene().stop('cp3'),
      scene().stop('cp2 cp3'),
      scene().powerOff('cp3'),
      scene().reset('cp3'),
      scene().remove('cp3', 'cp1 cp2').stop('cp3'),
    ];
    for (const remedies of broken.map(remediesOf)) {
      expect(remedies).not.toEqual([]);
      expect(JSON.stringify(remedies)).not.toMatch(
        /quorate (member|repair|recover|restore|harden)/,
      );
    }
  });
});

test("k3s's Node is the member's name less its random digits, and stays one word", () => {
  const scene = onHosts('k3s').register('cp3', { name: 'a; b-0123abcd' }).wipe('cp3');
  expect(remediesOf(scene)[0]?.command).toBe("kubectl delete node 'a; b'");
});

test('an orphan of Talos is removed by its ID, through a node that works', () => {
  const scene = new Scene().destroy('cp3').onKubernetes(({ nodes, pods }) => {
    nodes.pop();
    pods.length = 0;
    for (const node of nodes) node.marks = TALOS;
  });
  expect(remediesOf(scene)[0]?.command).toBe('talosctl -n 192.0.2.1 etcd remove-member a3');
});

test('a stopped member is started, but not beside a blank one without a quorum', () => {
  const commands = (scene: Scene) => remediesOf(scene).flatMap(({ command }) => command ?? []);
  expect(commands(onHosts('rke2').stop('cp3'))).toEqual(['systemctl restart rke2-server']);
  expect(commands(onHosts('rke2').stop('cp3').wipe('cp2'))).toEqual([]);
});

test("only kubeadm's pods are expected to have its annotation", () => {
  const codesUnder = (marks: string[]) => {
    const scene = new Scene().onKubernetes(({ nodes, pods }) => {
      nodes[0]!.marks = marks;
      pods[0]!.endpoints = [];
    });
    return findingsOf(scene).map(({ code }) => code);
  };
  expect(codesUnder(['etcd.rke2.cattle.io/node-name'])).toEqual([]);
  expect(codesUnder(CLUSTER_API)).toEqual(['pod-not-ready']);
});

test('the manager of the Nodes does not own an external etcd', () => {
  const scene = new Scene().onKubernetes(({ nodes }) => {
    for (const node of nodes)
      Object.assign(node, { name: `api-${node.name}`, addresses: [], marks: CLUSTER_API });
  });
  expect(ownerOf(scene.observe())).toBeUndefined();
});

test('a declared host is known by its data folder, but not by a mere word in it', () => {
  const ownerAt = (dataDir: string) =>
    ownerOf(new Scene().set('cp1', { facts: { dataDir } }).observe())?.name;
  expect(ownerAt('/var/lib/rancher/k3s/server/db/etcd')).toBe('k3s');
  expect(ownerAt('/srv/k3s/etcd')).toBeUndefined();
});
