// etcd starts with these settings, and then never meets its peers.
import { copyFileSync, mkdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createAuthority } from '../../src/lab/certificates.ts';
import type { LabHost } from '../../src/lab/host.ts';
import { certify } from '../../src/lab/install.ts';
import type { Lab } from '../../src/lab/lab.ts';
import { namesOf } from '../../src/lab/scenarios/steps.ts';
import { Operator } from '../advice/follow.ts';
import { whyNotWhole } from '../advice/judge.ts';
import { withLab } from '../support/lab.ts';

const heavy = { tags: ['heavy'] };

async function restartWith(
  lab: Lab,
  names: string[],
  flag: string,
  valueOn: (host: LabHost) => string | null,
) {
  await lab.stop(...names);
  for (const name of names) lab.host(name).setConfig({ [flag]: valueOn(lab.host(name)) });
  await lab.launch(...names);
}

const eventuallyReported = (lab: Lab) =>
  expect.poll(async () => (await new Operator(lab).check()).report.replaceAll(/\s+/g, ' '), {
    timeout: 60_000,
  });

test.for([
  ['listen-peer-urls', ({ peerUrl }: LabHost) => peerUrl.replace('127.0.', '127.250.')],
  ['peer-cert-allowed-cn', () => 'nobody'],
  ['peer-cert-allowed-hostname', () => 'nobody.invalid'],
] as const)('a wrong %s on every member is named as the cause', heavy, async ([flag, valueOn]) => {
  const lab = await withLab();
  await restartWith(lab, namesOf(lab), flag, valueOn);
  await eventuallyReported(lab).toContain(`Correct ${flag} on cp1, cp2 and cp3`);
  expect((await new Operator(lab).check()).report).toContain(`${flag} keeps the members apart`);
  const right = ({ peerUrl }: LabHost) => (flag === 'listen-peer-urls' ? peerUrl : null);
  await restartWith(lab, namesOf(lab), flag, right);
  await Promise.all(namesOf(lab).map((name) => lab.serving(name)));
  expect(await whyNotWhole(lab)).toBeUndefined();
});

test('one member that refuses the names of its peers is not told to restart', async () => {
  const lab = await withLab();
  await restartWith(lab, ['cp3'], 'peer-cert-allowed-cn', () => 'nobody');
  await eventuallyReported(lab).toMatch(
    /is nobody, so it refuses cp1 and cp2, with certificates for \S+.* Correct peer-cert-allowed-cn in/,
  );
});

test('TLS versions that exclude each other are named, with their hosts', async () => {
  const lab = await withLab();
  await restartWith(lab, ['cp1'], 'tls-min-version', () => 'TLS1.3');
  await lab.serving('cp1');
  await restartWith(lab, ['cp3'], 'tls-max-version', () => 'TLS1.2');
  await eventuallyReported(lab).toMatch(
    /\[partial-partition\].* tls-max-version is TLS1.2 on cp3; tls-min-version is TLS1.3 on cp1 .* Correct tls-m\S+ on cp\d, or /,
  );
  await restartWith(lab, ['cp2'], 'tls-max-version', () => 'TLS1.2');
  await restartWith(lab, ['cp1'], 'tls-min-version', () => 'TLS1.3');
  await eventuallyReported(lab).toMatch(
    /\[member-down\].* Correct tls-min-version on cp1, or tls-max-version on cp2 and cp3,/,
  );
});

test('cipher-suites that do not suit the keys are named', async () => {
  const lab = await withLab();
  lab.host('cp3').setConfig({ 'tls-max-version': 'TLS1.2' });
  await restartWith(lab, ['cp3'], 'cipher-suites', () => 'TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256');
  await eventuallyReported(lab).toMatch(/cp3 has an EC key .* Correct cipher-suites on cp3, and/);
});

test('a name that the peers have is not blamed for an outage', heavy, async () => {
  const lab = await withLab();
  await restartWith(lab, ['cp3'], 'peer-cert-allowed-hostname', () => '127.0.0.1');
  await lab.serving('cp3');
  await lab.stop('cp1', 'cp2');
  const { codes, report } = await new Operator(lab).check();
  expect(codes).toContain('no-quorum');
  expect(report).not.toContain('peer-cert-allowed');
});

test('a member whose installer made a new CA is told to take that of its peers', async () => {
  const lab = await withLab();
  const host = lab.host('cp3');
  const restartFrom = async (pki: string) => {
    await lab.stop('cp3');
    await certify(host, pki);
    copyFileSync(`${pki}/ca.crt`, host.path('pki/ca.crt'));
    await lab.launch('cp3');
  };
  mkdirSync(host.path('new'));
  await createAuthority(host.path('new'));
  await restartFrom(host.path('new'));
  await eventuallyReported(lab).toContain(
    `Put the CA of cp1 and cp2 in ${host.path('pki/ca.crt')}`,
  );
  await restartFrom(lab.pki);
  await lab.serving('cp3');
  expect(await whyNotWhole(lab)).toBeUndefined();
});

test('peer certificates that were issued for servers alone are named', async () => {
  const lab = await withLab();
  await lab.stop(...namesOf(lab));
  for (const host of lab.hosts) await certify(host, lab.pki, { servesOnly: true });
  await lab.launch(...namesOf(lab));
  await eventuallyReported(lab).toMatch(/peer\.crt cannot be used: .* lacks clientAuth/);
  expect((await new Operator(lab).check()).report).not.toContain('server.crt');
  for (const host of lab.hosts) await certify(host, lab.pki);
  await Promise.all(namesOf(lab).map((name) => lab.serving(name)));
  expect(await whyNotWhole(lab)).toBeUndefined();
});
