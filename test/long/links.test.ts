import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { etcdFolder } from '../../src/lab/binaries.ts';
import { http } from '../../src/lab/http.ts';
import { quorate, withLab } from '../support/lab.ts';
import { SERIES } from '../support/versions.ts';

const PATIENT = { timeout: 60_000, interval: 250 };

/** Stands before a peer port. `holds` is given the head of each request, and may leave it unanswered. */
async function relay(from: URL, to: URL, holds = (_head: string) => false) {
  const [passed, held] = [new Map<Socket, string>(), new Set<Socket>()];
  const rules = { holds };
  const server = createServer((socket) => {
    let onward: Socket;
    socket.on('error', () => {}).on('close', () => (passed.delete(socket), onward?.destroy()));
    socket.on('data', (chunk) => {
      if (rules.holds(String(chunk))) held.add(socket);
      if (held.has(socket)) return;
      if (!onward) {
        passed.set(socket, String(chunk));
        onward = connect(Number(to.port), to.hostname).on('error', () => {});
        onward.on('close', () => socket.destroy()).pipe(socket);
      }
      onward.write(chunk);
    });
  }).listen(Number(from.port), from.hostname);
  await once(server, 'listening');
  const close = () => {
    for (const socket of [...passed.keys(), ...held]) socket.destroy();
    server.close();
  };
  onTestFinished(close);
  return { rules, passed, held, close };
}

for (const { folder, version } of SERIES)
  test(
    `etcd ${version}: a link that is only counted as down is no partition, and one that is half down is`,
    { tags: folder === SERIES.at(-1).folder ? [] : ['heavy'] },
    async () => {
      const lab = await withLab({ etcd: folder, tls: false, keys: 1 });
      const [cp1, cp3] = [lab.host('cp1'), lab.host('cp3')];
      const [id1, id3] = [(await lab.status('cp1')).memberId, (await lab.status('cp3')).memberId];
      const gauge = async (host, peer) =>
        new RegExp(`active_peers.*Remote="${peer}"} (\\d)`).exec(
          await http(`${host.metricsUrl}/metrics`),
        )?.[1];
      const partitions = async () => {
        const run = await quorate(['check', '--json', '--timeout=10s', '--config', lab.config]);
        return run.json().clusters[0].findings.filter(({ code }) => code === 'partial-partition');
      };
      const streams = () =>
        cp1
          .readLog()
          .split('\n')
          .filter((line) => /established.*stream/i.test(line) && line.includes(id3)).length;

      await lab.stop('cp3');
      await lab.moveLeader('cp1', ['cp1', 'cp2']);
      const [front, back] = [new URL(cp3.peerUrl), new URL(cp3.peerUrl)];
      back.port = String(lab.takePorts());
      lab.setConfig('cp3', { 'listen-peer-urls': back.origin });
      const { rules, passed, held } = await relay(front, back);
      const isFromCp1 = (head: string) => head.includes(`X-Server-From: ${id1}`);
      // With no stream, the leader posts its messages. These hang, as at a pod's old address.
      rules.holds = (head) => head.startsWith('POST /raft ') && isFromCp1(head);
      await expect.poll(() => held.size, PATIENT).toBeGreaterThan(0);
      const before = streams();
      await lab.start('cp3');
      await expect.poll(streams, PATIENT).toBeGreaterThanOrEqual(before + 4);
      await expect
        .poll(() => (held.forEach((socket) => socket.destroy()), gauge(cp1, id3)), PATIENT)
        .toBe('0');
      await lab.write(1, { on: 'cp3' });
      expect(await partitions()).toEqual([]);
      // The report that ends a change goes by its last, quick look.
      const changed = await quorate(['harden', '--yes', '--timeout=10s', '--config', lab.config]);
      expect([changed.code, changed.stdout]).toEqual([0, expect.stringContaining('Done')]);
      expect(changed.stdout).not.toContain('partial-partition');
      expect(await gauge(cp1, id3)).toBe('0');

      // cp3 can still dial cp1. cp1 dials in vain.
      rules.holds = isFromCp1;
      for (const [socket, head] of passed) if (isFromCp1(head)) socket.destroy();
      await lab.write(1, { on: 'cp3' });
      expect(await partitions()).toMatchObject([
        { summary: expect.stringMatching(/cp3.*cp1|cp1.*cp3/) },
      ]);
    },
  );

test(
  'before etcd 3.6, nobody joins beside a peer port that never answers',
  { tags: 'heavy' },
  async () => {
    const lab = await withLab({ etcd: await etcdFolder('sid'), size: 5, tls: false, keys: 1 });
    await lab.moveLeader('cp1');
    await lab.addHost();
    await lab.powerOff('cp5');
    const silent = [lab.host('cp5').clientUrl, lab.host('cp5').peerUrl].map((url) => new URL(url));
    const relays = await Promise.all(silent.map((url) => relay(url, url, () => true)));
    const add = () => quorate(['member', 'add', 'cp6', '--yes', '--config', lab.config]);
    const refused = await add();
    expect([refused.code, (refused.stdout + refused.stderr).replaceAll(/\s+/g, ' ')]).toEqual([
      2,
      expect.stringContaining('for ever on cp5, whose peer port'),
    ]);
    expect(await lab.members()).toHaveLength(5);

    for (const { close } of relays) close();
    const added = await add();
    expect(await lab.members(), added.stdout + added.stderr).toContainEqual(
      expect.objectContaining({ name: 'cp6', learner: false }),
    );
  },
);
