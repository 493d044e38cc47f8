import { expect, test } from 'vitest';
import { assess } from '../../core/state/assess.ts';
import { Scene } from '../../core/testdata/scene.ts';
import { settle } from './settle.ts';

/** Three members that have no leader until `electedAtMs`, on a clock that only sleeping moves. */
async function settled(timeout, electedAtMs) {
  const scene = new Scene(3);
  if (timeout) scene.configure('cp2', { 'election-timeout': timeout });
  const elected = scene.observe();
  const leaderless = scene.set('cp1 cp2 cp3', { state: 'hanging' }).observe();
  let nowMs = 0;
  const clock = { steadyMs: () => nowMs, sleep: async (ms) => void (nowMs += ms) };
  const round = {
    askAgain: async () => {},
    results: async () => (nowMs < electedAtMs ? leaderless : elected),
  };
  const { hasQuorum } = assess(await settle(leaderless, round, clock));
  return { hasQuorum, seconds: Math.floor(nowMs / 1000) };
}

test.for([
  [undefined, 3000],
  ['100', 3000],
  ['5000', 19_000],
])('with election-timeout %s, an election of %i ms is no outage', async ([timeout, takesMs]) => {
  expect(await settled(timeout, takesMs)).toEqual({ hasQuorum: true, seconds: takesMs / 1000 });
});

test.for([
  [undefined, 4],
  ['soon', 4],
  ['5000', 20],
  ['50000', 30],
])('with election-timeout %s, no leader after %i s is an outage', async ([timeout, seconds]) => {
  expect(await settled(timeout, Infinity)).toEqual({ hasQuorum: false, seconds });
});
