import type { Duplex } from 'node:stream';
import type { FingerprintRequest, Fingerprints } from '../../src/core/model/disk.ts';
import type { InstanceFacts } from '../../src/core/model/instance.ts';
import { memoize } from '../../src/core/model/memoize.ts';
import type { HostObservation } from '../../src/core/model/observation.ts';
import type { Action } from '../../src/core/plan/action.ts';
import { noteOf } from '../../src/core/plan/operation/operation.ts';
import type { Artifact, Operation } from '../../src/core/plan/operation/operation.ts';
import { pastOperationOf } from '../../src/core/plan/operation/outline.ts';
import { HostError } from '../../src/host/host.ts';
import type { LockResult } from '../../src/host/host.ts';
import type {
  Instance,
  LookDepth,
  Network,
  Task,
  TaskContext,
} from '../../src/instance/instance.ts';
import { snapshotPath } from '../../src/instance/state-folder/journal.ts';
import { lastOf } from './etcd/log.ts';
import type { Data, Store } from './etcd/log.ts';
import type { Machine } from './etcd/machine.ts';
import { diskOf, factsOf, fingerprintsOf } from './host-facts.ts';
import type { Run } from './run.ts';

const BROKEN = new HostError('unreachable', 'the connection broke');
const REFUSED = new HostError('unreachable', 'connection refused', {
  cause: Object.assign(new Error('refused'), { code: 'ECONNREFUSED' }),
});
const SILENT = new HostError('timeout', 'no answer');
const NO_FILE = new HostError('failed', 'the model has no files');
/** No folder is there, so a salvage finds nothing to add to the sound copies. */
const NO_FILES = new Proxy(
  {},
  {
    get: (_, call) => () =>
      call === 'list' ? Promise.resolve(undefined) : Promise.reject(NO_FILE),
  },
) as Instance['files'];

const pastOf = memoize((one: Operation) => pastOperationOf(one, one.startedAtMs));
const noteOn = memoize((machine: Machine) =>
  memoize((one: Operation) => noteOf(one, machine.name)),
);

/** One machine of the model, as one run reaches it. It has what the simulated commands call. */
export class ModelInstance implements Partial<Instance> {
  readonly name: string;
  readonly address: string;
  readonly access = 'ssh';
  readonly files = NO_FILES;
  readonly byHand = { stop: 'stop', start: 'start' };
  readonly network: Network;
  facts: InstanceFacts | undefined;
  isReached = false;
  readonly #run: Run;
  readonly #machine: Machine;
  /** As it was last read. */
  #data: Data | undefined;

  constructor(run: Run, machine: Machine) {
    [this.#run, this.#machine, this.name, this.address] = [
      run,
      machine,
      machine.name,
      machine.address,
    ];
    this.network = {
      access: { kind: 'ssh', destination: machine.name, options: [] },
      roundTripMs: 0,
      ping: () => this.#shell(() => {}),
      dial: (address) => this.#shell(() => this.#dial(address)),
    };
  }

  look(depth: LookDepth, onFacts?: () => void): Promise<HostObservation> {
    return this.#run.call((): HostObservation => {
      this.#run.beforeWitness();
      const machine = this.#machine;
      const { name, address, access } = this;
      this.isReached = machine.hasShell;
      if (!this.isReached)
        return {
          name,
          address,
          access,
          kind: 'unreachable',
          fault: 'unreachable',
          reason: 'no route',
        };
      const facts = (this.facts = factsOf(machine));
      const entries = [...machine.journal.values()];
      const open = entries.filter(({ state }) => state === 'running').map(noteOn(machine));
      this.#data = machine.data;
      const host: HostObservation = {
        name,
        address,
        access,
        kind: 'reached',
        facts,
        disk: diskOf(machine, machine.pid === undefined || depth === 'bounded' || depth === 'full'),
        journal: {
          open,
          endedIds: entries.filter(({ state }) => state !== 'running').map(({ id }) => id),
          superseded: [...machine.superseded],
        },
        traces: {
          operations: entries.filter(({ state }) => state !== 'running').map(pastOf),
          superseded: [],
          databases: [],
        },
        lockHolder: open.length > 0 && machine.lockedBy ? this.#named() : undefined,
      };
      onFacts?.();
      return host;
    });
  }

  readDisk(): ReturnType<Instance['readDisk']> {
    return this.#run.call(() => {
      const machine = this.#machine;
      if (!machine.hasShell) return { disk: { kind: 'unreadable', reason: BROKEN.message } };
      this.#data = machine.data;
      return { disk: diskOf(machine, true) };
    });
  }

  fingerprints(request: FingerprintRequest): Promise<Fingerprints | undefined> {
    return this.#run.call(() => this.#data && fingerprintsOf(this.#data, request));
  }

  strayParts(): ReturnType<Instance['strayParts']> {
    return this.#shell(() => []);
  }

  operations(folder: 'journal' | 'history'): Promise<Operation[]> {
    return this.#shell(() =>
      [...this.#machine.journal.values()].filter(
        ({ state }) => (state === 'running') === (folder === 'journal'),
      ),
    );
  }

  credentials: Instance['credentials'] = async () => ({ client: [], peer: undefined });
  provisioner: Instance['provisioner'] = async () => undefined;
  preview: Instance['preview'] = async () => [];
  remember: Instance['remember'] = async () => {};
  etcdVersion: Instance['etcdVersion'] = async () => ({
    version: this.#run.cluster.version,
    failure: '',
  });
  restorer: Instance['restorer'] = async () => ({
    bumps: !this.#run.cluster.version.startsWith('3.4'),
  });

  lockHolder(): Promise<string | undefined> {
    return this.#shell(() => this.#machine.lockedBy && this.#named());
  }

  lastLockHolder(): Promise<string | undefined> {
    return this.#shell(() => this.#named());
  }

  lock(holder: string): Promise<LockResult> {
    const [run, machine] = [this.#run, this.#machine];
    return this.#shell((): LockResult => {
      if (machine.lockedBy) return { kind: 'taken', holder: this.#named() ?? '' };
      machine.lockedBy = run;
      machine.lockFile = { run, holder };
      const isHeld = (): boolean => machine.lockedBy === run;
      const release = (): void => {
        if (isHeld()) machine.lockedBy = undefined;
      };
      return { kind: 'held', isHeld, release: () => run.call(release) };
    });
  }

  record(operation: Operation): Promise<void> {
    return this.#run.call(() => {
      this.#run.beforeRecord(operation);
      if (!this.#machine.hasShell) throw BROKEN;
      this.#machine.journal.set(operation.id, operation);
    });
  }

  perform(task: Task, { operationId }: TaskContext): Promise<Artifact[]> {
    const [run, machine] = [this.#run, this.#machine];
    const { cluster } = run;
    const action = { ...task, host: this.name } as Action;
    return run.act(action, operationId, (isDropped) => {
      if (!machine.hasShell || (isDropped && cluster.random.chance(0.5))) throw BROKEN;
      run.lastTouched = machine;
      const kept = this.#do(task, operationId) ?? [];
      cluster.settle();
      if (isDropped) throw BROKEN;
      return kept;
    });
  }

  #do(task: Task, id: string): Artifact[] | void {
    const [run, machine] = [this.#run, this.#machine];
    const { cluster, rebuilds } = run;
    if (task.kind === 'save-snapshot') {
      const isBackup = run.streamed === undefined;
      const store = run.streamed ?? rebuilds.backup;
      if (!isBackup) run.snapshotIsSaved();
      if (task.restores) rebuilds.keep(id, machine, store, isBackup);
      return this.#snapshot(id, store, task.restores);
    }
    if (task.kind === 'unstage') return void machine.staged.delete(id);
    if ((task.kind === 'stage' || task.kind === 'swap') && !machine.mounted) throw BROKEN;
    if (task.kind === 'stage') return rebuilds.stage(id, machine, task);
    if (task.kind === 'swap') return rebuilds.swap(id, machine, task.supersedes);
    if (task.kind === 'stop-if-staged') return machine.staged.has(id) ? cluster.stop(machine) : [];
    if (!machine.settings) throw new HostError('failed', 'etcd is not installed');
    switch (task.kind) {
      case 'salvage': {
        const { data, mounted, corrupt } = machine;
        if (!data || !mounted || corrupt) throw new HostError('failed', 'the data cannot be read');
        rebuilds.keep(id, machine, lastOf(data).store, false);
        return this.#snapshot(id, lastOf(data).store, true);
      }
      case 'stop':
        run.stopped.add(machine);
        return cluster.stop(machine);
      case 'start':
        run.stopped.delete(machine);
        return cluster.start(machine);
      case 'configure':
        machine.configure(task.changes);
        return machine.supervisor === 'kubelet' ? cluster.exit(machine, undefined) : [];
      case 'set-aside':
        return machine.mounted ? machine.setAside() : [];
      default:
        throw new Error(`the model has no task ${task.kind}`);
    }
  }

  #snapshot(id: string, { hash }: Store, restores: boolean): Artifact[] {
    const path = snapshotPath(factsOf(this.#machine), id, restores);
    return [{ kind: 'snapshot', host: this.name, path, sha256: String(hash) }];
  }

  #dial(address: string): Duplex {
    const to = this.#run.cluster.machines.find((one) => one.address === address);
    if (!to?.powered || to.side !== this.#machine.side) throw SILENT;
    if (!to.node) throw REFUSED;
    return { destroy() {} } as Duplex;
  }

  /** Real runs differ in their process IDs, which these share. */
  #named(): string | undefined {
    const { lockFile } = this.#machine;
    return lockFile && (lockFile.run === this.#run ? lockFile.holder : 'another run');
  }

  #shell<T>(work: () => T): Promise<T> {
    return this.#run.call(() => {
      if (!this.#machine.hasShell) throw BROKEN;
      return work();
    });
  }
}
