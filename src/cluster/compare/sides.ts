import { commitIndexOf, revisionOf } from '../../core/history/copy.ts';
import type { Copy } from '../../core/history/copy.ts';
import type { History } from '../../core/history/histories.ts';
import { hex } from '../../core/model/id.ts';
import type { HostObservation } from '../../core/model/observation.ts';
import { judgeHistory } from '../../core/plan/recovery/sides.ts';
import type { ClusterState } from '../../core/state/cluster-state.ts';
import { countKeys, keyNamesOf } from './key-names.ts';
import type { KeyNames, KubernetesCounts } from './key-names.ts';
import type { Observer } from '../observe/observer.ts';

const NAMES_SHOWN = 1000;
/** A larger database is read through only if it stands for its side. */
const QUICK_BYTES = 128 * 2 ** 20;

interface CopyView {
  readonly host: string;
  readonly state: 'serving' | 'no quorum' | 'stopped';
  readonly lists: readonly string[];
  readonly term: number | undefined;
  readonly index: number;
  readonly revision: number | undefined;
  readonly sizeBytes: number | undefined;
  readonly keys: number | undefined;
}

export interface Side {
  readonly clusterId: string;
  readonly fate: 'kept' | 'set-aside' | 'undecided';
  readonly why: string;
  readonly copies: readonly CopyView[];
  readonly kubernetes: KubernetesCounts | undefined;
  /** The keys that the kept side lacks; while none is chosen, those that the first other side lacks. */
  readonly only: KeysOnlyHere | undefined;
}

export interface KeysOnlyHere {
  readonly against: string;
  readonly count: number;
  readonly names: readonly string[];
  /** There were too many keys to compare them all. */
  readonly partial: boolean;
}

/** Every copy, by history, and the hosts that hold none. It names keys, and never shows a value. */
export interface Comparison {
  readonly sides: readonly Side[];
  readonly others: readonly { readonly host: string; readonly holds: string }[];
}

type Keeping =
  | { readonly kind: 'undecided' }
  | {
      readonly kind: 'history';
      readonly history: History;
      readonly isNamed: boolean;
      /** Copies of that history which the plan gives up all the same. */
      readonly except: readonly Copy[];
    }
  | { readonly kind: 'snapshot'; readonly keys: KeyNames | undefined };

export async function compareSides(
  now: ClusterState,
  observer: Observer,
  keeping: Keeping,
): Promise<Comparison> {
  const kept = keeping.kind === 'history' ? keeping.history : undefined;
  const isNamed = keeping.kind === 'history' && keeping.isNamed;
  const except = keeping.kind === 'history' ? keeping.except : [];
  const used = kept && { ...kept, copies: kept.copies.filter((copy) => !except.includes(copy)) };
  const unused = kept && except.length > 0 ? { ...kept, copies: except } : undefined;
  const histories = [used, unused, ...now.histories.filter((one) => one !== kept)].filter(
    (one) => one !== undefined,
  );
  const whyOf = (history: History): string => {
    if (keeping.kind === 'snapshot') return 'the snapshot takes its place';
    if (history === unused) return 'it was named with --gone, or is not proven fit to start from';
    return judgeHistory(kept && history === used ? kept : history, now, kept, isNamed);
  };
  const namesOf = async ({ copies: [freshest] }: History): Promise<KeyNames | undefined> =>
    freshest && keyNamesOf(freshest, observer);
  const [first] = histories;
  const base = keeping.kind === 'snapshot' ? keeping.keys : first && (await namesOf(first));
  const against = keeping.kind === 'snapshot' ? 'the snapshot' : (first?.copies[0]?.label ?? '');

  const sides: Side[] = [];
  for (const history of histories) {
    const isBase = keeping.kind !== 'snapshot' && history === first;
    const keys = isBase ? base : await namesOf(history);
    const copies: CopyView[] = [];
    for (const [at, copy] of history.copies.entries())
      copies.push(viewOf(copy, at === 0 ? keys?.count : await quickCount(copy, observer)));
    sides.push({
      clusterId: hex(history.clusterId),
      fate: history === used ? 'kept' : keeping.kind === 'undecided' ? 'undecided' : 'set-aside',
      why: whyOf(history),
      copies,
      kubernetes: keys?.kubernetes,
      only: isBase ? undefined : onlyIn(keys, base, against),
    });
    const [lead] = sides;
    if (keeping.kind === 'undecided' && lead && sides.length === 2)
      sides[0] = { ...lead, only: onlyIn(base, keys, history.copies[0]?.label ?? '') };
  }
  return { sides, others: withoutHistory(now) };
}

async function quickCount(copy: Copy, observer: Observer): Promise<number | undefined> {
  const isSmall = (copy.database?.sizeBytes ?? Infinity) <= QUICK_BYTES;
  return (
    (await countKeys(copy, observer)) ??
    (isSmall ? (await keyNamesOf(copy, observer))?.count : undefined)
  );
}

const viewOf = (copy: Copy, keys: number | undefined): CopyView => ({
  host: copy.label,
  state: copy.serving ? 'serving' : copy.running ? 'no quorum' : 'stopped',
  lists: copy.members.map(({ name, id }) => name || hex(id)).sort(),
  term: copy.answer?.term ?? copy.log?.term,
  index: copy.log?.lastIndex ?? commitIndexOf(copy),
  revision: revisionOf(copy),
  sizeBytes: copy.answer?.sizeBytes ?? copy.database?.sizeBytes,
  keys,
});

function onlyIn(
  ours: KeyNames | undefined,
  theirs: KeyNames | undefined,
  against: string,
): KeysOnlyHere | undefined {
  if (!ours || !theirs) return undefined;
  const known = new Set(theirs.names);
  const limit = theirs.truncated ? theirs.names.at(-1) : undefined;
  const names = ours.names.filter((name) => !known.has(name) && (!limit || name < limit));
  const partial = ours.truncated || theirs.truncated;
  return { against, count: names.length, names: names.slice(0, NAMES_SHOWN), partial };
}

function withoutHistory({ observation, histories, retired }: ClusterState): Comparison['others'] {
  const copies = histories.flatMap((history) => history.copies);
  // A pod's copy has no host, and is known by its answer.
  const isShown = (host: HostObservation): boolean =>
    copies.some((copy) => copy.host === host) ||
    observation.clients.some(
      (probe) => probe.host === host.name && copies.some(({ answer }) => answer === probe.result),
    );
  return observation.hosts
    .filter((host) => !isShown(host))
    .map((host) => {
      const says = (holds: string): Comparison['others'][number] => ({ host: host.name, holds });
      if (host.kind !== 'reached') return says('unknown data: it cannot be reached');
      const { disk, facts } = host;
      if (facts.volume?.mounted === false) return says('unknown data: its volume is not mounted');
      if (disk.kind === 'unreadable') return says(`unknown data: ${disk.reason}`);
      if (disk.kind === 'corrupt') return says(`damaged data: ${disk.reason}`);
      if (retired.some((copy) => copy.host === host)) return says('the data of a former member');
      if (disk.kind === 'no-log' && (disk.database?.revision ?? 1) > 1)
        return says(`a database at revision ${disk.database?.revision}, with no log`);
      return says('no data');
    });
}
