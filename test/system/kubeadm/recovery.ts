import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import {
  check,
  eventually,
  expectWhole,
  from,
  loseDisk,
  memberIds,
  NODES,
  quorate,
  serves,
} from '../../support/rig-operator.ts';
import { rig } from '../../support/rig.ts';
import { expectNoFault, leaveMark, MANIFEST } from './witness.ts';

/**
 * Leaves the two flags as `kubeadm upgrade node` does, takes the disk away, and reboots, so that
 * the API server starts afresh on whatever etcd then holds.
 */
export async function upgradeAndLoseDisk(node) {
  await unharden(node);
  await loseDisk(node);
  await reboot(node);
}

export async function reboot(node) {
  await rig.kill(node);
  await rig.start(node);
}

/** It takes effect at the next boot. */
export async function unharden(node) {
  await rig.exec(
    node,
    `systemctl stop kubelet
    sed -i -e '/--initial-cluster-state=/d' \\
      -e 's|--initial-cluster=.*|--initial-cluster=${node}=https://${rig.address(node)}:2380|' ${MANIFEST}`,
  );
}

export async function expectEmptyClusterOn(node) {
  await eventually(async () => Object.keys(await memberIds(node))).toEqual([node]);
  const keys = (prefix) => rig.etcdctl(node, ['get', '--prefix', '--keys-only', prefix]);
  await eventually(() => keys('/registry/namespaces/')).toContain('kube-system');
  expect(await keys('/registry/configmaps/default/mark')).toBe('');
}

export function splitBrain() {
  let expectMark;

  test('a wiped node serves an empty cluster, and the true one is found from it', async () => {
    await expectNoFault();
    expectMark = await leaveMark();
    await upgradeAndLoseDisk('cp2');
    await expectEmptyClusterOn('cp2');

    const report = await check(from('cp2'));
    expect(report.found[0]).toMatch(/^split-brain/);
    expect(report.members.map(({ name, healthy }) => [name, healthy])).toEqual([
      ['cp1', true],
      ['cp2', false],
      ['cp3', true],
    ]);
    const refused = await quorate(['repair', '--yes', '--json', ...from('cp2')], 2);
    expect(refused.json().changed).toBe(false);
  });

  test('with two such nodes, recover makes all three API servers serve the old objects', async () => {
    await upgradeAndLoseDisk('cp3');
    await expectEmptyClusterOn('cp3');
    await quorate(['recover', '--yes', ...from('cp2')]);
    await expectMark();
    await expectWhole();
    await expectNoFault();
  });
}

export function totalLoss() {
  test('hardened nodes that lose two disks, then all, found no cluster, and restore brings them back', async () => {
    const folder = mkdtempSync(join(tmpdir(), 'quorate-backups-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const expectMark = await leaveMark();
    await quorate(['backup', 'save', '--to', folder, ...from('cp2')]);
    const snapshot = readdirSync(folder, { recursive: true }).find((name) => name.endsWith('.db'));

    const lost = [];
    for (const nodes of [['cp2', 'cp3'], ['cp1']]) {
      await Promise.all(nodes.map((node) => loseDisk(node)));
      lost.push(...nodes);
      await eventually(async () => (await check(from('cp2'))).found).toEqual(
        expect.arrayContaining(lost.map((node) => `member-data-lost ${node}`)),
      );
      expect(await Promise.all(NODES.map(serves))).toEqual([false, false, false]);
    }

    await quorate(['restore', join(folder, snapshot), '--yes', ...from('cp2')]);
    await expectMark();
    await expectWhole();
    await expectNoFault();
  });
}
