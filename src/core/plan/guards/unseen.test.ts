import { describe, expect, test } from 'vitest';
import * as z from 'zod/mini';
import type { Request } from '../../model/request.ts';
import { diagnose } from '../../report/diagnose.ts';
import { assess } from '../../state/assess.ts';
import { Scene } from '../../testdata/scene.ts';
import { planRecover } from '../goals/recover.ts';
import { planRepair } from '../goals/repair.ts';
import { begin, noteOf, Operation } from '../operation/operation.ts';
import { Outline, pastOperationOf } from '../operation/outline.ts';
import { whyNotStart } from './intact.ts';

function plan(scene: Scene, request: Request) {
  const mint = () => ({ token: 'token', clusterId: 9n });
  const options = { graceMs: 0, allowDowntime: false, snapshot: {}, gone: [], past: [], mint };
  const planner = request.kind === 'repair' ? planRepair : planRecover;
  return planner(assess(scene.observe()), { ...options, ...request, request });
}

function expectNoCommand(scene: Scene, why: RegExp) {
  const { findings } = diagnose(assess(scene.observe()));
  expect(findings.find(({ code }) => code === 'no-quorum').remedy.summary).toMatch(why);
  expect(findings.flatMap(({ remedy }) => remedy.command ?? [])).toEqual([]);
  for (const kind of ['repair', 'recover'] as const)
    expect(plan(scene, { kind }).reason).toMatch(why);
}

describe('a member alone, beside a host whose volume', () => {
  const alone = (mounted: boolean) => {
    const volume = { path: '/var/lib/etcd', declaredBy: '/etc/fstab', mounted };
    return new Scene(2)
      .foundAgain('cp1', 2)
      .stop('cp1')
      .wipe('cp2')
      .set('cp2', { facts: { volume } });
  };

  test('is not mounted, stays stopped', () => {
    expect(whyNotStart(assess(alone(false).observe()))).toMatch(/not mounted on cp2/);
    expectNoCommand(alone(false), /not mounted on cp2/);
  });

  test('is not mounted, stays stopped when only another is given up', () => {
    expect(
      whyNotStart(assess(alone(false).observe()), { kind: 'recover', gone: ['cp9'] }),
    ).toBeDefined();
  });

  test('is mounted, or is given up, may start', () => {
    expect(whyNotStart(assess(alone(true).observe()))).toBeUndefined();
    expect(
      whyNotStart(assess(alone(false).observe()), { kind: 'recover', gone: ['cp2'] }),
    ).toBeUndefined();
  });
});

describe('the side that a stopped recovery has fenced', () => {
  const split = () =>
    new Scene(2)
      .foundAgain('cp2', 2)
      .set('cp1 cp2', { facts: { walDir: '/var/lib/etcd/member/wal' } });
  const recovery = () =>
    begin(plan(split(), { kind: 'recover' }).plan, { id: '1', by: 'ops', startedAtMs: 1 });
  const after = (scene: Scene, changes = {}) => {
    const stored = z.encode(Operation, { ...recovery(), state: 'abandoned', ...changes });
    const operations = [pastOperationOf(z.parse(Outline, stored), 2)];
    return scene.set('cp2', { traces: { operations, superseded: [], databases: [] } });
  };
  const fenced = () => split().stop('cp2').powerOff('cp1');

  test('is not taken for the only one, by `check` or by a plan', () => {
    expectNoCommand(after(fenced()), /chose the data on cp1/);
    expectNoCommand(after(fenced().destroy('cp1')), /chose the data on cp1/);
  });

  test('nor by a plan that abandons that recovery', () => {
    const scene = fenced().set('cp2', { journal: { open: [noteOf(recovery(), 'cp2')] } });
    expect(plan(scene, { kind: 'repair' }).reason).toMatch(/chose the data on cp1/);
  });

  test.for([{ keep: 'cp2' }, { gone: ['cp1'] }])(
    'starts on the word of the operator: %o',
    (word) => {
      const scene = after(fenced());
      const planned = plan(scene, { kind: 'recover', ...word });
      expect(planned.kind).toBe('plan');
      const operation = begin(planned.plan, { id: '2', by: 'ops', startedAtMs: 3 });
      scene.set('cp2', { journal: { open: [noteOf(operation, 'cp2')] } });
      expect(whyNotStart(assess(scene.observe()))).toBeUndefined();
    },
  );

  test('is no concern once the data was set aside', () => {
    const next = recovery().plan.steps.length;
    expect(plan(after(fenced(), { next }), { kind: 'repair' }).kind).toBe('plan');
  });
});
