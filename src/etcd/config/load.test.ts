import { describe, expect, test } from 'vitest';
import { InputError } from '../../core/model/input-error.ts';
import { HostError } from '../../host/host.ts';
import { loadConfig } from './load.ts';
import { containerCommand } from './formats/pod.ts';
import { settingsOfProcess } from './process.ts';
import {
  DEBIAN,
  debianUnit,
  inMemory,
  load,
  pod,
  sample,
  SAVINGS,
  SHAPES,
} from './testdata/memory.ts';

const unit = (lines) => `[Service]\n${lines}\n`;
const flags = (words) => unit(`ExecStart=/bin/etcd ${words}`);
const script = (text) => pod(`command: [sh, -c, ${JSON.stringify(text)}]\n`);

test.for(Object.keys(SHAPES))('%s reads the same however it is saved', async (shape) => {
  for (const [saving, save] of Object.entries(SAVINGS)) {
    const { settings, unresolved, problems } = await load(save(SHAPES[shape]));
    expect({ saving, settings, unresolved, problems }).toEqual({
      saving,
      settings: { name: 'a', 'data-dir': '/d' },
      unresolved: [],
      problems: [],
    });
  }
});

test.for([
  ['unit, Debian', '/etc/default/etcd'],
  ['unit, DAEMON_ARGS', '/etc/default/etcd'],
  ['unit, config file', '/srv/c.yml'],
  ['unit, vendor flags', undefined],
])('in %s, the settings are traced to %s', async ([shape, path]) => {
  const { origins } = await load(SHAPES[shape]);
  expect(origins).toEqual(path ? { name: path, 'data-dir': path } : {});
});

test("a setting that only the unit has is not traced to the unit's other file", async () => {
  const { origins } = await load({ [DEBIAN]: debianUnit, '/etc/default/etcd': 'ETCD_NAME=a\n' });
  expect(origins).toEqual({ name: '/etc/default/etcd' });
});

test.for([
  ['an empty file', '', {}],
  ['only comments', '## etcd\n# ETCD_NAME=a\n', {}],
  ['JSON that ends in a CR', '{"name": "a"}\r', { name: 'a' }],
  ['an empty variable', 'ETCD_NAME=a\nETCD_NAME=\n', {}],
  ['a boolean as Go spells it', 'ETCD_FORCE_NEW_CLUSTER=1', { 'force-new-cluster': 'true' }],
  [
    'a bare boolean',
    flags('--force-new-cluster --name a'),
    { 'force-new-cluster': 'true', name: 'a' },
  ],
  ['a repeat', flags('--name a -name=b'), { name: 'b' }],
  ['a value that looks like a flag', flags('--name --data-dir'), { name: '--data-dir' }],
  ["Debian's extra flags", 'DAEMON_ARGS="--name \'a b\'"', { name: 'a b' }],
  ['a value with a space', 'ETCD_NAME=a b', { name: 'a b' }],
  [
    'a comment that only sh survives',
    'ETCD_NAME=a # x\nETCD_INITIAL_CLUSTER_STATE=new # y',
    { name: 'a', 'initial-cluster-state': 'new' },
  ],
  [
    'YAML 1.1',
    'force-new-cluster: yes\nsnapshot-count: 010\nname: 1:20',
    { 'force-new-cluster': 'true', 'snapshot-count': '8', name: '1:20' },
  ],
  [
    'YAML keys in any case, repeated or empty',
    'Name: a\ndata-dir: /a\ndata-dir: /b\nwal-dir:',
    { name: 'a', 'data-dir': '/b' },
  ],
  [
    'TLS sections',
    'cert-file: /no\nclient-transport-security: {cert-file: /c}\npeer-transport-security: {auto-tls: on}',
    { 'cert-file': '/c', 'peer-auto-tls': 'true' },
  ],
  [
    'a YAML list',
    'log-outputs: [stderr, /l]\ndata-dir: $HOME',
    { 'log-outputs': 'stderr,/l', 'data-dir': '$HOME' },
  ],
  ['escapes in a unit', flags('--name "a\\x41\\s%%$$$b"'), { name: 'aA %$$b' }],
  ['an unset variable for extra flags', flags('--name a $MORE'), { name: 'a' }],
  [
    'a reset',
    unit(
      'Environment=ETCD_NAME=a\nEnvironment=\nExecStart=etcd --name b\nExecStart=\nExecStart=etcd',
    ),
    {},
  ],
  [
    'UnsetEnvironment',
    unit('UnsetEnvironment=ETCD_NAME\nEnvironment=ETCD_NAME=a\nExecStart=etcd'),
    {},
  ],
  [
    'wrappers',
    unit('ExecStart=/bin/ionice -c2 env ETCD_NAME=a /bin/etcd --data-dir d'),
    { name: 'a', 'data-dir': 'd' },
  ],
  ['$$ in a pod', pod('args: [--name=$$(A)]\n'), { name: '$(A)' }],
  [
    'a variable that sh does not export',
    script('ETCD_NAME=a; ETCD_DATA_DIR=d etcd'),
    { 'data-dir': 'd' },
  ],
  ['"$@"', pod('command: [sh, -c, \'exec etcd "$@"\', sh, --name=a]\n'), { name: 'a' }],
  [
    'a here-document',
    script('cat <<E\netcd --name no\nE\netcd --version\netcd --name a'),
    { name: 'a' },
  ],
  [
    'secrets',
    flags('--discovery-password p --discovery-user u:p --discovery-proxy http://u:p@w@h:1'),
    {
      'discovery-password': 'REDACTED',
      'discovery-user': 'u:REDACTED',
      'discovery-proxy': 'http://REDACTED@h:1',
    },
  ],
])('reads %s', async ([, text, settings]) => {
  const config = await load(text);
  expect([config.settings, config.unresolved, config.problems]).toEqual([settings, [], []]);
});

test.for([
  ['a comment that systemd would keep', 'ETCD_NAME=a # why'],
  ['a variable that only sh would expand', 'N=a\nETCD_NAME=${N}'],
  ['a command', 'export ETCD_NAME=$(hostname -s)'],
  ['a branch', 'export ETCD_NAME=a\nif [ -e /x ]; then\n export ETCD_NAME=b\nfi'],
  ['a test', '[ -e /x ] && export ETCD_NAME=b\nexport ETCD_DATA_DIR=/d'],
  ['a line that old systemd takes for a comment', '# why \\\nETCD_NAME=a'],
  [
    'a CRLF continuation under systemd',
    { '/u': unit('EnvironmentFile=/e\nExecStart=etcd'), '/e': 'ETCD_NAME="a\\\r\nb"' },
  ],
  ['%H with no host', flags('--name %H')],
  ['an unset variable', flags('--name=${N}')],
  ['an unset variable as the value', flags('--name $N')],
  ['valueFrom', pod('args: [--name=$(ME)]\nenv: [{name: ME, valueFrom: {fieldRef: {}}}]\n')],
  ["the image's variable", script('etcd --name $HOSTNAME')],
  ['bytes that are not UTF-8', Buffer.from('ETCD_NAME=caf\xe9', 'latin1')],
])('does not guess at %s', async ([, text]) => {
  const { settings, unresolved } = await load(text);
  expect([settings.name, unresolved]).toEqual([undefined, ['name']]);
});

test('a word that may be any flag unsettles those before it, and those not given', async () => {
  const { settings, unresolved } = await load(script('etcd --name a $(cat /more) --data-dir /d'));
  expect(settings).toEqual({ 'data-dir': '/d' });
  expect(unresolved).toEqual(expect.arrayContaining(['name', 'initial-cluster-state']));
});

test.for([
  [
    unit('Environment=ETCD_NAME=\nExecStart=etcd --name a'),
    'line 3: --name and ETCD_NAME are both given',
  ],
  [flags('--force-new-cluster false'), 'only after ='],
  [flags('--name'), '--name has no value'],
  [flags('--name a \\ \n'), 'neither a flag'],
  [unit('ExecStart=etcd\nExecStart=etcd'), 'line 3: systemd refuses a second'],
  [unit('EnvironmentFile=/gone\nExecStart=etcd'), '/gone does not exist'],
  [flags('--config-file /gone'), '/gone does not exist'],
  [pod('args:\n- --name a\n'), 'join them with ='],
  [pod('args: [--snapshot-count, 5]\n'), 'the kubelet needs quotes'],
  ['name: y', 'line 1: name must be in quotes'],
  [
    'name: a\nlisten-peer-urls: [http://localhost:1]',
    'line 2: listen-peer-urls must be one string',
  ],
  ['force-new-cluster: "true"', 'without quotes'],
  ['ETCD_INITIAL_CLUSTER_STATE=Existing', 'must be new or existing'],
  ['ETCD_INITIAL_CLUSTER=a=http://a:1\nETCD_DISCOVERY_SRV=b', 'exclude each other'],
  ['ETCD_LISTEN_CLIENT_URLS=http://localhost:1', 'needs advertise-client-urls'],
  ['ETCD_LISTEN_PEER_URLS=http://cp1:1', 'must name IP addresses'],
  ['ETCD_HEARTBEAT_INTERVAL=500', '5 times'],
])('%j would not start', async ([text, problem]) => {
  expect((await load(text)).problems).toEqual([expect.stringContaining(problem)]);
});

test.for([
  ['ETCD_NAME=a\nETCD_DATA_DIR="/d\n', 'line 2: the " is never closed'],
  ['ETCD_NAME=a\noops\n', 'line 2: this is not NAME=VALUE'],
  ['name: a\n\tdata-dir: /d\n', 'not valid YAML'],
  [flags('--name a\n  --data-dir /d'), 'line 3: systemd skips this flag'],
  [pod('command: etcd --name a\n'), 'line 6: command must be a list'],
  [script('if a; then etcd --name a; else etcd --name b; fi'), 'in two ways'],
  ['# why\rname: a\r', 'line 1: a line ends in CR alone'],
  ['name:\u00A0a\ndata-dir: /d', 'line 1: not valid YAML (a no-break space)'],
  [{ '/etc/conf.yaml': '' }, 'it is empty'],
  ['Dear reader,\n', 'not an etcd configuration'],
  ['NAME=Debian\n', 'no ETCD_ variable'],
  ['#!/bin/sh\necho hello\n', 'does not start etcd'],
  ['{"name": "a", "version": "1"}', "none of etcd's keys"],
  ['apiVersion: v1\nkind: Service', 'describes a Service'],
  [pod('command: [kube-apiserver]\n'), 'runs etcd'],
  [unit('ExecStart=/sbin/sshd'), 'does not run etcd'],
  [unit('ExecStart=/bin/docker run --name etcd image'), 'it runs docker'],
  [flags('grpc-proxy start'), 'not a member'],
  [Buffer.from('\uFEFFETCD_NAME=a', 'utf16le'), 'UTF-16'],
  [Buffer.from([0, 1, 2]), 'not text'],
])('%j is refused', async ([text, cause]) => {
  const error = await load(text).catch((it) => it);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toContain('/etc/conf');
  expect(error.message).toContain(cause);
});

test("a missing file is undefined, and a host's fault passes through", async () => {
  expect(await loadConfig(inMemory({}), '/gone')).toBeUndefined();
  const denied = new HostError('denied', 'no');
  const files = { ...inMemory({}), read: () => Promise.reject(denied) };
  await expect(loadConfig(files, '/etc/conf')).rejects.toBe(denied);
});

test("variables that are not etcd's stay out of the settings", async () => {
  const { settings, environment } = await load(
    'ETCDCTL_CERT=/c\nETCD_ROOT_PASSWORD=p\nETCD_NAME=a',
  );
  expect(settings).toEqual({ name: 'a' });
  expect(environment).toEqual({ ETCDCTL_CERT: '/c', ETCD_ROOT_PASSWORD: 'p' });
});

describe('a unit', () => {
  const variable = (name, value) => unit(`Environment=ETCD_${name}=${value}`);

  test("takes its host's name, and its env file over Environment=", async () => {
    const texts = {
      [DEBIAN]: debianUnit,
      '/etc/default/etcd': 'ETCD_DATA_DIR=d\nexport ETCD_NAME=no\n',
    };
    const config = await load(texts, { hostname: 'cp1' });
    expect(config).toMatchObject({
      syntax: 'unit',
      program: '/usr/bin/etcd',
      files: Object.keys(texts),
    });
    expect(config.settings).toEqual({ name: 'cp1', 'data-dir': 'd' });
    expect(config.notes).toEqual([expect.stringContaining('line 2: systemd skips')]);
    expect(config.hostPath('d')).toBe('/d');
  });

  test("has its drop-ins applied by systemd's precedence", async () => {
    const texts = {
      [DEBIAN]: flags('--max-wals 1'),
      '/etc/systemd/system/etcd.service': flags('--max-wals 2'),
      '/run/systemd/system/etcd.service': null,
      [`${DEBIAN}.d/20.conf`]: variable('NAME', 'later'),
      [`${DEBIAN}.d/30.conf`]: variable('WAL_DIR', 'shadowed'),
      [`${DEBIAN}.d/40.conf`]: variable('CORS', 'masked'),
      '/etc/systemd/system/etcd.service.d/10.conf': variable('NAME', 'earlier'),
      '/run/systemd/system/etcd.service.d/30.conf': variable('DATA_DIR', '/d'),
      '/etc/systemd/system/etcd.service.d/40.conf': null,
      '/etc/systemd/system/etcd.service.d/50.conf.bak': variable('NAME', 'backup'),
    };
    for (const path of [DEBIAN, `${DEBIAN}.d/20.conf`]) {
      const { settings } = await loadConfig(inMemory(texts), path);
      expect(settings).toEqual({ 'max-wals': '2', name: 'later', 'data-dir': '/d' });
    }
  });

  test('is read for an instance of a template', async () => {
    const texts = { '/x/etcd@.service': flags('--name %i --data-dir %S/%N') };
    expect((await load(texts)).unresolved).toEqual(['data-dir', 'name']);
    const { settings } = await load(texts, { unitName: 'etcd@a.service' });
    expect(settings).toEqual({ name: 'a', 'data-dir': '/var/lib/etcd@a' });
  });
});

describe('a pod', () => {
  test('from kubeadm, patched, takes the last list', async () => {
    const config = await load(sample('kubeadm-patched.yaml'));
    expect(config).toMatchObject({
      syntax: 'manifest',
      program: 'etcd',
      image: 'registry.k8s.io/etcd:3.5.30-0',
      problems: [],
      notes: [],
    });
    expect(config.settings['initial-cluster'].split(',')).toHaveLength(3);
    expect(Object.keys(config.settings)).toHaveLength(20);
  });

  test('is followed through its volumes', async () => {
    const mounts =
      'volumeMounts:\n- {name: a, mountPath: /c}\n- {name: a, mountPath: /c/s/, subPath: sub}\n- {name: b, mountPath: /e}\n';
    const volumes =
      '  volumes:\n  - {name: a, hostPath: {path: /host}}\n  - {name: b, emptyDir: {}}\n';
    const config = await load({
      '/m.yaml': pod(`args: [--config-file=/c/etcd.yml, --name=no]\n${mounts}`, volumes),
      '/host/etcd.yml': 'name: a',
    });
    expect([config.settings, config.configFile]).toEqual([{ name: 'a' }, '/host/etcd.yml']);
    const paths = ['/c/x', '/c/s/x', '/cc', '/c/../x', '/e/x', 'x'].map((it) =>
      config.hostPath(it),
    );
    expect(paths).toEqual(['/host/x', '/host/sub/x', undefined, undefined, undefined, undefined]);
  });

  test('of any kind gives its name and flags', () => {
    const text =
      'kind: Pod\nmetadata: {name: api}\nspec:\n  containers:\n  - command: [kube-apiserver, --etcd-servers, "a,b", --v=2]\n';
    expect(containerCommand(text)).toEqual({
      name: 'api',
      namespace: 'default',
      program: 'kube-apiserver',
      flags: { 'etcd-servers': 'a,b', v: '2' },
    });
    expect(containerCommand(sample('kubeadm-init.yaml'))).toMatchObject({
      name: 'etcd',
      namespace: 'kube-system',
    });
    expect(['', 'a: [', 'kind: Service'].map(containerCommand)).toEqual([
      undefined,
      undefined,
      undefined,
    ]);
  });
});

test("a process's settings follow the same rules", () => {
  expect(
    settingsOfProcess(['etcd', '--name', 'a'], ['ETCD_DATA_DIR=/d', 'ETCD_WAL_DIR=', 'A=b']),
  ).toEqual({ settings: { name: 'a', 'data-dir': '/d' }, isMember: true });
  expect(settingsOfProcess(['etcd', '--name=a'], { ETCD_CONFIG_FILE: '/c' })).toEqual({
    settings: {},
    configFile: '/c',
    isMember: true,
  });
  for (const word of ['gateway', 'grpc-proxy', '--version'])
    expect(settingsOfProcess(['etcd', word], []).isMember).toBe(false);
});

test('a liveness probe says for how long etcd may be silent', async () => {
  const silence = async (text: string) => (await load(text)).runsAs.livenessMs;
  expect(await silence(sample('kubeadm-init.yaml'))).toBe(85_000);
  expect(await silence(pod('command: [etcd]\nlivenessProbe: {tcpSocket: {port: 2379}}\n'))).toBe(
    21_000,
  );
  expect(await silence(pod('command: [etcd]\n'))).toBeUndefined();
});
