import { setTimeout as sleep } from 'node:timers/promises';
import { advance, isSameTip, tipBefore, type Tip } from '../../backup/archive/tip.ts';
import type { Observer } from '../../cluster/observe/observer.ts';
import type { Copy } from '../../core/history/copy.ts';
import { EtcdError } from '../../etcd/client/outcome.ts';
import type { Status } from '../../etcd/client/replies.ts';
import { Moved } from '../../etcd/disk/faults.ts';
import type { Entry } from '../../etcd/disk/wal/entry.ts';
import { WalFollower } from '../../etcd/disk/wal/follow.ts';
import { timedOut, type Files } from '../../host/host.ts';
import { within } from '../../host/time.ts';

const READ_MS = 10_000;
/** A member may apply an entry a moment before it has written it. */
const PAUSES_MS = [50, 200, 750];

/** The member's log does not go on from the archive's. */
export class Discontinuity extends Error {}

export interface Position {
  readonly appliedIndex: number;
  readonly term: number;
  /** One that `appliedIndex` has reached: its very own, unless more entries follow. */
  readonly revision: number;
  /** Where it has a quorum: it had applied all that was acknowledged by then. */
  readonly currentAtMs: number | undefined;
  readonly seenAtMs: number;
}

/** One running member, as the source of the archive. After an error it is of no more use. */
export class Source {
  readonly copy: Copy;
  readonly #observer: () => Observer;
  #follower: WalFollower | undefined;

  /** The daemon renews its observer now and then. */
  constructor(copy: Copy, observer: () => Observer) {
    [this.copy, this.#observer] = [copy, observer];
  }

  async position(): Promise<Position> {
    const { clients, timeoutMs } = this.#observer();
    const client = clients.clientOf(this.copy);
    if (!client) throw new EtcdError('rejected', 'there is no connection to it');
    const options = { timeoutMs, expect: this.copy };
    const atMs = Date.now();
    const read = await client.range({ key: '\0', countOnly: true }, options);
    if (read.kind === 'failed' && read.fault === 'hung' && this.#follower)
      throw new EtcdError(read.fault, read.reason);
    const ask = async (): Promise<Status> => {
      const status = await client.status(options);
      if (status.kind === 'failed') throw new EtcdError(status.fault, status.reason);
      return status;
    };
    const { appliedIndex, term } = await ask();
    const seenAtMs = Date.now();
    // etcd gives no revision and index of one instant. After the last write no later piece would
    // correct a revision that is too low, so it is read again, with proof that nothing has followed.
    const later = await ask();
    const earlier = read.kind === 'ok' ? read.revision : 0;
    const revision = later.commitIndex === appliedIndex ? later.revision : earlier;
    const currentAtMs = read.kind === 'ok' ? atMs : undefined;
    return { appliedIndex, term, revision, currentAtMs, seenAtMs };
  }

  /** For a new chain: the tip before its first entry from `index` on. */
  async begin(index: number, position: Position): Promise<Tip> {
    const [first] = await this.#peek(this.#open(index), position);
    return tipBefore(first.index);
  }

  /** The next entries, the same until `tip` moves. The first call proves that its log has that tip. */
  async after(tip: Tip, position: Position): Promise<Entry[]> {
    if (position.appliedIndex < tip.index) {
      if (position.currentAtMs) throw new Discontinuity('its log ends before the archive does');
      return [];
    }
    const follower = this.#follower ?? (await this.#find(tip, position));
    follower.drop(tip.index);
    return tip.index === position.appliedIndex ? [] : this.#from(tip.index + 1, follower, position);
  }

  async #find(tip: Tip, position: Position): Promise<WalFollower> {
    if (tip.anchor === 0) throw new Discontinuity('the archive has too little to compare it with');
    const follower = this.#open(tip.anchor);
    let own = tipBefore(tip.anchor);
    while (own.index < tip.index) {
      const entries = await this.#from(own.index + 1, follower, position);
      own = advance(own, entries.slice(0, tip.index - own.index));
      follower.drop(own.index);
    }
    if (isSameTip(own, tip)) return follower;
    throw new Discontinuity('its log is of another history');
  }

  async #from(index: number, follower: WalFollower, position: Position): Promise<Entry[]> {
    const entries = await this.#peek(follower, position);
    if (entries[0].index === index) return entries;
    throw new Discontinuity(`its log lacks the entries ${index} to ${entries[0].index - 1}`);
  }

  async #peek(follower: WalFollower, position: Position): Promise<[Entry, ...Entry[]]> {
    for (const pauseMs of [0, ...PAUSES_MS]) {
      if (pauseMs > 0) await sleep(pauseMs);
      const [first, ...rest] = await follower.peek(position);
      if (first) return [first, ...rest];
    }
    throw new Moved('its WAL lacks entries that it has applied');
  }

  #open(index: number): WalFollower {
    const { name = '', facts } = this.copy.host ?? {};
    const on = <T>(read: (files: Files) => Promise<T>): Promise<T> =>
      within(
        READ_MS,
        read(this.#observer().instance(name).files),
        timedOut(`${name} did not answer`),
      );
    const files: Files = {
      list: (folder) => on((host) => host.list(folder)),
      read: (...args) => on((host) => host.read(...args)),
      readRange: (...args) => on((host) => host.readRange(...args)),
    };
    return (this.#follower = new WalFollower(files, facts?.walDir ?? '', index));
  }
}
