// Where `undelete` and `log` begin a replay, and what they say of the time before that.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Lab } from '../../src/lab/lab.ts';
import { killedAt } from '../chaos/drive.ts';
import { quorate, withLab } from '../support/lab.ts';
import { argsFor, change } from '../support/recovery.ts';
import { eventually, startDaemon } from '../support/watch.ts';

/** Gives the revision. */
const write = async (lab: Lab, ...args: string[]): Promise<number> =>
  JSON.parse(await lab.etcdctl([...args, '-w', 'json'], { on: 'cp1' })).header.revision;
const valueOf = async (lab: Lab, key: string) =>
  (await lab.etcdctl(['get', key, '--print-value-only'], { on: 'cp1' })).trim();
const compact = async (lab: Lab) =>
  lab.etcdctl(['compact', '--physical', `${await write(lab, 'put', '/tick', '')}`], { on: 'cp1' });
const undelete = (lab: Lab, code: number, ...words: string[]) =>
  change(lab, code, 'undelete', ...words, '--yes', '--no-snapshot');
const dropSnapshots = (lab: Lab) =>
  rmSync(join(lab.host('cp1').stateDir, 'snapshots'), { recursive: true, force: true });

async function adviceOn(lab: Lab) {
  const { findings } = (await quorate(argsFor(lab, ['check']))).json().clusters[0];
  return findings.find(({ code }) => code === 'repair-interrupted').remedy;
}

const archived = (place: string, revision: number) =>
  eventually(async () => {
    const { stdout } = await quorate(['backup', 'list', place, '--json']);
    return JSON.parse(stdout).spans?.[0]?.toRevision ?? 0;
  }).toBeGreaterThanOrEqual(revision);

test('after a restore, what was restored is searched and replayed from, and the rest is said to be unsearched', async () => {
  const lab = await withLab({ size: 1, keys: 0 });
  const [seed, place] = [join(lab.folder, 'seed.db'), join(lab.folder, 'place')];
  for (const key of ['/k/compacted', '/k/before', '/k/after', '/k/last'])
    await write(lab, 'put', key, key);
  await write(lab, 'del', '/k/compacted');
  await compact(lab);
  const savedAt = await write(lab, 'del', '/k/before');
  await lab.etcdctl(['snapshot', 'save', seed]);
  await change(lab, 0, 'restore', seed, '--yes');
  await change(lab, 0, 'backup', 'save', '--to', place);
  const deletedAt = await write(lab, 'del', '/k/after');
  const deletions = {
    after: savedAt - 1,
    entries: [
      { revision: deletedAt, key: '/k/after' },
      { revision: savedAt, key: '/k/before' },
    ],
    limit: expect.stringMatching(/not searched/),
  };
  const log = async () => (await quorate(argsFor(lab, ['log', '--deleted']))).json();
  expect(await log()).toMatchObject(deletions);
  await compact(lab);
  expect(await log()).toMatchObject(deletions);
  await undelete(lab, 0, '--prefix', '/k/');
  for (const key of ['/k/before', '/k/after']) expect(await valueOf(lab, key)).toBe(key);

  const { reason, next } = await undelete(lab, 2, '/k/compacted', '--backups', place);
  expect(reason).toBe(`no deletion of /k/compacted was found after revision ${savedAt - 1}`);
  expect(next).toMatch(/not searched.*--until/);
  const skipped = ['undelete', '/k/compacted', '--at', `${savedAt + 1}`, '--yes'];
  expect(await quorate([...skipped, '--config', lab.config])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining(`never had revision ${savedAt + 1}`),
  });

  // A backup from before the first write has none that the log could be known by.
  dropSnapshots(lab);
  await write(lab, 'del', '/k/last');
  await compact(lab);
  await undelete(lab, 0, '/k/last', '--backups', place);
  expect(await valueOf(lab, '/k/last')).toBe('/k/last');
});

test(
  'after a recovery too, where an interrupted undelete is run again, and an earlier deletion is had from the archive as the refusal says',
  { tags: 'heavy' },
  async () => {
    const lab = await withLab();
    const place = join(lab.folder, 'place');
    const daemon = await startDaemon(['--config', lab.config, '--backup-to', place]);
    await daemon.printed(/backup-saved/);
    await write(lab, 'put', '/k/after', 'a');
    await archived(place, await write(lab, 'put', '/k/before', 'b'));
    const then = new Date().toJSON();
    await archived(place, await write(lab, 'del', '/k/before'));
    await daemon.stop();
    await compact(lab);
    await write(lab, 'put', '/k/cut', 'c');
    await write(lab, 'del', '/k/cut');
    await killedAt(lab, 'undelete /k/cut', /^\[\d+\/\d+\] put back/);
    await lab.wipe('cp2', 'cp3');
    expect((await adviceOn(lab)).summary).toContain('`quorate undelete /k/cut` again');
    await change(lab, 0, 'recover', '--yes');
    expect(await valueOf(lab, '/k/cut')).toBe('');
    await undelete(lab, 0, '/k/cut');
    expect(await valueOf(lab, '/k/cut')).toBe('c');
    await write(lab, 'del', '/k/after');
    await compact(lab);
    await undelete(lab, 0, '/k/after');
    expect(await valueOf(lab, '/k/after')).toBe('a');

    expect((await undelete(lab, 2, '/k/before', '--backups', place)).next).toMatch(
      /not searched.*spare cluster/,
    );
    const spare = await withLab({ size: 1, keys: 0 });
    await change(spare, 0, 'restore', place, '--until', then, '--yes');
    expect(await valueOf(spare, '/k/before')).toBe('b');
  },
);

test('snapshots that were saved by hand do not hide the times in the archive', async () => {
  const lab = await withLab({ size: 1 });
  const place = join(lab.folder, 'place');
  const daemon = await startDaemon(['--config', lab.config, '--backup-to', place]);
  await daemon.printed(/backup-saved/);
  await archived(place, await write(lab, 'put', '/f', 'then'));
  const then = new Date().toJSON();
  await write(lab, 'put', '/f', 'later');
  await archived(place, await write(lab, 'del', '/f'));
  await daemon.stop();
  await change(lab, 0, 'backup', 'save', '--to', place);
  for (const name of ['a', 'b', 'c'])
    await lab.etcdctl(['snapshot', 'save', join(place, `${name}.db`)]);
  await undelete(lab, 0, '/f', '--at', then, '--backups', place);
  expect(await valueOf(lab, '/f')).toBe('then');
});

test('nor do useless ones hide the oldest that will do', { tags: 'heavy' }, async () => {
  const [lab, other] = [await withLab({ size: 1 }), await withLab({ size: 1 })];
  const [seed, place] = [join(lab.folder, 'seed.db'), join(lab.folder, 'place')];
  const save = (from: Lab, name: string) => from.etcdctl(['snapshot', 'save', join(place, name)]);
  await lab.etcdctl(['snapshot', 'save', seed]);
  await change(lab, 0, 'restore', seed, '--yes', '--no-snapshot');
  dropSnapshots(lab);
  mkdirSync(place);
  await write(lab, 'put', '/e/old', 'v');
  writeFileSync(join(place, '1.db'), 'cut short');
  await save(lab, '2.db');
  await save(other, '3.db');
  await write(lab, 'del', '/e/old');
  await compact(lab);
  await save(lab, '4.db');
  await undelete(lab, 0, '--prefix', '/e/', '--backups', place);
  expect(await valueOf(lab, '/e/old')).toBe('v');
});

test(
  'an undelete that has to be given up for a repair is named as the command after that',
  { tags: 'heavy' },
  async () => {
    const lab = await withLab();
    await write(lab, 'put', '/k/a', '1');
    await write(lab, 'del', '/k/a');
    await killedAt(lab, 'undelete /k/a', /^\[\d+\/\d+\] put back/);
    await lab.wipe('cp3');
    const remedy = await adviceOn(lab);
    expect(remedy.command).toBe('quorate repair --abandon');
    expect(remedy.summary).toContain('`quorate undelete /k/a` again');
    await change(lab, 0, 'repair', '--abandon', '--yes');
    expect(await valueOf(lab, '/k/a')).toBe('');
    await undelete(lab, 0, '/k/a');
    expect(await valueOf(lab, '/k/a')).toBe('1');
  },
);
