// Disks that have gone back in time, as after a snapshot of the machines is put back.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Lab } from '../../src/lab/lab.ts';
import { Operator } from '../advice/follow.ts';
import { imageOf } from '../support/holders.ts';
import { quorate, withLab } from '../support/lab.ts';
import { ALL, argsFor, expectEveryKey, pidsOf } from '../support/recovery.ts';
import { eventually, startDaemon } from '../support/watch.ts';

const HEAL = ['--heal', '--grace', '2s'];
/** The database then stays behind the log until etcd stops in good order. */
const LAGGING = { settings: { 'backend-batch-interval': '1h' } };
const ENDED = /standing still|repair (is|was)/;

function imagesOf(lab: Lab, names: string[]) {
  const putBack = names.map((name) => imageOf(lab, name));
  return () => putBack.forEach((one) => one());
}

async function revisionOf(lab: Lab): Promise<number> {
  await lab.etcdctl(['get', 'anything'], { on: 'cp1' });
  return (await lab.status('cp1')).revision;
}

/** A revision is remembered by the look that shows it. */
const seenBy = async (daemon, lab: Lab) => {
  const revision = await revisionOf(lab);
  await eventually(async () =>
    (await daemon.cluster()).members.map((member) => member.revision),
  ).toEqual(lab.hosts.map(() => revision));
  await eventually(daemon.status).toBe('ok');
};

/** The daemon sees nothing of it half done. */
async function behindItsBack(daemon, work: () => Promise<void>) {
  daemon.signal('SIGSTOP');
  await work().finally(() => daemon.signal('SIGCONT'));
}

test('it starts no disk that was rolled back, by its memory or by the archive, and its advice loses nothing', async () => {
  const lab = await withLab({ size: 1 });
  const place = join(lab.folder, 'place');
  await lab.stop('cp1');
  const rollBack = imageOf(lab, 'cp1');
  await lab.start('cp1');
  const args = ['--config', lab.config, ...HEAL];
  const remembering = await startDaemon(args);
  const archiving = await startDaemon(['--config', lab.config, '--backup-to', place]);
  await archiving.printed(/backup-saved/);
  await lab.write(10);
  await seenBy(remembering, lab);
  await eventually(async () => {
    const { stdout } = await quorate(['backup', 'list', place, '--json']);
    return JSON.parse(stdout).spans[0].toRevision;
  }).toBe(await revisionOf(lab));
  await archiving.stop();
  await behindItsBack(remembering, () => lab.kill('cp1').then(rollBack));
  await eventually(remembering.healing).toMatch(/ends? before revision|repair (is|was)/);
  expect(remembering.healing()).toMatch(/standing still.*recover --backups PLACE/);
  await remembering.stop();

  const fresh = await startDaemon([...args, '--backup-to', place]);
  await eventually(fresh.healing).toMatch(ENDED);
  const advice = ['recover', '--backups', place, '--config', lab.config, '--cluster', 'main'];
  expect(fresh.healing()).toContain(`\`quorate ${advice.join(' ')}\``);
  expect(pidsOf(lab)).toEqual([undefined]);
  expect(await quorate([...advice, '--yes'])).toMatchObject({ code: 0 });
  await expectEveryKey(lab, ['cp1']);
  await eventually(fresh.healing).toMatch(/nothing to do/);
});

test('a power cut that leaves the database behind the log is healed', async () => {
  const lab = await withLab({ size: 1, ...LAGGING });
  const daemon = await startDaemon(['--config', lab.config, ...HEAL]);
  await eventually(daemon.status).toBe('ok');
  await lab.write(10);
  await seenBy(daemon, lab);
  const revision = await revisionOf(lab);
  await behindItsBack(daemon, async () => {
    await lab.kill('cp1');
    const { members } = (await quorate(argsFor(lab, ['check']))).json().clusters[0];
    expect(members[0].revision).toBeLessThan(revision);
  });
  await eventually(() => daemon.log('heal-ended')[0]?.outcome).toBe('done');
  await expectEveryKey(lab, ['cp1']);
});

test(
  'a majority that was rolled back is not started beside the one disk that was not',
  { tags: 'heavy' },
  async () => {
    const lab = await withLab();
    await lab.stop(...ALL);
    const rollBack = imagesOf(lab, ['cp1', 'cp2']);
    await lab.start(...ALL);
    const daemon = await startDaemon(['--config', lab.config, ...HEAL]);
    await lab.write(10);
    await seenBy(daemon, lab);
    await behindItsBack(daemon, () => lab.kill(...ALL).then(rollBack));
    await eventually(daemon.healing).toMatch(/ends? before revision|repair (is|was)/);
    expect(daemon.healing()).toMatch(/standing still.*cp1 and cp2.*Start cp3/);
    expect(pidsOf(lab)).toEqual([undefined, undefined, undefined]);
    await lab.start('cp3', 'cp1');
    await eventually(() => daemon.log('heal-ended').at(-1)?.outcome).toBe('done');
    await expectEveryKey(lab, ALL);
  },
);

test(
  'where only the start shows it, the repair stops there, and is not called verified',
  { tags: 'heavy' },
  async () => {
    const lab = await withLab(LAGGING);
    // Entries that the databases have yet to apply, which might each have taken a revision.
    for (let count = 0; count < 10; count++) await lab.etcdctl(['lease', 'grant', '3600']);
    await lab.kill(...ALL);
    const rollBack = imagesOf(lab, ALL);
    await lab.start(...ALL);
    // The repair could end between two looks.
    const daemon = await startDaemon(['--config', lab.config, ...HEAL, '--interval', '8s']);
    await lab.write(2);
    await seenBy(daemon, lab);
    await behindItsBack(daemon, () => lab.kill(...ALL).then(rollBack));
    await eventually(() => daemon.log('heal-ended')).toHaveLength(1);
    expect(daemon.log('heal-ended')[0]).toMatchObject({
      outcome: 'stopped',
      message: expect.stringContaining('not the cluster that was seen before'),
    });
    expect(daemon.log('heal-step').map(({ message }) => message)).not.toContainEqual(
      expect.stringMatching(/harden|hashes/),
    );
    await eventually(daemon.found).toContain('history-replaced');
  },
);

test('check says that stopped disks are behind what it has seen, and not after a mere power cut', async () => {
  const lab = await withLab({ size: 1, ...LAGGING });
  const operator = new Operator(lab);
  await lab.stop('cp1');
  const rollBack = imageOf(lab, 'cp1');
  await lab.start('cp1');
  await lab.write(10);
  await operator.check();
  await lab.kill('cp1');
  expect((await operator.check()).report).not.toContain('--backups');
  rollBack();
  expect((await operator.check()).report).toMatch(
    /before\s+revision\s+31[^]*recover --backups PLACE/,
  );
});
