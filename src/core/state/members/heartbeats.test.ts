import { expect, test } from 'vitest';
import { reachesAll } from './heartbeats.ts';

/** The first verdict, where the streams of each peer begin at its own offset. */
function verdict(peers: number, offsetsMs: number[], size: number, versions: string[]) {
  const counts = [];
  for (let atMs = 2000; atMs < 12_000; atMs += 430) {
    const beats = offsetsMs.map((offset) => 2 * Math.floor((atMs - offset) / (5000 / 3)));
    counts.push({ bytes: size * beats.reduce((a, b) => a + b, 0), fromMs: atMs, toMs: atMs + 30 });
    const said = reachesAll(peers, counts, versions);
    if (said !== undefined) return said;
  }
  return undefined;
}

test.for([1, 2, 3, 4])('of %i peers, all are told from all but one', (peers) => {
  for (let first = 0; first < 1667; first += 97)
    for (let apart = 0; apart < 1667; apart += 139) {
      const offsets = Array.from({ length: peers }, (_, at) => (first + at * apart) % 1667);
      expect(verdict(peers, offsets, 30, ['3.5.30'])).toBe(true);
      expect(verdict(peers, offsets.slice(1), 30, ['3.5.30'])).toBe(false);
    }
});

test("an older peer's larger heartbeats do not pass for more", () => {
  expect(verdict(2, [0], 20, ['3.7.1', '3.6.14'])).toBe(false);
});
