import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, vi } from 'vitest';
import type { Lab } from '../../src/lab/lab.ts';
import { waitFor } from '../../src/lab/wait.ts';
import { metric } from '../../src/lab/witness.ts';
import { call, UNHEALTHY, WINDOW_MS } from './etcd/calls.ts';
import type { Call, Reply } from './etcd/calls.ts';
import { Cluster } from './etcd/cluster.ts';
import { stateOf } from './etcd/log.ts';
import { isLearner, isServing } from './etcd/machine.ts';
import type { Machine, Node } from './etcd/machine.ts';
import { transfer } from './etcd/raft.ts';
import { setUp } from './etcd/set-up.ts';
import type { Random } from './random.ts';

/** Longer than any start in the model, so that its windows close before etcd's do. */
const BOOT_MS = 300;
const DEATHS =
  /tocommit|has already been bootstrapped|cannot fetch cluster info|error validating peerURLs/;

/** A real cluster and the model of it, to which all is done twice. Machines go by their names. */
export class Twins {
  readonly model: Cluster;
  /** Each thing done, with the outcome that both gave. */
  readonly story: string[] = [];
  readonly #lab: Lab;
  readonly #ids = new Map<Machine, { model: bigint; real: string }>();
  readonly #logStarts = new Map<Machine, number>();
  #syncedMs = performance.now();
  #term = 0;

  /** The lab must hold two keys, and its members must have started together. */
  constructor(lab: Lab, random: Random) {
    const banner = execFileSync(join(lab.state.bin, 'etcd'), ['--version'], { encoding: 'utf8' });
    this.#lab = lab;
    this.model = new Cluster(random, /Version: (\S+)/.exec(banner)?.[1] ?? '');
    const machines = lab.hosts.map(() => this.model.addMachine('manual'));
    setUp(this.model, machines, 'static');
  }

  get leader(): Node {
    const { leader } = this.model;
    if (!leader) throw new Error('the model has no leader');
    return leader;
  }

  async addHost(): Promise<Machine> {
    await this.#lab.addHost();
    return this.model.addMachine('manual');
  }

  async write(): Promise<void> {
    this.model.write();
    await this.#lab.write(1, { on: this.leader.machine.name });
    await this.agree('write');
  }

  async stop(machine: Machine): Promise<void> {
    // Whether a leader that is stopping still answers its heir is a race, so it hands over first.
    const heir = this.model.nodes.find(
      (node) => node.leader === machine.node && node !== machine.node && !isLearner(node),
    );
    if (heir) await this.ask('move-leader', heir.machine);
    this.model.stop(machine);
    await this.#lab.stop(machine.name);
    await this.agree(`stop ${machine.name}`);
  }

  async wipe(machine: Machine): Promise<void> {
    await this.stop(machine);
    machine.emptyDisk();
    await this.#lab.wipe(machine.name);
  }

  async start(machine: Machine, list: Machine[], state: 'new' | 'existing'): Promise<void> {
    const host = this.#lab.host(machine.name);
    const urls = list.map(({ name }) => `${name}=${this.#lab.host(name).peerUrl}`);
    host.setConfig({ 'initial-cluster': urls.join(), 'initial-cluster-state': state });
    machine.bootstrapWith(list, state);
    const how = machine.data ? 'with data' : `blank, ${list.length > 1 ? 'all' : 'self'}, ${state}`;
    this.#sync();
    this.model.start(machine);
    this.model.clock.pass(BOOT_MS);
    if (machine.node && !machine.node.leader) this.model.clock.pass(2000);
    this.#logStarts.set(machine, host.readLog().length);
    await this.#lab.launch(machine.name);
    await this.agree(`start ${how}`, machine);
  }

  async add(machine: Machine): Promise<Reply> {
    const { name, peerUrl } = machine;
    const args = [
      'member',
      'add',
      name,
      '--learner',
      `--peer-urls=${this.#lab.host(name).peerUrl}`,
    ];
    return this.#call({ kind: 'add', peerUrl, learner: true }, args, this.leader);
  }

  /** By the ID that the machine's member has, or had last. */
  async ask(kind: 'remove' | 'promote' | 'move-leader', machine: Machine): Promise<Reply> {
    const { model: id = 1n, real = '1' } = this.#ids.get(machine) ?? {};
    const args = kind === 'move-leader' ? [kind, real] : ['member', kind, real];
    return this.#call({ kind, id }, args, this.leader);
  }

  /** Removes a learner while no follower can answer, and then lets them. */
  async removeLate(learner: Machine): Promise<void> {
    const { leader, model } = this;
    const { model: id = 1n, real = '1' } = this.#ids.get(learner) ?? {};
    const others = model.nodes.map(({ machine }) => machine).filter((m) => m !== leader.machine);
    const freeze = (frozen: boolean): void => {
      for (const machine of others) machine.frozen = frozen;
      model.settle();
    };
    const names = others.map(({ name }) => name);
    const host = this.#lab.host(leader.machine.name);
    freeze(true);
    expect(call(model, leader, { kind: 'remove', id })).toBe('timeout');
    const walWrites = (): Promise<unknown> =>
      metric(host, 'etcd_disk_wal_fsync_duration_seconds_count');
    const before = await walWrites();
    await this.#lab.freeze(...names);
    const calling = this.#etcdctl(['member', 'remove', real], leader);
    await waitFor('the proposal', async () => (await walWrites()) !== before);
    freeze(false);
    await this.#lab.thaw(...names);
    await calling;
    await this.agree('remove late');
  }

  async outwaitWindow(): Promise<void> {
    const openedMs = Math.max(...this.model.nodes.map(({ sinceMs }) => sinceMs));
    await waitFor('the window to pass', () => this.#sync() >= openedMs + WINDOW_MS);
  }

  async #call(request: Call, args: string[], node: Node): Promise<Reply> {
    let real = await this.#etcdctl(args, node);
    // A leader that removes itself may stop before it replies.
    const isItself = request.kind === 'remove' && request.id === node.data.memberId;
    if (isItself && real === 'server stopped') real = 'ok';
    this.#sync();
    const reply = call(this.model, node, request);
    // The model's window lies inside etcd's, and its learners catch up in no time.
    const mayPass = (): boolean => real === UNHEALTHY || real.endsWith('in sync with leader');
    const retry = async (): Promise<boolean> =>
      (real = await this.#etcdctl(args, node)) === reply || !mayPass();
    if (real !== reply && mayPass()) await waitFor(`etcd to say ${reply}`, retry, 30_000);
    expect(real, [...this.story, args.join(' ')].join('\n')).toBe(reply);
    await this.agree(`${request.kind}: ${reply}`);
    return reply;
  }

  #etcdctl(args: string[], { machine }: Node): Promise<Reply> {
    return this.#lab.etcdctl(args, { on: machine.name, timeoutMs: 30_000 }).then(
      () => 'ok',
      (error: Error) => /Error: etcdserver: ([^\n]*)/.exec(error.message)?.[1] ?? error.message,
    );
  }

  #sync(): number {
    const nowMs = performance.now();
    this.model.clock.pass(nowMs - this.#syncedMs);
    this.#syncedMs = nowMs;
    return this.model.clock.nowMs;
  }

  /** Waits for etcd to be as the model is: each host's fate and revision, and the member list. */
  async agree(deed: string, subject?: Machine): Promise<void> {
    const { model } = this;
    // As after a leader's removal: the model's election takes no real time.
    if (!model.leader) model.clock.pass(2000);
    const hosts = model.machines.map((machine) => this.#expected(machine));
    const members = model.head.members
      .map(({ peerUrls, name, learner }) => [model.at(peerUrls)?.name, name, learner].join())
      .sort();
    this.story.push(subject ? `${deed}: ${this.#expected(subject)}` : deed);
    const until = (look: () => Promise<string[]>, wanted: string[]): Promise<void> =>
      vi.waitFor(async () => expect(await look(), this.story.join('\n')).toEqual(wanted), 45_000);
    await until(() => Promise.all(model.machines.map((m) => this.#seen(m))), hosts);
    await this.#followElection();
    await until(() => this.#listMembers(), members);
  }

  #expected({ node, lastWords = '' }: Machine): string {
    if (!node) return DEATHS.exec(lastWords)?.[0] ?? 'stopped';
    return isServing(node) ? `serves revision ${stateOf(node.data).store.revision}` : 'waits';
  }

  async #seen(machine: Machine): Promise<string> {
    const host = this.#lab.host(machine.name);
    if (host.pid() === undefined) {
      return DEATHS.exec(host.readLog().slice(this.#logStarts.get(machine)))?.[0] ?? 'stopped';
    }
    const { leaderId, revision } = await this.#lab.status(machine.name);
    return leaderId === '0' ? 'waits' : `serves revision ${revision}`;
  }

  async #listMembers(): Promise<string[]> {
    const { model } = this;
    const members = await this.#lab.members(this.leader.machine.name);
    return members
      .map(({ id: real, peerUrls, name, learner }) => {
        const machine = model.machines.find((m) => this.#lab.host(m.name).peerUrl === peerUrls[0]);
        const twin = model.head.members.find((member) => model.at(member.peerUrls) === machine);
        if (machine && twin) this.#ids.set(machine, { model: twin.id, real });
        return [machine?.name, name, learner].join();
      })
      .sort();
  }

  /** Who wins an election is chance, and a busy machine may cause one, so there the model follows. */
  async #followElection(): Promise<void> {
    const { model, leader } = this;
    const flock = model.nodes.filter((node) => node.leader === leader);
    const name = await this.#lab.leader(flock.map(({ machine }) => machine.name));
    const { term } = await this.#lab.status(name);
    const winner = flock.find(({ machine }) => machine.name === name);
    if (winner && (winner !== leader || term !== this.#term)) transfer(model, leader, winner);
    model.settle();
    this.#term = term;
  }
}
