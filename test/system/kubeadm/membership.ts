import { expect, test } from 'vitest';
import {
  check,
  eventually,
  expectWhole,
  from,
  installQuorate,
  memberIds,
  quorate,
  sudoQuorateOn,
} from '../../support/rig-operator.ts';
import { rig } from '../../support/rig.ts';
import { expectNoFault, leaveMark, withKubectlWorking } from './witness.ts';

const REPAIR = ['repair', '--yes', '--grace', '2s'];
const deleteNode = (node) => rig.kubectl(['delete', 'node', node], { on: 'cp1' });

export function changesOfMembership() {
  test('a reset that looks its member up by the wrong interface leaves an orphan, which repair removes', async () => {
    const { cp3: orphan } = await memberIds('cp1');
    await rig.exec('cp3', 'rm /etc/kubernetes/manifests/kube-apiserver.yaml; kubeadm reset -f');
    expect((await memberIds('cp1'))['cp3']).toBe(orphan);

    await eventually(async () => (await check(from('cp2'))).found).toContain('member-orphaned cp3');
    await quorate([...REPAIR, ...from('cp2')]);
    await expectWhole(['cp1', 'cp2']);
  });

  test("the bare node is pointed to kubeadm's join, which then works", async () => {
    const { stdout } = await quorate(['member', 'add', 'cp3', '--yes', ...from('cp2')], 2);
    expect(stdout).toMatch(/kubeadm\s+token\s+create\s+--print-join-command/);
    await deleteNode('cp3');
    await rig.join('cp3');
    await expectWhole();
  });

  test('a powered-off node shuts the gate, and keeps its member while its Node remains', async () => {
    const before = await memberIds('cp1');
    await rig.kill('cp3');
    await quorate(['check', '--can-lose', 'cp2', ...from('cp2')], 2);
    const ready = ['get', 'node', 'cp3', '--no-headers'];
    await eventually(() => rig.kubectl(ready, { on: 'cp1' })).toContain('NotReady');

    const { clusters } = (await quorate([...REPAIR, '--json', ...from('cp2')], 2)).json();
    expect(clusters[0].changed).toBe(false);
    expect(clusters[0].report.findings[0]).toMatchObject({ code: 'member-down', host: 'cp3' });
    expect(await memberIds('cp1')).toEqual(before);
  });

  test('once the Node is deleted, repair removes the member, and a fresh machine joins', async () => {
    await deleteNode('cp3');
    await quorate([...REPAIR, ...from('cp2')]);
    await expectWhole(['cp1', 'cp2']);
    await rig.join('cp3');
    await expectWhole();
  });

  test('a node is replaced by gate, leave, reset and join, while kubectl goes on working', async () => {
    const expectMark = await leaveMark();
    await installQuorate('cp2');
    await withKubectlWorking(async () => {
      await quorate(['check', '--can-lose', 'cp2', '--wait', '2m', ...from('cp1')]);
      const left = await sudoQuorateOn('cp2', ['member', 'leave', '--yes']);
      expect(left.code, left.stdout + left.stderr).toBe(0);
      await expectWhole(['cp1', 'cp3']);
      await rig.exec('cp2', 'kubeadm reset -f; ls /var/lib/etcd.quorate-aside-*/member/snap/db');
      await deleteNode('cp2');
      await rig.kill('cp2');
      await rig.join('cp2');
    });
    await expectWhole();
    await expectMark();
    await expectNoFault();
  });
}
