import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { parse, stringify } from 'yaml';
import { hasShop } from '../../src/lab/scenarios/deleted.ts';
import { leaderless } from '../../src/lab/scenarios/steps.ts';
import { waitFor } from '../../src/lab/wait.ts';
import type { Incident, Row } from './incident.ts';
import { startWriter } from './writer.ts';

const THREE = ['cp1', 'cp2', 'cp3'];
const LOST = ['critical member-data-lost cp3@cp3'];
const CORRUPT = ['critical member-data-corrupt cp3@cp3'];
const DOWN = ['critical member-down cp3@cp3'];
const NO_QUORUM = 'critical no-quorum';
const each = (finding: string, ...names: string[]) => names.map((n) => `${finding} ${n}@${n}`);
const UNSAFE = each('warning unsafe-bootstrap', ...THREE);

const pidsOf = ({ lab }: Incident) => ['cp1', 'cp2'].map((name) => lab.host(name).pid());

async function rejoins(incident: Incident, left: string[] = []) {
  const bystanders = pidsOf(incident);
  const result = await incident.change(['repair'], left);
  await incident.isWhole(THREE, ['cp3']);
  expect(pidsOf(incident)).toEqual(bystanders);
  expect(existsSync(result.kept.find(({ kind }) => kind === 'snapshot').path)).toBe(true);
  return result;
}

/** Rejoins cp3, and finds its database again, byte for byte, among what was kept. */
async function rejoinsKeepingFiles(incident: Incident) {
  const database = readFileSync(join(incident.lab.host('cp3').dataDir, 'member/snap/db'));
  expectKept(await rejoins(incident), database);
}

function expectKept({ kept }, database: Buffer) {
  const { path } = kept.find(({ kind }) => kind === 'data');
  const files = readdirSync(path, { recursive: true, encoding: 'utf8' });
  const copy = files.find((file) => file.endsWith('snap/db'))!;
  expect(readFileSync(join(path, copy)).equals(database)).toBe(true);
}

async function starts(incident: Incident) {
  await incident.change(['repair']);
  await incident.isWhole(THREE);
}

const leftAlone = (code: number) => (incident: Incident) =>
  incident.declines('nothing-to-do', code);

const refused = (reason: RegExp) => async (incident: Incident) =>
  expect(await incident.declines('refused', 2)).toMatch(reason);

const split = (scenario: string, finds: string[], more: Partial<Row> = {}): Row => ({
  scenario,
  outcome: 'repair refuses',
  finds,
  act: refused(/more than one history/),
  ...more,
});

const withoutQuorum = (scenario: string, finds: string[], more: Partial<Row> = {}): Row => ({
  scenario,
  outcome: 'repair refuses, and starts nothing',
  finds: [NO_QUORUM, ...finds],
  act: refused(/no quorum/),
  ...more,
});

const keeps = (hosts: string) => async (incident: Incident) => {
  const { remedy } = incident.report.clusters[0].findings[0];
  expect(remedy.summary).toContain(`Keep the data on ${hosts},`);
  await refused(/more than one history/)(incident);
};

const wiped: Row = {
  scenario: 'wiped',
  outcome: 'rejoined under a new ID',
  finds: LOST,
  act: rejoins,
};

const crashLoop: Row = {
  scenario: 'crash-loop',
  outcome: 'stopped before anything else, and rejoined',
  finds: LOST,
  async act(incident) {
    const { steps } = await rejoins(incident);
    const kinds = steps.map(({ step }) => step.kind).filter((kind) => kind !== 'snapshot');
    expect(kinds[0]).toBe('stop');
    expect(kinds).not.toContain('move-leader');
  },
};

const orphan: Row = {
  scenario: 'orphan',
  outcome: 'removed',
  finds: ['critical member-orphaned cp4'],
  // With no authority, it may only be rebooting.
  byEndpoints: ['critical member-down cp4'],
  act: starts,
};

const healthy = (size: number): Row => ({
  scenario: 'healthy',
  outcome: `nothing to do, in a cluster of ${size}`,
  options: { size },
  finds: [],
  byEndpoints: [],
  act: leftAlone(0),
});

const badCert = (scenario: string, cause: string): Row => ({
  scenario,
  outcome: 'the file and the cause are named, and the member is not replaced',
  hangs: true,
  finds: ['critical cert-invalid cp3@cp3'],
  async act(incident) {
    const file = incident.lab.host('cp3').path('pki/peer.crt');
    expect(incident.evidenceFor('cert-invalid')).toContain(`${file} ${cause}`);
    await leftAlone(2)(incident);
  },
});

const moved = (scenario: string, name: string): Row => ({
  scenario,
  outcome: 'set-url registers where it listens',
  finds: each('warning peer-url-mismatch', name),
  async act(incident) {
    const { peerUrl } = incident.lab.host(name);
    const unparsable = ['member', 'set-url', name, `${peerUrl}/`, '--yes'];
    expect((await incident.unchanged(() => incident.run(unparsable))).code).toBe(3);
    await incident.change(['member', 'set-url', name]);
    await incident.isWhole(THREE);
    const members = await incident.lab.members();
    expect(members.find((member) => member.name === name)!.peerUrls).toEqual([peerUrl]);
  },
});

export const DISKS: Row[] = [
  {
    scenario: 'deleted',
    outcome: 'check sees no fault, log names the keys, and undelete puts them back',
    finds: [],
    async act(incident) {
      const { stdout } = await incident.unchanged(() => incident.run(['log', '--deleted']));
      expect(stdout).toMatch(/delete +\/shop\/orders\/1/);
      await incident.change(['undelete', '--prefix', '/shop/']);
      expect(await hasShop(incident.lab)).toBe(true);
      await incident.isWhole(THREE);
    },
  },
  wiped,
  crashLoop,
  ...(['bookworm', 'trixie'] as const).flatMap((suite) =>
    [wiped, crashLoop].map((row) => ({ ...row, suite })),
  ),
  ...[
    { scenario: 'corrupt', finds: CORRUPT, options: { access: 'exec' as const } },
    { scenario: 'corrupt-old-db', finds: CORRUPT },
    { scenario: 'corrupt-no-wal', finds: LOST },
  ].map((row) => ({
    ...row,
    outcome: 'rejoined, and the old files kept',
    act: rejoinsKeepingFiles,
  })),
  { scenario: 'torn-tail', outcome: 'not corrupt, so started', finds: DOWN, act: starts },
  {
    scenario: 'unmounted',
    outcome: 'not started on the bare mount point',
    finds: ['critical volume-missing cp3@cp3'],
    act: leftAlone(2),
  },
  {
    scenario: 'false-join',
    outcome: 'only the broken cluster is fixed',
    finds: [`${LOST[0]} in events`, 'warning wrong-responder cp3@cp3 in events'],
    async act(incident) {
      const { lab } = incident;
      const others = [lab, lab.cluster('cilium')];
      const pids = () => others.flatMap(({ hosts }) => hosts.map((host) => host.pid()));
      const before = pids();
      const { name } = await incident.change(
        ['repair'],
        [expect.stringMatching(/^warning wrong-responder .* in events$/)],
      );
      expect(name).toBe('events');
      await incident.isWhole(THREE, ['cp3'], lab.cluster('events'));
      for (const other of others) await incident.isWhole(THREE, [], other);
      expect(pids()).toEqual(before);
    },
  },
  {
    scenario: 'nospace',
    outcome: 'it takes writes again',
    finds: ['critical alarm cp1@cp1'],
    async act(incident) {
      await starts(incident);
      await incident.lab.etcdctl(['put', '/proof', 'of life']);
    },
  },
  {
    scenario: 'nospace-wiped',
    outcome: 'rejoined, and it takes writes again',
    finds: ['critical alarm cp1@cp1', ...LOST],
    async act(incident) {
      await rejoins(incident);
      await incident.lab.etcdctl(['put', '/proof', 'of life']);
    },
  },
];

export const OUTAGES: Row[] = [
  healthy(1),
  healthy(5),
  {
    ...healthy(3),
    outcome: 'no false alarm, idle or under write load',
    async act(incident) {
      await leftAlone(0)(incident);
      const writers = [1, 2, 3].map(() => startWriter(incident.lab, { timeoutMs: 5000 }));
      await waitFor('writes', () => writers.every((one) => one.report().acknowledged > 0));
      await incident.finds([]);
      await incident.finds([], incident.endpoints());
      const result = await incident.run(['repair', '--yes', '--json']);
      expect(result.json()).toMatchObject({ outcome: 'nothing-to-do' });
    },
  },
  ...Object.entries({ 'slow-disk': 'slow-disk', elections: 'leader-unstable' }).map(
    ([scenario, code]): Row => ({
      scenario,
      outcome: 'leadership moves to a faster member, once',
      isBusy: true,
      heavy: true,
      finds: [`warning ${code} cp1@cp1`],
      byEndpoints: [`warning ${code} cp1`],
      async act(incident) {
        await incident.change(['repair'], [`warning ${code} cp1@cp1`]);
        expect(await incident.lab.leader()).not.toBe('cp1');
        await incident.declines('nothing-to-do', 0);
        await incident.isWhole(['cp1', 'cp2', 'cp3']);
      },
    }),
  ),
  { scenario: 'rebooting', outcome: 'left alone', finds: DOWN, act: leftAlone(2) },
  {
    scenario: 'wrong-authority',
    outcome: 'the inventory is rejected, and nobody removed',
    finds: ['critical member-down cp3'],
    async act(incident) {
      expect(incident.evidenceFor('evidence-missing')).toContain('none of them is a member');
      await leftAlone(2)(incident);
    },
  },
  { scenario: 'stopped', outcome: 'started under its ID', finds: DOWN, act: starts },
  {
    scenario: 'stopped-two',
    outcome: 'both started under their IDs',
    finds: [NO_QUORUM, ...each('critical member-down', 'cp2', 'cp3')],
    byEndpoints: [NO_QUORUM, 'critical member-down cp2', 'critical member-down cp3'],
    act: starts,
  },
  {
    scenario: 'frozen',
    outcome: 'check ends, and repair leaves it',
    hangs: true,
    finds: DOWN,
    async act(incident) {
      expect(incident.evidenceFor('member-down')).toContain('is paused');
      await leftAlone(2)(incident);
    },
  },
  {
    scenario: 'crashed-leader',
    outcome: 'its tail is no history, so started',
    finds: DOWN,
    act: starts,
  },
  withoutQuorum('stale-and-blank', [
    ...each('critical member-down', 'cp1', 'cp3'),
    'critical member-data-lost cp2@cp2',
  ]),
  withoutQuorum('quorum-lost', [
    'critical member-down cp1@cp1',
    ...each('critical member-data-lost', 'cp2', 'cp3'),
  ]),
  withoutQuorum('stale-survivor', each('critical member-data-lost', 'cp3', 'cp4', 'cp5'), {
    hangs: true,
    heavy: true,
    // cp1 was restarted without a quorum: only its peer port shows that it is not down.
    byEndpoints: [NO_QUORUM, ...['cp3', 'cp4', 'cp5'].map((n) => `critical member-down ${n}`)],
  }),
  {
    scenario: 'power-cut',
    outcome: 'salvaged from the logs, with every key',
    // No copy can list the members, so each finding names only a host.
    finds: [NO_QUORUM, ...THREE.map((host) => `critical member-data-corrupt @${host}`)],
    async act(incident) {
      await incident.declines('refused', 2);
      expect((await incident.run(['recover', '--yes'])).code).toBe(0);
      await incident.isWhole(THREE, THREE);
    },
  },
  withoutQuorum('seen-from-outside', each('critical member-down', 'cp2', 'cp3')),
  withoutQuorum('typo-add', ['warning member-unstarted new']),
  withoutQuorum('moved-all', each('warning peer-url-mismatch', ...THREE), {
    hangs: true,
    heavy: true,
  }),
  {
    scenario: 'cut-link',
    outcome: 'advice, and no replacement',
    finds: ['warning partial-partition cp3@cp3'],
    act: leftAlone(0),
  },
  badCert('bad-cert', 'expired'),
  badCert('bad-cert-name', 'is for 127.0.0.9, not for 127.0.0.1'),
  {
    scenario: 'cert-expiring',
    outcome: 'seen in the file and at the port, and left to whoever has the CA',
    finds: ['warning cert-expiring cp3@cp3'],
    byEndpoints: ['warning cert-expiring cp3'],
    act: leftAlone(0),
  },
  {
    scenario: 'cert-not-loaded',
    outcome: 'what it serves is told from its file, and it alone is restarted',
    finds: ['critical cert-invalid cp3@cp3', 'warning config-drift cp3@cp3'],
    async act(incident) {
      expect(incident.evidenceFor('cert-invalid')).toMatch(
        /serves a certificate that expired .* and not \S+renewed.crt/,
      );
      const others = () => ['cp1', 'cp2'].map((name) => incident.lab.host(name).pid());
      const before = others();
      await incident.change(['repair']);
      await incident.isWhole(THREE);
      expect(others()).toEqual(before);
    },
  },
];

export const MEMBERS: Row[] = [
  orphan,
  { ...orphan, suite: 'bookworm' },
  { ...orphan, suite: 'trixie', heavy: true },
  {
    scenario: 'recreated-in-place',
    needsBareMachine: true,
    outcome: 'removed, so that the new machine can join',
    finds: ['critical member-orphaned cp3@cp3'],
    async act(incident) {
      await incident.change(['repair'], ['warning member-missing @cp3']);
      await incident.isWhole(['cp1', 'cp2']);
    },
  },
  {
    scenario: 'twins',
    outcome: 'removal by name is refused, and by ID works',
    finds: ['warning duplicate-identity cp4'],
    async act(incident) {
      const byName = await incident.unchanged(() =>
        incident.run(['member', 'remove', 'cp3', '--yes']),
      );
      expect(byName).toMatchObject({ code: 3, stderr: expect.stringContaining('names 2 members') });
      await incident.change(['member', 'remove', incident.idOf('cp4')]);
      await incident.isWhole(THREE);
    },
  },
  {
    scenario: 'joining',
    outcome: 'left alone, and the join succeeds',
    finds: ['warning member-unstarted new@cp4'],
    async act(incident) {
      await leftAlone(0)(incident);
      await incident.lab.start('cp4');
      await waitFor('cp4 to hold every key', async () => {
        const { cp4 } = await incident.lab.missingKeys();
        return cp4?.length === 0;
      });
    },
  },
  {
    scenario: 'stuck-learner',
    outcome: 'promoted',
    finds: ['warning learner-stuck new@cp4'],
    async act(incident) {
      await incident.change(['repair'], ['warning even-size']);
      await incident.isWhole([...THREE, 'cp4'], ['cp4']);
    },
  },
  {
    scenario: 'removed-by-mistake',
    outcome: 'member add sets the old data aside, and joins it',
    finds: ['warning member-missing @cp3'],
    async act(incident) {
      expect(incident.evidenceFor('member-missing')).toContain(incident.idOf('cp3'));
      const database = readFileSync(join(incident.lab.host('cp3').dataDir, 'member/snap/db'));
      expectKept(await incident.change(['member', 'add', 'cp3']), database);
      await incident.isWhole(THREE, ['cp3']);
    },
  },
  moved('moved', 'cp3'),
  moved('moved-localhost', 'cp1'),
  {
    scenario: 'wrong-interface',
    outcome: 'member leave removes it',
    options: { access: 'exec' },
    finds: [],
    async act(incident) {
      // As on cp3 itself: that host is this machine, and the others are reached from it.
      const file = parse(readFileSync(incident.lab.config, 'utf8'));
      Object.assign(file.clusters[0].hosts[2], { local: true, exec: undefined, sudo: undefined });
      writeFileSync(incident.lab.config, stringify(file));
      await incident.change(['member', 'leave'], ['warning member-missing @cp3']);
      await incident.isWhole(['cp1', 'cp2']);
    },
  },
  {
    scenario: 'force-left-on',
    outcome: 'cleared, so that a restart evicts nobody',
    finds: ['critical force-new-cluster-set cp1@cp1'],
    async act(incident) {
      const pids = pidsOf(incident);
      await incident.change(['repair']);
      expect(pidsOf(incident)).toEqual(pids);
      await incident.lab.stop('cp1');
      await incident.lab.start('cp1');
      await incident.isWhole(THREE);
    },
  },
];

export const SPLITS: Row[] = [
  split('split-joiner', ['critical split-brain @cp3', ...UNSAFE], { act: keeps('cp1 and cp2') }),
  split('split-founder', ['critical split-brain @cp1', ...UNSAFE], {
    hangs: true,
    heavy: true,
    byEndpoints: ['critical split-brain'],
    act: keeps('cp2 and cp3'),
  }),
  split('split-majority', ['critical split-brain', ...UNSAFE], {
    hangs: true,
    heavy: true,
    byEndpoints: ['critical split-brain'],
    act: keeps('cp3'),
  }),
  split('spliced', ['critical data-diverged', ...UNSAFE], {
    byEndpoints: ['critical data-diverged'],
  }),
  split('rival-restore', ['critical split-brain']),
  split('all-lost', [
    'critical split-brain',
    UNSAFE[0]!,
    'warning unsafe-bootstrap @cp2',
    'warning unsafe-bootstrap @cp3',
  ]),
];

/** The certificate `gateway` names no user, and `app` one with no rights. */
const presenting = ({ lab, target }: Incident, stem: string) => [
  ...target,
  `--cert=${join(lab.pki, `${stem}.crt`)}`,
  `--key=${join(lab.pki, `${stem}.key`)}`,
];
const asRoot = (incident: Incident, stem: string) => [
  ...presenting(incident, stem),
  '--user',
  'root',
];
const passwordOf = ({ lab }: Incident) => ({ ETCDCTL_PASSWORD: lab.state.rootPassword! });

export const AUTH: Row[] = [
  {
    scenario: 'auth-on',
    outcome: "root's certificate or password will do; a wrong password or user is bad input",
    finds: [],
    async act(incident) {
      // With root's own certificate, etcd would never have asked for the password.
      for (const target of [asRoot(incident, 'gateway'), asRoot(incident, 'client')]) {
        await incident.finds([], target, passwordOf(incident));
        const wrong = await incident.run(['check'], target, { ETCDCTL_PASSWORD: 'not-it' });
        expect(wrong).toMatchObject({
          code: 3,
          stderr: expect.stringMatching(/authentication failed/),
        });
        expect(wrong.stderr).not.toContain('not-it');
      }
      const denied = await incident.unchanged(() =>
        incident.run(['member', 'rejoin', 'cp3', '--yes'], presenting(incident, 'app')),
      );
      expect(denied).toMatchObject({ code: 3, stderr: expect.stringMatching(/root role/) });
    },
  },
  {
    scenario: 'auth-on',
    outcome: 'with no quorum to log in at, the password is not called wrong, and repair works',
    heavy: true,
    finds: [],
    async act(incident) {
      await incident.lab.stop('cp2', 'cp3');
      await leaderless(incident.lab, 'cp1');
      incident.target = asRoot(incident, 'gateway');
      const finds = [NO_QUORUM, ...each('critical member-down', 'cp2', 'cp3')];
      await incident.finds(finds, incident.target, passwordOf(incident));
      await incident.change(['repair'], [], passwordOf(incident));
      await incident.isWhole(THREE);
    },
  },
];
