import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { InputError } from '../../core/model/input-error.ts';
import {
  DEBIAN,
  debianUnit,
  DROP_IN,
  edited,
  load,
  pod,
  sample,
  SAVINGS,
  SHAPES,
} from './testdata/memory.ts';

const LIST = 'a=https://[fd00::1]:2380,b=https://b:2380';
const HARDEN = { 'initial-cluster': LIST, 'initial-cluster-state': 'existing' };
const STATE = { 'initial-cluster-state': 'existing' };
const HEADER = '# Written by quorate.\n[Service]\n';
const nulls = (changes) => Object.fromEntries(Object.keys(changes).map((flag) => [flag, null]));

describe.for(Object.keys(SHAPES))('%s', (shape) => {
  const saved = Object.values(SAVINGS).map((save) => save(SHAPES[shape]));

  test('adding and then removing gives the original bytes', async () => {
    const changes = {
      ...HARDEN,
      'force-new-cluster': 'true',
      'peer-cert-file': '/p',
      'max-wals': '7',
    };
    for (const before of saved) {
      const after = await edited(before, changes);
      const config = await load(after);
      expect([config.settings, config.problems]).toEqual([
        { name: 'a', 'data-dir': '/d', ...changes },
        [],
      ]);
      expect(config.edit(changes)).toEqual([]);
      for (const [path, text] of Object.entries(before)) {
        if (text.includes('\r')) expect(after[path]).not.toMatch(/[^\r]\n/);
      }
      expect(await edited(after, nulls(changes))).toEqual(before);
    }
  });

  test('a change touches the value alone, and a removal no other setting', async () => {
    for (const before of saved) {
      const after = await edited(before, { name: 'QQ' });
      expect((await load(after)).settings).toEqual({ name: 'QQ', 'data-dir': '/d' });
      for (const [path, text] of Object.entries(before))
        expect(after[path].replace('QQ', 'a')).toBe(text);
      expect((await load(await edited(before, { name: null }))).settings).toEqual({
        'data-dir': '/d',
      });
    }
  });

  test('any printable value stays text', async () => {
    const pieces = fc.constantFrom(
      ...Array.from('\'"\\$`%#;:&|<>(){}[]*!~, =-aé😀'),
      '$(A)',
      '${A}',
      '%H',
      ': ',
      ' #',
      'no',
      '1',
    );
    const values = fc.array(pieces, { minLength: 1, maxLength: 6 }).map((it) => it.join(''));
    await fc.assert(
      fc.asyncProperty(values, fc.constantFrom(...saved), async (value, before) => {
        const changes = { name: value, 'initial-cluster-token': value };
        const config = await load(await edited(before, changes));
        expect([config.settings, config.problems]).toEqual([{ 'data-dir': '/d', ...changes }, []]);
      }),
      { seed: 1, numRuns: 25 },
    );
  });
});

test.for([
  ['ETCD_NAME="a"\n# end\n', 'ETCD_NAME="a"\nETCD_INITIAL_CLUSTER_STATE="existing"\n# end\n'],
  [' export ETCD_NAME=a', ' export ETCD_NAME=a\n export ETCD_INITIAL_CLUSTER_STATE=existing'],
  ['# empty\n', '# empty\nETCD_INITIAL_CLUSTER_STATE=existing\n'],
  ["name: 'a' # why\n", "name: 'a' # why\ninitial-cluster-state: 'existing'\n"],
  ['initial-cluster-state:   # why\n', 'initial-cluster-state: existing   # why\n'],
  ['{\n  "name": "a"\n}', '{\n  "name": "a",\n  "initial-cluster-state": "existing"\n}'],
  [pod('args: [--name, a]\n'), pod('args: [--name, a, --initial-cluster-state, existing]\n')],
  [
    pod('command: [etcd]\nenv:\n- name: ETCD_NAME\n  value: a\n'),
    pod(
      'command: [etcd]\nenv:\n- name: ETCD_NAME\n  value: a\n- name: ETCD_INITIAL_CLUSTER_STATE\n  value: existing\n',
    ),
  ],
  [
    '[Service]\nExecStart=etcd \\\n\t--name a\n',
    '[Service]\nExecStart=etcd \\\n\t--name a \\\n\t--initial-cluster-state existing\n',
  ],
  [
    '[Service]\nEnvironment=ETCD_INITIAL_CLUSTER_STATE=\nExecStart=etcd --name a --wal-dir w\n',
    '[Service]\nEnvironment=ETCD_INITIAL_CLUSTER_STATE=\nEnvironment=ETCD_INITIAL_CLUSTER_STATE=existing\nExecStart=etcd --name a --wal-dir w\n',
  ],
])('adds to %j in the manner of its neighbours', async ([before, after]) => {
  expect(await edited(before, STATE)).toBe(after);
});

test("hardening kubeadm's manifest changes one line and adds one", async () => {
  const before = sample('kubeadm-init.yaml');
  expect(await edited(before, HARDEN)).toBe(
    before
      .replace(/(--initial-cluster=).*/, `$1${LIST}`)
      .replace(/ {4}image:/, '    - --initial-cluster-state=existing\n$&'),
  );
});

test('the repeat that wins is changed, and a removal takes all', async () => {
  const before = sample('kubeadm-patched.yaml');
  expect(await edited(before, HARDEN)).toBe(before.replace(/cp1=.*/, LIST));
  expect(await edited(before, { 'initial-cluster': null })).toBe(
    before.replaceAll(/.*--initial-cluster=.*\n/g, ''),
  );
});

test('a removal keeps the comments between flags', async () => {
  expect(await edited(SHAPES['unit, flags'], { 'data-dir': null })).toContain('# why');
  expect(await edited('{"name": "a", # why\n "data-dir": "/d"\n}', { 'data-dir': null })).toContain(
    '# why',
  );
});

test('a line that systemd and sh read differently is overridden', async () => {
  expect(await edited('ETCD_NAME=a # why\n', { name: 'b' })).toBe(
    'ETCD_NAME=a # why\nETCD_NAME=b\n',
  );
});

test('the present value, however spelled, is no edit', async () => {
  const config = await load('ETCD_FORCE_NEW_CLUSTER=1\nETCD_DISCOVERY_PROXY=http://u:p@h:1\n');
  expect(config.edit({ ...config.settings, name: null })).toEqual([]);
});

describe("a vendor's unit is left alone", () => {
  const options = { hostname: 'cp1' };

  test('for its env file', async () => {
    const before = { [DEBIAN]: debianUnit, '/etc/default/etcd': '## none\n' };
    expect(await edited(before, { name: 'b', 'data-dir': null }, options)).toEqual({
      ...before,
      '/etc/default/etcd': '## none\nETCD_NAME=b\nETCD_DATA_DIR=\n',
    });
  });

  test('or for a new drop-in', async () => {
    expect((await load({ [DEBIAN]: debianUnit }, options)).edit(STATE)).toEqual([
      {
        path: DROP_IN,
        before: '',
        after: `${HEADER}Environment="ETCD_INITIAL_CLUSTER_STATE=existing"\n`,
      },
    ]);
  });

  test('which repeats its command where a flag must change', async () => {
    const before = { [DEBIAN]: '[Service]\nExecStart=/bin/etcd --force-new-cluster --name a\n' };
    expect(await edited(before, { 'force-new-cluster': null, name: 'b' })).toEqual({
      ...before,
      [DROP_IN]: `${HEADER}ExecStart=\nExecStart=/bin/etcd --name b\n`,
    });
  });
});

test('a variable that two flags share is not changed for one of them', async () => {
  const before = '[Service]\nEnvironment=N=a\nExecStart=etcd --name=${N} --data-dir=/${N}\n';
  expect(await edited(before, { name: 'b' })).toBe(before.replace('--name=${N}', '--name=b'));
});

test.for([
  ['ETCD_NAME=a', { name: 'a\nETCD_FORCE_NEW_CLUSTER=true' }, 'control character'],
  ['ETCD_NAME=a', { 'name=x': 'b' }, "not one of etcd's settings"],
  ['ETCD_NAME=a', { 'initial-cluster-state': 'old' }, 'new or existing'],
  ['ETCD_NAME=a', { 'initial-cluster': 'a=http://REDACTED@a:1' }, 'secret'],
  ['ETCD_DISCOVERY_SRV=x', HARDEN, 'exclude each other'],
  ['ETCD_CONFIG_FILE=/gone', STATE, '/gone does not exist'],
  [Buffer.from('# caf\xe9\nETCD_NAME=a', 'latin1'), STATE, 'not UTF-8'],
])('%j is not given %j', async ([text, changes, cause]) => {
  const config = await load(text);
  expect(() => config.edit(changes)).toThrow(InputError);
  expect(() => config.edit(changes)).toThrow(cause);
});
