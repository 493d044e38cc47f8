import { expect, test } from 'vitest';
import { addLearner, removeMember } from '../../src/lab/membership.ts';
import {
  caughtUp,
  crashLoop,
  deadPeerUrl,
  exited,
  leaderless,
  ledBy,
} from '../../src/lab/scenarios/steps.ts';
import { Operator } from '../advice/follow.ts';
import { addVoter, listOf, startUntil } from '../reports/by-hand.ts';
import { followToWhole, keepSide } from '../reports/outcome.ts';
import { withLab } from '../support/lab.ts';

const heavy = { tags: ['heavy'] };

// https://github.com/bitnami/charts/issues/5443
test('members that removed themselves as they were stopped', heavy, async () => {
  const lab = await withLab({ tls: false });
  await ledBy(lab, 'cp1');
  for (const name of ['cp3', 'cp2']) {
    await removeMember(lab, (await lab.status(name)).memberId);
    await exited(lab.host(name));
  }
  await lab.write(5, { on: 'cp1' });
  await lab.stop('cp1');
  await lab.start('cp1');
  await Promise.all(['cp2', 'cp3'].map((name) => lab.supervise(name)));

  const { first } = await followToWhole(lab);
  expect(first).toContain('member-missing');
});

// https://github.com/etcd-io/etcd/issues/1488
test('a member that was removed and added again, with its old data', heavy, async () => {
  const lab = await withLab({ tls: false });
  await ledBy(lab, 'cp1');
  await removeMember(lab, (await lab.status('cp3')).memberId);
  await exited(lab.host('cp3'));
  await addVoter(lab, 'cp3', lab.host('cp3').peerUrl);
  await lab.launch('cp3');
  await exited(lab.host('cp3'));

  const { first, commands, transcript } = await followToWhole(lab);
  expect([first, commands.length]).toEqual([['member-unstarted'], 1]);
  expect(transcript).toMatch(/data\s+of\s+another\s+member/);
});

// https://github.com/etcd-io/etcd/issues/3710
test('a member that was added again, and started with the state new', heavy, async () => {
  const lab = await withLab({ tls: false });
  await ledBy(lab, 'cp1');
  await removeMember(lab, (await lab.status('cp3')).memberId);
  await lab.wipe('cp3');
  await addVoter(lab, 'cp3', lab.host('cp3').peerUrl);
  lab.setConfig('cp3', { 'initial-cluster-state': 'new', 'initial-cluster-token': 'another' });
  await startUntil(lab, 'cp3', /cluster ID mismatch/);

  const { first, commands, transcript } = await followToWhole(lab);
  expect([first[0], commands.length]).toEqual(['member-unstarted', 1]);
  expect(transcript).toMatch(/data\s+of\s+another\s+cluster/);
});

// https://github.com/kubernetes/kops/issues/6392
test('a member that was removed and wiped, and never added again', heavy, async () => {
  const lab = await withLab({ tls: false });
  await ledBy(lab, 'cp1');
  await removeMember(lab, (await lab.status('cp3')).memberId);
  await lab.wipe('cp3');
  await crashLoop(lab, 'cp3', /member count is unequal/);

  const { first } = await followToWhole(lab);
  expect(first).toContain('member-missing');
});

// https://github.com/k3s-io/k3s/issues/2306
test('a learner that never came, in the way of the next host', heavy, async () => {
  const lab = await withLab({ tls: false, size: 2 });
  const gone = await lab.addHost();
  await addLearner(lab, gone);
  await lab.destroy(gone.name);
  const next = await lab.addHost();
  await expect(
    lab.etcdctl(['member', 'add', next.name, '--learner', `--peer-urls=${next.peerUrl}`]),
  ).rejects.toThrow('too many learner members');

  const { first } = await followToWhole(lab);
  expect(first).toContain('member-unstarted');
});

// https://github.com/etcd-io/etcd/issues/20269
test('a learner that was reset, and comes back empty under its ID', heavy, async () => {
  const lab = await withLab({ tls: false, size: 2 });
  const { name } = await lab.addHost();
  await lab.join(name, { until: 'started' });
  await lab.write(5, { on: 'cp1' });
  await caughtUp(lab);
  await lab.wipe(name);
  await crashLoop(lab, name, /tocommit\(\d+\) is out of range/);

  const { first } = await followToWhole(lab);
  expect(first).toContain('member-data-lost');
});

// https://github.com/etcd-io/etcd/issues/5244
test('a fourth voter that cannot start, and then a lost disk', heavy, async () => {
  const lab = await withLab({ tls: false });
  await ledBy(lab, 'cp1');
  await addVoter(lab, 'cp3', deadPeerUrl(lab).origin);
  await caughtUp(lab);
  await lab.wipe('cp3');
  await leaderless(lab, 'cp1');

  const { first } = await followToWhole(lab);
  expect(first).toEqual(
    expect.arrayContaining(['no-quorum', 'member-unstarted', 'member-data-lost']),
  );
});

// https://github.com/kubernetes-sigs/kubespray/issues/4686
test('a cluster of one that was to grow to three, and stopped at the second', heavy, async () => {
  const lab = await withLab({ tls: false, size: 1 });
  const [second] = [await lab.addHost(), await lab.addHost()];
  for (const host of lab.hosts) host.setConfig({ 'initial-cluster': listOf(lab) });
  await addVoter(lab, second.name, second.peerUrl);
  await leaderless(lab, 'cp1');
  await lab.launch(second.name);
  await exited(second);

  const { first } = await followToWhole(lab);
  expect(first).toEqual(expect.arrayContaining(['no-quorum', 'member-unstarted']));
});

// https://github.com/kubernetes/kubeadm/issues/2275
test('a second member that was added at the wrong one of its addresses', heavy, async () => {
  const lab = await withLab({ tls: false, size: 1 });
  const second = await lab.addHost();
  await addVoter(lab, second.name, deadPeerUrl(lab).origin);
  await leaderless(lab, 'cp1');
  // The restart leaves its client port silent.
  await lab.stop('cp1');
  await lab.launch('cp1');
  await leaderless(lab, 'cp1');

  const { first } = await followToWhole(lab);
  expect(first).toEqual(expect.arrayContaining(['no-quorum', 'member-unstarted']));
});

// https://github.com/etcd-io/etcd/issues/11294
test('a replaced member whose name is not the one in its list', async () => {
  const lab = await withLab({ tls: false });
  await ledBy(lab, 'cp1');
  await lab.wipe('cp3');
  lab.setConfig('cp3', { name: 'renamed' });
  await crashLoop(lab, 'cp3', /couldn't find local name/);

  const { first } = await followToWhole(lab);
  expect(first).toContain('member-data-lost');
});

// https://github.com/k3s-io/k3s/issues/4296
test('a lone member at a new address, which a forced new cluster does not register', async () => {
  const lab = await withLab({ tls: false, size: 1 });
  await lab.stop('cp1');
  lab.update('cp1', { port: lab.takePorts() });
  lab.setConfig('cp1', { ...lab.host('cp1').addressSettings(), 'force-new-cluster': 'true' });
  await lab.start('cp1');

  const { first } = await followToWhole(lab);
  expect(first).toEqual(expect.arrayContaining(['force-new-cluster-set', 'peer-url-mismatch']));
});

// https://github.com/etcd-io/etcd/issues/8169
test('a new cluster forced on one member, which evicts the others', heavy, async () => {
  const lab = await withLab({ tls: false });
  await ledBy(lab, 'cp1');
  await lab.stop('cp3');
  await lab.write(5, { on: 'cp1' });
  lab.setConfig('cp3', { 'force-new-cluster': 'true' });
  await lab.start('cp3');
  await lab.write(5, { on: 'cp3', record: false });
  await Promise.all(['cp1', 'cp2'].map((name) => exited(lab.host(name))));

  const operator = new Operator(lab);
  const { first, commands, report } = await operator.follow();
  expect([first, commands], operator.transcript).toEqual([
    expect.arrayContaining(['split-brain', 'force-new-cluster-set']),
    [],
  ]);
  expect(report).toMatch(/with\s+--keep\s+for\s+each/);
  await keepSide(lab, operator, 'cp1');
});

// https://github.com/rancher/rke2/issues/2857
test('a new cluster forced on a survivor that has every write', heavy, async () => {
  const lab = await withLab({ tls: false, size: 2 });
  await ledBy(lab, 'cp1');
  await lab.kill('cp2');
  await lab.stop('cp1');
  lab.setConfig('cp1', { 'force-new-cluster': 'true' });
  await lab.start('cp1');
  lab.setConfig('cp1', { 'force-new-cluster': null });
  await lab.write(5, { on: 'cp1' });

  const { first } = await followToWhole(lab);
  expect(first).toContain('member-missing');
});
