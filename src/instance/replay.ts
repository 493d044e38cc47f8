import { InputError } from '../core/model/input-error.ts';
import type { Entry } from '../etcd/disk/wal/entry.ts';
import type { Files, Host } from '../host/host.ts';

interface Reading {
  /** Takes the tree of its last transaction but one. */
  readonly older?: boolean;
  /** The log is of a cluster that was restored from it, and began at this revision. */
  readonly restoredAt?: number | undefined;
}

export type ReplayBase =
  /** For a log that begins with the founding of an empty cluster. */
  | { readonly kind: 'nothing' }
  /** A snapshot or a database at rest, on the host that replays. */
  | ({ readonly kind: 'file'; readonly path: string } & Reading)
  /** The same, from elsewhere. */
  | ({ readonly kind: 'stream'; readonly open: () => AsyncIterable<Uint8Array> } & Reading)
  /** A sound member's data on that host, with the whole of its own log. It takes no other log, and no stop. */
  | { readonly kind: 'member'; readonly dataDir: string; readonly walDir: string };

/** The caller has proven that the base and the log are one history. Either may be opened again. */
export interface Replay {
  readonly base: ReplayBase;
  /** The entries after the base's index, each once and in order. A hole is an error. */
  readonly log?: (after: number) => AsyncIterable<readonly Entry[]>;
  /** By default the log's end. A revision takes twice the work. */
  readonly stop?: { readonly index: number } | { readonly revision: number } | undefined;
  /** Leaves out the compactions, so that every old value stays readable. */
  readonly keepsHistory?: boolean;
  /** The oldest etcd that has to start from the result. */
  readonly version?: string | undefined;
  readonly report?: (doing: string) => void;
}

/** A database whose pages were checked. It lasts only as long as the call that it is given to. */
export interface Replayed {
  readonly files: Files & Pick<Host, 'download'>;
  readonly path: string;
  readonly sizeBytes: number;
  readonly revision: number;
  /** The last entry applied, by its number in the log that was given. */
  readonly index: number;
  /** Of the requests that were applied. */
  readonly digest: string;
  /** Makes the file a standard snapshot, and gives its SHA-256. */
  seal(): Promise<string>;
}

export class UnreachableRevision extends InputError {
  /** Where the log ends. If that is later, an alarm kept the replay from marking the place. */
  readonly reached: number;

  constructor(revision: number, reached: number) {
    super(`the log cannot be stopped at revision ${revision}`, 'Name another revision, or a time.');
    this.reached = reached;
  }
}
