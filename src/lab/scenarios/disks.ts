import { copyFileSync, mkdirSync, readdirSync, renameSync, rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../core/model/input-error.ts';
import type { Lab } from '../lab.ts';
import { allFinished, waitFor } from '../wait.ts';
import { metric } from '../witness.ts';
import type { Scenario } from './scenario.ts';
import { caughtUp, crashLoop, exited, ledBy, restart } from './steps.ts';
import { damageRecord, tearTail, walFolder } from './wal.ts';
import { stopFollower } from './steps.ts';

const QUOTA_BYTES = 2 * 1024 * 1024;
const SMALL_QUOTA = { settings: { 'quota-backend-bytes': String(QUOTA_BYTES) } };

export const disks: Scenario[] = [
  {
    name: 'wiped',
    description: 'cp3 is stopped, and its data folder is empty',
    stage: wipe,
  },
  {
    name: 'crash-loop',
    description: 'cp3 lost its data, and its supervisor restarts it into a panic, over and over',
    async stage(lab) {
      await wipe(lab);
      await crashLoop(lab, 'cp3', /tocommit\(\d+\) is out of range/);
    },
  },
  {
    name: 'corrupt',
    description: "a record in the middle of cp3's WAL is damaged, and etcd has exited",
    async stage(lab) {
      const [key = ''] = await lab.write(1);
      await lab.write(10);
      await stopFollower(lab);
      damageRecord(lab.host('cp3'), key);
      await failToStart(lab);
    },
  },
  {
    name: 'corrupt-old-db',
    description: "cp3's database is older than its raft snapshot, and etcd has exited",
    async stage(lab) {
      const host = lab.host('cp3');
      const snapFolder = join(host.dataDir, 'member/snap');
      const snapshots = (): string[] => readdirSync(snapFolder).filter((f) => f.endsWith('.snap'));
      await stopFollower(lab);
      copyFileSync(join(snapFolder, 'db'), host.path('old.db'));
      host.setConfig({ 'snapshot-count': '10' });
      await lab.start('cp3');
      const before = snapshots();
      await lab.write(30);
      await waitFor('a raft snapshot', () => snapshots().some((name) => !before.includes(name)));
      await stopFollower(lab);
      renameSync(host.path('old.db'), join(snapFolder, 'db'));
      await failToStart(lab);
    },
  },
  {
    name: 'corrupt-no-wal',
    description: 'cp3 is stopped, and has its database but no WAL',
    async stage(lab) {
      await stopFollower(lab);
      rmSync(walFolder(lab.host('cp3')), { recursive: true });
    },
  },
  {
    name: 'power-cut',
    description: 'a power cut has damaged the WAL or the database of every member',
    lasting: true,
    async stage(lab) {
      const [key = ''] = await lab.write(1);
      await lab.write(10);
      await caughtUp(lab);
      await lab.kill(...lab.hosts.map(({ name }) => name));
      for (const host of lab.hosts) {
        if (host.name === 'cp1' && lab.hosts.length > 1) damageRecord(host, key);
        else truncateSync(join(host.dataDir, 'member/snap/db'), 10_000);
      }
    },
  },
  {
    name: 'torn-tail',
    description: 'cp3 is stopped, and its WAL ends in half a record, which etcd can fix',
    async stage(lab) {
      await stopFollower(lab);
      tearTail(lab.host('cp3'));
    },
  },
  {
    name: 'unmounted',
    description: "cp3 is stopped, and its data folder is a declared volume's bare mount point",
    lasting: true,
    async stage(lab) {
      const host = lab.host('cp3');
      await stopFollower(lab);
      renameSync(host.dataDir, host.path('detached-disk'));
      mkdirSync(host.dataDir, { mode: 0o700 });
      lab.update('cp3', { volume: host.dataDir });
    },
  },
  {
    name: 'false-join',
    description: 'three clusters a host; in "events" all share a client URL, and cp3 is blank',
    lasting: true,
    options: { size: 3 },
    async stage(lab) {
      await allFinished([lab.addCluster('events'), lab.addCluster('cilium')]);
      const events = lab.cluster('events');
      await events.moveLeader('cp1');
      for (const name of ['cp2', 'cp3']) {
        events.setConfig(name, { 'advertise-client-urls': events.host('cp1').clientUrl });
        await restart(events, name);
      }
      await wipe(events);
    },
  },
  {
    name: 'nospace',
    description: 'the database has reached its 2 MiB quota, and writes are refused',
    lasting: true,
    options: SMALL_QUOTA,
    stage: fill,
  },
  {
    name: 'nospace-wiped',
    description: 'as nospace, and cp3 has lost its data too',
    lasting: true,
    options: SMALL_QUOTA,
    async stage(lab) {
      await fill(lab);
      await wipe(lab);
    },
  },
];

async function wipe(lab: Lab): Promise<void> {
  await ledBy(lab, 'cp1');
  await lab.wipe('cp3');
}

/** Leaves etcd's complaint at the end of its log. */
async function failToStart(lab: Lab): Promise<void> {
  await lab.launch('cp3');
  await exited(lab.host('cp3'));
}

/**
 * Any member that finds no room as it applies a write raises an alarm of its own. So that cp1 alone
 * does, two writes fit for certain, and the third waits until cp1 will refuse it at the door.
 */
async function fill(lab: Lab): Promise<void> {
  const bytes = Math.floor(QUOTA_BYTES * 0.45);
  const put = (): Promise<string> =>
    lab.etcdctl(['put', '/stray/filler'], { on: 'cp1', input: 'x'.repeat(bytes) });
  await put();
  await put();
  await waitFor('the database to grow', async () => {
    const size = await metric(lab.host('cp1'), 'etcd_mvcc_db_total_size_in_bytes');
    return size !== undefined && size > 2 * bytes;
  });
  await put().catch((error: unknown) => {
    if (!messageOf(error).includes('database space exceeded')) throw error;
  });
  await waitFor('the alarm', async () => /NOSPACE/.test(await lab.etcdctl(['alarm', 'list'])));
  await caughtUp(lab);
}
