// cp1 and cp2 have the deployment type `host`, and cp3 has `docker`.
import { expect, test } from 'vitest';
import {
  check,
  eventually,
  loginFromScratch,
  NODES,
  onEach,
  operatorFile,
  quorate,
  withFirewall,
} from '../../support/rig-operator.ts';
import { hardenByPlaybook } from '../../support/rig-ansible.ts';
import { rig } from '../../support/rig.ts';

const CLUSTERS = {
  main: { unit: 'etcd', port: 2379 },
  events: { unit: 'etcd-events', port: 2383 },
};

const HOSTS = NODES.map((node, at) => `node${at + 1} ansible_host=${rig.address(node)}`).join('\n');
const inventory = (more = '') => [
  '--inventory',
  operatorFile('hosts.ini', `[etcd]\n${HOSTS}\n[all:vars]\nansible_user=ops\n${more}`),
];

const FROM_OPERATOR = 'ip saddr { 198.18.0.2, 198.18.1.2 } reject';

async function etcdctl(cluster, node, args) {
  const endpoint = `--endpoints=https://${rig.address(node)}:${CLUSTERS[cluster].port}`;
  return (await rig.admin(['etcdctl', ...rig.etcdTls, endpoint, ...args])).stdout;
}

/** The voters' IDs, in the order of their names. */
async function votersOf(cluster) {
  const rows = (await etcdctl(cluster, 'cp1', ['member', 'list'])).matchAll(
    /^(\w+), started, (\S+),.*false$/gm,
  );
  return [...rows].toSorted((a, b) => a[2].localeCompare(b[2])).map(([, id]) => id);
}

async function expectMarkOnAll(cluster) {
  expect(await votersOf(cluster)).toHaveLength(3);
  for (const node of NODES)
    expect(await etcdctl(cluster, node, ['get', 'mark'])).toBe(`mark\n${cluster}\n`);
}

/** systemd then keeps starting it, on an empty disk. */
function loseDisk(cluster, node) {
  const { unit } = CLUSTERS[cluster];
  return rig.exec(
    node,
    `systemctl stop ${unit}; rm -r /var/lib/${unit}/member; systemctl start --no-block ${unit}`,
  );
}

export function kubespray() {
  test("Ansible's inventory leads to both clusters, with its key and through its bastion", async () => {
    for (const cluster of ['main', 'events'])
      await eventually(() => etcdctl(cluster, 'cp3', ['put', 'mark', cluster])).toBe('OK\n');
    const { flags, key } = loginFromScratch();
    const target = [
      ...flags,
      ...inventory(`ansible_ssh_private_key_file=${key}\n[bastion]\nbastion ansible_host=cp1`),
    ];
    const { clusters } = await withFirewall(['cp2', 'cp3'], FROM_OPERATOR, () => check(target));

    const seen = clusters.map(({ name, members, findings }) => ({
      name,
      healthy: members
        .filter(({ healthy }) => healthy)
        .map((member) => `${member.name} on ${member.host}`),
      codes: [...new Set(findings.map(({ code }) => code))],
    }));
    expect(seen).toEqual([
      {
        name: 'main',
        healthy: [1, 2, 3].map((n) => `etcd${n} on node${n}`),
        codes: ['amnesia-possible'],
      },
      {
        name: 'events',
        healthy: [1, 2, 3].map((n) => `etcd${n}-events on node${n}`),
        codes: ['amnesia-possible'],
      },
    ]);
  });

  // The next test needs this: with the full list, a new leader would refill an empty member.
  test("the playbook hardens both clusters, with Ansible's login and through the bastion", async () => {
    const { flags, key } = loginFromScratch();
    const hosts = `[etcd]\n${HOSTS}\n[bastion]\nbastion ansible_host=cp1\n`;
    const forAnsible = ['--become', '--user', 'ops', '--private-key', key, '--limit', 'node2'];
    const changed = await withFirewall(['cp2', 'cp3'], FROM_OPERATOR, () =>
      hardenByPlaybook(hosts, { forAnsible, forQuorate: flags }),
    );

    expect(changed).toBe(1);
    const lists = await onEach(
      NODES,
      'grep -h ^ETCD_INITIAL_CLUSTER= /etc/etcd.env /etc/etcd-events.env',
    );
    expect(lists).toEqual(
      NODES.map(
        (node, at) =>
          `ETCD_INITIAL_CLUSTER=etcd${at + 1}=https://${rig.address(node)}:2380\n` +
          `ETCD_INITIAL_CLUSTER=etcd${at + 1}-events=https://${rig.address(node)}:2382\n`,
      ),
    );
  });

  test("one repair rejoins a host's main member and a container's events member, and no other", async () => {
    const before = [await votersOf('main'), await votersOf('events')];
    const bystanders = () =>
      Promise.all([
        rig.exec('cp2', 'systemctl show -p InvocationID etcd-events'),
        rig.exec('cp3', "docker inspect -f '{{.State.StartedAt}}' etcd3"),
      ]);
    const untouched = await bystanders();
    await Promise.all([loseDisk('main', 'cp2'), loseDisk('events', 'cp3')]);

    const { stdout } = await quorate(['repair', '--yes', ...inventory()]);
    expect(stdout).toMatch(/Run no kubespray playbook/);
    const after = [await votersOf('main'), await votersOf('events')];
    expect(after.map((ids, cluster) => ids.map((id, at) => id === before[cluster][at]))).toEqual([
      [true, false, true],
      [true, true, false],
    ]);
    await expectMarkOnAll('main');
    await expectMarkOnAll('events');
    expect(await bystanders()).toEqual(untouched);
  });

  test("recover rebuilds from the container's copy, with the etcd of its image", async () => {
    const events = await votersOf('events');

    await onEach(['cp1', 'cp2'], 'systemctl stop etcd; rm -r /var/lib/etcd/member');
    await eventually(async () => {
      const [{ Status }] = JSON.parse(
        await etcdctl('main', 'cp3', ['endpoint', 'status', '-w', 'json']),
      );
      return Status.errors;
    }).toContain('etcdserver: no leader');
    await quorate(['recover', '--yes', '--cluster', 'main', ...inventory()]);
    await expectMarkOnAll('main');
    expect(await votersOf('events')).toEqual(events);
  });
}
