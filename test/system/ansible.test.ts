// Against the real ansible-inventory, ansible and ansible-vault. No host is contacted.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { readInventory } from '../../src/inventory/read-inventory.ts';

function folderWith(files) {
  const folder = mkdtempSync(join(tmpdir(), 'quorate ansible-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, text] of Object.entries<string>(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text, { mode: text.startsWith('#!') ? 0o700 : 0o600 });
  }
  return (name = '') => join(folder, name);
}

const logins = async (...paths) =>
  (await readInventory(paths)).machines.map(({ way }) => way.kind === 'ssh' && way.login);

const INI = '[kube_control_plane]\nnode[1:2]\n[etcd:children]\nkube_control_plane\n';

test('ranges, children and group_vars give what the saved listing gives', async () => {
  const path = folderWith({
    'hosts.ini': `${INI}[bastion]\nbastion ansible_host=jump.invalid\n`,
    'group_vars/all/ssh.yml': 'ansible_user: ops\nkube_version: "{{ not_needed }}"',
    'host_vars/node2.yml': 'ansible_port: 2222',
  });
  const found = await logins(path('hosts.ini'));
  const bastion = { host: 'jump.invalid', user: 'ops' };
  expect(found).toMatchObject([
    { host: 'node1', user: 'ops', port: undefined, bastion },
    { host: 'node2', user: 'ops', port: '2222', bastion },
  ]);
  writeFileSync(
    path('saved'),
    execFileSync('ansible-inventory', ['-i', path('hosts.ini'), '--list'], { stdio: 'pipe' }),
  );
  expect(await logins(path('saved'))).toEqual(found);
});

test('Ansible fills in templates and secrets of the vault', async () => {
  const path = folderWith({ 'hosts.ini': INI, password: 'sesame', 'group_vars/etcd.yml': '' });
  vi.stubEnv('ANSIBLE_VAULT_PASSWORD_FILE', path('password'));
  onTestFinished(() => void vi.unstubAllEnvs());
  const secret = execFileSync('ansible-vault', ['encrypt_string', 'ops', '-n', 'ansible_user'], {
    stdio: 'pipe',
  });
  const templates =
    'domain: invalid\nansible_host: "{{ inventory_hostname }}.{{ domain }}"\nansible_port: "{{ 2200 + 22 }}"';
  writeFileSync(path('group_vars/etcd.yml'), `${templates}\n${secret.toString()}`);
  expect(await logins(path('hosts.ini'))).toMatchObject(
    [1, 2].map((n) => ({ host: `node${n}.invalid`, user: 'ops', port: '2222' })),
  );
});

test('a template that Ansible cannot fill in is an error', async () => {
  const path = folderWith({
    'hosts.ini': INI,
    'host_vars/node2.yml': 'ansible_host: "{{ nowhere }}"',
  });
  await expect(logins(path('hosts.ini'))).rejects.toThrow(
    /"node2": ansible_host cannot be resolved/,
  );
});

test('a script and a YAML file are merged as Ansible merges them', async () => {
  const path = folderWith({
    script: `#!/bin/sh\necho '{"etcd": {"hosts": ["a"]}, "_meta": {"hostvars": {}}}'`,
    'hosts.yaml': 'etcd:\n  hosts:\n    b:\n  vars: {ansible_user: ops}',
  });
  expect(await logins(path('script'), path('hosts.yaml'))).toMatchObject(
    ['a', 'b'].map((host) => ({ host, user: 'ops' })),
  );
});

test('one broken file in a folder fails it, since its hosts would seem gone', async () => {
  const path = folderWith({
    first: '[etcd]\na\n',
    second: '[etcd]\nb ansible_password=two hunter2\n',
  });
  const error = await logins(path()).then(
    () => undefined,
    (thrown) => thrown,
  );
  expect(error.message).toMatch(/cannot read .*second:2: Expected key=value/);
  expect(error.message).not.toContain('hunter2');
});
