// Faults that only a person can put right. `check` names each, and prints no command that would fail.
import { expect, test } from 'vitest';
import type { Lab } from '../../src/lab/lab.ts';
import { exited, namesOf, restart, stopFollower } from '../../src/lab/scenarios/steps.ts';
import { waitFor } from '../../src/lab/wait.ts';
import { Operator } from '../advice/follow.ts';
import { mends } from '../advice/mends.ts';
import { withLab } from '../support/lab.ts';
import { install, SERIES, UPGRADES } from '../support/versions.ts';

const heavy = { tags: ['heavy'] };

async function stopsAt(lab: Lab, code: string, words: RegExp) {
  const { first, commands, report, transcript } = await new Operator(lab).follow();
  expect([first[0], commands], transcript).toEqual([code, []]);
  expect(report.replaceAll(/\s+/g, ' ')).toMatch(words);
}

test('an older etcd was put on every host, and then the newer again', heavy, async () => {
  const { from, to } = UPGRADES[0]!;
  const lab = await withLab({ etcd: to.folder, tls: false });
  const raised = new RegExp(`"cluster-version":"3\\.${to.minor}"`);
  await waitFor('the version to be set', () =>
    lab.hosts.every((host) => raised.test(host.readLog())),
  );
  await lab.stop(...namesOf(lab));
  install(lab, from, ...namesOf(lab));
  await lab.launch(...namesOf(lab));
  await Promise.all(lab.hosts.map(exited));
  await stopsAt(lab, 'cannot-start', new RegExp(`asks for 3\\.${to.minor}`));

  install(lab, to, ...namesOf(lab));
  await mends(lab, 'member-down');
});

const [oldest, twoLater] = [5, 7].map((minor) => SERIES.find((build) => build.minor === minor));
test.runIf(oldest && twoLater)('one host has skipped a minor version', heavy, async () => {
  const lab = await withLab({ etcd: oldest!.folder, tls: false });
  await stopFollower(lab);
  install(lab, twoLater!, 'cp3');
  await lab.launch('cp3');
  await exited(lab.host('cp3'));
  await stopsAt(lab, 'cannot-start', /no minor version can be skipped/);

  install(lab, oldest!, 'cp3');
  await mends(lab, 'member-down');
});

test('a log level that only some builds take', async ({ skip }) => {
  const lab = await withLab({ size: 1, tls: false });
  await lab.stop('cp1');
  lab.setConfig('cp1', { 'log-level': 'warning' });
  const starting = lab.start('cp1').then(() => true);
  skip(await starting.catch(() => false), 'this build takes it');
  await stopsAt(lab, 'cannot-start', /no log-level warning; it has warn/);
});

test('the key that signs tokens is missing', async () => {
  const lab = await withLab({ size: 1, tls: false });
  const key = lab.host('cp1').path('jwt.key');
  await lab.stop('cp1');
  lab.setConfig('cp1', { 'auth-token': `jwt,priv-key=${key},sign-method=ES256` });
  await lab.launch('cp1');
  await exited(lab.host('cp1'));
  await stopsAt(lab, 'cannot-start', /jwt\.key \(auth-token\) does not exist/);
});

test.for([
  ['max-request-bytes', '10', /request is too large/],
  ['max-txn-ops', '0', /too many operations/],
] as const)('%s is %s', heavy, async ([flag, value, error]) => {
  const lab = await withLab({ size: 1, tls: false });
  lab.setConfig('cp1', { [flag]: value });
  await restart(lab, 'cp1');
  await expect(lab.etcdctl(['txn'], { input: '\nput key value\n\n\n' })).rejects.toThrow(error);
  await stopsAt(lab, 'clients-refused', new RegExp(`Raise or remove ${flag}`));
});

test('a member listens for clients at another address than it advertises', async () => {
  const lab = await withLab({ size: 1, tls: false });
  const host = lab.host('cp1');
  await lab.stop('cp1');
  lab.setConfig('cp1', { 'listen-client-urls': host.clientUrl.replace('0.0.1', '0.0.2') });
  const before = host.readLog().length;
  await lab.launch('cp1');
  await waitFor('cp1 to serve', () => host.readLog().slice(before).includes('serving client'));
  await stopsAt(lab, 'clients-refused', /Correct listen-client-urls or advertise-client-urls/);
});

test('one member has a lower quota than the others', heavy, async () => {
  const lab = await withLab({ tls: false });
  await lab.write(6, { valueBytes: 500_000 });
  lab.setConfig('cp3', { 'quota-backend-bytes': String(2 ** 21) });
  await restart(lab, 'cp3');
  await expect(lab.etcdctl(['put', '/stray/a', 'b'], { on: 'cp3' })).rejects.toThrow(/space/);
  await stopsAt(lab, 'alarm', /On cp3, set quota-backend-bytes to 2147483648/);

  lab.setConfig('cp3', { 'quota-backend-bytes': String(2 ** 31) });
  await restart(lab, 'cp3');
  await mends(lab, 'alarm');
});
