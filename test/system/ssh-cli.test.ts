import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { quorate } from '../support/lab.ts';
import { startSshd } from '../support/sshd.ts';

// The members live in sshd's network namespace, so every call to them has to be tunnelled.
let sshd, lab, call;
beforeAll(async () => {
  sshd = await startSshd({ isolated: true });
  ({ lab, call } = await sshd.lab());
});
afterAll(() => sshd?.stop());

/** The lab's hosts behind these logins, and no certificates: those are read from the hosts. */
function over(...logins) {
  const document = parse(readFileSync(lab.config, 'utf8'));
  const [cluster] = document.clusters;
  delete cluster.tls;
  cluster.hosts = cluster.hosts.map((host, at) => ({ ...host, local: undefined, ssh: logins[at] }));
  const path = join(lab.folder, 'ssh.yaml');
  writeFileSync(path, stringify(document));
  return ['--config', path, '--ssh-config', sshd.config, '--timeout', '10s'];
}

test('a wiped member is found and rejoined through sudo, a jump host and tunnels', async () => {
  const target = over('ops@box-1', 'walled@box-2', 'ops@jumped');
  const oldId = (await call('members')).find(({ name }) => name === 'cp3').id;
  await call('wipe', 'cp3');

  const found = await quorate(['check', '--json', ...target]);
  expect(found.json().clusters[0].findings[0]).toMatchObject({
    code: 'member-data-lost',
    host: 'cp3',
  });
  const mended = await quorate(['repair', '--yes', ...target]);
  expect(mended.code, mended.stdout + mended.stderr).toBe(0);

  const members = await call('members');
  expect(members.map(({ name, learner }) => [name, learner])).toEqual([
    ['cp1', false],
    ['cp2', false],
    ['cp3', false],
  ]);
  expect(members[2].id).not.toBe(oldId);
  expect(await call('missingKeys')).toEqual({ cp1: [], cp2: [], cp3: [] });
});

test('a refused login is bad input; on one host of an inventory it is missing evidence', async () => {
  for (const target of [
    ['--ssh', 'barred@box', '--ssh-config', sshd.config],
    over('barred@box-1', 'barred@box-2', 'barred@box-3'),
  ]) {
    const { code, stderr } = await quorate(['repair', '--yes', ...target]);
    expect({ code, stderr }).toEqual({
      code: 3,
      stderr: expect.stringMatching(/Permission\s+denied.*user and key/s),
    });
  }
  const [cluster] = (
    await quorate(['check', '--json', ...over('ops@box-1', 'ops@box-2', 'barred@box-3')])
  ).json().clusters;
  expect(cluster.members.map(({ healthy }) => healthy)).toEqual([true, true, true]);
  expect(cluster.findings).toContainEqual(
    expect.objectContaining({ code: 'evidence-missing', host: 'cp3' }),
  );
});
