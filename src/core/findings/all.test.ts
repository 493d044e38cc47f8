import { describe, expect, test } from 'vitest';
import { FINDING_CODES, type FindingCode } from '../model/codes.ts';
import { reachedHosts } from '../model/observation.ts';
import { diagnose } from '../report/diagnose.ts';
import { assess } from '../state/assess.ts';
import { memberOf, Scene } from '../testdata/scene.ts';
import { CONFIG } from './testdata/config.ts';
import { HISTORY } from './testdata/history.ts';
import { KUBERNETES } from './testdata/kubernetes.ts';
import { MEMBERS } from './testdata/members.ts';
import { NETWORK } from './testdata/network.ts';
import { QUORATE } from './testdata/quorate.ts';
import { STATEFULSET } from './testdata/statefulset.ts';
import { STORAGE } from './testdata/storage.ts';
import { type Edit, reportOn, ALL, denied } from './testdata/scenes.ts';

const CASES = {
  ...CONFIG,
  ...HISTORY,
  ...KUBERNETES,
  ...MEMBERS,
  ...NETWORK,
  ...QUORATE,
  ...STATEFULSET,
  ...STORAGE,
};

describe.for(FINDING_CODES)('%s', (code) => {
  test.for(Object.entries(CASES[code].raised))('is raised: %s', ([, raising]) => {
    const [edit, ...others] = [raising].flat() as [Edit, ...FindingCode[]];
    const found = reportOn(edit).findings.filter(
      (one) => one.severity !== 'info' || one.code === code,
    );
    expect(new Set(found.map((one) => one.code))).toEqual(new Set([code, ...others]));
    for (const { evidence } of found) expect(evidence).not.toEqual([]);
  });

  test.for(Object.entries(CASES[code].nearMisses))('is not raised: %s', ([, edit]) => {
    expect(reportOn(edit).findings.map((one) => one.code)).not.toContain(code);
  });
});

test('a healthy, strictly hardened cluster has no finding at all', () => {
  expect(reportOn(() => {})).toMatchObject({ status: 'ok', tolerates: 1, findings: [] });
});

test('a member that is down is critical only where no further failure can be survived', () => {
  expect(reportOn((s) => s.stop('cp3'), 5)).toMatchObject({ status: 'warning', tolerates: 1 });
  expect(reportOn((s) => s.stop('cp3 cp4'), 5)).toMatchObject({ status: 'critical', tolerates: 0 });
});

test('a cluster that was not seen to work is unknown, and none of its members healthy', () => {
  const { status, members } = reportOn((s) => s.set(ALL, { failure: 'denied' }));
  expect([status, ...members.map(({ healthy }) => healthy)]).toEqual([
    'unknown',
    false,
    false,
    false,
  ]);
});

test('alarms read the same in whichever order etcd lists them', () => {
  const alarms = [1, 2, 3].map((n) => ({ memberId: memberOf(n).id, type: 'NOSPACE' as const }));
  const [forwards, backwards] = [alarms, alarms.toReversed()].map(
    (listed) => reportOn((s) => s.set(ALL, { answer: { alarms: listed } })).findings,
  );
  expect(forwards).toMatchObject([{ code: 'alarm' }]);
  expect(backwards).toEqual(forwards);
});

test('a cut is blamed on the member that misses the most', () => {
  const { findings } = reportOn((s) => s.set('cp5', { misses: ['cp2', 'cp3'] }), 5);
  expect(findings.map(({ summary }) => summary)).toEqual(['cp5 is cut off from cp2 and cp3']);
});

test.for<[string, Edit]>([
  ['a start that could lose writes', (s) => s.stop('cp1').wipe('cp2').powerOff('cp3')],
  [
    'a change during a split',
    (s) => s.foundAgain('cp3', 5).configure('cp1', { 'initial-cluster-state': 'new' }),
  ],
  ['the removal of a machine that may be rebooting', (s) => s.powerOff('cp3')],
])('no remedy offers %s', ([, edit]) => {
  const commands = reportOn(edit).findings.flatMap(({ remedy }) => remedy.command ?? []);
  expect(commands.filter((command) => !command.startsWith('quorate recover'))).toEqual([]);
});

test('repair is offered for the data, and never for a key or a folder above', () => {
  const commands = ['/var/lib/etcd', '/var/lib', '/pki/peer.key'].map((path) =>
    reportOn((s) => denied(path)(s.stop('cp3'))).findings.map(({ remedy }) => remedy.command),
  );
  expect(commands).toEqual([['quorate repair'], [undefined], [undefined]]);
});

test.for([
  ['3.4.7', 3, 'warning'],
  ['3.4.20', 1, 'warning'],
  ['3.4.20', 3, 'ok'],
  ['3.4.23', 1, 'ok'],
  ['3.5.5', 3, 'warning'],
  ['3.5.6', 1, 'ok'],
] as const)('etcd %s, with %i members, is %s', ([version, size, status]) => {
  expect(
    reportOn((s) => s.set('cp1' + (size > 1 ? ' cp2 cp3' : ''), { answer: { version } }), size)
      .status,
  ).toBe(status);
});

test.for<FindingCode>([
  'cannot-start',
  'config-drift',
  'data-misplaced',
  'force-new-cluster-set',
  'initial-cluster-stale',
  'unsafe-bootstrap',
])('%s names the file that holds the setting, and not the unit that reads it', (code) => {
  const texts = Object.values(CASES[code].raised).map((raised) => {
    const scene = new Scene(3);
    (Array.isArray(raised) ? raised[0] : raised)(scene);
    const observation = scene.observe();
    for (const { facts } of reachedHosts(observation)) {
      if (facts.config.kind !== 'read') continue;
      const running = facts.process.kind === 'running' ? facts.process.settings : {};
      const flags = Object.keys({ ...facts.config.settings, ...running });
      const origins = Object.fromEntries(flags.map((flag) => [flag, '/etc/held.env']));
      Object.assign(facts.config, { path: '/etc/reader.service', origins });
    }
    const finding = diagnose(assess(observation), []).findings.find((one) => one.code === code);
    return JSON.stringify([finding?.summary, finding?.evidence, finding?.remedy]);
  });
  expect(texts.join('\n')).toContain('/etc/held.env');
});
