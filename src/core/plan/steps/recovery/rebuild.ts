import * as z from 'zod/mini';
import { hex } from '../../../model/id.ts';
import { Id, type Alarm } from '../../../model/member.ts';
import type { ReachedHost } from '../../../model/observation.ts';
import { alarmsOf } from '../../../state/alarms.ts';
import { memberById, reachedHost, type ClusterState } from '../../../state/cluster-state.ts';
import { hasForceFlag } from '../../../state/hosts/configured.ts';
import { changeCommand, text } from '../../../text/command.ts';
import { shellQuote } from '../../../text/shell-quote.ts';
import { listed } from '../../../text/words.ts';
import { Founder } from '../../recovery/actions.ts';
import { atLeader } from '../cluster-calls.ts';
import { starting } from '../hosts/start.ts';
import { isStopped, onHost } from '../on-host.ts';
import { act, fail, first, stepKind, wait, type Verdict } from '../step-kind.ts';
import { hasMoved } from './fence.ts';

// None of these steps refuses: that would close the operation, and a rebuild has to stay resumable.

export const holdsCluster = (host: ReachedHost | undefined, clusterId: bigint): boolean =>
  host?.disk.kind === 'data' && host.disk.clusterId === clusterId;

/** A start on a lost disk leaves a log with the new cluster's ID, and nothing in it. */
export const holdsRestored = (host: ReachedHost, clusterId: bigint, now: ClusterState): boolean =>
  holdsCluster(host, clusterId) &&
  !now.blank.some((copy) => copy.host === host && copy.log?.origin !== 'restore');

export const listOf = (founders: readonly Founder[]): string =>
  founders
    .flatMap(({ name, peerUrls }) => peerUrls.map((url) => `${name}=${url}`))
    .sort()
    .join(',');

const hostsIn = (founders: readonly Founder[]): string => listed(founders.map(({ host }) => host));

/** The first objection on any of these hosts. */
function onEach(
  founders: readonly Founder[],
  now: ClusterState,
  judge: (host: ReachedHost) => Verdict | undefined,
): Verdict | undefined {
  for (const { host: name, dataDir } of founders) {
    const host = reachedHost(now, name);
    if (!host) return onHost(now, name, () => wait(`${name} cannot be reached`));
    const objection = hasMoved(host, dataDir) ?? judge(host);
    if (objection) return objection;
  }
  return undefined;
}

const Stage = z.object({
  kind: z.literal('stage'),
  founders: z.array(Founder),
  token: z.string(),
  /** What etcd derives from the token and the peer URLs. */
  clusterId: Id,
  /** Missing where etcd's tools are too old to bump it. */
  revision: z.optional(z.number()),
});

export const stage = stepKind(Stage, {
  describe: ({ founders, clusterId }) =>
    `restore it beside the data on ${hostsIn(founders)}, as cluster ${hex(clusterId)}`,
  next: ({ founders, token, clusterId, revision }, now) =>
    onEach(founders, now, (host) =>
      holdsCluster(host, clusterId)
        ? fail(`${host.name} already holds the new cluster, which is never restored twice`)
        : undefined,
    ) ?? act({ kind: 'stage', founders, token, clusterId, revision }),
  byHand: ({ founders, token, revision }) => ({
    run:
      'etcdutl snapshot restore SNAPSHOT --data-dir NEW --name NAME --initial-advertise-peer-urls URL ' +
      `--initial-cluster ${shellQuote(listOf(founders))} --initial-cluster-token ${shellQuote(token)}` +
      (revision === undefined ? '' : ` --bump-revision ${revision} --mark-compacted`),
    undo: 'rm -r NEW',
  }),
});

const Swap = z.object({
  kind: z.literal('swap'),
  founders: z.array(Founder),
  clusterId: Id,
  supersedes: z.array(Id),
});
type Swap = z.infer<typeof Swap>;

const pendingIn = ({ founders, clusterId, supersedes }: Swap, now: ClusterState): Founder[] =>
  founders.filter(({ host: name }) => {
    const host = reachedHost(now, name);
    const isRecorded = supersedes.every((id) => host?.journal.superseded.includes(id));
    return !holdsCluster(host, clusterId) || !isRecorded;
  });

export const swap = stepKind(Swap, {
  describe: ({ founders }) =>
    `set aside the data on ${hostsIn(founders)}, and move the restored data in`,
  commits: true,
  done: (step, now) => pendingIn(step, now).length === 0,
  next(step, now) {
    const founders = pendingIn(step, now);
    return (
      onEach(founders, now, (host) =>
        isStopped(host) || holdsCluster(host, step.clusterId)
          ? undefined
          : first({ kind: 'stop', host: host.name }),
      ) ?? act({ kind: 'swap', founders, supersedes: step.supersedes })
    );
  },
  awaiting: (step, now) => `the restored data is not in place on ${hostsIn(pendingIn(step, now))}`,
  byHand: () => ({
    run: 'mv DATA/member ASIDE/ && mv NEW/member DATA/  # with its owner and mode',
    undo: 'mv DATA/member NEW/ && mv ASIDE/member DATA/  # on every host, before any starts',
  }),
});

const Launch = z.object({ kind: z.literal('launch'), host: z.string(), clusterId: Id });

export const launch = stepKind(Launch, {
  ...starting,
  done({ host: name, clusterId }, now) {
    const host = reachedHost(now, name);
    return host?.facts.process.kind === 'running' && holdsCluster(host, clusterId);
  },
  next: ({ host: name, clusterId }, now) =>
    onHost(now, name, (host) => {
      // Whoever set it since the plan was made, the new cluster must never start with it.
      if (hasForceFlag(host))
        return first({ kind: 'configure', host: name, changes: { 'force-new-cluster': null } });
      if (holdsRestored(host, clusterId, now)) return act({ kind: 'start', host: name });
      return {
        kind: 'fail',
        reason: `${name} no longer holds the restored data`,
        next: text`${changeCommand({ kind: 'recover' }, '--abandon')} goes on from the others.`,
      };
    }),
});

/** A snapshot keeps its alarms, under IDs that the new cluster does not have. */
const ClearAlarms = z.object({ kind: z.literal('clear-alarms') });

const leftOver = (now: ClusterState): Alarm | undefined =>
  alarmsOf(now).find(({ memberId }) => !memberById(now, memberId));

export const clearAlarms = stepKind(ClearAlarms, {
  describe: () => 'disarm any alarm that a former member raised',
  done: (_step, now) => now.hasQuorum && !leftOver(now),
  next(_step, now) {
    const alarm = leftOver(now);
    if (!alarm) return wait('there is no quorum');
    return atLeader(now, (via) => ({ kind: 'disarm', via, alarm }), first);
  },
  byHand: () => ({ run: 'etcdctl alarm disarm' }),
});
