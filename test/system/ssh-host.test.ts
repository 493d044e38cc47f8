import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { hex } from '../../src/core/model/id.ts';
import { EtcdClient } from '../../src/etcd/client/client.ts';
import { peerMembers } from '../../src/etcd/client/peer.ts';
import { connectHost } from '../../src/host/connect.ts';
import { Pace } from '../../src/host/network/pace.ts';
import {
  connected,
  eventually,
  expectDialWorks,
  hostContract,
  onlyTools,
  output,
  scratch,
  startHolder,
} from '../../src/host/testdata/contract.ts';
import { writeFileAtomically } from '../../src/host/files/atomic-write.ts';
import { firstLogOf } from '../../src/instance/machine/logs.ts';
import { askAboutPlaces } from '../../src/instance/machine/places.ts';
import { surveyHost } from '../../src/instance/machine/survey.ts';
import { freePort, startSshd, SUDO_PASSWORD } from '../support/sshd.ts';

let sshd;
let tools;
beforeAll(async () => {
  sshd = await startSshd();
  tools = fs.mkdtempSync(join(tmpdir(), 'quorate-tools-'));
  fs.mkdirSync(join(tools, 'busybox'));
  execFileSync('busybox', ['--install', '-s', join(tools, 'busybox')]);
  onlyTools(join(tools, 'bash'), ['bash']);
  fs.symlinkSync('/bin/bash', join(tools, 'bash/sh'));
  const base = 'sh id cat sed cut tr grep head dd ls stat mkdir rm sleep touch'.split(' ');
  onlyTools(join(tools, 'base'), base);
});
afterAll(async () => {
  await sshd?.stop();
  if (tools) fs.rmSync(tools, { recursive: true });
});

const withPath = (...folders) => ({ kind: 'exec', prefix: ['env', `PATH=${folders.join(':')}`] });
const failure = (fault, message) => ({ fault, message: expect.stringMatching(message) });
const processesNaming = (text) =>
  execFileSync('ps', ['-eww', '-o', 'pid=,args='], { encoding: 'utf8' })
    .split('\n')
    .filter((line) => line.includes(text));

describe('ssh with sudo', () => hostContract(() => sshd.access('ops@box')));
describe('BusyBox', () => hostContract(() => withPath(join(tools, 'busybox'))));
describe('bash as sh, without flock', () =>
  hostContract(() => withPath(join(tools, 'bash'), join(tools, 'base'))));

test.for(['dash', 'bash', 'busybox'])('a look and an edit work under %s', async (shell) => {
  // There is no folder for dash, which leaves the system's sh.
  const folders = shell === 'busybox' ? [] : [process.env.PATH];
  const host = await connected(withPath(join(tools, shell), ...folders));
  const [folder, text] = [scratch(), 'panic: it broke\n'];
  const log = join(folder, 'etcd.log');
  const idle = 'goroutine 7 [select]:\nmain.wait()\n\t/src/main.go:1 +0x1\n\n'.repeat(5000);
  fs.writeFileSync(log, text + idle);
  expect((await firstLogOf(host, [log])).text).toBe(text);

  const keepAs = join(folder, 'kept/old');
  await writeFileAtomically(host, log, Buffer.from('new\n'), {
    keepAs,
    expected: fs.readFileSync(log),
  });
  expect(fs.readFileSync(keepAs, 'utf8')).toBe(text + idle);
  expect((await firstLogOf(host, [log])).text).toBe('new\n');

  fs.utimesSync(log, 1e9, 1e9);
  const absent = join(folder, 'absent');
  const places = await askAboutPlaces(host, { real: [], free: [absent], modified: [absent, log] });
  expect(places.freeBytes(absent)).toBeGreaterThan(0);
  expect(places.modifiedMs(absent)).toBeUndefined();
  expect([1e12 + 1, 1e12 + 1000]).toContain(places.modifiedMs(log));
  expect(await surveyHost(host)).toMatchObject({
    addresses: expect.arrayContaining(['127.0.0.1']),
    clockOffsetMs: 0,
  });
});

test('shells, locks and tunnels share one login', async () => {
  const before = sshd.logins();
  const host = await connected(sshd.access('ops@box'));
  await host.lock(join(scratch(), 'lock'), 'me');
  await Promise.all(Array.from({ length: 12 }, () => host.run('sleep 0.2')));
  await expectDialWorks(host);
  expect(sshd.logins() - before).toBe(1);
});

test('sudo is used where it is allowed, and only there', async () => {
  const askSudoPassword = vi.fn(async () => SUDO_PASSWORD);
  const cases = [
    [sshd.access('root@box'), { askSudoPassword }, 'root'],
    [sshd.access('ops@box'), { askSudoPassword }, 'root'],
    [{ ...sshd.access('ops@box'), sudo: false }, { askSudoPassword }, 'ops'],
    [sshd.access('asker@box'), {}, 'asker'],
    [sshd.access('plain@box'), {}, 'plain'],
  ];
  for (const [access, options, user] of cases) {
    const host = await connected(access, options);
    expect([await output(host, 'id -un'), host.privileged]).toEqual([user, user === 'root']);
  }
  expect(askSudoPassword).not.toHaveBeenCalled();
});

test('a sudo password is asked for once, and shows in no process list', async () => {
  const askSudoPassword = vi.fn(async () => SUDO_PASSWORD);
  const host = await connected(sshd.access('asker@box'), { askSudoPassword });
  const users = await Promise.all([1, 2, 3].map(() => output(host, 'sleep 1; id -un')));
  expect([users, host.privileged]).toEqual([['root', 'root', 'root'], true]);
  expect(await output(host, 'wc -c', [], { input: Buffer.alloc(1e6) })).toBe('1000000');
  expect(askSudoPassword).toHaveBeenCalledOnce();
  const processes = await output(host, 'ps -e eww');
  expect(processes).toContain('sudo -k -S');
  expect(processes).not.toContain(SUDO_PASSWORD);

  const wrong = connectHost(sshd.access('asker@box'), { askSudoPassword: async () => 'wrong' });
  await expect(wrong).rejects.toMatchObject(failure('login', /did not accept the password/));
  const outsider = connectHost(sshd.access('plain@box'), { askSudoPassword });
  await expect(outsider).rejects.toMatchObject(
    failure('login', /sudo refused: .*(sudoers|report)/),
  );
});

test.for(['tty', 'ttyasker'])('%s gets root where sudo requires a terminal', async (user) => {
  const askSudoPassword = async () => SUDO_PASSWORD;
  const host = await connected(sshd.access(`${user}@box`), { askSudoPassword });
  expect([await output(host, 'id -un'), host.privileged]).toEqual(['root', true]);
  const input = Buffer.from(Array.from({ length: 1e6 }, (_, at) => at % 256));
  expect((await host.run('cat', [], { input })).stdout.equals(input)).toBe(true);

  const path = join(scratch(), 'lock');
  const other = await connected(sshd.access(`${user}@box`), { askSudoPassword });
  expect((await other.lock(path, 'other')).kind).toBe('held');
  await other.close();
  await expect.poll(() => host.lockHolder(path), { timeout: 30_000 }).toBeUndefined();
});

test('what a login may not read is denied, never absent', async () => {
  const host = await connected(sshd.access('plain@box'));
  const folder = scratch();
  const path = join(folder, 'x: No such file or directory');
  const calls = [
    () => host.list(folder),
    () => host.read(path, 9),
    () => host.readRange(path, 0, 9),
    () => host.lockHolder(path),
    () => host.lock(path, 'me'),
  ];
  for (const call of calls) await expect(call()).rejects.toMatchObject({ fault: 'denied' });
});

test('a jump host is used', async () => {
  const before = sshd.logins();
  const host = await connected(sshd.access('jumped'));
  expect(await output(host, 'id -un')).toBe('root');
  await expectDialWorks(host);
  expect(sshd.logins() - before).toBe(2);
});

test("a failed login is explained in ssh's own words", async () => {
  const closed = String(await freePort());
  const stale = join(scratch(), 'known_hosts');
  fs.writeFileSync(stale, `box ${fs.readFileSync(join(sshd.folder, 'user_key.pub'), 'utf8')}`);
  const refused = /ssh: connect to host 127.0.0.1 port \d+: Connection refused$/;
  const cases = [
    [['barred@box'], failure('login', /barred@127.0.0.1: Permission denied \(publickey\)/)],
    [['direct', '-p', closed], failure('unreachable', refused)],
    [['box', '-o', `UserKnownHostsFile=${stale}`], failure('host-key', /has changed/)],
    [['box', '-o', 'UserKnownHostsFile=/dev/null'], failure('host-key', /verification failed/)],
    [['box', '-o', 'Nonsense=1'], failure('login', /Bad configuration option/)],
    [['box', '-F', '/nonexistent'], failure('login', /Can't open user config/)],
    [['direct', '-J', `direct:${closed}`], failure('unreachable', refused)],
    [['direct', '-J', 'barred@box'], failure('login', /barred@.*Permission denied/)],
    [['direct', '-J', 'walled@box'], failure('login', /administratively prohibited/)],
    [['jumped', '-p', closed], failure('unreachable', /connect failed: Connection refused/)],
  ];
  for (const [args, expected] of cases) {
    await expect(connectHost(sshd.access(...args)), args.join(' ')).rejects.toMatchObject(expected);
  }
});

const NEAREST_SSHD = `pid=$$
until grep -q ^sshd /proc/$pid/comm; do pid=$(ps -o ppid= -p $pid | tr -d ' '); done; echo $pid`;

test('a silent server times out, at login and later; then a new login is made', async () => {
  const own = await startSshd();
  onTestFinished(() => own.stop());
  const host = await connected(own.access('root@direct'));
  const session = Number(await output(host, NEAREST_SSHD));
  for (const pid of [own.pid, session]) process.kill(pid, 'SIGSTOP');
  try {
    const login = connectHost(own.access('direct'), { pace: new Pace(500) });
    await expect(login).rejects.toMatchObject({ fault: 'unreachable' });
    const lost = host.run(':', [], { timeoutMs: 60_000 });
    await expect(lost).rejects.toMatchObject(failure('unreachable', /connection was lost/));
  } finally {
    for (const pid of [own.pid, session]) process.kill(pid, 'SIGCONT');
  }
  expect(await output(host, 'echo back')).toBe('back');
});

test.for([false, true])('ssh leaves nothing behind (interactive: %s)', async (interactive) => {
  const temporary = scratch();
  const left = () => [...fs.readdirSync(temporary), ...processesNaming(temporary)];
  const lock = join(scratch(), 'lock');
  const options = { options: { interactive }, env: { TMPDIR: temporary } };
  const { child, run } = await startHolder(sshd.access('jumped'), lock, options);
  expect(fs.statSync(join(temporary, left()[0])).mode & 0o777).toBe(0o700);
  expect(await run(`kill -INT -${child.pid} && sleep 0.3`)).toMatchObject({ exitCode: 0 });
  child.kill('SIGKILL');
  await eventually(left).toEqual([]);

  vi.stubEnv('TMPDIR', temporary);
  onTestFinished(() => void vi.unstubAllEnvs());
  const host = await connectHost(sshd.access('jumped'), { interactive });
  expect(left()).not.toEqual([]);
  await host.close();
  expect(left()).toEqual([]);
});

test.for([
  ['flock', () => ({ kind: 'exec', prefix: ['env'] })],
  ['no flock', () => withPath(join(tools, 'base'))],
])('a full disk can still be locked, with %s', async ([, access]) => {
  const folder = scratch();
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=16k', 'tmpfs', folder]);
  onTestFinished(() => void execFileSync('umount', ['--lazy', folder]));
  expect(() => fs.writeFileSync(join(folder, 'fill'), Buffer.alloc(1e5))).toThrow(/ENOSPC/);
  const host = await connected(access());
  const path = join(folder, 'state/lock');
  expect(await host.lock(path, 'first')).toMatchObject({ kind: 'held' });
  expect(await host.lock(path, 'second')).toMatchObject({ kind: 'taken' });
  expect(await host.lockHolder(path)).toMatch(/could not record/);
});

test.for(['socat', 'nc.openbsd'])('a host dials with %s', async (tool, { skip }) => {
  skip(!fs.existsSync(`/bin/${tool}`), `${tool} is not installed`);
  const folder = scratch();
  fs.symlinkSync(`/bin/${tool}`, join(folder, tool.split('.')[0]));
  await expectDialWorks(await connected(withPath(folder, join(tools, 'base'))));
});

test('a host with nothing to dial with says so', async () => {
  const host = await connected(withPath(join(tools, 'base')));
  const dial = host.dial('127.0.0.1', sshd.port, AbortSignal.timeout(30_000));
  await expect(dial).rejects.toMatchObject(failure('failed', /needs one of bash, socat and nc/));
});

test('etcd is reached through ssh where it cannot be dialled, with or without forwarding', async () => {
  const isolated = await startSshd({ isolated: true });
  onTestFinished(() => isolated.stop());
  const { lab, call } = await isolated.lab({ size: 1 });
  const { memberId, clusterId } = await call('status', 'cp1');
  const { clientUrl: url, peerUrl } = lab.host('cp1');
  const tls = Object.fromEntries(Object.entries(lab.tls).map(([k, v]) => [k, fs.readFileSync(v)]));
  const patient = { timeoutMs: 30_000 };
  const open = (options) => {
    const client = new EtcdClient({ url, tls, ...options });
    onTestFinished(() => client.close());
    return client;
  };
  expect(await open().status(patient)).toMatchObject({ fault: 'refused' });

  const clients = [];
  for (const user of ['ops', 'walled']) {
    const host = await connected(isolated.access(`${user}@box`));
    const dial = (...where) => host.dial(...where);
    const client = open({ dial });
    clients.push(client);
    expect(hex((await client.status(patient)).memberId)).toBe(memberId);
    expect(hex((await peerMembers({ url: peerUrl, tls, dial }, patient)).clusterId)).toBe(
      clusterId,
    );
    const { chunks, sizeBytes } = await client.snapshot(patient);
    expect(await output(host, 'wc -c', [], { input: chunks })).toBe(String(sizeBytes + 32));
    const anonymous = await open({ dial, tls: { ca: tls.ca } }).status(patient);
    expect(anonymous).toMatchObject({ fault: 'client-cert' });
  }
  await lab.freeze('cp1');
  for (const client of clients) {
    expect(await client.status({ timeoutMs: 500 })).toMatchObject({ fault: 'hung' });
  }
  await lab.kill('cp1');
  for (const client of clients) {
    expect(await client.status(patient)).toMatchObject({ fault: 'refused' });
  }
});
