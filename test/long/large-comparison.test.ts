import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { write } from '../../bench/fill.ts';
import { http } from '../../src/lab/http.ts';
import type { Lab } from '../../src/lab/lab.ts';
import { caughtUp } from '../../src/lab/scenarios/steps.ts';
import { quorate, withLab } from '../support/lab.ts';
import { eventually, startDaemon } from '../support/watch.ts';

const PARTIAL = 'only some of their values';

const metricOf = (lab: Lab, name: string) =>
  Promise.all(
    lab.hosts.map(async ({ metricsUrl }) =>
      Number(new RegExp(`^${name} (.*)`, 'm').exec(await http(`${metricsUrl}/metrics`))[1]),
    ),
  );

async function largeLab() {
  const lab = await withLab({ tls: false });
  await lab.etcdctl(['put', '/zz/marked-key-A', 'marked-value-A']);
  await write(lab, { entries: 56, putsEach: 64, valueBytes: 20_000 });
  await caughtUp(lab);
  // A size is told as of the last commit.
  await eventually(async () =>
    Math.min(...(await metricOf(lab, 'etcd_mvcc_db_total_size_in_use_in_bytes'))),
  ).toBeGreaterThan(64 * 2 ** 20);
  return lab;
}

async function tamper(lab: Lab, ...edits: [string, string][]) {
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
}

test(
  'a large database is hashed only in doubt, and its divergence is found',
  { timeout: 300_000 },
  async () => {
    const lab = await largeLab();
    const target = ['--config', lab.config, '--timeout', '10s'];
    const metric = (name: string) => metricOf(lab, name);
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

    expect(await check()).toContain(PARTIAL);
    expect((await quorate(['defrag', '--dry-run', ...target])).stdout).toContain('defragment cp1');
    await compact();
    expect(await check()).not.toMatch(/compared|data-diverged/);
    expect(await hashesTaken()).toEqual([0, 0, 0]);

    await tamper(lab, ['marked-value-A', 'marked-value-B']);
    expect(await check('--full-hashes')).toContain('data-diverged');
    await compact();
    expect(await check()).toContain('data-diverged');

    await tamper(lab, ['marked-value-B', 'marked-value-A'], ['marked-key-A', 'marked-key-B']);
    expect(await check()).toContain('data-diverged');
    const daemon = await startDaemon(target);
    await eventually(() => JSON.stringify(daemon.log())).toContain('data-diverged');
  },
);

test(
  'a divergence that a hash found is told until it is mended',
  { timeout: 300_000 },
  async () => {
    const lab = await largeLab();
    const env = { XDG_STATE_HOME: join(lab.folder, 'state') };
    const run = (...words: string[]) =>
      quorate([...words, '--config', lab.config, '--timeout', '10s'], { env });
    const check = async (...flags: string[]) => (await run('check', '--json', ...flags)).stdout;
    const isSpared = async () => {
      const report = await check();
      expect(report).not.toMatch(/data-diverged|history-replaced|different data/);
      expect(report).toContain(PARTIAL);
    };
    // No sample of the values shows one that has been written over.
    await lab.etcdctl(['put', '/zz/marked-key-A', 'newer']);
    await tamper(lab, ['marked-value-A', 'marked-value-B']);
    expect(await check('--full-hashes')).toContain('data-diverged');
    expect(await check()).toContain('data-diverged');
    expect((await run('check', '--can-lose', 'cp1')).code).toBe(2);
    expect(await check('--no-hashes')).toContain('held different data');
    await lab.stop('cp3');
    expect(await check()).toContain('held different data');
    await lab.start('cp3');
    await caughtUp(lab);
    expect(await check()).toContain('data-diverged');

    await tamper(lab, ['marked-value-B', 'marked-value-A']);
    expect(await check()).not.toMatch(/different data|compared/);
    await isSpared();

    await tamper(lab, ['marked-value-A', 'marked-value-B']);
    expect(await check('--full-hashes')).toContain('data-diverged');
    const recovered = await run('recover', '--keep', 'cp1', '--yes');
    expect(recovered.code, recovered.stdout).toBe(0);
    await isSpared();
  },
);
