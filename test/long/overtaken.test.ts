// A change is killed, and something else happens before it is run again.
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Operator } from '../advice/follow.ts';
import { whyNotWhole } from '../advice/judge.ts';
import { mends } from '../advice/mends.ts';
import { killedAt } from '../chaos/drive.ts';
import { electStale, missedByOne, ruinDatabase } from '../support/holders.ts';
import { withLab } from '../support/lab.ts';

const [BEFORE_SWAP, AFTER_SWAP] = [/^\[\d+\/\d+\] set aside/, /^\[\d+\/\d+\] start etcd/];

async function rebuildKilledAt(step: RegExp) {
  const lab = await missedByOne();
  await lab.wipe('cp2', 'cp3');
  await killedAt(lab, 'recover', step);
  return lab;
}

test('a salvage does not replace a member that has since taken writes', async () => {
  const lab = await withLab({ size: 1, tls: false });
  const [database, good] = [
    join(lab.host('cp1').dataDir, 'member/snap/db'),
    join(lab.folder, 'db'),
  ];
  await lab.stop('cp1');
  copyFileSync(database, good);
  ruinDatabase(lab, 'cp1');
  await killedAt(lab, 'recover', BEFORE_SWAP);
  copyFileSync(good, database);
  await lab.start('cp1');
  await lab.write(5);
  await mends(lab, 'repair-interrupted');
});

test('with the kept disk lost before the swap, it goes on from its snapshot', async () => {
  const lab = await rebuildKilledAt(BEFORE_SWAP);
  await lab.wipe('cp1');
  expect((await mends(lab, 'repair-interrupted')).commands).toEqual(['quorate recover']);
});

test('with a disk lost after the swap, the advice is to give it up', async () => {
  const lab = await rebuildKilledAt(AFTER_SWAP);
  await lab.wipe('cp1');
  expect((await mends(lab, 'repair-interrupted')).commands).toEqual(['quorate recover --abandon']);
});

test('with a host gone, the advice says how to go on without it', async () => {
  const lab = await rebuildKilledAt(BEFORE_SWAP);
  lab.setReachable('cp3', false);
  const operator = new Operator(lab);
  const [, command] = /`(quorate recover --gone cp3 --abandon .*)`/.exec(
    (await operator.check()).report,
  )!;
  await operator.type(`${command} --yes`);
  await lab.destroy('cp3');
  expect(await whyNotWhole(lab), operator.transcript).toBeUndefined();
});

test('a choice of the damaged side holds, though the other has more writes', async () => {
  const lab = await missedByOne({}, (before) => before.write(1, { on: 'cp1' }));
  ruinDatabase(lab, 'cp1');
  await electStale(lab);
  for (const key of ['/a', '/b', '/c']) await lab.etcdctl(['put', key, 'x'], { on: 'cp3' });
  await killedAt(lab, 'recover --keep cp1', BEFORE_SWAP);
  await mends(lab, 'repair-interrupted');
});

test('a replacement that another lost disk has stranded is given up for the repair', async () => {
  const lab = await withLab({ tls: false });
  await lab.addHost();
  await killedAt(lab, 'member replace cp3 cp4', /^\[\d+\/\d+\] remove/);
  await lab.wipe('cp2');
  const { commands, left, transcript } = await new Operator(lab).follow();
  expect([commands, left], transcript).toEqual([['quorate repair --abandon'], ['even-size']]);
  expect(await whyNotWhole(lab), transcript).toBeUndefined();
});
