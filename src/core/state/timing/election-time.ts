import type { ClusterState } from '../cluster-state.ts';
import { readConfigs } from '../hosts/configured.ts';

const DEFAULT_TIMEOUT_MS = 1000;
const MAX_WAIT_MS = 30_000;

/** An election takes up to twice election-timeout, and a split vote as long again. */
export function longestElectionMs(cluster: ClusterState): number {
  const timeouts = readConfigs(cluster).map(
    ({ config }) => Number(config.settings['election-timeout']) || 0,
  );
  return Math.min(4 * Math.max(DEFAULT_TIMEOUT_MS, ...timeouts), MAX_WAIT_MS);
}
