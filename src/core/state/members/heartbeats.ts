// A member dials two streams to each peer, and the peer sends a heartbeat down each at a fixed pace.
// etcd counts their bytes under the sender 0, so their number shows how many peers it has reached.
import { minorOf } from '../../model/version.ts';

const STREAMS_PER_PEER = 2;
/** A third of raft-read-timeout, which can only be raised. */
const PACE_MS = 5000 / 3;
/** How late a heartbeat may be counted on a busy machine. */
const LATE_MS = 500;
/** An empty message, as each minor version encodes it. */
const HEARTBEAT_BYTES: Readonly<Record<number, number>> = { 6: 20, 7: 2 };
const MOST_BYTES = 30;

/** The counter, as it stood at some moment between these two. */
export interface HeartbeatCount {
  readonly bytes: number;
  readonly fromMs: number;
  readonly toMs: number;
}

/**
 * Whether the member has working streams from as many peers as this. Undefined until the counts
 * tell. Where versions are mixed it may say no in error, and never yes.
 */
export function reachesAll(
  peers: number,
  counts: readonly HeartbeatCount[],
  versions: readonly string[],
): boolean | undefined {
  const size = Math.max(...versions.map((one) => HEARTBEAT_BYTES[minorOf(one)] ?? MOST_BYTES));
  const last = counts.at(-1);
  if (!last) return undefined;
  const spans = counts.slice(0, -1).map((first) => ({
    heard: (last.bytes - first.bytes) / size,
    mostEach: Math.ceil((last.toMs - first.fromMs + LATE_MS) / PACE_MS),
    leastEach: Math.floor((last.fromMs - first.toMs - LATE_MS) / PACE_MS),
  }));
  const ofOneFewer = STREAMS_PER_PEER * (peers - 1);
  if (spans.some(({ heard, mostEach }) => heard > ofOneFewer * mostEach)) return true;
  return spans.some(({ heard, leastEach }) => heard < STREAMS_PER_PEER * peers * leastEach)
    ? false
    : undefined;
}
