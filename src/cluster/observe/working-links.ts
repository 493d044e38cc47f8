import { answersOf, type ClientProbe, type Observation } from '../../core/model/observation.ts';
import { assess } from '../../core/state/assess.ts';
import { reachesAll, type HeartbeatCount } from '../../core/state/members/heartbeats.ts';
import { brokenLinks } from '../../core/state/members/links.ts';
import type { Adapters } from '../adapters.ts';
import type { ClientPool } from '../clients/client-pool.ts';

const PAUSE_MS = 400;
/** Enough for a cluster of five, wherever its heartbeats fall. */
const LONGEST_MS = 10_000;

/**
 * etcd counts a link as down from any failure until the next connection. So a call to a pod's old
 * address that fails late leaves a working link counted so for good. Its heartbeats tell.
 */
export async function withWorkingLinks(
  observation: Observation,
  pool: Pick<ClientPool, 'askHeartbeatBytes'>,
  clock: Adapters['clock'],
): Promise<Observation> {
  const cluster = assess(observation);
  const doubted = brokenLinks(cluster).filter((ends) => ends.every(({ up }) => up));
  if (doubted.length === 0 || cluster.histories.length > 1) return observation;
  const versions = answersOf(observation).map(({ version }) => version);
  const answering = cluster.members.filter(({ copy }) => copy?.answer);

  const mended = await Promise.all(
    [...new Set(doubted.flat())].map(async (state) => {
      const answer = state.copy?.answer;
      const counted = answer?.metrics?.activePeers;
      const missed = answering
        .filter((other) => other !== state && counted?.includes(other.member.id) === false)
        .map(({ member }) => member.id);
      if (!answer || !counted || missed.length === 0) return [];
      const activePeers = [...counted, ...missed];
      const works = await listen(
        () => pool.askHeartbeatBytes(answer),
        clock,
        (counts) => reachesAll(activePeers.length, counts, versions),
      );
      return works ? [{ id: answer.memberId, activePeers }] : [];
    }),
  );
  const clients = observation.clients.map((probe): ClientProbe => {
    const { result } = probe;
    if (result.kind !== 'answered' || !result.metrics) return probe;
    const { activePeers } =
      mended.flat().find(({ id }) => id === result.memberId) ?? result.metrics;
    return { ...probe, result: { ...result, metrics: { ...result.metrics, activePeers } } };
  });
  return { ...observation, clients };
}

async function listen(
  ask: () => Promise<number | undefined>,
  clock: Adapters['clock'],
  judge: (counts: readonly HeartbeatCount[]) => boolean | undefined,
): Promise<boolean> {
  const counts: HeartbeatCount[] = [];
  const endMs = clock.steadyMs() + LONGEST_MS;
  for (let fromMs; (fromMs = clock.steadyMs()) < endMs; await clock.sleep(PAUSE_MS)) {
    const bytes = await ask();
    if (bytes === undefined) return false;
    counts.push({ bytes, fromMs, toMs: clock.steadyMs() });
    const verdict = judge(counts);
    if (verdict !== undefined) return verdict;
  }
  return false;
}
