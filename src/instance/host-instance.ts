import { posix } from 'node:path';
import {
  Fingerprints,
  NearbyCopy,
  type Depth,
  type FingerprintRequest,
  type StrayPart,
} from '../core/model/disk.ts';
import { InstanceFacts, SettingChanges } from '../core/model/instance.ts';
import { HostObservation } from '../core/model/observation.ts';
import { Memory } from '../core/model/past.ts';
import { Artifact, Operation } from '../core/plan/operation/operation.ts';
import { MAX_FILE_BYTES } from '../etcd/config/reading.ts';
import type { TextEdit } from '../etcd/config/types.ts';
import { writeOwnFile } from '../host/files/atomic-write.ts';
import { HostError, type Host, type LockResult } from '../host/host.ts';
import { ReadAhead } from '../host/read-ahead.ts';
import { ifAllowed } from '../host/scripts.ts';
import type { Declared } from '../inventory/target.ts';
import { previewChanges } from './change/configure.ts';
import { readHostPast } from './data/past.ts';
import { sampledFiles } from './data/sample.ts';
import { Storage } from './data/storage.ts';
import { readCpuWaitMs } from './facts/cpu-wait.ts';
import { credentialsOf, type Credentials } from './facts/credentials.ts';
import { configuredFolders, type Kept } from './facts/facts.ts';
import { locateInstallations, type Located } from './installers/locate.ts';
import { askVersion, findRestorer } from './installers/programs.ts';
import { findProvisioner, type Provisioner } from './installers/provisioner.ts';
import { isQuick, type Instance, type LookDepth, type Task, type TaskContext } from './instance.ts';
import { callersOf } from './machine/sockets.ts';
import type { Replay, Replayed } from './replay.ts';
import { deleteArtifact, findArtifacts, type ArtifactListing } from './state-folder/artifacts.ts';
import {
  readOperationAhead,
  readOperations,
  statePaths,
  writeOperation,
} from './state-folder/journal.ts';
import { memoryPathOn, memoryText } from './state-folder/memory-file.ts';

/** How long the look that found an installation may stand in for the next one. */
const FRESH_MS = 500;
const VERSION_MS = 2000;
const MAX_LOCK_BYTES = 2 ** 16;

/** How an instance's machine is reached, and which of the installations there is its own. */
export interface Way {
  /** `first` is its installation, where that has just been looked for. */
  open(): Promise<{ host: Host; first?: Located | undefined }>;
  readonly declared: Declared;
  pick(found: readonly Located[]): Located;
}

interface Connection {
  readonly host: Host;
  readonly ahead: ReadAhead;
  readonly storage: Storage;
}

/** An etcd on a machine that has a POSIX shell. */
export class HostInstance implements Instance {
  readonly name: string;
  readonly access: string;
  readonly address: string | undefined;
  facts: InstanceFacts | undefined;
  isReached = false;
  readonly #way: Way;
  #connection: Connection | undefined;
  #located: Located | undefined;
  /** The entry that was written since the last look. */
  #recorded: Operation | undefined;
  /** A task has run since the installation was last looked at. */
  #isChanged = false;
  /** Not even a brief look may keep its certificates. */
  #isRenewed = false;
  #wasStarted = false;
  #lock: { readonly holder: string; readonly isHeld: () => boolean } | undefined;

  constructor({ name, access, address }: Pick<Instance, 'name' | 'access' | 'address'>, way: Way) {
    [this.name, this.access, this.address] = [name, access, address];
    this.#way = way;
  }

  get network(): Host {
    return this.#known().host;
  }

  get files(): Host {
    return this.#known().host;
  }

  get byHand(): Instance['byHand'] {
    return this.#located?.control?.byHand ?? { stop: '# stop etcd', start: '# start etcd' };
  }

  async look(depth: LookDepth, onFacts?: () => void, keepsSetup = false): Promise<HostObservation> {
    const identity = { name: this.name, access: this.access, address: this.address };
    try {
      const { host, first } = this.#connection
        ? { ...this.#connection, first: undefined }
        : await this.#way.open();
      const { ahead, storage } = (this.#connection ??= connectionTo(this.name, host));
      this.#located ??= first;
      // Such a look is the one that a change is planned from.
      if (depth === 'full') host.openSpareShells();
      const seen = await ahead.during(depth, async (isFirst) => {
        if (this.#recorded && this.facts)
          readOperationAhead(ahead.host, this.facts, this.#recorded);
        this.#recorded = undefined;
        if (isQuick(depth) && this.facts && (this.facts.process.kind !== 'none' || this.#isChanged))
          storage.sampleAhead(this.facts);
        const kept = this.#keptFor(keepsSetup ? 'brief' : depth);
        const isFresh = first !== undefined && performance.now() - first.foundAtMs < FRESH_MS;
        const located = isFresh
          ? first
          : await this.#locate(ahead.host, isFirst && ((one) => prefetch(host, one)));
        const facts = await located.facts(kept);
        [this.facts, this.isReached, this.#isRenewed] = [facts, true, false];
        onFacts?.();
        return storage.look(facts, depth, this.#lock?.isHeld() ? this.#lock.holder : undefined);
      });
      return { ...identity, kind: 'reached', ...seen };
    } catch (error) {
      if (!(error instanceof HostError)) throw error;
      this.isReached = false;
      const fault =
        error.fault === 'login' || error.fault === 'host-key' ? error.fault : 'unreachable';
      return { ...identity, kind: 'unreachable', fault, reason: error.message };
    }
  }

  async readDisk(depth: Depth): ReturnType<Instance['readDisk']> {
    const { storage, facts } = this.#known();
    return storage.readDisk(facts, depth);
  }

  async fingerprints(
    request: FingerprintRequest,
    nearby?: NearbyCopy,
  ): Promise<Fingerprints | undefined> {
    return this.#connection?.storage.fingerprints(request, nearby);
  }

  async strayParts(): Promise<StrayPart[]> {
    const { storage, facts } = this.#known();
    return storage.strayParts(facts);
  }

  operations(folder: 'journal' | 'history'): Promise<Operation[]> {
    return readOperations(this.files, this.#known().facts, folder);
  }

  artifacts(
    neighbours: readonly InstanceFacts[],
    operations: readonly Operation[],
  ): Promise<ArtifactListing> {
    return findArtifacts(
      this.files,
      { name: this.name, facts: this.#known().facts },
      neighbours,
      operations,
    );
  }

  async events(): ReturnType<Instance['events']> {
    const { readLogEvents } = await import('./facts/log-events.ts');
    return readLogEvents(await this.#current(), this.#known().facts);
  }

  async credentials(): Promise<Credentials> {
    return credentialsOf(await this.#current(), this.files);
  }

  async pki(): ReturnType<Instance['pki']> {
    const { readPki } = await import('./facts/pki.ts');
    return readPki({ ...(await this.#current()), host: this.files });
  }

  async kubeconfig(): ReturnType<Instance['kubeconfig']> {
    if (!(await this.#current()).node) return undefined;
    return (await import('./kubelet/kubeconfig.ts')).readKubeconfig(this.files);
  }

  callers(port: number): Promise<string[]> {
    return callersOf(this.files, port);
  }

  async cpuWaitMs(): Promise<number | undefined> {
    const { process } = this.#known().facts;
    return process.kind === 'running' ? readCpuWaitMs(this.files, process.pid) : undefined;
  }

  provisioner(): Promise<Provisioner | undefined> {
    return findProvisioner(this.files, this.#known().facts);
  }

  async etcdVersion(): ReturnType<Instance['etcdVersion']> {
    return askVersion(await this.#current(), this.facts);
  }

  async restorer(): ReturnType<Instance['restorer']> {
    return findRestorer(await this.#current());
  }

  async preview(changes: SettingChanges): Promise<TextEdit[]> {
    return previewChanges(await this.#current(), changes);
  }

  async replay<T>(request: Replay, use: (result: Replayed) => Promise<T>): Promise<T> {
    const [located, { replay }] = await Promise.all([
      this.#current(),
      import('./rebuild/replay.ts'),
    ]);
    return replay({ ...located, name: this.name, seen: this.#known().facts }, request, use);
  }

  lockHolder(): Promise<string | undefined> {
    return ifAllowed(this.files.lockHolder(this.#lockPath));
  }

  async lastLockHolder(): Promise<string | undefined> {
    return (await this.files.read(this.#lockPath, MAX_LOCK_BYTES))?.toString().split('\n')[0];
  }

  async lock(holder: string): Promise<LockResult> {
    const lock = await this.files.lock(this.#lockPath, holder);
    if (lock.kind === 'held') this.#lock = { holder, isHeld: lock.isHeld };
    return lock;
  }

  record(operation: Operation): Promise<void> {
    this.#recorded = operation;
    return writeOperation(this.files, this.#known().facts, operation);
  }

  remember(memory: Memory): Promise<void> {
    return writeOwnFile(this.files, memoryPathOn(this.#known().facts), memoryText(memory));
  }

  async perform(task: Task, context: TaskContext): Promise<Artifact[]> {
    const [located, { performTask }] = await Promise.all([
      this.#current(),
      import('./change/perform.ts'),
    ]);
    this.#isChanged = true;
    this.#isRenewed ||= task.kind === 'renew-certificates';
    this.#wasStarted ||= task.kind === 'start' || task.kind === 'wake';
    return performTask(
      { ...located, name: this.name, seen: this.#known().facts },
      task,
      context,
      () => this.#current(),
    );
  }

  deleteArtifact(path: string): Promise<void> {
    return deleteArtifact(this.files, path);
  }

  #keptFor(depth: LookDepth): Kept {
    if (depth === 'brief' && !this.#isRenewed)
      return { earlier: this.facts, wasStarted: this.#wasStarted };
    // A program takes long to tell its version, and with --yes the plan's look has only just asked.
    const isRecheck = depth === 'full' && this.#lock?.isHeld();
    const isRecent = performance.now() - (this.#located?.foundAtMs ?? -Infinity) < VERSION_MS;
    return { etcdVersion: isRecheck && isRecent ? this.facts?.etcdVersion : undefined };
  }

  get #lockPath(): string {
    return statePaths(this.#known().facts.stateDir).lock;
  }

  #known(): Connection & { facts: InstanceFacts } {
    if (this.#connection && this.facts) return { ...this.#connection, facts: this.facts };
    throw new HostError('unreachable', `${this.name} cannot be reached`);
  }

  /** An installer may have come or gone since, so all are asked again at every look. */
  async #locate(host: Host, onFound: false | ((located: Located) => void)): Promise<Located> {
    const { declared } = this.#way;
    const last = this.#located;
    if (onFound && declared.config !== undefined)
      void Promise.allSettled([
        host.read(declared.config, MAX_FILE_BYTES),
        host.list(posix.dirname(declared.config)),
      ]);
    const found = await locateInstallations(host, declared, last, onFound || undefined);
    this.#isChanged = false;
    return (this.#located = last ? (found[0] ?? last) : this.#way.pick(found));
  }

  async #current(): Promise<Located> {
    return (!this.#isChanged && this.#located) || this.#locate(this.files, false);
  }
}

function connectionTo(name: string, host: Host): Connection {
  const ahead = new ReadAhead(host);
  return { host, ahead, storage: new Storage(name, host, ahead.host) };
}

/** Asks now what the configuration alone shows that a look will ask later. */
function prefetch(host: Host, located: Located): void {
  const { host: ahead, stateDir, manager, node } = located;
  const { dataDir, walDir } = configuredFolders(located);
  const facts = { stateDir, manager, dataDir, walDir, apiServer: node?.apiServer?.facts };
  void Promise.allSettled([
    dataDir && sampledFiles(host, ahead, { dataDir, walDir }, true),
    readOperations(ahead, facts, 'journal'),
    ahead.list(statePaths(stateDir).history),
    ahead.list(statePaths(stateDir).superseded),
    readHostPast(ahead, facts),
    credentialsOf(located, host),
  ]);
}
