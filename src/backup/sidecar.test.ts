import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { formatSidecar, parseSidecar } from './sidecar.ts';

// Backups outlive releases: this sample must stay readable, and is never regenerated.
const stored = readFileSync(`${import.meta.dirname}/testdata/sidecar-v1.json`, 'utf8');
const changed = (change) => JSON.stringify({ ...JSON.parse(stored), ...change });

test('version 1 is read with exact IDs, and written the same', () => {
  const { sidecar } = parseSidecar(stored);
  expect(sidecar).toMatchObject({
    clusterId: 0xcdf818194e3a8c32n,
    members: [{ id: 0x8e9e05c52164694dn }],
    revision: 61,
  });
  expect(JSON.parse(formatSidecar(sidecar))).toEqual(JSON.parse(stored));
});

test('a BOM, CRLF and unknown fields change nothing', () => {
  expect(parseSidecar(`\ufeff${stored.replaceAll('\n', '\r\n')}`)).toEqual(parseSidecar(stored));
  expect(parseSidecar(changed({ note: 'x' }))).toEqual(parseSidecar(stored));
});

test.for([
  [stored.slice(0, 100), 'damaged', 'not JSON'],
  ['null', 'damaged', 'top level'],
  [changed({ clusterId: 12 }), 'damaged', 'clusterId'],
  [changed({ savedAt: 'yesterday' }), 'damaged', 'savedAt'],
  ['{"schemaVersion":2}', 'future', 'newer quorate'],
])('bad sidecar %#', ([text, kind, reason]) => {
  expect(parseSidecar(text)).toEqual({ kind, reason: expect.stringContaining(reason) });
});
