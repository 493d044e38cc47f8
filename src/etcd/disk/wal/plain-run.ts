import { crc32c } from './crc32c.ts';
import { RECORD } from './frame.ts';

/** Records that only lengthen a log: ordinary requests of its present term, and states that commit them. */
export interface PlainRun {
  /** Where the first other record begins, and the running CRC there. */
  readonly end: number;
  readonly crc: number;
  readonly commit: number;
  /** Where each entry's request starts and ends. */
  readonly requests: readonly number[];
}

export interface RunStart {
  readonly index: number;
  readonly term: number;
  readonly commit: number;
  readonly hasVoted: boolean;
}

/** The tags of InternalRaftRequest from `range` to `lease_revoke`. One of them is all that it asks. */
const [FIRST_ORDINARY, LAST_ORDINARY] = [3 * 8 + 2, 9 * 8 + 2];
/** The values under the tags below, for one record after another. */
const numbers = [0, 0, 0, 0, 0, 0, 0];

/**
 * Nearly all of a log is such runs, and one loop that allocates nothing reads them several times
 * faster than `recordAt` and `RaftLog.add`. It stops at whatever etcd would not have written
 * exactly so, and leaves that to them.
 */
export function plainRunAt(
  bytes: Buffer,
  from: number,
  to: number,
  seed: number,
  { index, term, commit, hasVoted }: RunStart,
): PlainRun {
  const requests: number[] = [];
  let [end, crc] = [from, seed];
  while (end + 8 <= to) {
    const size = (bytes[end] ?? 0) | ((bytes[end + 1] ?? 0) << 8) | ((bytes[end + 2] ?? 0) << 16);
    const padding = -size & 7;
    const stop = end + 8 + size;
    if (size === 0 || stop + padding > to || bytes[end + 7] !== (padding && 0x80 | padding)) break;
    if (bytes[end + 3] || bytes[end + 4] || bytes[end + 5] || bytes[end + 6]) break;
    const isEntry = bytes[end + 9] === RECORD.entry;
    const tags = isEntry ? ENTRY_TAGS : STATE_TAGS;
    let at = end + 8;
    let dataAt = 0;
    let nth = 0;
    for (; nth < tags.length && bytes[at++] === tags[nth]; nth++) {
      let value = 0;
      for (let scale = 1, byte = 0x80; byte >= 0x80 && at < stop; scale *= 128) {
        byte = bytes[at++] ?? 0;
        value += (byte & 0x7f) * scale;
      }
      numbers[nth] = value;
      if (nth !== 2) continue;
      dataAt = at;
      // From 3.7 on, a normal entry does not state its type.
      if (isEntry && bytes[at] !== tags[3]) numbers[++nth] = 0;
    }
    if (nth < tags.length || numbers[2] !== stop - dataAt) break;
    if (isEntry) {
      const tag = bytes[at] ?? 0;
      if (numbers[3] !== 0 || numbers[4] !== term || numbers[5] !== index + 1) break;
      if (numbers[6] !== stop - at || at >= stop) break;
      if (tag < FIRST_ORDINARY || tag > LAST_ORDINARY || tag % 8 !== 2) break;
    } else if (numbers[0] !== RECORD.state || numbers[3] !== term || at !== stop) break;
    else if (hasVoted !== (numbers[4] !== 0)) break;
    const next = crc32c(bytes, crc, dataAt, stop);
    if (next !== numbers[1]) break;
    if (isEntry) {
      requests.push(at, stop);
      index++;
    } else commit = numbers[5] ?? 0;
    crc = next;
    end = stop + padding;
  }
  return { end, crc, commit, requests };
}

/** A record's type, CRC and data, and then the fields of what it holds. */
const STATE_TAGS = [0x08, 0x10, 0x1a, 0x08, 0x10, 0x18];
const ENTRY_TAGS = [...STATE_TAGS, 0x22];
