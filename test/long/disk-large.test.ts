import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { DataDir } from '../../src/etcd/disk/data-dir.ts';
import { liveKeys } from '../../src/etcd/disk/database/live-keys.ts';
import { counting } from '../../src/etcd/disk/testdata/files.ts';
import {
  ALONE,
  VERSIONS,
  asListed,
  dataOf,
  filesIn,
  starts,
} from '../../src/etcd/disk/testdata/on-lab.ts';
import { localFiles } from '../../src/host/files/local.ts';
import { sharedLab } from '../support/lab.ts';
import { buildIn } from '../support/versions.ts';

const MIB = 2 ** 20;

describe.for(VERSIONS)('130 MiB in three WAL segments, from $suite', ({ suite, etcd }) => {
  let status;
  let members;
  const settings = { ...ALONE, 'snapshot-count': '150' };
  const lab = sharedLab({ etcd, size: 1, tls: false, keys: 100, settings }, async (it) => {
    const input = 'v'.repeat(MIB);
    for (let nth = 0; nth < 130; nth++)
      await it.etcdctl(['put', `/big/${nth}`], { on: 'cp1', input });
    await it.write(100);
    await it.etcdctl([
      'member',
      'add',
      'x',
      '--learner',
      `--peer-urls=${it.host('cp1').metricsUrl}`,
    ]);
    [status, members] = [await it.status('cp1'), await it.members()];
    await it.stop('cp1');
  });
  const inData = (path) => join(lab().host('cp1').dataDir, 'member', path);

  async function measure(depth) {
    const { files, cost } = counting(localFiles);
    const dir = new DataDir(files, lab().host('cp1'));
    return { dir, disk: await dataOf(dir, depth), cost };
  }

  test('costs a few MiB, and says what a full read says', async () => {
    const [identity, bounded, full] = [
      await measure('identity'),
      await measure('bounded'),
      await measure('full'),
    ];
    expect(full.disk.database.sizeBytes).toBeGreaterThan(130 * MIB);
    // The database of 3.5.16 does not keep its members up to date, so the log must name them.
    expect(identity.cost.bytes).toBeLessThan(suite === 'trixie' ? 6 * MIB : 64 * 1024);
    expect(identity.cost.rounds).toBeLessThanOrEqual(suite === 'trixie' ? 18 : 9);
    expect(bounded.cost.bytes).toBeLessThan(6 * MIB);
    expect(bounded.cost.rounds).toBeLessThanOrEqual(14);
    expect(full.cost.largestAsk).toBeLessThan(3 * MIB);

    const { log } = full.disk;
    expect(log).toMatchObject({
      lastIndex: status.index,
      verified: true,
      spans: [{ first: 1, last: log.commitIndex }],
    });
    expect(bounded.disk.log).toEqual({
      ...log,
      verified: false,
      terms: [{ index: bounded.disk.log.spans[1].first, term: log.lastTerm }],
      spans: [
        { first: 1, last: expect.any(Number) },
        { first: expect.any(Number), last: log.commitIndex },
      ],
    });
    for (const { disk } of [identity, bounded, full]) {
      expect(asListed(disk.members)).toEqual(members);
      expect(disk.database.revision).toBe(status.revision);
    }
    const request = { spans: bounded.disk.log.spans, revisions: [150, 200, 231] };
    const before = bounded.cost.bytes;
    const prints = await bounded.dir.fingerprints(request);
    expect([prints.spans.length, prints.records.length]).toEqual([2, 3]);
    expect(bounded.cost.bytes - before).toBeLessThan(MIB / 4);
    expect(await full.dir.fingerprints(request)).toEqual(prints);
  });

  test('lists its keys without reading their values', async () => {
    const { files, cost } = counting(localFiles);
    expect(await liveKeys(files, inData('snap/db'), { maxKeys: 1000 })).toMatchObject({
      count: 330,
      truncated: false,
    });
    expect(cost.bytes).toBeLessThan(4 * MIB);
  });

  // From 3.7 on the WAL's own records of snapshots are enough.
  const withoutSnap = buildIn(etcd).minor < 7 ? /no usable \.snap/ : undefined;

  test.for([
    ['the middle segment', (wals) => [wals[1]], /segment before .* is missing/],
    ['the first segment and every .snap', (wals, snaps) => [wals[0], ...snaps], withoutSnap],
    ['the first segment, as after a purge', (wals) => [wals[0]], undefined],
  ])('without %s', async ([, pick, reason]) => {
    const wals = filesIn(inData('wal'), '.wal');
    expect(wals).toHaveLength(3);
    const hidden = pick(wals, filesIn(inData('snap'), '.snap'));
    const aside = (nth) => lab().host('cp1').path(`aside-${nth}`);
    hidden.forEach((path, nth) => renameSync(path, aside(nth)));
    try {
      for (const depth of ['bounded', 'full']) {
        expect(
          await new DataDir(localFiles, lab().host('cp1')).read(depth, { live: false }),
        ).toMatchObject(
          reason
            ? { kind: 'corrupt', reason: expect.stringMatching(reason) }
            : { kind: 'data', log: { origin: 'unknown', lastIndex: status.index } },
        );
      }
      expect(await starts(lab(), 'cp1')).toBe(!reason);
      // A start lengthens the log that the next case reads.
      if (!reason) status = await lab().status('cp1');
    } finally {
      await lab().kill('cp1');
      hidden.forEach((path, nth) => renameSync(aside(nth), path));
    }
  });
});
