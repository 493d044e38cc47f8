import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod/mini';
import { describe, expect, test } from 'vitest';
import { OBSERVATION_FILE } from '../../src/commands/check.ts';
import { readStored } from '../../src/commands/stored.ts';
import { render } from '../../src/core/text/command.ts';
import { planRecover } from '../../src/core/plan/goals/recover.ts';
import { planRestore } from '../../src/core/plan/goals/restore.ts';
import { begin } from '../../src/core/plan/operation/operation.ts';
import { overriding } from '../../src/core/plan/operation/overriding.ts';
import { Plan, StoredPlan } from '../../src/core/plan/plan.ts';
import { rewound } from '../../src/core/plan/operation/resume.ts';
import { kindOf } from '../../src/core/plan/steps/all.ts';
import { diagnose } from '../../src/core/report/diagnose.ts';
import { assess } from '../../src/core/state/assess.ts';
import { Scene } from '../../src/core/testdata/scene.ts';

// Real observations of each scenario, changed where a test says so.
const FOLDER = join(import.meta.dirname, 'testdata/observations');
const NAMES = readdirSync(FOLDER).map((file) => file.replace(/\.json$/, ''));
const SUCCESSOR = 0xabcn;

async function seen(name: string, alter = (_hosts) => {}) {
  const { clusters } = await readStored(join(FOLDER, `${name}.json`), OBSERVATION_FILE);
  const { observation } = clusters[0];
  alter(Object.fromEntries(observation.hosts.map((host) => [host.name, host])));
  return assess(observation);
}

const options = {
  request: { kind: 'recover' },
  graceMs: 0,
  allowDowntime: false,
  snapshot: {},
  gone: [],
  past: [],
  mint: () => ({ token: 'new', clusterId: SUCCESSOR }),
};
const recover = (now, more = {}) => planRecover(now, { ...options, keep: undefined, ...more });
const backup = {
  source: '/s.db',
  sha256: 'a',
  sizeBytes: 1,
  revision: 9,
  members: [],
  warnings: [],
};
const restore = (now, more = {}) => planRestore(now, backup, { ...options, again: false, ...more });
const stepsOf = ({ plan }) => plan.steps.map(({ step }) => step);
const hostsAt = (planned, kind) => stepsOf(planned).flatMap((s) => (s.kind === kind ? s.host : []));

function route(planned) {
  if (planned.kind !== 'plan') return planned.kind;
  const { recovery } = planned.plan;
  if (!recovery) return 'start';
  return `${recovery.successor ? 'rebuild' : 'readmit'} ${recovery.keeps.toSorted().join()}`;
}

test('left to itself, recover gives up data only in the scenarios that prove which', async () => {
  const routes = {};
  for (const name of NAMES) routes[name] = route(recover(await seen(name)));
  expect(Object.fromEntries(Object.entries(routes).filter(([, to]) => to !== 'nothing'))).toEqual({
    'all-lost': 'refused',
    'moved-all': 'rebuild cp1,cp2,cp3',
    // A salvage is planned from a further reading of the disks, which no observation holds.
    'power-cut': 'refused',
    'quorum-lost': 'rebuild cp1',
    'rival-restore': 'refused',
    'seen-from-outside': 'refused',
    spliced: 'refused',
    'spliced.endpoints': 'refused',
    'split-founder.endpoints': 'refused',
    'split-majority.endpoints': 'refused',
    'split-founder': 'readmit cp2,cp3',
    'split-joiner': 'readmit cp1,cp2',
    'split-majority': 'rebuild cp3',
    'stale-and-blank': 'refused',
    'stale-survivor': 'rebuild cp1,cp2',
    'stopped-two': 'start',
    'typo-add': 'rebuild cp1',
  });
});

test('never ranks copies that are not proven to be one history', async () => {
  const now = await seen('stale-survivor', (hosts) => {
    for (const host of Object.values(hosts)) delete host.fingerprints;
  });
  expect(recover(now).reason).toMatch(/nothing proves/);
  expect(route(recover(now, { keep: 'cp1' }))).toBe('rebuild cp1');
});

test.for([
  ['an unreadable disk', (host) => (host.disk = { kind: 'unreadable', reason: 'denied' })],
  ['no volume', ({ facts }) => (facts.volume = { path: '/v', declaredBy: 'x', mounted: false })],
  ['no way to stop etcd', ({ facts }) => (facts.supervisor.controllable = false)],
])('a voter with %s has to be named gone', async ([, alter]) => {
  const now = await seen('quorum-lost', ({ cp3 }) => alter(cp3));
  for (const plan of [recover, restore]) {
    expect(render(plan(now).next)).toMatch(/--gone cp3`/);
    expect(hostsAt(plan(now, { gone: ['cp3'] }), 'launch')).toEqual(['cp1', 'cp2']);
  }
  expect(() => recover(now, { gone: ['cp9'] })).toThrow(/names no host or member/);
});

test('--gone does not cover a copy that is seen to serve', async () => {
  const now = await seen('split-joiner', ({ cp3 }) => (cp3.facts.supervisor.controllable = false));
  expect(recover(now, { gone: ['cp3'] }).reason).toMatch(/cp3 is serving clients/);
  expect(recover(await seen('split-joiner'), { gone: ['cp1'] }).kind).toBe('plan');
});

test('too little space is found before anything is stopped', async () => {
  const now = await seen('split-majority', ({ cp3 }) => (cp3.facts.freeBytes = 200e6));
  expect(recover(now).reason).toMatch(/cp3 has 191 MiB free/);
});

test('with static pods, API servers go first and come back last', async () => {
  const now = await seen('split-majority', (hosts) => {
    for (const { facts } of Object.values(hosts)) {
      facts.supervisor.restartsOnEdit = true;
      facts.apiServer = {
        manifest: '/m',
        etcdServers: ['https://127.0.0.1:2379'],
        inService: true,
      };
    }
  });
  const planned = recover(now);
  expect([...new Set(stepsOf(planned).map(({ kind }) => kind))].join(' ')).toBe(
    'park-api-server fence salvage stage configure swap launch await-member clear-alarms verify ready-api-server',
  );
  expect(hostsAt(planned, 'fence').at(-1)).toBe('cp3');
  expect(hostsAt(planned, 'ready-api-server')).toHaveLength(3);
  expect(z.decode(Plan, JSON.parse(JSON.stringify(z.encode(Plan, planned.plan))))).toEqual(
    planned.plan,
  );
});

describe('an interrupted readmission', () => {
  const verdicts = (planned, now) =>
    stepsOf(planned)
      .filter(({ kind }) => kind === 'fence' || kind === 'discard')
      .map((step) => (overriding(planned.plan, step, now) ?? kindOf(step).next(step, now)).kind);

  test('leaves alone a member that has joined on that host since', () => {
    const split = assess(new Scene().foundAgain('cp3', 2).observe());
    const planned = recover(split);
    expect(verdicts(planned, split)).toEqual(['act', 'act']);
    const mended = new Scene().register('cp3', { id: 0xb3n }).set('cp3', { memberId: 0xb3n });
    expect(verdicts(planned, assess(mended.observe()))).toEqual(['refuse', 'refuse']);
  });

  test('stops no voter that the kept side has come to need', () => {
    const planned = recover(assess(new Scene().foundAgain('cp3', 2).observe()));
    expect(verdicts(planned, assess(new Scene().stop('cp2').observe()))).toEqual(['wait', 'wait']);
  });
});

describe('an interrupted rebuild', () => {
  const at = (planned, kind) => ({
    ...begin(planned.plan, { id: 'x', by: 'me', startedAtMs: 0 }),
    next: stepsOf(planned).findLastIndex((step) => step.kind === kind),
  });
  const resumesAt = (operation, now) =>
    operation.plan.steps[rewound(operation, now).next].step.kind;

  test('takes a new snapshot only while no host has the new data', async () => {
    const now = await seen('moved-all');
    const planned = recover(now);
    expect(['stage', 'swap', 'verify'].map((kind) => resumesAt(at(planned, kind), now))).toEqual([
      'fence',
      'fence',
      'launch',
    ]);
    for (const alter of [
      ({ cp2 }) => (cp2.disk.clusterId = SUCCESSOR),
      ({ cp2 }) => Object.assign(cp2, { kind: 'unreachable', fault: 'unreachable', reason: '' }),
    ])
      expect(resumesAt(at(planned, 'swap'), await seen('moved-all', alter))).toBe('swap');
    const emptied = await seen('moved-all', ({ cp2 }) => (cp2.disk = { kind: 'empty' }));
    expect(resumesAt(at(planned, 'swap'), emptied)).toBe('stage');
  });

  test('is never closed by a refusal past its point of no return, whatever is seen', async () => {
    const planned = recover(await seen('quorum-lost'));
    const rest = stepsOf(planned).slice(at(planned, 'swap').pointOfNoReturn);
    for (const name of NAMES) {
      const now = await seen(name);
      for (const step of rest) {
        const verdict = overriding(planned.plan, step, now) ?? kindOf(step).next(step, now);
        expect(verdict.kind, `${step.kind} in ${name}`).not.toBe('refuse');
        expect(verdict.action?.kind, `${step.kind} in ${name}`).not.toBe('start');
      }
    }
  });
});

describe('beside a member that runs without its files', () => {
  const sceneWith = (wal) =>
    new Scene(5)
      .set('cp1 cp2 cp3 cp4 cp5', { facts: { walDir: '/var/lib/etcd/member/wal' } })
      .wipe('cp3 cp4 cp5')
      .write('cp1', ['put late'])
      .set('cp1', { disk: { kind: 'no-log' }, answer: { term: 3 } })
      .set('cp2', { state: 'stopped', tail: ['put a', 'put b'], wal });
  const sourceIn = (planned) =>
    stepsOf(planned).find(({ kind }) => kind === 'salvage' || kind === 'snapshot');

  test('a longer tail of an earlier term is not taken for the fresher', () => {
    const now = assess(sceneWith({ lastTerm: 2 }).observe());
    expect(recover(now)).toMatchObject({
      kind: 'refused',
      next: expect.stringContaining('--keep cp1'),
    });
    const planned = recover(now, { keep: 'cp1' });
    expect(sourceIn(planned)).toMatchObject({ kind: 'snapshot', host: 'cp1', restores: true });
    const { pointOfNoReturn } = begin(planned.plan, { id: '1', by: 'me', startedAtMs: 0 });
    expect(stepsOf(planned)[pointOfNoReturn].kind).toBe('fence');
  });

  test('one of the same term holds all that it has', () => {
    expect(sourceIn(recover(assess(sceneWith({ lastTerm: 3 }).observe())))).toMatchObject({
      kind: 'salvage',
      copies: [{ host: 'cp2' }],
    });
  });
});

describe('printed commands', () => {
  const TARGET = ['--ssh', 'ops@cp2'];
  const commandsIn = (prose) => render(prose, TARGET).match(/(?<=`)quorate [^`]+/g);

  test.for(['rival-restore', 'spliced'])(
    '%s: each side has a command that keeps it',
    async (name) => {
      const now = await seen(name);
      const commands = commandsIn(recover(now).next);
      const kept = commands.map(
        (line) => /^quorate recover --keep (\S+) --ssh ops@cp2$/.exec(line)[1],
      );
      const plans = kept.map((keep) => recover(now, { keep }).plan);
      expect(plans).toHaveLength(now.histories.length);
      expect(plans.flatMap(({ recovery }) => recovery.keeps as string[]).toSorted()).toEqual([
        'cp1',
        'cp2',
        'cp3',
      ]);
    },
  );

  test("a stored plan's notes are strings for programs, and get the target of whoever reads them", async () => {
    const now = await seen('quorum-lost', (hosts) => {
      for (const key of Object.keys(hosts.cp3)) delete hosts.cp3[key];
      Object.assign(hosts.cp3, { kind: 'unreachable', name: 'cp3', reason: 'timed out' });
    });
    const stored = JSON.parse(
      JSON.stringify(z.encode(StoredPlan, recover(now, { gone: ['cp3'] }).plan)),
    );
    expect(stored.notes).toContainEqual(expect.stringContaining('`quorate member add cp3`'));
    const { notes } = z.decode(StoredPlan, stored);
    expect(notes.flatMap((note) => commandsIn(note) ?? [])).toContain(
      'quorate member add cp3 --ssh ops@cp2',
    );
    expect(z.decode(StoredPlan, { ...stored, prose: undefined }).notes).toEqual(stored.notes);
  });

  test('a backup that only the operator can name is asked for in words', () => {
    const scene = new Scene().wipe('cp1').wipe('cp2').wipe('cp3');
    const { remedy } = diagnose(assess(scene.observe()), [], TARGET).findings.find(
      ({ code }) => code === 'no-quorum',
    );
    expect(remedy.command).toBeUndefined();
    expect(remedy.summary).toContain(
      '`quorate restore SNAPSHOT --ssh ops@cp2`, where SNAPSHOT is its path',
    );
  });
});
