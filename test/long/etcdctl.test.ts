import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { hex } from '../../src/core/model/id.ts';
import { EtcdClient } from '../../src/etcd/client/client.ts';
import { EtcdctlClient } from '../../src/etcd/etcdctl/client.ts';
import { Variables } from '../../src/etcd/etcdctl/variables.ts';
import { versionAgreed } from '../support/incident.ts';
import { sharedLab } from '../support/lab.ts';
import { SERIES } from '../support/versions.ts';

const patient = { timeoutMs: 30_000 };

function ok(reply) {
  expect(reply, reply.reason).toMatchObject({ kind: 'ok' });
  return reply;
}

describe.for(SERIES)('through the etcdctl of $version', ({ folder }) => {
  const lab = sharedLab({ etcd: folder, size: 1, keys: 5 });
  const running = new Set();

  /** As the kubelet would run it: hanging up closes its input, and sends no signal. */
  const start = async ({ words: [program, ...words], input, onOutput }, _signal?, env = {}) => {
    const path = program === 'env' ? '/usr/bin/env' : join(folder, program);
    const child = spawn(path, words, { env: { PATH: folder, ...env } });
    running.add(child);
    onTestFinished(() => void child.kill());
    let stderr = '';
    child.stdout.on('data', onOutput);
    child.stderr.on('data', (text) => (stderr += text));
    child.stdin.on('error', () => {}).write(input ?? '');
    const ended = new Promise((done) =>
      child.on('close', (exitCode) => (running.delete(child), done({ exitCode, stderr }))),
    );
    return { ended, close: () => child.stdin.end() };
  };

  function clients(url = lab().host('cp1').clientUrl, starts = [start], known = {}) {
    const { ca, cert, key } = lab().tls;
    const flags = [`--cacert=${ca}`, `--cert=${cert}`, `--key=${key}`];
    const ways = starts.map((one) => ({
      etcdctl: { start: one, flags, variables: new Variables(known) },
      url,
      isOwn: true,
    }));
    const tls = { ca: readFileSync(ca), cert: readFileSync(cert), key: readFileSync(key) };
    const both = [new EtcdctlClient(url, () => ways), new EtcdClient({ url, tls })];
    onTestFinished(() => both.forEach((one) => one.close()));
    return both;
  }

  async function alike(call) {
    const [ours, theirs] = clients();
    const reply = await call(ours);
    expect(reply).toEqual(await call(theirs));
    return reply;
  }

  test('any bytes are put once, and read as gRPC reads them', async () => {
    const [client] = clients();
    const odd = Buffer.from([...Array(256).keys()]);
    const kvs = [odd, Buffer.from('-a "b" \\'), Buffer.from('plain')].map((key, at) => ({
      key,
      value: at === 2 ? Buffer.alloc(0) : Buffer.concat([key, odd]),
      lease: 0n,
    }));
    expect(ok(await client.create([kvs[1]], patient)).created).toEqual([true]);
    expect(ok(await client.create(kvs, patient)).created).toEqual([true, false, true]);
    for (const { key, value } of kvs)
      expect(ok(await alike((one) => one.range({ key }, patient))).kvs[0].value).toEqual(value);
    for (const query of [
      { key: '\0', rangeEnd: '\0', keysOnly: true, limit: 3, serializable: true },
      { key: '\0', rangeEnd: '\0', countOnly: true },
      { key: 'plain\0', rangeEnd: '\0' },
      { key: '\0', countOnly: true, revision: 1 },
      { key: '-', rangeEnd: 'q' },
      {
        key: '\0',
        rangeEnd: Buffer.from('q'),
        keysOnly: true,
        limit: 3,
        revision: 3,
        serializable: true,
      },
    ])
      ok(await alike((one) => one.range(query, patient)));
  });

  test('status, members and hashes keep their 64 bits, and say who answered', async () => {
    // Two readings are alike only once etcd has written its last entry and committed its database.
    await versionAgreed(lab());
    await lab().etcdctl(['defrag']);
    const { memberId, revision } = ok(await alike((one) => one.status(patient)));
    expect(hex(memberId)).toBe((await lab().status('cp1')).memberId);
    ok(await alike((one) => one.memberList(patient)));
    ok(await alike((one) => one.hashKv(revision - 1, patient)));
    const other = { ...patient, expect: { memberId: memberId + 1n } };
    expect((await clients()[0].defragment(other)).fault).toBe('wrong-responder');
    const [, id] = /lease (\w+) granted/.exec(await lab().etcdctl(['lease', 'grant', '600']));
    expect(ok(await alike((one) => one.lease(BigInt(`0x${id}`), patient))).isAlive).toBe(true);
    expect(ok(await alike((one) => one.lease(7n, patient))).isAlive).toBe(false);
  });

  test('a watch gives the history, tells of a compaction, and leaves no process', async () => {
    const [client] = clients();
    await lab().etcdctl(['del', 'plain']);
    const { revision } = ok(await client.status(patient));
    const history = async (one) => {
      const events = [];
      const span = { first: 2, last: revision };
      return { ...(await one.events(span, (event) => events.push(event), patient)), events };
    };
    expect(ok(await alike(history)).events.at(-1).deleted).toBe(true);
    ok(await client.compact(revision, patient));
    expect(ok(await alike(history)).compactRevision).toBe(revision);
    expect((await client.compact(revision, patient)).reason).toMatch(/has been compacted/);
    const early = await client.range({ key: '\0', revision: 1 }, patient);
    expect(early.reason).toMatch(/has been compacted/);
    await expect.poll(() => running.size, { timeout: 30_000 }).toBe(0);
  });

  test.for([
    ['in its text', true],
    ['in its image', false],
  ])("the pod's variables, %s, neither stop a call nor send it elsewhere", async ([, isKnown]) => {
    const env = {
      ETCDCTL_ENDPOINTS: (await lab().addHost()).clientUrl,
      ETCDCTL_CACERT: lab().tls.ca,
      ETCDCTL_COMMAND_TIMEOUT: '1ns',
      ETCDCTL_WRITE_OUT: 'table',
      ETCDCTL_KEY: '',
      ETCDCTL_REV: '1',
      ...(isKnown && { ETCDCTL_API: '2', ETCDCTL_WATCH_KEY: 'k', ETCDCTL_USER: 'root' }),
    };
    const inPod = (request, signal) => start(request, signal, env);
    const [client, theirs] = clients(undefined, [inPod], isKnown ? env : {});
    const [{ memberId, revision }] = (
      await Promise.all([client.status(patient), client.memberList(patient)])
    ).map(ok);
    const query = { key: '\0', rangeEnd: '\0', revision };
    expect(ok(await client.range(query, patient))).toEqual(await theirs.range(query, patient));
    ok(await client.moveLeader(memberId, patient));
  });

  test('in an image with no env, only variables that lead to this member will do', async () => {
    const own = lab().host('cp1').clientUrl;
    const clientWith = (endpoints: string) => {
      const env = { ETCDCTL_ENDPOINTS: endpoints, ETCDCTL_DIAL_TIMEOUT: '30s' };
      const said = 'exec: "env": executable file not found in $PATH';
      const inPod = async (request, signal) =>
        request.words[0] === 'env'
          ? { ended: Promise.reject(new Error(said)), close() {} }
          : start(request, signal, env);
      return clients(own, [inPod], env)[0];
    };
    ok(await clientWith(own).defragment(patient));
    expect(await clientWith(`${own},${own}`).status(patient)).toMatchObject({
      fault: 'no-path',
      reason: expect.stringMatching(/sets ETCDCTL_ENDPOINTS, .* no env/),
    });
  });

  test('members and alarms are changed', async () => {
    const [client] = clients();
    const { memberId } = ok(await client.defragment(patient));
    ok(await client.grantLease(5, patient));
    expect(ok(await client.disarm({ type: 'NOSPACE', memberId }, patient)).alarms).toEqual([]);
    const url = (await lab().addHost()).peerUrl;
    const { added } = ok(await client.addLearner([url], patient));
    expect(await lab().members()).toHaveLength(2);
    expect((await client.promote(added.id, patient)).reason).toMatch(/can only promote/);
    expect(ok(await client.remove(added.id, patient)).members).toHaveLength(1);
    ok(await client.update(memberId, [url], patient));
    expect((await lab().members())[0].peerUrls).toEqual([url]);
  });

  test("a broken way is not the member's fault, and no change is sent twice", async () => {
    const closed = (await lab().addHost()).clientUrl;
    expect((await clients(closed)[0].status({ timeoutMs: 3000 })).fault).toBe('refused');
    const url = lab().host('cp1').clientUrl;
    const refusing = () => Promise.reject(new Error('no kubelet'));
    expect(await clients(url, [refusing])[0].status(patient)).toMatchObject({
      fault: 'no-path',
      reason: 'no kubelet',
    });
    ok(await clients(url, [refusing, start])[0].defragment(patient));
    let sent = 0;
    const dropping = async (request) => {
      if (request.words.includes('status')) return start(request);
      sent += 1;
      return { ended: Promise.reject(new Error('dropped')), close() {} };
    };
    const [client] = clients(url, [dropping, dropping]);
    expect([(await client.defragment(patient)).fault, sent]).toEqual(['path-lost', 1]);
  });
});
