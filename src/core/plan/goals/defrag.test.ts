import { expect, test } from 'vitest';
import type { Alarm } from '../../model/member.ts';
import type { Answer, Observation } from '../../model/observation.ts';
import type { Request } from '../../model/request.ts';
import { diagnose } from '../../report/diagnose.ts';
import { assess } from '../../state/assess.ts';
import { memberOf, Scene } from '../../testdata/scene.ts';
import { planRequest } from '../plan-request.ts';
import { kindOf } from '../steps/all.ts';

const GIB = 2 ** 30;
const DEFRAG: Request = { kind: 'defrag', compact: false };
const REPAIR: Request = { kind: 'repair' };

const plan = (scene: Scene, request: Request = DEFRAG, allowDowntime = false) =>
  planRequest(assess(scene.observe()), { request, graceMs: 0, allowDowntime, snapshot: {} });

function stepsOf(...args: Parameters<typeof plan>) {
  const planned = plan(...args);
  if (planned.kind !== 'plan') throw new Error(planned.reason);
  return planned.plan.steps.map(({ step }) => step);
}
const outline = (...args: Parameters<typeof plan>) =>
  stepsOf(...args)
    .map((step) => (step.kind === 'defrag' ? step.name : step.kind))
    .join(' ');

function full(answer: Partial<Answer> = {}) {
  const scene = new Scene();
  const alarms = [{ memberId: memberOf(1).id, type: 'NOSPACE' as const }];
  for (const { name } of scene.machines)
    scene.configure(name, { 'quota-backend-bytes': String(2 * GIB) });
  return scene.set('cp1 cp2 cp3', { answer: { alarms, sizeBytes: 2 * GIB, ...answer } });
}

test('followers go first, and leadership moves before the leader', () => {
  expect(outline(new Scene())).toBe('snapshot cp2 cp3 move-leader cp1 verify');
  expect(outline(new Scene(), { kind: 'defrag', compact: true })).toMatch(/^snapshot compact cp2/);
});

const large = { answer: { sizeBytes: 6 * GIB, inUseBytes: 5 * GIB } };
test.for<[string, Scene, RegExp]>([
  ['a member that is down', new Scene().stop('cp3'), /cp3 is not/],
  ['a cluster of one', new Scene(1), /answers nothing/],
  ['3.5.5', new Scene().set('cp2', { answer: { version: '3.5.5' } }), /corrupt.*3\.5\.6/],
  ['3.4.3', new Scene().set('cp2', { answer: { version: '3.4.3' } }), /corrupt.*3\.4\.4/],
  [
    'too little room',
    new Scene().set('cp2', { ...large, facts: { freeBytes: 5 * GIB } }),
    /second copy/,
  ],
  [
    'a probe that could kill',
    new Scene().set('cp2', { ...large, facts: { livenessMs: 85_000 } }),
    /liveness probe.*85 s/,
  ],
])('it is refused with %s', ([, scene, reason]) => {
  expect(plan(scene)).toMatchObject({ kind: 'refused', reason: expect.stringMatching(reason) });
});

test('no history is discarded for a defragmentation that no size would allow', () => {
  const withRoom = (freeBytes: number) => full().set('cp2', { facts: { freeBytes } });
  expect(plan(withRoom(1e8), { kind: 'defrag', compact: true }).kind).toBe('refused');
  expect(plan(withRoom(1e8), REPAIR)).toMatchObject({
    kind: 'nothing',
    reason: expect.stringMatching(/cp2 has 95 MiB free/),
  });
  expect(outline(withRoom(GIB), REPAIR)).toContain('compact');
});

test.for<[Alarm['type'][], number, boolean]>([
  [['NOSPACE'], GIB, true],
  [['NOSPACE'], 1e8, false],
  [['NOSPACE', 'CORRUPT'], GIB, false],
  [[], GIB, false],
])('a stopped member with %s and %i bytes free compacts: %s', ([types, freeBytes, compacts]) => {
  const scene = new Scene(1).stop('cp1');
  const [host] = scene.observe().hosts;
  if (host?.kind !== 'reached' || host.disk.kind !== 'data') throw new Error('it has no data');
  const alarms = types.map((type) => ({ memberId: memberOf(1).id, type }));
  const database = { ...host.disk.database!, alarms, sizeBytes: 2 * GIB };
  scene.set('cp1', { disk: { ...host.disk, database }, facts: { freeBytes } });
  expect(outline(scene, REPAIR)).toContain('start');
  expect(outline(scene, REPAIR).includes('compact')).toBe(compacts);
});

test('their near misses are planned', () => {
  const answer = { version: '3.5.6', sizeBytes: 6 * GIB, inUseBytes: GIB };
  const facts = { freeBytes: 2 * GIB, livenessMs: 85_000 };
  expect(plan(new Scene().set('cp2', { answer, facts })).kind).toBe('plan');
  expect(plan(new Scene(1), DEFRAG, true).kind).toBe('plan');
});

test('with no host in reach, it says what was not checked', () => {
  const options = { request: DEFRAG, graceMs: 0, allowDowntime: false, snapshot: false } as const;
  const notesOf = (observation: Observation) => {
    const planned = planRequest(assess(observation), options);
    return planned.kind === 'plan' ? JSON.stringify(planned.plan.notes) : planned.reason;
  };
  expect(notesOf(new Scene().endpointsAlone().observe())).toContain('nor a liveness probe');
  expect(notesOf(new Scene().observePods())).toContain('so free disk space was not checked');
});

test('each step looks at the others, the room and the leader again', () => {
  const step = stepsOf(new Scene()).find((one) => one.kind === 'defrag')!;
  const next = (scene: Scene) => kindOf(step).next(step, assess(scene.observe()));
  expect(next(new Scene())).toMatchObject({ action: { kind: 'defrag' } });
  expect(next(new Scene().stop('cp3')).kind).toBe('wait');
  expect(next(new Scene().set('cp2', { facts: { freeBytes: 1000 } })).kind).toBe('fail');
  const led = new Scene().set('cp1 cp2 cp3', { answer: { leaderId: memberOf(2).id } });
  expect(next(led)).toMatchObject({ action: { kind: 'move-leader' } });
});

test('a voter that cannot be spared is left alone once NOSPACE has ended', () => {
  const next = (scene: Scene, allowDowntime = false) => {
    const steps = stepsOf(full().powerOff('cp3'), REPAIR, allowDowntime);
    const step = steps.find((one) => one.kind === 'defrag')!;
    return kindOf(step).next(step, assess(scene.powerOff('cp3').observe()));
  };
  expect(next(full()).kind).toBe('act');
  expect(next(new Scene())).toMatchObject({
    kind: 'refuse',
    reason: expect.stringMatching(/1 of 3 voters up/),
  });
  expect(next(new Scene(), true).kind).toBe('act');
});

test('repair discards history only where NOSPACE needs it, and can be ended', () => {
  const end = 'disarm-nospace prove-write verify';
  expect(outline(full(), REPAIR)).toBe(`snapshot compact cp2 cp3 move-leader cp1 ${end}`);
  expect(outline(full().powerOff('cp3'), REPAIR)).toBe(
    `snapshot compact cp2 move-leader cp1 ${end}`,
  );
  expect(outline(full({ sizeBytes: GIB }), REPAIR)).toBe(`snapshot ${end}`);
  expect(plan(full({ version: '3.5.4' }), REPAIR)).toMatchObject({
    kind: 'nothing',
    reason: expect.stringMatching(/corrupt.*quota-backend-bytes to 4294967296/),
  });
});

test.for<[Record<string, string>, number, boolean]>([
  [{ 'quota-backend-bytes': String(8 * 2 ** 20) }, 7 * 2 ** 20, true],
  [{ 'quota-backend-bytes': String(8 * 2 ** 20) }, 6 * 2 ** 20, false],
  [{ 'max-request-bytes': String(GIB / 2) }, 1.6 * GIB, true],
  [{}, 1.6 * GIB, false],
])(
  'a database with no room for one more request is full: %o, %i bytes',
  ([settings, sizeBytes, compacts]) => {
    const scene = full({ sizeBytes });
    for (const { name } of scene.machines) scene.configure(name, settings);
    expect(outline(scene, REPAIR).includes('compact')).toBe(compacts);
  },
);

test('one repair ends both alarms, and defragments only once the hashes have agreed', () => {
  const alarms = (['NOSPACE', 'CORRUPT'] as const).map((type) => ({
    memberId: memberOf(1).id,
    type,
  }));
  expect(outline(full({ alarms }), REPAIR)).toMatch(/^snapshot disarm compact .* disarm-nospace/);
  expect(plan(full({ alarms })).kind).toBe('refused');
});

test.for<[string, number, RegExp]>([
  ['cp1 cp2', 8 * GIB, /The quotas differ\. On cp3, set quota-backend-bytes to 8589934592/],
  ['cp1 cp2 cp3', 8, /Not even an empty database fits/],
])('a quota on %s of %i is named as the cause of NOSPACE', ([names, quota, words]) => {
  const scene = full();
  for (const name of names.split(' '))
    scene.configure(name, { 'quota-backend-bytes': String(quota) });
  const [finding] = diagnose(assess(scene.observe())).findings;
  expect(finding?.remedy.summary).toMatch(words);
  expect(finding?.remedy.command).toBeUndefined();
});

test('a database over its quota is critical before a write has raised the alarm', () => {
  const scene = full({ alarms: [], metrics: { quotaBytes: GIB, activePeers: [] } });
  expect(diagnose(assess(scene.observe())).findings).toContainEqual(
    expect.objectContaining({ code: 'quota-near', severity: 'critical' }),
  );
});

test('under an owner, the remedy for NOSPACE is defrag', () => {
  const scene = full().set('cp1 cp2 cp3', { facts: { layout: 'k3s' } });
  const { findings } = diagnose(assess(scene.observe()));
  expect(findings[0]?.remedy.command).toBe('quorate defrag --compact');
  expect(outline(scene, { kind: 'defrag', compact: true })).toMatch(/disarm-nospace prove-write/);
});
