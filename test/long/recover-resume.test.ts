import { spawnSync } from 'node:child_process';
import {
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  mkdirSync,
  writeFileSync,
  existsSync,
} from 'node:fs';
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Lab } from '../../src/lab/lab.ts';
import { waitFor } from '../../src/lab/wait.ts';
import { spawnQuorate, withLab, withScenario } from '../support/lab.ts';
import { ALL, argsFor, change, expectEveryKey, setAsideOn, SILENT } from '../support/recovery.ts';

/** Each run has a state folder of its own, as on another machine. */
async function killAt(lab: Lab, words: string[], moment: RegExp | (() => Promise<unknown>)) {
  const run = spawnQuorate(argsFor(lab, [...words, '--yes', ...SILENT]));
  await (moment instanceof RegExp ? run.printed(moment) : moment());
  run.signal('SIGKILL');
  expect((await run.result).signal).toBe('SIGKILL');
  const isHeld = ({ stateDir }) =>
    spawnSync('flock', ['-ns', join(stateDir, 'lock'), 'true']).status === 1;
  await waitFor('its locks to clear', () => !lab.hosts.some(isHeld));
}

const step = (words: string) => new RegExp(`^\\[\\d+/\\d+\\] ${words}`, 'm');

const processesWith = (text: string) =>
  spawnSync('ps', ['-A', '-ww', '-o', 'args='], { encoding: 'utf8' })
    .stdout.split('\n')
    .filter((line) => line.includes(text));

const entriesOn = (lab: Lab, name: string, folder: 'journal' | 'history') => {
  const path = join(lab.host(name).stateDir, folder);
  return readdirSync(path)
    .filter((file) => /^\w.*\.json$/.test(file))
    .map((file) => JSON.parse(readFileSync(join(path, file), 'utf8')));
};

test('a rebuild is killed at each kind of step, and is still one operation', async () => {
  const lab = await withScenario('quorum-lost');
  lab.setConfig('cp2', { 'initial-cluster-state': 'new' });
  for (const words of ['fence cp3', 'make a snapshot', 'restore it', 'on cp2, set', 'set aside'])
    await killAt(lab, ['recover'], step(words));

  const [entry] = entriesOn(lab, 'cp3', 'journal');
  const [snapshot] = entry.kept.filter(({ kind }) => kind === 'snapshot');
  const steps = entry.plan.steps.map((one) => one.step);
  expect(snapshot.host).toBe('cp1');
  expect(createHash('sha256').update(readFileSync(snapshot.path)).digest('hex')).toBe(
    snapshot.sha256,
  );
  expect(steps[entry.pointOfNoReturn].kind).toBe('swap');

  await killAt(lab, ['recover'], step('wait until cp1'));
  // A second restore would lose these; a reboot undoes the starts.
  await waitFor('the new cluster', () => lab.leader());
  await lab.write(5);
  await lab.kill(...ALL);
  expect((await change(lab, 2, 'member', 'rejoin', 'cp2', '--yes')).reason).toMatch(/interrupted/);
  expect((await change(lab, 2, 'recover', '--keep', 'cp2', '--yes')).reason).toMatch(/interrupted/);
  await change(lab, 0, 'repair', '--yes', ...SILENT);

  expect(await expectEveryKey(lab, ALL)).toBe(steps[entry.pointOfNoReturn].clusterId);
  expect(entriesOn(lab, 'cp2', 'history')).toMatchObject([{ id: entry.id, state: 'done' }]);
  expect(setAsideOn(lab, 'cp1')).toHaveLength(1);
}, 600_000);

test(
  'writes that the old cluster takes after a killed rebuild are kept',
  { tags: 'heavy' },
  async () => {
    const lab = await withScenario('spliced', { settings: { 'strict-reconfig-check': 'false' } });
    await killAt(lab, ['recover', '--keep', 'cp1'], step('restore it'));
    await lab.start(...ALL);
    const late = await lab.write(3, { on: 'cp1' });
    await change(lab, 0, 'recover', '--yes');
    for (const key of late) expect(await lab.etcdctl(['get', key], { on: 'cp3' })).toContain(key);
  },
);

test('the scratch etcd ends when quorate is killed', async () => {
  const lab = await withScenario('quorum-lost');
  // The real etcd, with an election slow enough for it to be caught at work.
  const { bin } = lab.state;
  const slow = join(lab.folder, 'slow');
  mkdirSync(slow);
  for (const tool of ['etcdutl', 'etcdctl'].filter((name) => existsSync(join(bin, name))))
    symlinkSync(join(bin, tool), join(slow, tool));
  const script = `#!/bin/sh\nexec '${bin}/etcd' "$@" --election-timeout=50000 --initial-election-tick-advance=false\n`;
  writeFileSync(join(slow, 'etcd'), script, { mode: 0o755 });
  const inventory = readFileSync(lab.config, 'utf8');
  writeFileSync(lab.config, inventory.replaceAll(bin, slow));
  const scratch = () =>
    processesWith(`${bin}/etcd --data-dir=${lab.host('cp1').dataDir}/quorate-work-`);

  await killAt(lab, ['recover'], () =>
    waitFor('the scratch etcd', () => scratch().length > 0, 200_000),
  );
  await waitFor('the scratch etcd to end', () => scratch().length === 0, 20_000);
  writeFileSync(lab.config, inventory);
  await change(lab, 0, 'recover', '--yes');
  await expectEveryKey(lab, ALL);
});

test(
  'a restore goes on from a machine that does not have the file, and never by repair',
  { tags: 'heavy' },
  async () => {
    const lab = await withLab();
    const snapshot = join(lab.folder, 'saved.db');
    await lab.etcdctl(['snapshot', 'save', snapshot]);
    await lab.write(3, { record: false });
    await killAt(lab, ['restore', snapshot], step('restore it'));
    const late = await lab.write(1, { record: false });
    expect((await change(lab, 2, 'repair', '--yes')).reason).toMatch(/restore .* was interrupted/);
    expect(await lab.etcdctl(['get', late[0]])).toContain(late[0]);
    rmSync(snapshot);
    await killAt(lab, ['restore', snapshot], step('fence cp2'));
    await change(lab, 0, 'restore', snapshot, '--yes', ...SILENT);
    await expectEveryKey(lab, ALL);
    expect(entriesOn(lab, 'cp1', 'history')).toHaveLength(1);
  },
);

test(
  'a readmission is killed at each kind of step, and the kept side stays up',
  { tags: 'heavy' },
  async () => {
    const lab = await withScenario('split-joiner', {
      style: 'static',
      settings: { 'strict-reconfig-check': 'false' },
    });
    const pids = () => ['cp1', 'cp2'].map((name) => lab.host(name).pid());
    const before = pids();
    for (const words of ['fence', 'set aside', 'remove member', 'start etcd'])
      await killAt(lab, ['recover'], step(words));
    await change(lab, 0, 'recover', '--yes');
    await expectEveryKey(lab, ALL);
    expect([pids(), setAsideOn(lab, 'cp3').length]).toEqual([before, 1]);
  },
);

test(
  'recover takes the place of an ordinary change that cannot finish',
  { tags: 'heavy' },
  async () => {
    const lab = await withLab();
    await killAt(lab, ['member', 'rejoin', 'cp3'], step('stop etcd on cp3'));
    await lab.wipe('cp2');
    await change(lab, 0, 'recover', '--yes', ...SILENT);
    expect(entriesOn(lab, 'cp1', 'history').map(({ state }) => state)).toEqual([
      'abandoned',
      'done',
    ]);
    await expectEveryKey(lab, ['cp1', 'cp2']);
  },
);
