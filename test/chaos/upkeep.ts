import { rmSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { etcdFolder } from '../../src/lab/binaries.ts';
import { fillerOn, unmountSmallDisk } from '../../src/lab/disk.ts';
import { clashPorts, dieOfFullDisk, lockOut } from '../../src/lab/scenarios/upkeep.ts';
import { writeScripts } from '../../src/lab/scripts.ts';
import { runAsRoot } from '../../src/lab/user.ts';
import { waitFor } from '../../src/lab/wait.ts';
import { metric } from '../../src/lab/witness.ts';
import { slowDisk } from './slow-disk.ts';
import type { Incident, Trial } from './trial.ts';

/** Of every cluster in the chaos run, so that it is soon filled. */
export const QUOTA_BYTES = 8 * 2 ** 20;

const overwrite = ({ lab }: Trial): Promise<string> =>
  lab.etcdctl(['put', '/filler'], { input: 'x'.repeat(QUOTA_BYTES / 8) });

/** A supervisor from an earlier incident would try starts of its own. */
function unsupervisedHost(trial: Trial): ReturnType<Trial['lab']['host']> {
  const host = trial.lab.host(trial.anyMember());
  host.mark('supervised', false);
  return host;
}

/** `repair` has to leave a member alone for as long as it cannot start. */
async function leftAlone(trial: Trial, name: string, code: string): Promise<void> {
  const log = trial.lab.host(name).readLog();
  await trial.finds(code);
  const ending = await trial.run('repair --yes --grace=0');
  if (ending.code !== 2) throw new Error(`repair exited with ${ending.code}`);
  if (trial.lab.host(name).readLog() !== log) throw new Error(`a start was tried on ${name}`);
}

const forAnyUser: Record<string, Incident> = {
  async nospace(trial) {
    await waitFor('NOSPACE', async () => {
      await overwrite(trial).catch(() => {});
      return /NOSPACE/.test(await trial.lab.etcdctl(['alarm', 'list']));
    });
    await trial.mend('repair');
    if (await trial.lab.etcdctl(['alarm', 'list'])) throw new Error('NOSPACE is still raised');
    await trial.lab.etcdctl(['del', '/filler']);
  },

  /** A small database: the finding takes 100 MiB, and the steps are the same. */
  async fragmented(trial) {
    const sizes = (): Promise<(number | undefined)[]> =>
      Promise.all(trial.lab.hosts.map((host) => metric(host, 'etcd_mvcc_db_total_size_in_bytes')));
    await overwrite(trial);
    await overwrite(trial);
    await trial.lab.etcdctl(['del', '/filler']);
    await trial.mend('defrag --compact');
    if ((await sizes()).some((size = Infinity) => size >= QUOTA_BYTES / 4))
      throw new Error('a database has not shrunk');
  },

  async 'cannot-start'(trial) {
    const host = unsupervisedHost(trial);
    await trial.lab.stop(host.name);
    await clashPorts(trial.lab, host.name);
    await leftAlone(trial, host.name, 'cannot-start');
    host.setConfig(host.addressSettings());
    await trial.mend('repair');
  },
};

const forRoot: Record<string, Incident> = {
  'slow-disk': slowDisk(0),
  elections: slowDisk(2),

  async 'disk-full'(trial) {
    const host = unsupervisedHost(trial);
    await dieOfFullDisk(trial.lab, host.name);
    await leftAlone(trial, host.name, 'disk-full');
    rmSync(fillerOn(host));
    await unmountSmallDisk(host);
    await trial.mend('repair');
  },

  async 'data-unreadable'(trial) {
    const name = trial.anyMember();
    await trial.lab.kill(name);
    await lockOut(trial.lab, name);
    await trial.mend('repair');
    runAsRoot(trial.lab, name);
  },
};

const forOwnEtcd: Record<string, Incident> = {
  /** One member runs 3.5.16 for a while, and `check` has to say so. */
  async 'version-unsafe'(trial) {
    const { lab } = trial;
    const { name, folder } = lab.host(trial.anyMember());
    for (const bin of [await etcdFolder('trixie'), lab.state.bin]) {
      await lab.kill(name);
      writeScripts(folder, name, bin);
      await trial.mend('repair');
      if (bin !== lab.state.bin) await trial.finds('version-unsafe');
    }
  },
};

/** None of these is cured by a new member. */
const keepingMembers =
  (incident: Incident): Incident =>
  async (trial) => {
    const before = await trial.lab.members();
    await incident(trial);
    if (!isDeepStrictEqual(await trial.lab.members(), before))
      throw new Error('a member was replaced');
  };

export const UPKEEP: ReadonlyMap<string, Incident> = new Map(
  Object.entries({
    ...forAnyUser,
    ...(process.getuid?.() === 0 ? forRoot : {}),
    // Only another 3.5 can share a cluster and its data with that release.
    ...(process.env['QUORATE_ETCD_DIR'] ? {} : forOwnEtcd),
  }).map(([kind, incident]) => [kind, keepingMembers(incident)]),
);
