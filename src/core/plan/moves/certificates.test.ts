import { describe, expect, test } from 'vitest';
import type { Certificate, InstanceFacts } from '../../model/instance.ts';
import { diagnose } from '../../report/diagnose.ts';
import { assess } from '../../state/assess.ts';
import { NOW_MS, Scene } from '../../testdata/scene.ts';
import { render } from '../../text/command.ts';
import { decideHealing, updateClocks } from '../../upkeep/healing.ts';
import { planRepair } from '../goals/repair.ts';
import { kindOf } from '../steps/all.ts';

const PKI = '/etc/kubernetes/pki';
const inDays = (days: number) => NOW_MS + days * 86_400_000;
const ETCDS = 'etcd/server etcd/peer etcd/healthcheck-client apiserver-etcd-client';

/** Three kubeadm nodes, whose certificates have 300 days left. */
class Nodes extends Scene {
  served: Record<string, { fingerprint: string; notAfterMs: number }> = {};

  constructor() {
    super(3);
    for (const { facts, address } of this.machines) {
      const file = (use: Certificate['use'], stem: string): Certificate => ({
        use,
        path: `${PKI}/${stem}.crt`,
        keyPath: `${PKI}/${stem}.key`,
        fingerprint: stem,
        notBeforeMs: 0,
        notAfterMs: inDays(300),
        names: [address],
      });
      Object.assign(facts, {
        layout: 'kubeadm',
        certificates: [
          file('server', 'etcd/server'),
          file('peer', 'etcd/peer'),
          file('client-ca', 'etcd/ca'),
        ],
        clientCertificates: [
          file('api-client', 'apiserver-etcd-client'),
          file('client', 'etcd/healthcheck-client'),
          file('kubernetes', 'apiserver'),
          file('kubernetes-ca', 'ca'),
        ],
        issuer: { hasProgram: true, authorities: [`${PKI}/etcd/ca.crt`, `${PKI}/ca.crt`] },
        apiServer: {
          manifest: '/m/kube-apiserver.yaml',
          etcdServers: ['https://127.0.0.1:2379'],
          inService: true,
          pid: 9,
        },
      });
    }
  }

  left(days: number, hosts: string, stems: string) {
    for (const { facts } of hosts.split(' ').map((name) => this.on(name)))
      for (const one of [...facts.certificates!, ...facts.clientCertificates!])
        if (stems.split(' ').some((stem) => one.path === `${PKI}/${stem}.crt`))
          one.notAfterMs = inDays(days);
    return this;
  }

  expired(hosts: string) {
    return this.left(-1, hosts, ETCDS).set(hosts, { failure: 'server-cert' });
  }

  with(facts: Partial<InstanceFacts>) {
    Object.assign(this.on('cp3').facts, facts);
    return this;
  }

  serving(days: number, fingerprint = 'another') {
    this.served['cp3'] = { fingerprint, notAfterMs: inDays(days) };
    return this;
  }

  get state() {
    const observation = this.observe();
    for (const probe of observation.clients) probe.served = this.served[probe.host ?? ''];
    return assess(observation);
  }

  get findings() {
    return diagnose(this.state).findings.filter(({ severity }) => severity !== 'info');
  }

  get planned() {
    return planRepair(this.state, {
      request: { kind: 'repair' },
      graceMs: 0,
      allowDowntime: false,
      snapshot: {},
    });
  }

  get steps() {
    const { planned } = this;
    if (planned.kind !== 'plan') return planned.kind;
    return planned.plan.steps.map(({ step }) =>
      'host' in step && step.kind !== 'snapshot' ? `${step.kind} ${step.host}` : step.kind,
    );
  }
}

const each = (kind: string, hosts = 'cp1 cp2 cp3') =>
  hosts.split(' ').map((host) => `${kind} ${host}`);

describe('repair', () => {
  test('leaves alone what has 31 days left, and is served as it is on disk', () => {
    const nodes = new Nodes()
      .left(31, 'cp1 cp2 cp3', `${ETCDS} apiserver ca etcd/ca`)
      .serving(31, 'etcd/server');
    expect([nodes.findings, nodes.steps]).toEqual([[], 'nothing']);
  });

  test('renews only what expires soon, and stops nothing', () => {
    const nodes = new Nodes().left(29, 'cp2', 'etcd/peer');
    expect(nodes.findings).toMatchObject([
      { code: 'cert-expiring', remedy: { command: 'quorate repair' } },
    ]);
    expect(nodes.steps).toEqual([
      'snapshot',
      'renew-certificates cp2',
      'await-api-server cp2',
      'verify',
    ]);
    expect(nodes.planned.plan.steps[1].step.certificates).toEqual([
      { path: `${PKI}/etcd/peer.crt`, notAfterMs: inDays(29) },
    ]);
  });

  test.for(['running', 'stopped'] as const)(
    'renews on every node before it waits for any, with etcd %s',
    (state) => {
      const nodes = new Nodes().expired('cp1 cp2 cp3').set('cp1 cp2 cp3', { state });
      expect(new Set(nodes.findings.map(({ remedy }) => remedy.command))).toEqual(
        new Set(['quorate repair']),
      );
      expect(nodes.steps).toEqual([
        ...each('renew-certificates'),
        ...each('wake'),
        ...each('await-member'),
        'snapshot',
        ...each('await-api-server'),
        'verify',
      ]);
    },
  );

  test('stops a blank member first, and does not start it', () => {
    const { steps } = new Nodes().expired('cp1 cp2 cp3').wipe('cp3');
    expect(steps[0]).toBe('stop cp3');
    expect(steps).toContain('wake cp2');
    expect(steps).not.toContain('wake cp3');
  });

  test('starts nothing, and waits for nothing, where too few copies are left', () => {
    expect(new Nodes().expired('cp1').stop('cp1').powerOff('cp2 cp3').steps).toEqual([
      'renew-certificates cp1',
    ]);
  });

  test("names the API server's certificate as the one cause, and Kubernetes' own beside it", () => {
    const nodes = new Nodes()
      .left(-1, 'cp3', 'apiserver-etcd-client')
      .left(-1, 'cp2 cp3', 'apiserver');
    nodes.on('cp3').facts.apiServer!.pid = undefined;
    expect(nodes.findings).toMatchObject([
      {
        code: 'cert-invalid',
        severity: 'critical',
        host: 'cp3',
        remedy: { command: 'quorate repair' },
      },
      {
        summary: expect.stringContaining('cp2 and cp3'),
        remedy: { command: 'kubeadm certs renew all' },
      },
    ]);
    expect(render(nodes.planned.plan.notes.flat())).toContain('kubeadm certs renew all');
  });

  test('does not judge an API server that uses another etcd', () => {
    const nodes = new Nodes().left(-1, 'cp3', 'apiserver-etcd-client apiserver');
    nodes.on('cp3').facts.apiServer!.etcdServers = ['https://192.0.2.99:2379'];
    expect([nodes.findings, nodes.steps]).toEqual([[], 'nothing']);
  });

  test('renews nothing twice, but does renew a pair that a killed run has left unfit', () => {
    const nodes = new Nodes().left(-1, 'cp3', 'etcd/server etcd/peer');
    const { step } = nodes.planned.plan.steps.find((one) => one.step.kind === 'renew-certificates');
    nodes.left(365, 'cp3', 'etcd/server').on('cp3').facts.certificates![1]!.fault =
      'that is not its key';
    expect(kindOf(step).next(step, nodes.state)).toMatchObject({
      action: { certificates: [{ name: 'etcd-peer', folder: PKI }] },
    });
    const forged = { ...step, certificates: [{ path: '/srv/etcd/peer.crt', notAfterMs: 0 }] };
    expect(kindOf(step).next(forged, nodes.state).kind).toBe('refuse');
  });

  test('is run by the daemon for what has expired, and not before', () => {
    const policy = { graceMs: 0, orphanGraceMs: 0, budget: 1, backOffMs: 0, harden: undefined };
    const decision = ({ state }: Nodes) =>
      decideHealing(state, policy, {
        clocks: updateClocks([], state, policy, 0),
        steadyMs: 0,
        attempts: [],
        paused: false,
        ignore: [],
      }).kind;
    expect(decision(new Nodes().left(-1, 'cp3', 'apiserver-etcd-client'))).toBe('go');
    expect(decision(new Nodes().left(1, 'cp3', 'apiserver-etcd-client'))).toBe('idle');
  });
});

describe('a member that serves another certificate than its file holds', () => {
  test('is restarted if that one ends soon', () => {
    const nodes = new Nodes().serving(3);
    expect(nodes.findings).toMatchObject([
      { code: 'cert-expiring', remedy: { command: 'quorate repair' } },
    ]);
    expect(nodes.steps).toEqual(expect.arrayContaining(['stop cp3', 'start cp3']));
  });

  test('is only reported if that one lasts', () => {
    const nodes = new Nodes().serving(90);
    expect([nodes.findings.map(({ code }) => code), nodes.steps]).toEqual([
      ['config-drift'],
      'nothing',
    ]);
  });

  test('is not restarted if that would change another setting, or cost the quorum', () => {
    const edited = new Nodes().serving(3);
    const settings = { ...edited.on('cp3').settings, 'data-dir': '/elsewhere' };
    expect(
      edited.with({ process: { kind: 'running', pid: 1, paused: false, settings } }).steps,
    ).toBe('nothing');
    expect(new Nodes().serving(3).powerOff('cp2').steps).toBe('nothing');
  });

  test('is restarted once that one has expired, unless the quorum needs its vote', () => {
    const rejected = () => new Nodes().serving(-1).set('cp3', { failure: 'server-cert' });
    expect(rejected().steps).toEqual(expect.arrayContaining(['stop cp3', 'start cp3']));
    expect(rejected().powerOff('cp2').planned).toEqual({
      kind: 'nothing',
      reason: expect.stringContaining('the quorum may need its vote (1 of 3 voters up, 2 needed)'),
    });
  });
});

test.for<[string, (nodes: Nodes) => unknown, RegExp]>([
  [
    'an external CA',
    (n) => n.with({ issuer: { hasProgram: true, authorities: [] } }),
    /key is not on cp3.*server.crt and \S+server.key.*-x509toreq/,
  ],
  [
    'a CA that has expired',
    (n) => n.left(-1, 'cp3', 'etcd/ca'),
    /-in \S+etcd\/ca.crt -signkey \S+etcd\/ca.key/,
  ],
  [
    'no kubeadm',
    (n) => n.with({ issuer: { hasProgram: false, authorities: [`${PKI}/etcd/ca.crt`] } }),
    /Install kubeadm on cp3/,
  ],
  ['a clock that is wrong', (n) => n.with({ clockOffsetMs: -3_600_000 }), /clock of cp3/],
  ['a plain unit', (n) => n.with({ layout: 'systemd' }), /-x509toreq/],
  [
    'kubespray',
    (n) => n.with({ layout: 'systemd' }).configure('cp3', { 'initial-cluster-token': 'k8s_etcd' }),
    /-e '\{"force_etcd_cert_refresh":true\}'/,
  ],
  ['kops', (n) => n.with({ layout: 'kops' }).managed(), /kops rolling-update/],
  ['k3s', (n) => n.with({ layout: 'k3s' }), /k3s certificate rotate/],
  ['RKE2', (n) => n.with({ layout: 'rke2' }), /rke2 certificate rotate/],
  ['OpenShift', (n) => n.with({ layout: 'openshift' }), /oc describe clusteroperator etcd/],
  ['Cluster API', (n) => n.with({ layout: 'cluster-api' }), /KubeadmControlPlane/],
])('with %s, the steps are given and nothing is renewed', ([, edit, steps]) => {
  const nodes = new Nodes().expired('cp3');
  edit(nodes);
  const { remedy } = nodes.findings.find(({ code }) => code === 'cert-invalid')!;
  expect(remedy).toEqual({ summary: expect.stringMatching(steps) });
  expect(nodes.steps).toBe('nothing');
});
