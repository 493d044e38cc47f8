import {
  reachedHosts,
  supersededOn,
  type Observation,
  type ReachedHost,
} from '../model/observation.ts';
import {
  MemberLocations,
  type HistorySummary,
  type Memory,
  type OldDatabase,
  type PastOperation,
} from '../model/past.ts';
import { advertisedClientUrls, listenClientUrls, liveSettings } from '../model/settings.ts';
import { hostsOf, isLoopback, shareEndpoint } from '../model/url.ts';
import {
  breakBetween,
  isShownToContinue,
  servedRevision,
  summarize,
  type Break,
} from './continuity.ts';
import { commitIndexOf } from './copy.ts';
import type { History } from './histories.ts';
import { isMostOf, overlap } from './locations.ts';

/** Half of what a restore adds to the revision, and more than any cluster writes between looks. */
export const BUMPED = 500_000_000;

/** Something which shows that other data was here before. `atMs` is by the operator's clock. */
export type Sign = {
  readonly atMs: number;
  /** Of that other data, where known. */
  readonly clusterId?: bigint;
  readonly revision?: number;
} & (
  | {
      readonly kind: 'memory';
      /** Undefined for this machine's own. */
      readonly host: string | undefined;
      readonly memory: Memory;
      readonly why: Break | 'age' | 'seen-before';
    }
  | { readonly kind: 'operation'; readonly host: string; readonly operation: PastOperation }
  | { readonly kind: 'superseded'; readonly host: string }
  | { readonly kind: 'database'; readonly host: string; readonly database: OldDatabase }
  | { readonly kind: 'kubelet'; readonly host: string; readonly path: string }
);

interface Current {
  readonly summary: HistorySummary;
  readonly isServing: boolean;
  readonly observation: Observation;
  /** The earliest that it can have been founded empty, by the operator's clock. */
  readonly foundedAtMs: number;
}

const operationsIn = (observation: Observation): PastOperation[] =>
  reachedHosts(observation).flatMap(({ traces }) => traces?.operations ?? []);

/** When the operator last chose the data. Nothing from before that counts against it. */
export function chosenAtMs(observation: Observation, histories: readonly History[]): number {
  const { past, watched } = observation;
  const onHosts = reachedHosts(observation).map(({ traces }) => traces?.memory);
  const recoveries = operationsIn(observation).filter(
    ({ kind, done, clusterId }) =>
      (done && kind !== 'change') ||
      (kind === 'rebuild' && histories.some((history) => history.clusterId === clusterId)),
  );
  return Math.max(
    watched?.acceptedAtMs ?? 0,
    ...[past?.memory, watched?.memory, ...onHosts].map((memory) => memory?.chosenAtMs ?? 0),
    ...recoveries.map(({ startedAtMs }) => startedAtMs),
  );
}

/** All that speaks against this history being the one that was here before. */
export function signsAgainst(
  history: History,
  observation: Observation,
  histories: readonly History[],
): Sign[] {
  const { past, watched } = observation;
  const summary = summarize(history, observation);
  const hosts = reachedHosts(observation);
  // Any of them may have been the founder, whose clock it was.
  const aheadMs = Math.max(0, ...hosts.map(({ facts }) => facts.clockOffsetMs));
  const foundedAtMs = summary.founding?.restored === false ? summary.founding.atMs - aheadMs : 0;
  const present = {
    summary: { ...summary, hash: summary.sample && past?.asked?.hash },
    isServing: servedRevision(history) !== undefined,
    observation,
    // One in the future shows a clock that has been set back since.
    foundedAtMs: foundedAtMs <= observation.atMs ? foundedAtMs : 0,
  };
  const signs = [
    ...[watched?.memory, past?.memory].flatMap((memory) => ofMemory(memory, undefined, present)),
    ...hosts.flatMap((host) => onHost(host, present)),
  ];

  const sinceMs = chosenAtMs(observation, histories);
  // Each entry of a log adds at most one revision, so only a restore can have added so many.
  const bump = summary.revision - Math.max(...history.copies.map(commitIndexOf));
  const isRestoredOver = ({ revision = 0 }: Sign): boolean =>
    bump >= BUMPED && summary.revision - revision >= BUMPED;
  const givenUp = [
    ...supersededOn(hosts),
    ...operationsIn(observation).flatMap((one) => (one.kind === 'hand-over' ? one.clusterId : [])),
  ].filter((id) => id !== summary.clusterId);
  return signs.filter(
    (sign) =>
      sign.atMs >= sinceMs &&
      !isRestoredOver(sign) &&
      (sign.clusterId === undefined || !givenUp.includes(sign.clusterId)),
  );
}

function ofMemory(memory: Memory | undefined, host: string | undefined, now: Current): Sign[] {
  if (!memory) return [];
  const { summary, isServing, foundedAtMs } = now;
  const { atMs, clusterId, revision, founding } = memory;
  // What was remembered was itself the newcomer, as on the wiped side of a split.
  if (founding && summary.founding && summary.founding.atMs < founding.atMs) return [];
  const isYounger = !founding && atMs < foundedAtMs && !isShownToContinue(memory, summary);
  const why =
    breakBetween(memory, summary, isServing) ??
    (isSeenBefore(memory, summary) ? 'seen-before' : isYounger ? 'age' : undefined);
  return why ? [{ kind: 'memory', host, memory, why, atMs, clusterId, revision }] : [];
}

/** A newcomer overtakes the old revision in time, so once seen, it stays out. */
function isSeenBefore(memory: Memory, now: HistorySummary): boolean {
  const { replacedBy } = memory;
  if (!replacedBy || breakBetween(replacedBy, now, false)) return false;
  // That was one wiped member on its own, and these are the others.
  const wasFewer = (replacedBy.members?.length ?? Infinity) < (now.members?.length ?? 0);
  return !(wasFewer && isShownToContinue(memory, now));
}

function onHost(reached: ReachedHost, now: Current): Sign[] {
  const { name: host, traces, facts } = reached;
  if (!traces) return [];
  const { summary, foundedAtMs, observation } = now;
  const members = summary.members ?? [];
  const { memory, operations, kubelet } = traces;
  const timeOf = ({ writtenAtMs }: { writtenAtMs: number }): number =>
    writtenAtMs - facts.clockOffsetMs;
  const isOlder = (file: { writtenAtMs: number }): boolean =>
    Math.max(file.writtenAtMs, timeOf(file)) < foundedAtMs;
  // It may have come from another cluster.
  const hasJoined = operations.some(
    ({ clusterId, joined }) => clusterId === summary.clusterId && joined.includes(host),
  );

  const isOfHere =
    memory !== undefined &&
    (memory.clusterId === summary.clusterId ||
      (!hasJoined && overlap(withoutInstances(memory.members), members)));
  const isSettled = memory !== undefined && memory.atMs < (observation.past?.sinceMs ?? Infinity);
  const ended = operations.filter((one) => {
    if (one.kind === 'hand-over' || (one.kind === 'rebuild' && !one.done)) return false;
    if (one.clusterId === 0n) return false;
    // A memory says more of the same change, and needs no clock.
    if (one.clusterId === summary.clusterId) return !memory?.founding && isOlder(one);
    return !hasJoined && wasHere(one, now);
  });
  return [
    ...(isOfHere && isSettled ? ofMemory(memory, host, now) : []),
    ...ended.map((operation): Sign => {
      const { startedAtMs: atMs, clusterId } = operation;
      return { kind: 'operation', host, operation, atMs, clusterId };
    }),
    ...traces.superseded
      .filter(({ clusterId }) => clusterId === summary.clusterId)
      .map((file): Sign => ({ kind: 'superseded', host, atMs: timeOf(file) })),
    ...traces.databases
      .filter((one) => one.revision > 1 && isOlder(one) && overlap(one.members, members))
      .map((database): Sign => {
        const { revision } = database;
        return { kind: 'database', host, database, revision, atMs: timeOf(database) };
      }),
    ...(kubelet && isOlder(kubelet) && servesKubernetes(reached, observation)
      ? [{ kind: 'kubelet', host, path: kubelet.path, atMs: timeOf(kubelet) } as const]
      : []),
  ];
}

/** What a host keeps is about that host, whatever it has been renamed to. */
const withoutInstances = (members: MemberLocations = []): MemberLocations =>
  members.map(({ name, peerUrls }) => ({ name, peerUrls }));

function wasHere({ hosts }: PastOperation, { summary: { members = [] } }: Current): boolean {
  const shared = hosts.filter(({ name, address = '' }) =>
    members.some(
      (member) =>
        member.name === name ||
        (!isLoopback(address) && hostsOf(member.peerUrls).includes(address)),
    ),
  );
  return isMostOf(shared.length, hosts, members);
}

/** A host may hold a further etcd, made later, that its API server does not keep its Nodes in. */
function servesKubernetes({ facts }: ReachedHost, { kube }: Observation): boolean {
  const settings = liveSettings(facts);
  const urls = settings ? [...listenClientUrls(settings), ...advertisedClientUrls(settings)] : [];
  return (kube?.onThisEtcd ?? false) || shareEndpoint(facts.apiServer?.etcdServers ?? [], urls);
}
