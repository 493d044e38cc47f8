import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { writeScripts } from './scripts.ts';

// The kernel frees the deleted file, which takes a while, before it closes the older socket.
const SLOW_TO_EXIT = `#!${process.execPath}
const fs = require('node:fs');
const server = require('node:net').createServer().listen(0, '127.0.0.77', () => {
  const file = fs.openSync('large', 'w');
  fs.unlinkSync('large');
  const block = Buffer.alloc(4096);
  for (let count = 0; count < 150_000; count++) fs.writeSync(file, block);
  fs.writeFileSync('port.new', String(server.address().port));
  fs.renameSync('port.new', 'port');
});`;

test.runIf(process.platform === 'linux')(
  'stop ends once the ports are free',
  async () => {
    const folder = mkdtempSync(join(tmpdir(), 'quorate-test-'));
    const script = (name, ...args) => execFileSync('sh', [join(folder, name), ...args]);
    onTestFinished(() => {
      script('stop', 'KILL');
      rmSync(folder, { recursive: true });
    });
    writeScripts(folder, 'cp1', folder);
    writeFileSync(join(folder, 'etcd.env'), '');
    writeFileSync(join(folder, 'etcd'), SLOW_TO_EXIT, { mode: 0o755 });
    script('start');
    await vi.waitUntil(() => existsSync(join(folder, 'port')), 60_000);
    const port = Number(readFileSync(join(folder, 'port'), 'utf8'));

    script('stop', 'KILL');
    const server = createServer().listen(port, '127.0.0.77');
    onTestFinished(() => void server.close());
    await expect(once(server, 'listening')).resolves.toEqual([]);
  },
  90_000,
);
