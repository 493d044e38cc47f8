import { expect, test } from 'vitest';
import { reachedHosts } from '../../model/observation.ts';
import { CLUSTER_ID, Scene } from '../../testdata/scene.ts';
import { assess } from '../assess.ts';
import { aheadUnproven, furthestUnproven } from './furthest.ts';

const database = (revision: number, consistentIndex: number, compactRevision = 0) => ({
  revision,
  consistentIndex,
  compactRevision,
  sizeBytes: 1,
  alarms: [],
});
const COMPACTED = database(90, 100, 80);
const withoutLog = (held: ReturnType<typeof database>) =>
  ({ state: 'stopped', disk: { kind: 'no-log', database: held } }) as const;
const withLog = (lastIndex: number, lastTerm: number, held?: ReturnType<typeof database>) => ({
  state: 'stopped',
  disk: {
    kind: 'corrupt',
    reason: '',
    clusterId: CLUSTER_ID,
    database: held,
    lastWriteIndex: lastIndex,
    log: { lastIndex, lastTerm, origin: 'unknown', spans: [] },
  },
});

function besideSound(scene: Scene) {
  const cluster = assess(scene.stop('cp3').observe());
  return aheadUnproven(cluster, cluster.main!.copies)?.host.name;
}
const amongDamaged = (scene: Scene) => furthestUnproven(reachedHosts(scene.observe()))?.name;
const ahead = (held = COMPACTED) => new Scene().set('cp1', withoutLog(held)).wipe('cp2');

test('a database that was compacted past the others is named', () => {
  expect(besideSound(ahead())).toBe('cp1');
  expect(amongDamaged(ahead().set('cp3', withoutLog(database(21, 22))))).toBe('cp1');
});

test('one that can still be held against them is left to recover', () => {
  expect(besideSound(ahead(database(90, 100)))).toBeUndefined();
  expect(amongDamaged(ahead().set('cp3', withoutLog(database(85, 95))))).toBeUndefined();
});

test('it is not named against data that was restored, whose index began anew', () => {
  expect(besideSound(ahead().set('cp3', { wal: { origin: 'restore' } }))).toBeUndefined();
  expect(amongDamaged(ahead().set('cp3', withoutLog(database(70, 9))))).toBeUndefined();
});

test("nor is a long log named against a later leader's", () => {
  const scene = (laterTerm: number) =>
    new Scene().set('cp1', withLog(120, 2, COMPACTED)).set('cp2', withLog(110, laterTerm));
  const stale = withoutLog(database(21, 22));
  expect([2, 3].map((term) => besideSound(scene(term)))).toEqual(['cp1', undefined]);
  expect([2, 3].map((term) => amongDamaged(scene(term).set('cp3', stale)))).toEqual([
    'cp1',
    undefined,
  ]);
});
