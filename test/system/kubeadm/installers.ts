// kubeadm is real here. What stands for the installers above it is the marks that they leave.
import { expect, onTestFinished, test } from 'vitest';
import {
  check,
  eventually,
  expectWhole,
  from,
  loginFromScratch,
  memberIds,
  operatorFile,
  quorate,
} from '../../support/rig-operator.ts';
import { rig } from '../../support/rig.ts';

export function otherInstallers() {
  test("Cluster API is known by a Node's annotations, or by the host alone", async () => {
    const before = await memberIds('cp1');
    const refusal = async () =>
      (await quorate(['member', 'remove', 'cp3', '--yes', ...from('cp2')], 2)).stdout;
    const annotate = (change) =>
      rig.kubectl(['annotate', 'node', 'cp3', `cluster.x-k8s.io/machine${change}`]);
    await annotate('=m3');
    expect(await refusal()).toMatch(/Cluster API manages[^]*delete\s+machine/);
    await annotate('-');
    await rig.exec('cp1', 'mkdir /run/cluster-api');
    expect(await refusal()).toMatch(/Cluster API manages/);
    await rig.exec('cp1', 'rmdir /run/cluster-api');
    expect(await memberIds('cp1')).toEqual(before);
  });

  test("kubespray's kubeadm type has its members on the control plane, and is warned of", async () => {
    await rig.exec('cp1', 'cd /etc/kubernetes; mv pki ssl; ln -s ssl pki');
    onTestFinished(async () => {
      await rig.exec('cp1', 'cd /etc/kubernetes; rm pki; mv ssl pki');
    });
    const hosts =
      '[kube_control_plane]\ncp[1:3]\n[etcd]\ncp1\n[all:vars]\nansible_user=ops\netcd_deployment_type=kubeadm';
    const target = ['--inventory', operatorFile('hosts.ini', hosts)];
    const { stdout } = await quorate(['member', 'rejoin', 'cp3', '--dry-run', ...target]);
    expect(stdout).toMatch(/hosts +cp1, cp2 and cp3[^]*Run no kubespray playbook/);
  });

  test("a machine that KubeOne's inventory drops is an orphan, though its Node remains", async () => {
    const { flags, key } = loginFromScratch();
    const controlPlane = (nodes) => ({
      private_address: nodes.map(rig.address),
      hostnames: nodes,
      ssh_user: 'ops',
      ssh_private_key_file: key,
      bastion: 'cp1',
    });
    const terraform = (nodes) => {
      const output = { kubeone_hosts: { value: { control_plane: controlPlane(nodes) } } };
      return [...flags, '--inventory', operatorFile('tf.json', JSON.stringify(output))];
    };
    await rig.kill('cp3');
    const node = () => rig.kubectl(['get', 'node', 'cp3', '--no-headers'], { on: 'cp1' });
    const [listed] = await Promise.all([
      check(terraform(['cp1', 'cp2', 'cp3'])),
      eventually(node).toContain('NotReady'),
    ]);
    expect(listed.found[0]).toBe('member-down cp3');

    const dropped = terraform(['cp1', 'cp2']);
    expect((await check(dropped)).about('member-orphaned')).toMatch(
      /tf\.json lists every live member's host/,
    );
    const { stdout } = await quorate(['repair', '--yes', '--grace', '2s', ...dropped]);
    expect(stdout).toMatch(/Do not run `kubeone apply`/);
    await expectWhole(['cp1', 'cp2']);
  });
}
