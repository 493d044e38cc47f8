// Stand-ins: a real etcd on each node, as a cluster of one, in that system's files and processes.
import { beforeAll, expect, test } from 'vitest';
import { stringify } from 'yaml';
import {
  check,
  eventually,
  from,
  NODES,
  onEach,
  quorate,
  serves,
} from '../../support/rig-operator.ts';
import { rig, whyNoRig } from '../../support/rig.ts';

const put = (node, path, input) =>
  rig.exec(node, `mkdir -p "$(dirname ${path})"; cat >${path}`, { input });
const url = (node, port) => `https://${rig.address(node)}:${port}`;

const addressesOf = (node) => ({
  'listen-client-urls': `${url(node, 2379)},https://127.0.0.1:2379`,
  'advertise-client-urls': url(node, 2379),
  'listen-peer-urls': url(node, 2380),
  'initial-advertise-peer-urls': url(node, 2380),
});

const copyCertificate = (node, kind, to) =>
  rig.exec(
    node,
    `cd /etc/ssl/etcd/ssl; install -D ${kind}-${node}.pem ${to}.crt; cp ${kind}-${node}-key.pem ${to}.key`,
  );

async function rancherFiles(node, program, root) {
  const tls = `${root}/server/tls/etcd`;
  await copyCertificate(node, 'member', `${tls}/server-client`);
  await copyCertificate(node, 'admin', `${tls}/client`);
  await rig.exec(node, `cp /etc/ssl/etcd/ssl/ca.pem ${tls}/server-ca.crt`);
  const trust = {
    'cert-file': `${tls}/server-client.crt`,
    'key-file': `${tls}/server-client.key`,
    'trusted-ca-file': `${tls}/server-ca.crt`,
    'client-cert-auth': true,
  };
  const name = `${node}-0123abcd`;
  const config = {
    name,
    'data-dir': `${root}/server/db/etcd`,
    ...addressesOf(node),
    'initial-cluster': `${name}=${url(node, 2380)}`,
    'initial-cluster-state': 'new',
    'client-transport-security': trust,
    'peer-transport-security': { ...trust },
  };
  await put(node, `${root}/server/db/etcd/config`, stringify(config));
  await put(node, `/etc/rancher/${program}/config.yaml`, `token: hunter2\ndata-dir: "${root}"\n`);
  return `--config-file=${root}/server/db/etcd/config`;
}

const podOf = (metadata, container, mounts) =>
  stringify({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'etcd', ...metadata },
    spec: {
      hostNetwork: true,
      containers: [
        {
          name: 'etcd',
          ...container,
          volumeMounts: mounts.map(([, mountPath], at) => ({ name: `v${at}`, mountPath })),
        },
      ],
      volumes: mounts.map(([path], at) => ({ name: `v${at}`, hostPath: { path } })),
    },
  });

const STANDALONE_KUBELET = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  address: '127.0.0.1',
  authentication: { anonymous: { enabled: false }, webhook: { enabled: false } },
  authorization: { mode: 'AlwaysAllow' },
  // The rest is what the rig's nodes need.
  failCgroupV1: false,
  failSwapOn: false,
  featureGates: { KubeletInUserNamespace: true },
  makeIPTablesUtilChains: false,
  localStorageCapacityIsolation: false,
  imageGCHighThresholdPercent: 100,
  evictionHard: { 'nodefs.available': '0%' },
};

/** No process is called etcd. */
async function k3s(node) {
  const flag = await rancherFiles(node, 'k3s', '/var/lib/rancher/k3s');
  await rig.exec(
    node,
    `ln /usr/local/bin/etcd /opt/k3s-server
    systemd-run --unit=k3s bash -c "exec -a '/usr/local/bin/k3s server' /opt/k3s-server ${flag}"`,
  );
}

/** A pod with kubeadm's name and labels under a real kubelet, away from the usual data folder. */
async function rke2(node) {
  const root = '/var/data';
  const flag = await rancherFiles(node, 'rke2', root);
  const image = (await rig.exec(node, 'ctr -n k8s.io images ls -q | grep /etcd:')).trim();
  const metadata = {
    namespace: 'kube-system',
    labels: { component: 'etcd', tier: 'control-plane' },
  };
  await put(
    node,
    `${root}/agent/pod-manifests/etcd.yaml`,
    podOf(metadata, { image, command: ['etcd'], args: [flag] }, [[root, root]]),
  );
  await put(node, `${root}/agent/kubelet.yaml`, stringify(STANDALONE_KUBELET));
  await rig.exec(
    node,
    `systemd-run --unit=rke2-server kubelet --config=${root}/agent/kubelet.yaml --pod-manifest-path=${root}/agent/pod-manifests`,
  );
}

/** Its certificates are at another path inside the container, and a script works out its member list. */
async function openshift(node) {
  const [outside, inside] = [
    '/etc/kubernetes/static-pod-resources/etcd-certs',
    '/etc/kubernetes/static-pod-certs',
  ];
  await copyCertificate(node, 'member', `${outside}/peer`);
  await rig.exec(node, `cp /etc/ssl/etcd/ssl/ca.pem ${outside}/ca.crt; mkdir ${inside}`);
  const trust = ['', 'peer-'].flatMap((side) => [
    `--${side}cert-file=${inside}/peer.crt --${side}key-file=${inside}/peer.key`,
    `--${side}trusted-ca-file=${inside}/ca.crt --${side}client-cert-auth=true`,
  ]);
  const flags = [
    ...Object.entries(addressesOf(node)).map(([flag, value]) => `--${flag}=${value}`),
    ...trust,
  ];
  const script = `ETCD_INITIAL_CLUSTER=$(echo ${node}=${url(node, 2380)})
    export ETCD_INITIAL_CLUSTER ETCD_NAME=${node} ETCD_DATA_DIR=/var/lib/etcd
    exec nice -n 1 etcd ${flags.join(' ')}`;
  const mounts = [
    [outside, inside],
    ['/var/lib/etcd', '/var/lib/etcd'],
  ];
  await put(
    node,
    '/etc/kubernetes/manifests/etcd-pod.yaml',
    podOf({ namespace: 'openshift-etcd' }, { command: ['/bin/sh', '-c', script] }, mounts),
  );
  await put(node, '/opt/pod.sh', script);
  await rig.exec(
    node,
    `tar -xOf /opt/images/etcd.tar layer.tar | tar -C / -x ./usr/local/bin/etcd
    systemd-run --unit=pod -p BindPaths=${outside}:${inside} sh /opt/pod.sh`,
  );
}

const STAND_INS = [
  ['k3s', 'cp1', 'systemctl stop k3s', 'systemctl restart k3s'],
  [
    'RKE2',
    'cp2',
    `systemctl stop rke2-server; pkill -KILL -x etcd
    timeout 60 sh -c 'while pgrep -x etcd; do sleep 0.1; done'`,
    'systemctl restart rke2-server',
  ],
  ['OpenShift', 'cp3', 'systemctl stop pod', 'oc -n openshift-etcd logs etcd-cp3 -c etcd'],
];

export function owners() {
  beforeAll(async () => {
    if (whyNoRig()) return;
    await onEach(
      NODES,
      `systemctl disable --now etcd etcd-events
      rm -rf /etc/systemd/system/etcd* /etc/etcd*.env /var/lib/etcd/* /var/lib/etcd[.-]* /var/lib/quorate
      systemctl daemon-reload`,
    );
    await Promise.all([k3s('cp1'), rke2('cp2'), openshift('cp3')]);
  });

  test.for(STAND_INS)(
    '%s is diagnosed, left unchanged, and given its own command',
    async ([name, node, stop, start]) => {
      await eventually(() => serves(node)).toBe(true);
      await rig.etcdctl(node, ['put', 'mark', 'kept']);
      const healthy = await check(from(node));
      expect([healthy.exitCode, healthy.clusters.length, healthy.votersUp]).toEqual([0, 1, 1]);
      expect(healthy.about('evidence-missing')).toBe('[]');
      expect(
        (await quorate(['harden', '--yes', '--allow-downtime', ...from(node)], 2)).stdout,
      ).toContain(`${name} manages`);

      await rig.exec(node, stop);
      const { stdout } = await quorate(['check', ...from(node)], 2);
      expect(stdout).toMatch(/its log is intact/);
      expect(stdout).toContain(` ${start}\n`);
      for (const command of ['repair', 'recover']) {
        const { reason } = (await quorate([command, '--yes', '--json', ...from(node)], 2)).json();
        expect(reason).toContain(`${name} manages`);
      }
      await rig.exec(node, 'test ! -e /var/lib/quorate');
    },
  );
}
