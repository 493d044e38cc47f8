import { describe, expect, test } from 'vitest';
import { asOneStory, eventually, from, quorate, serves } from '../support/rig-operator.ts';
import { rig, useRig } from '../support/rig.ts';
import { editManifest, pidsOn, putMany, rewriteManifest } from './kubeadm/space.ts';
import { leaveMark } from './kubeadm/witness.ts';

const NODE = ['cp1'];
const DEFRAG = ['defrag', '--yes', '--allow-downtime', '--no-snapshot', ...from('cp1')];
/** etcd puts its copy in the old file's place. */
const databaseFile = () => rig.exec('cp1', 'stat -c %i /var/lib/etcd/member/snap/db');

describe('a lone control plane', { tags: 'heavy' }, () => {
  useRig({ nodes: 1 });
  asOneStory();

  test("under kubeadm's own probe, etcd lives through the copying of 250 MB", async () => {
    expect((await putMany('cp1', '/live/$n', 250)).code).toBe(0);
    const [expectMark, pids, file] = [await leaveMark(), await pidsOn(NODE), await databaseFile()];
    await quorate(DEFRAG);
    expect(await databaseFile()).not.toBe(file);
    expect(await pidsOn(NODE)).toEqual(pids);
    await expectMark(NODE);
  });

  test('under a probe that kills after 5 s of silence, it is refused', async () => {
    await editManifest(
      'cp1',
      '/livenessProbe:/,/timeoutSeconds:/{s/failureThreshold:.*/failureThreshold: 1/;s/timeoutSeconds:.*/timeoutSeconds: 5/}',
    );
    const file = await databaseFile();
    const { stdout } = await quorate([...DEFRAG, '--json'], 2);
    expect(JSON.parse(stdout).reason).toMatch(/liveness probe would kill it after 5 ?s/);
    expect(await databaseFile()).toBe(file);

    // The kubelet does kill an etcd that is silent.
    const pids = await pidsOn(NODE);
    await rig.exec('cp1', `kill -STOP ${pids[0]}`);
    await eventually(() => pidsOn(NODE)).not.toEqual(pids);
    await eventually(() => serves('cp1')).toBe(true);
  });

  test("an etcd that the kubelet starts in vain ends repair's wait, with its own line", async () => {
    // Where quorate does not look.
    await rewriteManifest(
      'cp1',
      's/^\\( *\\)image: .*/&\\n\\1env: [{ name: GOMEMLIMIT, value: none }]/',
    );
    await eventually(() => rig.exec('cp1', 'cat /var/log/pods/*_etcd-*/etcd/*.log')).toContain(
      'GOMEMLIMIT',
    );
    const { stdout } = await quorate(['repair', '--yes', '--json', ...from('cp1')], 4);
    expect(JSON.parse(stdout).reason).toMatch(/exits each time that it is started: .*GOMEMLIMIT/);
  });
});
