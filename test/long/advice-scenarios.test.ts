import { renameSync, rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { etcdFolder } from '../../src/lab/binaries.ts';
import { fillerOn } from '../../src/lab/disk.ts';
import type { Lab } from '../../src/lab/lab.ts';
import { certify } from '../../src/lab/install.ts';
import { canStage, scenarios } from '../../src/lab/scenarios/catalogue.ts';
import { Operator } from '../advice/follow.ts';
import { whyNotWhole } from '../advice/judge.ts';
import { withScenario } from '../support/lab.ts';
import { buildIn, upgrade } from '../support/versions.ts';

/** Where the advice has to stop: the finding, its words, and then what the person does. */
interface Stop {
  readonly at: string;
  readonly says: RegExp;
  readonly person?: (lab: Lab, operator: Operator) => Promise<unknown>;
}

const powerOn: Stop = {
  at: 'member-down',
  says: /Bring (its machine )?back/,
  person: (lab) => Promise.resolve(lab.setReachable('cp3', true)),
};
const badCert: Stop = {
  at: 'cert-invalid',
  says: /Replace the certificate/,
  async person(lab) {
    await lab.stop('cp3');
    await certify(lab.host('cp3'), lab.pki);
  },
};
const choice = (at: string): Stop => ({
  at,
  says: /with\s+--keep\s+for\s+each/,
  person: async (_, operator) =>
    expect((await operator.run('recover --keep cp2 --yes')).code).toBe(0),
});

const STOPS: Record<string, Stop> = {
  rebooting: powerOn,
  'stale-and-blank': powerOn,
  'wrong-authority': { ...powerOn, person: undefined },
  frozen: { at: 'member-down', says: /kill\s+-CONT/, person: (lab) => lab.thaw('cp3') },
  unmounted: {
    at: 'volume-missing',
    says: /Mount /,
    async person(lab) {
      rmSync(lab.host('cp3').dataDir, { recursive: true });
      renameSync(lab.host('cp3').path('detached-disk'), lab.host('cp3').dataDir);
      lab.update('cp3', { volume: undefined });
    },
  },
  'slow-disk': { at: 'slow-disk', says: /disk of cp1 is slow/ },
  elections: { at: 'leader-unstable', says: /give\s+it\s+a\s+faster\s+one\.$/m },
  'recreated-in-place': { at: 'member-missing', says: /Install\s+etcd/ },
  'cut-link': { at: 'partial-partition', says: /Check the network/ },
  'seen-from-outside': { at: 'no-quorum', says: /--gone\s+cp2/ },
  'bad-cert': badCert,
  'bad-cert-name': badCert,
  'disk-full': {
    at: 'disk-full',
    says: /logs\/debug\.log[^]*free\s+some\s+space/,
    person: async (lab) => rmSync(fillerOn(lab.host('cp3'))),
  },
  'cannot-start': {
    at: 'cannot-start',
    says: /correct\s+listen-peer-urls\s+and\s+listen-metrics-urls/,
    person: async (lab) => lab.setConfig('cp3', lab.host('cp3').addressSettings()),
  },
  'version-unsafe': {
    at: 'version-unsafe',
    says: /Upgrade\s+to\s+3\.5\.23/,
    async person(lab, operator) {
      expect((await operator.run('check --upgrade-to 3.5.23')).code).toBe(0);
      await upgrade(lab, buildIn(await etcdFolder('sid')), 'cp1', 'cp2', 'cp3');
    },
  },
  'cert-expiring': {
    at: 'cert-expiring',
    says: /openssl\s+x509\s+-x509toreq/,
    person: (lab) => certify(lab.host('cp3'), lab.pki),
  },
  spliced: choice('data-diverged'),
  'rival-restore': choice('split-brain'),
  'all-lost': { at: 'split-brain', says: /restore\s+a\s+backup/ },
};

/** Each stages the info finding of its own name. */
const OF_INFO = ['fragmented', 'version-unsafe'];

/** The others repeat, command for command, what CI runs in the scenarios' own tests. */
const IN_CI = [
  'quorum-lost',
  'split-joiner',
  'moved-all',
  'typo-add',
  'joining',
  'stale-and-blank',
];

for (const scenario of scenarios) {
  const { name } = scenario;
  test(
    `the advice mends ${name}`,
    { tags: IN_CI.includes(name) ? [] : ['heavy'] },
    async ({ skip }) => {
      skip(!canStage(scenario), 'it needs root');
      const lab = await withScenario(name);
      const operator = new Operator(lab, scenario.target?.(lab));
      if (OF_INFO.includes(name)) operator.heeds = name;
      const stop = STOPS[name];
      let ending = await operator.follow();
      if (operator.heeds) expect(ending.first, ending.transcript).toContain(name);
      if (stop) {
        expect(ending.left, ending.transcript).toContain(stop.at);
        expect(ending.report).toMatch(stop.says);
        if (!stop.person) return;
        await stop.person(lab, operator);
        ending = await operator.follow();
      }
      expect(ending.code, ending.transcript).toBeLessThan(2);
      expect(ending.left, ending.transcript).not.toContain(operator.heeds);
      for (const cluster of [lab, ...lab.state.siblings.map((one) => lab.cluster(one))])
        expect(await whyNotWhole(cluster), ending.transcript).toBeUndefined();
    },
  );
}
