import { copyFileSync, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../core/model/input-error.ts';
import type { Lab } from '../lab.ts';
import { allFinished, waitFor } from '../wait.ts';
import type { Scenario } from './scenario.ts';
import { caughtUp, crashLoop, exited, ledBy, restart } from './steps.ts';
import { damageRecord, tearTail, walFolder } from './wal.ts';

const SMALL_QUOTA = { settings: { 'quota-backend-bytes': String(2 * 1024 * 1024) } };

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
      await stop(lab);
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
      await stop(lab);
      copyFileSync(join(snapFolder, 'db'), host.path('old.db'));
      host.setConfig({ 'snapshot-count': '10' });
      await lab.start('cp3');
      const before = snapshots();
      await lab.write(30);
      await waitFor('a raft snapshot', () => snapshots().some((name) => !before.includes(name)));
      await stop(lab);
      renameSync(host.path('old.db'), join(snapFolder, 'db'));
      await failToStart(lab);
    },
  },
  {
    name: 'corrupt-no-wal',
    description: 'cp3 is stopped, and has its database but no WAL',
    async stage(lab) {
      await stop(lab);
      rmSync(walFolder(lab.host('cp3')), { recursive: true });
    },
  },
  {
    name: 'torn-tail',
    description: 'cp3 is stopped, and its WAL ends in half a record, which etcd can mend',
    async stage(lab) {
      await stop(lab);
      tearTail(lab.host('cp3'));
    },
  },
  {
    name: 'unmounted',
    description: "cp3 is stopped, and its data folder is a declared volume's bare mount point",
    lasting: true,
    async stage(lab) {
      const host = lab.host('cp3');
      await stop(lab);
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

async function stop(lab: Lab): Promise<void> {
  await ledBy(lab, 'cp1');
  await lab.stop('cp3');
}

async function wipe(lab: Lab): Promise<void> {
  await ledBy(lab, 'cp1');
  await lab.wipe('cp3');
}

/** Leaves etcd's complaint at the end of its log. */
async function failToStart(lab: Lab): Promise<void> {
  await lab.launch('cp3');
  await exited(lab.host('cp3'));
}

async function fill(lab: Lab): Promise<void> {
  const put = { on: 'cp1', input: 'x'.repeat(256 * 1024) };
  await waitFor('the quota to be reached', () =>
    lab.etcdctl(['put', '/stray/filler'], put).then(
      () => false,
      (error: unknown) => messageOf(error).includes('database space exceeded'),
    ),
  );
  await waitFor('the alarm', async () => /NOSPACE/.test(await lab.etcdctl(['alarm', 'list'])));
  await caughtUp(lab);
}
