import { findHistories } from '../../core/history/histories.ts';
import { revisionsToHash } from '../../core/history/questions.ts';
import {
  answersOf,
  latest,
  reachedHosts,
  type Answer,
  type ClientProbe,
  type Gap,
  type Observation,
} from '../../core/model/observation.ts';
import { inUseOf } from '../../core/state/space.ts';
import { bytes, pairsOf } from '../../core/text/words.ts';
import type { EtcdClient } from '../../etcd/client/client.ts';
import type { Failed } from '../../etcd/client/outcome.ts';
import { askHashes } from '../clients/ask-member.ts';

/** A member that has just answered is worth this wait, whatever `--timeout` says. */
const LEAST_MS = 10_000;
/** etcd hashes some 100 MiB a second from memory. A cold, throttled disk gives this. */
const SLOWEST_BYTES_PER_MS = (5 << 20) / 1000;
/** A compaction between two members' hashes spoils a try. */
const TRIES = 5;
/** Far fewer than make a member `lagging`. */
const IN_STEP_ENTRIES = 500;

/** A member applies no write while it hashes. From this size on, clients would feel it. */
export const isLarge = (answer: Answer): boolean => inUseOf(answer) >= 64 * 2 ** 20;

/**
 * What is done about a large database. `keys` compares its keys, and hashes it only if there is
 * a doubt. `keys-first` hashes it in any case, but reads the keys first: that brings their pages
 * into etcd's memory with no lock held.
 */
export type IfLarge = 'keys' | 'keys-first' | 'hash';

const hashTimeMs = (sizeBytes: number, timeoutMs: number): number =>
  Math.max(timeoutMs, LEAST_MS) + Math.round(sizeBytes / SLOWEST_BYTES_PER_MS);

type ClientOn = (probe: ClientProbe) => EtcdClient | undefined;

interface Trouble extends Failed {
  readonly url: string;
}

/** Adds the members' hashes. Where two that serve could not be compared, it adds a decisive gap. */
export async function withHashes(
  observation: Observation,
  clientOn: ClientOn,
  timeoutMs: number,
  ifLarge: IfLarge = 'hash',
): Promise<Observation> {
  const spared = await withKeysCompared(observation, clientOn, timeoutMs, ifLarge);
  if (spared) return spared;
  const revisionsOf = (answer: Answer): readonly number[] => revisionsToHash(answer, observation);
  // Only the first try, since taking turns leaves more time for a compaction to come between.
  let hashed = await addHashes(observation, clientOn, timeoutMs, revisionsOf, true);
  for (let tries = 1; tries < TRIES; tries++) {
    const left = uncompared(hashed.observation).flat();
    // etcd's refusal of a revision passes; a missing role or a time-out does not.
    if (left.length === 0 || hashed.troubles.some(({ fault }) => fault !== 'rejected')) break;
    const wanted = Math.min(...left.map((answer) => latest(answer).revision));
    hashed = await addHashes(hashed.observation, clientOn, timeoutMs, (answer) =>
      left.includes(answer) ? [wanted] : [],
    );
  }
  const gaps = gapsOf(uncompared(hashed.observation).length > 0, hashed.troubles);
  return { ...hashed.observation, gaps: [...observation.gaps, ...gaps] };
}

/** Undefined where the members have to be hashed. */
async function withKeysCompared(
  observation: Observation,
  clientOn: ClientOn,
  timeoutMs: number,
  ifLarge: IfLarge,
): Promise<Observation | undefined> {
  const voters = answersOf(observation).filter(({ learner }) => !learner);
  if (ifLarge === 'hash' || !voters.some(isLarge)) return undefined;
  const readers = observation.clients.flatMap((probe) => {
    const [answer, client] = [voters.find((one) => one === probe.result), clientOn(probe)];
    return answer?.serving && client ? [{ answer, client }] : [];
  });
  if (readers.length < 2 || findHistories(observation).histories.length > 1) return undefined;
  const largest = Math.max(...voters.map(({ sizeBytes }) => sizeBytes));
  const allowedMs = hashTimeMs(largest, timeoutMs);
  const maySpare =
    ifLarge === 'keys' &&
    readers.length === voters.length &&
    !voters.some(({ alarms }) => alarms.some(({ type }) => type === 'CORRUPT'));

  const { compactionHashesAgree, compareKeys } = await import('./key-comparison.ts');
  const turn = maySpare ? Math.floor(observation.atMs) : undefined;
  const alike = await compareKeys(readers, allowedMs, turn);
  if (!alike || !maySpare) return undefined;
  const agree = alike.withAllValues || (await compactionHashesAgree(readers, allowedMs));
  if (agree === false) return undefined;
  const sampled = (await addHashes(observation, clientOn, timeoutMs, () => [])).observation;
  const gap: Gap = {
    what: "The members' keys and revisions were compared, but only some of their values",
    why: `a member applies no write while it hashes its ${bytes(largest)}, and not all have kept a hash from their last compaction`,
    source: 'etcd',
    advice: '`check --full-hashes` compares them all, and makes writes wait meanwhile.',
    spared: true,
  };
  return agree ? sampled : { ...sampled, gaps: [...observation.gaps, gap] };
}

async function addHashes(
  observation: Observation,
  clientOn: ClientOn,
  timeoutMs: number,
  revisionsOf: (answer: Answer) => readonly number[],
  isFirstTry = false,
): Promise<{ observation: Observation; troubles: Trouble[] }> {
  const troubles: Trouble[] = [];
  const committed = Math.max(...answersOf(observation).map(({ first }) => first.commitIndex));
  // A copy that does not serve is held against the leader's later index.
  const allServe =
    answersOf(observation).every(({ serving }) => serving) &&
    reachedHosts(observation).length === 0;
  let turn: Promise<unknown> = Promise.resolve();
  const clients = observation.clients.map(async (probe) => {
    const { result, url } = probe;
    const client = clientOn(probe);
    if (result.kind !== 'answered' || !client) return probe;
    const allowedMs = hashTimeMs(result.sizeBytes, timeoutMs);
    const isInStep = allServe && committed - result.first.appliedIndex < IN_STEP_ENTRIES;
    const ask = (): ReturnType<typeof askHashes> =>
      askHashes(client, result, revisionsOf(result), allowedMs, isInStep);
    const takesTurn = isFirstTry && result.serving && isLarge(result);
    const asking = takesTurn ? turn.then(ask) : ask();
    if (takesTurn) turn = asking;
    const { answer, trouble } = await asking;
    if (trouble) troubles.push({ ...trouble, url });
    return { ...probe, result: answer };
  });
  return { observation: { ...observation, clients: await Promise.all(clients) }, troubles };
}

/** The pairs of serving voters that have no hash over the same revisions. */
const uncompared = (observation: Observation): [Answer, Answer][] =>
  pairsOf(answersOf(observation).filter(({ serving }) => serving)).filter(
    ([a, b]) =>
      a.clusterId === b.clusterId &&
      a.memberId !== b.memberId &&
      !a.hashes.some(({ revision, compactRevision }) =>
        b.hashes.some((it) => it.revision === revision && it.compactRevision === compactRevision),
      ),
  );

/** A member that does not serve has a finding of its own, so its missing hash decides nothing. */
function gapsOf(decisive: boolean, troubles: readonly Trouble[]): Gap[] {
  const [trouble] = troubles.toSorted((a, b) => (a.url < b.url ? -1 : 1));
  if (!trouble && !decisive) return [];
  const cure =
    trouble?.fault === 'denied' || trouble?.fault === 'auth'
      ? "Hashing takes a user with etcd's root role."
      : 'Look again; a longer --timeout gives hashing more time.';
  return [
    {
      what: "Not all the members' data was compared",
      why: trouble
        ? `${trouble.url}: ${trouble.reason}`
        : `in ${TRIES} tries, they were never compacted to the same revision`,
      source: 'etcd',
      advice: `${cure} With --no-hashes, \`check\` goes without the comparison.`,
      ...(decisive && { decisive }),
    },
  ];
}
