import { describe, expect, test } from 'vitest';
import { HostError } from '../../host/host.ts';
import { crc32c } from './wal/crc32c.ts';
import { DataDir } from './data-dir.ts';
import { liveKeys } from './database/live-keys.ts';
import {
  DB,
  PAGE,
  WAL,
  WalBuilder,
  database,
  founded,
  metaPage,
  snapFile,
} from './testdata/build.ts';
import { counting, memoryFiles } from './testdata/files.ts';
import { commitTail } from './wal/append.ts';
import { encode, encodeField } from './wire.ts';
import { readWalTail } from './wal/tail.ts';

const MIB = 2 ** 20;
const paths = { dataDir: '/d' };
const dirOf = (tree) => new DataDir(memoryFiles(tree), paths);
const read = (tree, depth = 'bounded') => dirOf(tree).read(depth, { live: false });

test('crc32c gives the standard check value, whole or in pieces', () => {
  expect(crc32c(Buffer.from('123456789'))).toBe(0xe3069283);
  const bytes = Buffer.from('0123456789'.repeat(50));
  expect(crc32c(bytes)).toBe(bytes.reduce((crc, byte) => crc32c(Buffer.of(byte), crc), 0));
});

describe('the log', () => {
  test('an overwritten tail leaves no trace in members or digests', async () => {
    const lost = founded()
      .puts(2, 3)
      .change(4, 2, 0, 2, { peerURLs: ['http://b:1'] })
      .put(5, 2);
    const dirs = [lost, founded().puts(2, 3)].map((wal) =>
      dirOf({ [WAL]: wal.put(4, 3).state(3, 4).bytes() }),
    );
    const prints = [];
    for (const dir of dirs) {
      expect(await dir.read('full', { live: false })).toMatchObject({
        members: [{ id: 1n }],
        log: { lastIndex: 4, lastTerm: 3 },
      });
      prints.push(await dir.fingerprints({ spans: [{ first: 2, last: 4 }], revisions: [] }));
    }
    expect(prints[0].spans).toHaveLength(1);
    expect(prints[0]).toEqual(prints[1]);
  });

  test.for([
    [5, 'inside'],
    [50, 'past'],
  ])("a leader's snapshot at %i, %s the log, does not commit the old tail", async ([index]) => {
    const wal = founded()
      .puts(2, 3)
      .put(4, 2)
      .put(5, 2)
      .put(6, 2)
      .snapshot(index, 3)
      .state(3, index);
    const tree = { [WAL]: wal.bytes(), [DB]: database(index) };
    expect(await read({ ...tree, ...snapFile(index, 3) })).toMatchObject({
      log: { lastIndex: index, lastTerm: 3, spans: [{ first: 1, last: 3 }] },
    });
    expect(await read(tree)).toMatchObject({
      kind: 'corrupt',
      reason: expect.stringMatching(/\.snap/),
    });
  });

  test('a snapshot that was never committed is ignored', async () => {
    const wal = founded().puts(2, 3).snapshot(50, 3);
    expect(await read({ [WAL]: wal.bytes(), ...snapFile(50, 3) })).toMatchObject({
      log: { lastIndex: 3 },
    });
  });

  test('a commit beyond the last entry is corrupt only where a client has written', async () => {
    expect(await read({ [WAL]: founded().state(2, 9).bytes() })).toMatchObject({
      log: { commitIndex: 9, lastIndex: 1, clientWrites: false, spans: [{ first: 1, last: 1 }] },
    });
    expect((await read({ [WAL]: founded().puts(2, 3).state(2, 9).bytes() })).kind).toBe('corrupt');
  });

  test('3.6 believes its database, and 3.7 needs no .snap file', async () => {
    // Field 1301 of InternalRaftRequest.
    const attributes = encode(1, encode(Buffer.from('renamed'), Buffer.from('http://a:3')));
    const publish = Buffer.concat([Buffer.of(0xaa, 0x51, attributes.length), attributes]);
    const wal = new WalBuilder().snapshot(50, 2).state(2, 50);
    const [db36, db37] = ['3.6.0', '3.7.0'].map((storageVersion) =>
      database(50, { storageVersion }),
    );
    expect(await read({ [WAL]: wal.bytes(), [DB]: db36, ...snapFile(50, 2) })).toMatchObject({
      members: [{ name: 'stored' }],
    });
    expect((await read({ [WAL]: wal.bytes(), [DB]: db36 })).kind).toBe('corrupt');
    expect(
      await read({ [WAL]: wal.entry(51, 2, publish).state(2, 51).bytes(), [DB]: db37 }),
    ).toMatchObject({
      members: [{ name: 'renamed', clientUrls: ['http://a:3'] }],
      log: { clientWrites: false },
    });
  });

  test.for([
    ['3.5.0', ''],
    ['3.6.0', 'stored'],
    ['3.7.0', 'stored'],
  ])('a database of %s with no storage version yet lists "%s"', async ([clusterVersion, name]) => {
    const wal = new WalBuilder().snapshot(50, 2).state(2, 50);
    wal.entry(51, 2, Buffer.concat(encodeField(1300, encode(clusterVersion)))).state(2, 51);
    const db = database(51, { clusterVersion });
    expect(await read({ [WAL]: wal.bytes(), [DB]: db, ...snapFile(50, 2) })).toMatchObject({
      members: [{ id: 1n, name }],
    });
  });

  test('of a huge log, only both ends are remembered', async () => {
    const wal = founded();
    for (let index = 2; index <= 210_000; index++) {
      wal.entry(index, 2, Buffer.alloc(0));
      if (index % 1000 === 0) wal.state(2, index);
    }
    const dir = dirOf({ [WAL]: wal.bytes() });
    const { log } = await dir.read('full', { live: false });
    expect(log.spans).toEqual([
      { first: 1, last: 10_000 },
      { first: 100_001, last: 210_000 },
    ]);
    expect((await dir.fingerprints({ spans: log.spans, revisions: [] })).spans).toHaveLength(2);
  });
});

describe('a bounded read', () => {
  test('leaves the preallocated zeros alone', async () => {
    const { files, cost } = counting(memoryFiles({ [WAL]: founded().puts(2, 50).bytes(64e6) }));
    expect(await new DataDir(files, paths).read('bounded', { live: false })).toMatchObject({
      log: { verified: true },
    });
    expect(cost.bytes).toBeLessThan(MIB / 2);
    expect(cost.rounds).toBe(2);
  });

  test.for([
    ['small values', 9000, Buffer.alloc(900, 1)],
    ['values of megabytes', 8, Buffer.alloc(3 * MIB, 1)],
    ['values of zeros', 12, Buffer.alloc(MIB)],
    ['values that are logs themselves', 12, founded().puts(2, 12_000).bytes(0)],
  ])('finds the end among %s', async ([, count, value]) => {
    // Each shift lines the values up differently with the frames around them.
    for (let shift = 0; shift < (count === 12 ? 8 : 1); shift++) {
      const wal = founded().puts(2, count, Buffer.concat([Buffer.alloc(shift), value]));
      expect(await read({ [WAL]: wal.bytes(9 * MIB) })).toMatchObject({
        log: { lastIndex: count, commitIndex: count, tornTail: false },
      });
    }
  });

  test.for([4096, 2 * MIB])('does not take a hole of %i bytes for the end', async (size) => {
    const wal = founded().puts(2, 100);
    const hole = wal.size;
    const bytes = wal
      .puts(101, 3000, 'x'.repeat(900))
      .bytes(9 * MIB)
      .fill(0, hole, hole + size);
    expect(await read({ [WAL]: bytes })).toMatchObject({
      kind: 'corrupt',
      reason: expect.stringContaining(`offset ${hole}`),
    });
  });
});

test('a few records far beyond a hole are found once the database is seen to be ahead', async () => {
  const wal = founded().puts(2, 100);
  const hole = wal.size;
  const resumes = wal.puts(101, 109, 'x'.repeat(MIB)).size;
  const bytes = wal.puts(110, 115).bytes().fill(0, hole, resumes);
  expect(await read({ [WAL]: bytes, [DB]: database(115) }, 'full')).toMatchObject({
    kind: 'corrupt',
    reason: expect.stringContaining(`offset ${hole}`),
  });
});

describe('what is not damage', () => {
  const sound = () => ({ [WAL]: founded().puts(2, 50).bytes(), [DB]: database(50) });

  test('a host that fails at any call is unreadable', async () => {
    const probe = counting(memoryFiles(sound()));
    await new DataDir(probe.files, paths).read('full', { live: false });
    for (let failing = 0; failing < probe.cost.calls; failing++) {
      let calls = 0;
      const failure = () => Promise.reject(new HostError('denied', 'no access'));
      const entries = Object.entries(memoryFiles(sound())).map(([name, call]) => [
        name,
        (...args) => (calls++ === failing ? failure() : call(...args)),
      ]);
      const disk = await new DataDir(Object.fromEntries(entries), paths).read('full', {
        live: false,
      });
      expect(disk).toEqual({ kind: 'unreadable', reason: 'no access' });
    }
  });

  function busy(tree) {
    const files = memoryFiles(tree);
    let txid = 2;
    const readRange = (...args) => {
      metaPage(++txid, tree[DB].length / PAGE).copy(tree[DB]);
      return files.readRange(...args);
    };
    return new DataDir({ ...files, readRange }, paths).read('bounded', { live: true });
  }

  test('a database that commits during every read gives its revision, but no index with it', async () => {
    const { database } = await busy(sound());
    expect(database).toMatchObject({ revision: 41, consistentIndex: 0 });
    expect(database.looseIndex).toBeGreaterThan(0);
  });

  test('pages that are reused under the reader are unreadable; at rest they are corrupt', async () => {
    const tree = sound();
    tree[DB].fill(7, 3 * PAGE, 4 * PAGE);
    expect((await dirOf(tree).read('bounded', { live: true })).kind).toBe('corrupt');
    expect((await busy(tree)).kind).toBe('unreadable');
  });

  test('a log that grows between two reads is sound', async () => {
    const wal = founded().puts(2, 50);
    const tree = { [WAL]: wal.bytes(2 * MIB) };
    const grown = wal.puts(51, 1500, 'x'.repeat(900)).bytes(MIB);
    const files = memoryFiles(tree);
    const readRange = (...args) => {
      const bytes = files.readRange(...args);
      tree[WAL] = grown;
      return bytes;
    };
    expect(
      await new DataDir({ ...files, readRange }, paths).read('bounded', { live: true }),
    ).toMatchObject({ log: { tornTail: false } });
  });
});

test('commitTail refuses a member whose removal is committed', async () => {
  const removed = founded().puts(2, 3).change(4, 2, 1, 1);
  expect(
    commitTail(await readWalTail(memoryFiles({ [WAL]: removed.bytes() }), paths)),
  ).toMatchObject({ file: WAL, offset: removed.size });
  await expect(
    readWalTail(memoryFiles({ [WAL]: removed.state(2, 4).bytes() }), paths),
  ).rejects.toThrow(/not in its own/);
});

test('liveKeys counts more keys than it can remember', async () => {
  const files = memoryFiles({ [DB]: database(1, { keys: 80_000, perLeaf: 50 }) });
  expect(await liveKeys(files, DB, { maxKeys: 2 })).toMatchObject({
    keys: [
      { name: 'k000000', modRevision: 2 },
      { name: 'k000001', modRevision: 3 },
    ],
    count: 80_000,
    truncated: true,
  });
});
