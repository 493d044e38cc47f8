import { revisionsToHash } from '../../core/history/questions.ts';
import { answersOf, latest } from '../../core/model/observation.ts';
import type { Answer, ClientProbe, Gap, Observation } from '../../core/model/observation.ts';
import { pairsOf } from '../../core/text/words.ts';
import type { EtcdClient } from '../../etcd/client/client.ts';
import type { Failed } from '../../etcd/client/outcome.ts';
import { askHashes } from '../clients/ask-member.ts';

/** A member that has just answered is worth this wait, whatever `--timeout` says. */
const LEAST_MS = 10_000;
/** etcd hashes some 100 MiB a second from memory. A cold, throttled disk gives this. */
const SLOWEST_BYTES_PER_MS = (5 << 20) / 1000;
/** A compaction between two members' hashes spoils a try. */
const TRIES = 5;
/** A member applies no write while it hashes. From this size on, clients would feel it. */
const IN_TURN_BYTES = 128 * 2 ** 20;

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
): Promise<Observation> {
  const revisionsOf = (answer: Answer): readonly number[] => revisionsToHash(answer, observation);
  // Only the first try, since taking turns leaves more time for a compaction to come between.
  let hashed = await addHashes(observation, clientOn, timeoutMs, revisionsOf, IN_TURN_BYTES);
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

async function addHashes(
  observation: Observation,
  clientOn: ClientOn,
  timeoutMs: number,
  revisionsOf: (answer: Answer) => readonly number[],
  inTurnFromBytes = Infinity,
): Promise<{ observation: Observation; troubles: Trouble[] }> {
  const troubles: Trouble[] = [];
  let turn: Promise<unknown> = Promise.resolve();
  const clients = observation.clients.map(async (probe) => {
    const { result, url } = probe;
    const client = clientOn(probe);
    if (result.kind !== 'answered' || !client) return probe;
    const allowedMs = hashTimeMs(result.sizeBytes, timeoutMs);
    const ask = (): ReturnType<typeof askHashes> =>
      askHashes(client, result, revisionsOf(result), allowedMs);
    const takesTurn = result.serving && result.sizeBytes >= inTurnFromBytes;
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
