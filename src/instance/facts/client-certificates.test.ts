import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { connectHost } from '../../host/connect.ts';
import { createAuthority, issue } from '../../lab/certificates.ts';
import { readClientCertificates } from './client-certificates.ts';

const yaml = (cert: string, key: string) =>
  `users:\n- name: admin\n  user:\n    client-certificate-data: ${cert}\n    client-key-data: ${key}\n`;
const user = (cert: string, key: string) => ({
  users: [{ user: { 'client-certificate-data': cert, 'client-key-data': key } }],
});

async function withExpiredAdmin() {
  const folder = mkdtempSync(join(tmpdir(), 'quorate-kubeconfig-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const host = await connectHost({ kind: 'exec', prefix: ['env'], sudo: false });
  onTestFinished(() => host.close());
  await createAuthority(folder);
  const files = await issue(folder, join(folder, 'admin'), { daysLeft: -1 });
  return { folder, host, files };
}

test.for<[string, typeof yaml, number]>([
  ['LF', yaml, 1],
  ['CRLF', (cert, key) => yaml(cert, key).replaceAll('\n', '\r\n'), 1],
  ['CR', (cert, key) => yaml(cert, key).replaceAll('\n', '\r'), 1],
  ['tabs', (cert, key) => yaml(cert, key).replaceAll(/ +/g, '\t'), 1],
  ['quotes and a comment', (cert, key) => yaml(`'${cert}' # ours`, key), 1],
  ['JSON', (cert, key) => JSON.stringify(user(cert, key)), 1],
  ['the field commented out', (cert, key) => yaml(cert, key).replace('client-c', '# client-c'), 0],
  ['the field empty', (_, key) => yaml('', key).replaceAll('\n', '\r'), 0],
])(
  'a kubeconfig with %s gives what certificate it has, and never its key',
  async ([, write, n]) => {
    const { folder, host, files } = await withExpiredAdmin();
    const [cert, key] = [files.cert, files.key].map((path) => readFileSync(path, 'base64'));
    writeFileSync(join(folder, 'admin.conf'), write(cert, key));
    const ask = vi.spyOn(host, 'ask');

    const node = { folder: join(folder, 'manifests'), apiServer: { etcdClient: {} } };
    const { clientCertificates = [] } = await readClientCertificates(host, { node });
    expect(
      clientCertificates.map(({ path, notAfterMs }) => [path, notAfterMs < Date.now()]),
    ).toEqual(n ? [[join(folder, 'admin.conf'), true]] : []);
    expect(String((await ask.mock.results[0].value).stdout)).not.toContain(key.slice(0, 64));
  },
);

test.for<[string, (path: string) => string]>([
  ['in full', (path) => `    client-certificate: ${path} # ours\r\n`],
  ['from its own folder', () => `    client-certificate: "an admin.pem"\n`],
  ['in JSON', (path) => JSON.stringify({ 'client-certificate': path, 'client-key': path })],
])(
  'a certificate that a kubeconfig names %s is read, without the key beside it',
  async ([how, write]) => {
    const { folder, host, files } = await withExpiredAdmin();
    const [cert, key] = [files.cert, files.key].map((path) => readFileSync(path, 'utf8'));
    const path = join(folder, how === 'in full' ? 'both.pem' : 'an admin.pem');
    writeFileSync(path, key + cert);
    writeFileSync(join(folder, 'scheduler.conf'), write(path));
    const ask = vi.spyOn(host, 'ask');

    const node = { folder: join(folder, 'manifests'), apiServer: { etcdClient: {} } };
    const { clientCertificates } = await readClientCertificates(host, { node });
    expect(clientCertificates).toMatchObject([{ path, namedIn: join(folder, 'scheduler.conf') }]);
    expect(clientCertificates[0].notAfterMs).toBeLessThan(Date.now());
    const sent = (await Promise.all(ask.mock.results.map(({ value }) => value)))
      .map(({ stdout }) => stdout)
      .join();
    expect(sent).toContain(cert.split('\n')[1]);
    expect(sent).not.toContain(key.split('\n')[1]);
  },
);
