import { mkdirSync, rmSync } from 'node:fs';
import { removeMember } from '../membership.ts';
import type { Scenario } from './scenario.ts';
import { caughtUp, deadPeerUrl, exited, extraMember, leaderless, ledBy, restart } from './steps.ts';

export const members: Scenario[] = [
  {
    name: 'orphan',
    description: 'a fourth member is still registered, though its host was destroyed',
    prefers: { size: 4 },
    async stage(lab) {
      const name = await extraMember(lab);
      await ledBy(lab, 'cp1');
      await lab.destroy(name);
    },
  },
  {
    name: 'recreated-in-place',
    description: "a new machine has cp3's name and address, and no trace of etcd",
    async stage(lab) {
      const host = lab.host('cp3');
      await ledBy(lab, 'cp1');
      await lab.kill('cp3');
      host.mark('supervised', false);
      for (const path of [host.config, host.dataDir, host.log, host.stateDir, host.path('pki')]) {
        rmSync(path, { recursive: true, force: true });
      }
      mkdirSync(host.stateDir, { mode: 0o700 });
    },
  },
  {
    name: 'twins',
    description: 'a fourth member, whose host was destroyed, is also named cp3',
    prefers: { size: 4 },
    async stage(lab) {
      const name = await extraMember(lab);
      await lab.moveLeader('cp1');
      lab.setConfig(name, { name: 'cp3' });
      await restart(lab, name);
      await caughtUp(lab);
      await lab.destroy(name);
    },
  },
  {
    name: 'joining',
    description: 'a new host was added as a learner, and has not started yet',
    async stage(lab) {
      await lab.join((await lab.addHost()).name, { until: 'added' });
    },
  },
  {
    name: 'stuck-learner',
    description: 'a new host runs as a learner, and nobody promotes it',
    async stage(lab) {
      await lab.join((await lab.addHost()).name, { until: 'started' });
      await caughtUp(lab);
    },
  },
  {
    name: 'typo-add',
    description: 'a cluster of one was given a second voter, at a wrong address',
    options: { size: 1 },
    async stage(lab) {
      await lab.etcdctl(['member', 'add', 'cp2', `--peer-urls=${deadPeerUrl(lab).origin}`]);
      await leaderless(lab, 'cp1');
    },
  },
  {
    name: 'removed-by-mistake',
    description: 'the healthy cp3 was removed with etcdctl, and has exited',
    async stage(lab) {
      await ledBy(lab, 'cp1');
      await removeMember(lab, (await lab.status('cp3')).memberId);
      await exited(lab.host('cp3'));
    },
  },
];
