import { spawn, spawnSync } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { connectHost } from '../connect.ts';

export const eventually = (look) => expect.poll(look, { timeout: 30_000, interval: 50 });

export function scratch() {
  const folder = fs.mkdtempSync(join(tmpdir(), 'quorate-host-'));
  onTestFinished(() => fs.rmSync(folder, { recursive: true, force: true }));
  return folder;
}

function isRunning(pid) {
  const { stdout } = spawnSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' });
  return /^[^Z]/.test(stdout.trim());
}

export async function connected(access, options) {
  const host = await connectHost(access, options);
  onTestFinished(() => host.close());
  return host;
}

export const output = async (host, script, args = [], options = {}) =>
  String((await host.run(script, args, options)).stdout).trim();

/** A folder for PATH that holds only these programs. */
export function onlyTools(folder, names) {
  fs.mkdirSync(folder, { recursive: true });
  for (const name of names) {
    const { stdout } = spawnSync('sh', ['-c', 'command -v "$1"', 'sh', name], { encoding: 'utf8' });
    fs.symlinkSync(stdout.trim(), join(folder, name));
  }
  return folder;
}

/** Checks that a host can carry bytes to a port and back, and tells a closed port from an open one. */
export async function expectDialWorks(host) {
  const ended = [];
  const server = createServer((socket) => {
    ended.push(new Promise((resolve) => socket.on('close', resolve)));
    socket.on('error', () => {}).write('first');
    socket.pipe(socket);
  });
  onTestFinished(() => void server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  const socket = await host.dial('127.0.0.1', port, AbortSignal.timeout(30_000));
  const sent = randomBytes(300_000);
  const pieces = [];
  socket.on('data', (piece) => pieces.push(piece)).write(sent);
  await eventually(() => Buffer.concat(pieces).length).toBe(sent.length + 5);
  expect(Buffer.concat(pieces).equals(Buffer.concat([Buffer.from('first'), sent]))).toBe(true);
  socket.destroy();
  await Promise.all(ended);
  await once(server.close(), 'close');
  await expect(host.dial('127.0.0.1', port, AbortSignal.timeout(30_000))).rejects.toMatchObject({
    fault: 'unreachable',
    cause: { code: 'ECONNREFUSED' },
  });
}

/** Another process, with a process group of its own, that holds a lock and runs each line it reads. */
export async function startHolder(access, lock, { options = {}, env = {} } = {}) {
  const outfile = join(scratch(), 'holder.mjs');
  const entryPoints = [join(import.meta.dirname, 'holder.ts')];
  buildSync({ entryPoints, outfile, bundle: true, platform: 'node', format: 'esm' });
  const child = spawn(process.execPath, [outfile, JSON.stringify({ access, options, lock })], {
    detached: true,
    env: { ...process.env, ...env },
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const answer = async () => JSON.parse((await once(child.stdout, 'data'))[0]);
  expect(await answer()).toBe('held');
  const run = (script) => (child.stdin.write(`${script}\n`), answer());
  return { child, run };
}

const HOSTILE = [
  "it's",
  '-n',
  'a b\tc',
  'line\nbreak\n',
  '$(touch x) `id` $HOME',
  '*',
  '.hidden',
  '..two',
  'back\\slash %s \\c',
  'ünï😀\x01',
  'a=b',
  'x: No such file or directory',
];

const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');

/** What every kind of host must do. The host has to share this machine's files and processes. */
export function hostContract(access, options = {}) {
  let host;
  beforeAll(async () => void (host = await connectHost(access(), options)));
  afterAll(() => host?.close());

  test('a script gets its arguments and input untouched, and its results come back so', async () => {
    const echoed = await host.run(String.raw`printf '%s\0' "$@"`, [...HOSTILE, '']);
    expect(String(echoed.stdout).split('\0')).toEqual([...HOSTILE, '', '']);
    for (const input of [0, 5000, 3_000_000].map((size) => randomBytes(size))) {
      const result = await host.run(String.raw`cat; printf 'one\ntwo' >&2; exit 7`, [], { input });
      expect(result).toMatchObject({ exitCode: 7, stderr: 'one\ntwo' });
      expect(sha256(result.stdout)).toBe(sha256(input));
    }
    expect(await output(host, 'cat; echo "$LC_ALL $# $PATH"')).toMatch(/^C 0 .*\/usr\/sbin/);
    await expect(host.run(':', ['a\0b'])).rejects.toThrow(/NUL/);
  });

  test('no script can upset the next', async () => {
    for (const script of ['if then "', 'cd /; X=1; exec >&-; exit 0', 'set; set -e; false']) {
      await host.run(script);
      expect(await output(host, 'echo "ok$X"')).toBe('ok');
    }
    const processes = 'cat /proc/[0-9]*/cmdline 2>/dev/null | tr "\\0" "\\n"; echo end';
    expect(await output(host, processes)).toMatch(/end$/);
  });

  test('files are listed and read whatever their names', async () => {
    const folder = scratch();
    for (const name of HOSTILE) fs.writeFileSync(join(folder, name), name);
    fs.mkdirSync(join(folder, 'empty'));
    fs.symlinkSync('empty', join(folder, 'link'));
    fs.symlinkSync('nowhere', join(folder, 'broken'));
    spawnSync('mkfifo', [join(folder, 'pipe')]);
    const entries = [
      ...HOSTILE.map((name) => ({ name, kind: 'file', sizeBytes: Buffer.byteLength(name) })),
      ...['empty', 'link'].map((name) => ({ name, kind: 'folder' })),
      ...['broken', 'pipe'].map((name) => ({ name, kind: 'other' })),
    ];
    expect(await host.list(folder)).toMatchObject(
      entries.sort((a, b) => (a.name < b.name ? -1 : 1)),
    );
    expect(await host.list(join(folder, 'link'))).toEqual([]);
    const contents = await Promise.all(HOSTILE.map((name) => host.read(join(folder, name), 100)));
    expect(contents.map(String)).toEqual(HOSTILE);

    for (const path of ['missing', 'broken', '-n/under'].map((name) => join(folder, name))) {
      const answers = [host.list(path), host.read(path, 9), host.readRange(path, 0, 9)];
      expect(await Promise.all(answers), path).toEqual([undefined, undefined, undefined]);
    }
    expect(await host.read('--help', 9999)).toBeUndefined();
    expect(await host.read(join(folder, '-n'), 2)).toHaveLength(2);
    await expect(host.read(join(folder, '-n'), 1)).rejects.toThrow(/larger than 1 bytes/);
    await expect(host.list(join(folder, '-n'))).rejects.toThrow(/not a folder/);
    for (const path of [join(folder, 'empty'), join(folder, 'pipe')]) {
      await expect(host.read(path, 9)).rejects.toMatchObject({ fault: 'failed' });
      await expect(host.readRange(path, 0, 9)).rejects.toMatchObject({ fault: 'failed' });
    }
  });

  test('ranges and downloads give the bytes of the file', async () => {
    const path = join(scratch(), 'db');
    const bytes = randomBytes(3_000_001);
    fs.writeFileSync(path, bytes);
    const ranges = [0, 1, 4095, 4096, 1_048_577, 3_000_000, 3_000_001, 2 ** 33].flatMap((offset) =>
      [0, 1, 4096, 70_001, 2_500_000].map((length) => [offset, length]),
    );
    const read = await Promise.all(ranges.map((range) => host.readRange(path, ...range)));
    expect(read.map(sha256)).toEqual(ranges.map(([at, n]) => sha256(bytes.subarray(at, at + n))));

    const download = async (from) => {
      const pieces = [];
      for await (const piece of host.download(from)) pieces.push(piece);
      return Buffer.concat(pieces);
    };
    for await (const _ of host.download(path)) break;
    expect(sha256(await download(path))).toBe(sha256(bytes));
    await expect(download(`${path}.missing`)).rejects.toThrow(/no such file/i);
  });

  test('streamed input is pulled no faster than it is read, and is never run', async () => {
    const folder = scratch();
    let pulled = 0;
    async function* endless() {
      const chunk = Buffer.from(`\ntouch ${folder}/ran\n`.padEnd(1 << 16, '\n'));
      for (; pulled < 2 ** 30; pulled += chunk.length) yield chunk;
    }
    const slow = 'sleep 0.5; head -c 1 >/dev/null; exit 4';
    expect(await host.run(slow, [], { input: endless() })).toMatchObject({ exitCode: 4 });
    expect(pulled).toBeLessThan(2 ** 26);

    async function* cut() {
      yield Buffer.from('part');
      throw new Error('the source broke');
    }
    const copy = host.run('cat >"$1/copy"', [folder], { input: cut() });
    await expect(copy).rejects.toThrow('the source broke');
    expect(fs.readdirSync(folder)).toEqual(['copy']);
  });

  test('slow scripts block nothing else, and those that wait their turn get it', async () => {
    const folder = scratch();
    const gated =
      'touch "$1/$2"; until [ -e "$1/go" ] || [ ! -e "$1" ]; do sleep 0.1; done; echo $2';
    const numbers = Array.from({ length: 12 }, (_, index) => String(index));
    const start = (number) => output(host, gated, [folder, number]);
    const early = numbers.slice(0, 3).map(start);
    await eventually(() => host.list(folder)).toHaveLength(3);
    expect(await output(host, 'echo quick')).toBe('quick');
    const late = numbers.slice(3).map(start);
    await eventually(() => host.list(folder)).toHaveLength(4);
    const queued = host.run('touch "$1/late"', [folder], { timeoutMs: 50 });
    await expect(queued).rejects.toMatchObject({ fault: 'timeout' });
    fs.writeFileSync(join(folder, 'go'), '');
    expect(await Promise.all([...early, ...late])).toEqual(numbers);
    expect(fs.readdirSync(folder)).not.toContain('late');
  });

  test('a script is killed when its time is up', async () => {
    const folder = scratch();
    const hang = `sh -c 'echo $$ >"$1"; exec sleep 300' sh "$1"; touch "$1.after"`;
    await Promise.all(
      [undefined, Buffer.alloc(1 << 20)].map(async (input, index) => {
        const file = join(folder, String(index));
        // A loaded machine may need longer just to start it.
        for (
          let timeoutMs = 500;
          !fs.statSync(file, { throwIfNoEntry: false })?.size;
          timeoutMs *= 2
        ) {
          const slow = host.run(hang, [file], { timeoutMs, input });
          await expect(slow).rejects.toMatchObject({ fault: 'timeout' });
        }
        await eventually(() => isRunning(Number(fs.readFileSync(file, 'utf8')))).toBe(false);
      }),
    );
    expect(await output(host, 'echo next')).toBe('next');
    expect(fs.readdirSync(folder)).toEqual(['0', '1']);
  });

  test('a lock has one holder, whom looking neither hides nor disturbs', async () => {
    const folder = join(scratch(), "state's");
    const path = join(folder, 'lock');
    expect(await host.lockHolder(path)).toBeUndefined();
    expect(fs.existsSync(folder)).toBe(false);
    const other = await connected(access(), options);
    let looking = true;
    const looker = (async () => {
      while (looking) await other.lockHolder(path);
    })();
    try {
      for (let round = 0; round < 3; round++) {
        const tries = await Promise.all(['a', 'b', 'c'].map((n) => host.lock(path, `${n}\n$(x)`)));
        const held = tries.filter(({ kind }) => kind === 'held');
        expect(held).toHaveLength(1);
        const holder = `${'abc'[tries.indexOf(held[0])]} $(x)`;
        expect(await other.lockHolder(path)).toBe(holder);
        expect(await other.lock(path, 'late')).toEqual({ kind: 'taken', holder });
        expect(held[0].isHeld()).toBe(true);
        await held[0].release();
        expect(held[0].isHeld()).toBe(false);
        expect(await host.lockHolder(path)).toBeUndefined();
      }
    } finally {
      looking = false;
      await looker;
    }
    expect(fs.statSync(folder).mode & 0o777).toBe(0o700);
  });

  test('Ctrl-C spares our shells; SIGKILL ends them and the lock, and spares a daemon', async () => {
    const folder = scratch();
    const lock = join(folder, 'lock');
    const { child, run } = await startHolder(access(), lock);
    const beats = join(folder, 'beats');
    const daemon = `while echo out && echo err >&2 && echo >>${beats}; do sleep 0.02; done`;
    const started = await run(`sh -c '${daemon}' & echo $! >${folder}/pid; exit 5`);
    const pid = Number(fs.readFileSync(join(folder, 'pid'), 'utf8'));
    onTestFinished(() => void process.kill(pid, 'SIGKILL'));
    expect(started.exitCode).toBe(5);

    const shell = await run(`kill -INT -${child.pid} && sleep 0.3 && echo $$`);
    expect(shell).toMatchObject({ stdout: expect.stringMatching(/^\d+\n$/), stderr: '' });
    expect(await host.lockHolder(lock)).toBe('the holder');

    process.kill(-child.pid!, 'SIGKILL');
    await eventually(() => host.lockHolder(lock)).toBeUndefined();
    await eventually(() => isRunning(Number(shell.stdout))).toBe(false);
    const next = await host.lock(lock, 'next');
    expect(next.kind).toBe('held');
    await next.release();
    const { size } = fs.statSync(beats);
    await eventually(() => fs.statSync(beats).size).toBeGreaterThan(size + 10);
  });

  test('it dials', async () => {
    await expectDialWorks(host);
    await expect(host.dial('-e,x', 1, AbortSignal.timeout(9000))).rejects.toThrow(/no address/);
  });
}
