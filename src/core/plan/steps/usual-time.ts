import { reachedHost, type ClusterState } from '../../state/cluster-state.ts';
import { sizeOf } from '../../history/copy.ts';
import type { Step } from './all.ts';

const BRIEF_MS = 5000;
/** The kubelet looks at its manifests every 20 s, and an API server takes about as long to be ready. */
const KUBELET_MS = 30_000;
/** A modest disk or link. */
const BYTES_PER_MS = (25 * 2 ** 20) / 1000;

/** The time within which a step ends when nothing is wrong. It is only shown, and ends no wait. */
export function usualMs(step: Step, now: ClusterState): number | undefined {
  const hosts =
    'host' in step && step.host ? [step.host] : now.observation.hosts.map(({ name }) => name);
  const isPod = hosts.some((host) => reachedHost(now, host)?.facts.supervisor.restartsOnEdit);
  const restartMs = isPod ? KUBELET_MS : BRIEF_MS;
  const sizes = now.members.map(({ copy }) => sizeOf(copy) ?? 0);
  const copyMs = Math.round(Math.max(0, ...sizes) / BYTES_PER_MS / BRIEF_MS) * BRIEF_MS;
  const times: Partial<Record<Step['kind'], number>> = {
    // etcd takes no new member until all have been connected for 5 s.
    'add-learner': 2 * BRIEF_MS,
    remove: 2 * BRIEF_MS,
    'move-leader': BRIEF_MS,
    'move-leader-to': BRIEF_MS,
    stop: restartMs,
    start: restartMs,
    fence: restartMs,
    launch: restartMs,
    'park-api-server': KUBELET_MS,
    'ready-api-server': KUBELET_MS,
    'await-member': restartMs + BRIEF_MS + copyMs,
    promote: restartMs + BRIEF_MS + copyMs,
    snapshot: BRIEF_MS + copyMs,
    defrag: BRIEF_MS + copyMs,
    shrink: BRIEF_MS + copyMs,
    verify: BRIEF_MS + copyMs,
    // The data that it restores may be of any size.
    ...(copyMs > 0 && { stage: BRIEF_MS + 2 * copyMs }),
  };
  return step.kind === 'grace' ? step.forMs : times[step.kind];
}
