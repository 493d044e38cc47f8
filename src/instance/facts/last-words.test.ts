import { expect, test } from 'vitest';
import { lastWordsIn } from './last-words.ts';

const json = (level, msg, more = {}) => JSON.stringify({ level, ts: 1, msg, ...more });
const START = json('info', 'Running: ', { args: ['etcd'] });
const CRC = json('fatal', 'failed to read WAL', { error: 'walpb: crc mismatch', key: 'secret' });
const REMOVED = 'the member has been permanently removed from the cluster';

const [BOLT, RAFT] = ['go.etcd.io/bbolt.(*Tx).page', 'go.etcd.io/raft/v3.(*raftLog).commitTo'];
const stack = (...frames) => [
  'goroutine 7 [running]:',
  ...frames.flatMap((frame) => [`${frame}(0x1)`, '\t/src/a.go:1 +0x1']),
];

test.for([
  ['JSON, without other fields', [START, CRC], 'failed to read WAL: walpb: crc mismatch'],
  [
    'a kill for memory, which only systemd logs',
    [
      START,
      'etcd.service: A process of this unit has been killed by the OOM killer.',
      'etcd.service: Main process exited, code=killed, status=9/KILL',
    ],
    'etcd.service: A process of this unit has been killed by the OOM killer.',
  ],
  ['an earlier run', [START, CRC, START, json('warn', 'slow')], undefined],
  ['a cut first line', [CRC.slice(9), json('info', 'ready')], undefined],
  [
    'the first of a panic and its echo',
    [START, json('panic', 'tocommit(9) is out of range'), 'panic: again'],
    'tocommit(9) is out of range',
  ],
  [
    'a removal, which is only a warning',
    [START, json('warn', 'server error', { error: REMOVED }), json('fatal', 'stopped')],
    `server error: ${REMOVED}`,
  ],
  [
    'a pod',
    [`2026-01-01T00:00:00Z stderr F ${START}`, '2026-01-01T00:00:01Z stderr F panic: freepages'],
    'panic: freepages',
  ],
  [
    'a pod under Docker',
    [JSON.stringify({ log: `${CRC}\n`, stream: 'stderr' })],
    'failed to read WAL: walpb: crc mismatch',
  ],
  [
    "3.4's own format",
    [
      '2026-01-01 00:00:00.1 C | etcdmain: an earlier run',
      '2026-01-01 00:00:01.1 I | etcdmain: etcd Version: 3.4.23',
      '2026-01-01 00:00:01.2 C | etcdmain: listen tcp: bind: address already in use\r',
    ],
    'listen tcp: bind: address already in use',
  ],
  [
    'the console format',
    ['2026-01-01T00:00:00Z\tfatal\tetcdmain/etcd.go:1\tdiscovery failed\t{"error": "no peers"}'],
    'discovery failed: no peers',
  ],
  [
    'a run that ends before it logs a start',
    [START, CRC, 'flag provided but not defined: -x', '  Supports error, panic, or fatal.'],
    'flag provided but not defined: -x',
  ],
  [
    'a unit that cannot run its program',
    [START, CRC, 'Starting etcd.service - etcd...', 'etcd.service: Failed at step EXEC'],
    'etcd.service: Failed at step EXEC',
  ],
  ['a later run that logs only warnings', [CRC, json('warn', 'slow', { ts: 9 })], undefined],
  [
    'a warning on the way out',
    [CRC, json('warn', 'slow', { ts: 1.01 })],
    'failed to read WAL: walpb: crc mismatch',
  ],
  ['a quiet run after a panic', ['panic: old', ...stack(RAFT), json('warn', 'slow')], undefined],
  [
    'the later of two panics',
    ['panic: old', ...stack(RAFT), 'panic: new', ...stack(RAFT)],
    'panic: new',
  ],
  [
    'a silent run of a simple unit',
    [CRC, 'etcd.service: Main process exited, status=1', 'Started etcd.service.'],
    undefined,
  ],
  [
    'a simple unit that fails before systemd speaks',
    [CRC, 'Started etcd.service.', 'etcd.service: Main process exited, status=1'],
    'failed to read WAL: walpb: crc mismatch',
  ],
  [
    'a log line inside a panic',
    [START, `panic: ${json('info', 'other', { key: 'k' })}`, 'tocommit(9) is out of range'],
    'panic: tocommit(9) is out of range',
  ],
  [
    "a fault of bbolt's",
    [START, 'fatal error: fault', ...stack('runtime.throw', 'bytes.Compare', BOLT)],
    'fatal error: fault, in bbolt',
  ],
  [
    'the panic behind a fault',
    [START, 'fatal error: fault', 'panic: freepages: failed', ...stack(BOLT)],
    'panic: freepages: failed, in bbolt',
  ],
  [
    'a panic in what bbolt called',
    [START, 'panic: nil map', ...stack(RAFT, BOLT)],
    'panic: nil map',
  ],
  [
    'no memory left for bbolt',
    [START, 'fatal error: out of memory', ...stack(BOLT)],
    'fatal error: out of memory',
  ],
])('%s', ([, lines, line]) => expect(lastWordsIn(lines.join('\n'))?.line).toBe(line));

const OLDER = json(
  'fatal',
  'invalid downgrade; server version is lower than determined cluster version',
  {
    'current-server-version': '3.5.30',
    'determined-cluster-version': '3.6',
  },
);
test.for([
  [
    '2026-01-01 00:00:00.000000 C | etcdserver/membership: cluster cannot be downgraded (current version: 3.4.23 is lower than determined cluster version: 3.5).',
    { ran: '3.4.23', needed: '3.5' },
  ],
  [OLDER, { ran: '3.5.30', needed: '3.6' }],
  [JSON.stringify({ log: OLDER }), { ran: '3.5.30', needed: '3.6' }],
  [
    json(
      'fatal',
      'invalid downgrade; server version is not allowed to join when downgrade is enabled',
      {
        'current-server-version': '3.5.30',
        'target-cluster-version': '3.4.0',
      },
    ),
    { ran: '3.5.30', needed: '3.4' },
  ],
] as const)('a refused downgrade gives both versions: %#', ([line, versions]) => {
  expect(lastWordsIn(line)?.wrongVersion).toEqual(versions);
});
