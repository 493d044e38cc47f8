import type { Request } from '../../model/request.ts';
import { reachedHost, type ClusterState } from '../../state/cluster-state.ts';
import { listed } from '../../text/words.ts';
import { refusal, type Refusal } from '../plan.ts';
import type { Operation } from './operation.ts';

/** What a recovery has fenced looks like the only copy, for as long as the one that it kept is out of sight. */
export function whyKeptIsNeeded(
  request: Request,
  past: readonly Operation[],
  now: ClusterState,
): Refusal | undefined {
  const isDecided =
    request.kind === 'restore' ||
    (request.kind === 'recover' && (request.keep !== undefined || Boolean(request.gone?.length)));
  const last = past.toSorted((a, b) => a.startedAtMs - b.startedAtMs).at(-1);
  if (isDecided || now.hasQuorum || last?.state !== 'abandoned') return undefined;
  const keeps = last.plan.recovery?.keeps ?? [];
  const wasSplit = last.plan.basis.facts.filter(({ kind }) => kind === 'history').length > 1;
  const isUnseen = (name: string): boolean => {
    const host = reachedHost(now, name);
    return !host || host.facts.volume?.mounted === false;
  };
  if (keeps.length === 0 || !wasSplit || !keeps.every(isUnseen)) return undefined;
  return refusal(
    `the last recovery chose the data on ${listed(keeps)}, which cannot be seen now`,
    'Bring that back, and run this again. If it is lost for good, name it with --gone to a recovery.',
  );
}
