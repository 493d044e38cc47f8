import { parseId } from '../../core/model/id.ts';
import { LIMITS_MS, type Counts, type Writes } from '../../core/model/timing.ts';
import { httpGet } from './http.ts';
import type { CallOptions, Outcome } from './outcome.ts';
import type { Target } from './socket.ts';

/** Over the whole life of the process. */
export interface Latency {
  readonly p99Seconds: number;
  readonly samples: number;
}

/** What a member does not report is `undefined`. */
export interface Metrics {
  readonly memberId: bigint | undefined;
  /** The members that it has a working link to. */
  readonly activePeers: bigint[];
  /** What each member has sent it since it started. */
  readonly receivedBytes: ReadonlyMap<bigint, number>;
  /** What its streams have carried only to show that they work. */
  readonly heartbeatBytes?: number | undefined;
  readonly quotaBytes: number | undefined;
  readonly walFsync: Latency | undefined;
  readonly backendCommit: Latency | undefined;
  readonly counts?: Counts | undefined;
  /** The revision of its last compaction, if this process has carried that out to the end. */
  readonly finishedCompaction?: number | undefined;
  /** When its process started, in Unix seconds by its host's clock. */
  readonly startedAtSeconds: number | undefined;
}

/** The target is a client URL or one of `--listen-metrics-urls`. */
export function fetchMetrics(
  target: Target,
  { timeoutMs }: Pick<CallOptions, 'timeoutMs'>,
): Promise<Outcome<Metrics>> {
  return httpGet(target, { path: '/metrics', timeoutMs }, parseMetrics);
}

interface Sample {
  readonly labels: string;
  readonly value: number;
}

export function parseMetrics(text: string): Metrics {
  const series = new Map<string, Sample[]>();
  for (const [, name = '', labels = '', value] of text.matchAll(
    /^(etcd_(?:server|network|disk)_\w+|etcd_debugging_mvcc_\w+_(?:count|revision)|process_start_time_seconds)(\{.*\})? (\S+)/gm,
  )) {
    const samples = series.get(name) ?? [];
    samples.push({ labels, value: Number(value) });
    series.set(name, samples);
  }
  const all = (name: string): Sample[] => series.get(name) ?? [];
  const one = (name: string): number | undefined => all(name)[0]?.value;
  const ids = (name: string, key: string): bigint[] =>
    all(name).flatMap((sample) => (sample.value > 0 ? (parseId(label(sample, key)) ?? []) : []));

  const writes = (name: string, limits: { slow: number; stalled: number }): Writes => {
    const count = one(`${name}_count`) ?? 0;
    const over = (ms: number): number =>
      count -
      (all(`${name}_bucket`).find((bucket) => Number(label(bucket, 'le')) * 1000 >= ms)?.value ??
        count);
    const sumMs = (one(`${name}_sum`) ?? 0) * 1000;
    return { count, sumMs, slow: over(limits.slow), stalled: over(limits.stalled) };
  };
  const about = (id: bigint, name: string, key: string): number =>
    all(name).find((sample) => parseId(label(sample, key)) === id)?.value ?? 0;
  const [begun, finished] = ['index_compaction_pause', 'db_compaction_total'].map((stage) =>
    one(`etcd_debugging_mvcc_${stage}_duration_milliseconds_count`),
  );
  const leaderChanges = one('etcd_server_leader_changes_seen_total');

  if (!series.has('etcd_server_has_leader')) throw new Error("these are not etcd's metrics");
  return {
    memberId: ids('etcd_server_id', 'server_id')[0],
    activePeers: ids('etcd_network_active_peers', 'Remote'),
    receivedBytes: new Map(
      all('etcd_network_peer_received_bytes_total').flatMap((sample) => {
        const id = parseId(label(sample, 'From'));
        return id ? [[id, sample.value]] : [];
      }),
    ),
    heartbeatBytes: all('etcd_network_peer_received_bytes_total').find(
      (sample) => label(sample, 'From') === '0',
    )?.value,
    quotaBytes: one('etcd_server_quota_backend_bytes') || undefined,
    walFsync: latency(all('etcd_disk_wal_fsync_duration_seconds_bucket')),
    backendCommit: latency(all('etcd_disk_backend_commit_duration_seconds_bucket')),
    counts:
      leaderChanges === undefined
        ? undefined
        : {
            syncs: writes('etcd_disk_wal_fsync_duration_seconds', LIMITS_MS.syncs),
            commits: writes('etcd_disk_backend_commit_duration_seconds', LIMITS_MS.commits),
            leaderChanges,
            lateHeartbeats: one('etcd_server_heartbeat_send_failures_total') ?? 0,
            links: all('etcd_network_active_peers')
              .flatMap((sample) => parseId(label(sample, 'Remote')) ?? [])
              .map((id) => ({
                id,
                lost: about(id, 'etcd_network_disconnected_peers_total', 'Remote'),
                probes: about(id, 'etcd_network_peer_round_trip_time_seconds_count', 'To'),
                sumMs: about(id, 'etcd_network_peer_round_trip_time_seconds_sum', 'To') * 1000,
              })),
          },
    finishedCompaction:
      finished && finished === begun ? one('etcd_debugging_mvcc_compact_revision') : undefined,
    startedAtSeconds: one('process_start_time_seconds'),
  };
}

const label = ({ labels }: Sample, key: string): string =>
  new RegExp(`[{,]${key}="([^"]*)"`).exec(labels)?.[1] ?? '';

/** Interpolates inside the bucket, as Prometheus does, so that it agrees with a dashboard. */
function latency(buckets: readonly Sample[]): Latency | undefined {
  const samples = buckets.at(-1)?.value;
  if (!samples) return undefined;
  const rank = 0.99 * samples;
  let below = { seconds: 0, count: 0 };
  for (const bucket of buckets) {
    const seconds = Number(label(bucket, 'le'));
    if (!Number.isFinite(seconds)) break;
    if (bucket.value >= rank) {
      const share = (rank - below.count) / (bucket.value - below.count);
      return { p99Seconds: below.seconds + share * (seconds - below.seconds), samples };
    }
    below = { seconds, count: bucket.value };
  }
  return { p99Seconds: below.seconds, samples };
}
