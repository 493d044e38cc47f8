import { describe, expect, test } from 'vitest';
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

/** Three large members with 1,000 keys each, of which `edit` changes cp3's. */
async function lookAtLarge(
  ifLarge,
  {
    edit = (kvs) => kvs,
    prepare = () => {},
    kept = 1,
    atMs = 0,
    isCostly = false,
    onRange = () => {},
  } = {},
) {
  const observation = { ...new Scene().observe(), atMs };
  for (const { result } of observation.clients) {
    Object.assign(result, { hashes: [], sizeBytes: GIB, inUseBytes: GIB });
    prepare(result);
  }
  const keys = Array.from({ length: 1000 }, (_, at) => ({
    key: Buffer.from(String(1000 + at)),
    value: Buffer.from('value'),
    modRevision: 2,
  }));
  let hashed = 0;
  const clientOn = ({ host, result }) => {
    const own = host === 'cp3' ? edit(keys) : keys;
    return {
      isCostly,
      status: async () => ({ kind: 'ok', ...result.first }),
      async range({ key, rangeEnd, limit = 0, keysOnly }) {
        onRange();
        if (!own) return failed('hung');
        const isBefore = (kv, end) => kv.key.compare(Buffer.from(end)) < 0;
        const rest = own.filter(
          (kv) => !isBefore(kv, key) && (rangeEnd === '\0' || isBefore(kv, rangeEnd)),
        );
        const kvs = rest
          .slice(0, limit)
          .map((kv) => (keysOnly ? { ...kv, value: Buffer.alloc(0) } : kv));
        return { kind: 'ok', ...result.first, kvs, count: rest.length, more: rest.length > limit };
      },
      async hashKv(revision) {
        const isKept = revision === result.metrics.finishedCompaction;
        if (!isKept) hashed++;
        return {
          kind: 'ok',
          revision,
          compactRevision: 0,
          hash: isKept && host === 'cp3' ? kept : 1,
        };
      },
    };
  };
  const { gaps } = await withHashes(observation, clientOn, 2000, ifLarge);
  return { hashed, isPartial: gaps.some(({ spared }) => spared) };
}

const changing = (at, change) => (kvs) =>
  kvs.map((kv, n) => (n === at ? { ...kv, ...change } : kv));
const compacted = ({ metrics }) => (metrics.finishedCompaction = 1);

test('large members whose keys are alike are not hashed, unless that is asked for', async () => {
  expect(await lookAtLarge('keys')).toEqual({ hashed: 0, isPartial: true });
  expect(await lookAtLarge('keys', { prepare: compacted })).toEqual({
    hashed: 0,
    isPartial: false,
  });
  expect(await lookAtLarge('keys-first')).toEqual({ hashed: 3, isPartial: false });
});

test.for([
  ['a key that is missing', { edit: (kvs) => kvs.slice(1) }],
  ['one more at the end', { edit: (kvs) => [...kvs, { ...kvs[0], key: Buffer.from('2') }] }],
  ['another name', { edit: changing(999, { key: Buffer.from('2') }) }],
  ['another revision', { edit: changing(500, { modRevision: 3 }) }],
  ['keys that cannot be read', { edit: () => undefined }],
  ['another hash from the compaction', { prepare: compacted, kept: 2 }],
  [
    'the CORRUPT alarm',
    { prepare: ({ alarms }) => alarms.push({ type: 'CORRUPT', memberId: 0n }) },
  ],
])('%s has them hashed', async ([, options]) => {
  expect(await lookAtLarge('keys', options)).toEqual({ hashed: 3, isPartial: false });
});

test('the values of every page get their turn', async () => {
  const edit = changing(450, { value: Buffer.from('other') });
  const looks = Array.from({ length: 10 }, (_, atMs) => lookAtLarge('keys', { edit, atMs }));
  expect((await Promise.all(looks)).filter(({ hashed }) => hashed > 0)).toHaveLength(1);
});

describe('where calls cost, and pages are read together', () => {
  const prepare = (answer) => (answer.inUseBytes = 80 * 2 ** 20);
  const inEachTurn = (options) =>
    Promise.all(
      Array.from({ length: 10 }, (_, atMs) =>
        lookAtLarge('keys', { ...options, prepare, isCostly: true, atMs }),
      ),
    );

  test('ten pages take four calls to a member at most', async () => {
    for (let atMs = 0; atMs < 10; atMs++) {
      let calls = 0;
      const onRange = () => calls++;
      const { hashed } = await lookAtLarge('keys', { prepare, isCostly: true, atMs, onRange });
      expect(hashed).toBe(0);
      expect(calls).toBeLessThanOrEqual(1 + 3 * 4);
    }
  });

  test.for([0, 99, 100, 799, 800, 999])('key %i is compared, and its value in turn', async (at) => {
    const found = async (change) =>
      (await inEachTurn({ edit: changing(at, change) })).filter(({ hashed }) => hashed > 0);
    expect(await found({ modRevision: 3 })).toHaveLength(10);
    expect(await found({ value: Buffer.from('other') })).toHaveLength(1);
  });
});

test('where calls cost, a hash tells the later revision, but for a member that is behind', async () => {
  const observation = { ...new Scene().observe(), hosts: [] };
  for (const { host, result } of observation.clients) {
    const first = {
      revision: host === 'cp2' ? 8 : 9,
      commitIndex: 9000,
      appliedIndex: host === 'cp3' ? 10 : 9000,
    };
    Object.assign(result, { hashes: [], later: [], first });
  }
  const asked = [];
  const clientOn = ({ host, result }) => ({
    isCostly: true,
    status: async () => (asked.push(host), { kind: 'ok', ...result.first, appliedIndex: 9000 }),
    hashKv: async (revision) => ({
      kind: 'ok',
      revision,
      compactRevision: 0,
      hash: 1,
      currentRevision: result.first.revision,
    }),
  });
  const { findings } = diagnose(assess(await withHashes(observation, clientOn, 2000)));
  expect(asked).toEqual(['cp3']);
  // cp2 has dropped a write, which no hash at their common revision shows.
  expect(findings.map(({ code }) => code)).toContain('data-diverged');
});
