import { type FindingCode } from '../../model/codes.ts';
import { NOW_MS, Scene } from '../../testdata/scene.ts';
import { counted, measured, took } from '../../testdata/timed.ts';
import { type Edit, type Cases, DAY_MS, ALL, listOf, lastWords, volume, removed, unstarted } from './scenes.ts';

const behindBy =
  (entries: number): Edit =>
  (s) =>
    s.write('cp1 cp2', Array(entries).fill('lease'));

export const MEMBERS: Partial<Record<FindingCode, Cases>> = {
  'member-quarantined': {
    raised: { 'on one host': (s) => s.managed().managed('cp2', { role: 'quarantined' }) },
    nearMisses: { 'a manager that lets clients in': (s) => s.managed() },
  },
  'member-data-lost': {
    raised: {
      'an empty folder': (s) => s.wipe('cp3'),
      'a database with no log': (s) => s.stop('cp3').set('cp3', { disk: { kind: 'no-log' } }),
      "a crash loop's WAL": (s) => s.stop('cp3').set('cp3', { log: [], lists: [] }),
      'a disk that was rolled back': lastWords('tocommit(65) is out of range [lastIndex(22)]'),
      'it runs on from deleted files': (s) => s.set('cp3', { disk: { kind: 'empty' } }),
    },
    nearMisses: {
      'a disk that cannot be read': (s) =>
        s.stop('cp3').set('cp3', { disk: { kind: 'unreadable', reason: 'denied' } }),
      'an unmounted volume': (s) => s.wipe('cp3').set('cp3', volume(false)),
      'a learner that has yet to start': unstarted,
    },
  },
  'member-data-corrupt': {
    raised: {
      'a damaged WAL': (s) =>
        s.stop('cp3').set('cp3', { disk: { kind: 'corrupt', reason: 'a record fails its CRC' } }),
      'damage that only etcd saw': lastWords('walpb: crc mismatch'),
    },
    nearMisses: {
      'a torn tail': (s) => s.stop('cp3').set('cp3', { wal: { tornTail: true } }),
      'another reason to exit': lastWords('bind: address already in use'),
    },
  },
  'member-orphaned': {
    raised: { 'its machine has left the inventory': (s) => s.destroy('cp3') },
    nearMisses: { 'it is still listed': (s) => s.powerOff('cp3') },
  },
  'member-down': {
    raised: { stopped: (s) => s.stop('cp3'), 'out of reach': (s) => s.powerOff('cp3') },
    nearMisses: {
      'only its host is out of reach': (s) => s.set('cp3', { reach: 'unreachable' }),
      'it denies a permission': (s) => s.set('cp3', { failure: 'denied' }),
    },
  },
  'duplicate-identity': {
    raised: {
      "a dead member with a live one's name": (s) =>
        s.destroy('cp3').register('cp3', { name: 'cp2' }),
      'two pods with one endpoint': (s) =>
        s.onKubernetes(({ pods }) => (pods[2]!.endpoints = pods[1]!.endpoints)),
    },
    nearMisses: {
      'two with no name yet': (s) =>
        s.wipe('cp2 cp3').register('cp2', { name: '' }).register('cp3', { name: '' }),
    },
  },
  'member-unstarted': {
    raised: { 'added, and never started': unstarted },
    nearMisses: { 'started once, and stopped': (s) => s.stop('cp3') },
  },
  'learner-stuck': {
    raised: { 'a learner that runs': (s) => s.register('cp3', { learner: true }) },
    nearMisses: {
      'one that has not started': unstarted,
      'one that is stopped': (s) => s.register('cp3', { learner: true }).stop('cp3'),
    },
  },
  'member-missing': {
    raised: {
      'removed, while every list still names it': (s) =>
        removed(s).configure('cp1', listOf(1, 2, 3)),
      'a control-plane Node with no member': (s) => removed(s).destroy('cp3').onKubernetes(),
    },
    nearMisses: {
      'it has left the inventory too': (s) => removed(s).destroy('cp3'),
      'its host cannot be reached': (s) => removed(s).powerOff('cp3'),
    },
  },
  'member-lagging': {
    raised: { '5,000 entries behind': behindBy(5000) },
    nearMisses: { '4,999 behind': behindBy(4999) },
  },
  'even-size': {
    raised: { 'two voters': (s) => removed(s).destroy('cp3') },
    nearMisses: { 'two voters and a learner': (s) => s.register('cp3', { learner: true }) },
  },
  'version-skew': {
    raised: { 'one is older': (s) => s.set('cp3', { answer: { version: '3.5.16' } }) },
    nearMisses: { "one's version is unknown": (s) => s.stop('cp3') },
  },
  'version-unsafe': {
    raised: {
      'the first 3.5': (s) => s.set(ALL, { answer: { version: '3.5.0' } }),
      'the last with a rare fault': (s) => s.set(ALL, { answer: { version: '3.6.4' } }),
    },
    nearMisses: Object.fromEntries(
      ['3.4.38', '3.5.23', '3.6.5', '3.7.0'].map((version) => [
        version,
        (s: Scene) => s.set(ALL, { answer: { version } }),
      ]),
    ),
  },
  'leader-unstable': {
    raised: {
      'a slow disk': (s) =>
        measured(counted(s, { all: { leaderChanges: 5 } }), { cp2: { syncs: took(6, 300) } }),
    },
    nearMisses: {
      'moves that were asked for': (s) => counted(s, { all: { leaderChanges: 30 } }),
      'the same, on a busy machine': (s) =>
        measured(counted(s, { all: { leaderChanges: 30, lateHeartbeats: 40 } }), {
          all: { cpuWaitMs: 1500, syncs: took(8, 150), lateHeartbeats: 4, leaderChanges: 1 },
        }),
      'a rolling restart, twice': (s) =>
        measured(counted(s, { all: { leaderChanges: 7 }, cp3: { leaderChanges: 1 } }), {
          cp2: { syncs: took(6, 300) },
        }),
      'five in a month': (s) =>
        measured(counted(s, { all: { leaderChanges: 6, startedAtMs: NOW_MS - 30 * DAY_MS } }), {
          cp2: { syncs: took(6, 300) },
        }),
      'a few moves that the daemon saw': (s) =>
        measured(s, { all: { leaderChanges: 5, overMs: 60_000 } }),
    },
  },
};
