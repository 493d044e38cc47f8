// etcd counts a move of leadership like any election. So a count alone is no fault: it takes a cause.
import type { Counts, Span } from '../../model/timing.ts';
import { memberById, type ClusterState, type MemberState } from '../cluster-state.ts';
import { FEWEST, meanMs, readingOf, recentOf, SLOWER_BY, slowWritesOf } from './disks.ts';
import { isWhole } from './faster-leader.ts';

/** As in etcd's own alert: four in a quarter of an hour. */
const REPEATED = 4;
export const ELECTIONS_PERIOD_MS = 900_000;
/** Half of etcd's default election time-out. */
const FAR_MS = 500;
const HEARTBEAT_MS = 100;
/** Of the time measured. */
const STARVED_SHARE = 0.5;

/** Elections in a time in which no member restarted, and what members counted in that same time. */
interface Elections {
  readonly count: number;
  readonly overMs: number;
  readonly spans: readonly Span[];
}

type Link = Counts['links'][number];

export type Cause =
  | {
      readonly kind: 'cpu' | 'disk' | 'stalls' | 'late';
      readonly state: MemberState;
      readonly span: Span;
    }
  | { readonly kind: 'network'; readonly state: MemberState; readonly links: readonly BadLink[] }
  | { readonly kind: 'unknown'; readonly state?: undefined };

export interface BadLink extends Link {
  readonly from: MemberState;
  readonly to: MemberState;
}

const isRepeated = ({ count, overMs }: Elections): boolean =>
  count >= REPEATED * Math.max(1, overMs / ELECTIONS_PERIOD_MS);

/** A member that loses touch counts the same leader again, so the lowest count is taken. */
const fewestChanges = (all: readonly Counts[]): number =>
  Math.min(...all.map(({ leaderChanges }) => leaderChanges));

function witnessed({ observation, members }: ClusterState): Elections | undefined {
  const spans = observation.measured?.whole ?? [];
  if (spans.length !== members.length || !spans[0]) return undefined;
  return { count: fewestChanges(spans), overMs: spans[0].overMs, spans };
}

/** By the member that started last. Its first leader was no change. */
function sinceLastStart({ observation, members }: ClusterState): Elections | undefined {
  const all = members.flatMap((state) => {
    const reading = readingOf(state);
    if (reading?.startedAtMs === undefined) return [];
    const overMs = observation.atMs - reading.startedAtMs;
    return { ...reading, memberId: state.member.id, overMs };
  });
  const [youngest] = all.toSorted((a, b) => a.overMs - b.overMs);
  if (!youngest || youngest.overMs <= 0 || all.length !== members.length) return undefined;
  return { count: fewestChanges(all) - 1, overMs: youngest.overMs, spans: [youngest] };
}

export function repeatedElections(cluster: ClusterState): Elections | undefined {
  if (cluster.tally.voters < 2) return undefined;
  const found = [witnessed(cluster), sinceLastStart(cluster)].find((one) => one && isRepeated(one));
  return found && isWhole(cluster) ? found : undefined;
}

const tripMs = ({ probes, sumMs }: Link): number => sumMs / probes;

const isBroken = (link: Link): boolean =>
  link.lost >= FEWEST || (link.probes > FEWEST && tripMs(link) >= FAR_MS);

/** A few seconds of lost packets bring an election and break no link, but they hold up a probe. */
const standsOut = (link: Link, all: readonly Link[]): boolean =>
  tripMs(link) >= HEARTBEAT_MS && all.some((other) => 10 * tripMs(other) <= tripMs(link));

/** It waits for a CPU for much of the time, and not merely as all do on one busy machine. */
export function isStarved(state: MemberState, cluster: ClusterState): boolean {
  const shareOf = (span: Span | undefined): number =>
    span?.cpuWaitMs === undefined ? NaN : span.cpuWaitMs / span.overMs;
  const own = shareOf(recentOf(state, cluster));
  const others = cluster.members
    .filter((other) => other !== state)
    .map((other) => shareOf(recentOf(other, cluster)))
    .filter((share) => !Number.isNaN(share));
  return (
    own >= STARVED_SHARE && others.length > 0 && others.every((share) => share * SLOWER_BY <= own)
  );
}

/** Undefined where there are no repeated elections, or they may all have been asked for. */
export function instabilityOf(
  cluster: ClusterState,
): { elections: Elections; cause: Cause } | undefined {
  const elections = repeatedElections(cluster);
  if (!elections) return undefined;
  const cause = causeNow(cluster) ?? badNetwork(elections, cluster, isBroken) ?? causeSeen(cluster);
  return cause && { elections, cause };
}

/** A starved process also times its syncs and its probes as slow, so the CPU goes first. */
function causeNow(cluster: ClusterState): Cause | undefined {
  const voters = cluster.members
    .filter(({ member }) => !member.learner)
    .flatMap((state) => {
      const span = recentOf(state, cluster);
      return span ? { state, span } : [];
    })
    .sort((a, b) => meanMs(b.span.syncs) - meanMs(a.span.syncs));
  const starved = voters.find(({ state }) => isStarved(state, cluster));
  if (starved) return { kind: 'cpu', ...starved };
  const slow = voters.find(({ state }) => slowWritesOf(state, cluster).length > 0);
  return slow && { kind: 'disk', ...slow };
}

function badNetwork(
  { spans }: Elections,
  cluster: ClusterState,
  isBad: typeof standsOut,
): Cause | undefined {
  const links = spans.flatMap(({ memberId, links: own }) =>
    own.flatMap((link): BadLink | [] => {
      const [from, to] = [memberById(cluster, memberId), memberById(cluster, link.id)];
      const votes = from && to && !from.member.learner && !to.member.learner;
      return votes && isBad(link, own) ? { ...link, from, to } : [];
    }),
  );
  const ends = (state: MemberState): number =>
    links.filter(({ from, to }) => from === state || to === state).length;
  const [state] = links.flatMap(({ from, to }) => [to, from]).sort((a, b) => ends(b) - ends(a));
  return state && { kind: 'network', state, links };
}

/** What comes and goes shows only in counts that were taken around the elections themselves. */
function causeSeen(cluster: ClusterState): Cause | undefined {
  const seen = witnessed(cluster);
  if (!seen || seen.count < 2) return undefined;
  const blame = (kind: 'stalls' | 'late', of: (span: Span) => number): Cause | undefined => {
    const [span] = seen.spans.toSorted((a, b) => of(b) - of(a));
    const state = span && memberById(cluster, span.memberId);
    const total = seen.spans.reduce((sum, one) => sum + of(one), 0);
    return state && total >= Math.max(FEWEST, seen.count / 2) ? { kind, state, span } : undefined;
  };
  return (
    blame('stalls', ({ syncs }) => syncs.stalled) ??
    blame('late', ({ lateHeartbeats }) => lateHeartbeats) ??
    badNetwork(seen, cluster, standsOut) ??
    // Nobody asks for this many.
    (seen.count >= 2 * REPEATED ? { kind: 'unknown' } : undefined)
  );
}
