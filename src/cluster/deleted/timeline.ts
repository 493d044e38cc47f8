import type { Point } from '../../backup/point.ts';
import type { KeyValue } from '../../etcd/client/replies.ts';
import type { KeyEvent } from '../../etcd/client/watch.ts';
import { renewedAtMs } from '../../kube/stored/object.ts';

/** A run of one history's revisions, with no hole. */
export interface Revisions {
  /** Its keys are known as they were at this revision, and each change after it. */
  readonly from: number;
  readonly to: number;
  /** In any order. Those of one revision come in theirs, or with their place in it. */
  visit(after: number, upTo: number, visit: (event: KeyEvent, nth?: number) => void): Promise<void>;
  valueAt(key: Buffer, revision: number): Promise<KeyValue | undefined>;
}

export interface Change {
  readonly key: Buffer;
  readonly revision: number;
  readonly deleted: boolean;
  readonly sizeBytes: number;
  readonly value?: Buffer | undefined;
}

/** The history had reached this revision by about this time. */
export interface Mark {
  readonly revision: number;
  readonly atMs: number;
}

/** etcd keeps no times, but a Kubernetes control plane writes its clock here every few seconds. */
const CLOCKS = Buffer.from('/registry/leases/kube-system/');

export const startsWith = (key: Buffer, prefix: Buffer): boolean =>
  prefix.equals(key.subarray(0, prefix.length));

/** What is known of a cluster's past: the running member's revisions, and those before them. */
export class Timeline {
  readonly from: number;
  readonly to: number;
  readonly #parts: readonly Revisions[];
  readonly #archived: readonly Mark[];
  readonly #clocks = new Map<number, number>();
  #sorted: Mark[] | undefined;

  /** The parts are oldest first, and each reaches the next, or the bump of a rebuild. So are the archive's marks, of which the first is its start. */
  constructor(parts: readonly Revisions[], to: number, archived: readonly Mark[] = []) {
    this.#parts = parts;
    this.from = Math.min(...parts.map(({ from }) => from));
    this.to = to;
    this.#archived = archived;
  }

  /** Oldest first. */
  async changes(
    after: number,
    isWanted: (key: Buffer, deleted: boolean) => boolean,
    { values = false } = {},
  ): Promise<Change[]> {
    const found: (Change & { nth: number })[] = [];
    const note = ({ key, value, modRevision: revision, deleted }: KeyEvent, nth = 0): void => {
      const atMs = !deleted && startsWith(key, CLOCKS) ? renewedAtMs(value) : undefined;
      if (atMs !== undefined) this.#clocks.set(revision, atMs);
      if (!isWanted(key, deleted)) return;
      // Copies, so that the whole answers need not be kept.
      const kept = values && !deleted ? Buffer.from(value) : undefined;
      found.push({
        key: Buffer.from(key),
        revision,
        nth,
        deleted,
        sizeBytes: value.length,
        value: kept,
      });
    };
    for (const [at, part] of this.#parts.entries())
      await part.visit(
        Math.max(after, this.#parts[at - 1]?.to ?? 0, part.from),
        Math.min(this.to, part.to),
        note,
      );
    this.#sorted = undefined;
    return found
      .sort((a, b) => a.revision - b.revision || a.nth - b.nth)
      .map(({ nth: _nth, ...change }) => change);
  }

  async valueAt(key: Buffer, revision: number): Promise<KeyValue | undefined> {
    return this.#parts
      .find(({ from, to }) => from <= revision && revision <= to)
      ?.valueAt(key, revision);
  }

  /** Where a rebuild jumped over this revision: the last one that it kept. */
  keptBefore(revision: number): number | undefined {
    return this.#parts.find(
      ({ to }, at) => to < revision && revision < (this.#parts[at + 1]?.from ?? 0),
    )?.to;
  }

  /** Of the revisions that have been read so far. */
  get hasTimes(): boolean {
    return this.#clocks.size + this.#archived.length > 0;
  }

  /** A few seconds early by the clock before it, or late by the piece of the archive that holds it. */
  timeOf(revision: number): number | undefined {
    const clocks = this.#sortedClocks();
    const piece = countUpTo(this.#archived, revision - 1);
    return (
      clocks[countUpTo(clocks, revision) - 1]?.atMs ??
      (piece > 0 ? this.#archived[piece]?.atMs : undefined)
    );
  }

  /** For a time, the last revision that is known to have been reached by then; 0 if none is. */
  async revisionAt(point: Point): Promise<number> {
    if (point.kind !== 'time') return point.kind === 'latest' ? this.to : point.revision;
    await this.changes(this.from, () => false);
    const lastBefore = (marks: readonly Mark[]): number => {
      const later = marks.findIndex(({ atMs }) => atMs > point.atMs);
      return marks[(later < 0 ? marks.length : later) - 1]?.revision ?? 0;
    };
    return Math.min(
      this.to,
      Math.max(lastBefore(this.#sortedClocks()), lastBefore(this.#archived)),
    );
  }

  #sortedClocks(): Mark[] {
    return (this.#sorted ??= [...this.#clocks]
      .map(([revision, atMs]) => ({ revision, atMs }))
      .sort((a, b) => a.revision - b.revision));
  }
}

function countUpTo(marks: readonly Mark[], revision: number): number {
  let [low, high] = [0, marks.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((marks[middle]?.revision ?? 0) <= revision) low = middle + 1;
    else high = middle;
  }
  return low;
}

const AT_ONCE = 16;

/** As `Promise.all` over a map, a few at a time. */
export async function inBatches<T, R>(
  items: readonly T[],
  work: (item: T) => Promise<R>,
): Promise<R[]> {
  const results: R[] = [];
  for (let at = 0; at < items.length; at += AT_ONCE)
    results.push(...(await Promise.all(items.slice(at, at + AT_ONCE).map(work))));
  return results;
}
