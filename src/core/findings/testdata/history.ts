import { type FindingCode } from '../../model/codes.ts';
import { CLUSTER_ID, NOW_MS, puts, Scene } from '../../testdata/scene.ts';
import { type Cases, ALL, runningWith, moved, removed, watched } from './scenes.ts';

const diverged = (s: Scene) => s.set('cp1', { log: ['bootstrap', 'publish', ...puts('own', 20)] });
const remembering = (memory: object) =>
  watched({ memory: { clusterId: CLUSTER_ID, revision: 2, atMs: NOW_MS, ...memory } });

/** Every member is restored from its first 10 writes, and cp1 keeps its old folder. */
const rolledBack = (s: Scene) =>
  s
    .leaveIn('cp1', '/var/lib/etcd.bak')
    .set(ALL, { log: s.on('cp1').log.slice(0, 12), wal: { origin: 'restore' } });

export const HISTORY: Partial<Record<FindingCode, Cases>> = {
  'data-misplaced': {
    raised: {
      'the data lies below a blank folder': (s) =>
        s.leaveIn('cp3', '/var/lib/etcd/default.etcd').wipe('cp3'),
      'it lies beside a folder that was begun anew': [
        (s) => s.leaveIn('cp3', '/var/lib/etcd1').foundAgain('cp3', 5),
        'split-brain',
      ],
      'data-dir was changed under a running etcd': [
        (s) => {
          runningWith({})(s);
          s.configure('cp1', { 'data-dir': '/data' });
        },
        'config-drift',
      ],
    },
    nearMisses: {
      'a copy that the folder in use goes on from': (s) =>
        s.leaveIn('cp3', '/var/lib/etcd1').write(ALL, puts('more', 2)),
      'a folder put away on purpose, while the others serve': (s) =>
        s.leaveIn('cp3', '/var/lib/etcd.bak').wipe('cp3'),
      "a removed member's data": (s) => removed(s.leaveIn('cp3', '/var/lib/etcd1')).wipe('cp3'),
      "another cluster's, on other ports": (s) =>
        moved(s.leaveIn('cp3', '/var/lib/etcd/events').wipe('cp3')),
    },
  },
  'history-replaced': {
    raised: {
      'another cluster ID': remembering({ clusterId: 7n }),
      'a lower revision': remembering({ revision: 9999 }),
      'a revision that went back, and has since caught up': remembering({
        replacedBy: { clusterId: CLUSTER_ID, revision: 1, atMs: NOW_MS },
      }),
    },
    nearMisses: {
      'the same cluster, further on': remembering({}),
      'a survivor that is behind': (s) => remembering({ revision: 9999 })(s.stop('cp2 cp3')),
      'an impostor beside the real one': (s) => remembering({})(s.foundAgain('cp3', 5)),
      'the real one, back after another': remembering({
        replacedBy: { clusterId: 7n, revision: 1, atMs: NOW_MS },
      }),
    },
  },
  'writes-left-out': {
    raised: { 'an old folder is ahead of what was restored': rolledBack },
    nearMisses: {
      'the restore was of all that it holds': (s) =>
        s.leaveIn('cp1', '/var/lib/etcd.bak').set(ALL, { wal: { origin: 'restore' } }),
      'a recovery has replaced its cluster': (s) =>
        rolledBack(s).set(ALL, { clusterId: 7n, journal: { superseded: [CLUSTER_ID] } }),
      'an earlier look saw those writes': (s) => remembering({ revision: 21 })(rolledBack(s)),
    },
  },
  'split-brain': {
    raised: { 'a member founded its own cluster': (s) => s.foundAgain('cp3', 5) },
    nearMisses: {
      'it did, took no write and stopped': (s) => s.foundAgain('cp3', 0).stop('cp3'),
      'a removed member': removed,
      'a divergence': diverged,
    },
  },
  'data-diverged': {
    raised: {
      'other data under equal IDs and indexes': diverged,
      'the same on a stopped disk': (s) => diverged(s).stop('cp1'),
    },
    nearMisses: {
      'a member that is behind': (s) => s.write('cp1 cp2', puts('new', 5)),
      'a split': (s) => s.foundAgain('cp3', 5),
    },
  },
  'no-quorum': {
    raised: {
      'two of three stopped': [(s) => s.stop('cp2 cp3'), 'member-down'],
      'all run, and none hears another': (s) => s.set(ALL, { state: 'hanging' }),
      'no data anywhere': [(s) => s.wipe(ALL), 'member-data-lost'],
    },
    nearMisses: {
      'one stopped': (s) => s.stop('cp3'),
      'all turn quorate away': (s) => s.set(ALL, { failure: 'denied' }),
    },
  },
};
