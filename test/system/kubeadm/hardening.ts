import { expect, test } from 'vitest';
import {
  check,
  eventually,
  expectWhole,
  from,
  loseDisk,
  makeLeader,
  memberIds,
  NODES,
  onEach,
  quorate,
  serves,
} from '../../support/rig-operator.ts';
import { hardenByPlaybook, hasAnsible } from '../../support/rig-ansible.ts';
import { rig } from '../../support/rig.ts';
import {
  bootstrapFlags,
  expectCurrentPod,
  expectNoFault,
  leaveMark,
  MANIFEST,
  podReadiness,
  withKubectlWorking,
} from './witness.ts';

/** With kubespray's type kubeadm, the inventory needs no group etcd. */
const runPlaybook = () =>
  hardenByPlaybook(`[kube_control_plane]\n${NODES.join('\n')}\n[all:vars]\nansible_user=ops\n`, {
    forQuorate: ['--no-strict'],
  });

export function hardening() {
  test('harden --no-strict gives every node the full list, while kubectl goes on working', async () => {
    await withKubectlWorking(async () => {
      if (hasAnsible()) expect(await runPlaybook()).toBe(1);
      else await quorate(['harden', '--no-strict', '--yes', ...from('cp2')]);
    });
    for (const node of NODES)
      expect(await bootstrapFlags(node), node).toEqual({ names: NODES, state: 'existing' });
    await expectWhole();
    await eventually(async () => (await check(from('cp2'))).found).toEqual([]);
  });

  test('the playbook changes nothing the second time', async ({ skip }) => {
    skip(!hasAnsible(), 'Ansible is not installed');
    const state = () => onEach(NODES, `pgrep -x etcd; stat -c %y ${MANIFEST}`);
    const before = await state();
    expect(await runPlaybook()).toBe(0);
    expect(await state()).toEqual(before);
  });

  test('a wiped follower crash-loops while its pod reads 1/1, and repair brings it back', async () => {
    const expectMark = await leaveMark();
    await makeLeader('cp1');
    const before = await memberIds('cp1');
    await expectCurrentPod('cp3');
    await loseDisk('cp3');

    await eventually(async () => (await check(from('cp3'))).about('member-data-lost')).toMatch(
      /tocommit|already been bootstrapped/,
    );
    // The pod reads 1/1 both before and after the controller gives up on its silent Node.
    const expectFalseHealth = async () => {
      expect(await podReadiness('etcd-cp3', 'cp1')).toBe('1/1');
      const report = await check(from('cp3'));
      expect(report.found.slice(0, 2)).toEqual(['member-data-lost cp3', 'false-healthy cp3']);
      expect(report.exitCode).toBe(2);
    };
    await expectFalseHealth();
    await eventually(async () => (await check(from('cp3'))).found).toContain('pod-not-ready cp3');
    await expectFalseHealth();

    await quorate(['repair', '--yes', ...from('cp3')]);
    await expectMark();
    await expectWhole();
    expect((await memberIds('cp1'))['cp3']).not.toBe(before['cp3']);
  });

  test('the state outlives kubeadm upgrade node', { tags: 'heavy' }, async () => {
    await rig.exec(
      'cp3',
      `cd /etc/kubernetes/manifests
      cp /root/parked/* .
      kubeadm upgrade node --certificate-renewal=false
      rm kube-scheduler.yaml kube-controller-manager.yaml`,
    );
    expect(await bootstrapFlags('cp3')).toEqual({ names: ['cp3'], state: 'existing' });
    await expectWhole();
    await eventually(async () => (await check(from('cp2'))).found).toEqual([]);
  });
}

export function strictHardening() {
  test('by default, a wiped leader stays out until repair, and is strict again after', async () => {
    const expectMark = await leaveMark();
    await quorate(['harden', '--yes', ...from('cp2')]);
    for (const node of NODES)
      expect(await bootstrapFlags(node), node).toEqual({ names: [node], state: 'existing' });
    await makeLeader('cp2');
    await loseDisk('cp2');

    await eventually(async () => (await check(from('cp1'))).about('member-data-lost')).toContain(
      'cannot fetch cluster info',
    );
    expect(await Promise.all(NODES.map(serves))).toEqual([true, false, true]);
    await quorate(['repair', '--yes', ...from('cp1')]);
    await expectWhole();
    await expectMark();
    expect(await bootstrapFlags('cp2')).toEqual({ names: ['cp2'], state: 'existing' });
  });
}

export function strayManifest() {
  test('a stray etcd.yaml.bak is reported, and repair moves it out', async () => {
    await rig.exec('cp3', `cp ${MANIFEST} ${MANIFEST}.bak`);
    expect((await check(from('cp2'))).found).toContain('stray-manifest cp3');
    await quorate(['repair', '--yes', ...from('cp2')]);
    expect(await rig.exec('cp3', 'ls /etc/kubernetes/manifests')).not.toContain('.bak');
    await rig.exec('cp3', 'ls /var/lib/quorate/kept/*/cp3/etcd.yaml.bak');
    await expectWhole();
    await expectNoFault();
  });
}
