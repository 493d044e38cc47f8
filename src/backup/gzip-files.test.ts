import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { GzipFile } from './gzip-files.ts';

const MIB = 2 ** 20;

test('ranges come back right in any order, also beyond what is held in memory', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'quorate-gzip-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const plain = Buffer.alloc(40 * MIB);
  for (let at = 0; at < plain.length; at += 512) plain.writeUInt32BE(at, at);
  const path = join(folder, 'db.gz');
  writeFileSync(path, gzipSync(plain, { level: 1 }));
  const file = new GzipFile(path);
  onTestFinished(() => file.close());
  const ranges = [
    [0, 0.01],
    [38, 1.5],
    [35, 0.1],
    [30, 6],
    [39.5, 2],
    [41, 1],
    [1, 3],
    [36, 1],
  ].map((range) => range.map((mib) => Math.round(mib * MIB)));
  const matches = ranges.map(async ([at, length]) =>
    (await file.readRange(path, at, length)).equals(plain.subarray(at, at + length)),
  );
  expect(await Promise.all(matches)).toEqual(ranges.map(() => true));
});
