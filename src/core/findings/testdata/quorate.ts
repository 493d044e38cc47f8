import { type FindingCode } from '../../model/codes.ts';
import { type Cases, unfinished } from './scenes.ts';


export const QUORATE: Partial<Record<FindingCode, Cases>> = {
  'repair-interrupted': {
    raised: { 'an open journal': (s) => s.set('cp1', { journal: unfinished }) },
    nearMisses: {
      'another host saw it end': (s) =>
        s.set('cp1', { journal: unfinished }).set('cp2', { journal: { endedIds: ['1'] } }),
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
};
