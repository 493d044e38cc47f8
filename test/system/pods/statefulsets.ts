import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { asOneStory, eventually } from '../../support/rig-operator.ts';
import { rig } from '../../support/rig.ts';
import {
  likeBitnami,
  listOf,
  onEmptyDir,
  PASSWORD,
  withFlags,
  withKeysInPod,
} from './statefulset-layouts.ts';
import { commandsIn, useStatefulSet } from './statefulset-operator.ts';

const heavy = { tags: 'heavy' };
const ARGS = '/spec/template/spec/containers/0/args';
const ON_DELETE = { spec: { updateStrategy: { type: 'OnDelete', rollingUpdate: null } } };
const replace = (at: number, value: string) => ({ op: 'replace', path: `${ARGS}/${at}`, value });

export function statefulSets() {
  describe('with flags, and TLS from a Secret', withFlagsAndTls);
  describe('whose template goes wrong', heavy, withFaults);
  describe('mended through the API', heavy, withCures);
  describe('with an entry script and a root password', heavy, withEntryScript);
  describe('with ETCDCTL_ variables, and keys that only the pod has', heavy, withVariables);
  describe('on an emptyDir', heavy, withoutClaims);
}

function withFlagsAndTls() {
  const set = useStatefulSet('flags', withFlags);
  asOneStory();

  test('a bare check gives the command for it', async () => {
    const { stdout } = await set.shell('quorate check');
    const [command = ''] =
      /quorate check .*--statefulset etcd -n flags/.exec(stdout.replaceAll(/\\\n */g, '')) ?? [];
    expect(command, stdout).toContain(set.target);
    const report = (await set.shell(command)).stdout;
    expect(report).toContain((await set.memberIds())['etcd-2']);
    expect(report).toContain('looked at statefulset/etcd -n flags in context');
  });

  test('check asks each pod, and saves no key', async () => {
    await set.settles('members-colocated', 'unsafe-bootstrap');
    const { members } = await set.check();
    expect(Object.fromEntries(members.map(({ host, id }) => [host, id]))).toEqual(
      await set.memberIds(),
    );

    await set.shell(`quorate check --save seen.json ${set.target}`);
    const secret = JSON.parse(await set.kubectl('get', 'secret/tls', '-ojson')).data['tls.key'];
    const saved = readFileSync(set.path('seen.json'), 'utf8');
    expect(saved).toContain('etcd-0.peers');
    for (const form of [secret, atob(secret).split('\n')[1]]) expect(saved).not.toContain(form);
  });

  test('a pod can be lost, but not the node with all three; status asks for no host', async () => {
    expect(await set.quorate('check --can-lose etcd-1 --wait 1m')).toContain('2 of 3');
    expect(await set.quorate('check --can-lose cp1', 2)).toContain('without cp1');
    const status = await set.quorate('status');
    expect(status).toContain('is a StatefulSet');
    expect(status).not.toContain('--ssh');
  });

  test('the printed steps rejoin a pod whose volume was replaced', async () => {
    const before = await set.memberIds();
    await set.loseVolume('etcd-1');
    const { text, commands } = await set.finding('member-data-lost', 'quorate member add');
    expect(text).toMatch(/already been bootstrapped|tocommit/);
    expect(text).toContain('the claim data-etcd-1 was made');
    await set.run(commands);
    await set.expectWhole();
    const after = await set.memberIds();
    expect(after).toEqual({ ...before, 'etcd-1': expect.not.stringMatching(before['etcd-1']) });
    await set.settles('members-colocated');
  });

  test('the printed steps join the pods of a scale-up', heavy, async () => {
    await set.scale(5);
    await set.settles('member-missing etcd-3', 'member-missing etcd-4', 'members-colocated');
    expect(await set.quorate('member add etcd-3', 2)).toContain('cannot join as it is set up');
    await set.run(
      (await set.finding('member-missing', 'member add etcd-3', 'member add etcd-4')).commands,
    );
    await set.expectWhole(5);
  });

  test('a scale-down that took the quorum is undone', heavy, async () => {
    await set.scale(2);
    const { commands } = await set.finding('no-quorum', '--replicas=5');
    await set.run(commands);
    await set.expectWhole(5);
  });

  test('repair removes the members that a scale-down left', heavy, async () => {
    await set.scale(3);
    await set.settles('member-orphaned', 'member-orphaned', 'members-colocated');
    await set.run((await set.finding('member-orphaned', 'quorate repair')).commands);
    await set.expectWhole();
  });
}

function withFaults() {
  const set = useStatefulSet('faults', withFlags);
  asOneStory();

  test('a pod that began a cluster which never had a quorum is no split', async () => {
    await set.patch('merge', ON_DELETE);
    const list = listOf([0, 1, 2, 3], (pod) => `http://${pod}.peers:2380`);
    await set.patch('json', [replace(7, `--initial-cluster=${list}`), replace(9, 'new')]);
    await set.scale(4);
    await set.run(
      (await set.finding('member-missing', 'began a cluster of its own', 'member add etcd-3'))
        .commands,
    );
    await set.expectWhole(4);
    await set.quorate('member remove etcd-3');
    await set.scale(3);
    await set.expectWhole();
  });

  test('the printed steps end a split, and keep the volume of the pod that founded it', async () => {
    await set.patch('json', [
      replace(7, '--initial-cluster=$(POD)=http://$(POD).peers:2380'),
      replace(9, 'new'),
    ]);
    await set.loseVolume('etcd-2');
    await eventually(() => set.etcdctl('etcd-2', 'put', '/stray', 'x')).toContain('OK');
    const volume = await set.kubectl('get', 'pvc/data-etcd-2', '-ojsonpath={.spec.volumeName}');
    await set.quorate('member remove etcd-2', 2);
    await set.run(
      (await set.finding('split-brain', 'Only if etcd-0 and etcd-1 hold the real data')).commands,
    );
    await set.expectWhole();
    expect(await set.etcdctl('etcd-2', 'get', '/stray')).toBe('');
    expect(await rig.exec('cp1', `ls /var/lib/volumes/${volume}/etcd/member/snap`)).toContain('db');
  });

  test('after the printed hardening, an empty pod cannot start until it is rejoined', async () => {
    await set.patch('merge', ON_DELETE);
    await set.patch('json', [replace(9, 'new')]);
    await set.run((await set.finding('unsafe-bootstrap')).commands);
    await set.loseVolume('etcd-0');
    await set.run(
      (await set.finding('member-data-lost', 'cannot fetch cluster info', 'member add')).commands,
    );
    await set.expectWhole();
  });

  test('a crash loop is shown with its cause, in one pod or in all', async () => {
    await set.patch('json', [{ op: 'add', path: `${ARGS}/-`, value: '--no-such-flag' }]);
    await set.kubectl('delete', 'pod', 'etcd-2');
    await set.finding('member-down', 'flag provided but not defined: -no-such-flag');
    await set.kubectl('delete', 'pod', 'etcd-0', 'etcd-1');
    await set.settles('cannot-start etcd-0', 'cannot-start etcd-1', 'cannot-start etcd-2');
    await set.finding('cannot-start', 'no-such-flag');
    await set.patch('json', [{ op: 'remove', path: `${ARGS}/14` }]);
    await set.kubectl('delete', 'pod', '--all');
    await set.expectWhole();
  });
}

function withCures() {
  const set = useStatefulSet('cures', withFlags);

  test('a missing permission is named, and is no dead member', async () => {
    await set.kubectl(
      'create',
      'role',
      'look',
      '--verb=get,list',
      '--resource=statefulsets,pods,configmaps',
    );
    await set.kubectl(
      'create',
      'rolebinding',
      'look',
      '--role=look',
      '--serviceaccount=cures:default',
    );
    const config = JSON.parse(await set.kubectl('config', 'view', '--raw', '-ojson'));
    config.users[0].user = { token: (await set.kubectl('create', 'token', 'default')).trim() };
    writeFileSync(set.path('limited'), JSON.stringify(config));
    const says = (missing: RegExp) =>
      eventually(async () => {
        const { code, stdout, stderr } = await set.shell(
          `quorate check ${set.target}`,
          set.path('limited'),
        );
        expect(stdout).not.toMatch(/^critical|member-down/m);
        return [code, (stdout + stderr).replaceAll(/\s+/g, ' ')];
      }, 30_000).toEqual([3, expect.stringMatching(missing)]);
    await says(/may not get secrets in namespace cures/);
    await set.kubectl('create', 'role', 'read', '--verb=get', '--resource=secrets');
    await set.kubectl(
      'create',
      'rolebinding',
      'read',
      '--role=read',
      '--serviceaccount=cures:default',
    );
    await says(/may not get and create pods\/portforward in namespace cures/);
  });

  test('repair ends NOSPACE', async () => {
    const put = () =>
      rig.admin(
        ['kubectl', '-n', 'cures', 'exec', '-i', 'etcd-0', '--', 'etcdctl', 'put', '/big'],
        { input: 'x'.repeat(2 ** 20) },
      );
    await expect
      .poll(async () => (await put()).stderr, { timeout: 120_000 })
      .toContain('database space exceeded');
    await set.run((await set.finding('alarm', 'quorate repair')).commands);
    expect(await set.etcdctl('etcd-0', 'alarm', 'list')).toBe('');
    expect(await set.etcdctl('etcd-1', 'put', '/big', 'small')).toContain('OK');
    await set.expectWhole();
  });

  test('set-url registers the URL that a pod has', async () => {
    const id = (await set.memberIds())['etcd-2'];
    await set.etcdctl(
      'etcd-0',
      'member',
      'update',
      id,
      '--peer-urls=http://etcd-2.peers.cures.svc:2380',
    );
    await set.quorate('member set-url etcd-2 http://etcd-2.peers:2380');
    expect(await set.etcdctl('etcd-1', 'member', 'list')).toContain(
      `${id}, started, etcd-2, http://etcd-2.peers:2380`,
    );
  });
}

function withVariables() {
  const set = useStatefulSet('variables', withKeysInPod);
  asOneStory();
  const idsSeen = async () =>
    Object.fromEntries((await set.check()).members.map(({ host, id }) => [host, id]));
  const rolledOut = () =>
    rig.kubectl([
      '--request-timeout=0',
      '-n',
      'variables',
      'rollout',
      'status',
      'statefulset/etcd',
    ]);
  let ids: object;

  test('an image with no env will do, where they lead to its own member', async () => {
    await set.settles('members-colocated', 'unsafe-bootstrap');
    expect(await idsSeen()).toEqual((ids = await set.memberIds()));
  });

  test('where they lead to all members, that is named, and is no outage', async () => {
    const all = [0, 1, 2].map((n) => `https://etcd-${n}.peers:2379`).join();
    await set.kubectl(
      'set',
      'env',
      'statefulset/etcd',
      '-c',
      'server',
      `ETCDCTL_ENDPOINTS=${all}`,
      'ETCDCTL_WRITE_OUT=table',
    );
    await rolledOut();
    const said = await set.quorate('check', 3);
    expect(said.replaceAll(/\s+/g, ' ')).toMatch(
      /sets ETCDCTL_ENDPOINTS and ETCDCTL_WRITE_OUT, .* no env/,
    );
    expect(said).not.toMatch(/^critical|member-down/m);
  });

  test('with env in the image, each member is asked and defragmented', async () => {
    await set.kubectl('set', 'image', 'statefulset/etcd', `server=${rig.image('etcd-shell')}`);
    await rolledOut();
    await set.settles('members-colocated', 'unsafe-bootstrap');
    expect(await idsSeen()).toEqual(ids);
    await set.quorate('defrag --no-snapshot');
    for (const pod of Object.keys(ids))
      expect(await set.kubectl('logs', pod, '-c', 'server')).toContain('finished defragment');
  });
}

function withEntryScript() {
  const set = useStatefulSet('script', likeBitnami);
  asOneStory();

  test('check logs in with the password in the Secret, and shows it nowhere', async () => {
    await set.etcdctl('etcd-0', 'user', 'add', 'root', `--new-user-password=${PASSWORD}`);
    await set.etcdctl('etcd-0', 'auth', 'enable');
    set.logIn(`root:${PASSWORD}`);
    await set.settles('members-colocated');
    const shown = await set.quorate('check --save seen.json', 1);
    expect(shown + readFileSync(set.path('seen.json'), 'utf8')).not.toContain('s3cret');
  });

  test('backup save, undelete and defrag work', async () => {
    await set.quorate('backup save --to backups');
    const [file] = readdirSync(set.path('backups'), { recursive: true, encoding: 'utf8' }).filter(
      (name) => name.endsWith('.db'),
    );
    expect(readFileSync(set.path(`backups/${file}`)).includes('value 4')).toBe(true);

    await set.etcdctl('etcd-0', 'del', '--prefix', '/kept/');
    await set.quorate('undelete --prefix /kept/');
    await set.expectWhole();

    await set.quorate('defrag --compact');
    await expect(set.etcdctl('etcd-1', 'get', '/kept/0', '--rev=2')).rejects.toThrow('compacted');
  });

  test('what would race the script is refused', async () => {
    expect(await set.quorate('member remove etcd-1', 2)).toContain(
      "Bitnami's entry script would add etcd-1 again",
    );
    expect(await set.quorate('member add etcd-1', 2)).toContain('would race');
    await set.expectWhole();
  });

  test('the printed steps let the script rejoin a pod whose volume was replaced', async () => {
    const before = await set.memberIds();
    await set.loseVolume('etcd-2');
    const { commands } = await set.finding('member-data-lost', 'member remove');
    expect(commands).not.toContain('member add');
    await set.run(commands);
    await set.expectWhole();
    expect((await set.memberIds())['etcd-2']).not.toBe(before['etcd-2']);
  });

  test('under an operator, no member is removed', async () => {
    const { uid } = JSON.parse(await set.kubectl('get', 'configmap/entry', '-ojson')).metadata;
    const owner = { apiVersion: 'v1', kind: 'ConfigMap', name: 'entry', uid, controller: true };
    await set.patch('merge', { metadata: { ownerReferences: [owner] } });
    await set.scale(2);
    await set.run((await set.finding('member-orphaned', 'An operator manages')).commands);
    await set.quorate('repair', 2);
    expect(Object.keys(await set.memberIds())).toHaveLength(3);
  });
}

function withoutClaims() {
  const set = useStatefulSet('ephemeral', onEmptyDir);
  asOneStory();

  test('check warns, and the printed steps rejoin a replaced pod without replacing the others', async () => {
    await set.settles('data-ephemeral', 'members-colocated');
    await set.kubectl('delete', 'pod', 'etcd-1');
    await set.run(
      (await set.finding('member-data-lost', 'keeps its data on an emptyDir')).commands,
    );
    await set.expectWhole();
    expect(
      await set.kubectl('get', 'statefulset/etcd', '-ojsonpath={.spec.updateStrategy.type}'),
    ).toBe('OnDelete');
  });

  test('member rejoin prints the steps for a member that works', async () => {
    const before = await set.memberIds();
    await set.run(commandsIn(await set.quorate('member rejoin etcd-2', 2)));
    await set.expectWhole();
    expect((await set.memberIds())['etcd-2']).not.toBe(before['etcd-2']);
  });
}
