import { join } from 'node:path';
import type { Lab } from '../lab.ts';
import { waitFor } from '../wait.ts';
import type { Scenario } from './scenario.ts';
import { caughtUp, leaderless, ledBy, namesOf, restart, restoreByHand } from './steps.ts';

export const splits: Scenario[] = [
  {
    name: 'split-joiner',
    description: 'cp3 lists only itself, lost its disk, and serves a new cluster',
    prefers: { style: 'grown' },
    async stage(lab) {
      await ledBy(lab, 'cp1');
      await foundAgain(lab, 'cp3');
      await stray(lab, 'cp3', 5);
    },
  },
  {
    name: 'split-founder',
    description: 'the founder, cp1, lost its disk and made a new cluster under its old IDs',
    lasting: true,
    options: { style: 'grown', size: 3 },
    async stage(lab) {
      // From 3.6 on, a leader with under 100 entries has no snapshot to offer cp1, and panics.
      await lab.write(110);
      const { index } = await silence(lab);
      await foundAgain(lab, 'cp1');
      // With a shorter log than the others' it would crash, or be spliced onto theirs.
      await stray(lab, 'cp1', index + 100);
      await lab.start('cp2', 'cp3');
      await waitFor('cp1 to hear of the real leader', async () => {
        const [own, real] = await Promise.all([lab.status('cp1'), lab.status('cp2')]);
        return own.leaderId !== '0' && own.leaderId === real.leaderId;
      });
    },
  },
  {
    name: 'split-majority',
    description: 'cp1 and cp2 serve new clusters, ahead in term and revision; the real cp3 hangs',
    lasting: true,
    options: { style: 'grown', size: 3 },
    async stage(lab) {
      const { term, index } = await silence(lab);
      await foundAgain(lab, 'cp1', 'cp2');
      const outrun = async (name: string): Promise<void> => {
        await stray(lab, name, index + 20);
        // Each start of a cluster of one is a new term.
        for (let its = (await lab.status(name)).term; its <= term; its++) await restart(lab, name);
      };
      await outrun('cp1');
      await outrun('cp2');
      await lab.launch('cp3');
      await leaderless(lab, 'cp3');
    },
  },
  {
    name: 'spliced',
    description: 'cp1 founded itself again, then rejoined: all looks equal but five of its keys',
    lasting: true,
    options: { style: 'grown', size: 3, keys: 20 },
    async stage(lab) {
      await silence(lab);
      await foundAgain(lab, 'cp1');
      // These take the term and indexes of keys that the founder wrote before anyone joined it.
      await stray(lab, 'cp1', 5);
      await lab.start('cp2', 'cp3');
      await caughtUp(lab);
    },
  },
  {
    name: 'rival-restore',
    description: 'cp3 serves an old snapshot as a cluster of one, while the others run on',
    async stage(lab) {
      const snapshot = join(lab.folder, 'old-snapshot.db');
      await ledBy(lab, 'cp1');
      await lab.etcdctl(['snapshot', 'save', snapshot], { on: 'cp1' });
      await lab.write(10);
      await lab.kill('cp3');
      await restoreByHand(lab, 'cp3', snapshot);
      await lab.start('cp3');
      await stray(lab, 'cp3', 5);
    },
  },
  {
    name: 'all-lost',
    description: 'every member lost its disk, and serves an empty cluster of its own',
    lasting: true,
    prefers: { style: 'grown' },
    stage: (lab) => foundAgain(lab, ...namesOf(lab)),
  },
];

/** Leaves every configuration as `kubeadm upgrade node` does, then wipes and starts these hosts. */
async function foundAgain(lab: Lab, ...names: string[]): Promise<void> {
  for (const host of lab.hosts) {
    const alone = `${host.name}=${host.peerUrl}`;
    host.setConfig({ 'initial-cluster': alone, 'initial-cluster-state': null });
  }
  await lab.wipe(...names);
  await lab.start(...names);
}

/** Stops the cluster, which would otherwise race a new founder, and says how far it had come. */
async function silence(lab: Lab): Promise<{ term: number; index: number }> {
  await ledBy(lab, 'cp1');
  const status = await lab.status('cp3');
  await lab.stop('cp3');
  await lab.kill('cp1');
  await lab.stop('cp2');
  return status;
}

const stray = (lab: Lab, on: string, count: number): Promise<string[]> =>
  lab.write(count, { on, record: false });
