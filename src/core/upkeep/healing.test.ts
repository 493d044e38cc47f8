import { describe, expect, test } from 'vitest';
import { requestInWords } from '../model/released-request.ts';
import { planRepair } from '../plan/goals/repair.ts';
import { assess } from '../state/assess.ts';
import { CLUSTER_ID, NOW_MS, Scene } from '../testdata/scene.ts';
import { type Attempt, mergeAttempts } from './attempts.ts';
import { type Clock, decideHealing, type HealPolicy, updateClocks } from './healing.ts';

type Edit = (scene: Scene) => unknown;

const MINUTE = 60_000;
const POLICY: HealPolicy = {
  graceMs: MINUTE,
  orphanGraceMs: 10 * MINUTE,
  budget: 3,
  backOffMs: MINUTE,
  harden: undefined,
};

function seen(edit: Edit, size = 5) {
  const scene = new Scene(size);
  edit(scene);
  return assess(scene.observe());
}

/** The decision after a series of looks, each at a number of seconds. */
function after(
  looks: [number, Edit][],
  { policy = {}, ...state }: Record<string, object | boolean> = {},
) {
  const whole = { ...POLICY, ...(policy as object) };
  let clocks: Clock[] = [];
  for (const [seconds, edit] of looks)
    clocks = updateClocks(clocks, seen(edit), whole, seconds * 1000);
  const [seconds, edit] = looks.at(-1)!;
  const known = { attempts: [], paused: false, ignore: [], ...state };
  return decideHealing(seen(edit), whole, { ...known, clocks, steadyMs: seconds * 1000 });
}
const lasting = (edit: Edit, seconds = 3600, more = {}) =>
  after(
    [
      [0, edit],
      [seconds, edit],
    ],
    more,
  );

const wiped: Edit = (s) => s.wipe('cp3');
const orphan: Edit = (s) => s.destroy('cp3');
const healthy: Edit = () => {};
const unfinished =
  (command: string, lockHolder?: string): Edit =>
  (s) => {
    const observe = s.observe.bind(s);
    const journal = {
      open: [
        { id: 'x', request: requestInWords(command), command, step: '', joins: false, hosts: [] },
      ],
      endedIds: [],
      superseded: [],
    };
    s.observe = () => {
      const observation = observe();
      Object.assign(observation.hosts[0]!, { journal, lockHolder });
      return observation;
    };
  };

test.for<[string, Edit, number]>([
  ['a lost disk', wiped, 60],
  ['a stopped member', (s) => s.stop('cp3'), 60],
  ['a majority that is only stopped', (s) => s.stop('cp1 cp2 cp3'), 60],
  ['force-new-cluster', (s) => s.configure('cp1', { 'force-new-cluster': 'true' }), 60],
  ['an orphan', orphan, 600],
  ['a lost disk beside an orphan', (s) => s.destroy('cp3').wipe('cp4'), 600],
])('%s is repaired at the end of its grace, and no sooner', ([, edit, seconds]) => {
  expect(lasting(edit, seconds - 1).kind).toBe('waiting');
  expect(lasting(edit, seconds)).toMatchObject({ kind: 'go', request: { kind: 'repair' } });
  const options = { request: { kind: 'repair' }, graceMs: 0, allowDowntime: false, snapshot: {} };
  expect(planRepair(seen(edit), options).kind).toBe('plan');
});

describe('the clock', () => {
  test('starts again after the fault has passed', () => {
    expect(
      after([
        [0, wiped],
        [5, healthy],
        [60, wiped],
      ]).kind,
    ).toBe('waiting');
  });
  test('runs on through one turn of a crash loop', () => {
    const stopped: Edit = (s) => s.stop('cp3');
    expect(
      after([
        [0, wiped],
        [50, wiped],
        [55, stopped],
        [60, wiped],
      ]).kind,
    ).toBe('go');
  });
  test('of an orphan starts again at any doubt', () => {
    const listed: Edit = (s) => s.powerOff('cp3');
    expect(
      after([
        [0, orphan],
        [590, orphan],
        [595, listed],
        [600, orphan],
      ]).kind,
    ).toBe('waiting');
  });
  test('of an old fault does not hurry a new one', () => {
    expect(
      after([
        [0, wiped],
        [600, (s) => s.wipe('cp3').stop('cp4')],
      ]).kind,
    ).toBe('waiting');
  });
});

test.for<[string, Edit, object?]>([
  ['more than one history', (s) => s.wipe('cp3').foundAgain('cp4', 5)],
  ['cp4 cannot be reached', (s) => s.wipe('cp3').powerOff('cp4')],
  ['evidence is incomplete', (s) => s.wipe('cp3').set('cp4', { failure: 'denied' })],
  ['host of cp1 is not known', (s) => s.stop('cp3').endpointsAlone()],
  ['no copy', (s) => s.wipe('cp1 cp2 cp3 cp4 cp5')],
  [
    'not the cluster',
    (s) =>
      (s.wipe('cp3').watched = { accept: [], memory: { clusterId: 7n, revision: 1, atMs: 0 } }),
  ],
  ['"quorate recover" is unfinished', unfinished('recover')],
  ['"quorate restore a.db" is unfinished', unfinished('restore a.db')],
  ['"quorate harden" is unfinished', unfinished('harden')],
  ['another run', unfinished('repair', 'someone')],
  ['paused', wiped, { paused: true }],
  ['is ignored', wiped, { ignore: ['member-data-lost'] }],
])('it stands still: %s', ([why, edit, state]) => {
  expect(lasting(edit, 3600, state)).toEqual({ kind: 'held', why: expect.stringContaining(why) });
});

describe('with every member stopped', () => {
  const ALL = 'cp1 cp2 cp3 cp4 cp5';
  const onDisk = seen(healthy).main!.copies[0]!.database!.revision;
  const reached = { clusterId: CLUSTER_ID, revision: onDisk + 1, atMs: NOW_MS - MINUTE };
  const stopped =
    (watched: object, ahead?: string): Edit =>
    (s) => {
      if (ahead) s.write(ahead, ['put late']);
      s.stop(ALL).watched = { accept: [], ...watched };
    };

  test.for<[string, Edit, string, object?]>([
    [
      'disks that reach what it remembers',
      stopped({ memory: { ...reached, revision: onDisk } }),
      'go',
    ],
    ['disks that do not', stopped({ memory: reached }), 'held'],
    ['a minority that lags', stopped({ memory: reached }, 'cp1 cp2 cp3'), 'go'],
    ['a majority that lags', stopped({ memory: reached }, 'cp1 cp2'), 'held'],
    ['disks of another cluster', stopped({ memory: { ...reached, clusterId: 7n } }), 'held'],
    ['an archive that goes further', stopped({}), 'held', reached],
    ["another cluster's archive", stopped({}), 'go', { ...reached, clusterId: 7n }],
    ['an archive from before an acceptance', stopped({ acceptedAtMs: NOW_MS }), 'go', reached],
  ])('%s', ([, edit, kind, archived]) => {
    expect(lasting(edit, 3600, { archived }).kind).toBe(kind);
  });
});

test('it does not wait for a hash that was left out to spare the cluster', () => {
  const decide = (spared: boolean) => {
    const gaps = [{ what: 'Some values', why: '', advice: '', spared }];
    const now = assess({ ...seen(wiped).observation, gaps });
    const known = { attempts: [], paused: false, ignore: [], steadyMs: 60 * MINUTE };
    return decideHealing(now, POLICY, { ...known, clocks: updateClocks([], now, POLICY, 0) }).kind;
  };
  expect([decide(true), decide(false)]).toEqual(['go', 'held']);
});

test('it resumes a repair whose run has died', () => {
  expect(lasting(unfinished('repair'))).toMatchObject({ kind: 'go', request: { kind: 'repair' } });
});

test('it hardens only where asked to, and repairs first', () => {
  const undone: Edit = (s) => s.configure('cp1', { 'initial-cluster-state': 'new' });
  const asked = { policy: { harden: 'strict' } };
  expect(lasting(undone).kind).toBe('idle');
  expect(lasting(healthy, 3600, asked).kind).toBe('idle');
  expect(lasting(undone, 3600, asked)).toMatchObject({ request: { kind: 'harden', strict: true } });
  expect(lasting((s) => undone(s.wipe('cp3')), 3600, asked)).toMatchObject({
    request: { kind: 'repair' },
  });
});

describe('earlier attempts', () => {
  const faults = 'member-data-lost on cp3';
  const made = (outcome: Attempt['outcome'], ...minutesAgo: number[]): Attempt[] =>
    minutesAgo.map((ago) => ({ id: `${ago}`, atMs: NOW_MS - ago * MINUTE, faults, outcome }));

  test.for<[string, Attempt[], string]>([
    ['three in a day', made('done', 1400, 60, 30), 'held'],
    ['one of them cut short by a crash', [...made('started', 90), ...made('done', 60, 30)], 'held'],
    ['one of them over a day ago', made('done', 1441, 60, 30), 'go'],
    ['a failure just now', made('stopped', 0.9), 'waiting'],
    ['a failure a minute ago', made('stopped', 1), 'go'],
    ['a third refusal, 3 minutes ago', made('refused', 9, 6, 3), 'waiting'],
    ['a third refusal, 4 minutes ago', made('refused', 9, 6, 4), 'go'],
    ['a refusal for other faults', [{ ...made('refused', 0)[0]!, faults: 'other' }], 'go'],
    ['a failure, then a success', [...made('stopped', 0.5), ...made('done', 0.2)], 'go'],
  ])('%s', ([, attempts, kind]) => {
    expect(lasting(wiped, 3600, { attempts }).kind).toBe(kind);
  });

  test('no number of refusals pushes a change out of the record', () => {
    const refusals = made('refused', ...Array.from({ length: 99 }, (_, ago) => ago));
    const kept = mergeAttempts(
      [...made('done', 200), ...made('started', 200), ...refusals],
      NOW_MS,
    );
    expect(kept).toHaveLength(25);
    expect(kept[0]).toEqual(made('done', 200)[0]);
  });
});
