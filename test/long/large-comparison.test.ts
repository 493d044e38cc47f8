import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { write } from '../../bench/fill.ts';
import { http } from '../../src/lab/http.ts';
import { caughtUp } from '../../src/lab/scenarios/steps.ts';
import { quorate, withLab } from '../support/lab.ts';
import { eventually, startDaemon } from '../support/watch.ts';

const PARTIAL = 'only some of their values';

test(
  'a large database is hashed only in doubt, and its divergence is found',
  { timeout: 300_000 },
  async () => {
    const lab = await withLab({ tls: false });
    const target = ['--config', lab.config, '--timeout', '10s'];
    await lab.etcdctl(['put', '/zz/marked-key-A', 'marked-value-A']);
    await write(lab, { entries: 56, putsEach: 64, valueBytes: 20_000 });
    await caughtUp(lab);

    const metric = (name: string) =>
      Promise.all(
        lab.hosts.map(async ({ metricsUrl }) =>
          Number(new RegExp(`^${name} (.*)`, 'm').exec(await http(`${metricsUrl}/metrics`))[1]),
        ),
      );
    const hashesTaken = () => metric('etcd_mvcc_hash_rev_duration_seconds_count');
    const check = async (...flags: string[]) =>
      JSON.stringify(
        (await quorate(['check', '--json', ...target, ...flags])).json().clusters[0].findings,
      );
    const compact = async () => {
      await lab.etcdctl(['put', 'one', 'more'], { on: 'cp1' });
      const { revision } = await lab.status('cp1');
      const name = 'etcd_debugging_mvcc_db_compaction_total_duration_milliseconds_count';
      const before = await metric(name);
      await lab.etcdctl(['compact', String(revision)], { on: 'cp1' });
      await eventually(() => metric(name)).toEqual(before.map((count) => count + 1));
    };
    const tamper = async (...edits: [string, string][]) => {
      await lab.stop('cp3');
      const path = join(lab.host('cp3').dataDir, 'member/snap/db');
      const database = readFileSync(path);
      for (const [from, to] of edits) {
        expect(database.includes(from)).toBe(true);
        for (let at; (at = database.indexOf(from)) >= 0;) database.write(to, at);
      }
      writeFileSync(path, database);
      await lab.start('cp3');
      await caughtUp(lab);
    };

    // A size is told as of the last commit.
    await eventually(async () =>
      Math.min(...(await metric('etcd_mvcc_db_total_size_in_use_in_bytes'))),
    ).toBeGreaterThan(64 * 2 ** 20);
    expect(await check()).toContain(PARTIAL);
    expect((await quorate(['defrag', '--dry-run', ...target])).stdout).toContain('defragment cp1');
    await compact();
    expect(await check()).not.toMatch(/compared|data-diverged/);
    expect(await hashesTaken()).toEqual([0, 0, 0]);

    await tamper(['marked-value-A', 'marked-value-B']);
    expect(await check('--full-hashes')).toContain('data-diverged');
    await compact();
    expect(await check()).toContain('data-diverged');

    await tamper(['marked-value-B', 'marked-value-A'], ['marked-key-A', 'marked-key-B']);
    expect(await check()).toContain('data-diverged');
    const daemon = await startDaemon(target);
    await eventually(() => JSON.stringify(daemon.log())).toContain('data-diverged');
  },
);
