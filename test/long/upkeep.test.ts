import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { connectHost } from '../../src/host/connect.ts';
import { heldAt } from '../chaos/drive.ts';
import { quorate, sharedLab } from '../support/lab.ts';

// The tests tell one story, in order.
const lab = sharedLab();
const target = () => ['--config', lab().config, '--timeout', '10s'];
const run = (...args) => quorate([...args, ...target()]);
const status = async () => (await run('status', '--json')).json().clusters[0];
const at = (host, path) => lab().host(host).path(path);
/** All but what a running etcd writes to. */
const tree = () =>
  execFileSync('find', [
    join(lab().folder, 'hosts'),
    '-path',
    '*/data/member',
    '-prune',
    '-o',
    '-print',
  ])
    .toString()
    .split('\n')
    .sort();
function plant(path) {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.writeFileSync(path, 'x'.repeat(100_000));
  return path;
}
const old = (n) => `20200101T00000${n}Z-abcd`;

test('status shows the holder, then what a killed run left to do, and prune refuses', async () => {
  const rejoin = await heldAt(lab(), 'member rejoin cp3', /add cp3 as a learner/);
  expect((await status()).lock.holder).toContain(`pid ${rejoin.child.pid}`);
  rejoin.signal('SIGKILL');
  await rejoin.result;
  await expect.poll(async () => (await status()).lock, { timeout: 60_000 }).toBe(null);

  const before = tree();
  const [text, pruned] = await Promise.all([run('status'), run('prune', '--yes', '--json')]);
  expect(text.stdout).toMatch(/remove .* done\n[^]* do +\S[^]*quorate member rejoin cp3/);
  expect(text.stdout).toMatch(/old data +[\d.]+ .iB +cp3:/);
  expect(pruned.json()).toMatchObject({
    outcome: 'refused',
    changed: false,
    reason: expect.stringContaining('unfinished'),
  });
  expect([text.code, pruned.code]).toEqual([0, 2]);
  expect(tree()).toEqual(before);
});

test('once that is finished, status has its history and all that it kept', async () => {
  expect((await run('member', 'rejoin', 'cp3', '--yes')).code).toBe(0);
  const { unfinished, history, leftovers } = await status();
  expect(unfinished).toEqual([]);
  expect(history).toMatchObject([{ command: 'member rejoin cp3', state: 'done' }]);
  expect(
    leftovers
      .filter(({ prunable }) => prunable)
      .map(({ kind }) => kind)
      .sort(),
  ).toEqual(['data', 'snapshot']);
  for (const { path, sizeBytes } of leftovers)
    expect([fs.existsSync(path), sizeBytes > 0]).toEqual([true, true]);
});

test('prune deletes nothing on a dry run, unasked, or while another run holds the lock', async () => {
  const before = tree();
  const [dry, unasked] = await Promise.all([run('prune', '--dry-run', '--json'), run('prune')]);
  expect(dry.json()).toMatchObject({
    outcome: 'planned',
    changed: false,
    clusters: [{ planned: [{}, {}] }],
  });
  const host = await connectHost({ kind: 'local' });
  onTestFinished(() => host.close());
  await host.lock(at('cp2', 'state/lock'), 'a rival');
  const locked = await run('prune', '--yes');
  expect([dry.code, unasked.code, locked.code]).toEqual([0, 3, 2]);
  expect(locked.stdout).toContain('a rival');
  expect(tree()).toEqual(before);
});

test('prune --older-than deletes what was never journaled, and only what is its own', async () => {
  const outside = plant(at('cp1', `precious/${old(1)}.db`));
  const doomed = [
    dirname(plant(at('cp1', `data.quorate-aside-${old(1)}/x`))),
    dirname(plant(at('cp2', `data/quorate-aside-${old(2)}/x`))),
    plant(at('cp1', `state/snapshots/${old(3)}.db.part`)),
  ];
  fs.symlinkSync(dirname(outside), join(doomed[0], 'link'));
  fs.symlinkSync(dirname(outside), at('cp1', `data.quorate-aside-${old(4)}`));
  fs.rmSync(at('cp3', 'state/snapshots'), { recursive: true, force: true });
  fs.symlinkSync(dirname(outside), at('cp3', 'state/snapshots'));
  plant(at('cp1', `data.quorate-aside-${old(5)}.keep/x`));
  plant(at('cp1', `data-events.quorate-aside-${old(6)}/x`));
  plant(at('cp1', 'state/snapshots/mine.db'));
  // An operator has gone back to set-aside data, by a link.
  await lab().stop('cp2');
  const revived = at('cp2', `data.quorate-aside-${old(7)}`);
  fs.mkdirSync(revived);
  fs.renameSync(at('cp2', 'data/member'), join(revived, 'member'));
  fs.symlinkSync(join(revived, 'member'), at('cp2', 'data/member'));
  const [entry] = fs
    .readdirSync(at('cp1', 'state/history'))
    .map((name) => at('cp1', `state/history/${name}`));
  const operation = JSON.parse(fs.readFileSync(entry, 'utf8'));
  fs.writeFileSync(
    entry,
    JSON.stringify({ ...operation, kept: [{ kind: 'data', host: 'cp1', path: outside }] }),
  );
  // Another cluster shares cp2's state folder.
  const plan = { ...operation.plan, hosts: [{ name: 'cp2', dataDir: '/elsewhere' }] };
  fs.writeFileSync(
    at('cp2', `state/history/${old(8)}.json`),
    JSON.stringify({ ...operation, id: old(8), plan }),
  );
  plant(at('cp2', `state/snapshots/${old(8)}.db`));

  const before = tree();
  const pruned = await run('prune', '--yes', '--older-than', '30d', '--json');
  expect(pruned.json()).toMatchObject({ outcome: 'done', changed: true });
  expect(tree()).toEqual(
    before.filter((path) => !doomed.some((one) => `${path}/`.startsWith(`${one}/`))),
  );
});

test('prune refuses without a quorum, and status names a host that it could not ask', async () => {
  await lab().powerOff('cp1');
  const quick = ['--config', lab().config];
  const [pruned, seen] = await Promise.all([
    quorate(['prune', '--yes', ...quick]),
    quorate(['status', '--json', ...quick]),
  ]);
  expect([pruned.code, pruned.stdout]).toEqual([2, expect.stringContaining('no quorum')]);
  expect(seen.json().clusters[0].unasked).toMatchObject([{ host: 'cp1' }]);
});

test('prune then deletes the rest, and leaves the history and every key', async () => {
  lab().setReachable('cp1', true);
  await lab().start('cp1', 'cp2');
  const parked = plant(`${lab().host('cp1').folder}.parked-by-quorate/etcd.yaml`);
  const env = { XDG_STATE_HOME: join(lab().folder, 'operator') };
  const own = join(env.XDG_STATE_HOME, 'quorate/snapshots');
  await run('backup', 'save', '--to', own);
  const pruned = await quorate(['prune', '--yes', '--json', ...target()], { env });
  const { deleted, kept } = pruned.json().clusters[0];
  expect(deleted.map(({ kind }) => kind).sort()).toEqual(['data', 'snapshot', 'snapshot']);
  expect(kept).toContainEqual(expect.objectContaining({ kind: 'parked', path: parked }));
  expect(fs.readdirSync(own)).toEqual([]);
  expect(
    deleted.filter(({ path }) => fs.existsSync(path) || fs.existsSync(`${path}.part`)),
  ).toEqual([]);
  expect(fs.readdirSync(at('cp1', 'state/history'))).toHaveLength(1);
  expect(await lab().missingKeys()).toEqual({ cp1: [], cp2: [], cp3: [] });
});
