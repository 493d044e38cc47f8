import { describe, expect, test } from 'vitest';
import { diagnose } from '../report/diagnose.ts';
import { FINDING_CODES, type FindingCode } from '../model/codes.ts';
import type { Certificate } from '../model/instance.ts';
import type { PodVolume } from '../model/statefulset.ts';
import { assess } from '../state/assess.ts';
import { CLUSTER_ID, memberOf, NOW_MS, puts, Scene } from '../testdata/scene.ts';
import { counted, measured, plus, took } from '../testdata/timed.ts';

type Edit = (scene: Scene) => unknown;

interface Cases {
  /** Each raises the finding, and no other above info but those named after it. */
  readonly raised: Record<string, Edit | [Edit, ...FindingCode[]]>;
  readonly nearMisses: Record<string, Edit>;
}

function reportOn(edit: Edit, size = 3, ignore: string[] = []) {
  const scene = new Scene(size);
  edit(scene);
  return diagnose(assess(scene.observe()), ignore);
}

const DAY_MS = 86_400_000;
const ALL = 'cp1 cp2 cp3';
const listOf = (...numbers: number[]) => ({
  'initial-cluster': numbers.map((n) => `cp${n}=${memberOf(n).peerUrls[0]}`).join(),
});
const certificate =
  (changes: Partial<Certificate>): Edit =>
  (s) => {
    const valid = {
      path: '/pki/peer.crt',
      use: 'peer' as const,
      notBeforeMs: 0,
      notAfterMs: NOW_MS + 99 * DAY_MS,
      names: ['192.0.2.3'],
    };
    s.on('cp3').facts.certificates = [{ ...valid, ...changes }];
  };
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
const lastWords =
  (line: string): Edit =>
  (s) =>
    s.stop('cp3').set('cp3', { facts: { lastWords: { source: 'etcd.log', line } } });
const volume = (mounted: boolean) => ({
  facts: { volume: { path: '/var/lib/etcd', declaredBy: 'fstab', mounted } },
});
const inPods =
  (nodes: string[], volume: PodVolume): Edit =>
  (s) => {
    const unknown = { known: false, source: { kind: 'variable' } } as const;
    s.endpointsAlone();
    s.statefulSet = {
      namespace: 'shop',
      name: 'etcd',
      replicas: 3,
      firstOrdinal: 0,
      container: 'etcd',
      entry: 'etcd',
      initialCluster: unknown,
      initialClusterState: unknown,
      pods: nodes.map((node, at) => ({
        name: `etcd-${at}`,
        node,
        peerUrls: memberOf(at + 1).peerUrls,
        running: true,
        hasStarted: true,
        volume,
      })),
    };
  };
const claim = { kind: 'claim', name: 'data', fromTemplate: true } as const;
const activeUnit = {
  facts: {
    supervisor: {
      name: 'etcd.service',
      claimsHealthy: true,
      controllable: true,
      restartsOnEdit: false,
    },
  },
};
const runningWith =
  (settings: Record<string, string>): Edit =>
  (s) =>
    s.set('cp1', {
      facts: {
        process: {
          kind: 'running',
          pid: 1,
          paused: false,
          settings: { ...s.on('cp1').settings, ...settings },
        },
      },
    });
const apiServer =
  (...etcdServers: string[]): Edit =>
  (s) =>
    s.set('cp1', {
      facts: {
        apiServer: { manifest: 'kube-apiserver.yaml', etcdServers, inService: true, pid: 9 },
      },
    });
const clientUrls = (...numbers: number[]) => numbers.flatMap((n) => memberOf(n).clientUrls);
const behindBy =
  (entries: number): Edit =>
  (s) =>
    s.write('cp1 cp2', Array(entries).fill('lease'));
const moved = (s: Scene) =>
  s.configure('cp3', {
    'listen-peer-urls': 'https://192.0.2.3:2390',
    'initial-advertise-peer-urls': 'https://192.0.2.3:2390',
  });
const removed = (s: Scene) => s.remove('cp3', 'cp1 cp2').stop('cp3');
const unstarted = (s: Scene) =>
  s.wipe('cp3').register('cp3', { name: '', clientUrls: [], learner: true });
const unfinished = {
  open: [
    {
      id: '1',
      request: { kind: 'repair' as const },
      command: 'repair',
      step: 'start cp3',
      joins: false,
      hosts: [],
    },
  ],
};
const nospace = { answer: { alarms: [{ memberId: memberOf(1).id, type: 'NOSPACE' as const }] } };
const diverged = (s: Scene) => s.set('cp1', { log: ['bootstrap', 'publish', ...puts('own', 20)] });
const unresolved =
  (flag: string, settings: Record<string, string>): Edit =>
  (s) =>
    s.set('cp1', {
      facts: {
        config: {
          kind: 'read',
          path: '/etc/etcd.env',
          settings: { ...s.on('cp1').settings, ...settings },
          unresolved: [flag],
          problems: [],
        },
      },
    });

const watched =
  (known: object): Edit =>
  (s) =>
    (s.watched = { accept: ['quorate', 'watch', 'accept'], ...known });
const remembering = (memory: object) =>
  watched({ memory: { clusterId: CLUSTER_ID, revision: 2, atMs: NOW_MS, ...memory } });
const growing =
  (growthBytesPerHour: number): Edit =>
  (s) => (metrics({ quotaBytes: 100_000 })(s), watched({ growthBytesPerHour })(s));
const backedUp = (backup: object) =>
  watched({ backup: { place: '/backups', everyMs: DAY_MS, ...backup } });

const idleApiServer =
  (inService: boolean): Edit =>
  (s) =>
    s.set('cp1', {
      facts: {
        apiServer: {
          manifest: 'kube-apiserver.yaml',
          etcdServers: ['https://127.0.0.1:2379'],
          inService,
        },
      },
    });

const room =
  (freeBytes: number): Edit =>
  (s) =>
    s.set('cp3', { facts: { ...s.on('cp3').facts, freeBytes } });

const startFacts =
  (more: object): Edit =>
  (s) =>
    s.set('cp3', {
      facts: { start: { bindsOwnAddressesOnly: false, listeners: [], paths: [], ...more } },
    });
const denied = (path: string): Edit =>
  startFacts({
    paths: [{ kind: 'denied', path, user: 'etcd', needs: 'write', ownerId: 0, mode: 'drwx------' }],
  });

const CASES: Record<FindingCode, Cases> = {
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
  'cannot-start': {
    raised: {
      'a setting that etcd refuses': (s) =>
        s.stop('cp3').set('cp3', {
          facts: {
            config: {
              kind: 'read',
              path: '/etc/etcd.env',
              settings: s.on('cp3').settings,
              unresolved: [],
              problems: ['no such flag'],
            },
          },
        }),
    },
    nearMisses: { 'it is only stopped': (s) => s.stop('cp3') },
  },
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
  'apiserver-down': {
    raised: { 'it is parked': idleApiServer(false), 'it does not run': idleApiServer(true) },
    nearMisses: {
      'its etcd is down': (s) => idleApiServer(false)(s.stop('cp1')),
      'a change is under way': (s) => idleApiServer(false)(s.set('cp1', { journal: unfinished })),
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
  'force-new-cluster-set': {
    raised: { 'in the file': (s) => s.configure('cp1', { 'force-new-cluster': 'true' }) },
    nearMisses: {
      'set to false': (s) => s.configure('cp1', { 'force-new-cluster': 'false' }),
      'only in the process': runningWith({ 'force-new-cluster': 'true' }),
    },
  },
  'member-quarantined': {
    raised: { 'on one host': (s) => s.managed().managed('cp2', { role: 'quarantined' }) },
    nearMisses: { 'a manager that lets clients in': (s) => s.managed() },
  },
  'volume-missing': {
    raised: { 'a bare mount point': (s) => s.wipe('cp3').set('cp3', volume(false)) },
    nearMisses: { 'a mounted volume that is empty': (s) => s.wipe('cp3').set('cp3', volume(true)) },
  },
  'cert-invalid': {
    raised: {
      expired: certificate({ notAfterMs: NOW_MS - 1 }),
      'not valid yet': certificate({ notBeforeMs: NOW_MS + DAY_MS }),
      'for another address': certificate({ names: ['192.0.2.9'] }),
      'from another CA': certificate({ fault: 'it is not signed by ca.crt' }),
      'rejected at the port': (s) => s.set('cp3', { failure: 'server-cert' }),
    },
    nearMisses: {
      'one day left': certificate({ notAfterMs: NOW_MS + DAY_MS }),
      'a CA, which has no names': certificate({ use: 'peer-ca', names: [] }),
    },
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
  alarm: {
    raised: {
      NOSPACE: (s) => s.set(ALL, nospace),
      'CORRUPT, for no member': (s) =>
        s.set(ALL, { answer: { alarms: [{ memberId: 0n, type: 'CORRUPT' }] } }),
    },
    nearMisses: { 'a full database with no alarm yet': metrics({ quotaBytes: 20_000 }) },
  },
  'repair-interrupted': {
    raised: { 'an open journal': (s) => s.set('cp1', { journal: unfinished }) },
    nearMisses: {
      'another host saw it end': (s) =>
        s.set('cp1', { journal: unfinished }).set('cp2', { journal: { endedIds: ['1'] } }),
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
  'peer-url-mismatch': {
    raised: {
      'moved, so that the others have no link to it': (s) =>
        moved(s).set('cp1', { answer: { metrics: { activePeers: [memberOf(2).id] } } }),
    },
    nearMisses: {
      'behind a proxy': (s) => s.configure('cp3', { 'listen-peer-urls': 'https://192.0.2.3:2390' }),
      'it listens on every address': (s) =>
        moved(s).configure('cp3', { 'listen-peer-urls': 'https://0.0.0.0:2380' }),
    },
  },
  'partial-partition': {
    raised: {
      'one link is cut': (s) => s.set('cp3', { misses: ['cp2'] }),
      'one member hears nobody': (s) => s.set('cp3', { misses: ['cp1', 'cp2'] }),
    },
    nearMisses: { 'no link to a stopped member': (s) => s.stop('cp3') },
  },
  'member-lagging': {
    raised: { '5,000 entries behind': behindBy(5000) },
    nearMisses: { '4,999 behind': behindBy(4999) },
  },
  'wrong-responder': {
    raised: { 'a shared client URL': (s) => s.register('cp3', { clientUrls: clientUrls(1) }) },
    nearMisses: { 'an impostor at its own URL': (s) => s.foundAgain('cp3', 5) },
  },
  'false-healthy': {
    raised: {
      'an active unit': [(s) => s.wipe('cp3').set('cp3', activeUnit), 'member-data-lost'],
      'a Ready pod': [(s) => s.stop('cp3').onKubernetes(), 'member-down'],
      'a pod that still reads 1/1 on a silent Node': [
        (s) =>
          s
            .stop('cp3')
            .onKubernetes(({ pods }) =>
              Object.assign(pods[2]!, { ready: false, readsReady: true }),
            ),
        'member-down',
        'pod-not-ready',
      ],
    },
    nearMisses: {
      'an active unit that serves': (s) => s.set('cp3', activeUnit),
      "a Ready pod out of quorate's sight": (s) =>
        s.set('cp3', { reach: 'unreachable', failure: 'no-connection' }).onKubernetes(),
    },
  },
  'pod-not-ready': {
    raised: {
      'not Ready': (s) => s.onKubernetes(({ pods }) => (pods[2]!.ready = false)),
      'no annotation': (s) => s.onKubernetes(({ pods }) => (pods[2]!.endpoints = [])),
    },
    nearMisses: { 'all Ready': (s) => s.onKubernetes() },
  },
  'stray-manifest': {
    raised: {
      'a second manifest': (s) =>
        s.set('cp1', { facts: { strayManifests: ['/etc/kubernetes/manifests/etcd.yaml.bak'] } }),
    },
    nearMisses: { 'only the one': (s) => s.onKubernetes() },
  },
  'config-drift': {
    raised: { 'a setting that the file has lost': runningWith({ 'quota-backend-bytes': '1' }) },
    nearMisses: {
      'an initial-* setting': runningWith({ 'initial-cluster-state': 'new' }),
      'a value that is unresolved': unresolved('name', { name: '$NAME' }),
    },
  },
  'unsafe-bootstrap': {
    raised: {
      new: (s) => s.configure('cp1', { 'initial-cluster-state': 'new' }),
      'not set': (s) => delete s.on('cp1').settings['initial-cluster-state'],
    },
    nearMisses: {
      unresolved: unresolved('initial-cluster-state', { 'initial-cluster-state': '$STATE' }),
    },
  },
  'initial-cluster-stale': {
    raised: {
      'it lacks a member': (s) => s.configure('cp2', listOf(1, 2)),
      'it names a former one': (s) => s.configure('cp2', listOf(1, 2, 3, 4)),
    },
    nearMisses: {
      'the full list': (s) => s.configure('cp2', listOf(1, 2, 3)),
      'it lacks only a newcomer': (s) => unstarted(s).configure('cp2', listOf(1, 2)),
    },
  },
  'apiserver-endpoints-stale': {
    raised: {
      'it lacks a member': apiServer(...clientUrls(1, 2)),
      'it names a former one': apiServer(...clientUrls(1, 2, 3, 4)),
    },
    nearMisses: {
      'all members': apiServer(...clientUrls(3, 2, 1)),
      'only its own host': apiServer('https://127.0.0.1:2379'),
      'another etcd': apiServer(...clientUrls(7, 8)),
    },
  },
  'cert-expiring': {
    raised: { '29 days left': certificate({ notAfterMs: NOW_MS + 29 * DAY_MS }) },
    nearMisses: {
      '31 days left': certificate({ notAfterMs: NOW_MS + 31 * DAY_MS }),
      expired: certificate({ notAfterMs: NOW_MS - 1 }),
    },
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
  'clock-skew': {
    raised: { '3 s apart': (s) => s.set('cp3', { facts: { clockOffsetMs: 3000 } }) },
    nearMisses: {
      "only quorate's own clock is off": (s) => s.set(ALL, { facts: { clockOffsetMs: 60_000 } }),
    },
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
  'evidence-missing': {
    raised: {
      'endpoints alone': (s) => s.endpointsAlone(),
      'a host out of reach': (s) => s.set('cp3', { reach: 'unreachable' }),
      'a disk that cannot be read': (s) =>
        s.set('cp3', { disk: { kind: 'unreadable', reason: 'denied' } }),
      'a member that denies a permission': (s) => s.set('cp3', { failure: 'denied' }),
    },
    nearMisses: { 'a silent machine, which its own finding reports': (s) => s.powerOff('cp3') },
  },
  'data-ephemeral': {
    raised: { 'an emptyDir': inPods(['a', 'b', 'c'], { kind: 'ephemeral', what: 'an emptyDir' }) },
    nearMisses: {
      'a claim': inPods(['a', 'b', 'c'], claim),
      'a host path': inPods(['a', 'b', 'c'], { kind: 'other' }),
    },
  },
  'members-colocated': {
    raised: { 'all on one node': inPods(['a', 'a', 'a'], claim) },
    nearMisses: { 'a node each': inPods(['a', 'b', 'c'], claim) },
  },
  'amnesia-possible': {
    raised: { 'the full list and existing': (s) => s.configure('cp1', listOf(1, 2, 3)) },
    nearMisses: {
      'the full list and new': (s) =>
        s.configure('cp1', { ...listOf(1, 2, 3), 'initial-cluster-state': 'new' }),
    },
  },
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
