import type { Log } from '../../../core/model/disk.ts';
import { minorOf } from '../../../core/model/version.ts';
import { EntryDigests, shortDigest } from './entry-digests.ts';
import { ENTRY, isForcedRemoval, meaningOf, parseEntry, type Entry } from './entry.ts';
import { Damage } from '../faults.ts';
import type { Change } from '../membership.ts';
import { RECORD, type WalRecord } from './frame.ts';
import { plainRunAt, type PlainRun } from './plain-run.ts';
import { identityIn, type Identity } from './segment.ts';
import { Message } from '../wire.ts';

export interface Position {
  readonly index: number;
  readonly term: number;
}

type TermStart = NonNullable<Log['terms']>[number];

export interface HardState {
  readonly term: number;
  readonly vote: bigint;
  readonly commit: number;
}

const MAX_CHANGES = 100_000;
const POSITIONS_KEPT = 10_000;
const TERMS_SHOWN = 20;

function keepNewest(positions: Position[], position: Position): void {
  if (positions.push(position) > 2 * POSITIONS_KEPT) positions.splice(0, POSITIONS_KEPT);
}

/** What a WAL's records add up to, in bounded memory. */
export class RaftLog {
  readonly digests = new EntryDigests();
  readonly snapshots: Position[] = [];
  readonly everListed = new Set<string>();
  readonly forcedOut: NonNullable<Log['forcedOut']> = [];
  state: HardState = { term: 0, vote: 0n, commit: 0 };
  last: Position = { index: 0, term: 0 };
  origin: Log['origin'] = 'unknown';
  /** The cluster's minor version, where an entry that was read sets it to 3.6 or later. */
  minor: number | undefined;
  clientWrites = false;
  /** 0 if no entry that was read is a client's write. */
  lastWriteIndex = 0;
  /** 0 if no entry that was read uses the v2 API. */
  lastV2Index = 0;
  /** Every entry after this index was read. */
  readAfter = 0;
  /** The entries up to this index are proven not all to be in the WAL. */
  missingUpTo = 0;
  droppedFrom: number | undefined;
  firstTerm: number | undefined;

  readonly #identity: Identity;
  readonly #changes: { index: number; change: Change }[] = [];
  /** Where each term begins among the entries after `readAfter`. */
  #terms: TermStart[] = [];
  /** The last term was read from its start, and has had no request yet. */
  #awaitsOpening = false;
  #unsettledSnapshot: Position | undefined;
  #lastForcedIndex = 0;
  #isFromCreation = false;
  #lacksEntry = false;
  #lacksState = false;

  constructor(identity: Identity) {
    this.#identity = identity;
  }

  /** Since the last `skip`, enough was read to know how the log ends. */
  get knowsEnd(): boolean {
    return !this.#lacksEntry && !this.#lacksState;
  }

  get lastTerms(): TermStart[] {
    return this.#terms.slice(-TERMS_SHOWN);
  }

  /** The next record does not follow the last one. */
  skip(): void {
    this.#dropUncommitted();
    this.#unsettledSnapshot = undefined;
    this.#lacksEntry = this.#lacksState = true;
    this.#isFromCreation = false;
  }

  /** After the last record. */
  finish(): void {
    this.#settleSnapshot(this.state.commit);
    this.digests.close(this.state.commit);
  }

  changesBetween(after: number, upTo: number): Change[] {
    return this.#changes
      .filter(({ index }) => index > after && index <= upTo)
      .map(({ change }) => change);
  }

  add({ type, data }: WalRecord): void {
    if (type === RECORD.entry) this.#addEntry(parseEntry(data));
    else if (type === RECORD.state) this.#addState(new Message(data));
    else if (type === RECORD.snapshot) this.#addSnapshot(new Message(data));
    else if (type === RECORD.metadata) {
      const { clusterId, memberId } = identityIn(data);
      if (clusterId !== this.#identity.clusterId || memberId !== this.#identity.memberId) {
        throw new Damage("another member's header");
      }
    }
  }

  /** As `add` for each record of the plain run at `from`. */
  readonly skim = (bytes: Buffer, from: number, to: number, crc: number): PlainRun | undefined => {
    const { index, term } = this.last;
    if (!this.knowsEnd || this.#unsettledSnapshot || this.state.term !== term) return undefined;
    if (this.#terms.at(-1)?.term !== term || this.#awaitsOpening) return undefined;
    const { vote, commit } = this.state;
    const run = plainRunAt(bytes, from, to, crc, { index, term, commit, hasVoted: vote !== 0n });
    const count = run.requests.length / 2;
    const entryAt = (nth: number): Entry => ({
      type: ENTRY.normal,
      term,
      index: index + 1 + nth,
      data: bytes.subarray(run.requests[2 * nth], run.requests[2 * nth + 1]),
    });
    this.state = { term, vote, commit: run.commit };
    this.last = { index: index + count, term };
    for (let nth = 0; nth < count; nth++) this.digests.add(entryAt(nth), true, run.commit);
    let last = count - 1;
    while (last >= 0 && !meaningOf(entryAt(last)).clientWrite) last--;
    if (last >= 0) [this.clientWrites, this.lastWriteIndex] = [true, index + 1 + last];
    return run;
  };

  #addState(state: Message): void {
    const commit = state.number(3);
    this.#settleSnapshot(commit);
    this.state = { term: state.number(1), vote: state.id(2), commit };
    this.#lacksState = false;
  }

  #addSnapshot(record: Message): void {
    const snapshot = { index: record.number(1), term: record.number(2) };
    this.#isFromCreation ||= snapshot.index === 0;
    if (snapshot.index === 0) return;
    this.#noteReceived(snapshot.term);
    keepNewest(this.snapshots, snapshot);
    this.#unsettledSnapshot = snapshot;
    // Only a restore writes a vote in term 1, which a bootstrap passes without an election.
    const restored = snapshot.term === 1 && this.state.term === 1 && this.state.vote !== 0n;
    if (restored && this.origin === 'bootstrap') this.origin = 'restore';
  }

  #addEntry(entry: Entry): void {
    const { index, term } = entry;
    if (!Number.isSafeInteger(index) || index < 1) throw new Damage('an impossible log index');
    this.#settleSnapshot(index - 1);
    if (this.#lacksEntry) this.readAfter = index - 1;
    else if (index > this.last.index + 1) this.#jumpTo(index - 1);
    else if (index <= this.last.index) this.#forgetFrom(index);
    this.#lacksEntry = false;
    this.#noteReceived(term);
    if (index === 1) this.origin = 'bootstrap';
    const before = { index: index - 1, term: this.#terms.at(-1)?.term ?? 0 };
    if (before.term !== term) {
      keepNewest(this.#terms, { index, term });
      this.#awaitsOpening = before.term > 0;
    }
    this.last = { index, term };

    const { distinctive, clientWrite, usesV2, change, version } = meaningOf(entry);
    const start = this.#terms.at(-1);
    if (start && distinctive && this.#awaitsOpening)
      [start.opening, this.#awaitsOpening] = [shortDigest(entry.data), false];
    this.lastV2Index = usesV2 ? index : Math.min(this.lastV2Index, index - 1);
    if (version) this.minor = minorOf(version);
    this.digests.add(entry, distinctive, this.state.commit);
    this.clientWrites ||= clientWrite;
    const dropsWrite = this.lastWriteIndex >= index;
    this.lastWriteIndex = clientWrite ? index : Math.min(this.lastWriteIndex, index - 1);
    if (!change) return;
    if (isForcedRemoval({ change, distinctive })) {
      const isNext = this.#lastForcedIndex === index - 1;
      this.forcedOut.push({ ...((isNext && this.forcedOut.at(-1)) || before), id: change.id });
      this.#lastForcedIndex = index;
      if (dropsWrite) this.droppedFrom = index;
    }
    if ('member' in change) for (const url of change.member.peerUrls) this.everListed.add(url);
    if (this.#changes.push({ index, change }) > MAX_CHANGES) {
      throw new Error(`the WAL holds more than ${MAX_CHANGES} membership entries`);
    }
  }

  /** What has term 1 came from no leader. */
  #noteReceived(term: number): void {
    if (this.#isFromCreation && term > 1) this.firstTerm ??= Math.max(term, this.state.term);
  }

  /** A snapshot counts once the log moves past it. One from the leader replaces the log. */
  #settleSnapshot(reached: number): void {
    const snapshot = this.#unsettledSnapshot;
    if (!snapshot || snapshot.index > reached) return;
    this.#unsettledSnapshot = undefined;
    if (this.#lacksEntry) return;
    const term = this.#terms.findLast(({ index }) => index <= snapshot.index)?.term;
    if (snapshot.index <= this.last.index && (term ?? snapshot.term) === snapshot.term) return;
    this.#jumpTo(snapshot.index);
    this.last = snapshot;
  }

  #jumpTo(index: number): void {
    this.#dropUncommitted();
    this.readAfter = this.missingUpTo = index;
  }

  #dropUncommitted(): void {
    this.digests.close(this.state.commit);
    this.#forgetFrom(this.state.commit + 1);
    this.#terms = [];
  }

  #forgetFrom(index: number): void {
    while ((this.#changes.at(-1)?.index ?? 0) >= index) this.#changes.pop();
    while ((this.#terms.at(-1)?.index ?? 0) >= index) this.#terms.pop();
    this.#awaitsOpening = false;
    this.readAfter = Math.min(this.readAfter, index - 1);
  }
}
