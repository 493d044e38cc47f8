import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import http2 from 'node:http2';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import tls from 'node:tls';
import { promisify } from 'node:util';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { openKube } from './client.ts';
import { createPki, kubeconfig, startApiServer } from './testdata/api-server.ts';
import { bundled } from './testdata/bundled.ts';

const AMPLE_MS = 60_000;
const folder = mkdtempSync(join(tmpdir(), 'quorate-kube-'));
const pki = await createPki(folder);
afterAll(() => rmSync(folder, { recursive: true }));

async function open(server, { cluster, user, ...options } = {}) {
  const text = kubeconfig(pki, { server, ...cluster }, user);
  const kube = await openKube({ text, source: 'admin.conf', trusted: true, ...options });
  onTestFinished(() => kube.close());
  return kube;
}

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return server.address().port;
}

describe('view', () => {
  test('has the control plane, the named Nodes, and pods whether Ready or not', async () => {
    const api = await startApiServer(pki);
    const kube = await open(api.url, { trusted: false });
    const view = await kube.view(['cp1', 'Worker1', 'gone', '', 'a,b=c'], AMPLE_MS);
    expect(view).toMatchObject({
      kind: 'answered',
      server: api.url,
      clusterUid: 'uid-1',
      nodes: [
        { name: 'cp1', ready: true, controlPlane: true, addresses: ['cp1'], resourceVersion: '7' },
        { name: 'cp2', ready: false, controlPlane: true },
        { name: 'worker1', ready: true, controlPlane: false },
      ],
      pods: [
        { name: 'etcd-cp1', ready: false, reason: 'Pending', endpoints: [] },
        {
          node: 'cp2',
          ready: false,
          reason: 'CrashLoopBackOff',
          endpoints: ['https://127.0.0.2:2379'],
        },
        {
          component: 'kube-apiserver',
          ready: true,
          endpoints: ['https://127.0.0.1:6443'],
          etcdServers: ['https://127.0.0.1:2379', 'https://127.0.0.2:2379'],
        },
      ],
    });
    expect(api.requests).toHaveLength(6);
    expect(api.requests.filter((url) => /resourceVersion|(nodes|pods)$/.test(url))).toEqual([]);
  });

  test('comes over one connection, so that a load balancer cannot mix two servers', async () => {
    const api = await startApiServer(pki);
    const sockets = [];
    const dial = async (host, port) => (sockets[sockets.length] = connect({ host, port }));
    const view = await (await open(api.url, { dial })).view(['gone'], AMPLE_MS);
    expect([view.kind, sockets.length]).toEqual(['answered', 1]);
  });

  test.for([
    [403, '{"message":"nodes is forbidden\\u001b[2J"}', '403 Forbidden: nodes is forbidden [2J'],
    [404, '', '404 Not Found'],
    [200, '{}', 'not what a Kubernetes API server sends'],
    [200, '<html>', 'not what a Kubernetes API server sends'],
    [200, ' '.repeat(9 * 2 ** 20), 'larger than 8 MiB'],
  ])('fails whole if one named Node gets bad answer %#', async ([status, body, reason]) => {
    const api = await startApiServer(
      pki,
      (request, response) =>
        request.url.endsWith('worker1') && response.writeHead(status).end(body),
    );
    const view = await (await open(api.url)).view(['worker1'], AMPLE_MS);
    expect(view).toEqual({
      kind: 'failed',
      server: api.url,
      reason: expect.stringContaining(reason),
      fault: { 403: 'forbidden', 404: 'not-found' }[status],
    });
  });

  test('gives up on a server that hangs, and on a tunnel that never opens', async () => {
    const api = await startApiServer(pki, (_, response) => response.write('{') || true);
    for (const dial of [undefined, () => new Promise(() => {})]) {
      const view = await (await open(api.url, { dial })).view([], 300);
      expect(view.reason).toBe('no answer in 300 ms');
    }
  });

  test('reads an answer that ends with the connection', async () => {
    const body = '[+]ping ok\n[-]etcd failed: reason withheld\n'.padEnd(200_000);
    const api = await startApiServer(pki, ({ socket }) =>
      socket.end(`HTTP/1.1 500 Oops\r\n\r\n${body}`),
    );
    expect(await (await open(api.url)).ready(AMPLE_MS)).toEqual({
      ready: false,
      reason: '500 Oops: [-]etcd failed: reason withheld',
      status: 500,
    });
  });
});

describe('certificates', () => {
  test("another server is reached through a tunnel, and checked by the kubeconfig's name", async () => {
    const api = await startApiServer(pki);
    const dialled = [];
    const dial = async (...target) => {
      dialled.push(target.slice(0, 2));
      return connect(api.port, '127.0.0.1');
    };
    const kube = await open(api.url, { server: 'https://127.0.0.1:6443', dial });
    expect(await kube.ready(AMPLE_MS)).toEqual({ ready: true });
    expect([kube.server, dialled]).toEqual(['https://127.0.0.1:6443', [['127.0.0.1', 6443]]]);
  });

  test('a wrong name or authority is sent nothing, unless the kubeconfig allows it', async () => {
    const api = await startApiServer(pki);
    const byAddress = `https://127.0.0.1:${api.port}`;
    const stranger = await createPki(mkdtempSync(join(folder, 'ca-')));
    const cluster = { 'certificate-authority-data': stranger.server.ca.toString('base64') };
    for (const kube of [
      await open(byAddress),
      await open('https://127.0.0.2', { server: byAddress }),
      await open(api.url, { cluster }),
    ]) {
      expect((await kube.ready(AMPLE_MS)).reason).toMatch(/cert/);
      expect((await kube.view([], AMPLE_MS)).fault).toBe('tls');
    }
    expect(api.requests).toEqual([]);
    await expect(open(api.url, { server: `http://127.0.0.1:${api.port}` })).rejects.toThrow(
      'no TLS',
    );
    for (const allow of [
      { 'tls-server-name': 'localhost' },
      { 'insecure-skip-tls-verify': true },
    ]) {
      expect(await (await open(byAddress, { cluster: allow })).ready(AMPLE_MS)).toEqual({
        ready: true,
      });
    }
  });
});

describe('a credential plugin', () => {
  const plugin = (script, ...args) => ({
    exec: {
      apiVersion: 'client.authentication.k8s.io/v1',
      command: 'sh',
      args: ['-c', script, 'sh', ...args],
      env: [{ name: 'TOKEN', value: 'good' }],
      interactiveMode: 'Never',
    },
  });
  const logAndPrint = `echo "$KUBERNETES_EXEC_INFO" >>"$1"; echo '{"status":{"token":"'$TOKEN'"}}'`;

  test('runs once, and again after its token is refused', async () => {
    const api = await startApiServer(pki);
    const log = join(folder, 'runs');
    const runs = () =>
      readFileSync(log, 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line));
    const kube = await open(api.url, { user: plugin(logAndPrint, log) });
    expect((await kube.view([], AMPLE_MS)).kind).toBe('answered');
    expect(runs()).toMatchObject([{ kind: 'ExecCredential', spec: { interactive: false } }]);
    api.token = 'other';
    expect((await kube.ready(AMPLE_MS)).reason).toMatch(/^401/);
    api.token = 'good';
    expect((await kube.view([], AMPLE_MS)).kind).toBe('answered');
    expect(runs()).toHaveLength(2);
  });

  test('may give a certificate', async () => {
    const api = await startApiServer(pki);
    const status = {
      clientCertificateData: pki.admin.cert.toString(),
      clientKeyData: pki.admin.key.toString(),
    };
    const kube = await open(api.url, {
      user: plugin('printf %s "$1"', JSON.stringify({ status })),
    });
    expect(await kube.ready(AMPLE_MS)).toEqual({ ready: true });
  });

  test.for([
    ['echo please log in >&2; exit 1', /failed: please log in \(it ended with 1\)$/],
    ['echo secret', /printed no ExecCredential with a token or a certificate$/],
    ['head -c 2000000 /dev/zero', /more than 1 MiB/],
  ])('that fails is explained: %s', async ([script, message]) => {
    await expect(open('https://127.0.0.1', { user: plugin(script) })).rejects.toMatchObject({
      name: 'InputError',
      message: expect.stringMatching(message),
    });
  });

  test('found on a host never runs', async () => {
    const log = join(folder, 'untrusted');
    const options = { user: plugin(logAndPrint, log), trusted: false };
    await expect(open('https://127.0.0.1', options)).rejects.toThrow('may not run programs');
    expect(existsSync(log)).toBe(false);
  });
});

test('kubeadm-config changes in one key, and only from the version that was read', async () => {
  let raced = false;
  const api = await startApiServer(pki, ({ method }) => {
    if (raced && method === 'PUT') api.configMap.metadata.resourceVersion = '9';
  });
  const kube = await open(api.url);
  const replace = (value, resourceVersion) =>
    kube.replaceConfigMapKey({ key: 'A', value, resourceVersion }, AMPLE_MS);
  expect(await kube.readConfigMap(AMPLE_MS)).toEqual({
    resourceVersion: '1',
    data: { A: 'a', B: 'b' },
  });
  expect(await replace('né', '1')).toBe('replaced');
  expect(await replace('stale', '1')).toBe('conflict');
  raced = true;
  expect(await replace('raced', '2')).toBe('conflict');
  expect(api.configMap).toMatchObject({
    kind: 'ConfigMap',
    metadata: { uid: 'u' },
    data: { A: 'né', B: 'b' },
  });
  api.configMap = undefined;
  expect(await kube.readConfigMap(AMPLE_MS)).toBeUndefined();
  const other = await startApiServer(pki, (_, response) => response.writeHead(404).end());
  await expect((await open(other.url)).readConfigMap(AMPLE_MS)).rejects.toThrow('404');
});

describe('port-forward', () => {
  test('carries TLS and HTTP/2 both ways, and outlives its signal', async () => {
    const echo = http2.createSecureServer(pki.server, (request, response) =>
      request.pipe(response),
    );
    const kube = await open((await startApiServer(pki)).url);
    const opening = new AbortController();
    const socket = await kube.portForward(
      { namespace: 'kube-system', name: 'etcd-cp1' },
      await listen(echo),
      opening.signal,
    );
    opening.abort();
    const session = http2.connect('https://localhost', {
      createConnection: () =>
        tls.connect({ socket, host: 'localhost', ca: pki.server.ca, ALPNProtocols: ['h2'] }),
    });
    onTestFinished(() => session.destroy());
    const sent = randomBytes(4 * 2 ** 20);
    const received = await buffer(session.request({ ':method': 'POST' }).end(sent));
    expect(received.equals(sent)).toBe(true);
  });

  test('loses nothing when the pod closes before a slow reader is done', async () => {
    const sent = randomBytes(2 ** 20);
    const port = await listen(createServer((socket) => socket.end(sent)));
    const kube = await open((await startApiServer(pki)).url);
    const chunks = [];
    for await (const chunk of await kube.portForward(
      { namespace: 'kube-system', name: 'etcd-cp1' },
      port,
      AbortSignal.timeout(AMPLE_MS),
    )) {
      expect(chunk.length).toBeLessThan(sent.length / 2);
      chunks.push(chunk);
      await new Promise((resolve) => setTimeout(resolve, 10));
    }
    expect(Buffer.concat(chunks).equals(sent)).toBe(true);
  });

  test("passes on the API server's refusal, and the kubelet's", async () => {
    const api = await startApiServer(pki);
    const signal = AbortSignal.timeout(AMPLE_MS);
    const port = await listen(
      createServer((socket) => socket.once('data', () => socket.resetAndDestroy())),
    );
    const nobody = await open(api.url, { user: { token: 'bad' } });
    await expect(
      nobody.portForward({ namespace: 'kube-system', name: 'etcd-cp1' }, port, signal),
    ).rejects.toThrow('403 Forbidden: pods/portforward is forbidden');
    const stream = await (
      await open(api.url)
    ).portForward({ namespace: 'kube-system', name: 'etcd-cp1' }, port, signal);
    stream.write('hello');
    await expect(buffer(stream)).rejects.toThrow('error forwarding port: ECONNRESET');
  });
});

test('bundled, it works, and close() lets the process end with work under way', async () => {
  const api = await startApiServer(pki, ({ url }) => url === '/readyz');
  const port = await listen(createServer((socket) => socket.pipe(socket)));
  const path = join(folder, 'config');
  const files = { 'client-certificate': 'admin.crt', 'client-key': 'admin.key' };
  writeFileSync(path, kubeconfig(pki, { server: api.url }, files));
  const script = await bundled(
    join(folder, 'dist'),
    `const { openKube } = await import('./kube/client.ts');
     const kube = await openKube({ path: process.argv[2], source: 'config', trusted: true });
     const hanging = kube.ready(600_000);
     const stream = await kube.portForward({ namespace: 'kube-system', name: 'etcd-cp1' }, ${port}, AbortSignal.timeout(600_000));
     stream.write('echo');
     const echo = await new Promise((resolve) => stream.once('data', resolve));
     const { kind } = await kube.view([], 600_000);
     kube.close();
     console.log(String(echo), kind, (await hanging).reason);`,
  );
  const output = await promisify(execFile)(process.execPath, [script, path], { timeout: AMPLE_MS });
  expect(output).toEqual({ stdout: 'echo answered the client was closed\n', stderr: '' });
});
