// Second reads of the disks, for the questions that the first answers have raised.
import { traceLineage } from '../core/history/histories.ts';
import { fingerprintRequests, needsLogs } from '../core/history/questions.ts';
import type { HostObservation, Observation, ReachedHost } from '../core/model/observation.ts';
import type { Post } from './post.ts';

/** A member that was just starting may have made its log between our read and its answer. */
export function withStartedDisks(
  observation: Observation,
  posts: readonly Post[],
): Promise<Observation> {
  return amend(observation, posts, (post, host) => {
    const lacksLog = host.disk.kind === 'empty' || host.disk.kind === 'no-log';
    const answers = observation.clients.some(
      (probe) => probe.host === host.name && probe.result.kind === 'answered',
    );
    return lacksLog && answers ? post.look('bounded', () => {}) : host;
  });
}

/** A glance reads only the logs of silent members, unless those raise a question. */
export async function withLogs(
  first: Observation,
  posts: readonly Post[],
  hurried: boolean,
): Promise<Observation> {
  if (!needsLogs(first)) return first;
  let observation = first;
  if (hurried) {
    const silent = traceLineage(first).histories.flatMap(({ copies }) =>
      copies.filter(({ answer }) => !answer),
    );
    observation = await amend(first, posts, (post, host) =>
      silent.some((copy) => copy.host === host) ? post.deepen(host) : host,
    );
    const { blank, histories } = traceLineage(observation);
    if (blank.length === 0 && histories.length < 2) return observation;
  }
  observation = await amend(observation, posts, (post, host) => post.deepen(host));
  const requests = fingerprintRequests(observation);
  return amend(observation, posts, (post, host) => {
    const request = requests.get(host.name);
    return request ? post.fingerprint(host, request) : host;
  });
}

async function amend(
  observation: Observation,
  posts: readonly Post[],
  again: (post: Post, host: ReachedHost) => Promise<HostObservation> | HostObservation,
): Promise<Observation> {
  const hosts = observation.hosts.map(async (host) => {
    const post = posts.find(({ name }) => name === host.name);
    return post && host.kind === 'reached' ? again(post, host) : host;
  });
  return { ...observation, hosts: await Promise.all(hosts) };
}
