import { InputError } from '../../core/model/input-error.ts';
import type { ClusterState } from '../../core/state/cluster-state.ts';
import { withHosts } from '../../core/state/static-pods.ts';
import { AdvisedError, CHECK, COMPARE_SIDES, text } from '../../core/text/command.ts';
import type { EtcdClient } from '../../etcd/client/client.ts';
import type { CallOptions, Outcome } from '../../etcd/client/outcome.ts';
import type { KeyValue } from '../../etcd/client/replies.ts';
import type { KeyEvent, Span } from '../../etcd/client/watch.ts';
import type { Observer } from '../observe/observer.ts';
import type { Revisions } from './timeline.ts';

const CALL_MS = 120_000;
/** etcd reads all later revisions for each 1,000 that it sends, but once for all who are waiting. */
const [SPAN_REVISIONS, SPANS_AT_ONCE] = [1000, 20];

/** Each takes memory beside etcd. */
const PROCESSES_AT_ONCE = 3;

/** A compaction has overtaken the read. */
export class Compacted extends InputError {
  constructor() {
    super('etcd compacted its history while that was being read', 'Run this again.');
  }
}

export function must<T>(outcome: Outcome<T>): T {
  if (outcome.kind === 'ok') return outcome;
  const { fault, reason } = outcome;
  if (reason.includes('has been compacted')) throw new Compacted();
  const next =
    fault === 'denied' || fault === 'auth'
      ? 'Use a user who may read every key.'
      : text`${CHECK} says how the members are.`;
  throw new AdvisedError(`etcd did not give its history: ${reason}`, next);
}

/** The revisions that a running member has not compacted. */
export class RunningMember implements Revisions {
  readonly from: number;
  readonly to: number;
  readonly client: EtcdClient;
  readonly options: CallOptions;

  private constructor(client: EtcdClient, options: CallOptions, from: number, to: number) {
    [this.client, this.options, this.from, this.to] = [client, options, from, to];
  }

  static async open(observer: Observer, now: ClusterState): Promise<RunningMember> {
    if (now.histories.length > 1)
      throw new AdvisedError(
        'there is more than one history, and so no one log',
        text`Run ${withHosts([COMPARE_SIDES], now)} to see the sides.`,
      );
    // A follower, since a long read holds up the member's own writes.
    const [copy] = now.members
      .filter(({ copy, member }) => copy?.answer && !member.learner)
      .sort(
        (a, b) =>
          Number(b.condition === 'healthy') - Number(a.condition === 'healthy') ||
          Number(a === now.leader) - Number(b === now.leader),
      )
      .flatMap((state) => state.copy ?? []);
    const client = copy && observer.clients.clientOf(copy);
    if (!copy || !client)
      throw new AdvisedError('no member answers', text`Run ${CHECK} to see why.`);
    const options = {
      timeoutMs: CALL_MS,
      expect: { clusterId: copy.clusterId, memberId: copy.memberId },
    };
    const probe = { key: '\0', countOnly: true, serializable: !copy.serving };
    const { revision } = must(await client.range(probe, options));
    return new RunningMember(
      client,
      options,
      await compactedUpTo(client, revision, options),
      revision,
    );
  }

  async visit(after: number, upTo: number, visit: (event: KeyEvent) => void): Promise<void> {
    const spans: Span[] = [];
    for (let first = after + 1; first <= upTo; first += SPAN_REVISIONS)
      spans.push({ first, last: Math.min(upTo, first + SPAN_REVISIONS - 1) });
    while (spans.length > 0) {
      const watching = spans
        .splice(0, this.client.isCostly ? PROCESSES_AT_ONCE : SPANS_AT_ONCE)
        .map((span) => this.client.events(span, visit, this.options));
      if ((await Promise.all(watching)).some((one) => must(one).compactRevision))
        throw new Compacted();
    }
  }

  /** Revision 0 is the current one. */
  async valueAt(key: Buffer, revision: number): Promise<KeyValue | undefined> {
    return must(await this.client.range({ key, revision, serializable: true }, this.options))
      .kvs[0];
  }
}

/** Only a watch that comes too late is told the number; a range shows cheaply whether it would. */
async function compactedUpTo(
  client: EtcdClient,
  revision: number,
  options: CallOptions,
): Promise<number> {
  const oldest = await client.range(
    { key: '\0', revision: 1, countOnly: true, serializable: true },
    options,
  );
  if (oldest.kind === 'ok') return 1;
  if (!oldest.reason.includes('has been compacted')) must(oldest);
  return (
    must(await client.events({ first: 1, last: 1 }, () => {}, options)).compactRevision ?? revision
  );
}
