import { isTurnedAway } from '../cluster/clients/client-pool.ts';
import { rejectBadInput } from '../cluster/observe/bad-input.ts';
import type { Observer } from '../cluster/observe/observer.ts';
import { poll } from '../cluster/observe/poll.ts';
import { ReadingLog } from '../cluster/observe/timing.ts';
import type { Scope } from '../cluster/scope.ts';
import { InputError } from '../core/model/input-error.ts';
import { reachedHosts, type ClientProbe, type Observation } from '../core/model/observation.ts';
import { assess } from '../core/state/assess.ts';
import type { ClusterState } from '../core/state/cluster-state.ts';
import type { HostCandidate } from '../core/state/hosts/candidates.ts';
import type { Instance } from '../instance/instance.ts';
import { Hashes } from './hashes.ts';
import { CADENCE, type Settings } from './settings.ts';

/** Peers notice a loss, and logs tell of it, a moment after the port has closed. */
const FOLLOW_UPS = 2;

interface Baseline {
  readonly cluster: ClusterState;
  readonly outline: string;
  readonly disks: string | undefined;
  readonly dueMs: number;
}

/** Observes one cluster again and again, and reads its hosts only when it has cause to. */
export class Poller {
  readonly #settings: Settings;
  readonly #hashes: Hashes | undefined;
  readonly #readings = new ReadingLog();
  #observer: Observer;
  #scope: Scope;
  #baseline: Baseline | undefined;
  #followUps = 0;
  #renewedMs = performance.now();
  #isRotated = false;
  #isClosed = false;
  #isConnecting = true;

  constructor(observer: Observer, settings: Settings) {
    this.#observer = observer;
    this.#scope = observer.scope;
    this.#settings = settings;
    if (settings.hashes) this.#hashes = new Hashes(CADENCE.hashes * settings.intervalMs);
  }

  get observer(): Observer {
    return this.#observer;
  }

  /** A new observer makes its connections in its first look. */
  get isConnecting(): boolean {
    return this.#isConnecting;
  }

  get scope(): Scope {
    return this.#scope;
  }

  /** The hosts that were found, by which others can find the cluster when the named one is down. */
  get candidates(): HostCandidate[] {
    return this.#observer.instances.flatMap((instance) => {
      const { name, address } = instance;
      return address === undefined || this.#isNamed(instance) ? [] : [{ name, address }];
    });
  }

  /** The same targets, with other credentials. */
  rotateTo(scope: Scope): void {
    this.#scope = scope;
    this.#isRotated = true;
  }

  /** `onPoll` has the members' answers early, since a look at a failing host takes its time. */
  async look(onPoll: (observation: Observation) => void): Promise<Observation> {
    this.#renewIfDue();
    const baseline = this.#baseline;
    if (!baseline) return this.#lookClosely(undefined).finally(() => (this.#isConnecting = false));
    const { observation, disks } = await poll(this.#observer, baseline.cluster.observation);
    onPoll(observation);
    const current = this.#hashes?.onto(observation) ?? observation;
    const isUnchanged =
      disks === (baseline.disks ?? disks) && outlineOf(assess(current)) === baseline.outline;
    if (!isUnchanged) this.#followUps = FOLLOW_UPS + 1;
    const isDue =
      this.#followUps > 0 || baseline.disks === undefined || performance.now() >= baseline.dueMs;
    return isDue ? this.#lookClosely(disks) : current;
  }

  close(): void {
    this.#isClosed = true;
    this.#observer.close();
  }

  /** `disks` is from before the look, so that no change can fall between the two. */
  async #lookClosely(disks: string | undefined): Promise<Observation> {
    const observer = this.#observer;
    const hashes = this.#hashes;
    const before = this.#baseline?.cluster.observation;
    this.#baseline = undefined;
    const looked = withBadInput(
      await observer.observe({
        depth: 'bounded',
        hashMs: 0,
        addHashes: hashes && ((seen) => hashes.compare(observer, seen)),
      }),
    );
    const observation = await this.#readings.onto(observer, assess(looked));
    const cluster = assess(observation);
    const isUnhealthy =
      !cluster.hasQuorum ||
      cluster.members.some(({ condition }) => condition !== 'healthy') ||
      observation.hosts.some((host) => host.kind !== 'reached' || host.journal.open.length > 0);
    const dueMs = performance.now() + this.#after(isUnhealthy ? 'ailing' : 'hosts');
    this.#baseline = { cluster, outline: outlineOf(cluster), disks, dueMs };
    this.#followUps = Math.max(0, this.#followUps - 1);
    if (before && haveNewCertificates(before, observation)) this.#isRotated = true;
    return observation;
  }

  #renewIfDue(): void {
    if (this.#isClosed || this.#hashes?.isRunning) return;
    const cluster = this.#baseline?.cluster;
    const { instances } = this.#observer;
    const kept = instances.filter((instance) => !cluster || !this.#isRetired(instance, cluster));
    const isRefused = !cluster || isAnyRefused(cluster.observation);
    const ageMs = performance.now() - this.#renewedMs;
    const isOld = ageMs > this.#after(isRefused ? 'hosts' : 'credentials');
    if (!this.#isRotated && !isOld && kept.length === instances.length) return;
    this.#observer = this.#observer.renewed(this.#scope, kept);
    this.#isConnecting = true;
    this.#renewedMs = performance.now();
    this.#isRotated = false;
    this.#baseline = undefined;
  }

  /** A machine that was found through a member, and has gone with it. */
  #isRetired(
    instance: Instance,
    { observation, members, hasQuorum, histories }: ClusterState,
  ): boolean {
    const host = observation.hosts.find(({ name }) => name === instance.name);
    if (!hasQuorum || histories.length > 1 || this.#isNamed(instance)) return false;
    return host?.kind === 'unreachable' && members.every((state) => state.host !== host);
  }

  #isNamed({ name, address }: Instance): boolean {
    return this.#scope.hosts.some((host) => host.name === (address ?? name));
  }

  #after(what: keyof typeof CADENCE): number {
    return CADENCE[what] * this.#settings.intervalMs;
  }
}

/** All that a poll can see, less what every write moves. */
function outlineOf({ observation, histories, members }: ClusterState): string {
  const ofProbe = ({ result }: ClientProbe): unknown => {
    if (result.kind === 'failed') return isTurnedAway(result) || result.fault;
    const { clusterId, memberId, serving, leaderId, term, version, alarms } = result;
    return [clusterId, memberId, serving, leaderId, term, version, alarms, result.members];
  };
  return JSON.stringify(
    [observation.clients.map(ofProbe), histories.length, members.map((one) => one.condition)],
    (_key, value: unknown) => (typeof value === 'bigint' ? String(value) : value),
  );
}

const isAnyRefused = ({ clients, kube }: Observation): boolean =>
  clients.some(({ result }) => isTurnedAway(result)) ||
  (kube?.views.some(({ kind }) => kind === 'failed') ?? false);

function haveNewCertificates(before: Observation, now: Observation): boolean {
  const earlier = new Map(reachedHosts(before).map(({ name, facts }) => [name, facts]));
  return reachedHosts(now).some(({ name, facts }) => {
    const { certificates } = earlier.get(name) ?? facts;
    return JSON.stringify(certificates) !== JSON.stringify(facts.certificates);
  });
}

/** What would end `check` with an error is a finding here, since it may be fixed while we run. */
function withBadInput(observation: Observation): Observation {
  try {
    rejectBadInput(observation);
    return observation;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const gap = { what: 'The cluster could not be looked at in full', why: error.message };
    return { ...observation, gaps: [{ ...gap, advice: error.next }, ...observation.gaps] };
  }
}
