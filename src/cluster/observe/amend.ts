import type { HostObservation, Observation, ReachedHost } from '../../core/model/observation.ts';
import type { Instance } from '../../instance/instance.ts';

/** The observation with each reached host as `again` gives it. The same object, if none has changed. */
export async function amend(
  observation: Observation,
  instances: readonly Instance[],
  again: (instance: Instance, host: ReachedHost) => Promise<HostObservation> | HostObservation,
): Promise<Observation> {
  const hosts = await Promise.all(
    observation.hosts.map(async (host) => {
      const instance = instances.find(({ name }) => name === host.name);
      return instance && host.kind === 'reached' ? again(instance, host) : host;
    }),
  );
  return hosts.every((host, at) => host === observation.hosts[at])
    ? observation
    : { ...observation, hosts };
}
