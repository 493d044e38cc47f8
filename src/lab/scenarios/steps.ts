import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { LabHost } from '../host.ts';
import type { Lab } from '../lab.ts';
import { run } from '../run.ts';
import { waitFor } from '../wait.ts';
import { metric } from '../witness.ts';

export const namesOf = (lab: Lab): string[] => lab.hosts.map(({ name }) => name);

/** Waits until these members have applied the same entries. */
export async function caughtUp(lab: Lab, names: readonly string[] = namesOf(lab)): Promise<void> {
  await waitFor(`${names.join(', ')} to catch up`, async () => {
    const applied = await Promise.all(
      names.map((name) => metric(lab.host(name), 'etcd_server_proposals_applied_total')),
    );
    return applied.every((index) => index !== undefined && index === applied[0]);
  });
}

/** Settles who leads and what each member holds, so that a staging has one outcome. */
export async function ledBy(lab: Lab, name: string): Promise<void> {
  await lab.moveLeader(name);
  await caughtUp(lab);
}

/** Also the sign of life of a member that was started without quorum, and so serves nobody. */
export async function leaderless(lab: Lab, name: string): Promise<void> {
  await waitFor(
    `${name} to have no leader`,
    async () => (await metric(lab.host(name), 'etcd_server_has_leader')) === 0,
  );
}

export async function exited(host: LabHost): Promise<void> {
  await waitFor(`etcd to exit on ${host.name}`, () => host.pid() === undefined);
}

/** Puts a member under its supervisor, and waits until it has died twice with these words. */
export async function crashLoop(lab: Lab, name: string, words: RegExp): Promise<void> {
  const host = lab.host(name);
  await lab.supervise(name);
  for (let deaths = 0; deaths < 2; deaths++) {
    const before = host.readLog().length;
    await waitFor(`${name} to log ${words}`, () => words.test(host.readLog().slice(before)));
  }
}

export async function restart(lab: Lab, ...names: string[]): Promise<void> {
  await lab.stop(...names);
  await lab.start(...names);
}

/** The last host of an even number, after adding one if need be. */
export async function extraMember(lab: Lab): Promise<string> {
  const last = lab.hosts.at(-1);
  if (last && lab.hosts.length % 2 === 0) return last.name;
  const { name } = await lab.addHost();
  await lab.join(name);
  return name;
}

/** A peer URL at which nothing listens. */
export function deadPeerUrl(lab: Lab): URL {
  const url = new URL(lab.host('cp1').peerUrl);
  url.port = String(lab.takePorts());
  return url;
}

export async function stopFollower(lab: Lab): Promise<void> {
  await ledBy(lab, 'cp1');
  await lab.stop('cp3');
}

/** Replaces a stopped member's data with a snapshot, as a cluster of its own. */
export async function restoreByHand(
  lab: Lab,
  name: string,
  snapshot: string,
  members = [name],
): Promise<void> {
  const { dataDir, peerUrl } = lab.host(name);
  rmSync(dataDir, { recursive: true });
  // 3.4 has no etcdutl, and from 3.6 on etcdctl cannot restore.
  const etcdutl = join(lab.state.bin, 'etcdutl');
  const tool = existsSync(etcdutl) ? etcdutl : join(lab.state.bin, 'etcdctl');
  const flags = [
    `--name=${name}`,
    `--data-dir=${dataDir}`,
    `--initial-cluster=${members.map((one) => `${one}=${lab.host(one).peerUrl}`).join()}`,
    `--initial-advertise-peer-urls=${peerUrl}`,
    '--initial-cluster-token=restored',
  ];
  await run(tool, ['snapshot', 'restore', snapshot, ...flags], { env: {} });
}
