import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import {
  asOneStory,
  check,
  eventually,
  expectWhole,
  from,
  NODES,
  onEach,
  PATIENT,
  quorate,
  serves,
} from '../support/rig-operator.ts';
import { rig, useRig } from '../support/rig.ts';

const TRIPWIRE = pathToFileURL(join(import.meta.dirname, '../chaos/tripwire.js'));
const ETCDS = ['etcd/server', 'etcd/peer', 'etcd/healthcheck-client', 'apiserver-etcd-client'];

/** Shell: `sign STEM CA DAYS` signs a certificate again; for 0 days, it has expired a second later. */
const SIGN = `cd /etc/kubernetes/pki
sign() {
  openssl x509 -x509toreq -copy_extensions copy -in $1.crt -signkey $1.key -out /root/new.csr
  openssl x509 -req -copy_extensions copy -in /root/new.csr -CA $2.crt -CAkey $2.key -days $3 -out /root/new.crt
  chmod 644 /root/new.crt; mv /root/new.crt $1.crt
}
sign_conf() {
  for part in certificate:crt key:key; do
    sed -n "s/^ *client-\${part%:*}-data: //p" ../$1 | base64 -d >/root/conf.\${part#*:}
  done
  sign /root/conf ca $2
  sed -i "s|client-certificate-data: .*|client-certificate-data: $(base64 -w0 /root/conf.crt)|" ../$1
}
`;

const pidOf = async (node: string, program: string) =>
  (await rig.exec(node, `pgrep -x ${program} || :`)).trim();
const kill = (program: string) =>
  `pids=$(pgrep -x ${program}) || :; [ -z "$pids" ] || kill -KILL $pids`;
const digests = (node: string, files: string) =>
  rig.exec(node, `cd /etc/kubernetes/pki; for f in ${files}; do sha256sum <$f; done`);
const lastAYear = (node: string) =>
  rig.exec(
    node,
    `cd /etc/kubernetes/pki; for f in ${ETCDS.join(' ')}; do openssl x509 -noout -checkend 30000000 -in $f.crt; done`,
  );
const readyz = (node: string) =>
  rig.exec(node, `curl -sk -m 10 https://${rig.address(node)}:6443/readyz || :`);
const aboutCertificates = ({ findings }) => findings.filter(({ code }) => code.startsWith('cert-'));

/** `repair` exits with what is left to report, such as pods that the kubelet is slow to call Ready. */
async function repair(node: string) {
  const result = await rig.quorate(['repair', '--yes', '--json', ...from(node), ...PATIENT]);
  expect(result.json().outcome, result.stdout + result.stderr).toBe('done');
  return result.json();
}

describe('on one node', () => {
  useRig({ nodes: 1 });
  asOneStory();

  test('what expires soon is renewed, the old files are kept, and etcd runs on', async () => {
    expect(aboutCertificates(await check(from('cp1')))).toEqual([]);
    await rig.exec(
      'cp1',
      `${SIGN} sign etcd/server etcd/ca 9; sign etcd/peer etcd/ca 9; chmod 640 etcd/peer.key`,
    );
    const others = 'apiserver*.crt ca.* etcd/ca.* etcd/healthcheck-client.* ../admin.conf';
    const [old, untouched] = [
      await digests('cp1', 'etcd/peer.* etcd/server.*'),
      await digests('cp1', others),
    ];
    const pid = await pidOf('cp1', 'etcd');
    expect(aboutCertificates(await check(from('cp1')))).toMatchObject([
      { code: 'cert-expiring', host: 'cp1', remedy: { command: 'quorate repair' } },
    ]);

    await repair('cp1');
    await lastAYear('cp1');
    expect(await digests('cp1', '/var/lib/quorate/kept/*/*/*')).toBe(old);
    expect(await digests('cp1', others)).toBe(untouched);
    expect(
      await rig.exec(
        'cp1',
        "cd /etc/kubernetes/pki; stat -c %a etcd/peer.*; find . -name '.quorate*'",
      ),
    ).toBe('644\n640\n');
    expect(await pidOf('cp1', 'etcd')).toBe(pid);
    expect(await serves('cp1')).toBe(true);
  });

  test("an API server that cannot start for its etcd certificate serves again; Kubernetes' own are named", async () => {
    await rig.exec(
      'cp1',
      `${SIGN} sign apiserver-etcd-client etcd/ca 0; sign_conf scheduler.conf 0; sleep 2; ${kill('kube-apiserver')}`,
    );
    const pid = await pidOf('cp1', 'etcd');
    const report = await check(from('cp1'));
    expect(report.exitCode).toBe(2);
    expect(report.found).not.toContain('apiserver-down cp1');
    expect(aboutCertificates(report)).toMatchObject([
      {
        severity: 'critical',
        evidence: [{ detail: expect.stringMatching(/apiserver-etcd-client.crt expired/) }],
        remedy: { command: 'quorate repair' },
      },
      {
        evidence: [{ detail: expect.stringMatching(/^cp1: scheduler.conf: expired/) }],
        remedy: { command: 'kubeadm certs renew all' },
      },
    ]);

    await repair('cp1');
    await lastAYear('cp1');
    await eventually(() => readyz('cp1')).toBe('ok');
    expect(await pidOf('cp1', 'etcd')).toBe(pid);
    await rig.exec('cp1', 'kubeadm certs renew all');
    expect(aboutCertificates(await check(from('cp1')))).toEqual([]);
  });

  test(
    'the steps for an external CA, and for one that has expired, work as printed',
    { tags: 'heavy' },
    async () => {
      const printed = async () => {
        const [{ remedy }] = aboutCertificates(await check(from('cp1')));
        expect(remedy.command).toBeUndefined();
        return [...remedy.summary.matchAll(/`(openssl [^`]+)`/g)]
          .map(([, line]) => line)
          .join('\n');
      };
      await rig.exec(
        'cp1',
        `${SIGN} sign etcd/server etcd/ca 0; mv etcd/ca.key /root/ca.key; sleep 2`,
      );
      const request = (await printed())
        .replace('FILE -signkey KEY', 'etcd/server.crt -signkey etcd/server.key')
        .replace('-CA CA -CAkey CA_KEY', '-CA etcd/ca.crt -CAkey /root/ca.key');
      await rig.exec(
        'cp1',
        `cd /etc/kubernetes/pki\n${request}\ncp new etcd/server.crt; mv /root/ca.key etcd/`,
      );
      expect(await serves('cp1')).toBe(true);

      const restart = `${kill('etcd')}; ${kill('kube-apiserver')}`;
      await rig.exec(
        'cp1',
        `cd /etc/kubernetes/pki/etcd; openssl x509 -in ca.crt -signkey ca.key -days 0 -out new; mv new ca.crt; sleep 2; ${restart}`,
      );
      await rig.exec(
        'cp1',
        `cd /root\n${await printed()}\ncp new-ca.crt /etc/kubernetes/pki/etcd/ca.crt; ${restart}`,
      );
      await eventually(() => readyz('cp1'), 400_000).toBe('ok');
      expect(aboutCertificates(await check(from('cp1')))).toEqual([]);
    },
  );

  test(
    'an API server that will not say whether it is ready is left running',
    { tags: 'heavy' },
    async () => {
      const before = await pidOf('cp1', 'kube-apiserver');
      await rig.exec(
        'cp1',
        `${SIGN} cd /etc/kubernetes; mv admin.conf super-admin.conf /root/
      sed -e '/^    [a-z]*Probe:/,/timeoutSeconds:/d' -e 's/^    - kube-apiserver$/&\\n    - --anonymous-auth=false/' manifests/kube-apiserver.yaml >new.yaml
      mv new.yaml manifests/kube-apiserver.yaml`,
      );
      await eventually(() => readyz('cp1'), 400_000).toContain('Unauthorized');
      await eventually(() => rig.kubectl(['get', '--raw', '/readyz'], { on: 'cp1' })).toBe('ok');
      const pid = await pidOf('cp1', 'kube-apiserver');
      expect(pid).not.toBe(before);
      await rig.exec('cp1', `${SIGN} sign apiserver-etcd-client etcd/ca 9`);

      expect(JSON.stringify(await repair('cp1'))).toContain('not whether it is ready');
      await lastAYear('cp1');
      expect(await pidOf('cp1', 'kube-apiserver')).toBe(pid);
    },
  );
});

describe('on three nodes', { tags: 'heavy' }, () => {
  useRig({ nodes: 3 });

  test('with all expired and nothing answering, a repair that is killed half-way is resumed', async () => {
    await rig.etcdctl('cp1', ['put', 'before', 'the outage']);
    await onEach(
      NODES,
      `${SIGN} for stem in ${ETCDS.join(' ')}; do sign $stem etcd/ca 0; done
      sign apiserver ca 0; sign apiserver-kubelet-client ca 0; sign front-proxy-client front-proxy-ca 0
      for conf in admin super-admin scheduler controller-manager; do [ ! -e ../$conf.conf ] || sign_conf $conf.conf 0; done
      sleep 2`,
    );
    // Connections that are open outlive their certificates. cp1's etcd runs on, with no peer.
    await onEach(['cp2', 'cp3'], kill('etcd'));
    await onEach(NODES, kill('kube-apiserver'));
    expect(await Promise.all(NODES.map(serves))).toEqual([false, false, false]);
    const commands = async (node: string) =>
      (await check(from(node))).findings.flatMap(({ remedy }) => remedy.command ?? []);
    expect(new Set(await commands('cp1'))).toEqual(
      new Set(['quorate repair', 'kubeadm certs renew all']),
    );

    const killed = await rig.quorate(['repair', '--yes', ...from('cp1'), ...PATIENT], {
      env: { NODE_OPTIONS: `--import=${TRIPWIRE.href}`, TRIPWIRE: 'SIGKILL on cp2, renew' },
    });
    expect(killed.code, killed.stdout).not.toBe(0);
    await lastAYear('cp1');
    await expect(lastAYear('cp3')).rejects.toThrow();
    const renewed = await digests('cp1', 'etcd/*');
    expect(await commands('cp3')).toEqual(['quorate repair']);

    const { stdout } = await quorate(['repair', '--yes', ...from('cp3')], 2);
    expect(stdout).toContain('kubeadm certs renew all');
    expect(await digests('cp1', 'etcd/*')).toBe(renewed);
    for (const node of NODES) {
      await lastAYear(node);
      expect(await readyz(node)).toBe('ok');
    }
    await expectWhole();
    expect(await rig.etcdctl('cp3', ['get', 'before', '--print-value-only'])).toBe('the outage\n');
    expect(new Set(await commands('cp2'))).not.toContain('quorate repair');
  });
});
