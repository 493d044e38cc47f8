import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { editClusterConfiguration as edit } from './cluster-configuration.ts';

const FLAG = 'initial-cluster-state';
const document = (version, etcd) =>
  `apiVersion: kubeadm.k8s.io/${version}\n${etcd}kind: ClusterConfiguration\n`;
const LOCAL = 'etcd:\n  local:\n    dataDir: /var/lib/etcd # why\n';

test.for([
  ['v1beta3', LOCAL, `${LOCAL}    extraArgs:\n      ${FLAG}: existing\n`],
  ['v1beta4', LOCAL, `${LOCAL}    extraArgs:\n    - name: ${FLAG}\n      value: existing\n`],
  [
    'v1beta3',
    `${LOCAL}    extraArgs:\n      a: "1"\n`,
    `${LOCAL}    extraArgs:\n      a: "1"\n      ${FLAG}: "existing"\n`,
  ],
  [
    'v1beta4',
    `${LOCAL}    extraArgs:\n      - {name: a, value: b}\n`,
    `${LOCAL}    extraArgs:\n      - {name: a, value: b}\n      - name: ${FLAG}\n        value: existing\n`,
  ],
  [
    'v1beta4',
    `${LOCAL}    extraArgs: []\n`,
    `${LOCAL}    extraArgs: [{"name": "${FLAG}", "value": "existing"}]\n`,
  ],
  ['v1beta3', 'etcd:\n  local: {}\n', `etcd:\n  local: {"extraArgs": {"${FLAG}": "existing"}}\n`],
])('%s with %j gains the state, and loses it again', ([version, without, withState]) => {
  for (const save of [(it) => it, (it) => `\uFEFF${it.replaceAll('\n', '\r\n')}`]) {
    const [before, after] = [without, withState].map((it) => save(document(version, it)));
    expect([edit(before, 'existing'), edit(after, 'existing')]).toEqual([after, after]);
    expect([edit(after, null), edit(before, null)]).toEqual([before, before]);
  }
});

test('the right one of several documents gains an etcd section', () => {
  const before = `kind: InitConfiguration\n---\n${document('v1beta4', '')}---\nkind: Other\n`;
  const after = edit(before, 'existing');
  expect(parseAllDocuments(after).map((it) => it.toJS().etcd)).toEqual([
    undefined,
    { local: { extraArgs: [{ name: FLAG, value: 'existing' }] } },
    undefined,
  ]);
  expect(edit(after, null)).toBe(before);
});

test('the last repeat is changed, and all are removed', () => {
  const item = `    - name: ${FLAG}\n      value: new\n`;
  const before = document('v1beta4', `${LOCAL}    extraArgs:\n${item}${item}`);
  expect(edit(before, 'existing')).toBe(before.replace('new\nkind', 'existing\nkind'));
  expect(edit(before, null)).toBe(document('v1beta4', LOCAL));
});

test.for([
  [document('v1beta4', 'etcd:\n  external: {endpoints: []}\n'), 'external etcd'],
  [document('v1beta4', `${LOCAL}    extraArgs: {a: b}\n`), 'must be a list'],
  [document('v2', LOCAL), 'known version'],
  ['kind: [', 'not valid YAML'],
])('%j is refused', ([text, cause]) => {
  expect(() => edit(text, 'existing')).toThrow(cause);
});
