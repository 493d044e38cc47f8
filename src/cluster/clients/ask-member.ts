import type {
  Answer,
  Failure,
  Hash,
  Metrics,
  PeerAnswer,
  Sample,
} from '../../core/model/observation.ts';
import type { EtcdClient } from '../../etcd/client/client.ts';
import type { Latency, Metrics as OwnMetrics } from '../../etcd/client/metrics.ts';
import type {
  CallOptions,
  EtcdFault,
  Failed,
  Responder,
  Reply,
} from '../../etcd/client/outcome.ts';
import type { Status } from '../../etcd/client/replies.ts';
import type { Target } from '../../etcd/client/socket.ts';
import type { Adapters } from '../adapters.ts';
import { hashAt } from './hash-at.ts';

/** Fewer than this, and the slowest 1% is only the start-up. */
const LATENCY_SAMPLES = 1000;

/** Longer than the heartbeat that any installer sets. */
const LISTEN_MS = 600;

/** A read that fails so does not show whether the member serves. */
const TELLS_NOTHING: readonly EtcdFault[] = ['auth', 'no-login', 'no-path', 'path-lost'];

/** Where each call costs, metrics are fetched before it is known whose they have to be. */
type MemberId = bigint | Promise<bigint>;

export interface Asking {
  readonly timeoutMs: number;
  readonly adapters: Adapters;
}

export function failureOf({ fault, reason }: Failed): Failure {
  switch (fault) {
    // A login takes a quorum and a voter. Failing for want of those says nothing of the password.
    case 'no-login':
    case 'timeout':
    case 'no-leader':
      return { kind: 'failed', fault: 'hung', reason };
    case 'no-path':
    case 'path-lost':
      return { kind: 'failed', fault: 'path', reason };
    case 'learner':
      return { kind: 'failed', fault: 'denied', reason };
    case 'wrong-responder':
    case 'rejected':
      return { kind: 'failed', fault: 'other', reason };
    default:
      return { kind: 'failed', fault, reason };
  }
}

const sampleOf = ({ revision, commitIndex, appliedIndex }: Sample): Sample => ({
  revision,
  commitIndex,
  appliedIndex,
});

/**
 * Who is there, whether it can complete a read, and whom it lists. None of these calls goes
 * through raft, as listing alarms would, so looking adds nothing to the log.
 */
export async function askMember(
  client: EtcdClient,
  metricsAt: readonly Target[],
  asking: Asking,
): Promise<Answer | Failure> {
  const { timeoutMs } = asking;
  const early = client.isCostly ? client.memberList({ timeoutMs }) : undefined;
  const askingStatus = client.status({ timeoutMs });
  let metricsFault: string | undefined;
  const askOwn = (id: MemberId): Promise<Metrics | undefined> =>
    askMetrics(metricsAt, id, asking, (reason) => (metricsFault = reason));
  const earlyMetrics =
    early && askOwn(askingStatus.then((one) => (one.kind === 'ok' ? one.memberId : 0n)));
  earlyMetrics?.catch(() => {}); // Nobody waits for those of a member that gave no status.
  const status = await askingStatus;
  if (status.kind === 'failed') return failureOf(status);
  const { clusterId, memberId, learner } = status;
  const options = { timeoutMs, expect: { clusterId, memberId } };
  const metrics = earlyMetrics ?? askOwn(memberId);
  const mayServe = !learner && status.leaderId !== undefined;
  // The list that etcdctl asks for takes a quorum, as a read does, but not on etcd 3.4.
  const listIsRead = early && !status.version.startsWith('3.4.');
  const probe = { key: 'health', countOnly: true, requireLeader: true };
  const { clock } = asking.adapters;
  const askedMs = clock.steadyMs();
  const read = mayServe
    ? await (listIsRead ? fromSame(early, status) : client.range(probe, options))
    : undefined;
  if (read?.kind === 'failed' && TELLS_NOTHING.includes(read.fault)) return failureOf(read);

  const readMs = clock.steadyMs();
  // After the read, so that the list is as current as the read was.
  const [list, second] = early
    ? await Promise.all([
        listIsRead && !mayServe ? undefined : fromSame(early, status),
        // Under load, one sample never shows that a learner has caught up.
        learner ? client.status(options) : undefined,
      ])
    : await Promise.all([learner ? undefined : client.memberList(options), client.status(options)]);
  const readLagMs = early ? 0 : Math.max(0, readMs - askedMs - (clock.steadyMs() - readMs));
  const now = second?.kind === 'ok' ? second : status;
  const members = list?.kind === 'ok' ? list.members : undefined;
  const own = await metrics;

  return {
    kind: 'answered',
    clusterId,
    memberId,
    version: status.version,
    leaderId: now.leaderId,
    term: now.term,
    learner,
    sizeBytes: now.dbSizeBytes,
    inUseBytes: now.dbInUseBytes,
    alarms: now.alarms,
    hasNoHistory: await askHistory(client, now, options),
    // etcd checks permissions only after the quorum has confirmed the read.
    serving: read?.kind === 'ok' || read?.fault === 'denied',
    ...(client.isCostly && { byEtcdctl: true }),
    members,
    first: sampleOf(status),
    later: second?.kind === 'ok' ? [sampleOf(second)] : [],
    hashes: [],
    metrics: own?.reading ? { ...own, reading: { ...own.reading, readLagMs } } : own,
    ...(client.isCostly && metricsFault !== undefined && { metricsFault }),
  };
}

async function fromSame<T>(
  asked: Promise<Reply<T>>,
  { clusterId, memberId }: Responder,
): Promise<Reply<T>> {
  const reply = await asked;
  if (reply.kind === 'failed' || (reply.clusterId === clusterId && reply.memberId === memberId))
    return reply;
  return {
    kind: 'failed',
    fault: 'wrong-responder',
    reason: 'two members answered at its address',
  };
}

/** Tells a database that a compaction can shrink from one that live data fills. */
async function askHistory(
  client: EtcdClient,
  { alarms, revision }: Status,
  options: CallOptions,
): Promise<boolean | undefined> {
  if (!alarms.some(({ type }) => type === 'NOSPACE')) return undefined;
  const query = { key: 'health', revision: revision - 1, countOnly: true, serializable: true };
  const reply = await client.range(query, options);
  return reply.kind === 'failed' && reply.reason.includes('compacted');
}

export async function askAcknowledged(
  targets: readonly Target[],
  memberId: bigint,
  asking: Asking,
): Promise<Answer['acknowledged']> {
  for (const target of targets) {
    const reply = await asking.adapters.fetchProgress(target, asking);
    if (reply.kind === 'ok' && reply.memberId === memberId) return reply.acknowledged;
  }
  return undefined;
}

export async function askMetrics(
  targets: readonly Target[],
  memberId: MemberId,
  asking: Asking,
  onFault?: (reason: string) => void,
): Promise<Metrics | undefined> {
  const p99Ms = (latency: Latency | undefined): number | undefined =>
    latency && latency.samples >= LATENCY_SAMPLES ? latency.p99Seconds * 1000 : undefined;
  const metrics = await ownMetrics(targets, memberId, asking, onFault);
  if (!metrics) return undefined;
  const { activePeers, quotaBytes, walFsync, backendCommit, counts, startedAtSeconds } = metrics;
  const reading = counts && {
    ...counts,
    steadyMs: asking.adapters.clock.steadyMs(),
    startedAtMs: startedAtSeconds && startedAtSeconds * 1000,
    readLagMs: 0,
  };
  return {
    activePeers,
    quotaBytes,
    fsyncMs: p99Ms(walFsync),
    commitMs: p99Ms(backendCommit),
    finishedCompaction: metrics.finishedCompaction,
    reading,
  };
}

export async function ownMetrics(
  targets: readonly Target[],
  memberId: MemberId,
  asking: Asking,
  onFault?: (reason: string) => void,
): Promise<OwnMetrics | undefined> {
  for (const target of targets) {
    const metrics = await asking.adapters.fetchMetrics(target, asking);
    if (metrics.kind === 'failed') onFault?.(metrics.reason);
    else if (metrics.memberId === (await memberId)) return metrics;
  }
  return undefined;
}

/** The members that send this one anything in the next moment. */
export async function askSenders(
  targets: readonly Target[],
  memberId: bigint,
  asking: Asking,
): Promise<bigint[]> {
  const before = await ownMetrics(targets, memberId, asking);
  if (!before) return [];
  await asking.adapters.clock.sleep(LISTEN_MS);
  const after = await ownMetrics(targets, memberId, asking);
  return [...(after?.receivedBytes ?? [])]
    .filter(([id, bytes]) => bytes > (before.receivedBytes.get(id) ?? 0))
    .map(([id]) => id);
}

/**
 * Adds hashes at these revisions, and one more sample. `trouble` says why a hash is missing.
 * `isInStep` says that its indexes need no second look, which saves a costly call.
 */
export async function askHashes(
  client: EtcdClient,
  answer: Answer,
  revisions: readonly number[],
  timeoutMs: number,
  isInStep = false,
): Promise<{ answer: Answer; trouble?: Failed | undefined }> {
  const options = { timeoutMs, expect: { clusterId: answer.clusterId, memberId: answer.memberId } };
  const hashes: Hash[] = [...answer.hashes];
  let trouble: Failed | undefined;
  let lastRevision: number | undefined;
  const isFirstTry = client.isCostly && answer.hashes.length === 0;
  const savesStatus = isFirstTry && isInStep && revisions.length > 0;
  // Where each call costs, the sample is taken beside the hashes.
  const early = client.isCostly && !savesStatus ? client.status(options) : undefined;
  for (const wanted of revisions) {
    const reply = await hashAt(client, wanted, options, isFirstTry);
    if (reply.kind === 'failed') trouble = reply;
    else {
      const { revision, compactRevision, hash: value } = reply;
      hashes.push({ revision, compactRevision, value });
      lastRevision = reply.currentRevision;
    }
  }
  if (savesStatus && !trouble && lastRevision !== undefined)
    return { answer: { ...answer, hashes, lastRevision } };
  const status = await (early ?? client.status(options));
  if (status.kind === 'failed') return { answer: { ...answer, hashes }, trouble };
  const { lastRevision: _older, ...rest } = answer;
  return { answer: { ...rest, hashes, later: [...answer.later, sampleOf(status)] }, trouble };
}

export async function askPeerPort(target: Target, asking: Asking): Promise<PeerAnswer | Failure> {
  const reply = await asking.adapters.peerMembers(target, asking);
  if (reply.kind === 'failed')
    return { ...failureOf(reply), ...(reply.isIgnored && { isIgnored: true }) };
  return { kind: 'answered', clusterId: reply.clusterId, members: reply.members };
}
