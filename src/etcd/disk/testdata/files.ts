import { posix } from 'node:path';
import type { Files } from '../../../host/host.ts';

export const memoryFiles = (tree: Record<string, Buffer>): Files => ({
  async list(folder) {
    const inside = Object.entries(tree).filter(([path]) => posix.dirname(path) === folder);
    if (inside.length === 0) return undefined;
    return inside.map(([path, { length }]) => ({ name: posix.basename(path), kind: 'file', sizeBytes: length }));
  },
  read: async (path) => tree[path],
  readRange: async (path, at, length) => tree[path] && Buffer.from(tree[path].subarray(at, at + length)),
});

/** Counts calls, bytes, and the longest chain of calls that waited for one another. */
export function counting(files: Files) {
  const cost = { calls: 0, bytes: 0, rounds: 0, largestAsk: 0 };
  let waiting: (() => void)[] = [];
  let running = 0;
  // Holds calls back until nothing else can happen, as a slow link would.
  const release = () =>
    setImmediate(() => {
      if (running > 0 || waiting.length === 0) return;
      const round = waiting;
      [waiting, running] = [[], round.length];
      cost.rounds++;
      for (const go of round) go();
    });
  const count = async <T>(call: () => Promise<T>): Promise<T> => {
    cost.calls++;
    await new Promise<void>((go) => (waiting.push(go), release()));
    try {
      const result = await call();
      if (Buffer.isBuffer(result)) cost.bytes += result.length;
      return result;
    } finally {
      running--;
      release();
    }
  };
  const counted: Files = {
    list: (folder) => count(() => files.list(folder)),
    read: (path, maxBytes) => count(() => files.read(path, maxBytes)),
    readRange(path, offset, length) {
      cost.largestAsk = Math.max(cost.largestAsk, length);
      return count(() => files.readRange(path, offset, length));
    },
  };
  return { files: counted, cost };
}
