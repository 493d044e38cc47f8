import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import * as z from 'zod/mini';
import { InputError } from '../core/model/input-error.ts';
import { readQuorateYaml } from './quorate-yaml.ts';
import { QuorateYaml } from './schema.ts';
import { splitCommand } from './split-command.ts';

const folder = mkdtempSync(join(tmpdir(), 'quorate-yaml-'));
const path = join(folder, 'quorate.yaml');
afterAll(() => rmSync(folder, { recursive: true }));

function read(text) {
  writeFileSync(path, text);
  return readQuorateYaml(path);
}
const cluster = (text) => `version: 1\nclusters:\n- ${text}\n`;
const host = (text) => cluster(`hosts:\n  - {${text}}`);

const FULL = `version: 1
clusters:
  - tls: { ca: ca.crt, cert: /pki/c.crt, key: ../c.key } # why
    sshConfig: ssh/config
    hosts:
      - { name: 01, ssh: admin@cp1, config: /etc/etcd.env }
      - { name: no, exec: [./reach, -p, 22, '{host}'], sudo: false }
      - { name: a b, exec: "docker exec -i x-{host} 'c d'" }
      - name: 1e3
        local: true
        config: etcd.env
        start: ./start
    ignore: [even-size]
  - name: events
    endpoints: [https://127.0.0.1:2379]
    user: root
    passwordFile: password
    kubeconfig: admin.conf
    context: prod
`;

test.for([
  ['clean', FULL],
  ['with CRLF and a BOM', `\uFEFF${FULL.replaceAll('\n', '\r\n')}`],
  ['with CR alone', FULL.replaceAll('\n', '\r')],
  ['as UTF-16', Buffer.from(`\uFEFF${FULL}`, 'utf16le')],
])('every key is read, %s', async ([, text]) => {
  const at = (name) => join(folder, name);
  expect(await read(text)).toEqual([
    {
      name: 'main',
      source: path,
      tls: { ca: at('ca.crt'), cert: '/pki/c.crt', key: at('../c.key') },
      endpoints: [],
      inventory: true,
      ignore: ['even-size'],
      hosts: [
        {
          name: '01',
          access: { kind: 'ssh', destination: 'admin@cp1', options: ['-F', at('ssh/config')] },
          declared: { config: '/etc/etcd.env' },
        },
        {
          name: 'no',
          access: { kind: 'exec', prefix: [at('reach'), '-p', '22', 'no'], sudo: false },
          declared: {},
        },
        {
          name: 'a b',
          access: { kind: 'exec', prefix: ['docker', 'exec', '-i', 'x-a b', 'c d'] },
          declared: {},
        },
        {
          name: '1e3',
          access: { kind: 'local' },
          declared: { config: at('etcd.env'), start: './start' },
        },
      ],
    },
    {
      name: 'events',
      source: path,
      endpoints: ['https://127.0.0.1:2379'],
      user: 'root',
      passwordFile: at('password'),
      kubeconfig: at('admin.conf'),
      context: 'prod',
      hosts: [],
      inventory: false,
      ignore: [],
    },
  ]);
});

test('hosts may share keys through an anchor', async () => {
  const [{ hosts }] = await read(
    cluster('hosts:\n  - &a {name: a, exec: "go {host}"}\n  - {<<: *a, name: b}'),
  );
  expect(hosts.map(({ access }) => access.prefix)).toEqual([
    ['go', 'a'],
    ['go', 'b'],
  ]);
});

test('all faults are told at once, each with its line', async () => {
  const text = `version: 1
clusters:
  - name: main
    endpoint: [a]
    hosts:
      - name: a
        ssh: -oProxyCommand=x
      - name: a
        local: true
        exec: go
      - name: c
        shh: c
    start: x
    ignore: [evensize]
`;
  await expect(read(text)).rejects.toThrow(`${path} has 8 problems:
  line 4: unknown key "endpoint"; did you mean endpoints?
  line 7: ssh must not begin with "-"
  line 8: a second host is named "a"
  line 9: a host has exec and local; keep one
  line 11: a host needs one of ssh, exec and "local: true"
  line 12: unknown key "shh"; did you mean ssh?
  line 13: unknown key "start"; it belongs under hosts, so check its indentation
  line 14: "evensize" is not a finding's code; did you mean even-size?`);
});

const bomb = Array.from(
  { length: 9 },
  (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(30)}]\n`,
);

test.for(
  [
    ['# nothing\n', 'is empty'],
    ['hello', 'the file must be a map'],
    ['a: [\n', 'not valid YAML'],
    ['clusters: [{}]', 'write "version: 1"'],
    ['# new\nversion: 2\nfleets: []', 'line 2: version 2 is newer'],
    ['version: 1\nclusters: []', 'line 2: clusters is empty'],
    [`${cluster('name: a')}---\nversion: 1`, 'line 5: a second document'],
    [cluster('name: main\n- context: a'), 'line 4: a second cluster is named "main"'],
    [cluster('name: a\n  name: b'), 'line 4: "name" is given twice'],
    [cluster('hosts: []'), 'hosts is empty'],
    [cluster('hosts:'), 'hosts is empty'],
    [cluster('hosts: [cp1]'), 'an item of hosts must be a map'],
    [cluster('endpoints: a'), 'endpoints must be a list'],
    [cluster('tls: {cert: c}'), 'cert and key go together'],
    [cluster('tls: {cacert: c}'), 'did you mean ca?'],
    [cluster('nmae: a'), 'did you mean name?'],
    [host('name: a, exec: [go, {host}]'), 'put "{host}" in quotes'],
    [cluster('passwordFile: p'), 'needs a user'],
    [cluster('user: root:hunter2'), 'use passwordFile'],
    [cluster('endpoints: [https://root:hunter2@a:1]'), 'no user or password'],
    [cluster('__proto__: {name: a}'), 'unknown key "__proto__"'],
    [host('ssh: a'), 'line 4: name is missing'],
    [host('name: -a, ssh: a'), 'must not begin'],
    [host('name: "a\\e[2J", ssh: a'), 'control character'],
    [host('name: a, ssh: a, config: etcd.env'), 'must be an absolute path'],
    [host('name: a, exec: "go | on"'), 'a pipe'],
    [host('name: a, exec: [""]'), 'names no program'],
    [host('name: a, local: false'), 'local must be true'],
    [host('name: a, local: true, sudo: true'), 'never uses sudo'],
    [`a0: &a0 x\n${bomb.join('')}`, 'expands to more'],
    ['#'.repeat(2 ** 20 + 1), 'larger than 1 MiB'],
    [Buffer.from('version: \xe9', 'latin1'), 'not UTF-8'],
  ].map(([text, cause]) => ({ text, cause })),
)('refuses with $cause', async ({ text, cause }) => {
  const error = await read(text).catch((it) => it);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toContain(path);
  expect(error.message).toContain(cause);
  expect(error.message).not.toContain('hunter2');
});

test('a wrong path is named', async () => {
  await expect(readQuorateYaml(join(folder, 'gone'))).rejects.toThrow('gone: no such file');
  await expect(readQuorateYaml(folder)).rejects.toThrow('it is a folder');
});

test('a damaged file is read or refused', async () => {
  const junk = fc.constantFrom('', ...Array.from('\'"{}[]:,-#&*?! \n'));
  await fc.assert(
    fc.asyncProperty(fc.nat(FULL.length), fc.nat(20), junk, async (at, length, text) => {
      const result = await read(FULL.slice(0, at) + text + FULL.slice(at + length)).catch(
        (it) => it,
      );
      expect(result).toBeInstanceOf(result instanceof Error ? InputError : Array);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('a command is split as a shell would', () => {
  expect(splitCommand(` a  'b c' "d\\"e" f\\ g '' '$x' {host}\n`)).toEqual([
    'a',
    'b c',
    'd"e',
    'f g',
    '',
    '$x',
    '{host}',
  ]);
  for (const text of ['', 'a $B', 'a `b`', 'a; b', 'a > b', 'a &', '~/a', 'a "b', "'' a"]) {
    expect(() => splitCommand(text), text).toThrow(InputError);
  }
});

test('the published JSON Schema is current', async () => {
  const schema = z.toJSONSchema(QuorateYaml, { io: 'input' });
  await expect(`${JSON.stringify(schema, null, 2)}\n`).toMatchFileSnapshot(
    '../../schema/quorate.schema.json',
  );
});
