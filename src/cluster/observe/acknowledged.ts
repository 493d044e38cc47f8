import {
  answersOf,
  type Answer,
  type ClientProbe,
  type Observation,
} from '../../core/model/observation.ts';
import { assess } from '../../core/state/assess.ts';
import type { MemberState } from '../../core/state/cluster-state.ts';
import { HostError } from '../../host/host.ts';
import type { Instance } from '../../instance/instance.ts';
import type { ClientPool } from '../clients/client-pool.ts';

const misses = ({ memberId, metrics }: Answer, id: bigint): boolean =>
  id !== memberId && metrics?.activePeers?.includes(id) === false;

/**
 * Asks the leader how far each member got, where that could show that a silent member's log has
 * gone back. One in a crash loop is linked for a moment in each turn, so only a quick look goes by the links alone.
 */
export async function withAcknowledged(
  observation: Observation,
  pool: Pick<ClientPool, 'askAcknowledged'>,
  instances: readonly Pick<Instance, 'name' | 'readDisk'>[],
  quick: boolean,
): Promise<Observation> {
  const missesAny = (answer: Answer): boolean =>
    answer.members?.some(({ id }) => misses(answer, id)) === true;
  if (quick && !answersOf(observation).some(missesAny)) return observation;
  const cluster = assess(observation);
  const leader = cluster.leader?.copy?.answer;
  if (!leader) return observation;
  const silent = cluster.members.filter(
    ({ member, copy, condition }) =>
      !copy?.answer &&
      condition !== 'data-lost' &&
      (misses(leader, member.id) || (!quick && condition === 'down' && copy?.log)),
  );
  if (silent.length === 0) return observation;

  const told = (await pool.askAcknowledged(leader)) ?? [];
  const acknowledged: typeof told = [];
  for (const one of told) {
    const state = silent.find(({ member }) => member.id === one.id);
    if (state && !(await hasGoneOn(state, one.index, instances))) acknowledged.push(one);
  }
  const clients = observation.clients.map((probe): ClientProbe =>
    probe.result === leader ? { ...probe, result: { ...leader, acknowledged } } : probe,
  );
  return { ...observation, clients };
}

/** Its log was read before the leader was asked, and it may have started and caught up since. */
async function hasGoneOn(
  { copy, host }: MemberState,
  index: number,
  instances: readonly Pick<Instance, 'name' | 'readDisk'>[],
): Promise<boolean> {
  if (index <= (copy?.log?.lastIndex ?? Infinity)) return false;
  const instance = instances.find(({ name }) => name === host?.name);
  const again = await instance?.readDisk('bounded').catch((error: unknown) => {
    if (!(error instanceof HostError)) throw error;
  });
  return again?.disk.kind === 'data' && (again.disk.log?.lastIndex ?? 0) >= index;
}
