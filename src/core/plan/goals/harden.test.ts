import { expect, test } from 'vitest';
import { assess } from '../../state/assess.ts';
import { Scene } from '../../testdata/scene.ts';
import { render } from '../../text/command.ts';
import { begin } from '../operation/operation.ts';
import { rollBackOf } from '../operation/roll-back.ts';
import { planHarden, planUndo } from './harden.ts';

const OPTIONS = { request: { kind: 'harden' }, graceMs: 0, allowDowntime: false, snapshot: {} };
const KUBELET = {
  name: 'the kubelet',
  claimsHealthy: false,
  controllable: true,
  restartsOnEdit: true,
};

function unhardened(size = 3, facts = {}) {
  const scene = new Scene(size);
  for (const machine of scene.machines) {
    delete machine.settings['initial-cluster-state'];
    machine.facts = facts;
  }
  return scene;
}

const plan = (scene, { strict = false, provisioning = { kind: 'other' }, ...options } = {}) =>
  planHarden(assess(scene.observe()), strict, provisioning, { ...OPTIONS, ...options });
const inBrief = (steps) => steps.map(({ kind, host }) => (host ? `${kind} ${host}` : kind));
const stepsOf = (planned) => inBrief(planned.plan.steps.map(({ step }) => step));
const restart = (host) =>
  ['stop', 'harden', 'start', 'await-member'].map((kind) => `${kind} ${host}`);

test('static pods restart one at a time, the leader last and after a hand-over', () => {
  const planned = plan(unhardened(3, { supervisor: KUBELET }));
  expect(stepsOf(planned)).toEqual([
    'snapshot cp1',
    ...restart('cp2'),
    ...restart('cp3'),
    'move-leader',
    ...restart('cp1'),
    'verify',
  ]);
  expect(Math.min(...planned.plan.steps.map(({ after }) => after.up))).toBe(2);
});

test.for([1, 2])(
  'a restart in a cluster of %i takes --allow-downtime, and an edit alone does not',
  (size) => {
    const pods = unhardened(size, { supervisor: KUBELET });
    expect(render(plan(pods).next)).toContain('`quorate harden --no-strict --allow-downtime`');
    expect(plan(pods)).toMatchObject({ kind: 'refused' });
    expect(plan(pods, { allowDowntime: true }).kind).toBe('plan');
    expect(stepsOf(plan(unhardened(size))).filter((step) => /stop|start/.test(step))).toEqual([]);
  },
);

test('a full list in another order is left alone', () => {
  const scene = new Scene();
  const list = [3, 1, 2].map((n) => `cp${n}=https://192.0.2.${n}:2380`).join();
  for (const { name } of scene.machines) scene.configure(name, { 'initial-cluster': list });
  expect(plan(scene, { fullList: true }).kind).toBe('nothing');
  // Unless the choice is new, and has to be recorded for later joins.
  expect(stepsOf(plan(scene))).toEqual(['verify']);
  expect(stepsOf(plan(scene, { provisioning: { kind: 'kubeadm', hasState: false } }))).toContain(
    'kubeadm-state',
  );
  expect(
    plan(scene, { fullList: true, provisioning: { kind: 'kubeadm', hasState: true } }).kind,
  ).toBe('nothing');
});

test.for([
  ['kubespray', /playbook/],
  ['kubespray-host', /playbook/],
  ['kubeone', /after each `kubeone apply`/],
])('with %s the ConfigMap is left alone, and the plan says what lasts there', ([kind, advice]) => {
  const planned = plan(unhardened(), { provisioning: { kind } });
  expect(stepsOf(planned)).not.toContain('kubeadm-state');
  expect(planned.plan.notes.map((note) => render(note))).toContainEqual(
    expect.stringMatching(advice),
  );
});

test.for([
  ['a host is out of reach', (scene) => scene.set('cp3', { reach: 'unreachable' })],
  ['a force flag is set', (scene) => scene.configure('cp2', { 'force-new-cluster': 'true' })],
  ['there are two histories', (scene) => scene.foundAgain('cp3', 2)],
])('it refuses while %s', ([, stage]) => {
  expect(plan(stage(unhardened())).kind).toBe('refused');
});

test('a host that does not come back is given its old settings, and no other host is touched', () => {
  const hardening = plan(unhardened(3, { supervisor: KUBELET })).plan;
  const at = (wanted) => stepsOf({ plan: hardening }).indexOf(wanted);
  const steps = rollBackOf(hardening, at('await-member cp3'));
  expect(inBrief(steps)).toEqual(restart('cp3'));
  expect(steps[1].changes).toEqual({
    'initial-cluster': 'cp3=https://192.0.2.3:2380',
    'initial-cluster-state': null,
  });
  expect(rollBackOf(hardening, at('stop cp3'))).toEqual([]);
});

test('--undo goes back past a later --strict, to what the installer wrote', () => {
  const scene = unhardened();
  const written = { ...scene.on('cp1').settings };
  const history = [false, true].map((strict, at) => {
    const made = plan(scene, { strict }).plan;
    for (const { step } of made.steps)
      if (step.kind === 'harden') scene.configure(step.host, step.changes);
    return {
      ...begin(made, { id: `${at}`, by: 'ops', startedAtMs: at }),
      state: 'done',
      next: made.steps.length,
    };
  });
  const undo = planUndo(assess(scene.observe()), history, { kind: 'other' }, OPTIONS);
  const { changes } = undo.plan.steps
    .map(({ step }) => step)
    .find(({ kind, host }) => kind === 'harden' && host === 'cp1');
  expect({ ...scene.on('cp1').settings, ...changes }).toEqual({
    ...written,
    'initial-cluster-state': null,
  });
});

test('a member alone is not stopped where it would not be started again', () => {
  const scene = new Scene(2).remove('cp2', 'cp1').wipe('cp2');
  delete scene.on('cp1').settings['initial-cluster-state'];
  const beside = (mounted) => {
    const volume = { path: '/var/lib/etcd', declaredBy: '/etc/fstab', mounted };
    scene.set('cp1', { facts: { supervisor: KUBELET } }).set('cp2', { facts: { volume } });
    return plan(scene, { allowDowntime: true });
  };
  expect(stepsOf(beside(true))).toEqual(expect.arrayContaining(restart('cp1')));
  expect(beside(false)).toMatchObject({
    kind: 'refused',
    reason: expect.stringMatching(/would not be started again: .* not mounted on cp2/),
  });
});
