import { podOf, labelOf, reachedHostOf, type MemberState } from '../../state/cluster-state.ts';
import { inUseOf } from '../../state/space.ts';
import { bytes, duration } from '../../text/words.ts';
import { NEW_WAL_BYTES } from './space.ts';

/** A quarter of the rate that is reported for large databases. */
const SLOW_BYTES_PER_MS = (45 * 2 ** 20) / 1000;

/** By minor version, the first patch that defragments safely: etcd's PRs 11613 and 14733. */
const FIRST_SAFE: Readonly<Record<number, number>> = { 4: 4, 5: 6 };

export function whyReleaseCannotDefrag(state: MemberState): string | undefined {
  const version = state.copy?.answer?.version ?? reachedHostOf(state)?.facts.etcdVersion ?? '';
  const [, minor = 0, patch = 0] = version.split('.').map((part) => parseInt(part, 10));
  const safe = FIRST_SAFE[minor] ?? 0;
  if (patch >= safe) return undefined;
  return `${labelOf(state)} runs etcd ${version}, which can corrupt its data when it defragments; upgrade to 3.${minor}.${safe} or later`;
}

/**
 * etcd copies the pages in use to a second file, and answers nothing meanwhile. Before a
 * compaction, only what no size would allow is known.
 */
export function whyHostCannotDefrag(state: MemberState, isSizeKnown = true): string | undefined {
  const [answer, host] = [state.copy?.answer, reachedHostOf(state)?.facts];
  const facts = host ?? podOf(state);
  if (!facts) return undefined;
  const { livenessMs = Infinity, config } = facts;
  const { freeBytes = Infinity, dataDir } = host ?? {};
  const copied = answer && isSizeKnown ? inUseOf(answer) : 0;
  const needed = copied + NEW_WAL_BYTES;
  if (freeBytes < needed)
    return `${labelOf(state)} has ${bytes(freeBytes)} free in ${dataDir}, and needs ${copied > 0 ? '' : 'over '}${bytes(needed)} for a second copy of its database; free some space`;
  const takesMs = copied / SLOW_BYTES_PER_MS;
  if (copied === 0 || takesMs < livenessMs) return undefined;
  return `${labelOf(state)} may take ${duration(takesMs)} to copy ${bytes(copied)}, and its liveness probe would kill it after ${duration(livenessMs)}; raise the probe's failureThreshold in ${config.path}`;
}
