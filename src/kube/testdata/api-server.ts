import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { WebSocketServer } from 'ws';
import { stringify } from 'yaml';
import { createAuthority, issue } from '../../lab/certificates.ts';

const SYSTEM = '/api/v1/namespaces/kube-system';
const ready = (status) => [{ type: 'Ready', status }];

const node = (name, role, status) => ({
  metadata: { name, resourceVersion: '7', labels: role && { [`node-role.kubernetes.io/${role}`]: '' } },
  status: { conditions: ready(status), addresses: [{ type: 'Hostname', address: name }] },
});

const NODES = [
  node('cp1', 'control-plane', 'True'),
  node('cp2', 'master', 'Unknown'),
  node('worker1', undefined, 'True'),
  node('worker2', undefined, 'True'),
];

const PODS = [
  {
    metadata: {
      name: 'etcd-cp2',
      labels: { component: 'etcd' },
      annotations: { 'kubeadm.kubernetes.io/etcd.advertise-client-urls': 'https://127.0.0.2:2379' },
    },
    spec: { nodeName: 'cp2', containers: [{ command: ['etcd'] }] },
    status: { conditions: ready('False'), containerStatuses: [{ state: { waiting: { reason: 'CrashLoopBackOff' } } }] },
  },
  {
    metadata: { name: 'etcd-cp1', labels: { component: 'etcd' } },
    spec: { nodeName: 'cp1', containers: [{ command: ['etcd'] }] },
    status: { phase: 'Pending' },
  },
  {
    metadata: {
      name: 'kube-apiserver-cp1',
      labels: { component: 'kube-apiserver' },
      annotations: { 'kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint': '127.0.0.1:6443' },
    },
    spec: {
      nodeName: 'cp1',
      containers: [{
        command: ['kube-apiserver', '--etcd-servers-overrides=/events#https://127.0.0.1:4002'],
        args: ['--etcd-servers', 'https://127.0.0.1:2379,https://127.0.0.2:2379'],
      }],
    },
    status: { conditions: ready('True') },
  },
];

/** The server's certificate names localhost, and no address. */
export async function createPki(folder) {
  await createAuthority(folder);
  const read = ({ ca, cert, key }) => ({ ca: readFileSync(ca), cert: readFileSync(cert), key: readFileSync(key) });
  return {
    server: read(await issue(folder, join(folder, 'server'), { names: ['localhost'] })),
    admin: read(await issue(folder, join(folder, 'admin'), { commonName: 'admin' })),
  };
}

export function kubeconfig(pki, cluster, user) {
  const admin = {
    'client-certificate-data': pki.admin.cert.toString('base64'),
    'client-key-data': pki.admin.key.toString('base64'),
  };
  const ca = { 'certificate-authority-data': pki.server.ca.toString('base64') };
  return stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'main',
    contexts: [{ name: 'main', context: { cluster: 'main', user: 'admin' } }],
    clusters: [{ name: 'main', cluster: { ...ca, ...cluster } }],
    users: [{ name: 'admin', user: user ?? admin }],
  }, { lineWidth: 0 });
}

/** A stand-in for kube-apiserver that lasts for one test. `intercept` returns true to take a request. */
export async function startApiServer(pki, intercept = () => false) {
  const api = {
    requests: [],
    token: 'good',
    configMap: { kind: 'ConfigMap', metadata: { resourceVersion: '1', uid: 'u' }, data: { A: 'a', B: 'b' } },
  };
  const allowed = ({ socket, headers }) => socket.authorized || headers.authorization === `Bearer ${api.token}`;
  const options = { ...pki.server, requestCert: true, rejectUnauthorized: false };
  const server = createServer(options, async (request, response) => {
    api.requests.push(request.url);
    if (intercept(request, response)) return;
    const [status, body] = allowed(request) ? await answer(api, request) : [401, { message: 'who?' }];
    response.writeHead(status).end(typeof body === 'string' ? body : JSON.stringify(body));
  });
  const sockets = new Set();
  server.on('connection', (socket) => sockets.add(socket));
  const verifyClient = ({ req }, done) => done(allowed(req), 403, 'pods/portforward is forbidden');
  new WebSocketServer({ server, verifyClient }).on('connection', forward);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  const { port } = server.address();
  return Object.assign(api, { port, url: `https://localhost:${port}` });
}

async function answer(api, request) {
  const { pathname, searchParams } = new URL(request.url, 'https://localhost');
  if (pathname === '/readyz') return [200, 'ok'];
  if (pathname === SYSTEM) return [200, { metadata: { uid: 'uid-1' } }];
  if (pathname === `${SYSTEM}/pods`) return [200, { kind: 'PodList', items: PODS }];
  if (pathname === '/api/v1/nodes') {
    const items = NODES.filter(
      ({ metadata }) =>
        searchParams.get('labelSelector') in (metadata.labels ?? {}) ||
        searchParams.get('fieldSelector') === `metadata.name=${metadata.name}`,
    );
    return [200, { kind: 'NodeList', items }];
  }
  if (pathname !== `${SYSTEM}/configmaps/kubeadm-config` || !api.configMap) {
    return [404, { kind: 'Status', message: `objects "${pathname.split('/').at(-1)}" not found` }];
  }
  if (request.method === 'PUT') {
    const sent = JSON.parse(await text(request));
    const { resourceVersion } = api.configMap.metadata;
    if (sent.metadata.resourceVersion !== resourceVersion) return [409, { message: 'modified' }];
    sent.metadata.resourceVersion = String(Number(resourceVersion) + 1);
    api.configMap = sent;
  }
  return [200, api.configMap];
}

/** The kubelet's side of a port-forward, to that port of 127.0.0.1. */
function forward(webSocket, request) {
  const port = Number(new URL(request.url, 'https://localhost').searchParams.get('ports'));
  for (const channel of [0, 1]) webSocket.send(Buffer.of(channel, port & 255, port >> 8));
  const target = connect(port, '127.0.0.1');
  target.on('data', (data) => {
    target.pause();
    webSocket.send(Buffer.concat([Buffer.of(0), data]), () => target.resume());
  });
  target.on('error', ({ code }) => webSocket.send(Buffer.from(`\x01error forwarding port: ${code}`)));
  target.on('close', () => webSocket.close());
  webSocket.on('message', (message) => target.write(message.subarray(1)));
  webSocket.on('close', () => target.destroy());
}
