import { describe, expect, test } from 'vitest';
import { render } from '../../src/core/text/command.ts';
import { gatesOn } from '../../src/core/report/can-lose.ts';
import { diagnose } from '../../src/core/report/diagnose.ts';
import { needsLogs } from '../../src/core/history/questions.ts';
import { planRecover } from '../../src/core/plan/goals/recover.ts';
import { planRequest } from '../../src/core/plan/plan-request.ts';
import { planRepair } from '../../src/core/plan/goals/repair.ts';
import { planRestore } from '../../src/core/plan/goals/restore.ts';
import { kindOf } from '../../src/core/plan/steps/all.ts';
import { assess } from '../../src/core/state/assess.ts';
import { puts, Scene } from '../../src/core/testdata/scene.ts';

const options = {
  request: { kind: 'recover' },
  graceMs: 0,
  allowDowntime: false,
  snapshot: {},
  gone: [],
  past: [],
};
const managed = (size = 3) => new Scene(size).managed();
const blank = (scene, names) => scene.wipe(names).managed(names, { role: 'idle' });
const seen = (scene) => assess(scene.observe());
const kinds = (planned) => planned.plan?.steps.map(({ step }) => step.kind) ?? planned;
const codes = (scene) => diagnose(seen(scene)).findings.map(({ code }) => code);

test('a shared client URL is a finding only once it hides a dead member', () => {
  const scene = managed();
  for (const { name } of scene.machines) scene.register(name, { clientUrls: ['https://api:4003'] });
  expect(codes(scene)).toEqual([]);
  expect(codes(blank(scene, 'cp2'))).toEqual([
    'member-data-lost',
    'wrong-responder',
    'false-healthy',
  ]);
});

test('no authority makes an orphan of a managed member', () => {
  expect(codes(new Scene().destroy('cp3'))).toContain('member-orphaned');
  expect(codes(managed().destroy('cp3'))).toEqual(['member-down']);
});

test('amid a restore, the quarantine comes first and no command is offered', () => {
  const scene = managed().wipe('cp1 cp2 cp3').managed('cp1 cp2', { role: 'quarantined' });
  const observation = scene.observe();
  for (const { facts } of observation.hosts) facts.config.settings['initial-cluster-state'] = 'new';
  const { findings } = diagnose(assess(observation));
  expect(findings.slice(0, 2).map(({ code }) => code)).toEqual(['member-quarantined', 'no-quorum']);
  expect(findings.flatMap(({ remedy }) => remedy.command ?? [])).toEqual([]);
});

test('a member that its manager is founding needs no hardening', () => {
  const observation = managed().observe();
  observation.hosts[0].facts.config.settings['initial-cluster-state'] = 'new';
  expect(diagnose(assess(observation)).findings).toEqual([]);
});

test("with no copy left, the remedy is the manager's restore", () => {
  const scene = blank(managed(), 'cp1 cp2 cp3');
  // Until a manager has found its peers, the hosts seen need not be all.
  expect(diagnose(seen(scene)).findings[0].remedy).toEqual({
    summary: expect.stringContaining('they may be serving'),
  });
  scene.managed('cp1', { role: 'idle', names: { 'cp1.internal': '192.0.2.1' } });
  const [{ remedy }] = diagnose(seen(scene)).findings;
  const store = 's3://state/k8s.test/backups/etcd/main';
  expect(remedy.command).toBeUndefined();
  expect(remedy.summary).toContain(
    `Run \`etcd-manager-ctl --backup-store=${store} restore-backup NAME\`, where NAME is a backup that \`quorate backup list ${store}\` shows.`,
  );
});

describe('a rejoin', () => {
  test('on a blank volume only removes, and leaves the add to the manager', () => {
    const planned = planRepair(seen(blank(managed(), 'cp2')), options);
    expect(kinds(planned)).toEqual(['snapshot', 'remove', 'admit', 'verify']);
  });

  test('first stops a manager that would start etcd on lost data', () => {
    const planned = planRepair(seen(managed().wipe('cp2')), options);
    expect(kinds(planned)).toEqual(['snapshot', 'stop', 'remove', 'set-aside', 'admit', 'verify']);
  });

  test('is not done while the old ID answers', () => {
    const now = seen(managed());
    const { step } = planRequest(now, {
      ...options,
      request: { kind: 'rejoin', member: 'cp2' },
    }).plan.steps.find((one) => one.step.kind === 'admit');
    expect(kindOf(step).done(step, now)).toBe(false);
    expect(kindOf(step).done({ ...step, knownIds: [] }, now)).toBe(true);
  });

  test('is refused where the new voter would cost the quorum', () => {
    const scene = blank(managed(4), 'cp4').remove('cp4', 'cp1 cp2 cp3').powerOff('cp3');
    expect(
      planRequest(seen(scene), { ...options, request: { kind: 'add', host: 'cp4' } }).reason,
    ).toContain('2 of 4 voters up, 3 needed');
  });
});

describe('recover', () => {
  const lost = () => blank(managed(5).write('cp2', puts('late', 3)), 'cp3 cp4 cp5');
  const recover = (scene, more = {}) => planRecover(seen(scene), { ...options, ...more });

  test.for([
    ['3.6.4', 'v3.0.20260227', 'refused'],
    ['3.6.4', 'v3.0.20260512', 'plan'],
    ['3.5.30', 'v3.0.20260227', 'plan'],
  ])('of etcd %s under the manager %s gives: %s', ([etcdVersion, version, kind]) => {
    const observation = lost().observe();
    for (const { facts } of observation.hosts)
      Object.assign(facts.manager, { version, etcdVersion });
    for (const { result } of observation.clients) Object.assign(result, { version: etcdVersion });
    expect(planRecover(assess(observation), options).kind).toBe(kind);
  });

  test("writes the fresher survivor to the manager's store, and stops nothing", () => {
    const { plan } = recover(lost());
    expect(plan.steps.map(({ step }) => step)).toMatchObject([
      { kind: 'salvage', copies: [{ host: 'cp2' }] },
      { kind: 'publish', place: 's3://state/k8s.test/backups/etcd/main', isStore: true },
    ]);
    expect(plan.sequel[0].command).toMatch(
      /^etcd-manager-ctl \S+etcd\/main restore-backup \S+Z-000000$/,
    );
  });

  test.for([{ backupStore: 'gs://state/main' }, { storeEndpoint: 'https://objects.test' }])(
    'does not guess the way to a store with %o',
    (store) => {
      const scene = lost().managed('cp1 cp2', store);
      expect(render(recover(scene).next)).toContain('--snapshot-to');
      const { plan } = recover(scene, { snapshot: { place: '/out' } });
      expect(plan.sequel[0].text).toMatch(/^Copy the folder \/out\//);
    },
  );

  test('publishes nothing once the survivor takes writes again', () => {
    const { step } = recover(lost()).plan.steps[1];
    expect(kindOf(step).next(step, seen(lost())).kind).toBe('act');
    expect(kindOf(step).next(step, seen(lost().write('cp2', puts('new', 1)))).kind).toBe('refuse');
    expect(kindOf(step).next(step, seen(managed(5))).kind).toBe('refuse');
  });

  test('also where only its answer shows that', () => {
    const { step } = recover(lost()).plan.steps[1];
    const observation = lost().write('cp2', puts('new', 1)).observe();
    for (const { disk } of observation.hosts) delete disk.log;
    expect(kindOf(step).next(step, assess(observation)).kind).toBe('refuse');
  });

  test('has the logs of running survivors read, which a working cluster does not need', () => {
    expect(needsLogs(lost().observe())).toBe(true);
    expect(needsLogs(blank(managed(), 'cp2').observe())).toBe(false);
  });

  test('still wants each voter that is out of sight named', () => {
    expect(render(recover(lost().powerOff('cp5')).next)).toContain('--gone cp5');
  });
});

test("what only the manager can do is refused, with the manager's way", () => {
  const now = seen(managed());
  expect(render(planRestore(now, {}, options).next)).toContain('etcd-manager-ctl');
  const request = { kind: 'set-url', member: 'cp2', url: 'https://192.0.2.9:2380' } as const;
  expect(planRequest(now, { ...options, request }).kind).toBe('refused');
});

test('the gate asks every cluster on a host, whatever each calls it', () => {
  const main = managed().observe();
  const events = { ...managed().stop('cp2').observe(), name: 'events' };
  main.hosts[0].name = 'etcd-a';
  const gates = gatesOn([main, events].map(assess), 'etcd-a');
  expect(gates.map(({ safe }) => safe)).toEqual([true, false]);
});
