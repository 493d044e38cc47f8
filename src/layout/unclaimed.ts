import type { Supervisor } from '../core/model/seat.ts';
import type { Site } from './layout.ts';
import type { RunningEtcd } from './running-etcd.ts';

export const unsupervised = (name: string): Supervisor => ({
  name,
  claimsHealthy: false,
  controllable: false,
  restartsOnEdit: false,
});

/** An etcd that no layout claims can be looked at, and no more. */
export function processSite(etcd: RunningEtcd, alone: boolean): Site {
  // Members of one cluster tend to share a port, where they share nothing else that shows.
  const port = /:(\d+)\/?(?:,|$)/.exec(etcd.settings['listen-client-urls'] ?? '')?.[1] ?? 2379;
  return {
    layout: 'process',
    cluster: alone ? 'main' : `port-${port}`,
    key: etcd.dataDir ?? String(etcd.process.pid),
    config: { kind: 'absent' },
    supervisor: unsupervised('an unknown supervisor'),
    etcd,
  };
}

export const vacantSite = (cluster: string, nearby: readonly string[]): Site => ({
  layout: 'none',
  cluster,
  key: '',
  config: { kind: 'absent' },
  supervisor: unsupervised('nothing'),
  nearby,
});
