// Faults behind a cluster that looks well, and those whose advice once led nowhere.
import {
  copyFileSync,
  existsSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { execFileSync } from 'node:child_process';
import { stateOf } from '../support/replay.ts';
import { expect, onTestFinished, test } from 'vitest';
import type { Lab } from '../../src/lab/lab.ts';
import { caughtUp, leaderless, ledBy, namesOf } from '../../src/lab/scenarios/steps.ts';
import { waitFor } from '../../src/lab/wait.ts';
import { copyFiles } from '../advice/damage.ts';
import { Operator } from '../advice/follow.ts';
import { whyNotWhole } from '../advice/judge.ts';
import { mends } from '../advice/mends.ts';
import { spawnQuorate, withLab } from '../support/lab.ts';

const heavy = { tags: ['heavy'] };
const databaseOf = (lab: Lab, name: string) => join(lab.host(name).dataDir, 'member/snap/db');

async function gateSaysNo(lab: Lab, host: string, why: RegExp) {
  const { code, stdout } = await new Operator(lab).run(`check --can-lose ${host}`);
  expect(stdout.replaceAll(/\s+/g, ' ')).toMatch(why);
  expect(code).toBe(2);
}

test.for([1, 3])('the database is deleted under all %i running members', async (size) => {
  const lab = await withLab({ size, tls: false });
  for (const name of namesOf(lab)) rmSync(databaseOf(lab, name));
  await lab.write(5);
  await gateSaysNo(lab, 'cp1', /would not survive a restart/);
  await mends(lab, 'member-data-lost');
  await lab.stop(...namesOf(lab));
  await lab.start(...namesOf(lab));
  expect(await whyNotWhole(lab)).toBeUndefined();
});

test('an old database is moved over that of a running member', async () => {
  const lab = await withLab({ tls: false });
  copyFileSync(databaseOf(lab, 'cp3'), lab.host('cp3').path('old.db'));
  await lab.write(5);
  renameSync(lab.host('cp3').path('old.db'), databaseOf(lab, 'cp3'));
  await mends(lab, 'member-data-lost');
});

test('the gate asks what the host will do when it comes back', async () => {
  const lab = await withLab({ tls: false });
  const host = lab.host('cp3');
  const config = readFileSync(host.config);
  const edits = [
    [{ 'force-new-cluster': 'true' }, /force-new-cluster/],
    [{ 'data-dir': host.path('elsewhere') }, /will not find its data/],
    [{ 'listen-peer-urls': lab.host('cp1').peerUrl }, /may not work again/],
    [{ 'listen-peer-urls': `http://127.0.0.1:${lab.takePorts()}` }, /would no longer listen at/],
    [{ 'quota-backend-bytes': '16384' }, /is below its database/],
  ] as const;
  for (const [changes, why] of edits) {
    host.setConfig(changes);
    await gateSaysNo(lab, 'cp3', why);
    writeFileSync(host.config, config);
  }
  expect((await new Operator(lab).run('check --can-lose cp3')).code).toBe(0);

  lab.setReachable('cp3', false);
  await gateSaysNo(lab, 'cp3', /cannot be read/);
  lab.setReachable('cp3', true);
  await lab.addHost('spare');
  lab.setReachable('spare', false);
  await gateSaysNo(lab, 'spare', /which member it holds is not known/);
});

test('three hosts that each once ran alone, under the same IDs, are three clusters', async () => {
  const lab = await withLab({ tls: false, keys: 0 });
  const { peerUrl } = lab.host('cp1');
  await lab.wipe(...namesOf(lab));
  for (const host of lab.hosts) {
    const config = readFileSync(host.config);
    host.setConfig({
      name: 'default',
      'initial-advertise-peer-urls': peerUrl,
      'initial-cluster': `default=${peerUrl}`,
      'initial-cluster-state': 'new',
    });
    await lab.start(host.name);
    await lab.stop(host.name);
    writeFileSync(host.config, config);
  }
  await lab.start(...namesOf(lab));
  const operator = new Operator(lab);
  expect((await operator.check()).codes, operator.transcript).toContain('split-brain');
  await lab.write(10, { on: 'cp2' });
  expect((await operator.check()).codes, operator.transcript).toContain('split-brain');
  expect((await operator.run('recover --keep cp2 --yes')).code, operator.transcript).toBe(0);
  expect(await whyNotWhole(lab)).toBeUndefined();
});

test.for(['stopped', 'crash-looping'])(
  'a page of keys is zeroed in a member that is %s',
  async (how) => {
    const lab = await withLab({ tls: false, keys: 200 });
    await ledBy(lab, 'cp1');
    await lab.stop('cp3');
    const bytes = readFileSync(databaseOf(lab, 'cp3'));
    const key = lab.recordedKeys()[100]!;
    for (let at = bytes.indexOf(key); at >= 0; at = bytes.indexOf(key))
      bytes.fill(0, at - (at % 4096), at - (at % 4096) + 4096);
    writeFileSync(databaseOf(lab, 'cp3'), bytes);
    if (how === 'crash-looping') {
      await lab.supervise('cp3');
      await waitFor('a panic', () => /^panic/m.test(lab.host('cp3').readLog()));
    }
    expect((await mends(lab, 'member-data-corrupt')).commands).toHaveLength(1);
  },
);

test('a whole disk goes back in time while its member is stopped', async () => {
  const lab = await withLab({ tls: false });
  const { dataDir } = lab.host('cp3');
  await ledBy(lab, 'cp1');
  await lab.stop('cp3');
  copyFiles(dataDir, join(lab.folder, 'older'));
  await lab.start('cp3');
  await lab.write(10);
  await caughtUp(lab);
  await lab.wipe('cp3');
  renameSync(join(lab.folder, 'older'), dataDir);
  await mends(lab, 'member-data-lost');
});

test('recover salvages a damaged copy that has newer writes, unless told to keep another', async () => {
  const lab = await withLab({ tls: false });
  await ledBy(lab, 'cp2');
  await lab.stop('cp1');
  await lab.write(10);
  await lab.stop('cp2');
  await lab.wipe('cp3');
  rmSync(join(lab.host('cp2').dataDir, 'member/wal'), { recursive: true });
  const operator = new Operator(lab);
  const { stdout } = await operator.run('recover --keep cp1 --dry-run');
  expect(stdout.replaceAll(/\s+/g, ' ')).toContain('What is only on cp2 is given up');
  expect((await operator.follow()).commands).toEqual(['quorate recover']);
  expect(await whyNotWhole(lab), operator.transcript).toBeUndefined();
});

test('every peer URL goes from http to https at once', async () => {
  const lab = await withLab();
  // The lab's own URLs are https, so the cluster is founded again on http first.
  const names = namesOf(lab);
  const plain = (name: string) => lab.host(name).peerUrl.replace('https', 'http');
  const configs = lab.hosts.map(({ config }) => readFileSync(config));
  await lab.wipe(...names);
  rmSync(join(lab.folder, 'acknowledged-keys'));
  for (const name of names) {
    lab.setConfig(name, {
      'listen-peer-urls': plain(name),
      'initial-advertise-peer-urls': plain(name),
      'initial-cluster': names.map((one) => `${one}=${plain(one)}`).join(),
      'initial-cluster-state': 'new',
      ...Object.fromEntries(
        ['cert-file', 'key-file', 'trusted-ca-file', 'client-cert-auth'].map((flag) => [
          `peer-${flag}`,
          null,
        ]),
      ),
    });
  }
  await lab.start(...names);
  await lab.write(20);
  await lab.stop(...names);
  for (const [at, host] of lab.hosts.entries()) writeFileSync(host.config, configs[at]!);
  await lab.launch(...names);
  for (const name of names) await leaderless(lab, name);
  expect((await mends(lab, 'peer-url-mismatch')).commands).toEqual(['quorate recover']);
});

test('a rebuild from a running etcd is killed after its snapshot, and resumed', async () => {
  const lab = await withLab({ size: 1, tls: false });
  rmSync(databaseOf(lab, 'cp1'));
  // The fence waits on this, so the kill comes between the snapshot and the stop.
  const stop = readFileSync(lab.host('cp1').path('stop'));
  const asked = lab.host('cp1').path('stop-asked');
  writeFileSync(lab.host('cp1').path('stop'), `#!/bin/sh\n: >${asked}\n`);
  const run = spawnQuorate(['recover', '--yes', '--config', lab.config]);
  await run.printed(/\] fence cp1/);
  // A shell that outlives quorate must not come upon the real script.
  await waitFor('the stop to be tried', () => existsSync(asked));
  run.signal('SIGKILL');
  await run.result;
  await lab.write(5);
  writeFileSync(lab.host('cp1').path('stop'), stop);
  await mends(lab, 'repair-interrupted');
});

/** Deletes files under a lone member, and rebuilds it. Its stop waits until `meanwhile` is done. */
async function rebuildWithout(files: string, meanwhile: (lab: Lab) => Promise<unknown>) {
  const lab = await withLab({ size: 1, tls: false, keys: 3 });
  const host = lab.host('cp1');
  const [stop, mayStop] = [host.path('stop'), host.path('may-stop')];
  renameSync(stop, `${stop}.real`);
  writeFileSync(
    stop,
    `#!/bin/sh\nuntil [ -e ${mayStop} ]; do sleep 0.1; done\nexec ${stop}.real "$@"\n`,
    { mode: 0o755 },
  );
  onTestFinished(() => writeFileSync(mayStop, ''));
  execFileSync('sh', ['-c', `rm ${files}`], { cwd: host.dataDir });
  const run = spawnQuorate(['recover', '--yes', '--config', lab.config]);
  await run.printed(/\] fence cp1/);
  await meanwhile(lab);
  writeFileSync(mayStop, '', { flag: 'wx' });
  const { code, stdout, stderr } = await run.result;
  expect(code, stdout + stderr).toBe(0);
  expect(stdout).not.toContain('is lost');
  return lab;
}

test.for(['member/snap/db', 'member/wal/*.wal'])(
  'with %s deleted, a rebuild from a running etcd keeps the writes that it takes up to its fence',
  heavy,
  async (files) => {
    let before: unknown;
    const rebuilt = await rebuildWithout(files, async (lab) => {
      await lab.write(5);
      before = (await stateOf(lab)).data;
    });
    expect((await stateOf(rebuilt)).data).toEqual(before);
  },
);

test('so it does where they go on from the deleted log into a new segment', heavy, async () => {
  const rebuilt = await rebuildWithout('member/wal/*.wal', async (lab) => {
    const segments = () => readdirSync(join(lab.host('cp1').dataDir, 'member/wal'));
    while (!segments().some((name) => name.endsWith('.wal')))
      await lab.write(4, { record: false, valueBytes: 1_000_000 });
    await lab.write(5);
  });
  expect(await rebuilt.missingKeys()).toEqual({ cp1: [] });
});

test('check says that a stopped member has no database, and a start makes it again', async () => {
  const lab = await withLab({ size: 1, tls: false, keys: 3 });
  await lab.stop('cp1');
  rmSync(join(lab.host('cp1').dataDir, 'member/snap'), { recursive: true });
  const { stdout } = await new Operator(lab).run('check');
  expect(stdout.replaceAll(/\s+/g, ' ')).toContain('The database on cp1 is missing');
  expect(stdout).not.toMatch(/data is\s+intact/);
  expect((await mends(lab, 'no-quorum')).commands).toEqual(['quorate repair']);
});

test('two members found an empty cluster under the old IDs, beside the last real one', async () => {
  const lab = await withLab({ tls: false });
  await lab.write(1, { on: 'cp3' });
  await lab.stop('cp3');
  await lab.wipe('cp1', 'cp2');
  for (const name of ['cp1', 'cp2']) lab.setConfig(name, { 'initial-cluster-state': 'new' });
  await lab.start('cp1', 'cp2');
  expect((await mends(lab, 'data-diverged')).commands).toEqual(['quorate recover --keep cp3']);
});
