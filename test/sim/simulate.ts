import { chooseTask, remove, repair } from './commands.ts';
import type { Task } from './commands.ts';
import { Cluster } from './etcd/cluster.ts';
import { isMajority, lastOf, stateOf, votersOf } from './etcd/log.ts';
import { setUp } from './etcd/set-up.ts';
import { Faults } from './faults.ts';
import type { Severity } from './faults.ts';
import { Violation } from './judge.ts';
import type { Rule } from './judge.ts';
import { Killed, Operator } from './operator.ts';
import type { Ending } from './operator.ts';
import { Random } from './random.ts';
import { holdsRealData } from './truth.ts';
import type { Weather } from './world.ts';

export interface Verdict {
  readonly seed: number;
  /** How the cluster ended: whole, beyond what may be mended without `recover`, or spoilt by faults alone. */
  readonly end: 'whole' | 'beyond repair' | 'ruined' | 'violation';
  readonly violation?: { readonly rule: Rule; readonly message: string };
  readonly size: number;
  readonly faults: readonly string[];
  readonly runs: readonly Ending[];
}

/** The faults have left no one history to judge by. */
class Ruined extends Error {}

/** One seed: a cluster, an incident, a command run in a storm, and then the way back in a calm. */
export async function simulate(seed: number, trace?: (line: string) => void): Promise<Verdict> {
  const story = new Story(seed, trace);
  const facts = { seed, size: story.size, faults: story.faults.struck, runs: story.runs };
  try {
    return { ...facts, end: await story.tell() };
  } catch (error) {
    if (error instanceof Ruined) return { ...facts, end: 'ruined' };
    if (!(error instanceof Violation)) throw new Error(`seed ${seed} crashed`, { cause: error });
    return { ...facts, end: 'violation', violation: { rule: error.rule, message: error.message } };
  }
}

class Story {
  readonly size: number;
  readonly faults: Faults;
  readonly runs: Ending[] = [];
  readonly #cluster: Cluster;
  readonly #severity: Severity;
  readonly #inventory: boolean;
  readonly #operator: Operator;
  readonly #calm: Weather = { gust: () => this.#goOn(), dropsCall: () => false };

  constructor(seed: number, trace: ((line: string) => void) | undefined) {
    const random = new Random(seed);
    const cluster = (this.#cluster = new Cluster(random, random.pick(['3.4.23', '3.5.30'])));
    this.size = random.pick([1, 2, 3, 3, 3, 3, 4, 5, 5, 6, 7]);
    this.#severity = random.pick(['passing', 'bearable', 'bearable', 'reckless']);
    this.#inventory = random.chance(0.8);
    this.faults = new Faults(cluster, this.#severity);
    this.#operator = new Operator(cluster, this.#inventory);

    const supervisor = random.pick(['manual', 'loop', 'systemd', 'kubelet']);
    const style = random.pick(['static', 'grown']);
    const bootstrap = random.pick(['as founded', 'self-only', 'hardened', 'hardened', 'strict']);
    const members = Array.from({ length: this.size }, () => cluster.addMachine(supervisor));
    setUp(cluster, members, style);
    for (const machine of bootstrap === 'as founded' ? [] : members) {
      const list = bootstrap === 'hardened' ? members : [machine];
      machine.bootstrapWith(list, bootstrap === 'self-only' ? 'new' : 'existing');
    }
    cluster.trace =
      trace && ((line) => trace(`${(cluster.clock.nowMs / 1000).toFixed(2)} ${line}`));
    cluster.trace?.(
      `${this.size} members of ${cluster.version}: ${style}, ${bootstrap}, under ${supervisor}; ` +
        `${this.#severity} faults; ${this.#inventory ? 'an' : 'no'} inventory`,
    );
  }

  async tell(): Promise<Verdict['end']> {
    const cluster = this.#cluster;
    const { random, clock } = cluster;
    for (let left = random.between(0, 1 + Math.ceil(this.size / 2)); left > 0; left--) {
      this.faults.strike();
      clock.pass(random.between(0, random.pick([500, 12_000])));
      cluster.write(random.pick(cluster.nodes));
    }
    const task = chooseTask(cluster);
    for (let tries = 3; tries > 0; tries--) {
      const ending = await this.#run(task, this.#storm());
      if (ending === 'done' || ending === 'nothing') break;
      clock.pass(random.between(0, 10_000));
    }

    cluster.trace?.('CALM');
    this.faults.endAll();
    clock.pass(25_000);
    if (this.#severity === 'passing') await this.#finish(task);
    await this.#mend();
    const flaw = this.#flaw();
    if (!flaw) return 'whole';
    if (this.#severity !== 'passing' && this.#isBeyondRepair()) return 'beyond repair';
    throw new Violation('convergence', flaw);
  }

  async #run(...args: Parameters<Operator['run']>): Promise<Ending> {
    const ending = await this.#operator.run(...args);
    this.runs.push(ending);
    this.#goOn();
    return ending;
  }

  /** Clients write all the while, to whichever member they reach. */
  #goOn(): void {
    const cluster = this.#cluster;
    if (cluster.random.chance(0.04)) cluster.write(cluster.random.pick(cluster.nodes));
    if (cluster.ruin === 'lost' && !this.faults.doomed) {
      throw new Violation('lost-write', 'a leader without a committed entry has committed');
    }
    if (cluster.ruin || !cluster.machines.some((one) => holdsRealData(cluster, one)))
      throw new Ruined();
  }

  #storm(): Weather & { signal: AbortSignal } {
    const { random, trace } = this.#cluster;
    const at = (): number => random.between(0, random.pick([30, 100]));
    const strikes = Array.from({ length: random.between(0, 3) }, at);
    const [killAt, interruptAt] = [random.chance(0.5) && at(), random.chance(0.1) && at()];
    const dropRate = random.pick([0, 0.15]);
    const interruption = new AbortController();
    let moment = 0;
    return {
      signal: interruption.signal,
      dropsCall: () => random.chance(dropRate),
      gust: (lastTouched) => {
        moment++;
        for (const one of strikes) if (one === moment) this.faults.strike(lastTouched);
        this.#goOn();
        if (moment === killAt) throw new Killed();
        if (moment !== interruptAt) return;
        trace?.('Ctrl-C');
        interruption.abort();
      },
    };
  }

  /** With no data lost, the same command finishes what it began. It may ask for a repair first. */
  async #finish(task: Task): Promise<void> {
    if (!this.#operator.begun.has(task.words)) return;
    for (const command of [task, repair(true), task]) {
      if (task.isAchieved()) return;
      await this.#run(command, this.#calm);
    }
    if (!task.isAchieved()) throw new Violation('convergence', `${task.words} never finishes`);
  }

  /** Repairs, and does what the findings would ask of an operator where repair must not decide. */
  async #mend(): Promise<void> {
    const cluster = this.#cluster;
    const mayAbandon = this.#severity !== 'passing';
    for (let rounds = 4; rounds > 0 && this.#flaw(); rounds--) {
      const ending = await this.#run(repair(true), this.#calm);
      if (ending === 'stopped' && mayAbandon) await this.#run(repair(true), this.#calm, true);
      if (ending === 'refused' && this.#isBeyondRepair()) return;
      for (const { id, name, peerUrls } of mayAbandon ? cluster.head.members : []) {
        const machine = cluster.at(peerUrls);
        const isUnproven = machine?.destroyed && !this.#inventoryIsProof();
        if (machine && (name === '' || isUnproven))
          await this.#run(remove(machine, id), this.#calm);
      }
      cluster.clock.pass(12_000);
    }
  }

  /** A listed host that has etcd and is no member might be the lost member's, at a new address. */
  #inventoryIsProof(): boolean {
    const { machines, head } = this.#cluster;
    const urls = head.members.flatMap(({ peerUrls }) => peerUrls);
    return this.#inventory && machines.every((one) => !one.settings || urls.includes(one.peerUrl));
  }

  #flaw(): string | undefined {
    const cluster = this.#cluster;
    const { head, acknowledged, machines } = cluster;
    for (const member of head.members) {
      const machine = cluster.at(member.peerUrls);
      const { name, data, settings } = machine ?? {};
      if (member.learner) return `${name} is still a learner`;
      if (!data || !cluster.serves(member)) return `${name} does not serve`;
      if (acknowledged & ~stateOf(data).store.keys) return `${name} lacks an acknowledged write`;
      if (settings?.['force-new-cluster']) return `${name} still has the force flag`;
    }
    const entries = machines.flatMap(({ destroyed, journal }) =>
      destroyed ? [] : [...journal.values()],
    );
    const ended = new Set(entries.filter(({ state }) => state !== 'running').map(({ id }) => id));
    const open = entries.find(({ id }) => !ended.has(id));
    return open && `"${open.plan.command}" is unfinished`;
  }

  /** Another history has come to life, or the intact copies are no majority. */
  #isBeyondRepair(): boolean {
    const cluster = this.#cluster;
    const hasRival = cluster.machines.some(
      ({ data, node }) =>
        data && !cluster.isReal(lastOf(data)) && (node?.ready || lastOf(data).clientWrites),
    );
    const holders = cluster.machines.filter((machine) => holdsRealData(cluster, machine));
    // The newest list may have been on the disks that were lost.
    const lists = [cluster.head, ...holders.flatMap(({ data }) => (data ? stateOf(data) : []))];
    const newest = lists.slice(1).sort((a, b) => b.index - a.index)[0];
    return (
      hasRival ||
      [cluster.head, newest ?? cluster.head].some((state) => {
        const voters = votersOf(state);
        const intact = voters.filter(({ id }) => holders.some(({ data }) => data?.memberId === id));
        return !isMajority(intact.length, voters.length);
      })
    );
  }
}
