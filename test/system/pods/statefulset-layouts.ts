// StatefulSets of etcd, laid out in the ways that charts and etcd's manual do.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createAuthority, issue } from '../../../src/lab/certificates.ts';
import { rig } from '../../support/rig.ts';

export const PASSWORD = "it's $(a) s3cret";

const field = (name: string, fieldPath: string) => ({
  name,
  valueFrom: { fieldRef: { fieldPath } },
});
const variables = (values: Record<string, string>) =>
  Object.entries(values).map(([name, value]) => ({ name, value }));
const object = (kind: string, name: string, rest: object) => ({
  apiVersion: 'v1',
  kind,
  metadata: { name },
  ...rest,
});

export const listOf = (ordinals: number[], url: (pod: string) => string) =>
  ordinals.map((n) => `etcd-${n}=${url(`etcd-${n}`)}`).join();

function statefulSet(container: object, volumes: object[], { claims = true } = {}) {
  const labels = { app: 'etcd' };
  const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  const readinessProbe = {
    httpGet: { path: '/health', port: 8080 },
    periodSeconds: 2,
    timeoutSeconds: 2,
  };
  return [
    object('Service', 'peers', {
      spec: { clusterIP: 'None', publishNotReadyAddresses: true, selector: labels },
    }),
    {
      ...object('StatefulSet', 'etcd', {}),
      apiVersion: 'apps/v1',
      spec: {
        serviceName: 'peers',
        replicas: 3,
        podManagementPolicy: 'Parallel',
        selector: { matchLabels: labels },
        template: {
          metadata: { labels, annotations: { service: 'peers' } },
          spec: {
            enableServiceLinks: false,
            terminationGracePeriodSeconds: 5,
            securityContext: { runAsUser: 1001, fsGroup: 1001 },
            containers: [{ name: 'server', readinessProbe, ...container }],
            volumes: [...volumes, ...(claims ? [] : [{ name: 'data', emptyDir: {} }])],
          },
        },
        volumeClaimTemplates: claims ? [{ metadata: { name: 'data' }, spec: claim }] : [],
      },
    },
  ];
}

/** etcd itself, with flags, in an image with no shell. Its client port asks for a certificate. */
export async function withFlags() {
  const folder = mkdtempSync(join(tmpdir(), 'quorate-pods-'));
  try {
    await createAuthority(folder);
    const names = [0, 1, 2, 3, 4].map((n) => `etcd-${n}.peers`);
    const { ca, cert, key } = await issue(folder, join(folder, 'tls'), {
      names: [...names, '127.0.0.1'],
    });
    const [caText, certText, keyText] = [ca, cert, key].map((path) => readFileSync(path, 'utf8'));
    const container = {
      image: rig.image('etcd'),
      command: ['/usr/local/bin/etcd'],
      args: [
        '--name=$(POD)',
        '--data-dir=/data/etcd',
        '--listen-peer-urls=http://0.0.0.0:2380',
        '--listen-client-urls=$(SCHEME)://0.0.0.0:2379',
        '--listen-metrics-urls=http://0.0.0.0:8080',
        '--advertise-client-urls=$(SCHEME)://$(POD).$(SERVICE):2379',
        '--initial-advertise-peer-urls=http://$(POD).$(SERVICE):2380',
        `--initial-cluster=${listOf([0, 1, 2], (pod) => `http://${pod}.$(SERVICE):2380`)}`,
        '--initial-cluster-state',
        'new',
        '--client-cert-auth',
        '--trusted-ca-file=$(ETCDCTL_CACERT)',
        '--cert-file=$(ETCDCTL_CERT)',
        '--key-file=$(ETCDCTL_KEY)',
      ],
      envFrom: [{ configMapRef: { name: 'settings' } }],
      env: [
        field('POD', 'metadata.name'),
        field('SERVICE', "metadata.annotations['service']"),
        ...variables({
          ETCDCTL_ENDPOINTS: 'https://127.0.0.1:2379',
          ETCDCTL_CACERT: '/tls/ca.crt',
          ETCDCTL_CERT: '/tls/tls.crt',
          ETCDCTL_KEY: '/tls/tls.key',
        }),
      ],
      volumeMounts: [
        { name: 'data', mountPath: '/data' },
        { name: 'tls', mountPath: '/tls' },
      ],
    };
    return [
      object('Secret', 'tls', {
        stringData: { 'ca.crt': caText, 'tls.crt': certText, 'tls.key': keyText },
      }),
      object('ConfigMap', 'settings', {
        data: { SCHEME: 'https', ETCD_QUOTA_BACKEND_BYTES: String(8 * 2 ** 20) },
      }),
      ...statefulSet(container, [{ name: 'tls', secret: { secretName: 'tls' } }]),
    ];
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** The same, with its keys copied into the pod, so that only its own etcdctl can call it. */
export async function withKeysInPod() {
  const objects = await withFlags();
  const { spec } = objects.at(-1).spec.template;
  spec.volumes = [
    { ...spec.volumes[0], name: 'issued' },
    { name: 'tls', emptyDir: {} },
  ];
  spec.initContainers = [
    {
      name: 'keys',
      image: rig.image('etcd-shell'),
      command: ['sh', '-c', 'cp /issued/* /tls/'],
      volumeMounts: ['issued', 'tls'].map((name) => ({ name, mountPath: `/${name}` })),
    },
  ];
  spec.containers[0].env.push(...variables({ ETCDCTL_DIAL_TIMEOUT: '10s' }));
  return objects;
}

const settings = (clientUrls: string) => [
  field('POD', 'metadata.name'),
  ...variables({
    ETCD_NAME: '$(POD)',
    ETCD_DATA_DIR: '/data/etcd',
    ETCD_LISTEN_PEER_URLS: 'http://0.0.0.0:2380',
    ETCD_LISTEN_CLIENT_URLS: 'http://0.0.0.0:2379',
    ETCD_LISTEN_METRICS_URLS: 'http://0.0.0.0:8080',
    ETCD_ADVERTISE_CLIENT_URLS: clientUrls,
    ETCD_INITIAL_ADVERTISE_PEER_URLS: 'http://$(POD).peers:2380',
    ETCD_INITIAL_CLUSTER: listOf([0, 1, 2], (pod) => `http://${pod}.peers:2380`),
    ETCD_INITIAL_CLUSTER_STATE: 'new',
  }),
];

/** etcd itself, with variables, and its data on an emptyDir. */
export const onEmptyDir = () =>
  statefulSet(
    {
      image: rig.image('etcd'),
      command: ['etcd'],
      env: settings('http://$(POD).peers:2379'),
      volumeMounts: [{ name: 'data', mountPath: '/data' }],
    },
    [],
    { claims: false },
  );

/** On an empty volume and under `existing` it adds its own member, and removes none. */
const ENTRY = `set -e
if [ ! -d "$ETCD_DATA_DIR/member/wal" ] && [ "$ETCD_INITIAL_CLUSTER_STATE" = existing ]; then
  others=$(for n in 0 1 2; do [ etcd-$n = "$POD" ] || printf 'etcd-%s.peers:2379,' $n; done)
  until added=$(etcdctl --endpoints="\${others%,}" --user "root:$ETCD_ROOT_PASSWORD" \\
    member add "$POD" --peer-urls="$ETCD_INITIAL_ADVERTISE_PEER_URLS"); do sleep 2; done
  export ETCD_INITIAL_CLUSTER=$(echo "$added" | sed -n 's/^ETCD_INITIAL_CLUSTER="\\(.*\\)"/\\1/p')
fi
unset ETCD_ROOT_PASSWORD
exec etcd
`;

/** The variables that Bitnami's chart sets, a root password, and a client URL that all share. */
export const likeBitnami = () => [
  object('Secret', 'root', { stringData: { password: PASSWORD } }),
  object('ConfigMap', 'entry', { data: { 'entry.sh': ENTRY } }),
  ...statefulSet(
    {
      image: rig.image('etcd-shell'),
      command: ['/bin/bash', '/entry/entry.sh'],
      env: [
        ...settings('http://$(POD).peers:2379,http://peers:2379'),
        { name: 'ETCD_ON_K8S', value: 'yes' },
        {
          name: 'ETCD_ROOT_PASSWORD',
          valueFrom: { secretKeyRef: { name: 'root', key: 'password' } },
        },
      ],
      volumeMounts: [
        { name: 'data', mountPath: '/data' },
        { name: 'entry', mountPath: '/entry' },
      ],
    },
    [{ name: 'entry', configMap: { name: 'entry' } }],
  ),
];
