import { expect, test } from 'vitest';
import { assess } from '../state/assess.ts';
import { memberOf, Scene } from '../testdata/scene.ts';
import { diagnose } from './diagnose.ts';
import { firstRemedy, nextEntry, overviewOf } from './overview.ts';

const of = (scene: Scene) => overviewOf(diagnose(assess(scene.observe())));
const nextOf = (...overviews: ReturnType<typeof of>[]) => firstRemedy(nextEntry(overviews)!);
const listOf = (...numbers: number[]) => ({
  'initial-cluster': numbers.map((n) => `cp${n}=${memberOf(n).peerUrls[0]}`).join(','),
});
const unhardened = (scene: Scene) => scene.configure('cp1', { 'initial-cluster-state': 'new' });

test.for<[string, Scene]>([
  ['No fault was found', new Scene()],
  ['One more failure stops the cluster: cp3 is stopped', new Scene().stop('cp3')],
  ['Serving, but at risk: cp3 is stopped', new Scene(5).stop('cp3')],
  ['Reads and writes fail: cp2 is stopped (also cp3)', new Scene().stop('cp2 cp3')],
  [
    'Serving, but at risk: with an empty disk, cp1 could found a new, empty cluster',
    unhardened(new Scene()),
  ],
  [
    'Its health is not known: cp1 is alive, but would not tell quorate its state (also cp2 and cp3)',
    new Scene().set('cp1 cp2 cp3', { failure: 'denied' }),
  ],
])('the headline: %s', ([headline, scene]) => {
  expect(of(scene).headline).toBe(headline);
});

test.for([
  ['pods', new Scene().observePods()],
  ['endpoints', new Scene().endpointsAlone().observe()],
] as const)('with %s alone, what hides the health is named, and is next', ([, seen]) => {
  const gaps = [
    { what: 'Metrics could not be read', why: 'refused', advice: 'Open the port.' },
    { what: 'etcd could not be asked', why: 'no pods/exec', advice: 'Grant it.', decisive: true },
  ];
  const overview = overviewOf(diagnose(assess({ ...seen, gaps })));
  expect(overview.headline).toBe('Its health is not known: etcd could not be asked');
  expect(nextOf(overview).summary).toBe('Grant it.');
});

test('the three faults that init and two joins leave are one entry, with one remedy', () => {
  const { report, entries } = of(
    unhardened(new Scene())
      .configure('cp2', listOf(1, 2))
      .configure('cp3', listOf(1, 2, 3)),
  );
  expect(report.findings).toHaveLength(3);
  expect(entries).toMatchObject([
    { code: 'unsafe-bootstrap', remedies: [{ command: 'quorate harden' }] },
  ]);
  expect(entries[0]!.evidence.map(({ detail }) => /cp\d/.exec(detail)?.[0])).toEqual([
    'cp1',
    'cp2',
    'cp3',
  ]);
});

test('different faults under one code stay apart', () => {
  const { entries } = of(new Scene(5).stop('cp4').powerOff('cp5'));
  expect(
    entries.filter(({ code }) => code === 'member-down').map(({ summary }) => summary),
  ).toEqual(['cp4 is stopped', 'cp5 does not answer']);
});

test('a member is brought back while another fault waits for a person', () => {
  expect(nextOf(of(new Scene(5).powerOff('cp4').stop('cp5'))).command).toBe('quorate repair');
});

test("one cluster's precaution does not come before another's fault", () => {
  const [unsafe, down] = [of(unhardened(new Scene())), of(new Scene().powerOff('cp3'))];
  expect(nextOf(unsafe).command).toBe('quorate harden');
  expect(nextOf(unsafe, down)).toEqual({ summary: expect.stringMatching(/^Bring its machine/) });
});
