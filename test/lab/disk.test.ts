import { createReadStream, readFileSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { hex } from '../../src/core/model/id.ts';
import { DataDir } from '../../src/etcd/disk/data-dir.ts';
import { liveKeys } from '../../src/etcd/disk/database/live-keys.ts';
import { digestOf } from '../../src/etcd/disk/database/snapshot-digest.ts';
import {
  looksLikeDatabase,
  readSnapshotFile,
  verifyDatabase,
} from '../../src/etcd/disk/database/snapshot-file.ts';
import {
  ALONE,
  VERSIONS,
  asListed,
  dataOf,
  filesIn,
  overwrite,
  restore,
} from '../../src/etcd/disk/testdata/on-lab.ts';
import { RaftLog } from '../../src/etcd/disk/wal/raft-log.ts';
import { listSegments } from '../../src/etcd/disk/wal/segment.ts';
import { Wal } from '../../src/etcd/disk/wal/wal.ts';
import { localFiles } from '../../src/host/files/local.ts';
import { waitFor } from '../../src/lab/wait.ts';
import { withLab } from '../support/lab.ts';
import { startWriter } from '../support/writer.ts';

const DEPTHS = ['identity', 'bounded', 'full'] as const;

describe.for(VERSIONS)('the disk of etcd from $suite', ({ suite, etcd }) => {
  const alone = (settings = {}, keys = 0) =>
    withLab({ etcd, size: 1, tls: false, keys, settings: { ...ALONE, ...settings } });

  test('agrees with a cluster, live under writes and stopped, through membership changes', async () => {
    const lab = await withLab({
      etcd,
      size: 1,
      tls: false,
      settings: { 'strict-reconfig-check': 'false' },
    });
    const [cp1, cp2, cp3] = [lab.host('cp1'), await lab.addHost(), await lab.addHost()];
    const member = (...args) => lab.etcdctl(['member', ...args], { on: 'cp1' });
    await lab.join('cp2');
    await member('add', 'gone', '--learner', `--peer-urls=${cp3.metricsUrl}`);
    const gone = (await lab.members()).find(({ learner }) => learner).id;
    await expect(member('add', 'x', '--learner', `--peer-urls=${cp3.clientUrl}`)).rejects.toThrow(
      /too many/,
    );
    await member('remove', gone);
    await expect(member('add', 'x', '--learner', `--peer-urls=${cp1.peerUrl}`)).rejects.toThrow(
      /exists/,
    );
    await expect(member('remove', 'abc')).rejects.toThrow(/not found/);
    const { memberId } = await lab.status('cp2');
    await expect(member('update', memberId, `--peer-urls=${cp1.peerUrl}`)).rejects.toThrow(
      /exists/,
    );
    await member(
      'update',
      memberId,
      `--peer-urls=${cp2.peerUrl},${cp2.peerUrl.replace('.1:', '.2:')}`,
    );
    await member('add', 'cp3', '--learner', `--peer-urls=${cp3.peerUrl}`);
    const members = await lab.members();

    const writer = startWriter(lab, { on: ['cp1', 'cp2'], timeoutMs: 5000 });
    const revisions = new Set();
    await waitFor('several commits', async () => {
      const disk = await new DataDir(localFiles, cp1).read('bounded', { live: true });
      revisions.add(disk.kind === 'data' ? disk.database.revision : disk.kind);
      return revisions.size > 8;
    });
    await writer.stop();
    expect([...revisions]).toEqual([...revisions].filter(Number.isInteger).sort((a, b) => a - b));
    await lab.write(1, { on: 'cp1' });
    expect(await lab.missingKeys()).toEqual({ cp1: [], cp2: [] });
    const status = await lab.status('cp2');
    await lab.stop('cp2', 'cp1');

    for (const depth of DEPTHS) {
      const disk = await dataOf(cp2.dataDir, depth);
      expect([hex(disk.clusterId), hex(disk.memberId)]).toEqual([status.clusterId, memberId]);
      expect(asListed(disk.members), depth).toEqual(members);
      expect(disk.removedIds.map(hex)).toEqual([gone]);
      expect(disk.database).toMatchObject({
        revision: status.revision,
        consistentIndex: status.appliedIndex,
      });
      expect(disk.log === undefined).toBe(depth === 'identity');
    }
    const dirs = [cp1, cp2].map((host) => new DataDir(localFiles, host));
    const [, { log }] = await Promise.all(dirs.map((dir) => dataOf(dir, 'bounded')));
    expect(log).toMatchObject({
      origin: 'bootstrap',
      verified: true,
      tornTail: false,
      clientWrites: true,
    });
    expect(log).toMatchObject({
      lastIndex: status.index,
      lastTerm: status.term,
      spans: [{ first: 1, last: log.commitIndex }],
    });
    expect(log.everListed).toEqual(expect.arrayContaining([cp1.peerUrl, cp3.metricsUrl]));

    const spans = [
      { first: 1, last: 2 },
      { first: 3, last: 20 },
      { first: 4, last: 21 },
      { first: 5, last: 1e6 },
    ];
    const [one, two] = await Promise.all(
      dirs.map((dir) => dir.fingerprints({ spans, revisions: [1, 2, 9, 1e6] })),
    );
    expect(one).toEqual(two);
    expect(one.spans.map(({ distinctive }) => distinctive)).toEqual([false, true, true]);
    expect(one.records.map(({ revision }) => revision)).toEqual([2, 9]);
    expect(new Set([...one.spans, ...one.records].map(({ digest }) => digest)).size).toBe(5);
  });

  test('tells writes from other entries, and one bootstrap from the next', async () => {
    const lab = await alone();
    const { dataDir } = lab.host('cp1');
    const wrote = async () => (await dataOf(dataDir, 'bounded', true)).log.clientWrites;
    await lab.etcdctl(['alarm', 'list']);
    await lab.etcdctl(['compact', '1']);
    await lab.etcdctl(['txn'], { input: '\nget a\n\nget b\n\n' });
    await lab.etcdctl(['user', 'list']);
    expect(await wrote()).toBe(false);

    const digests = new Set();
    for (const args of [
      ['put', 'a', 'b'],
      ['del', 'a'],
      ['txn'],
      ['lease', 'grant', '60'],
      ['role', 'add', 'r'],
    ]) {
      await lab.wipe('cp1');
      lab.setConfig('cp1', { 'initial-cluster-state': 'new' });
      await lab.start('cp1');
      await lab.etcdctl(args, args[0] === 'txn' ? { input: '\nget a\n\nput a b\n\n' } : {});
      expect(await wrote(), args[0]).toBe(true);
      await lab.stop('cp1');
      const dir = new DataDir(localFiles, { dataDir });
      await dataOf(dir, 'bounded');
      digests.add(
        (await dir.fingerprints({ spans: [{ first: 1, last: 4 }], revisions: [] })).spans[0].digest,
      );
    }
    expect(digests.size).toBe(5);
  });

  test('a compaction leaves out only the records that were overwritten', async () => {
    const lab = await alone({}, 0);
    for (const key of ['/kept', '/again', '/again']) await lab.etcdctl(['put', key, 'x']);
    await lab.etcdctl(['compact', '4', '--physical']);
    await lab.stop('cp1');
    const dir = new DataDir(localFiles, lab.host('cp1'));
    const { records } = await dir.fingerprints({ spans: [], revisions: [2, 3, 4] });
    expect(records.map(({ revision }) => revision)).toEqual([2, 4]);
  });

  test('follows raft snapshots, compaction, defragmentation, an alarm and a restore', async () => {
    const lab = await alone({ 'snapshot-count': '10' }, 60);
    const host = lab.host('cp1');
    const db = join(host.dataDir, 'member/snap/db');
    const dir = new DataDir(localFiles, host);
    const request = { spans: [], revisions: [10, 40, 50, 63] };
    const [first, second] = lab.recordedKeys();
    await lab.etcdctl(['put', second, 'again']);
    await lab.etcdctl(['del', first]);
    await lab.etcdctl(['put', '/lab/é\\', 'x']);
    await lab.etcdctl(['put', `/long/${'k'.repeat(9000)}`, 'x']);
    const before = await waitFor('a commit', async () => {
      const { records } = await dir.fingerprints(request);
      return records.length === 4 && records;
    });
    await lab.etcdctl(['compact', '40', '--physical']);
    await lab.etcdctl(['defrag']);
    expect((await dir.fingerprints(request)).records).toEqual(before);
    const { kvs } = JSON.parse(await lab.etcdctl(['get', '', '--prefix', '-w', 'json']));
    const [members, { revision }] = [await lab.members(), await lab.status('cp1')];

    await lab.stop('cp1');
    lab.setConfig('cp1', { 'quota-backend-bytes': '1000' });
    await lab.start('cp1');
    await expect(lab.etcdctl(['put', 'a', 'b'])).rejects.toThrow(/space exceeded/);
    const snapshot = host.path('saved.db');
    await lab.etcdctl(['snapshot', 'save', snapshot]);
    await lab.stop('cp1');
    expect(filesIn(join(host.dataDir, 'member/snap'), '.snap')).not.toEqual([]);
    const alarms = [{ memberId: BigInt(`0x${members[0].id}`), type: 'NOSPACE' }];
    for (const depth of DEPTHS) {
      const disk = await dataOf(dir, depth);
      expect(asListed(disk.members)).toEqual(members);
      expect(disk.database).toMatchObject({ revision, compactRevision: 40, alarms });
    }

    const listed = await liveKeys(localFiles, db, { maxKeys: 100 });
    expect(listed.keys.map(({ modRevision }) => modRevision).sort((a, b) => a - b)).toEqual(
      kvs.map((kv) => kv.mod_revision).sort((a, b) => a - b),
    );
    const names = listed.keys.map(({ name }) => name);
    expect(names.pop()).toMatch(/^\/long\/k{506}\.\.\.[0-9a-f]{16}$/);
    expect(names).toEqual([...lab.recordedKeys().slice(1), '/lab/\\xc3\\xa9\\x5c'].sort());
    expect(await liveKeys(localFiles, snapshot, { maxKeys: 5 })).toEqual({
      keys: listed.keys.slice(0, 5),
      count: kvs.length,
      truncated: true,
    });

    const saved = await readSnapshotFile(localFiles, snapshot);
    expect(saved).toMatchObject({
      revision,
      compactRevision: 40,
      alarms,
      hasTrailer: true,
      clusterVersion: expect.stringMatching(/^3\.\d\.0$/),
    });
    // The database of 3.5.16 never learns a member's client URLs.
    const stored = suite === 'trixie' ? [{ ...members[0], clientUrls: [] }] : members;
    expect(asListed(saved.members)).toEqual(stored);
    expect(saved.sizeBytes + 32).toBe(readFileSync(snapshot).length);
    expect((await readSnapshotFile(localFiles, db)).hasTrailer).toBe(false);
    expect([snapshot, host.config].map((path) => looksLikeDatabase(readFileSync(path)))).toEqual([
      true,
      false,
    ]);
    const trailer = async (path) =>
      (await digestOf(createReadStream(path, { highWaterMark: 4099 }))).trailer;
    expect([await trailer(snapshot), await trailer(db)]).toEqual(['valid', 'absent']);
    await verifyDatabase(localFiles, snapshot);

    await restore(lab, snapshot);
    const restored = await dataOf(host.dataDir, 'full');
    expect(restored.log).toMatchObject({ origin: 'restore', lastIndex: 1, clientWrites: false });
    expect((await dir.fingerprints(request)).records).toEqual(before);
    await lab.start('cp1');
    expect(hex(restored.clusterId)).toBe((await lab.status('cp1')).clusterId);
    const now = await lab.members();
    expect(restored.members.map(({ id }) => hex(id))).toEqual([now[0].id]);
    await lab.stop('cp1');
    for (const depth of DEPTHS)
      expect(asListed((await dataOf(dir, depth)).members), depth).toEqual(now);

    overwrite(snapshot, 9000, Buffer.from('damage'));
    expect(await trailer(snapshot)).toBe('invalid');
    for (const size of [saved.sizeBytes + 10, saved.sizeBytes - 4096]) {
      truncateSync(snapshot, size);
      await expect(readSnapshotFile(localFiles, snapshot)).rejects.toMatchObject({
        name: 'InputError',
      });
    }
  });

  test('reads the writes of a leader and a follower in runs, as it does one by one', async () => {
    const lab = await withLab({ etcd, size: 2, tls: false, keys: 200 });
    await lab.etcdctl(['txn'], { input: '\nput a b\n\nget a\n\n' });
    await lab.etcdctl(['put', 'large'], { input: 'x'.repeat(300_000) });
    await lab.etcdctl(['lease', 'grant', '600']);
    await lab.etcdctl(['del', 'a']);
    await lab.etcdctl(['compact', '5']);
    await lab.stop('cp1', 'cp2');
    const add = vi.spyOn(RaftLog.prototype, 'add');
    onTestFinished(() => add.mockRestore());

    for (const { dataDir } of lab.hosts) {
      const [first, ...others] = await listSegments(localFiles, join(dataDir, 'member/wal'));
      const read = async (onRecord?: () => void) => {
        add.mockClear();
        const { log, end } = await new Wal(localFiles, [first, ...others], onRecord).read('full');
        const { skim: _skim, digests, ...facts } = log;
        const spans = digests.spans().map((span) => digests.digest(span));
        return { found: { facts, spans, end }, singly: add.mock.calls.length };
      };
      const [inRuns, oneByOne] = [await read(), await read(() => {})];
      expect(inRuns.found).toEqual(oneByOne.found);
      expect(oneByOne.singly).toBeGreaterThan(200);
      expect(inRuns.singly).toBeLessThan(50);
    }
  });

  test('finds a separate wal-dir', async () => {
    const lab = await alone();
    const { dataDir } = lab.host('cp1');
    const walDir = lab.host('cp1').path('log');
    await lab.wipe('cp1');
    expect(
      await new DataDir(localFiles, { dataDir, walDir }).read('full', { live: false }),
    ).toEqual({ kind: 'empty' });
    lab.setConfig('cp1', { 'wal-dir': walDir, 'initial-cluster-state': 'new' });
    await lab.start('cp1');
    await lab.write(3);
    const { index } = await lab.status('cp1');
    await lab.stop('cp1');
    expect((await dataOf(new DataDir(localFiles, { dataDir, walDir }), 'full')).log.lastIndex).toBe(
      index,
    );
    const without = await new DataDir(localFiles, { dataDir }).read('full', { live: false });
    expect(without).toMatchObject({ kind: 'no-log', database: { revision: 4 } });
  });

  test('takes what a wiped member leaves in its crash loop for data without writes', async () => {
    const lab = await withLab({ etcd, tls: false });
    const leader = await lab.leader();
    const host = lab.hosts.find(({ name }) => name !== leader);
    await lab.write(1, { on: host.name });
    const { memberId } = await lab.status(host.name);
    await lab.wipe(host.name);
    await lab.launch(host.name);
    await waitFor('the panic', () => /tocommit/.test(host.readLog()) && host.pid() === undefined);
    for (const depth of DEPTHS)
      expect(hex((await dataOf(host.dataDir, depth)).memberId)).toBe(memberId);
    expect((await dataOf(host.dataDir, 'full')).log).toMatchObject({
      clientWrites: false,
      lastIndex: 0,
      spans: [],
    });
  });
});
