import { Killed } from './run.ts';
import type { Conditions } from './run.ts';
import { commandOf } from '../../src/core/model/request.ts';
import { chooseTask, recover, remove, repair } from './commands.ts';
import type { Task } from './commands.ts';
import { Cluster } from './etcd/cluster.ts';
import { setUp } from './etcd/set-up.ts';
import { Faults } from './faults.ts';
import type { Severity } from './faults.ts';
import { Violation } from './judge.ts';
import type { Rule } from './judge.ts';
import { Operator } from './operator.ts';
import type { Command, Ending } from './operator.ts';
import { Random } from './random.ts';
import { Rebuilds } from './rebuilds.ts';
import { isUsable } from './truth.ts';
import { flawOf, hasNoSpareHost, hasRival, needsRecovery } from './wholeness.ts';

export interface Verdict {
  readonly seed: number;
  /** It is `ruined` when the faults by themselves have left no one history to judge by. */
  readonly end: 'whole' | 'ruined' | 'violation';
  readonly violation?: { readonly rule: Rule; readonly message: string };
  readonly events: ReadonlySet<string>;
}

class Ruined extends Error {}

/** One seed: a cluster, an incident, a command run in a storm, and then the way back in a calm. */
export async function simulate(seed: number, trace?: (line: string) => void): Promise<Verdict> {
  const random = new Random(seed);
  const cluster = new Cluster(random, random.pick(['3.4.23', '3.5.30']));
  const { events } = cluster;
  try {
    await new Story(cluster, trace).tell();
    return { seed, events, end: 'whole' };
  } catch (error) {
    if (error instanceof Ruined) return { seed, events, end: 'ruined' };
    if (!(error instanceof Violation)) throw new Error(`seed ${seed} crashed`, { cause: error });
    const { rule, message } = error;
    return { seed, events, end: 'violation', violation: { rule, message } };
  }
}

class Story {
  readonly #cluster: Cluster;
  readonly #severity: Severity;
  readonly #inventory: boolean;
  readonly #faults: Faults;
  readonly #operator: Operator;
  readonly #calm: Conditions = { meanwhile: () => this.#goOn(), dropsCall: () => false };

  constructor(cluster: Cluster, trace: ((line: string) => void) | undefined) {
    const { random } = cluster;
    const size = random.pick([1, 2, 3, 3, 3, 3, 4, 5, 5, 6, 7]);
    const supervisor = random.pick(['manual', 'loop', 'systemd', 'kubelet']);
    const style = random.pick(['static', 'grown']);
    const bootstrap = random.pick(['as founded', 'self-only', 'hardened', 'hardened', 'strict']);
    const members = Array.from({ length: size }, () => cluster.addMachine(supervisor));
    setUp(cluster, members, style);
    for (const machine of bootstrap === 'as founded' ? [] : members) {
      const list = bootstrap === 'hardened' ? members : [machine];
      machine.bootstrapWith(list, bootstrap === 'self-only' ? 'new' : 'existing');
    }

    this.#cluster = cluster;
    this.#severity = random.pick(['passing', 'bearable', 'bearable', 'reckless']);
    this.#inventory = random.chance(0.8);
    this.#faults = new Faults(cluster, this.#severity);
    this.#operator = new Operator(cluster, new Rebuilds(cluster), this.#inventory);
    cluster.events.clear();
    cluster.events.add(`size: ${size}`);
    cluster.trace =
      trace && ((line) => trace(`${(cluster.clock.nowMs / 1000).toFixed(2)} ${line}`));
    cluster.trace?.(
      `${size} members of ${cluster.version}: ${style}, ${bootstrap}, under ${supervisor}; ` +
        `${this.#severity} faults; ${this.#inventory ? 'an' : 'no'} inventory`,
    );
  }

  async tell(): Promise<void> {
    const cluster = this.#cluster;
    const { random, clock, machines } = cluster;
    for (let left = random.between(0, Math.ceil(machines.length / 2)); left > 0; left--) {
      this.#faults.strike();
      clock.pass(random.between(0, random.pick([500, 12_000])));
      cluster.write(random.pick(cluster.nodes));
    }
    if (this.#severity === 'reckless' && random.chance(0.4)) this.#faults.catastrophe();

    await this.#operator.check();
    const task = chooseTask(cluster);
    await this.#throughStorm(task);
    if (this.#severity === 'passing' && !hasRival(cluster)) await this.#finish(task);
    if (needsRecovery(cluster)) await this.#throughStorm(recover(cluster, false));
    for (let rounds = 4; rounds > 0 && flawOf(cluster); rounds--) await this.#mend();
    const flaw = flawOf(cluster);
    if (flaw) throw new Violation('convergence', flaw);
    await this.#operator.check();
  }

  async #throughStorm(command: Command): Promise<void> {
    const { random, clock, trace } = this.#cluster;
    for (let tries = 4, refusals = 0; tries > 0 && refusals < 2; tries--) {
      const rival = random.chance(0.1) ? random.pick([command, repair(true)]) : undefined;
      const ending = await this.#run(command, this.#storm(), false, rival);
      if (ending === 'done' || ending === 'nothing') break;
      if (ending === 'refused') refusals++;
      clock.pass(random.between(0, 10_000));
    }
    trace?.('CALM');
    this.#faults.endAll();
    clock.pass(25_000);
    this.#goOn();
  }

  async #run(
    command: Command,
    conditions = this.#calm,
    abandon = false,
    rival?: Command,
  ): Promise<Ending> {
    const ending = await this.#operator.run({ ...command, abandon }, conditions, rival);
    this.#cluster.events.add(`run: ${ending}`);
    this.#goOn();
    return ending;
  }

  /** Clients write all the while, to whichever member they reach. */
  #goOn(): void {
    const cluster = this.#cluster;
    if (cluster.random.chance(0.04)) cluster.write(cluster.random.pick(cluster.nodes));
    if (cluster.ruin === 'lost' && !this.#faults.doomed) {
      throw new Violation('lost-write', 'a leader without a committed entry has committed');
    }
    if (cluster.ruin || !cluster.machines.some((one) => isUsable(cluster, one))) throw new Ruined();
  }

  #storm(): Conditions {
    const { random, trace } = this.#cluster;
    const at = (): number => random.between(3, random.pick([25, 60, 120]));
    const strikes = Array.from({ length: random.between(0, 4) }, at);
    const [killAt, interruptAt] = [random.chance(0.6) && at(), random.chance(0.1) && at()];
    const dropRate = random.pick([0, 0.2]);
    const interruption = new AbortController();
    let moment = 0;
    return {
      signal: interruption.signal,
      dropsCall: () => random.chance(dropRate),
      meanwhile: (lastTouched) => {
        moment++;
        for (const one of strikes) if (one === moment) this.#faults.strike(lastTouched);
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
    if (!this.#operator.begun.has(task.request.kind)) return;
    for (const command of [task, repair(true), task]) {
      if (task.isAchieved()) return;
      await this.#run(command);
    }
    if (!task.isAchieved())
      throw new Violation('convergence', `${commandOf(task.request)} never finishes`);
  }

  /** Repairs, and does what the findings would ask of an operator where repair must not decide. */
  async #mend(): Promise<void> {
    const cluster = this.#cluster;
    const mayGiveUp = this.#severity !== 'passing';
    const isStuck = (await this.#run(repair(true))) === 'stopped' && mayGiveUp;
    if (needsRecovery(cluster)) {
      const ending = await this.#run(recover(cluster, false), this.#calm, isStuck);
      if (ending === 'refused') await this.#run(recover(cluster, true), this.#calm, isStuck);
    } else if (isStuck) {
      await this.#run(repair(true), this.#calm, true);
    }
    for (const { id, name, peerUrls } of mayGiveUp ? cluster.head.members : []) {
      const machine = cluster.at(peerUrls);
      const isUnproven = machine?.destroyed && !(this.#inventory && hasNoSpareHost(cluster));
      if (machine && (name === '' || isUnproven)) await this.#run(remove(machine, id));
    }
    cluster.clock.pass(12_000);
  }
}
