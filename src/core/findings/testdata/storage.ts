import { type FindingCode } from '../../model/codes.ts';
import { memberOf, NOW_MS, Scene } from '../../testdata/scene.ts';
import { measured, plus, took } from '../../testdata/timed.ts';
import { type Edit, type Cases, DAY_MS, ALL, lastWords, volume, watched, startFacts, denied } from './scenes.ts';

const sized =
  (size: number, inUse: number): Edit =>
  (s) =>
    s.set('cp2', { answer: { sizeBytes: size * 2 ** 20, inUseBytes: inUse * 2 ** 20 } });
const metrics =
  (more: object): Edit =>
  (s) =>
    s.set('cp1', {
      answer: { metrics: { activePeers: [memberOf(2).id, memberOf(3).id], ...more } },
    });
const nospace = { answer: { alarms: [{ memberId: memberOf(1).id, type: 'NOSPACE' as const }] } };
const growing =
  (growthBytesPerHour: number): Edit =>
  (s) => (metrics({ quotaBytes: 100_000 })(s), watched({ growthBytesPerHour })(s));
const backedUp = (backup: object) =>
  watched({ backup: { place: '/backups', everyMs: DAY_MS, ...backup } });

const room =
  (freeBytes: number): Edit =>
  (s) =>
    s.set('cp3', { facts: { ...s.on('cp3').facts, freeBytes } });


export const STORAGE: Partial<Record<FindingCode, Cases>> = {
  'disk-full': {
    raised: {
      'it still runs': room(0),
      'no room for the next segment': room(60e6),
      'no room for the next segment where the WAL is': (s) =>
        s.set('cp3', { facts: { walFreeBytes: 60e6 } }),
      'no inode': startFacts({ freeInodes: 0 }),
      'no inode where the WAL is': startFacts({ walFreeInodes: 0 }),
      'few inodes': startFacts({ freeInodes: 9 }),
      'it died of it': (s) => room(100e6)(lastWords('no space left on device')(s) as Scene),
    },
    nearMisses: {
      'room for a segment and a copy': room(100e6),
      'it died of it, and room was made': (s) =>
        room(200e6)(lastWords('no space left on device')(s) as Scene),
      'a bare mount point on a full disk': (s) => room(0)(s.wipe('cp3').set('cp3', volume(false))),
    },
  },
  'data-unreadable': {
    raised: {
      "the data is root's": (s) => denied('/var/lib/etcd')(s.stop('cp3')),
      "a key is root's, while it runs": denied('/pki/peer.key'),
      'a read-only mount': (s) =>
        startFacts({ paths: [{ kind: 'read-only', path: '/var/lib/etcd', mount: '/' }] })(
          s.stop('cp3'),
        ),
    },
    nearMisses: {
      'files that a rejoin replaces': (s) => denied('/var/lib/etcd/member/snap')(s.wipe('cp3')),
    },
  },
  'backup-stale': {
    raised: {
      'two are overdue': backedUp({ newestAtMs: NOW_MS - 2 * DAY_MS - 1 }),
      'the very first has failed': backedUp({ failure: 'the disk is full' }),
    },
    nearMisses: {
      'one has failed': backedUp({ newestAtMs: NOW_MS - DAY_MS, failure: 'the disk is full' }),
      'the first is under way': backedUp({}),
    },
  },
  'volume-missing': {
    raised: { 'a bare mount point': (s) => s.wipe('cp3').set('cp3', volume(false)) },
    nearMisses: { 'a mounted volume that is empty': (s) => s.wipe('cp3').set('cp3', volume(true)) },
  },
  alarm: {
    raised: {
      NOSPACE: (s) => s.set(ALL, nospace),
      'CORRUPT, for no member': (s) =>
        s.set(ALL, { answer: { alarms: [{ memberId: 0n, type: 'CORRUPT' }] } }),
    },
    nearMisses: { 'a full database with no alarm yet': metrics({ quotaBytes: 20_000 }) },
  },
  'quota-near': {
    raised: { '82%': metrics({ quotaBytes: 25_000 }), 'full in 20 hours': growing(4000) },
    nearMisses: {
      'full in 27 hours': growing(3000),
      '79%': metrics({ quotaBytes: 26_000 }),
      'the alarm is already raised': (s) => (
        metrics({ quotaBytes: 100 })(s),
        s.set('cp2', nospace)
      ),
    },
  },
  fragmented: {
    raised: { 'half of 200 MiB': sized(200, 100) },
    nearMisses: { '44% free': sized(200, 112), 'a small database': sized(99, 1) },
  },
  'slow-disk': {
    raised: {
      'slower than the others': (s) => measured(s, { cp2: { syncs: took(6, 300) } }),
      'all stall': (s) => measured(s, { all: { syncs: took(5, 600) } }),
      'a tail of stalls': (s) => measured(s, { cp2: { syncs: plus(took(200, 2), took(3, 900)) } }),
      'slow commits': (s) => measured(s, { cp2: { commits: took(6, 300) } }),
      'once slow, and not measured': metrics({ fsyncMs: 512 }),
    },
    nearMisses: {
      'under the limits since it started': metrics({ fsyncMs: 256, commitMs: 128 }),
      'once slow, and fast now': (s) => (metrics({ fsyncMs: 900 })(s), measured(s, {})),
      'one busy machine under all': (s) =>
        measured(s, { all: { syncs: took(8, 150) }, cp2: { syncs: took(8, 400) } }),
      'two stalls': (s) => measured(s, { cp2: { syncs: plus(took(20, 2), took(2, 3000)) } }),
      'slower, but within a heartbeat': (s) => measured(s, { cp2: { syncs: took(20, 60) } }),
    },
  },
};
