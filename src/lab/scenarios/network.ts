import { revocationList } from '../certificates.ts';
import type { Lab } from '../lab.ts';
import { harden } from '../membership.ts';
import { type HostState, writeAtomically } from '../state.ts';
import { waitFor } from '../wait.ts';
import type { Scenario } from './scenario.ts';
import { caughtUp, deadPeerUrl, leaderless, ledBy, namesOf, restart } from './steps.ts';

export const network: Scenario[] = [
  {
    name: 'moved',
    description: 'cp3 was restarted on other ports, and its old peer URL is still registered',
    async stage(lab) {
      await ledBy(lab, 'cp1');
      move(lab, 'cp3', { port: lab.takePorts() });
      await restart(lab, 'cp3');
    },
  },
  {
    name: 'moved-localhost',
    description: 'cp1 is registered at a localhost URL where it does not listen',
    async stage(lab) {
      const url = deadPeerUrl(lab);
      url.hostname = 'localhost';
      await ledBy(lab, 'cp2');
      await register(lab, 'cp1', url.origin);
    },
  },
  {
    name: 'moved-all',
    description: 'every member was restarted on other ports, and none can find another',
    async stage(lab) {
      const names = namesOf(lab);
      await ledBy(lab, 'cp1');
      await lab.kill(...names);
      for (const name of names) move(lab, name, { port: lab.takePorts() });
      await lab.launch(...names);
      for (const name of names) await leaderless(lab, name);
    },
  },
  {
    name: 'wrong-interface',
    description: "the healthy cp3 lives on its host's second address, 127.0.0.2 (Linux only)",
    options: { address: '127.0.0.1' },
    async stage(lab) {
      await ledBy(lab, 'cp1');
      move(lab, 'cp3', { address: '127.0.0.2' });
      await restart(lab, 'cp3');
      await register(lab, 'cp3', lab.host('cp3').peerUrl);
    },
  },
  {
    name: 'cut-link',
    description: 'cp3 and the leader, cp1, cannot reach each other; both reach cp2',
    lasting: true,
    options: { size: 3, tls: true },
    async stage(lab) {
      await lab.moveLeader('cp2');
      await prepareToCut(lab, 'cp3');
      await refuse(lab, 'cp3', ['cp1']);
      await refuse(lab, 'cp1', ['cp3']);
      await restart(lab, 'cp1');
      await lab.moveLeader('cp1');
      await lab.write(5, { on: 'cp1' });
      await leaderless(lab, 'cp3');
    },
  },
  {
    name: 'seen-from-outside',
    description: 'only cp1 can be reached, and it is cut off from cp2 and cp3, which still serve',
    lasting: true,
    options: { size: 3, tls: true },
    async stage(lab) {
      const others = ['cp2', 'cp3'];
      await lab.moveLeader('cp2');
      await prepareToCut(lab, 'cp1');
      await lab.kill(...others);
      await refuse(lab, 'cp1', others);
      for (const name of others) {
        await refuse(lab, name, ['cp1'], [lab.tls.cert]);
        // cp1 never learns of these ports, and so neither does anyone who asks it.
        move(lab, name, { clientPort: lab.takePorts() });
        lab.setReachable(name, false);
      }
      await lab.start(...others);
      await lab.write(10, { on: others });
      await leaderless(lab, 'cp1');
    },
  },
];

function move(lab: Lab, name: string, to: Partial<HostState>): void {
  lab.update(name, to);
  lab.setConfig(name, lab.host(name).addressSettings());
}

async function register(lab: Lab, name: string, peerUrl: string): Promise<void> {
  const update = ['member', 'update', (await lab.status(name)).memberId, `--peer-urls=${peerUrl}`];
  await waitFor(`${name} to be registered at ${peerUrl}`, () => lab.etcdctl(update));
  await harden(lab);
  await caughtUp(lab);
}

/**
 * A firewall that needs no root: the peer port hangs up on the certificates in a revocation list,
 * which etcd reads again for each new connection.
 */
async function refuse(
  lab: Lab,
  name: string,
  peers: readonly string[],
  alsoCertificates: readonly string[] = [],
): Promise<void> {
  const file = lab.host(name).path('pki/cut-off.crl');
  const theirs = peers.flatMap((peer) =>
    ['peer', 'server'].map((use) => lab.host(peer).path(`pki/${use}.crt`)),
  );
  writeAtomically(file, await revocationList(lab.pki, [...theirs, ...alsoCertificates]));
  lab.setConfig(name, { 'peer-crl-file': file });
}

/** A member that starts while cut off never serves, so it gets its list while that is empty. */
async function prepareToCut(lab: Lab, name: string): Promise<void> {
  await refuse(lab, name, []);
  // Without it, which is 3.4's default, a member that hears no leader keeps unseating it.
  lab.setConfig(name, { 'pre-vote': 'true' });
  await restart(lab, name);
  await caughtUp(lab);
}
