import { hostname, networkInterfaces } from 'node:os';
import { loadOperations, whyJournalsAreUnknown } from '../../cluster/apply/journal.ts';
import { Observer } from '../../cluster/observe/observer.ts';
import { InputError } from '../../core/model/input-error.ts';
import { ReachedHost, reachedHosts } from '../../core/model/observation.ts';
import { checkPeerUrl, splitUrls } from '../../core/model/url.ts';
import { hostCalled, namesNow } from '../../core/plan/operation/host-identity.ts';
import type { Plan } from '../../core/plan/plan.ts';
import { referenceTo, type ClusterState } from '../../core/state/cluster-state.ts';
import { AdvisedError, changeCommand, CHECK, oneOf, text } from '../../core/text/command.ts';
import { listed } from '../../core/text/words.ts';
import type { ChangeOptions, ChangeRequest, ClusterChange, Clusters } from './change.ts';
import { observeBefore, observeCluster } from './observe.ts';

/** Finds the clusters and the hosts that a request is about, and observes them. */
export async function observeFor(
  session: Clusters,
  request: ChangeRequest,
  options: ChangeOptions,
): Promise<ClusterChange[]> {
  if (request.kind === 'repair' || request.kind === 'harden' || request.kind === 'undo-harden') {
    const observers =
      options.savePlan === undefined
        ? session.observers
        : [onlyCluster(session, 'a saved plan is for one cluster, and there are several')];
    return Promise.all(
      observers.map(async (observer) => ({
        observer,
        now: await observeBefore(request.kind, observer),
        request,
        options,
      })),
    );
  }
  if (request.kind === 'set-url') splitUrls(request.url).forEach(checkPeerUrl);
  const saved = request.kind === 'apply' ? request.plan : undefined;
  const observer =
    session.observers.find(({ name }) => name === saved?.cluster) ?? onlyCluster(session);
  const change = { observer, now: await observeCluster(observer, request), options };
  if (request.kind === 'apply')
    return [await withJoiners({ ...change, request: request.plan.request }, request.plan)];
  if (request.kind === 'leave')
    return [
      { ...change, request: { kind: 'remove', member: thisMachine(observer, change.now).name } },
    ];
  if ('host' in request) return [await withNewcomer(session, { ...change, request }, request.host)];
  return [{ ...change, request }];
}

export function onlyCluster(
  { observers }: Clusters,
  cause = `there are several clusters: ${listed(observers.map(({ name }) => name))}`,
): Observer {
  const [only, ...more] = observers;
  if (only && more.length === 0) return only;
  throw new InputError(cause, 'Say which with --cluster NAME.');
}

/** A host that holds no member is in no member list, so it may have to be reached by its own name. */
async function withNewcomer(
  session: Clusters,
  change: ClusterChange,
  host: string,
): Promise<ClusterChange> {
  const { observer, now } = change;
  const { instances, scope } = observer;
  const begun = whyJournalsAreUnknown(now) ? [] : await loadOperations(observer, ['journal']);
  const names = [host, ...begun.map(({ plan }) => hostCalled(plan, host))];
  const known = instances.find(({ name, address }) => names.includes(name) || address === host);
  if (known || !scope.reach) return { ...change, newcomer: known?.name ?? host };
  const newcomer = await session.include(observer, scope.reach, host);
  return { ...change, newcomer, now: await observeCluster(observer) };
}

/** Nor is a host that a saved plan is to join. */
async function withJoiners(change: ClusterChange, saved: Plan): Promise<ClusterChange> {
  const { observer, now } = change;
  const known = namesNow(saved, now.observation.hosts);
  const joiners = saved.hosts.flatMap(({ name, address }) => {
    const joins = saved.steps.some(({ step }) => step.kind === 'add-learner' && step.host === name);
    return address && joins && !known.has(name) ? [{ name, address }] : [];
  });
  return { ...change, saved, now: observer.follow(joiners) ? await observeCluster(observer) : now };
}

function thisMachine(observer: Observer, now: ClusterState): ReachedHost {
  const own = Object.values(networkInterfaces()).flatMap(
    (found) => found?.filter(({ internal }) => !internal) ?? [],
  );
  const hosts = reachedHosts(now.observation);
  const local = hosts.filter(({ name }) => observer.reached(name)?.network.access.kind === 'local');
  const isHere = ({ facts }: ReachedHost): boolean =>
    facts.hostname === hostname() && own.some(({ address }) => facts.addresses.includes(address));
  const [only, ...more] = local.length > 0 ? local : hosts.filter(isHere);
  if (only && more.length === 0) return only;
  const cause = only
    ? `this machine is ${listed([only, ...more].map(({ name }) => name))} at once`
    : 'this machine is none of the hosts';
  const removals = now.members.map((state) =>
    changeCommand({ kind: 'remove', member: referenceTo(state, now) }),
  );
  throw new AdvisedError(
    cause,
    removals.length > 0
      ? text`Name the member instead: ${oneOf(removals)}.`
      : text`No member was seen; ${CHECK} says why.`,
  );
}
