// Holds the writes in a log against the records of a database that it may have made.

/** What a database holds, oldest first. */
export interface StoredPuts {
  /** See `putMark`. */
  readonly marks: readonly number[];
  readonly revisions: readonly number[];
  /** Up to here, only each key's last put is kept. */
  readonly compactRevision: number;
  /** Those that are alive, and those that a record names. */
  readonly leases: ReadonlySet<bigint>;
  readonly hasAlarm: boolean;
}

/** What a log's entry asks for. Only applying it tells whether that was done. */
export type Asked = { readonly index: number } & (
  | {
      readonly kind: 'put';
      readonly mark: number;
      /** It keeps the key's value or lease, so only the key can be compared. */
      readonly isPartial: boolean;
      /** Nothing but an alarm can have made it fail. */
      readonly isCertain: boolean;
      /** No other cluster is sent this value. */
      readonly isUnique: boolean;
    }
  /** Of a lease that etcd named, by its member's ID and the time. */
  | { readonly kind: 'grant'; readonly lease: bigint }
  | { readonly kind: 'alarm' }
);

const VALUE_MARKS = 2 ** 32;

/** From a checksum of its key, and one of its value and lease. */
export const putMark = (key: number, value: number): number => (key >>> 12) * VALUE_MARKS + value;

const keyIn = (mark: number): number => Math.floor(mark / VALUE_MARKS);

const [PARTIAL, CERTAIN, UNIQUE] = [1, 2, 4];

/** What a log asks for, in three numbers a put, since there may be millions. */
export class AskedList {
  readonly #indexes: number[] = [];
  readonly #marks: number[] = [];
  readonly #flags: number[] = [];
  /** By their place in the list. */
  readonly #others = new Map<number, Asked>();

  add(one: Asked): void {
    if (one.kind !== 'put') this.#others.set(this.#indexes.length, one);
    this.#indexes.push(one.index);
    this.#marks.push(one.kind === 'put' ? one.mark : 0);
    this.#flags.push(
      one.kind === 'put'
        ? PARTIAL * Number(one.isPartial) +
            CERTAIN * Number(one.isCertain) +
            UNIQUE * Number(one.isUnique)
        : 0,
    );
  }

  dropFrom(index: number): void {
    while ((this.#indexes.at(-1) ?? 0) >= index) {
      for (const list of [this.#indexes, this.#marks, this.#flags]) list.pop();
      this.#others.delete(this.#indexes.length);
    }
  }

  get hasAlarm(): boolean {
    return [...this.#others.values()].some(({ kind }) => kind === 'alarm');
  }

  *newestFirst(first: number, last: number): Generator<Asked> {
    for (let at = this.#indexes.findLastIndex((index) => index <= last); at >= 0; at--) {
      const [index = 0, mark = 0, flags = 0] = [
        this.#indexes[at],
        this.#marks[at],
        this.#flags[at],
      ];
      if (index < first) return;
      yield (
        this.#others.get(at) ?? {
          index,
          kind: 'put',
          mark,
          isPartial: (flags & PARTIAL) > 0,
          isCertain: (flags & CERTAIN) > 0,
          isUnique: (flags & UNIQUE) > 0,
        }
      );
    }
  }
}

/** `alike` is all that can be said of writes that a client may send to any cluster. */
type Likeness = 'proven' | 'alike' | 'unlike';

/**
 * Goes back from the database's newest put, for as long as the log has each in turn. That is proof
 * once it meets something unique, or if it finds them all in a log from the founding.
 */
export function compareOverlap(
  { marks, revisions, compactRevision, leases, hasAlarm }: StoredPuts,
  asked: AskedList,
  { first, last, fromNothing }: { first: number; last: number; fromNothing: boolean },
): Likeness {
  const mayHaveFailed = hasAlarm || asked.hasAlarm;
  let [at, hasStray] = [marks.length - 1, false];
  for (const one of asked.newestFirst(first, last)) {
    if (one.kind === 'grant' && leases.has(one.lease) && !hasStray) return 'proven';
    if (one.kind !== 'put') continue;
    const wanted = marks[at] ?? -1;
    if (one.isPartial ? keyIn(one.mark) === keyIn(wanted) : one.mark === wanted) {
      if (one.isUnique && !hasStray) return 'proven';
      at--;
    } else if (!hasStray && one.isCertain && !mayHaveFailed)
      // A failed transaction may have been taken for it.
      hasStray = (revisions[at] ?? 0) >= compactRevision && !marks.includes(one.mark, at + 1);
  }
  if (fromNothing) return at >= 0 ? 'unlike' : hasStray ? 'alike' : 'proven';
  return hasStray ? 'unlike' : 'alike';
}

/** Whether the one that is compacted less has every put that the other keeps of their common past. */
export function shareTheirPast(a: StoredPuts, b: StoredPuts, upTo: number): boolean {
  const [more, less] = a.compactRevision >= b.compactRevision ? [a, b] : [b, a];
  let at = 0;
  return more.revisions.every((revision, nth) => {
    if (revision > upTo) return true;
    at = less.marks.indexOf(more.marks[nth] ?? -1, at) + 1;
    return at > 0;
  });
}
