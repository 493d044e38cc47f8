import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import {
  asOneStory,
  check,
  eventually,
  from,
  operatorFile,
  PATIENT,
  quorate,
} from '../support/rig-operator.ts';
import { useRig } from '../support/rig.ts';
import { expectEmptyClusterOn, reboot, unharden, upgradeAndLoseDisk } from './kubeadm/recovery.ts';
import { space } from './kubeadm/space.ts';
import { bootstrapFlags, leaveMark } from './kubeadm/witness.ts';

const rig = useRig({ nodes: 1 });
asOneStory();

const HEAVY = { tags: 'heavy' };
const TARGET = from('cp1');
const TRIPWIRE = pathToFileURL(join(import.meta.dirname, '../chaos/tripwire.js'));
const kubectl = (words: string) => rig.kubectl(words.split(' '), { on: 'cp1' });

async function configMaps(namespace: string) {
  const { items } = JSON.parse(await kubectl(`get configmaps -n ${namespace} -o json`));
  return items.filter(({ metadata }) => metadata.name !== 'kube-root-ca.crt');
}

test('an object that was made and deleted again since the plan stays deleted', HEAVY, async () => {
  await kubectl('create namespace stale');
  const make = (name: string, value: string) =>
    kubectl(`create configmap ${name} -n stale --from-literal=v=${value}`);
  const words = [
    'undelete',
    '--prefix',
    '/registry/configmaps/stale/c-',
    '--no-snapshot',
    ...TARGET,
  ];
  const values = async () =>
    (await configMaps('stale')).map(({ metadata, data }) => `${metadata.name} ${data.v}`);
  const plan = join(dirname(operatorFile('other', '')), 'plan.json');
  await Promise.all(['c-changed', 'c-untouched'].map((name) => make(name, 'old')));
  await kubectl('delete configmap c-changed c-untouched -n stale');
  await quorate([...words, '--save-plan', plan]);
  await make('c-changed', 'new');
  await kubectl('delete configmap c-changed -n stale');

  const applied = await quorate(['apply', plan, '--yes', '--json', ...TARGET]);
  expect(await values()).toEqual(['c-untouched old']);
  expect(applied.json().clusters[0].remarks).toEqual([
    expect.stringMatching(/newer value.*c-changed/),
  ]);
  await quorate([...words, '--yes']);
  expect(await values()).toEqual(['c-changed new', 'c-untouched old']);
});

test(
  'an undelete of objects is killed half-way, and resumed with their owners',
  HEAVY,
  async () => {
    await kubectl('create namespace half');
    const uid = await kubectl('create configmap owner -n half -o jsonpath={.metadata.uid}');
    const owner = { apiVersion: 'v1', kind: 'ConfigMap', name: 'owner', uid };
    const items = Array.from({ length: 60 }, (_, n) => ({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: `part-${n}`, namespace: 'half', ownerReferences: [owner] },
      data: { n: `${n}` },
    }));
    await kubectl(
      `create -f ${operatorFile('parts.json', JSON.stringify({ apiVersion: 'v1', kind: 'List', items }))}`,
    );
    const contents = async () =>
      (await configMaps('half')).map(({ metadata: { name, annotations }, data }) => ({
        name,
        annotations,
        data,
      }));
    const before = await contents();
    await kubectl('delete namespace half --timeout=120s');

    const words = ['undelete', 'namespace/half', '--yes', '--no-snapshot', ...TARGET];
    const env = {
      NODE_OPTIONS: `--import=${TRIPWIRE.href}`,
      TRIPWIRE: 'SIGKILL ^POST /api/v1/namespaces/half/configmaps(?!.*dryRun)',
    };
    const killed = await rig.quorate([...words, ...PATIENT], { env });
    expect(killed.stderr).toContain('tripped');
    expect((await contents()).length).toBeGreaterThan(0);
    expect((await contents()).length).toBeLessThan(before.length);
    await eventually(async () => (await check(TARGET)).found.join()).toContain(
      'repair-interrupted',
    );

    const { stdout } = await quorate(words);
    expect(stdout).toContain('Resuming');
    expect(await contents()).toEqual(before);
    const [{ metadata }, ...parts] = await configMaps('half');
    expect(parts.map((one) => one.metadata.ownerReferences)).toEqual(
      items.map(() => [{ ...owner, uid: metadata.uid }]),
    );
  },
);

const HARDEN = ['harden', '--allow-downtime', ...TARGET];

async function signalledAt(trip: string, args: string[]) {
  const env = { NODE_OPTIONS: `--import=${TRIPWIRE.href}`, TRIPWIRE: trip };
  const result = await rig.quorate([...args, '--yes', ...PATIENT], { env });
  expect(result.stderr, result.stdout).toContain('tripped');
  return result;
}

test('a change that was interrupted can be abandoned', async () => {
  const unfinished = () => rig.exec('cp1', 'ls /var/lib/quorate/journal');
  expect((await signalledAt('SIGINT existing done', HARDEN)).code).toBe(4);
  expect(await unfinished()).not.toBe('');
  await quorate(['repair', '--abandon', '--yes', ...TARGET]);
  expect(await unfinished()).toBe('');
  expect((await bootstrapFlags('cp1')).state).toBeUndefined();
});

test('Ctrl-C in a saved plan does not leave the only API server out of service', async () => {
  const plan = join(dirname(operatorFile('other', '')), 'plan.json');
  await quorate([...HARDEN, '--save-plan', plan]);
  const { code, stdout } = await signalledAt('SIGINT out of service done', [
    'apply',
    plan,
    ...TARGET,
  ]);
  expect(code, stdout).toBe(0);
  expect(await kubectl('get namespace default -o name')).toBe('namespace/default\n');
  expect(await bootstrapFlags('cp1')).toEqual({ names: ['cp1'], state: 'existing' });
});

test('prune deletes the snapshot that a change saved first', async () => {
  const snapshots = () => rig.exec('cp1', 'ls /var/lib/quorate/snapshots');
  const newest = (await snapshots()).trim().split('\n').at(-1);
  expect(newest).toMatch(/\.db$/);
  const { stdout } = await quorate(['prune', '--yes', ...TARGET]);
  expect(await snapshots(), stdout).not.toContain(newest);
});

// The rebuild edits the manifest, which a kubelet that has not seen an API server since its boot ignores.
test('the only member is salvaged after a power cut, from the image of its pod', async () => {
  const expectMark = await leaveMark();
  await unharden('cp1');
  await rig.exec(
    'cp1',
    `kill -STOP $(pgrep -x etcd)
    dd if=/dev/zero of=/var/lib/etcd/member/snap/db bs=4096 count=2 conv=notrunc`,
  );
  await reboot('cp1');
  await eventually(() => rig.exec('cp1', 'cat /var/log/pods/*_etcd-*/etcd/*.log')).toContain(
    'invalid database',
  );
  await eventually(async () => (await check(TARGET)).about('no-quorum')).toContain(
    'quorate recover',
  );
  const { steps } = (await quorate(['recover', '--yes', '--json', ...TARGET])).json().clusters[0];
  expect(steps[0].step.kind).toBe('replay');
  await expectMark(['cp1']);
  await kubectl('create configmap afterwards');
  expect(await rig.exec('cp1', 'ls /var/lib/etcd')).toBe('member\n');
});

space(['cp1']);

test('restore goes back to a backup', async () => {
  const folder = join(dirname(operatorFile('other', '')), 'backups');
  const expectMark = await leaveMark();
  await quorate(['backup', 'save', '--to', folder, ...TARGET]);
  await kubectl('create configmap too-late');
  await quorate(['restore', folder, '--yes', ...TARGET]);
  await expectMark(['cp1']);
  expect(await kubectl('get configmap too-late --ignore-not-found')).toBe('');
});

test('an empty cluster in its place is reported until it is accepted', async () => {
  await upgradeAndLoseDisk('cp1');
  await expectEmptyClusterOn('cp1');
  const codes = async () => (await check(TARGET)).findings.map(({ code }) => code);
  await eventually(codes).toContain('history-replaced');
  await quorate(['accept', ...TARGET]);
  expect(await codes()).not.toContain('history-replaced');
});
