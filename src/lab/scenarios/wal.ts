import { closeSync, openSync, readdirSync, readFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import type { LabHost } from '../host.ts';

// The lab damages a WAL without quorate's reader, so that a mistake there cannot hide itself.

export const walFolder = (host: LabHost): string => join(host.dataDir, 'member/wal');

function lastSegment(host: LabHost): string {
  const names = readdirSync(walFolder(host)).filter((name) => name.endsWith('.wal'));
  return join(walFolder(host), names.sort().at(-1) ?? '');
}

export const readWal = (host: LabHost): Buffer => readFileSync(lastSegment(host));

function overwrite(host: LabHost, offset: number, bytes: Buffer): void {
  const file = openSync(lastSegment(host), 'r+');
  writeSync(file, bytes, 0, bytes.length, offset);
  closeSync(file);
}

/** Changes the record that wrote this key, and not its checksum. */
export function damageRecord(host: LabHost, key: string): void {
  const offset = readWal(host).indexOf(key);
  if (offset < 0) throw new Error(`the WAL of ${host.name} does not hold ${key}`);
  overwrite(host, offset, Buffer.from('damage'));
}

/** Adds the first bytes of a 2 KiB record, as a power cut in the middle of a write does. */
export function tearTail(host: LabHost): void {
  const wal = readWal(host);
  let end = 0;
  // A frame is its length in 8 bytes, then the record, padded to a multiple of 8.
  while (wal.readUInt32LE(end) > 0) end += 8 + Math.ceil(wal.readUInt32LE(end) / 8) * 8;
  const frame = Buffer.alloc(72, 'torn');
  frame.writeBigUInt64LE(2048n);
  // An entry, a checksum, and 2,041 bytes of data to follow.
  frame.set([0x08, 0x02, 0x10, 0x01, 0x1a, 0xf9, 0x0f], 8);
  overwrite(host, end, frame);
}
