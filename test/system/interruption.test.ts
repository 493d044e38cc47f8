import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse, stringify } from 'yaml';
import type { LabHost } from '../../src/lab/host.ts';
import type { Lab } from '../../src/lab/lab.ts';
import { waitFor } from '../../src/lab/wait.ts';
import { change, expectExit, heldAt, run, said, UNGUARDED } from '../chaos/drive.ts';
import { copiesAside, faultsOf, operationsOn, watchMemberships } from '../chaos/judge.ts';
import { withLab } from '../support/lab.ts';
import { startSshd } from '../support/sshd.ts';

const THREE = ['cp1', 'cp2', 'cp3'];
const A_REJOIN = ['2', '2+1 learner', '3'];
const REJOIN = 'member rejoin cp3';

/** Moves a folder's content onto a small disk of its own, mounted in its place. */
function mountAt(folder: string, megabytes: number) {
  fs.renameSync(folder, `${folder}.before`);
  fs.mkdirSync(folder);
  execFileSync('mount', ['-t', 'tmpfs', '-o', `size=${megabytes}m,mode=700`, 'tmpfs', folder]);
  onTestFinished(() => void execFileSync('umount', ['--lazy', folder]));
  fs.cpSync(`${folder}.before`, folder, { recursive: true });
}

/** Fills the disk, and gives a function that frees it again. */
function fill(folder: string) {
  const filler = join(folder, 'filler');
  const { bavail, bsize } = fs.statfsSync(folder);
  expect(() => fs.writeFileSync(filler, Buffer.alloc((bavail + 1) * bsize))).toThrow('ENOSPC');
  return () => fs.rmSync(filler);
}

/** The lab's hosts, reached through a real sshd as a user with sudo. */
async function overSsh(lab: Lab, settings = {}) {
  const sshd = await startSshd();
  onTestFinished(() => sshd.stop());
  const inventory = parse(fs.readFileSync(lab.config, 'utf8'));
  for (const host of inventory.clusters[0].hosts) {
    delete host.local;
    host.ssh = `box-${host.name}`;
  }
  Object.assign(inventory.clusters[0], settings);
  const config = join(lab.folder, 'ssh.yaml');
  fs.writeFileSync(config, stringify(inventory));
  const sessions = () =>
    fs.readFileSync(`/proc/${sshd.pid}/task/${sshd.pid}/children`, 'utf8').match(/\d+/g) ?? [];
  const descendants = (pid: string): string[] =>
    (fs.readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g) ?? [])
      .filter((child) => fs.readFileSync(`/proc/${child}/comm`, 'utf8').startsWith('sshd'))
      .flatMap((child) => [child, ...descendants(child)]);
  /** Ends sshd's side of every connection, and says how many there were. */
  const drop = () => {
    const open = sessions();
    for (const pid of descendants(`${sshd.pid}`)) process.kill(Number(pid), 'SIGKILL');
    return open.length;
  };
  /** Drops every connection and refuses new ones, until the function that it gives is called. */
  const cutOff = () => {
    const keys = join(sshd.folder, 'user_key.pub');
    fs.renameSync(keys, `${keys}.off`);
    drop();
    return () => fs.renameSync(`${keys}.off`, keys);
  };
  return { target: { config }, flags: `--ssh-config ${sshd.config}`, drop, cutOff, sshd };
}

test('SSH connections that drop are made again, with their locks', async () => {
  const lab = await withLab(UNGUARDED);
  const { target, flags, drop, sshd } = await overSsh(lab);
  const memberships = watchMemberships(lab.host('cp1'));
  const held = await heldAt(
    target,
    `${REJOIN} ${flags}`,
    /set aside the data/,
    /start etcd on cp3.*done in/,
  );
  const logins = sshd.logins();
  expect(drop()).toBe(3);
  await held.toNext();
  expect(said(await expectExit(2, run(lab, 'repair --yes')))).toContain(`pid ${held.child.pid},`);

  // The etcd that it has started over this connection outlives it.
  const pid = await waitFor('etcd to start', () => lab.host('cp3').pid());
  drop();
  await expectExit(0, held.goOn());
  expect(sshd.logins()).toBeGreaterThanOrEqual(logins + 6);
  expect(lab.host('cp3').pid()).toBe(pid);
  expect(memberships()).toEqual(A_REJOIN);
  expect(copiesAside(lab.host('cp3'))).toHaveLength(1);
  expect(lab.hosts.flatMap((host) => operationsOn(host, 'journal'))).toEqual([]);
  expect(await faultsOf(lab, THREE)).toEqual([]);
});

test('a run that was cut off does not go on once another has finished its work', async () => {
  const lab = await withLab(UNGUARDED);
  const { target, flags, drop } = await overSsh(lab);
  const held = await heldAt(target, `${REJOIN} ${flags}`, /stop etcd on cp3/);
  drop();
  await change(lab, REJOIN);
  const state = () => ({
    pid: lab.host('cp3').pid(),
    entries: lab.hosts
      .flatMap((host) => [...operationsOn(host, 'journal'), ...operationsOn(host, 'history')])
      .map((file) => fs.readFileSync(file, 'utf8')),
  });
  const before = state();
  expect(said(await expectExit(4, held.goOn()))).toContain('has passed to another run');
  expect(state()).toEqual(before);
  expect(await faultsOf(lab, THREE)).toEqual([]);
});

test(
  'a run that loses every host changes nothing more, though etcd still answers',
  { tags: 'heavy' },
  async () => {
    const lab = await withLab(UNGUARDED);
    const endpoints = lab.hosts.map(({ clientUrl }) => clientUrl);
    const { target, flags, cutOff } = await overSsh(lab, { endpoints });
    const memberships = watchMemberships(lab.host('cp1'));
    await lab.moveLeader('cp3');
    const remove = `member remove cp3 ${flags}`;
    const held = await heldAt(target, remove, /move leadership/);
    const reconnect = cutOff();
    expect(said(await expectExit(4, held.goOn()))).toMatch(/lock is lost.*same command/);
    expect(memberships()).toEqual([]);

    reconnect();
    await change(target, remove);
    expect(memberships()).toEqual(['2']);
    expect(await faultsOf(lab, ['cp1', 'cp2'])).toEqual([]);
  },
);

test('a change is not called done while its journal is still open', async () => {
  const lab = await withLab(UNGUARDED);
  const { target, flags, cutOff } = await overSsh(lab);
  const memberships = watchMemberships(lab.host('cp1'));
  const open = () => lab.hosts.flatMap((host) => operationsOn(host, 'journal'));
  const held = await heldAt(target, `${REJOIN} ${flags}`, /hashes.*done in/);
  const reconnect = cutOff();
  expect(said(await expectExit(4, held.goOn()))).toMatch(/every step is done, but.*same command/);
  expect(open()).toHaveLength(3);

  reconnect();
  await change(target, `${REJOIN} ${flags}`);
  expect(open()).toEqual([]);
  expect(memberships()).toEqual(A_REJOIN);
});

test('a data folder that is a mount point keeps the old data inside, if there is room', async () => {
  const lab = await withLab(UNGUARDED);
  const { dataDir } = lab.host('cp3');
  await lab.stop('cp3');
  mountAt(dataDir, 400);
  await lab.start('cp3');
  const memberships = watchMemberships(lab.host('cp1'));

  const free = fill(dataDir);
  expect(said(await expectExit(2, run(lab, `${REJOIN} --yes`)))).toMatch(
    /cp3 cannot join: it has 0 B free, and needs 1\d\d/,
  );
  expect(memberships()).toEqual([]);
  free();

  await change(lab, REJOIN);
  expect(fs.readdirSync(dataDir).sort()).toEqual([
    'member',
    expect.stringMatching(/^quorate-aside-/),
  ]);
  expect(fs.statSync(dataDir).dev).not.toBe(fs.statSync(lab.folder).dev);
  expect(memberships()).toEqual(A_REJOIN);
  expect(await faultsOf(lab, THREE)).toEqual([]);
});

test(
  'a full disk stops a change with the reason, and the same command finishes it',
  { tags: 'heavy' },
  async () => {
    const lab = await withLab(UNGUARDED);
    const { dataDir, stateDir, config } = lab.host('cp3');
    await lab.stop('cp3');
    mountAt(dataDir, 400);
    mountAt(stateDir, 1);
    await lab.start('cp3');
    const memberships = watchMemberships(lab.host('cp1'));

    let free = fill(stateDir);
    expect(said(await expectExit(2, run(lab, `${REJOIN} --yes`)))).toMatch(
      /journal could not be written on cp3.*No space left/i,
    );
    expect(memberships()).toEqual([]);
    free();

    // No room to keep the old configuration, so it is not replaced.
    lab.setConfig('cp3', { 'initial-cluster-state': 'new' });
    const before = fs.readFileSync(config, 'utf8');
    let held = await heldAt(lab, REJOIN, /set initial-cluster/);
    free = fill(stateDir);
    expect(said(await expectExit(4, held.goOn()))).toMatch(/No space left.*same command/);
    expect(fs.readFileSync(config, 'utf8')).toBe(before);
    free();

    // No room for the new member's data.
    held = await heldAt(lab, REJOIN, /start etcd on cp3/);
    free = fill(dataDir);
    expect(said(await expectExit(4, held.goOn()))).toMatch(/no space left.*same command/i);
    free();

    await change(lab, REJOIN);
    expect(memberships()).toEqual(A_REJOIN);
    expect(await faultsOf(lab, THREE)).toEqual([]);
  },
);

/** From its next start on, etcd runs as another user, who can read only what is that user's. */
function runAsUser(lab: Lab, host: LabHost, uid: number) {
  fs.chmodSync(lab.folder, 0o755);
  fs.copyFileSync(join(lab.state.bin, 'etcd'), host.path('etcd'));
  const launch = fs.readFileSync(host.path('launch'), 'utf8');
  const drop = `exec setpriv --reuid ${uid} --regid ${uid} --clear-groups ./etcd`;
  fs.writeFileSync(host.path('launch'), launch.replace(/^exec .*/m, drop));
  execFileSync('chown', ['-R', `${uid}:${uid}`, host.dataDir, host.path('pki'), host.config]);
  fs.chmodSync(host.config, 0o640);
}

test('an etcd that is not root keeps the owner and mode of its files', async () => {
  const lab = await withLab(UNGUARDED);
  const host = lab.host('cp3');
  await lab.stop('cp3');
  host.setConfig({ 'initial-cluster-state': 'new' });
  runAsUser(lab, host, 61_999);
  await lab.start('cp3');

  await change(lab, REJOIN);
  const ownership = (path: string) => {
    const { uid, gid, mode } = fs.statSync(path);
    return `${uid}:${gid} ${(mode & 0o777).toString(8)}`;
  };
  expect(fs.readFileSync(host.config, 'utf8')).toContain('STATE=existing');
  expect(ownership(host.config)).toBe('61999:61999 640');
  for (const folder of [host.dataDir, join(host.dataDir, 'member'), ...copiesAside(host)])
    expect(ownership(folder)).toBe('61999:61999 700');
  expect(fs.statSync(`/proc/${host.pid()}`).uid).toBe(61_999);
  expect(await faultsOf(lab, THREE)).toEqual([]);
});
