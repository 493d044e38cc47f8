import type { ReachedHost } from '../../model/observation.ts';
import type { ClusterState } from '../../state/cluster-state.ts';
import { DEFAULT_QUOTA_BYTES, fills, quotaOf } from '../../state/space.ts';
import { bytes } from '../../text/words.ts';
import { refusal, type Refusal } from '../plan.ts';

const FLAG = 'quota-backend-bytes';

/** One member that is over its own quota stops the writes of all. */
export function whyQuotaKeepsOut(
  { members }: ClusterState,
  { name, facts }: ReachedHost,
): Refusal | undefined {
  const { config } = facts;
  if (config.kind !== 'read' || config.unresolved.includes(FLAG)) return undefined;
  const own = Number(config.settings[FLAG]) || DEFAULT_QUOTA_BYTES;
  const others = members.filter(({ copy, host }) => copy?.serving && host?.name !== name);
  const size = Math.max(0, ...others.map(({ copy }) => copy?.answer?.sizeBytes ?? 0));
  const theirs = Math.min(...others.map((state) => quotaOf(state) ?? 0));
  if (own < 0 || own >= theirs || !fills(size, own)) return undefined;
  return refusal(
    `the quota of ${name} is ${bytes(own)} and the database takes ${bytes(size)}, so it would raise NOSPACE for every member`,
    `Set ${FLAG} to ${theirs === Infinity ? -1 : theirs} in ${config.path}, as on the others.`,
  );
}
