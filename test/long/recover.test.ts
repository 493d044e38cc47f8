import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { etcdFolder } from '../../src/lab/binaries.ts';
import { waitFor } from '../../src/lab/wait.ts';
import { quorate, withLab, withScenario } from '../support/lab.ts';
import {
  ALL,
  argsFor,
  change,
  expectEveryKey,
  expectOneCluster,
  keysUnder,
  pidsOf,
  setAsideOn,
  SILENT,
} from '../support/recovery.ts';

/** Without it, etcd makes each member added within 5 s of the last wait that out. */
const settings = { 'strict-reconfig-check': 'false' };

describe('where the kept side has a quorum', () => {
  test.for([
    ['split-joiner', 'cp3', 'static'],
    ['split-founder', 'cp1', 'grown'],
  ] as const)('%s: it stays up, and %s joins it', async ([scenario, impostor, style]) => {
    const lab = await withScenario(scenario, { style, settings });
    const real = ALL.filter((name) => name !== impostor);
    const { clusterId } = await lab.status(real[0]);
    const pids = real.map((name) => lab.host(name).pid());
    const strays = (
      await lab.etcdctl(['get', '/stray/', '--prefix', '--keys-only', '--consistency=s'], {
        on: impostor,
      })
    )
      .split('\n')
      .filter(Boolean);

    const done = await change(lab, 0, 'recover', '--yes', ...SILENT);
    expect(
      done.sides.map(({ fate, copies }) => [fate, copies.map(({ host }) => host).sort()]),
    ).toEqual([
      ['kept', real],
      ['set-aside', [impostor]],
    ]);
    expect(done.sides[1].only).toMatchObject({ count: strays.length, names: strays.sort() });
    expect(await expectEveryKey(lab, ALL)).toBe(clusterId);
    expect(real.map((name) => lab.host(name).pid())).toEqual(pids);
    const [aside] = setAsideOn(lab, impostor);
    expect(readFileSync(join(aside, 'member/snap/db')).includes(strays[0])).toBe(true);
    expect((await change(lab, 0, 'recover', '--yes')).outcome).toBe('nothing-to-do');
  });

  test('spliced: a diverged leader hands over before it is stopped', async () => {
    const lab = await withScenario('spliced', { settings });
    await lab.moveLeader('cp1');
    const pids = pidsOf(lab);
    const refused = await change(lab, 2, 'recover', '--yes');
    expect(refused.next).toMatch(/--keep/);
    expect(refused.sides.map(({ only }) => only.count)).toEqual([5, 5]);
    expect(pidsOf(lab)).toEqual(pids);

    await change(lab, 0, 'recover', '--keep', 'cp2', '--yes');
    await expectEveryKey(lab, ALL);
    expect(pidsOf(lab).slice(1)).toEqual(pids.slice(1));
  });

  test(
    'rival-restore: both sides are shown, and either can be kept',
    { tags: 'heavy' },
    async () => {
      const lab = await withScenario('rival-restore', { settings });
      await lab.etcdctl(['put', '/registry/minions/a', 'a secret value'], { on: 'cp3' });
      const shown = await quorate(['recover', '--yes', '--config', lab.config, '--timeout', '10s']);
      expect(shown.code).toBe(2);
      expect(shown.stdout).toMatch(
        /1 Node, 0 namespaces and 0 pods[^]*\/registry\/minions\/a[^]*`quorate recover --keep cp3 --config /,
      );
      expect(shown.stdout + shown.stderr).not.toContain('secret');
      expect((await quorate(argsFor(lab, ['recover', '--keep', 'cp9']))).code).toBe(3);

      const kept = await keysUnder(lab, '/', 'cp3');
      const { clusterId } = await lab.status('cp3');
      await change(lab, 0, 'recover', '--keep', 'cp3', '--yes');
      expect(await keysUnder(lab, '/', 'cp1')).toEqual(kept);
      expect(await expectOneCluster(lab, ALL)).toBe(clusterId);
    },
  );
});

test('members that are only stopped are only started', async () => {
  const lab = await withScenario('stopped-two');
  const { clusterId } = await lab.status('cp1');
  const { notes } = await change(lab, 0, 'recover', '--yes', ...SILENT);
  expect(notes[0]).toMatch(/^Starting the stopped members is enough/);
  expect(await expectEveryKey(lab, ALL)).toBe(clusterId);
  expect(ALL.flatMap((name) => setAsideOn(lab, name))).toEqual([]);
});

describe('a rebuild', () => {
  test('split-majority: keeps the silent survivor, and no revision comes again', async () => {
    const lab = await withScenario('split-majority', { settings });
    const served = await Promise.all(['cp1', 'cp2'].map((name) => lab.status(name)));
    const done = await change(lab, 0, 'recover', '--yes', ...SILENT);
    expect(done.sides[0]).toMatchObject({ fate: 'kept', copies: [{ host: 'cp3', keys: 20 }] });
    const clusterId = await expectEveryKey(lab, ALL);
    for (const old of served) {
      expect(clusterId).not.toBe(old.clusterId);
      await expect(lab.etcdctl(['get', '/', `--rev=${old.revision}`])).rejects.toThrow(/compacted/);
    }
    expect(ALL.map((name) => setAsideOn(lab, name).length)).toEqual([1, 1, 1]);
    const check = await quorate(argsFor(lab, ['check']));
    expect(check.code, check.stdout).toBe(0);
  });

  test('spliced: keeps one member against a majority that serves', { tags: 'heavy' }, async () => {
    const lab = await withScenario('spliced', { settings });
    const kept = await keysUnder(lab, '/', 'cp1');
    expect((await change(lab, 0, 'recover', '--keep', 'cp1', '--yes')).kinds).toContain('swap');
    expect(await keysUnder(lab, '/', 'cp3')).toEqual(kept);
    await expectOneCluster(lab, ALL);
  });

  test.for([
    ['sid', true],
    ['trixie', true],
    ['bookworm', false],
  ] as const)('quorum-lost on etcd from %s: keeps the tail of the WAL', async ([suite, bumps]) => {
    // The database must not be what saves the last write.
    const slow = { 'backend-batch-interval': '1h' };
    const lab = await withScenario('quorum-lost', {
      etcd: await etcdFolder(suite),
      settings: slow,
    });
    const database = join(lab.host('cp1').dataDir, 'member/snap/db');
    const before = readFileSync(database);
    expect(before.includes(lab.recordedKeys().at(-1))).toBe(false);
    lab.setConfig('cp1', { 'force-new-cluster': 'true' });

    const { notes } = await change(lab, 0, 'recover', '--yes');
    expect((await lab.status('cp2')).revision > 1e9).toBe(bumps);
    expect(notes.some((note) => /revision is not bumped/.test(note))).toBe(!bumps);
    await expectEveryKey(lab, ALL);
    expect(readFileSync(join(setAsideOn(lab, 'cp1')[0], 'member/snap/db')).equals(before)).toBe(
      true,
    );
  });

  test('stale-survivor: starts from the fresher copy, even if the other is named', async () => {
    const lab = await withScenario('stale-survivor');
    await change(lab, 0, 'recover', '--keep', 'cp1', '--yes', ...SILENT);
    await expectEveryKey(lab, [...ALL, 'cp4', 'cp5']);
  });

  test(
    'a copy that is named --gone is not shown as kept, and its own keys are named',
    { tags: 'heavy' },
    async () => {
      const lab = await withScenario('stale-survivor');
      const { sides } = await change(lab, 0, 'recover', '--gone', 'cp2', '--dry-run', ...SILENT);
      expect(sides.map(({ fate, copies }) => [fate, copies.map(({ host }) => host)])).toEqual([
        ['kept', ['cp1']],
        ['set-aside', ['cp2']],
      ]);
      expect(sides[1].only.names).toContain(lab.recordedKeys().at(-1));
    },
  );

  test('typo-add: gives back the one member', async () => {
    const lab = await withScenario('typo-add');
    await change(lab, 0, 'recover', '--yes', ...SILENT);
    await expectEveryKey(lab, ['cp1']);
  });

  test(
    'moved-all: registers the addresses that the hosts have now',
    { tags: 'heavy' },
    async () => {
      const lab = await withScenario('moved-all');
      await change(lab, 0, 'recover', '--yes', ...SILENT);
      await expectEveryKey(lab, ALL);
    },
  );

  test("works from a learner's copy", async () => {
    const lab = await withLab({ size: 1 });
    await lab.addHost();
    await lab.join('cp2', { until: 'started' });
    await lab.write(5, { on: 'cp1' });
    const { index } = await lab.status('cp1');
    await waitFor('the learner', async () => (await lab.status('cp2')).appliedIndex >= index);
    await lab.kill('cp2');
    await lab.wipe('cp1');
    await change(lab, 0, 'recover', '--yes');
    await expectEveryKey(lab, ['cp1', 'cp2']);
  });

  test(
    'old-member-returns: harms nothing, is no survivor, and can be added',
    { tags: 'heavy' },
    async () => {
      const lab = await withLab({ settings });
      await lab.powerOff('cp3');
      await lab.wipe('cp2');
      expect((await change(lab, 2, 'recover', '--yes', ...SILENT)).next).toMatch(/--gone cp3`/);
      await change(lab, 0, 'recover', '--yes', '--gone', 'cp3', ...SILENT);
      await lab.write(5, { on: 'cp1' });

      lab.setReachable('cp3', true);
      await lab.launch('cp3');
      expect((await change(lab, 0, 'recover', '--yes', ...SILENT)).outcome).toBe('nothing-to-do');
      await lab.stop('cp3');
      await lab.wipe('cp2');
      expect((await change(lab, 2, 'recover', '--keep', 'cp3', ...SILENT)).reason).toMatch(
        /left behind/,
      );
      await change(lab, 0, 'recover', '--yes', ...SILENT);
      await change(lab, 0, 'member', 'add', 'cp3', '--yes');
      await expectEveryKey(lab, ALL);
    },
  );
});

test('seen-from-outside: --yes makes no second cluster', async () => {
  const lab = await withScenario('seen-from-outside');
  const pids = pidsOf(lab);
  for (const gone of [[], ['--gone', 'cp2']]) {
    const { next, changed } = await change(lab, 2, 'recover', '--yes', ...gone, ...SILENT);
    expect([next.match(/--gone \w+/g).sort(), changed]).toEqual([
      ['--gone cp2', '--gone cp3'],
      false,
    ]);
  }
  expect(pidsOf(lab)).toEqual(pids);
});
