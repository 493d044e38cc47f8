import { createPrivateKey } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createSecureContext } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { createAuthority, issue } from '../../lab/certificates.ts';
import { checkTlsMaterial } from './tls-material.ts';

test('each wrong file is named, with what is wrong with it', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'quorate-tls-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  await createAuthority(folder);
  await issue(folder, join(folder, 'client'), { commonName: 'root' });
  const [ca, cert, key, caKey] = ['ca.crt', 'client.crt', 'client.key', 'ca.key'].map((name) =>
    readFileSync(join(folder, name), 'utf8'),
  );
  const encrypted = (type) =>
    createPrivateKey(key).export({
      type,
      format: 'pem',
      cipher: 'aes-128-cbc',
      passphrase: 'abcd',
    });
  const check = (changes) => () =>
    checkTlsMaterial({ ca, cert, key, ...changes }, { ca: 'A', cert: 'C', key: 'K' });

  const saved = (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`;
  const odd = { ca: saved(ca), cert: saved(cert), key: saved(key) };
  for (const good of [{ ca, cert, key }, { cert: key + cert, key: cert + key }, odd]) {
    expect(check(good)).not.toThrow();
    expect(() => createSecureContext(good)).not.toThrow();
  }
  expect(check({ ca: '' })).toThrow('the CA file A holds no certificate');
  expect(check({ ca: ca + ca.slice(0, 200) })).toThrow('A holds a damaged certificate');
  expect(check({ cert: key })).toThrow('C holds a key, not a certificate');
  expect(check({ key: cert })).toThrow('K holds a certificate, not a key');
  expect(check({ key: 'junk' })).toThrow('K holds no usable private key');
  expect(check({ key: undefined })).toThrow('C has no key');
  expect(check({ key: caKey })).toThrow('K does not belong to the client certificate C');
  expect(check({ key: encrypted('pkcs8') })).toThrow('K is encrypted');
  expect(check({ key: encrypted('sec1') })).toThrow('K is encrypted');
});
