import { readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { HostError } from '../../../host/host.ts';
import { loadConfig } from '../load.ts';

export const sample = (name) => readFileSync(`${import.meta.dirname}/${name}`, 'utf8');

/** Files by path. `null` is a link to /dev/null. */
export function inMemory(texts) {
  const bytesOf = (path) => (path in texts ? Buffer.from(texts[path] ?? '') : undefined);
  return {
    async list(folder) {
      const paths = Object.keys(texts).filter((path) => posix.dirname(path) === folder);
      if (paths.length === 0) return undefined;
      return paths.map((path) => ({
        name: posix.basename(path),
        kind: texts[path] === null ? 'other' : 'file',
        sizeBytes: bytesOf(path).length,
      }));
    },
    async read(path, maxBytes) {
      if (bytesOf(path)?.length > maxBytes) throw new HostError('failed', 'too large');
      return bytesOf(path);
    },
    readRange: async (path, offset, length) => bytesOf(path)?.subarray(offset, offset + length),
  };
}

/** A lone text is the file /etc/conf. */
export const asFiles = (given) =>
  typeof given === 'string' || Buffer.isBuffer(given) ? { '/etc/conf': given } : given;

/** Loads the first file. */
export function load(given, options = {}) {
  const texts = asFiles(given);
  return loadConfig(inMemory(texts), Object.keys(texts)[0], options);
}

/** All the files after the changes, without any that an edit has emptied and that was new. */
export async function edited(given, changes, options = {}) {
  const texts = { ...asFiles(given) };
  for (const { path, before, after } of (await load(given, options)).edit(changes)) {
    if (before !== (texts[path] ?? '')) throw new Error(`wrong "before" for ${path}`);
    if (after === '' && path.endsWith('zz-quorate.conf')) delete texts[path];
    else texts[path] = after;
  }
  return typeof given === 'string' ? texts['/etc/conf'] : texts;
}

export const pod = (container, rest = '') =>
  `apiVersion: v1\nkind: Pod\nspec:\n  containers:\n  - name: etcd\n${container.replaceAll(/^(?=.)/gm, '    ')}${rest}`;

export const DEBIAN = '/usr/lib/systemd/system/etcd.service';
export const DROP_IN = '/etc/systemd/system/etcd.service.d/zz-quorate.conf';

export const debianUnit = `[Unit]
Description=etcd

[Service]
Environment=DAEMON_ARGS=
Environment=ETCD_NAME=%H
Environment=ETCD_DATA_DIR=/var/lib/etcd/default
EnvironmentFile=-/etc/default/%p
#ExecStart=/bin/false
ExecStart=/usr/bin/etcd $DAEMON_ARGS

[Install]
WantedBy=multi-user.target
`;

/** Each sets name=a and data-dir=/d, and nothing else. */
export const SHAPES = {
  'env, bare': 'ETCD_NAME=a\n# why\nETCD_DATA_DIR=/d\nETCDCTL_CERT=/c\n',
  'env, quoted': '#[Member]\nETCD_NAME="a"\n\n  ETCD_DATA_DIR=\'/d\'\n',
  'env, spaced': '; note\nETCD_NAME = a  \nETCD_DATA_DIR =\t/d\n',
  'env, continued': 'ETCD_NAME=x\nETCD_NAME=a\nETCD_DATA_DIR="/\\\nd"\n',
  'env, exported': 'R=/\nexport ETCD_NAME=a # why\nexport ETCD_DATA_DIR="${R}d"\n',
  script: '#!/bin/sh\nset -eu\nN=a\nexec /opt/etcd \\\n  --name "$N" \\\n  --data-dir /d >>/log 2>&1\n',
  yaml: "# top\nname: 'a' # why\n\ndata-dir: /d\n# end\n",
  'yaml, merged': 'x: &x {name: a, data-dir: /no}\n<<: *x\ndata-dir: >-\n  /d\n',
  json: '{\n\t"name": "a",\n\t"data-dir": "/d"\n}\n',
  'json, one line': '{"name":"a","data-dir":"/d"}\n',
  pod: pod('command:\n- etcd\n- --name=a # why\n- --data-dir=/d\nimage: i\n'),
  'pod, split': pod('command: [etcd]\nargs:\n  - --name\n  - "a"\n  - -data-dir\n  - /d\n'),
  'pod, flow': pod('args: ["--name", "a", --data-dir=/d]\n'),
  'pod, env': pod('command: [etcd]\nenv:\n- name: ETCD_NAME\n  value: a\n- name: ETCD_DATA_DIR\n  value: /d\n'),
  'pod, $(VAR)': pod('env:\n- {name: N, value: a}\ncommand:\n- etcd\n- --name=$(N)\n- --data-dir=/d\n'.replaceAll(/\bN\b/g, 'ME')),
  'pod, literal script': pod('command:\n- sh\n- -ec\n- |\n  echo etcd\n  exec etcd \\\n    --name=a \\\n    --data-dir="/d"\nimage: i\n'),
  'pod, folded script': pod('command: [/bin/bash, -c]\nargs:\n- >-\n  etcd --name a\n  --data-dir /d\n'),
  'pod, quoted script': pod('command: ["sh", "-c", "cd / && etcd --name=\\"a\\" --data-dir \'/d\' 2>&1 | tee /log"]\n'),
  'pod, JSON': `${JSON.stringify({ kind: 'Pod', spec: { containers: [{ command: ['etcd', '--name=a', '--data-dir=/d'] }] } }, null, 2)}\n`,
  'unit, flags': '[Service]\nExecStart=-/usr/bin/etcd \\\n  --name a \\\n# why\n  --data-dir=/d\nRestart=always\n',
  'unit, Environment': '[Service]\nEnvironment="ETCD_NAME=a" X=1\nEnvironment=ETCD_DATA_DIR=/d\nExecStart=etcd\n',
  'unit, ${VAR}': '[Service]\nEnvironment=N=a D=d\nExecStart=@/bin/etcd zero --name ${N} --data-dir=/${D}\n',
  'unit, Debian': { [DEBIAN]: debianUnit, '/etc/default/etcd': 'ETCD_NAME=a\nETCD_DATA_DIR=/d\n' },
  'unit, DAEMON_ARGS': {
    [DEBIAN]: '[Service]\nEnvironmentFile=/etc/default/etcd\nExecStart=/usr/bin/etcd $DAEMON_ARGS\n',
    '/etc/default/etcd': 'DAEMON_ARGS="--name a --data-dir=/d"\n',
  },
  'unit, vendor flags': { [DEBIAN]: '[Service]\nExecStart=/usr/bin/etcd --name=a --data-dir=/d\n' },
  'unit, bash -c': {
    '/etc/systemd/system/etcd.service':
      '[Service]\nEnvironmentFile=-/etc/etcd/etcd.conf\nExecStart=/bin/bash -c "GOMAXPROCS=$(nproc) /usr/bin/etcd --name=\\"${NODE}\\" --data-dir=$DIR"\n',
    '/etc/etcd/etcd.conf': 'NODE="a"\nDIR="/d"\n',
  },
  'unit, config file': {
    '/srv/etcd.service': '[Service]\nWorkingDirectory=/srv\nExecStart=etcd --config-file c.yml --name no\n',
    '/srv/c.yml': 'name: a\ndata-dir: /d\n',
  },
};

const each = (change) => (given) =>
  Object.fromEntries(Object.entries(asFiles(given)).map(([path, text], at) => [path, change(text, at)]));

export const SAVINGS = {
  clean: each((text) => text),
  crlf: each((text) => text.replaceAll('\n', '\r\n')),
  bom: each((text, at) => (at === 0 ? `\uFEFF${text}` : text)),
  'no final newline': each((text) => text.trimEnd()),
};
