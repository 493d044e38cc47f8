import { posix } from 'node:path';
import {
  NearbyCopy,
  type Depth,
  type Disk,
  type FingerprintRequest,
  type Fingerprints,
  type StrayPart,
} from '../../core/model/disk.ts';
import type { InstanceFacts } from '../../core/model/instance.ts';
import type { ReachedHost } from '../../core/model/observation.ts';
import { liveSettings } from '../../core/model/settings.ts';
import type { HostPast } from '../../core/model/past.ts';
import type { DiskUsage } from '../../core/model/start.ts';
import { shortageOn, type Shortage } from '../../core/state/hosts/room.ts';
import { DataDir } from '../../etcd/disk/data-dir.ts';
import type { Host } from '../../host/host.ts';
import type { Instance, LookDepth } from '../instance.ts';
import { readRecords } from '../state-folder/journal.ts';
import { deletedFilesOf } from './deleted-files.ts';
import { findNearbyFolders, readNearby } from './nearby-copies.ts';
import { readHostPast } from './past.ts';
import { sampledFiles } from './sample.ts';
import { asStray, findStrayParts, markBases, withoutForeign } from './stray-parts.ts';

/** A daemon looks every few seconds, and must not walk a disk as often. */
const USAGE_MS = 60_000;

/** etcd was started without its WAL, and has begun one that is behind its database. */
const hasNewLog = ({ log, database }: Extract<Disk, { kind: 'data' }>): boolean =>
  log?.origin === 'bootstrap' && (database?.consistentIndex ?? 0) > log.lastIndex;

/** What one instance keeps on its host's disks, and what one read of that leaves for the next. */
export class Storage {
  readonly #name: string;
  readonly #host: Host;
  /** The same host, with the answers that a look has asked for ahead. */
  readonly #ahead: Host;
  #data: DataDir | undefined;
  #nearby: readonly NearbyCopy[] = [];
  #traces: HostPast | undefined;
  #usage:
    | { readonly of: string; readonly atMs: number; readonly found: DiskUsage | undefined }
    | undefined;

  constructor(name: string, host: Host, ahead: Host) {
    [this.#name, this.#host, this.#ahead] = [name, host, ahead];
  }

  async look(
    facts: InstanceFacts,
    depth: LookDepth,
    ownHolder: string | undefined,
  ): Promise<Omit<ReachedHost, 'kind' | 'name' | 'access' | 'address'>> {
    const { process } = facts;
    const isThorough = depth === 'bounded' || depth === 'full';
    const ofStopped = depth === 'full' ? depth : 'bounded';
    const reading = this.#read(
      this.#ahead,
      facts,
      process.kind === 'none' ? ofStopped : isThorough ? 'bounded' : 'identity',
    );
    const past = (depth === 'brief' && this.#traces) || readHostPast(this.#ahead, facts);
    const recorded = readRecords(this.#ahead, facts, this.#name, ownHolder);
    const [disk, records, traces, deletedFiles, folders, strays] = await Promise.all([
      reading,
      recorded,
      past,
      isThorough && process.kind === 'running' ? deletedFilesOf(this.#ahead, process.pid) : [],
      isThorough ? findNearbyFolders(this.#ahead, facts, past, reading) : [],
      isThorough ? this.#findStrays(facts, reading, recorded) : [],
    ]);
    this.#traces = traces;
    const nearby = await Promise.all(
      folders.map((folder) => readNearby(this.#host, folder, this.#data, disk)),
    );
    if (isThorough) this.#nearby = nearby;
    const shortage = isThorough ? shortageOn(facts, disk) : undefined;
    return {
      facts,
      disk,
      ...records,
      traces,
      ...(shortage && { usage: await this.#readUsage(facts, shortage) }),
      ...(deletedFiles.length > 0 && { deletedFiles }),
      ...(nearby.length > 0 && { nearby }),
      ...(strays.length > 0 && { strays }),
    };
  }

  /** A quick look reads less of a running member's disk than the one before it may have. */
  sampleAhead({ dataDir, walDir }: InstanceFacts): void {
    if (dataDir !== undefined)
      sampledFiles(this.#host, this.#ahead, { dataDir, walDir }, false).catch(() => {});
  }

  async readDisk(facts: InstanceFacts, depth: Depth): ReturnType<Instance['readDisk']> {
    const snap = posix.join(facts.dataDir ?? '', 'member/snap');
    const [disk, files] = await Promise.all([
      this.#read(this.#host, facts, depth),
      this.#host.list(snap).catch(() => undefined),
    ]);
    return { disk, receivedBytes: files?.find(({ name }) => name.startsWith('tmp'))?.sizeBytes };
  }

  async fingerprints(
    request: FingerprintRequest,
    nearby?: NearbyCopy,
  ): Promise<Fingerprints | undefined> {
    if (!nearby) return this.#data?.fingerprints(request);
    const data = new DataDir(this.#host, { ...nearby, dataDir: nearby.folder });
    await data.read('bounded', { live: false });
    return data.fingerprints(request);
  }

  async strayParts(facts: InstanceFacts): Promise<StrayPart[]> {
    const found = await findStrayParts(this.#host, facts);
    return withoutForeign(this.#host, facts, [...found, ...this.#nearby.map(asStray)]);
  }

  async #findStrays(
    facts: InstanceFacts,
    reading: Promise<Disk>,
    recorded: Promise<Pick<ReachedHost, 'journal'>>,
  ): Promise<StrayPart[]> {
    // Where etcd is down, the search goes with the first reads and costs no round trip.
    const early = facts.process.kind === 'none' ? findStrayParts(this.#ahead, facts) : undefined;
    early?.catch(() => {});
    const disk = await reading;
    if (disk.kind === 'unreadable' || (disk.kind === 'data' && !hasNewLog(disk))) return [];
    const found = await (early ?? findStrayParts(this.#host, facts));
    const parts = await withoutForeign(this.#host, facts, found);
    return markBases(this.#host, facts, parts, (await recorded).journal.superseded);
  }

  async #readUsage(facts: InstanceFacts, shortage: Shortage): Promise<DiskUsage | undefined> {
    const [of, atMs] = [`${shortage.unit} ${shortage.folder}`, performance.now()];
    if (this.#usage?.of !== of || atMs - this.#usage.atMs > USAGE_MS) {
      const { readUsage } = await import('./disk-usage.ts');
      // A walk that fails is no reason to call the host unreachable.
      const found = await readUsage(this.#host, facts, shortage).catch(() => undefined);
      this.#usage = { of, atMs, found };
    }
    return this.#usage.found;
  }

  async #read(ahead: Host, facts: InstanceFacts, depth: Depth): Promise<Disk> {
    const { dataDir, walDir, config, process } = facts;
    if (dataDir === undefined) {
      const isVacant = config.kind === 'absent' && process.kind === 'none';
      return isVacant
        ? { kind: 'empty' }
        : { kind: 'unreadable', reason: 'its data folder is not known' };
    }
    if (walDir === undefined) return { kind: 'unreadable', reason: 'its WAL folder is not known' };
    const paths = { dataDir, walDir };
    const data = new DataDir(
      await sampledFiles(this.#host, ahead, paths, depth !== 'identity'),
      paths,
    );
    // 0 keeps them all.
    const keptSnapshots = Number(liveSettings(facts)?.['max-snapshots'] ?? 5) || Infinity;
    const disk = await data.read(depth, { live: process.kind !== 'none', keptSnapshots });
    this.#data = data;
    return disk;
  }
}
