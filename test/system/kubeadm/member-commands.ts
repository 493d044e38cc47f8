import { expect, test } from 'vitest';
import {
  check,
  eventually,
  expectWhole,
  from,
  installQuorate,
  loseDisk,
  memberIds,
  quorate,
  sudoQuorateOn,
} from '../../support/rig-operator.ts';
import { rig } from '../../support/rig.ts';
import { reboot } from './recovery.ts';
import { leaveMark, MANIFEST } from './witness.ts';

const YES = ['--yes', '--no-snapshot'];
const EVERY_HOST = ['cp1', 'cp2', 'cp3'].flatMap(from);
const member = (...words: string[]) => quorate(['member', ...words, ...YES, ...EVERY_HOST]);
const etcdRunsOn = async (node: string) => (await rig.exec(node, 'pgrep -x etcd || :')) !== '';

export function memberCommands() {
  // Its kubelet has seen no API server since the boot, and so ends no pod by itself.
  test('rejoin brings back a node that lost its disk and rebooted', async () => {
    const expectMark = await leaveMark();
    const before = await memberIds('cp1');
    await rig.exec(
      'cp3',
      `systemctl stop kubelet; sed -i 's|--initial-cluster=.*|--initial-cluster=cp3=https://${rig.address('cp3')}:2380|' ${MANIFEST}`,
    );
    await loseDisk('cp3');
    await reboot('cp3');
    await eventually(async () => (await check(from('cp1'))).about('member-data-lost')).toContain(
      'cannot fetch cluster info',
    );
    await member('rejoin', 'cp3');
    await expectWhole();
    await expectMark();
    expect((await memberIds('cp1')).cp3).not.toBe(before.cp3);
  });

  test('set-url corrects a peer URL', async () => {
    const { cp3 } = await memberIds('cp1');
    await rig.etcdctl('cp1', [
      'member',
      'update',
      cp3,
      `--peer-urls=https://${rig.address('cp3')}:2390`,
    ]);
    await eventually(async () => (await check(from('cp1'))).found).toContain(
      'peer-url-mismatch cp3',
    );
    await member('set-url', 'cp3');
    expect(await rig.etcdctl('cp1', ['member', 'list'])).toContain(`${rig.address('cp3')}:2380`);
    await expectWhole();
  });

  test('leave, replace, add and remove each end with the members that were asked for', async () => {
    const expectMark = await leaveMark();
    await installQuorate('cp2');
    const left = await sudoQuorateOn('cp2', ['member', 'leave', ...YES]);
    expect(left.code, left.stdout + left.stderr).toBe(0);
    await expectWhole(['cp1', 'cp3']);
    expect(await etcdRunsOn('cp2')).toBe(false);

    await member('replace', 'cp3', 'cp2');
    await expectWhole(['cp1', 'cp2']);
    expect(await etcdRunsOn('cp3')).toBe(false);

    await member('add', 'cp3');
    await expectWhole();
    await expectMark();

    await member('remove', 'cp3');
    await expectWhole(['cp1', 'cp2']);
    expect(await etcdRunsOn('cp3')).toBe(false);
  });
}
