import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import type { Lab } from '../../src/lab/lab.ts';
import { stopFollower } from '../../src/lab/scenarios/steps.ts';
import { quorate, withLab, withScenario } from '../support/lab.ts';
import { ALL, change, pidsOf } from '../support/recovery.ts';
import { SERIES } from '../support/versions.ts';
import { eventually, startDaemon } from '../support/watch.ts';

const MIB = 2 ** 20;
const HEAVY = { tags: 'heavy' };
const QUOTA = { 'quota-backend-bytes': String(4 * MIB) };

const put = (lab: Lab, key: string, size = 1) =>
  lab.etcdctl(['put', key], { on: 'cp1', input: 'x'.repeat(size) });
const contents = (lab: Lab, on = 'cp1') => lab.etcdctl(['get', '', '--prefix'], { on });
const sizeOn = async (lab: Lab, on: string): Promise<number> =>
  JSON.parse(await lab.etcdctl(['endpoint', 'status', '-w', 'json'], { on }))[0].Status.dbSize;
const oneLine = (text: string) => text.replaceAll(/\s+/g, ' ');

async function fill(lab: Lab) {
  const filling = async () => {
    for (let n = 0; n < 100; n++) await put(lab, '/app/one', 300_000);
  };
  await expect(filling()).rejects.toThrow(/space exceeded/);
  await eventually(() => lab.etcdctl(['alarm', 'list'])).toMatch(/NOSPACE/);
}

async function expectWrites(lab: Lab) {
  expect(await lab.etcdctl(['alarm', 'list'])).toBe('');
  await put(lab, '/proof');
}

function endpointsOf(lab: Lab) {
  const { ca, cert, key } = lab.tls;
  const url = lab.host('cp1').clientUrl;
  return ['--endpoints', url, '--cacert', ca, '--cert', cert, '--key', key, '--timeout', '10s'];
}

test.for(SERIES)('with endpoints alone, repair ends NOSPACE on $version', async ({ folder }) => {
  const lab = await withLab({ size: 1, etcd: folder, settings: QUOTA });
  await fill(lab);
  const before = await contents(lab);
  const { revision } = await lab.status('cp1');
  const check = await quorate(['check', ...endpointsOf(lab)]);
  expect(check.stdout).toMatch(
    /^CRITICAL  Writes are refused: the database is over its quota\n[^]*\n +quorate repair /,
  );

  const { code, stdout, stderr } = await quorate(['repair', '--yes', ...endpointsOf(lab)]);
  expect(code, stdout + stderr).toBe(0);
  expect(stdout).toContain(`discard the history before revision ${revision}`);
  expect(await contents(lab)).toBe(before);
  expect(await sizeOn(lab, 'cp1')).toBeLessThan(MIB);
  await expectWrites(lab);
});

test('where live data fills the quota, it shows what does, and the quota that ends it', async () => {
  const lab = await withLab({ size: 1 });
  // Written under the quota, free pages would fill half of it.
  for (let n = 0; n < 4; n++)
    await put(lab, n === 3 ? '/app/blobs/one' : `/registry/secrets/default/s${n}`, 1_100_000);
  await lab.stop('cp1');
  lab.setConfig('cp1', QUOTA);
  await lab.start('cp1');
  await fill(lab);
  const before = await contents(lab);
  const { reason } = await change(lab, 4, 'repair', '--yes');
  expect(reason).toMatch(/taken by secrets \(.* keys\), \/app\/blobs\/ \(/);
  expect(reason).toContain(`cp1:${lab.host('cp1').config}`);
  expect(await lab.etcdctl(['alarm', 'list'])).toMatch(/NOSPACE/);
  for (const target of [['--config', lab.config], endpointsOf(lab)])
    expect(oneLine((await quorate(['check', ...target])).stdout)).toContain(
      'live data fills the quota',
    );

  await lab.stop('cp1');
  lab.setConfig('cp1', { 'quota-backend-bytes': /quota-backend-bytes to (\d+)/.exec(reason)![1] });
  await lab.start('cp1');
  const { kinds } = await change(lab, 0, 'repair', '--yes');
  expect(kinds).toEqual(['snapshot', 'disarm-nospace', 'prove-write', 'verify']);
  expect(await contents(lab)).toBe(before);
  await expectWrites(lab);
});

test('defrag shrinks every member, and keeps the history unless told otherwise', async () => {
  const lab = await withLab();
  for (let n = 0; n < 8; n++) await put(lab, '/app/one', 500_000);
  const [before, pids, leader] = [await contents(lab), pidsOf(lab), await lab.leader()];
  const past = [
    'get',
    '/app/one',
    '--keys-only',
    '--rev',
    `${(await lab.status('cp1')).revision - 1}`,
  ];

  const { steps } = await change(lab, 0, 'defrag', '--yes');
  expect(steps.findLast(({ step }) => step.kind === 'defrag').step.name).toBe(leader);
  expect(await lab.etcdctl(past)).toContain('/app/one');

  const { kept } = await change(lab, 0, 'defrag', '--compact', '--yes');
  expect(existsSync(kept[0].path)).toBe(true);
  await expect(lab.etcdctl(past)).rejects.toThrow(/compacted/);
  for (const name of ALL) {
    expect(await sizeOn(lab, name)).toBeLessThan(MIB);
    expect(await contents(lab, name)).toBe(before);
  }
  expect(pidsOf(lab)).toEqual(pids);
});

test.for(['member add cp2', 'repair'])(
  'a newcomer that replays what filled the quota leaves no alarm after %s',
  async (command) => {
    const lab = await withScenario('nospace', { size: 1 });
    await change(lab, 0, 'repair', '--yes');
    await lab.addHost();
    if (command === 'repair') {
      await lab.join('cp2', { until: 'started' });
      await eventually(() => sizeOn(lab, 'cp2')).toBeGreaterThan(2 * MIB);
    }
    await change(lab, 0, ...command.split(' '), '--yes');
    expect(await sizeOn(lab, 'cp2')).toBeLessThan(2 * MIB);
    await expectWrites(lab);
    expect(await contents(lab, 'cp2')).toBe(await contents(lab));
  },
);

test('a member that missed the repair leaves no alarm once it is started', HEAVY, async () => {
  const lab = await withScenario('nospace');
  await lab.moveLeader('cp1');
  await lab.powerOff('cp3');
  await change(lab, 2, 'repair', '--yes');
  await expectWrites(lab);

  lab.setReachable('cp3', true);
  await change(lab, 0, 'repair', '--yes');
  expect(await sizeOn(lab, 'cp3')).toBeLessThan(2 * MIB);
  await expectWrites(lab);
});

test('a host does not join with a quota that the data would fill', async () => {
  const lab = await withLab({ size: 1 });
  await lab.write(4, { valueBytes: 1_100_000 });
  await eventually(() => sizeOn(lab, 'cp1')).toBeGreaterThan(4 * MIB);
  (await lab.addHost()).setConfig(QUOTA);
  const { reason } = await change(lab, 2, 'member', 'add', 'cp2', '--yes');
  expect(reason).toContain('the quota of cp2 is 4.0 MiB');
  expect(await lab.members()).toHaveLength(1);
  await expectWrites(lab);
});

test('repair starts no member whose own quota would stop every write', async () => {
  const lab = await withLab({ tls: false });
  await lab.write(4, { valueBytes: 1_100_000 });
  await eventually(() => sizeOn(lab, 'cp1')).toBeGreaterThan(4 * MIB);
  await stopFollower(lab);
  lab.setConfig('cp3', QUOTA);
  expect((await quorate(['check', '--config', lab.config])).stdout).toContain(
    'Do not start it yet',
  );
  const { reason } = await change(lab, 2, 'repair', '--yes');
  expect(reason).toContain('the quota of cp3 is 4.0 MiB');
  expect(lab.host('cp3').pid()).toBeUndefined();
  await expectWrites(lab);
});

test.for([
  ['as it was', true],
  ['raised', false],
] as const)(
  'one repair starts a cluster that stopped under NOSPACE, with its quota %s',
  async ([, compacts]) => {
    const lab = await withScenario('nospace', { size: 1 });
    const before = await contents(lab);
    await lab.stop('cp1');
    if (!compacts) lab.setConfig('cp1', { 'quota-backend-bytes': String(8 * MIB) });
    const { kinds } = await change(lab, 0, 'repair', '--yes');
    expect(kinds.includes('compact')).toBe(compacts);
    expect(await contents(lab)).toBe(before);
    await expectWrites(lab);
  },
);

test('repair ends NOSPACE while a machine is off', HEAVY, async () => {
  const lab = await withScenario('nospace');
  await lab.powerOff('cp3');
  const { outcome } = await change(lab, 2, 'repair', '--yes');
  expect(outcome).toBe('done');
  await expectWrites(lab);
});

test('one endpoint is enough to end NOSPACE on three members', HEAVY, async () => {
  const lab = await withScenario('nospace');
  const { code, stdout, stderr } = await quorate(['repair', '--yes', ...endpointsOf(lab)]);
  expect(code, stdout + stderr).toBe(0);
  for (const name of ALL) expect(await sizeOn(lab, name)).toBeLessThan(1.5 * MIB);
  await expectWrites(lab);
});

test('the daemon ends NOSPACE', HEAVY, async () => {
  const lab = await withScenario('nospace', { size: 1 });
  const daemon = await startDaemon(['--config', lab.config, '--heal', '--grace', '1s']);
  await eventually(() => daemon.log('heal-ended')).toMatchObject([{ outcome: 'done' }]);
  await expectWrites(lab);
  expect(await lab.missingKeys()).toEqual({ cp1: [] });
});

test('the daemon warns of growth, long before the quota is near', HEAVY, async () => {
  const lab = await withLab({ size: 1, settings: { 'quota-backend-bytes': String(200 * MIB) } });
  const daemon = await startDaemon(['--config', lab.config, '--interval', '100ms']);
  const growing = async () => (await put(lab, '/app/one', 20_000), daemon.found());
  await expect.poll(growing, { timeout: 180_000, interval: 1000 }).toContain('quota-near');
  expect(await sizeOn(lab, 'cp1')).toBeLessThan(20 * MIB);
});
