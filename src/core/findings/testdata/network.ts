import { type FindingCode } from '../../model/codes.ts';
import type { Certificate } from '../../model/instance.ts';
import { memberOf, NOW_MS } from '../../testdata/scene.ts';
import { type Edit, type Cases, DAY_MS, ALL, clientUrls, moved } from './scenes.ts';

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

export const NETWORK: Partial<Record<FindingCode, Cases>> = {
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
  'wrong-responder': {
    raised: { 'a shared client URL': (s) => s.register('cp3', { clientUrls: clientUrls(1) }) },
    nearMisses: { 'an impostor at its own URL': (s) => s.foundAgain('cp3', 5) },
  },
  'cert-expiring': {
    raised: { '29 days left': certificate({ notAfterMs: NOW_MS + 29 * DAY_MS }) },
    nearMisses: {
      '31 days left': certificate({ notAfterMs: NOW_MS + 31 * DAY_MS }),
      expired: certificate({ notAfterMs: NOW_MS - 1 }),
    },
  },
  'clock-skew': {
    raised: { '3 s apart': (s) => s.set('cp3', { facts: { clockOffsetMs: 3000 } }) },
    nearMisses: {
      "only quorate's own clock is off": (s) => s.set(ALL, { facts: { clockOffsetMs: 60_000 } }),
    },
  },
};
