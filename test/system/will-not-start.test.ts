// Real small disks, and an etcd that is not root.
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import type { Lab } from '../../src/lab/lab.ts';
import { waitFor } from '../../src/lab/wait.ts';
import { quorate, withLab } from '../support/lab.ts';

const run = (lab: Lab, ...args: string[]) =>
  quorate([...args, '--config', lab.config, '--timeout', '10s']);
const faults = async (lab: Lab) =>
  (await run(lab, 'check', '--json', '--ignore', 'slow-disk'))
    .json()
    .clusters[0].findings.filter(({ severity }) => severity !== 'info');
const detailsOf = ({ evidence }): string[] => evidence.map(({ detail }) => detail);

async function expectRepaired(lab: Lab, members: unknown) {
  const { code, stdout, stderr } = await run(lab, 'repair', '--yes');
  expect(code, stdout + stderr).toBe(0);
  expect(await lab.members()).toEqual(members);
  expect(Object.values(await lab.missingKeys()).flat()).toEqual([]);
}

/** Moves a member's data onto a disk of its own. */
async function onSmallDisk(lab: Lab, name: string, options: string) {
  const { dataDir } = lab.host(name);
  await lab.stop(name);
  fs.renameSync(dataDir, `${dataDir}.before`);
  fs.mkdirSync(dataDir);
  execFileSync('mount', ['-t', 'tmpfs', '-o', `${options},mode=700`, 'tmpfs', dataDir]);
  onTestFinished(() => void execFileSync('umount', ['--lazy', dataDir]));
  fs.cpSync(`${dataDir}.before`, dataDir, { recursive: true });
  fs.rmSync(`${dataDir}.before`, { recursive: true });
  // As etcd had it: the end of the file takes no room until it is written.
  execFileSync('fallocate', ['--dig-holes', `${dataDir}/member/snap/db`]);
  await lab.start(name);
  return dataDir;
}

function take(path: string, bytes: number) {
  fs.mkdirSync(join(path, '..'), { recursive: true });
  execFileSync('fallocate', ['-l', String(bytes), path]);
}
const freeIn = (folder: string) => fs.statfsSync(folder).bavail * fs.statfsSync(folder).bsize;

test(
  'a disk that fills is named before etcd dies and after, and the member is kept',
  { tags: 'heavy' },
  async () => {
    const lab = await withLab({ tls: false, style: 'static' });
    await run(lab, 'harden', '--yes');
    const data = await onSmallDisk(lab, 'cp3', 'size=300m');
    const members = await lab.members();
    expect(await faults(lab)).toEqual([]);

    take(`${data}/quorate-20260101T000000Z-ab12/db`, 20 * 2 ** 20);
    take(`${data}/logs/old/huge.log`, freeIn(data) - 10e6);
    const [nearly, ...others] = await faults(lab);
    expect([nearly, others]).toMatchObject([
      { code: 'disk-full', severity: 'warning', host: 'cp3' },
      [],
    ]);
    expect(detailsOf(nearly)).toEqual([
      expect.stringMatching(/has \S+ MiB free, and etcd needs 61 MiB/),
      `quorate has kept ${data}/quorate-20260101T000000Z-ab12 (20 MiB)`,
      expect.stringContaining(`of the rest, most is in ${data}/logs/old/huge.log (`),
    ]);
    expect(nearly.remedy.summary).toContain('quorate prune');

    take(`${data}/logs/rest`, freeIn(data));
    await waitFor('cp3 to die of it', async () => {
      await lab
        .etcdctl(['put', `big${Math.random()}`, 'x'.repeat(100_000)], { on: 'cp1' })
        .catch(() => {});
      return lab.host('cp3').pid() === undefined;
    });
    const found = await faults(lab);
    expect(found).toMatchObject([{ code: 'disk-full', severity: 'critical', host: 'cp3' }]);
    expect(detailsOf(found[0]).join()).toContain('no space left');
    const log = lab.host('cp3').readLog();
    expect((await run(lab, 'repair', '--yes')).code).toBe(2);
    expect([lab.host('cp3').readLog(), await lab.members('cp1')]).toEqual([log, members]);

    fs.rmSync(`${data}/logs`, { recursive: true });
    await expectRepaired(lab, members);
  },
);

test('a WAL disk of its own with no inode left is named', async () => {
  const lab = await withLab({ size: 1, tls: false });
  const [{ dataDir }, disk] = [lab.host('cp1'), lab.host('cp1').path('log-disk')];
  await lab.stop('cp1');
  fs.mkdirSync(disk);
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=300m,nr_inodes=50', 'tmpfs', disk]);
  onTestFinished(() => void execFileSync('umount', ['--lazy', disk]));
  execFileSync('mv', [`${dataDir}/member/wal`, disk]);
  lab.setConfig('cp1', { 'wal-dir': `${disk}/wal` });
  await lab.start('cp1');
  expect(await faults(lab)).toEqual([]);
  for (let n = fs.statfsSync(disk).ffree; n > 0; n--) fs.mkdtempSync(`${disk}/`);
  const found = await faults(lab);
  expect(found).toMatchObject([{ code: 'disk-full', severity: 'critical' }]);
  expect(detailsOf(found[0])[0]).toBe(`the disk under ${disk}/wal is full: it has no inode left`);
});

test('a disk with no inode left is named, with the folder that has them', async () => {
  const lab = await withLab({ size: 1, tls: false });
  const data = await onSmallDisk(lab, 'cp1', 'size=300m,nr_inodes=200');
  const members = await lab.members();
  fs.mkdirSync(`${data}/spool`);
  const fill = () => {
    for (let n = fs.statfsSync(data).ffree; n > 0; n--) fs.mkdtempSync(`${data}/spool/`);
  };
  fill();
  const found = await faults(lab);
  expect(found).toMatchObject([{ code: 'disk-full', severity: 'critical' }]);
  expect(detailsOf(found[0])).toEqual([
    `the disk under ${data} is full: it has no inode left`,
    expect.stringMatching(/^most is in \S+\/spool \(1\d\d files\)/),
  ]);
  await lab.stop('cp1');
  fill();
  const refused = await run(lab, 'repair', '--yes');
  expect([refused.code, refused.stdout + refused.stderr]).toEqual([
    2,
    expect.stringContaining('inode'),
  ]);
  fs.rmSync(`${data}/spool`, { recursive: true });
  await expectRepaired(lab, members);
});

test("repair gives the data back to the unit's user, and nothing else", async () => {
  const lab = await withLab({ size: 1, tls: false });
  const host = lab.host('cp1');
  const members = await lab.members();
  await lab.stop('cp1');
  const [unit, etcd, secret] = [host.path('etcd.service'), host.path('etcd'), host.path('secret')];
  for (const path of [lab.folder, `${lab.folder}/hosts`, host.folder]) fs.chmodSync(path, 0o755);
  fs.copyFileSync(join(lab.state.bin, 'etcd'), etcd);
  const edit = (path: string, from: string | RegExp, to: string) =>
    fs.writeFileSync(path, fs.readFileSync(path, 'utf8').replace(from, to));
  edit(
    host.path('launch'),
    /^exec .*/m,
    `exec setpriv --reuid 61999 --regid 61999 --clear-groups ${etcd}`,
  );
  edit(lab.config, host.config, unit);
  fs.writeFileSync(
    unit,
    `[Service]\nUser=61999\nEnvironmentFile=${host.config}\nExecStart=${etcd}\n`,
  );
  fs.writeFileSync(secret, '', { mode: 0o400 });
  fs.symlinkSync(secret, `${host.dataDir}/member/snap/soft.tmp`);
  fs.linkSync(secret, `${host.dataDir}/member/snap/hard.tmp`);
  fs.writeFileSync(`${host.dataDir}/notes`, '');

  expect(await faults(lab)).toMatchObject([
    { code: 'data-unreadable', remedy: { command: 'quorate repair' } },
    { code: 'no-quorum', remedy: { command: 'quorate repair' } },
  ]);
  expect((await run(lab, 'repair', '--dry-run')).stdout).toContain("etcd's user, 61999");
  expect(fs.statSync(host.dataDir).uid).toBe(0);
  await expectRepaired(lab, members);
  expect(fs.statSync(`/proc/${host.pid()}`).uid).toBe(61_999);
  expect(fs.statSync(secret)).toMatchObject({ uid: 0, mode: 0o100400 });
  expect(fs.statSync(`${host.dataDir}/notes`).uid).toBe(0);

  // While it runs, that takes no restart.
  const pid = host.pid();
  fs.chmodSync(`${host.dataDir}/member/snap/db`, 0o400);
  expect(await faults(lab)).toMatchObject([{ code: 'data-unreadable' }]);
  await expectRepaired(lab, members);
  expect([host.pid(), fs.statSync(`${host.dataDir}/member/snap/db`).mode]).toEqual([pid, 0o100600]);
});

test("a start that fails for another reason ends with etcd's own line, and not with a time-out", async () => {
  const lab = await withLab({ size: 1, tls: false });
  const launch = lab.host('cp1').path('launch');
  await lab.stop('cp1');
  // Where quorate does not look.
  fs.writeFileSync(launch, fs.readFileSync(launch, 'utf8').replace(/^exec .*/m, '$& --hidden'));
  const { code, stdout, stderr } = await run(lab, 'repair', '--yes');
  expect(code).toBe(4);
  const said = (stdout + stderr).replace(/\s+/g, ' ');
  expect(said).toContain('etcd on cp1 has exited: flag provided but not defined: -hidden');
  expect(said).not.toContain('no progress');
});

const MEMORY = '/sys/fs/cgroup/memory';

// Heavy, since any other test's killed etcd could take this kill for its own.
test.runIf(fs.existsSync(MEMORY))(
  'a start that the kernel ends for lack of memory says so, with no systemd to tell',
  { tags: 'heavy' },
  async () => {
    const lab = await withLab({ size: 1, tls: false });
    const launch = lab.host('cp1').path('launch');
    await lab.stop('cp1');
    const group = fs.mkdtempSync(`${MEMORY}/quorate-test-`);
    onTestFinished(async () => {
      await lab.kill('cp1');
      fs.rmdirSync(group);
    });
    fs.writeFileSync(`${group}/memory.limit_in_bytes`, String(3 * 2 ** 20));
    fs.writeFileSync(`${group}/memory.swappiness`, '0');
    const limited = (line: string) => `echo $$ >${group}/cgroup.procs\n${line}`;
    fs.writeFileSync(launch, fs.readFileSync(launch, 'utf8').replace(/^exec .*/m, limited));
    const { code, stdout, stderr } = await run(lab, 'repair', '--yes');
    expect(code).toBe(4);
    const said = (stdout + stderr).replace(/\s+/g, ' ');
    expect(said).toMatch(/etcd on cp1 has exited: .*out of memory: Killed process \d+ \(etcd\)/);
  },
);
