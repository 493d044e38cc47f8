import {
  reachedHosts,
  type Gap,
  type HostObservation,
  type Observation,
} from '../../core/model/observation.ts';
import { isLoopback } from '../../core/model/url.ts';
import { assess } from '../../core/state/assess.ts';
import { candidatesOf, type HostCandidate } from '../../core/state/hosts/candidates.ts';
import { hostsAreAnotherClusters } from '../../core/state/hosts/other-cluster.ts';
import { unique } from '../../core/text/words.ts';
import { HostError } from '../../host/host.ts';
import {
  isQuick,
  reachedOf,
  type Instance,
  type LookDepth,
  type Reached,
} from '../../instance/instance.ts';
import type { Replay, Replayed } from '../../instance/replay.ts';
import type { Adapters } from '../adapters.ts';
import { ClientPool } from '../clients/client-pool.ts';
import { podsOf } from '../clients/pod-lines.ts';
import { SilenceCache } from '../clients/racing.ts';
import { findCandidates } from '../hosts/candidates.ts';
import { Recall } from '../memory/recall.ts';
import type { Scope, ShowWork } from '../scope.ts';
import { withAcknowledged } from './acknowledged.ts';
import { KnownDamage, withLogs, withStartedDisks } from './disks.ts';
import { EarlierDivergences } from './divergences.ts';
import { anotherClustersHosts, gapsIn } from './gaps.ts';
import { ApiServers, judgeKubernetes, podEndpoints } from './kubernetes.ts';
import { withOneWayLinks } from './one-way-links.ts';
import { PodList, type PodFinder } from './pod-list.ts';
import { Round } from './round.ts';
import { settle } from './settle.ts';
import { StaleLinks } from './stale-links.ts';
import { isServingAsBefore, KEPT_MS, unchangedHosts, withLastMetrics } from './unchanged.ts';
import { withPodlessMembers, withUnreachedMembers } from './unreached.ts';
import { withWorkingLinks } from './working-links.ts';

interface LookOptions {
  readonly depth: Exclude<LookDepth, 'brief'>;
  /** The least time that etcd gets to hash its data, whatever the size; 0 leaves hashes out. */
  readonly hashMs: number;
  /** A large database is hashed only if its keys leave a doubt, since writes wait for a hash. */
  readonly sparesWrites?: boolean | undefined;
  /** Stands in for that, where hashes are kept from one observation to the next. */
  readonly addHashes?: ((observation: Observation) => Promise<Observation>) | undefined;
  /** Between the steps of a change, the rest may be kept from the last look. */
  readonly step?: StepScope | undefined;
  /** As between steps, what no step changes on a host is kept from a recent look. */
  readonly keepsSetup?: boolean;
}

/** The hosts that a step is about, and whether it goes by the links between members. */
export interface StepScope {
  readonly hosts: readonly string[];
  readonly needsLinks: boolean;
}

export interface ObserverOptions {
  readonly name: string;
  readonly scope: Scope;
  readonly instances: readonly Instance[];
  readonly timeoutMs: number;
  readonly adapters: Adapters;
  readonly showWork?: ShowWork | undefined;
  /** The way to a host that nobody named. */
  readonly discover?: ((candidate: HostCandidate) => Instance) | undefined;
  /** Makes a finder of the pods that run this etcd, which gives the same object for one that remains. */
  readonly pods?: (() => Promise<PodFinder>) | undefined;
}

const MAX_HOSTS = 32;
const MAX_DISCOVERY_ROUNDS = 4;

/** Gathers observations of one cluster, over connections that it keeps. It changes nothing. */
export class Observer {
  readonly name: string;
  readonly scope: Scope;
  readonly clients: ClientPool;
  readonly apiServers: ApiServers;
  readonly timeoutMs: number;
  readonly adapters: Adapters;
  readonly #options: ObserverOptions;
  readonly #hosts = new SilenceCache<HostObservation>(({ kind }) => kind === 'unreachable');
  readonly #staleLinks: StaleLinks;
  readonly #damage = new KnownDamage();
  readonly #pods: PodList | undefined;
  #instances: Instance[];
  #rejected: Gap | undefined;
  /** With the time at which all of it was last read. */
  #last: { readonly observation: Observation; readonly wholeAtMs: number } | undefined;

  constructor(options: ObserverOptions) {
    const { name, scope, timeoutMs, adapters } = (this.#options = options);
    [this.name, this.scope, this.timeoutMs, this.adapters] = [name, scope, timeoutMs, adapters];
    this.#instances = [...options.instances];
    this.clients = new ClientPool(scope, options, () => this.reachedInstances);
    this.#pods = options.pods && new PodList(options.pods);
    this.#staleLinks = new StaleLinks(timeoutMs);
    this.apiServers = new ApiServers(scope, timeoutMs);
  }

  get instances(): readonly Instance[] {
    return this.#instances;
  }

  /** Those that the last look reached. */
  get reachedInstances(): Reached[] {
    return reachedOf(this.#instances);
  }

  reached(host: string | undefined): Reached | undefined {
    return this.reachedInstances.find(({ name }) => name === host);
  }

  /** As `reached`, where nothing can be done without it. */
  instance(host: string): Reached {
    const instance = this.reached(host);
    if (!instance) throw new HostError('unreachable', `${host} cannot be reached`);
    return instance;
  }

  /** Has that host replay a log, and shows how far it is. */
  replayOn<T>(host: string, request: Replay, use: (result: Replayed) => Promise<T>): Promise<T> {
    const work = (report?: Replay['report']): Promise<T> =>
      this.instance(host).replay({ ...request, report }, use);
    return this.#options.showWork?.(`replaying the log on ${host}`, work) ?? work();
  }

  /** Takes in a host that the cluster does not know of yet. */
  include(instance: Instance): void {
    this.#instances.push(instance);
  }

  async observe(options: LookOptions): Promise<Observation> {
    const { hashMs, addHashes, step } = options;
    const nowMs = this.adapters.clock.steadyMs();
    const isRecent = nowMs - (this.#last?.wholeAtMs ?? -Infinity) < KEPT_MS;
    const last = step && isRecent ? this.#last : undefined;
    const depth = last ? 'brief' : options.depth;
    const quick = isQuick(depth);
    const kept =
      last && step
        ? unchangedHosts(last.observation, step.hosts)
        : new Map<string, HostObservation>();
    const withMetrics = !last || step?.needsLinks === true;

    const keepsSetup = isRecent && options.keepsSetup === true;
    const recall = step ? undefined : await Recall.begin(this.adapters);
    const { round, gathered } = await this.#gather(depth, kept, withMetrics, keepsSetup);
    if (![...kept.values()].every((host) => isServingAsBefore(host, gathered))) {
      this.#last = undefined;
      return this.observe(options);
    }
    if (!this.#rejected && hostsAreAnotherClusters(gathered, this.scope.endpoints)) {
      [this.#instances, this.#rejected] = [[], anotherClustersHosts(this.scope)];
      return this.observe(options);
    }
    const reading = { instances: this.#instances, depth, damage: this.#damage } as const;
    let observation = await withStartedDisks(
      quick ? gathered : await settle(gathered, round, this.adapters.clock),
      reading,
    );
    if (last && !withMetrics) {
      observation = withLastMetrics(observation, last.observation);
    } else {
      observation = await this.#staleLinks.dropFrom(observation, this.#instances, quick);
      observation = await withUnreachedMembers(withPodlessMembers(observation), this.clients);
      observation = await withOneWayLinks(observation, this.clients);
      if (!quick)
        observation = await withWorkingLinks(observation, this.clients, this.adapters.clock);
      observation = await withAcknowledged(observation, this.clients, this.#instances, quick);
    }
    // Not awaited, so that its call to etcd runs beside the hashes.
    if (!quick)
      recall?.ask(observation, { clients: this.clients, timeoutMs: this.timeoutMs, hashMs });
    const ifLarge = options.sparesWrites ? 'keys' : quick ? 'hash' : 'keys-first';
    // A quick look that takes no hashes has no use for them, and a daemon makes many.
    const earlier =
      quick && (addHashes || hashMs === 0)
        ? undefined
        : await EarlierDivergences.read(this.adapters.divergences, observation);
    observation = await (addHashes?.(observation) ??
      earlier?.withHashes(observation, this.clients, hashMs, ifLarge) ??
      observation);
    observation = await withLogs(observation, reading);
    observation = (await recall?.onto(observation)) ?? observation;
    const gaps = [
      ...(earlier && !quick ? await earlier.conclude(observation) : []),
      ...(this.#rejected ? [this.#rejected] : []),
      ...this.apiServers.gaps,
      ...(this.#pods?.gaps(observation) ?? []),
      ...gapsIn(observation, this.scope),
    ];
    if (gaps.length > 0) observation = { ...observation, gaps: [...observation.gaps, ...gaps] };
    this.#last = { observation, wholeAtMs: last?.wholeAtMs ?? this.adapters.clock.steadyMs() };
    return observation;
  }

  close(): void {
    this.clients.close();
    this.apiServers.close();
  }

  /** Takes over these hosts and their logins, with every certificate and kubeconfig read anew. */
  renewed(scope: Scope, instances: readonly Instance[]): Observer {
    this.close();
    const next = new Observer({ ...this.#options, scope, instances });
    next.#rejected = this.#rejected;
    return next;
  }

  /** Asks all that is known, then all that the answers lead to, until they lead to nothing new. */
  async #gather(
    depth: LookDepth,
    kept: ReadonlyMap<string, HostObservation>,
    withMetrics: boolean,
    keepsSetup: boolean,
  ): Promise<{ round: Round; gathered: Observation }> {
    const { scope, clients, apiServers, timeoutMs } = this;
    const quick = isQuick(depth);
    this.#instances = (await this.#pods?.list(apiServers)) ?? this.#instances;
    const round = new Round(
      {
        clients,
        pods: () => podsOf(this.#instances),
        hasTls: scope.tls !== undefined,
        endpoints: scope.endpoints,
        timeoutMs,
        withMetrics,
        reached: () => this.reachedInstances,
        tunnelsTo: (url) => apiServers.tunnelsTo(url),
      },
      quick,
    );
    const looks = new Map<Instance, Promise<HostObservation>>();
    const look = async (instance: Instance): Promise<HostObservation> => {
      const unchanged = kept.get(instance.name);
      if (unchanged) return (round.callHost(instance), unchanged);
      const host = await this.#hosts.ask(
        instance.name,
        () => instance.look(depth, () => round.callHost(instance), keepsSetup),
        quick,
      );
      return this.#damage.onto(host, depth === 'full' && instance.facts?.process.kind === 'none');
    };

    for (let turn = 1; ; turn++) {
      for (const one of this.#instances) if (!looks.has(one)) looks.set(one, look(one));
      const hosts = await Promise.all(looks.values());
      // So that the report is the same whichever host the others were found from.
      if (scope.inventory === undefined) hosts.sort((a, b) => (a.name < b.name ? -1 : 1));
      for (const url of scope.endpoints) round.callEndpoint(url);
      const onDisk = hosts.flatMap((host) =>
        host.kind === 'reached' && host.disk.kind === 'data' ? host.disk.members : [],
      );
      const names = unique([...onDisk, ...hosts].map(({ name }) => name));
      round.followLists();
      // Only what is proven of an orphan rests on Kubernetes, and that takes the links too.
      const viewing =
        withMetrics && !scope.statefulSet
          ? apiServers.views(this.reachedInstances, hosts.length, names, quick)
          : Promise.resolve([]);
      // It is awaited only after the members, and may fail before.
      viewing.catch(() => {});
      const base = {
        name: this.name,
        target: await this.#target(),
        atMs: this.adapters.clock.dateMs(),
        inventory: this.#rejected ? undefined : scope.inventory,
        hosts,
        statefulSet: this.#pods?.statefulSet,
        gaps: [],
      };
      let gathered: Observation = { ...base, ...(await round.results()) };
      // A disk's list may be old, so its addresses are dialled only when no running member has one.
      for (const host of assess(gathered).hasQuorum ? [] : reachedHosts(gathered)) {
        if (host.disk.kind === 'data')
          round.follow(host.disk.members, this.reached(host.name)?.network);
      }

      const views = await viewing;
      const kube = await judgeKubernetes(views, gathered, this);
      const isOnlySource = scope.hosts.length === 0 && scope.endpoints.length === 0;
      const trustKubernetes = kube?.onThisEtcd || isOnlySource || !scope.kubeconfig;
      if (isOnlySource) for (const url of podEndpoints(views)) round.callPod(url);
      gathered = { ...base, ...(await round.results()) };
      gathered = {
        ...gathered,
        kube: kube?.onThisEtcd ? kube : await judgeKubernetes(views, gathered, this),
      };

      const mayGoOn = turn < MAX_DISCOVERY_ROUNDS && !quick;
      if (!mayGoOn || !(await this.#discover(gathered, trustKubernetes)))
        return { round, gathered };
    }
  }

  async #target(): Promise<string | undefined> {
    const kube = this.#pods && (await this.apiServers.given());
    if (!kube) return this.scope.origin;
    const set = this.scope.statefulSet;
    const context = `context ${kube.context} (${kube.server})`;
    return set
      ? `statefulset/${set.name} -n ${set.namespace ?? kube.namespace} in ${context}`
      : context;
  }

  /** Says whether any new host was taken in. */
  async #discover(observation: Observation, trustNodes: boolean): Promise<boolean> {
    if (!this.scope.reach || this.scope.inventory !== undefined) return false;
    const named = await findCandidates(this.reachedInstances, observation, this.clients);
    return this.follow(candidatesOf(observation, trustNodes, named));
  }

  /** Takes in the hosts at these addresses, where it may, and says whether any is new. */
  follow(candidates: readonly HostCandidate[]): boolean {
    const { inventory, hosts } = this.scope;
    const { discover } = this.#options;
    if (!discover || inventory !== undefined || this.#rejected) return false;
    const isThisMachine = ({ address }: HostCandidate): boolean =>
      isLoopback(address) && hosts.some(({ access }) => access.kind === 'local');
    const fresh = candidates
      .filter((one) => !isThisMachine(one))
      .slice(0, Math.max(0, MAX_HOSTS - this.#instances.length));
    for (const { name, address } of fresh) {
      const isTaken = this.#instances.some((one) => one.name === name);
      this.include(discover({ name: isTaken ? address : name, address }));
    }
    return fresh.length > 0;
  }
}
