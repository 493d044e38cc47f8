import { call, WINDOW_MS } from './calls.ts';
import type { Cluster } from './cluster.ts';
import { found } from './boot.ts';
import type { Machine } from './machine.ts';

/** Brings up a healthy cluster that holds a few keys: all at once, or grown as kubeadm does it. */
export function setUp(
  cluster: Cluster,
  machines: readonly Machine[],
  style: 'static' | 'grown',
): void {
  const founders = style === 'static' ? machines : machines.slice(0, 1);
  for (const machine of founders) {
    machine.bootstrapWith(founders, 'new');
    machine.data = found(machine.settings ?? {}, cluster.head.founding);
    cluster.start(machine);
  }
  const waitMs = 12_500 + WINDOW_MS;
  cluster.clock.pass(waitMs);
  cluster.write();
  for (const [at, machine] of machines.entries()) {
    const { leader } = cluster;
    if (at < founders.length || !leader) continue;
    call(cluster, leader, { kind: 'add', peerUrl: machine.peerUrl, learner: true });
    machine.bootstrapWith(machines.slice(0, at + 1), 'existing');
    cluster.start(machine);
    cluster.clock.pass(waitMs);
    call(cluster, leader, { kind: 'promote', id: machine.data?.memberId ?? 0n });
  }
  cluster.write();
}
