import { type FindingCode } from '../../model/codes.ts';
import { type Edit, type Cases, clientUrls, unfinished } from './scenes.ts';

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
const apiServer =
  (...etcdServers: string[]): Edit =>
  (s) =>
    s.set('cp1', {
      facts: {
        apiServer: { manifest: 'kube-apiserver.yaml', etcdServers, inService: true, pid: 9 },
      },
    });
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


export const KUBERNETES: Partial<Record<FindingCode, Cases>> = {
  'apiserver-down': {
    raised: { 'it is parked': idleApiServer(false), 'it does not run': idleApiServer(true) },
    nearMisses: {
      'its etcd is down': (s) => idleApiServer(false)(s.stop('cp1')),
      'a change is under way': (s) => idleApiServer(false)(s.set('cp1', { journal: unfinished })),
    },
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
};
