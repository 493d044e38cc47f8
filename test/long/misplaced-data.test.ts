// The data is whole, but not where etcd looks.
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Lab } from '../../src/lab/lab.ts';
import { caughtUp, ledBy, namesOf } from '../../src/lab/scenarios/steps.ts';
import { copyFiles } from '../advice/damage.ts';
import { Operator } from '../advice/follow.ts';
import { whyNotWhole } from '../advice/judge.ts';
import { mends } from '../advice/mends.ts';
import { configure } from '../advice/story.ts';
import { withLab } from '../support/lab.ts';

const heavy = { tags: ['heavy'] };

async function misplace(lab: Lab, folder: string) {
  await lab.stop(...namesOf(lab));
  for (const { dataDir } of lab.hosts) {
    mkdirSync(join(dataDir, folder));
    renameSync(join(dataDir, 'member'), join(dataDir, folder, 'member'));
  }
}

test('a lone member serves a blank folder just above its data, and takes writes there', async () => {
  const lab = await withLab({ size: 1, tls: false, keys: 200 });
  configure(lab, 'self-only');
  await misplace(lab, 'default.etcd');
  await lab.start('cp1');
  await lab.write(250, { record: false });
  const { commands, transcript } = await mends(lab, 'data-misplaced');
  expect(transcript).toContain(join(lab.host('cp1').dataDir, 'default.etcd'));
  expect(commands).toEqual(['quorate recover --keep cp1']);
});

test(
  'every member founds the cluster again beside its data, of which one copy is stale',
  heavy,
  async () => {
    const lab = await withLab({ tls: false });
    await ledBy(lab, 'cp2');
    await lab.stop('cp1');
    await lab.write(20);
    await misplace(lab, '../etcd-data');
    for (const host of lab.hosts) host.setConfig({ 'initial-cluster-state': 'new' });
    await lab.start(...namesOf(lab));
    const operator = new Operator(lab);
    expect((await operator.check()).codes).toContain('data-misplaced');
    expect((await operator.run('recover --keep cp1 --yes')).code, operator.transcript).toBe(0);
    expect(await whyNotWhole(lab)).toBeUndefined();
  },
);

test('a data folder that is reached by two paths is no misplaced copy of itself', async () => {
  const lab = await withLab({ size: 1, tls: false });
  const { dataDir } = lab.host('cp1');
  mkdirSync(`${dataDir}2`);
  symlinkSync(join(dataDir, 'member'), `${dataDir}2/member`);
  const saved = join(lab.folder, 'seen.json');
  expect((await new Operator(lab).run(`check --save ${saved}`)).code).toBe(0);
  expect(readFileSync(saved, 'utf8')).not.toContain(`${dataDir}2`);
});

test(
  'the old data is left on one host, and all three serve anew under the old IDs',
  heavy,
  async () => {
    const lab = await withLab({ tls: false });
    await caughtUp(lab);
    await misplace(lab, '../etcd-data');
    for (const name of ['cp2', 'cp3'])
      rmSync(lab.host(name).path('etcd-data'), { recursive: true });
    for (const host of lab.hosts) host.setConfig({ 'initial-cluster-state': 'new' });
    await lab.start(...namesOf(lab));
    await lab.write(50, { record: false });
    await caughtUp(lab);
    expect((await mends(lab, 'data-misplaced')).commands).toEqual(['quorate recover --keep cp1']);
  },
);

test('every data-dir is changed to a stale copy, and nothing starts it', async () => {
  const lab = await withLab({ tls: false });
  await caughtUp(lab);
  await lab.stop(...namesOf(lab));
  for (const host of lab.hosts) copyFiles(host.dataDir, host.path('stale'));
  await lab.start(...namesOf(lab));
  await lab.write(5);
  await lab.stop(...namesOf(lab));
  for (const host of lab.hosts) host.setConfig({ 'data-dir': host.path('stale') });
  expect((await new Operator(lab).run('repair --yes')).code).toBe(2);
  await mends(lab, 'data-misplaced');
});

test(
  'every data-dir is changed to a far place, and the new cluster takes writes',
  heavy,
  async () => {
    const lab = await withLab({ tls: false });
    await lab.stop(...namesOf(lab));
    for (const host of lab.hosts)
      host.setConfig({
        'data-dir': join(lab.folder, 'mnt', host.name, 'etcd'),
        'initial-cluster-state': 'new',
      });
    await lab.start(...namesOf(lab));
    await lab.write(1, { record: false });
    await mends(lab, 'data-misplaced');
  },
);

test('a data folder that links to a missing disk is not taken for lost', async () => {
  const lab = await withLab({ tls: false });
  const host = lab.host('cp3');
  await lab.stop('cp3');
  const [disk, away] = [host.path('disk'), join(lab.folder, 'away')];
  mkdirSync(away);
  renameSync(host.dataDir, join(away, 'etcd'));
  symlinkSync(join(disk, 'etcd'), host.dataDir);
  const members = await lab.members('cp1');
  const operator = new Operator(lab);
  const { stdout } = await operator.run('check');
  expect(stdout).toContain('[volume-missing]');
  expect(stdout).not.toContain('[member-data-lost]');
  await operator.run('repair --yes');
  expect((await operator.run('member rejoin cp3 --yes')).code).toBe(2);
  expect(existsSync(disk)).toBe(false);

  renameSync(away, disk);
  await mends(lab, 'member-down');
  expect(await lab.members('cp1')).toEqual(members);
});

test('the newest copy is in a renamed member folder, and only an older one is in place', async () => {
  const lab = await withLab({ tls: false });
  await ledBy(lab, 'cp1');
  await lab.stop('cp3');
  await lab.write(5, { on: 'cp1' });
  await lab.wipe('cp2');
  await lab.kill('cp1');
  const { dataDir } = lab.host('cp1');
  renameSync(join(dataDir, 'member'), join(dataDir, 'member.bak'));
  expect((await mends(lab, 'data-misplaced')).commands).toEqual(['quorate recover --keep cp1']);
});

test('snap and wal were copied into the data folder itself, and etcd serves beside them', async () => {
  const lab = await withLab({ size: 1, tls: false });
  configure(lab, 'self-only');
  await lab.stop('cp1');
  const { dataDir } = lab.host('cp1');
  for (const part of ['snap', 'wal'])
    renameSync(join(dataDir, 'member', part), join(dataDir, part));
  await lab.start('cp1');
  expect((await mends(lab, 'data-misplaced')).commands).toEqual(['quorate recover --keep cp1']);
  expect(readdirSync(dataDir)).toEqual(['member']);
});

test('data-dir names the member folder itself', async () => {
  const lab = await withLab({ size: 1, tls: false });
  configure(lab, 'self-only');
  await lab.stop('cp1');
  const host = lab.host('cp1');
  host.setConfig({ 'data-dir': join(host.dataDir, 'member') });
  await lab.start('cp1');
  expect((await mends(lab, 'data-misplaced')).commands).toEqual(['quorate recover --keep cp1']);
});

test('snap and wal were both renamed, and etcd serves anew beside them', async () => {
  const lab = await withLab({ size: 1, tls: false });
  configure(lab, 'self-only');
  await lab.stop('cp1');
  const member = join(lab.host('cp1').dataDir, 'member');
  for (const part of ['snap', 'wal']) renameSync(join(member, part), join(member, `${part} old`));
  await lab.start('cp1');
  const { commands, transcript } = await mends(lab, 'data-misplaced');
  expect(transcript).toMatch(/member\/wal\s+old/);
  expect(commands).toEqual(['quorate recover --keep cp1']);
});

test('of two folders on one host, the one that went on from the other comes back, whatever their names', async () => {
  const lab = await withLab({ size: 1, tls: false });
  const { dataDir } = lab.host('cp1');
  await lab.stop('cp1');
  copyFiles(dataDir, join(dataDir, '../etcd-data'));
  await lab.start('cp1');
  await lab.write(10);
  await lab.stop('cp1');
  renameSync(dataDir, join(dataDir, '../etcd-old'));
  const { transcript } = await mends(lab, 'data-misplaced');
  expect(transcript).toMatch(/The data of cp1 is in\s+\S+etcd-old/);
  expect(transcript).not.toContain('holds other data');
});

test('of two folders of different histories, each is shown and either can be named', async () => {
  const lab = await withLab({ size: 1, tls: false });
  const { dataDir } = lab.host('cp1');
  await lab.stop('cp1');
  renameSync(dataDir, `${dataDir}.bak`);
  lab.setConfig('cp1', { 'initial-cluster-state': 'new' });
  await lab.start('cp1');
  await lab.write(50, { record: false });
  await lab.stop('cp1');
  renameSync(dataDir, `${dataDir}.old`);
  const operator = new Operator(lab);
  const { report } = await operator.check();
  expect(report).toMatch(/data\.old, where etcd[^]*data\.bak holds other data/);
  await operator.run(`recover --keep ${dataDir}.bak --yes`);
  expect(await whyNotWhole(lab), operator.transcript).toBeUndefined();
});
