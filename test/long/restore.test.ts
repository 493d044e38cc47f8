import {
  chmodSync,
  chownSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { quorate, withLab, withScenario } from '../support/lab.ts';
import { scenarioNamed } from '../../src/lab/scenarios/catalogue.ts';
import {
  ALL,
  argsFor,
  change,
  expectEveryKey,
  keysUnder,
  pidsOf,
  setAsideOn,
} from '../support/recovery.ts';

test('all-lost: recover points to restore, which takes our own backup', async () => {
  const lab = await withLab();
  const place = join(lab.folder, 'backups');
  expect((await quorate(argsFor(lab, ['backup', 'save', '--to', place, '--gzip']))).code).toBe(0);
  const backup = join(
    place,
    readdirSync(place).find((name) => name.endsWith('.db.gz')),
  );
  await scenarioNamed('all-lost').stage(lab);
  const [stray] = await lab.write(1, { on: 'cp2', record: false });

  expect((await change(lab, 2, 'recover', '--yes')).next).toMatch(/quorate restore/);
  const { sides } = await change(lab, 0, 'restore', backup, '--yes');
  expect(sides.flatMap(({ only }) => only.names)).toEqual([stray]);
  await expectEveryKey(lab, ALL);
});

test(
  "refuses a damaged file with nothing stopped, and restores etcdctl's only once",
  { tags: 'heavy' },
  async () => {
    const lab = await withLab();
    const [good, bad] = ['good.db', 'bad.db'].map((name) => join(lab.folder, name));
    await lab.etcdctl(['snapshot', 'save', good]);
    const later = await lab.write(3, { record: false });
    const pids = pidsOf(lab);
    const whole = readFileSync(good);
    const flipped = Buffer.from(whole);
    flipped[whole.lastIndexOf('/lab/') + 2] ^= 1;
    for (const damaged of [whole.subarray(0, 8192), whole.subarray(0, -5), flipped]) {
      writeFileSync(bad, damaged);
      expect((await change(lab, 2, 'restore', bad, '--yes')).reason).toMatch(
        /truncated or damaged/,
      );
    }
    expect((await quorate(argsFor(lab, ['restore', `${bad}.missing`, '--yes']))).code).toBe(3);
    expect((await change(lab, 0, 'restore', good, '--dry-run')).sides[0].only.names).toEqual(
      later.sort(),
    );
    expect(pidsOf(lab)).toEqual(pids);
    expect(ALL.flatMap((name) => readdirSync(lab.host(name).stateDir))).toEqual([]);

    const before = await lab.status('cp1');
    await change(lab, 0, 'restore', good, '--yes');
    expect((await lab.status('cp1')).revision).toBeGreaterThan(before.revision);
    expect((await change(lab, 0, 'restore', good, '--yes')).outcome).toBe('nothing-to-do');
    expect(await expectEveryKey(lab, ALL)).not.toBe(before.clusterId);
    expect((await change(lab, 2, 'restore', good, '--yes')).next).toMatch(/--again/);

    // The way back: the database that was set aside, which has no checksum.
    const served = (await lab.status('cp1')).revision;
    await lab.wipe(...ALL);
    const copied = join(lab.folder, 'db');
    copyFileSync(join(setAsideOn(lab, 'cp1')[0], 'member/snap/db'), copied);
    expect((await change(lab, 0, 'restore', copied, '--yes')).notes.join()).toMatch(/no checksum/);
    expect(await keysUnder(lab, '/stray/')).toEqual(later);
    expect((await lab.status('cp1')).revision).toBeGreaterThan(served);
  },
);

test(
  'keeps owner, mode and a separate wal-dir, and makes a data folder that is gone',
  { tags: 'heavy' },
  async () => {
    const lab = await withLab({ size: 2 });
    const [one, two] = lab.hosts;
    const [walDir, snapshot] = [one.path('other disk/wal'), join(lab.folder, 'saved.db')];
    await lab.etcdctl(['snapshot', 'save', snapshot]);
    await lab.stop('cp1', 'cp2');
    mkdirSync(one.path('other disk'));
    renameSync(join(one.dataDir, 'member/wal'), walDir);
    one.setConfig({ 'wal-dir': walDir });
    const member = join(one.dataDir, 'member');
    const uid = process.getuid() === 0 ? 4321 : process.getuid();
    for (const path of [member, walDir]) {
      chownSync(path, uid, -1);
      chmodSync(path, 0o750);
    }
    rmSync(two.dataDir, { recursive: true });

    const { kept } = await change(lab, 0, 'restore', snapshot, '--yes');
    await expectEveryKey(lab, ['cp1', 'cp2']);
    for (const path of [member, walDir])
      expect([statSync(path).uid, statSync(path).mode & 0o777]).toEqual([uid, 0o750]);
    expect(statSync(join(member, 'snap/db')).uid).toBe(uid);
    expect(statSync(two.dataDir).mode & 0o777).toBe(0o700);
    expect(existsSync(join(member, 'wal'))).toBe(false);
    expect(
      kept
        .filter(({ kind }) => kind === 'data')
        .map(({ path }) => readdirSync(path).some((name) => /^member$|\.wal$/.test(name))),
    ).toEqual([true, true]);

    // A rebuild finds the log there too.
    await lab.write(3);
    await lab.kill('cp1');
    await lab.wipe('cp2');
    await change(lab, 0, 'recover', '--yes');
    await expectEveryKey(lab, ['cp1', 'cp2']);
  },
);

test("disarms the alarms that the snapshot's members raised", { tags: 'heavy' }, async () => {
  const lab = await withScenario('nospace');
  const snapshot = join(lab.folder, 'full.db');
  expect(await lab.etcdctl(['alarm', 'list'])).toMatch(/NOSPACE/);
  await lab.etcdctl(['snapshot', 'save', snapshot]);
  for (const name of ALL) lab.setConfig(name, { 'quota-backend-bytes': null });
  await change(lab, 0, 'restore', snapshot, '--yes');
  expect(await lab.etcdctl(['alarm', 'list'])).toBe('');
  await lab.etcdctl(['put', '/proof', 'of life']);
});
