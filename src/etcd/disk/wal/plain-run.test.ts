import fc from 'fast-check';
import { expect, test } from 'vitest';
import { founded, WAL } from '../testdata/build.ts';
import { memoryFiles } from '../testdata/files.ts';
import { encode } from '../wire.ts';
import { plainRunAt } from './plain-run.ts';
import { Wal } from './wal.ts';

const _ = undefined;
const put = (id, bytes = 3) => encode(_, _, _, encode('k', `${id}`.padEnd(bytes)));
const REQUESTS = {
  put,
  large: (id) => put(id, 700),
  txn: (id) => encode(_, _, _, _, _, encode(_, encode(_, encode('k', `${id}`)))),
  readingTxn: (id) => encode(_, _, _, _, _, encode(_, encode(encode(`${id}`)))),
  compaction: (id) => encode(_, _, _, _, _, _, encode(id)),
  v2: (id) => encode(id, 'PUT', '/key'),
  empty: () => Buffer.alloc(0),
};

const event = fc.oneof(
  { weight: 6, arbitrary: fc.constantFrom(...Object.keys(REQUESTS)) },
  { weight: 4, arbitrary: fc.constant('commit') },
  fc.constantFrom('term', 'vote', 'overwrite', 'snapshot', 'change', 'gap'),
);

/** `type` is that of a normal entry, which 3.7 leaves out. */
function logOf(events, type) {
  const log = founded();
  let [index, term, vote, commit] = [1, 2, 0n, 1];
  for (const [nth, what] of events.entries()) {
    if (what === 'commit') commit = index;
    if (what === 'vote') vote = 2n ** 63n + BigInt(term);
    if (what === 'term' || what === 'overwrite') [term, vote] = [term + 1, 0n];
    if (what === 'overwrite') index = commit;
    if (what === 'gap') index += 5;
    else if (what === 'snapshot') log.snapshot(commit, term);
    else if (what === 'change') log.change(++index, term, 0, nth + 2, { peerURLs: ['http://b:1'] });
    else if (what in REQUESTS) log.record(2, encode(type, term, ++index, REQUESTS[what](nth + 1)));
    else log.record(3, encode(term, vote, commit));
  }
  return log;
}

/** A reader that asks for each record gets no run. */
async function read(bytes, onRecord) {
  const segment = { path: WAL, sequence: 0, index: 0, sizeBytes: bytes.length };
  try {
    const wal = new Wal(memoryFiles({ [WAL]: bytes }), [segment], onRecord);
    const { log, end } = await wal.read('full');
    const { skim: _skim, digests, ...facts } = log;
    const spans = digests.spans().map((span) => digests.digest(span));
    return { facts, spans, end, changes: log.changesBetween(0, Infinity) };
  } catch (error) {
    return error.message;
  }
}

test('a log reads the same in runs as record by record, with a flipped bit too', () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(event, { maxLength: 60, size: 'max' }),
      fc.option(fc.nat({ max: 1e6 }), { freq: 2 }),
      fc.constantFrom(0, _),
      async (events, bit, type) => {
        const log = logOf(events, type);
        const bytes = log.bytes(1000);
        if (bit !== null) bytes[(bit >> 3) % log.size] ^= 1 << (bit % 8);
        expect(await read(bytes)).toEqual(await read(bytes, () => {}));
      },
    ),
    { seed: 7, numRuns: 3000 },
  ));

test.for([0, _])('puts of type %s and their commits are one run, up to a new term', (type) => {
  const [before, run] = [['put'], ['put', 'commit', 'large', 'txn', 'commit']];
  const bytes = logOf([...before, ...run, 'term', 'put'], type).bytes();
  const start = logOf(before, type);
  const state = { index: 2, term: 2, commit: 1, hasVoted: false };
  const found = plainRunAt(bytes, start.size, bytes.length, start.crc, state);
  expect(found).toMatchObject({ end: logOf([...before, ...run], type).size, commit: 5 });
  expect(found.requests).toHaveLength(2 * 3);
});
