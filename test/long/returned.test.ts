// A recovery went on without two hosts, and they come back.
import { expect, test } from 'vitest';
import type { Lab } from '../../src/lab/lab.ts';
import { caughtUp, ledBy } from '../../src/lab/scenarios/steps.ts';
import { Operator } from '../advice/follow.ts';
import { whyNotWhole } from '../advice/judge.ts';
import { mends } from '../advice/mends.ts';
import { killedAt } from '../chaos/drive.ts';
import { missedByOne, ruinDatabase, versionAgreed } from '../support/holders.ts';
import { withLab } from '../support/lab.ts';

async function recoverAlone(lab: Lab, kept = 'cp3'): Promise<Operator> {
  const gone = lab.hosts.map(({ name }) => name).filter((name) => name !== kept);
  for (const name of gone) lab.setReachable(name, false);
  const operator = new Operator(lab);
  const { code } = await operator.run(`recover --gone ${gone.join(' --gone ')} --yes`);
  expect(code, operator.transcript).toBe(0);
  for (const name of gone) lab.setReachable(name, true);
  return operator;
}

test.for([[[]], [['cp1']]])(
  'their last writes come back, if no client has written since (running: %j)',
  async ([running]) => {
    const lab = await missedByOne();
    await recoverAlone(lab);
    await lab.launch(...running);
    const { commands } = await mends(lab, 'writes-left-out');
    expect(commands).toEqual([expect.stringMatching(/^quorate recover --keep cp[12]$/)]);
  },
);

test('so they do from one of them, while the other is still gone', async () => {
  const lab = await missedByOne();
  const operator = await recoverAlone(lab);
  lab.setReachable('cp2', false);
  const { report, command } = await operator.check();
  expect(report).toMatch(/^critical +cp1 holds writes that the recovery left out/m);
  expect(command).toBeUndefined();
  const [, advised] = /`(quorate recover .*)`/.exec(report)!;
  await operator.type(`${advised} --yes`);
  expect(await whyNotWhole(lab, ['cp1', 'cp3']), operator.transcript).toBeUndefined();
});

test('once a client has written, they are pointed out, and the choice is left', async () => {
  const lab = await missedByOne();
  const operator = await recoverAlone(lab);
  await lab.etcdctl(['put', '/later', 'x'], { on: 'cp3' });
  const { report, command } = await operator.check();
  expect(report).toMatch(/^info +cp. holds writes that the recovery left out/m);
  expect(command).toMatch(/^quorate member add /);
  const { stdout } = await operator.type(`${command} --dry-run`);
  expect(stdout).toMatch(/Note: cp. holds writes that the recovery left out/);
  await operator.run('recover --keep cp1 --yes');
  expect(operator.transcript).toMatch(/lacks:\s+\/later[^]* 1\. save a snapshot/);
  expect(await whyNotWhole(lab), operator.transcript).toBeUndefined();
});

test('they are pointed out after a salvage too', async () => {
  const lab = await missedByOne();
  ruinDatabase(lab, 'cp3');
  const operator = await recoverAlone(lab);
  expect((await operator.check()).report).toContain('[writes-left-out]');
  await operator.run('recover --keep cp2 --yes');
  expect(await whyNotWhole(lab), operator.transcript).toBeUndefined();
});

test('hosts that hold no more than was kept are only added', async () => {
  const lab = await missedByOne();
  await recoverAlone(lab, 'cp1');
  expect((await mends(lab, 'member-missing')).transcript).not.toContain('left out');
});

test('a tail that a later leader had overruled is no write', async () => {
  const lab = await withLab({ tls: false });
  await ledBy(lab, 'cp1');
  await versionAgreed(lab);
  await lab.kill('cp2', 'cp3');
  const refused = (key: string) => lab.etcdctl(['put', key, 'x'], { on: 'cp1', timeoutMs: 1000 });
  await Promise.allSettled(['/a', '/b', '/c', '/d', '/e', '/f'].map(refused));
  await lab.kill('cp1');
  await lab.start('cp2', 'cp3');
  await caughtUp(lab, ['cp2', 'cp3']);
  await lab.kill('cp2', 'cp3');
  await recoverAlone(lab);
  expect((await mends(lab, 'member-missing')).transcript).not.toContain('left out');
});

test('a returned host whose database is damaged counts by its log', async () => {
  const lab = await missedByOne();
  await recoverAlone(lab);
  await lab.wipe('cp2');
  ruinDatabase(lab, 'cp1');
  await mends(lab, 'writes-left-out');
});

test('the old cluster is not started in place of a new one that is damaged', async () => {
  const lab = await missedByOne();
  await recoverAlone(lab, 'cp1');
  await lab.write(5, { on: 'cp1' });
  await lab.kill('cp1');
  ruinDatabase(lab, 'cp1');
  expect((await mends(lab, 'no-quorum')).commands[0]).toBe('quorate recover');
});

test('a going back that was killed is planned anew, and names what was written since', async () => {
  const lab = await missedByOne();
  const operator = await recoverAlone(lab);
  await killedAt(lab, 'recover --keep cp1', /^\[1\//);
  await lab.etcdctl(['put', '/later', 'x'], { on: 'cp3' });
  expect((await operator.run('recover --keep cp1 --dry-run')).stdout).toMatch(/lacks:\s+\/later/);
});
