import { expect, test } from 'vitest';
import { diagnose } from '../../core/report/diagnose.ts';
import { assess } from '../../core/state/assess.ts';
import { Scene } from '../../core/testdata/scene.ts';
import { withHashes } from './hashing.ts';

const GIB = 2 ** 30;

/** The status of three serving members, whose hashes `hash` gives. */
async function statusWith(hash, sizeBytes = 1 << 20) {
  const observation = new Scene().observe();
  for (const { result } of observation.clients) Object.assign(result, { hashes: [], sizeBytes });
  const calls = new Map();
  const clientOn = ({ host, result }) => ({
    range: async () => ({ kind: 'ok' }),
    status: async () => ({ kind: 'ok', ...result.first }),
    async hashKv(revision, { timeoutMs }) {
      calls.set(host, (calls.get(host) ?? 0) + 1);
      const reply = await hash({ host, timeoutMs, call: calls.get(host) });
      return { kind: 'ok', revision, compactRevision: 0, hash: 1, ...reply };
    },
  });
  const { status, findings } = diagnose(assess(await withHashes(observation, clientOn, 2000)));
  return [
    status,
    ...findings.filter(({ severity }) => severity !== 'info').map(({ code }) => code),
  ];
}

const failed = (fault) => ({ kind: 'failed', fault, reason: fault });

test('a large database gets the time to show that it has diverged', async () => {
  const slow = ({ host, timeoutMs }) =>
    timeoutMs < 200_000 ? failed('hung') : { hash: host === 'cp3' ? 2 : 1 };
  expect(await statusWith(slow, 2 * GIB)).toEqual(['critical', 'data-diverged']);
});

test.for(['hung', 'denied', 'rejected'])('a hash that fails as %s is no OK', async (fault) => {
  expect(await statusWith(({ host }) => (host === 'cp3' ? failed(fault) : {}))).toEqual([
    'unknown',
  ]);
});

test('a compaction between two hashes hides nothing, and alarms nobody', async () => {
  const compacted =
    (last) =>
    ({ host, call }) => ({
      compactRevision: host === 'cp3' || call > 1 ? 5 : 0,
      hash: host === 'cp3' ? last : call > 1 ? 2 : 1,
    });
  expect(await statusWith(compacted(2))).toEqual(['ok']);
  expect(await statusWith(compacted(3))).toEqual(['critical', 'data-diverged']);
});

test('members that never reach one compaction are not called equal', async () => {
  const apart = ({ host }) => ({ compactRevision: host === 'cp3' ? 5 : 0 });
  expect(await statusWith(apart)).toEqual(['unknown']);
});

test.for([
  [GIB, 1],
  [1 << 20, 3],
])('of databases of %i bytes, %i are hashed at once', async ([sizeBytes, wanted]) => {
  let [now, most] = [0, 0];
  const counted = async () => {
    most = Math.max(most, ++now);
    await new Promise(setImmediate);
    now--;
  };
  expect(await statusWith(counted, sizeBytes)).toEqual(['ok']);
  expect(most).toBe(wanted);
});
