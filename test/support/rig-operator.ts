import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { beforeEach, expect, inject, onTestFinished } from 'vitest';
import { rig } from './rig.ts';

export const NODES = ['cp1', 'cp2', 'cp3'];
export const PATIENT = ['--timeout', '10s'];

/** Asks seldom, since each `check` over ssh takes CPU from the nodes that it waits for. */
export const eventually = (ask, timeout = 240_000) => expect.poll(ask, { timeout, interval: 2500 });
export const onEach = (nodes, script) => Promise.all(nodes.map((node) => rig.exec(node, script)));
export const from = (node) => ['--ssh', `ops@${node}`];

/** A file of the operator's, for as long as the test runs. */
export function operatorFile(name, content) {
  const folder = mkdtempSync(join(tmpdir(), 'quorate-operator-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, name), content, { mode: 0o600 });
  return join(folder, name);
}

/** An ssh configuration that knows the nodes' keys and nothing else, and the key that they accept. */
export function loginFromScratch() {
  const config = `UserKnownHostsFile ${join(rig.sshFolder, 'known_hosts')}\nIdentityAgent none\n`;
  return {
    flags: ['--ssh-config', operatorFile('config', config)],
    key: operatorFile("it's 100% a key", readFileSync(join(rig.sshFolder, 'id_ed25519'))),
  };
}

/** Each test starts from what the last one left, so after a failure the rest would only time out. */
export function asOneStory() {
  let failed;
  beforeEach(({ task, skip, onTestFailed }) => {
    skip(failed !== undefined, `it follows from "${failed}", which failed`);
    onTestFailed(() => void (failed = task.name));
  });
}

/** Runs quorate, and fails with all that it printed unless it exits as expected. */
export async function quorate(args, exitCode = 0) {
  const result = await rig.quorate([...args, ...PATIENT]);
  const transcript = `quorate ${args.join(' ')}\n${result.stdout}${result.stderr}`;
  expect(result.code, transcript).toBe(exitCode);
  return result;
}

/** What `check` reports of its first cluster. `found` is each warning or worse, as "CODE HOST". */
export async function check(target) {
  return reportOf(await rig.quorate(['check', '--json', ...target, ...PATIENT]));
}

export function reportOf(result) {
  const { clusters } = result.json();
  const { findings } = clusters[0];
  const found = findings
    .filter(({ severity }) => severity !== 'info')
    .map(({ code, host }) => (host ? `${code} ${host}` : code));
  const about = (code) => JSON.stringify(findings.filter((finding) => finding.code === code));
  return { ...clusters[0], exitCode: result.code, clusters, found, about };
}

/** What etcdctl says the members are: their IDs by name. */
export async function memberIds(on) {
  const rows = (await rig.etcdctl(on, ['member', 'list'])).trim().split('\n');
  return Object.fromEntries(rows.map((row) => row.split(', ')).map(([id, , name]) => [name, id]));
}

export const serves = (node) =>
  rig.etcdctl(node, ['endpoint', 'health']).then(
    () => true,
    () => false,
  );

/** By etcdctl: these nodes are all the voters, each serves, and they hold the same data. */
export async function expectWhole(nodes = NODES) {
  await eventually(async () => {
    const lists = await Promise.all(nodes.map((node) => rig.etcdctl(node, ['member', 'list'])));
    const voters = [...lists[0].matchAll(/started, (\w+),.*false$/gm)].map(([, name]) => name);
    const [{ Status }] = JSON.parse(await rig.etcdctl(nodes[0], ['endpoint', 'status', '-wjson']));
    const hashes = nodes.map(async (node) => {
      const args = ['endpoint', 'hashkv', '-wjson', `--rev=${Status.header.revision}`];
      return JSON.parse(await rig.etcdctl(node, args))[0].HashKV.hash;
    });
    return {
      members: lists[0].trim().split('\n').length,
      voters: voters.sort((a, b) => a.localeCompare(b)),
      lists: new Set(lists).size,
      hashes: new Set(await Promise.all(hashes)).size,
      serving: (await Promise.all(nodes.map(serves))).every(Boolean),
    };
  }, 60_000).toEqual({ members: nodes.length, voters: nodes, lists: 1, hashes: 1, serving: true });
}

export async function makeLeader(node) {
  const id = (await memberIds(node))[node];
  await eventually(async () => {
    const status = await rig.etcdctl(node, ['endpoint', 'status', '--cluster']);
    const [, url = ''] = /^(\S+),(?: [^,]+,){3} true/m.exec(status) ?? [];
    const leader = NODES.find((one) => url.includes(rig.address(one)));
    if (leader && leader !== node) await rig.etcdctl(leader, ['move-leader', id]);
    return leader;
  }).toBe(node);
}

/** The disk is replaced under a running etcd, which its supervisor then starts again. */
export const loseDisk = (node, dataDir = '/var/lib/etcd') =>
  rig.exec(
    node,
    `pids=$(pgrep -x etcd) || :
    [ -z "$pids" ] || kill -STOP $pids
    rm -rf ${dataDir}/member
    [ -z "$pids" ] || kill -KILL $pids`,
  );

/** Applies one nftables rule to what comes in to these nodes, for as long as `work` takes. */
export async function withFirewall(nodes, rule, work) {
  const table = `table inet test { chain in { type filter hook input priority 0; ${rule}; }; }`;
  await onEach(nodes, `echo '${table}' | nft -f -`);
  try {
    return await work();
  } finally {
    await onEach(nodes, 'nft delete table inet test');
  }
}

/** Puts the built CLI on a node, and lets ops, but not root, log in to the others from there. */
export async function installQuorate(node) {
  const put = (script, input) => rig.exec(node, script, { input });
  const build = spawnSync('tar', ['-C', dirname(inject('quorate')), '-c', '.'], {
    maxBuffer: 1 << 30,
  });
  await put(
    'mkdir -p /opt/quorate; tar -C /opt/quorate -x; chmod -R a+rX /opt/quorate',
    build.stdout,
  );
  await put('cat >/opt/quorate/node; chmod 755 /opt/quorate/node', readFileSync(process.execPath));
  await put(
    'cat >/usr/local/bin/quorate; chmod 755 /usr/local/bin/quorate',
    '#!/bin/sh\nexec /opt/quorate/node /opt/quorate/quorate.js "$@"\n',
  );
  for (const name of ['id_ed25519', 'known_hosts']) {
    await put(
      `sudo -u ops sh -c 'umask 077; mkdir -p ~/.ssh; cat >~/.ssh/${name}'`,
      readFileSync(join(rig.sshFolder, name)),
    );
  }
}

export const sudoQuorateOn = (node, args) =>
  rig.admin(['ssh', `ops@${node}`, 'sudo', 'quorate', ...args, ...PATIENT]);
