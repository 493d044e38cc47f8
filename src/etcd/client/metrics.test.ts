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
    quotaBytes: 2 ** 31,
    walFsync: { p99Seconds: expect.closeTo(0.0015, 9), samples: 100 },
    backendCommit: { p99Seconds: 0.002, samples: 10 },
  });
});

test("another program's metrics are refused", () => {
  expect(() => parseMetrics('go_goroutines 7\n')).toThrow(/not etcd/);
});
