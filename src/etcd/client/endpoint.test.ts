import { expect, test } from 'vitest';
import { InputError } from '../../core/model/input-error.ts';
import { parseEndpoint, peerUrlsProblem } from './endpoint.ts';

test.for([
  ['https://cp1.example.org:2379', false, true, 'cp1.example.org', 2379],
  [' HTTP://10.0.0.1:2379/ ', true, false, '10.0.0.1', 2379],
  ['https://etcd_1', false, true, 'etcd_1', 443],
  ['cp1:2379', true, true, 'cp1', 2379],
  ['[::1]:2379', false, false, '::1', 2379],
  ['https://[fe80::1%25eth0]:2379', false, true, 'fe80::1%eth0', 2379],
])('%j is an endpoint', ([text, tlsConfigured, secure, address, port]) => {
  expect(parseEndpoint(text, tlsConfigured)).toEqual({ secure, address, port });
});

test.for(['', 'cp1', '::1:2379', '[cp1]:1', 'ftp://a:1', 'a:65536', 'http://a:1/v3', 'unix://a:1'])(
  '%j is no endpoint',
  (text) => expect(() => parseEndpoint(text, false)).toThrow(InputError),
);

test('a peer URL must be one that etcd can read back', () => {
  const good = ['https://cp1:2380', 'http://[fd00::1]:2380', 'unix://cp1:2380'];
  expect(peerUrlsProblem(good)).toBeUndefined();
  expect(peerUrlsProblem([])).toMatch(/at least one/);
  const ends = ['', ':', ':0', ':2380/', ':2380/x', ':2380?x', ':2380\n', ':1,http://b:2'];
  for (const bad of [...ends.map((end) => `https://cp1${end}`), 'cp1:1', 'http://[fe80::1%e]:1']) {
    expect(peerUrlsProblem([...good, bad]), bad).toContain(JSON.stringify(bad));
  }
});
