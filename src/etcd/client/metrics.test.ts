import { expect, test } from 'vitest';
import { parseMetrics } from './metrics.ts';

const histogram = (name, counts) =>
  ['0.001', '0.002', '+Inf'].map((le, at) => `${name}_bucket{le="${le}"} ${counts[at]}`).join('\n');

test('IDs, exponents, dead links and histograms are read', () => {
  const metrics = parseMetrics(`# HELP etcd_server_has_leader Whether or not a leader exists.
etcd_server_has_leader 0
etcd_server_id{server_id="fedcba9876543211"} 1
etcd_server_quota_backend_bytes 2.147483648e+09
etcd_network_active_peers{Local="fedcba9876543211",Remote="a"} 1
etcd_network_active_peers{Local="fedcba9876543211",Remote="b"} 0
etcd_network_peer_received_bytes_total{From="0"} 60
etcd_network_peer_received_bytes_total{From="b"} 1.5e+06
${histogram('etcd_disk_wal_fsync_duration_seconds', [98, 100, 100])}
${histogram('etcd_disk_backend_commit_duration_seconds', [0, 1, 10])}
`);
  expect(metrics).toEqual({
    memberId: 0xfedcba9876543211n,
    activePeers: [0xan],
    receivedBytes: new Map([[0xbn, 1_500_000]]),
    heartbeatBytes: 60,
    quotaBytes: 2 ** 31,
    walFsync: { p99Seconds: expect.closeTo(0.0015, 9), samples: 100 },
    backendCommit: { p99Seconds: 0.002, samples: 10 },
  });
});

test("another program's metrics are refused", () => {
  expect(() => parseMetrics('go_goroutines 7\n')).toThrow(/not etcd/);
});

test('slow syncs, elections and links are counted', () => {
  const sync = 'etcd_disk_wal_fsync_duration_seconds';
  const { counts } = parseMetrics(`etcd_server_has_leader 1
etcd_server_leader_changes_seen_total 4
etcd_server_heartbeat_send_failures_total 6
${Object.entries({ 0.064: 80, 0.128: 90, 0.256: 95, 0.512: 97, '+Inf': 100 })
  .map(([le, n]) => `${sync}_bucket{le="${le}"} ${n}`)
  .join('\n')}
${sync}_sum 12.5
${sync}_count 100
etcd_network_active_peers{Local="1",Remote="b"} 1
etcd_network_disconnected_peers_total{Local="1",Remote="b"} 2
etcd_network_peer_round_trip_time_seconds_sum{To="b"} 0.5
etcd_network_peer_round_trip_time_seconds_count{To="b"} 8
`);
  expect(counts).toEqual({
    syncs: { count: 100, sumMs: 12_500, slow: 10, stalled: 3 },
    commits: { count: 0, sumMs: 0, slow: 0, stalled: 0 },
    leaderChanges: 4,
    lateHeartbeats: 6,
    links: [{ id: 0xbn, lost: 2, probes: 8, sumMs: 500 }],
  });
});
