import type { Observation } from '../../core/model/observation.ts';
import { assess } from '../../core/state/assess.ts';
import { underWay } from '../../core/state/members/links.ts';
import { longestElectionMs } from '../../core/state/timing/election-time.ts';
import type { Adapters } from '../adapters.ts';
import type { Round } from './round.ts';

const SETTLE_PAUSE_MS = 250;
const RECONNECTION_MS = 1000;

/** An election or a reconnection looks like a fault for a moment, so it is given that moment. */
export async function settle(
  first: Observation,
  round: Round,
  clock: Adapters['clock'],
): Promise<Observation> {
  const startedMs = clock.steadyMs();
  let observation = first;
  for (;;) {
    const cluster = assess(observation);
    const awaited = underWay(cluster);
    if (!awaited) return observation;
    const limitMs = awaited === 'election' ? longestElectionMs(cluster) : RECONNECTION_MS;
    if (clock.steadyMs() - startedMs > limitMs) return observation;
    await clock.sleep(SETTLE_PAUSE_MS);
    await round.askAgain();
    observation = { ...observation, ...(await round.results()) };
  }
}
