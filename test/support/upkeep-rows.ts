import { rmSync, statSync } from 'node:fs';
import { expect } from 'vitest';
import { fillerOn } from '../../src/lab/disk.ts';
import { ETCD_USER } from '../../src/lab/user.ts';
import type { Incident, Row } from './incident.ts';

const THREE = ['cp1', 'cp2', 'cp3'];

/** The last `check` then shows the near miss: the same host, with the cause gone. */
async function starts(incident: Incident) {
  await incident.change(['repair']);
  await incident.isWhole(THREE);
}

export const UPKEEP: Row[] = [
  {
    scenario: 'fragmented',
    outcome: 'it is info, and defrag ends it',
    heavy: true,
    finds: [],
    async act(incident) {
      expect(incident.evidenceFor('fragmented').split('\n')).toHaveLength(3);
      await incident.change(['defrag']);
      for (const { dataDir } of incident.lab.hosts)
        expect(statSync(`${dataDir}/member/snap/db`).size).toBeLessThan(20 * 2 ** 20);
      await incident.finds([]);
      expect(incident.evidenceFor('fragmented')).toBe('');
      await incident.isWhole(THREE);
    },
  },
  {
    scenario: 'disk-full',
    outcome: 'the file is named, and the member is started once it is gone',
    heavy: true,
    finds: ['critical disk-full cp3@cp3'],
    async act(incident) {
      const filler = fillerOn(incident.lab.host('cp3'));
      expect(incident.evidenceFor('disk-full')).toContain(`most is in ${filler} (`);
      await incident.declines('nothing-to-do', 2);
      rmSync(filler);
      await starts(incident);
    },
  },
  {
    scenario: 'data-unreadable',
    outcome: 'the data is given back, and the member started under its ID',
    heavy: true,
    finds: ['critical data-unreadable cp3@cp3'],
    async act(incident) {
      await starts(incident);
      expect(statSync(`/proc/${incident.lab.host('cp3').pid()}`).uid).toBe(ETCD_USER);
    },
  },
  {
    scenario: 'cannot-start',
    outcome: 'the settings are named, and no start is tried until they are mended',
    finds: ['critical cannot-start cp3@cp3'],
    async act(incident) {
      const host = incident.lab.host('cp3');
      expect(incident.evidenceFor('cannot-start')).toMatch(/peer-urls and in listen-metrics-urls/);
      await incident.declines('nothing-to-do', 2);
      host.setConfig(host.addressSettings());
      await starts(incident);
    },
  },
  {
    scenario: 'version-unsafe',
    outcome: 'the faults are named, and repair has nothing to do',
    finds: [],
    async act(incident) {
      expect(incident.evidenceFor('version-unsafe')).toContain('3.5.23 fixes that');
      await incident.declines('nothing-to-do', 0);
    },
  },
];
