import { expect, test } from 'vitest';
import { diagnose } from '../../report/diagnose.ts';
import { Scene } from '../../testdata/scene.ts';
import { assess } from '../assess.ts';

const [MIN, MAX] = [{ 'tls-min-version': 'TLS1.3' }, { 'tls-max-version': 'TLS1.2' }];
const suites = (...names: string[]) => ({
  'cipher-suites': names.map((name) => `TLS_ECDHE_RSA_WITH_${name}`).join(','),
});
const [AES, CHACHA] = ['AES_128_GCM_SHA256', 'CHACHA20_POLY1305'];
const remedyOf = (observation, wanted = 'partial-partition') =>
  diagnose(assess(observation)).findings.find(({ code }) => code === wanted).remedy.summary;
const cut = (cp2, cp3) =>
  new Scene()
    .configure('cp2', cp2)
    .configure('cp3', cp3)
    .set('cp3', { misses: ['cp2'] });

test.for([
  ['versions', MIN, MAX, /tls-min-version on cp2, or tls-max-version on cp3/],
  [
    'suites',
    suites(AES),
    { ...MAX, ...suites(CHACHA) },
    /cipher-suites on cp2, or cipher-suites on cp3/,
  ],
  ['suites under TLS 1.3', suites(AES), suites(CHACHA), /Check the network/],
  [
    'two names of a suite',
    suites(`${CHACHA}_SHA256`),
    { ...MAX, ...suites(CHACHA) },
    /Check the network/,
  ],
  ['one list', {}, { ...MAX, ...suites(AES) }, /Check the network/],
  ['one floor', MIN, {}, /Check the network/],
] as const)('a cut link with %s', ([, cp2, cp3, remedy]) => {
  expect(remedyOf(cut(cp2, cp3).observe())).toMatch(remedy);
  expect(remedyOf(cut(cp2, cp3).observePods())).toMatch(remedy);
});

test('without a quorum, each host is told its own setting', () => {
  const scene = new Scene(2).configure('cp1', MIN).configure('cp2', MAX);
  expect(remedyOf(scene.set('cp2', { misses: ['cp1'] }).observe(), 'no-quorum')).toContain(
    'tls-min-version on cp1, tls-max-version on cp2',
  );
});
