import { type FindingCode } from '../../model/codes.ts';
import { type Edit, type Cases, listOf, runningWith, unstarted } from './scenes.ts';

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

const downgraded =
  (etcdVersion: string): Edit =>
  (s) => {
    const wrongVersion = { ran: '3.4.23', needed: '3.5' };
    const lastWords = { source: 'etcd.log', line: 'cluster cannot be downgraded', wrongVersion };
    s.stop('cp3').set('cp3', { facts: { etcdVersion, lastWords } });
  };

/** It answers quorate on its host, and the URL that it advertises fails so. */
const advertising =
  (listening: string, fault: 'refused' | 'hung'): Edit =>
  (s) => {
    const url = 'https://192.0.2.3:2479';
    s.register('cp3', { clientUrls: [url] }).configure('cp3', { 'listen-client-urls': listening });
    const observation = s.observe();
    observation.clients.push({ url, result: { kind: 'failed', fault, reason: fault } });
    s.observe = () => observation;
  };

export const CONFIG: Partial<Record<FindingCode, Cases>> = {
  'clients-refused': {
    raised: {
      'a limit meant in megabytes': (s) => s.configure('cp1', { 'max-request-bytes': '10' }),
      'a limit meant as none': (s) => s.configure('cp1', { 'max-txn-ops': '0' }),
      'it listens on loopback alone': advertising('https://127.0.0.1:2479', 'refused'),
    },
    nearMisses: {
      'a small limit': (s) => s.configure('cp1', { 'max-request-bytes': '65536' }),
      "a firewall in quorate's way": advertising('https://0.0.0.0:2479', 'refused'),
      'a proxy that is slow': advertising('https://127.0.0.1:2479', 'hung'),
    },
  },
  'cannot-start': {
    raised: {
      'an etcd that is older than its data': downgraded('3.4.23'),
      'a fault in one setting': (s) =>
        s.stop('cp3').set('cp3', {
          facts: {
            config: {
              kind: 'read',
              path: '/etc/etcd.env',
              settings: s.on('cp3').settings,
              unresolved: [],
              problems: ['not a name'],
              faults: [{ flags: ['name'], detail: 'not a name' }],
            },
          },
        }),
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
    nearMisses: {
      'it is only stopped': (s) => s.stop('cp3'),
      'the newer etcd was installed again': downgraded('3.5.30'),
      'a backup was restored for the older etcd': (s) => (
        downgraded('3.4.23')(s), s.set('cp3', { wal: { origin: 'restore', term: 1 } })
      ),
    },
  },
  'force-new-cluster-set': {
    raised: { 'in the file': (s) => s.configure('cp1', { 'force-new-cluster': 'true' }) },
    nearMisses: {
      'set to false': (s) => s.configure('cp1', { 'force-new-cluster': 'false' }),
      'only in the process': runningWith({ 'force-new-cluster': 'true' }),
    },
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
  'amnesia-possible': {
    raised: { 'the full list and existing': (s) => s.configure('cp1', listOf(1, 2, 3)) },
    nearMisses: {
      'the full list and new': (s) =>
        s.configure('cp1', { ...listOf(1, 2, 3), 'initial-cluster-state': 'new' }),
    },
  },
};
