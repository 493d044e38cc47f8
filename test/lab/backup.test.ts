import * as fs from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { restoreWithEtcd } from '../../src/backup/testdata/real-snapshot.ts';
import { scenarioNamed } from '../../src/lab/scenarios/catalogue.ts';
import { quorate, sharedLab, withLab } from '../support/lab.ts';

const save = (lab, to, ...args) =>
  quorate(['backup', 'save', '--config', lab.config, '--timeout', '10s', '--to', to, ...args]);
const snapshotsIn = (folder) => fs.readdirSync(folder).filter((name) => !name.endsWith('.json'));

describe('a cluster of three', () => {
  const lab = sharedLab();
  const folder = (name) => join(lab().folder, name);

  test('is saved, listed and verified, and etcd restores every key from it', async () => {
    const run = await save(lab(), folder('a'), '--gzip', '--json');
    expect(run.code).toBe(0);
    const { backup, warnings } = run.json().clusters[0];
    expect(run.json()).toMatchObject({ schemaVersion: 1, outcome: 'done', changed: true });
    expect({ warnings, ...backup }).toMatchObject({ warnings: [], revision: 21, keyCount: 20 });
    const stored = fs.readFileSync(backup.location);
    fs.writeFileSync(folder('plain.db'), gunzipSync(stored));
    const other = await withLab({ size: 1, keys: 0 });
    await restoreWithEtcd(other, folder('plain.db'));
    const everything = ['get', '', '--prefix'];
    expect(await other.etcdctl(everything)).toBe(await lab().etcdctl(everything));
    fs.writeFileSync(folder('cut.db'), gunzipSync(stored).subarray(0, -5000));
    const [list, ...verdicts] = await Promise.all([
      quorate(['backup', 'list', folder('a'), '--json']),
      ...[backup.location, folder('cut.db'), folder('none.db')].map((path) =>
        quorate(['backup', 'verify', path]),
      ),
    ]);
    expect(list.json().backups).toEqual([backup]);
    expect(verdicts.map(({ code }) => code)).toEqual([0, 2, 3]);
  });

  test('a place that cannot be written to, or a count of 0, is bad usage', async () => {
    const runs = await Promise.all([
      save(lab(), lab().config),
      save(lab(), folder('b'), '--keep', '0'),
    ]);
    expect(runs.map(({ code }) => code)).toEqual([3, 3]);
    expect(fs.existsSync(folder('b'))).toBe(false);
  });

  test('without quorum it is saved from the member that is left, with a warning', async () => {
    await lab().moveLeader('cp1');
    await lab().stop('cp3');
    await lab().write(5, { on: 'cp1' });
    await lab().stop('cp2');
    const run = await quorate([
      'backup',
      'save',
      '--config',
      lab().config,
      '--timeout',
      '4s',
      '--to',
      folder('c'),
      '--json',
    ]);
    expect(run.json().clusters).toMatchObject([
      {
        from: 'cp1',
        backup: { revision: 26, keyCount: 25 },
        warnings: [expect.stringContaining('no quorum')],
      },
    ]);
    expect(run.code).toBe(0);
  });

  test('with no member running it refuses, and says what to do', async () => {
    await lab().kill('cp1');
    const { code, stdout } = await save(lab(), folder('d'));
    expect([code, fs.existsSync(folder('d'))]).toEqual([2, false]);
    expect(stdout).toContain('quorate repair');
  });

  test('when all have lost their disks and serve empty clusters, no side is saved', async () => {
    const before = fs.readdirSync(folder('a'));
    await scenarioNamed('all-lost').stage(lab());
    const { code, stdout } = await save(lab(), folder('a'), '--keep', '1');
    expect([code, fs.readdirSync(folder('a'))]).toEqual([2, before]);
    expect(stdout).toContain('3 histories');
  });

  test('nor do backups of one empty side push out the last good one', async () => {
    const [good] = snapshotsIn(folder('a'));
    await lab().destroy('cp2');
    await lab().destroy('cp3');
    const first = (await save(lab(), folder('a'), '--keep', '1', '--json')).json().clusters[0];
    expect(first).toMatchObject({
      backup: { keyCount: 0 },
      deleted: [],
      warnings: [expect.stringContaining('no key')],
    });
    const second = (await save(lab(), folder('a'), '--keep', '1', '--json')).json().clusters[0];
    expect(new Set(snapshotsIn(folder('a')))).toEqual(new Set([good, second.backup.name]));
  });

  test('each of several clusters is saved', async () => {
    await lab().addCluster('events', { keys: 3, size: 1 });
    const { clusters } = (await save(lab(), folder('e'), '--json')).json();
    expect(clusters).toMatchObject([
      { name: 'main', backup: { keyCount: 0 } },
      { name: 'events', backup: { keyCount: 3 } },
    ]);
    expect(snapshotsIn(folder('e'))).toHaveLength(2);
  });
});
