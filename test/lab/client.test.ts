import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { hex } from '../../src/core/model/id.ts';
import { SharedToken } from '../../src/etcd/client/auth.ts';
import { EtcdClient } from '../../src/etcd/client/client.ts';
import { fetchMetrics } from '../../src/etcd/client/metrics.ts';
import { peerMembers } from '../../src/etcd/client/peer.ts';
import { connectHost } from '../../src/host/connect.ts';
import { etcdFolder } from '../../src/lab/binaries.ts';
import { createAuthority, issue } from '../../src/lab/certificates.ts';
import { certify } from '../../src/lab/install.ts';
import { Lab } from '../../src/lab/lab.ts';
import { withLab } from '../support/lab.ts';

const patient = { timeoutMs: 30_000 };
/** For calls that are meant to run out of time. */
const brief = { timeoutMs: 1000 };
const eventually = (look) => expect.poll(look, { timeout: 60_000, interval: 200 });

const material = (paths) => ({
  ca: readFileSync(paths.ca),
  cert: readFileSync(paths.cert),
  key: readFileSync(paths.key),
});

function open(options) {
  const client = new EtcdClient(options);
  onTestFinished(() => client.close());
  return client;
}

function ok(reply) {
  expect(reply, reply.reason).toMatchObject({ kind: 'ok' });
  return reply;
}

const failure = (fault, reason = /./) => ({
  kind: 'failed',
  fault,
  reason: expect.stringMatching(reason),
});

const asEtcdctl = (members) =>
  members.map((m) => ({ ...m, id: hex(m.id) })).sort((a, b) => a.name.localeCompare(b.name));

const VERSIONS = [
  { suite: 'bookworm', version: /^3\.4\./ },
  { suite: 'trixie', version: /^3\.5\./ },
  { suite: 'sid', version: /^3\.[5-9]\./ },
];

// The tests of one version share a cluster, and run in order.
describe.for(VERSIONS)("on $suite's etcd", ({ suite, version }) => {
  let lab;
  let tls;
  beforeAll(async () => {
    lab = await Lab.up({ etcd: await etcdFolder(suite), keys: 5 });
    tls = material(lab.tls);
  });
  afterAll(() => lab?.down());

  const client = (name, options = {}) => open({ url: lab.host(name).clientUrl, tls, ...options });
  const peer = (name) => ({ url: lab.host(name).peerUrl, tls });
  const idOf = async (name) => BigInt(`0x${(await lab.status(name)).memberId}`);
  const put = async (key, value) =>
    JSON.parse(await lab.etcdctl(['put', key, '-w', 'json'], { input: value })).header.revision;

  test('status, members and ranges agree with etcdctl', async () => {
    const first = await put('/t/a', 'one');
    await put('/t/a', 'two');
    const revision = await put('/t/b', 'x'.repeat(1_000_000));
    const etcd = client('cp1');
    const all = { key: '/t/', rangeEnd: '/t0' };

    const range = ok(await etcd.range({ ...all, limit: 1 }, patient));
    expect(range).toMatchObject({ revision, count: 2, more: true });
    const value = Buffer.from('two');
    const revisions = { createRevision: first, modRevision: first + 1 };
    expect(range.kvs).toEqual([
      { key: Buffer.from('/t/a'), value, lease: 0n, version: 2, ...revisions },
    ]);
    const read = async (query) => ok(await etcd.range({ ...all, ...query }, patient));
    expect(String((await read({ revision: first })).kvs[0].value)).toBe('one');
    expect((await read({ keysOnly: true })).kvs.map((kv) => kv.value.length)).toEqual([0, 0]);
    expect(await read({ countOnly: true })).toMatchObject({ count: 2, kvs: [] });

    const status = ok(await etcd.status(patient));
    expect(status).toMatchObject({ learner: false, alarms: [] });
    expect(status.version).toMatch(version);
    expect(await lab.status('cp1')).toEqual({
      clusterId: hex(status.clusterId),
      memberId: hex(status.memberId),
      leaderId: hex(status.leaderId),
      revision,
      term: status.term,
      index: status.commitIndex,
      appliedIndex: status.appliedIndex,
    });
    const { members } = ok(await etcd.memberList(patient));
    expect(asEtcdctl(members)).toEqual(await lab.members());
  });

  test('the peer and metrics ports agree with etcdctl', async () => {
    await lab.etcdctl(['get', '/t/a'], { on: 'cp1' });
    const witness = await lab.status('cp1');
    const listed = ok(await peerMembers(peer('cp1'), patient));
    expect(hex(listed.clusterId)).toBe(witness.clusterId);
    expect(asEtcdctl(listed.members)).toEqual(await lab.members());

    const past = witness.revision - 1;
    const args = ['endpoint', 'hashkv', `--rev=${past}`, '-w', 'json'];
    const { hash } = JSON.parse(await lab.etcdctl(args, { on: 'cp1' }))[0].HashKV;
    const expected = { hash, revision: past, compactRevision: 0 };
    expect(await client('cp1').hashKv(past, patient)).toMatchObject(expected);
    const current = ok(await client('cp1').hashKv(0, patient));
    expect(current.revision).toBe(witness.revision);
    expect(current.hash).not.toBe(hash);
    const future = failure('rejected', /future revision/);
    expect(await client('cp1').hashKv(1e6, patient)).toEqual(future);

    const dial = () => Promise.reject(new Error('a second connection was opened'));
    const shared = { url: lab.host('cp1').clientUrl, dial, page: client('cp1').page };
    expect(hex(ok(await fetchMetrics(shared, patient)).memberId)).toBe(witness.memberId);

    for (const url of [lab.host('cp1').metricsUrl, lab.host('cp1').clientUrl]) {
      const metrics = ok(await fetchMetrics({ url, tls }, patient));
      expect(hex(metrics.memberId)).toBe(witness.memberId);
      expect(metrics.quotaBytes).toBe(2 ** 31);
      expect(new Set(metrics.activePeers)).toEqual(new Set([await idOf('cp2'), await idOf('cp3')]));
      expect(metrics.walFsync.samples).toBeGreaterThan(3);
      expect(metrics.backendCommit.p99Seconds).toBeGreaterThan(0);
    }
  });

  test('a snapshot arrives whole, directly and through a host', async () => {
    const host = await connectHost({ kind: 'exec', prefix: ['env'], sudo: false });
    onTestFinished(() => host.close());
    for (const dial of [undefined, (...where) => host.dial(...where)]) {
      const { chunks, sizeBytes } = ok(await client('cp1', { dial }).snapshot(patient));
      const pieces = [];
      for await (const chunk of chunks) pieces.push(chunk);
      const file = Buffer.concat(pieces);
      expect(sizeBytes).toBeGreaterThan(1_000_000);
      const digest = createHash('sha256').update(file.subarray(0, sizeBytes)).digest();
      expect(file.subarray(sizeBytes)).toEqual(digest);
    }
  });

  test('a bare endpoint uses TLS when TLS is configured', async () => {
    const { port } = new URL(lab.host('cp1').clientUrl);
    ok(await open({ url: `localhost:${port}`, tls }).status(patient));
  });

  test('nothing is changed through a member other than the one expected', async () => {
    const [cp1, cp2, cp3] = await Promise.all(['cp1', 'cp2', 'cp3'].map(idOf));
    const etcd = client('cp1');
    const before = await lab.status('cp1');
    for (const expected of [{ memberId: cp2 }, { memberId: cp1, clusterId: 1n }]) {
      const options = { ...patient, expect: expected };
      const replies = await Promise.all([
        etcd.status(options),
        etcd.snapshot(options),
        etcd.remove(cp3, options),
        etcd.promote(cp3, options),
        etcd.addLearner(['https://127.0.0.1:1'], options),
        etcd.update(cp3, ['https://127.0.0.1:1'], options),
        etcd.moveLeader(cp3, options),
        etcd.disarm({ memberId: cp1, type: 'NOSPACE' }, options),
        etcd.nudge(options),
      ]);
      for (const reply of replies) {
        expect(reply).toMatchObject({ fault: 'wrong-responder', responder: { memberId: cp1 } });
      }
    }
    const slash = await etcd.update(cp3, [`${lab.host('cp3').peerUrl}/`], patient);
    expect(slash).toEqual(failure('rejected', /no peer URL/));
    expect(await lab.status('cp1')).toEqual(before);
  });

  test('bad certificates and wrong ports are told apart', async () => {
    const { clientUrl, peerUrl, metricsUrl } = lab.host('cp1');
    const other = join(lab.folder, 'other-ca');
    mkdirSync(other);
    await createAuthority(other);
    const stranger = material(await issue(other, join(other, 'client'), { commonName: 'root' }));
    const expired = material(await lab.issueClient('old', { commonName: 'root', daysLeft: -1 }));
    const closed = `https://127.0.0.1:${lab.takePorts()}`;
    const plain = (url) => url.replace('https:', 'http:');
    const cases = [
      [clientUrl, { ...tls, ca: stranger.ca }, failure('server-cert', /unknown CA/)],
      [clientUrl, { ...tls, ca: undefined }, failure('server-cert', /unknown CA/)],
      [clientUrl, { ca: tls.ca }, failure('client-cert', /demands/)],
      [clientUrl, { ...stranger, ca: tls.ca }, failure('client-cert', /rejects/)],
      [clientUrl, expired, failure('client-cert', /rejects/)],
      [clientUrl, { ...tls, key: 'junk' }, failure('client-cert', /unusable/)],
      [plain(clientUrl), tls, failure('not-etcd', /wants TLS/)],
      [metricsUrl.replace('http:', 'https:'), tls, failure('not-etcd', /not speak TLS/)],
      [closed, tls, failure('refused')],
    ];
    for (const [url, given, expected] of cases) {
      expect(await open({ url, tls: given }).status(patient), url).toEqual(expected);
      expect(await fetchMetrics({ url, tls: given }, patient), url).toEqual(expected);
    }
    for (const url of [peerUrl, metricsUrl]) {
      expect(await open({ url, tls }).status(patient), url).toEqual(failure('not-etcd'));
    }
    expect(await peerMembers({ url: clientUrl, tls }, patient)).toEqual(failure('not-etcd'));
    const elsewhere = material(await lab.issueClient('far', { names: ['127.0.0.9'] }));
    const fromElsewhere = await peerMembers({ url: peerUrl, tls: elsewhere }, patient);
    expect(fromElsewhere).toEqual(failure('client-cert', /address/));
    const unchecked = { ...tls, ca: stranger.ca, insecureSkipVerify: true };
    ok(await open({ url: clientUrl, tls: unchecked }).status(patient));
  });

  test("a member's bad certificate is explained", async () => {
    // etcd reads its certificate again for each connection that names a server.
    const host = lab.host('cp1');
    const url = host.clientUrl.replace('127.0.0.1', 'localhost');
    const serve = (options) => issue(lab.pki, host.path('pki/server'), options);
    onTestFinished(() => certify(host, lab.pki));
    await serve({ names: ['localhost'], daysLeft: -1 });
    expect(await open({ url, tls }).status(patient)).toEqual(failure('server-cert', /expired/));
    await serve({ names: ['cp9'] });
    const wrongName = failure('server-cert', /wrong name.*localhost.*cp9/);
    expect(await open({ url, tls }).status(patient)).toEqual(wrongName);
  });

  test('leadership moves, and a learner is added, promoted, updated and removed', async () => {
    const from = await lab.leader();
    const to = from === 'cp1' ? 'cp2' : 'cp1';
    const etcd = client(to);
    const notLeader = failure('rejected', /^etcdserver: not leader$/);
    expect(await etcd.moveLeader(await idOf(from), patient)).toEqual(notLeader);
    ok(await client(from).moveLeader(await idOf(to), patient));
    expect(await lab.leader()).toBe(to);

    const host = await lab.addHost();
    let reply;
    await eventually(async () => (reply = await etcd.addLearner([host.peerUrl], patient))).toEqual(
      expect.objectContaining({ kind: 'ok' }),
    );
    const { id } = reply.added;
    const listed = async () => (await lab.members(to)).find((member) => member.id === hex(id));
    expect(await listed()).toMatchObject({ learner: true, peerUrls: [host.peerUrl] });
    expect(await etcd.promote(id, patient)).toEqual(failure('rejected', /in sync with leader$/));

    const list = lab.hosts.map(({ name, peerUrl }) => `${name}=${peerUrl}`).join(',');
    host.setConfig({ 'initial-cluster': list });
    await lab.start(host.name);
    const learner = client(host.name);
    expect(await learner.status(patient)).toMatchObject({ memberId: id, learner: true });
    expect(await learner.memberList(patient)).toEqual(failure('learner'));
    await eventually(() => etcd.promote(id, patient)).toMatchObject({ kind: 'ok' });
    expect(await listed()).toMatchObject({ learner: false });

    await lab.kill(host.name);
    const moved = [host.peerUrl.replace('127.0.0.1', '127.0.0.2')];
    ok(await etcd.update(id, moved, patient));
    expect(await listed()).toMatchObject({ peerUrls: moved });
    await eventually(() => etcd.remove(id, patient)).toMatchObject({ kind: 'ok' });
    expect(await listed()).toBeUndefined();
    expect(await etcd.remove(id, patient)).toEqual(failure('rejected', /member not found$/));
    await lab.destroy(host.name);
  });

  test('a frozen member hangs, and the same client works once it thaws', async () => {
    const name = (await lab.leader()) === 'cp3' ? 'cp2' : 'cp3';
    const [connected, fresh] = [client(name), client(name)];
    ok(await connected.status(patient));
    await lab.freeze(name);
    try {
      const calls = [connected.status(brief), fresh.status(brief), peerMembers(peer(name), brief)];
      for (const reply of await Promise.all(calls)) expect(reply).toEqual(failure('hung'));
    } finally {
      await lab.thaw(name);
    }
    ok(await connected.status(patient));
    ok(await fresh.status(patient));
  });

  test('passwords and certificates log in', async () => {
    const nameless = material(await lab.issueClient('nameless', {}));
    const as = (name, user, password, shared) =>
      client(name, { tls: nameless, login: { user, password, shared } });
    const query = { key: '/t/a', serializable: true };
    const root = as('cp1', 'root', 'pässword');
    ok(await root.range(query, patient));

    await lab.etcdctl(['user', 'add', 'root:pässword']);
    await lab.etcdctl(['user', 'grant-role', 'root', 'root']);
    await lab.etcdctl(['user', 'add', 'app:secret']);
    await lab.etcdctl(['auth', 'enable']);
    const settle = () =>
      Promise.all(lab.hosts.map((h) => lab.etcdctl(['get', 'k'], { on: h.name })));
    await settle();
    ok(await client('cp1').hashKv(0, patient));
    ok(await root.range(query, patient));
    const anonymous = client('cp1', { tls: nameless });
    expect(await anonymous.range(query, patient)).toEqual(failure('denied'));
    expect(await anonymous.snapshot(patient)).toEqual(failure('auth'));
    expect(await as('cp1', 'root', 'wrong').range(query, patient)).toEqual(failure('auth', /pass/));
    expect(await as('cp1', 'app', 'secret').range(query, patient)).toEqual(failure('denied'));
    expect(await as('cp1', 'app', 'secret').hashKv(0, patient)).toEqual(failure('denied'));
    ok(await as('cp1', 'root', 'pässword').snapshot(patient));

    const app = material(await lab.issueClient('app'));
    expect(await client('cp1', { tls: app }).range(query, patient)).toEqual(failure('denied'));
    const login = { user: 'root', password: 'pässword' };
    ok(await client('cp1', { tls: app, login }).range(query, patient));

    const shared = new SharedToken();
    ok(await as('cp1', 'root', 'pässword', shared).range(query, patient));
    ok(await as('cp2', 'root', 'never sent', shared).range(query, patient));

    // Setting a password ends that user's tokens, as their expiry does.
    await lab.etcdctl(['user', 'passwd', 'root', '--interactive=false'], { input: 'pässword\n' });
    await settle();
    expect(await as('cp1', 'root', 'stale', shared).range(query, patient)).toEqual(failure('auth'));
    ok(await root.range(query, patient));

    await lab.etcdctl(['auth', 'disable']);
    await settle();
    ok(await root.range(query, patient));
  });

  test('without quorum a member still tells its state; restarted, only on its peer port', async () => {
    const etcd = client('cp1');
    const { clusterId, memberId } = ok(await etcd.status(patient));
    await lab.kill('cp2', 'cp3');
    await eventually(() => etcd.status(patient)).toMatchObject({ leaderId: undefined, alarms: [] });
    const key = '/t/a';
    ok(await etcd.range({ key, serializable: true }, patient));
    await eventually(() => etcd.range({ key, requireLeader: true }, brief)).toEqual(
      failure('no-leader'),
    );
    // One call's deadline must not cut short another on the same connection.
    const propose = (limit) => etcd.disarm({ memberId, type: 'NOSPACE' }, limit);
    const [short, long] = await Promise.all([propose(brief), propose(patient)]);
    expect([short, long]).toEqual([failure('hung'), failure('timeout')]);

    await lab.kill('cp1');
    expect(await etcd.status(patient)).toEqual(failure('refused'));
    await lab.launch('cp1');
    await eventually(() => peerMembers(peer('cp1'), brief)).toMatchObject({ clusterId });
    expect(await etcd.status(brief)).toEqual(failure('hung'));
    await lab.start('cp2');
    expect(await etcd.status(patient)).toMatchObject({ memberId });
  });
});

test('over plain HTTP, an alarm is seen and disarmed, and a cut snapshot fails', async () => {
  const settings = { 'quota-backend-bytes': String(12 << 20) };
  const lab = await withLab({ size: 1, tls: false, keys: 1, settings });
  const url = lab.host('cp1').clientUrl;
  const etcd = open({ url: url.replace('http://', '') });
  const fill = () => lab.etcdctl(['put', 'big'], { input: 'x'.repeat(1_400_000) }).catch(String);
  await eventually(fill).toMatch(/space exceeded/);
  const alarms = [{ memberId: ok(await etcd.status(patient)).memberId, type: 'NOSPACE' }];
  await eventually(() => etcd.status(patient)).toMatchObject({ alarms });
  const before = await lab.status('cp1');
  expect(await etcd.nudge(patient)).toMatchObject({ alarms });
  const after = await lab.status('cp1');
  expect([after.index > before.index, after.revision]).toEqual([true, before.revision]);
  expect(await etcd.disarm(alarms[0], patient)).toMatchObject({ alarms });
  expect(await lab.etcdctl(['alarm', 'list'])).toBe('');

  const overTls = await open({ url: url.replace('http:', 'https:') }).status(patient);
  expect(overTls).toEqual(failure('not-etcd', /not speak TLS/));

  // The database is larger than the window, so the member cannot have sent it all yet.
  const drain = async ({ chunks }) => {
    for await (const _ of chunks);
  };
  const stalled = ok(await etcd.snapshot({ timeoutMs: 3000 }));
  const cut = ok(await open({ url }).snapshot(patient));
  await lab.freeze('cp1');
  await expect(drain(stalled)).rejects.toMatchObject({ failed: failure('hung', /stalled/) });
  await lab.kill('cp1');
  await expect(drain(cut)).rejects.toMatchObject({ failed: failure('hung', /broke/) });
});

test('over plain HTTP, a password is asked for and accepted', async () => {
  const lab = await withLab({ size: 1, tls: false, keys: 1 });
  await lab.etcdctl(['user', 'add', 'root:secret']);
  await lab.etcdctl(['auth', 'enable']);
  const url = lab.host('cp1').clientUrl;
  const query = { key: '\0', rangeEnd: '\0' };
  expect(await open({ url }).range(query, patient)).toEqual(failure('auth', /user name is empty/));
  const login = { user: 'root', password: 'secret' };
  expect(await open({ url, login }).range(query, patient)).toMatchObject({ count: 1 });
});

test('IPv6', async ({ skip }) => {
  const addresses = Object.values(networkInterfaces()).flat();
  skip(!addresses.some(({ address }) => address === '::1'), 'this machine has no ::1');
  const lab = await withLab({ size: 1, address: '::1', keys: 1 });
  const { clientUrl, peerUrl } = lab.host('cp1');
  const tls = material(lab.tls);
  const host = await connectHost({ kind: 'exec', prefix: ['env'], sudo: false });
  onTestFinished(() => host.close());
  const { memberId } = await lab.status('cp1');
  for (const dial of [undefined, (...where) => host.dial(...where)]) {
    expect(hex(ok(await open({ url: clientUrl, tls, dial }).status(patient)).memberId)).toBe(
      memberId,
    );
    const { members } = ok(await peerMembers({ url: peerUrl, tls, dial }, patient));
    expect(members[0].peerUrls).toEqual([peerUrl]);
  }
});
