import { minorOf, oldestOf } from '../../model/version.ts';
import { reachedHostOf, type Placement } from '../cluster-state.ts';
import { exitLogOf } from './storage.ts';

/** Why a member has exited, where its host has skipped a minor version. etcd's own line does not say. */
export function skippedVersion(
  placement: Placement,
  placements: readonly Placement[],
): string | undefined {
  const host = reachedHostOf(placement);
  const own = host?.facts.etcdVersion;
  if (!host || own === undefined || host.facts.manager) return undefined;
  // Some such pairs do run, so only a crash counts.
  const line = exitLogOf(host)?.line;
  if (line === undefined || line.includes('shutting down')) return undefined;
  const oldest = oldestOf(placements.flatMap(({ copy }) => copy?.answer?.version ?? []));
  if (oldest === undefined || minorOf(own) - minorOf(oldest) < 2) return undefined;
  return `it has etcd ${own} and the cluster runs ${oldest}, but no minor version can be skipped`;
}
