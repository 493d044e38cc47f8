import { reachedHosts } from '../../core/model/observation.ts';
import { revisionAfter } from '../../core/plan/recovery/rebuild.ts';
import { reachedHostOf, type ClusterState } from '../../core/state/cluster-state.ts';
import { Moved } from '../../etcd/disk/faults.ts';
import { HostError } from '../../host/host.ts';
import { loadOperations } from '../apply/journal.ts';
import type { Observer } from '../observe/observer.ts';
import { withBackups, type Backups } from '../replay/backups.ts';
import { restoredBy } from '../replay/kept.ts';
import { foldersOn } from '../replay/survey.ts';
import { withReplayed, withRestored } from './replayed.ts';
import { Compacted, must, RunningMember } from './running.ts';
import { Starts, type Start } from './starts.ts';
import { Timeline, type Revisions } from './timeline.ts';

export interface Looking {
  readonly observer: Observer;
  readonly now: ClusterState;
  /** Later revisions are left out. */
  readonly upTo?: number | undefined;
  readonly backups?: string | undefined;
  readonly identity?: string | undefined;
  readonly trustLog?: boolean | undefined;
}

export interface Reading {
  /**
   * Set where revisions before the timeline's first could change the answer: to the one that is needed,
   * to `some` where a few more may do, or to `all`.
   */
  readonly wants: number | 'some' | 'all' | undefined;
}

type Read<T> = (timeline: Timeline, member: RunningMember) => Promise<T>;

/** How far back an answer goes. */
export interface Reach {
  readonly from: number;
  readonly to: number;
  /** Why it goes no further, where it should have. */
  readonly limit: string | undefined;
}

/** Reads from the running cluster, and again from a replay of the log for as long as that wants more. */
export async function lookBack<T extends Reading>(
  looking: Looking,
  read: Read<T>,
): Promise<T & { readonly reach: Reach }> {
  return withBackups(looking.backups, looking.identity, (backups) =>
    lookOnce(looking, backups, read).catch((error: unknown) => {
      if (error instanceof Compacted) return lookOnce(looking, backups, read);
      throw error;
    }),
  );
}

async function lookOnce<T extends Reading>(
  { observer, now, upTo = Infinity, trustLog = false }: Looking,
  backups: Backups | undefined,
  read: Read<T>,
): Promise<T & { readonly reach: Reach }> {
  const member = await RunningMember.open(observer, now);
  const to = Math.min(upTo, member.to);
  const { appliedIndex } = must(await member.client.status(member.options));
  const hosts = now.members
    .flatMap((state) => (state.copy?.answer && reachedHostOf(state)) || [])
    .sort((a, b) => (b.facts.freeBytes ?? 0) - (a.facts.freeBytes ?? 0));
  const folders = (await foldersOn(observer, hosts)).filter(({ inUse }) => inUse);
  const past = await loadOperations(observer, undefined, () => {});
  const starts = new Starts(observer, now, folders, backups, past, trustLog);
  const rebuild = past.find(
    ({ plan }) => now.main && plan.recovery?.successor === now.main.clusterId,
  );
  // No log of this cluster goes back further.
  const began = Math.max(1, rebuild ? revisionAfter(rebuild.plan) : 1);
  const marks = await starts.marks();

  const restored = rebuild ? restoredBy(reachedHosts(now.observation), rebuild) : [];
  const readFrom = async (parts: readonly Revisions[]): Promise<readonly [number, T]> => {
    const timeline = new Timeline(parts, to, marks);
    return [timeline.from, await read(timeline, member)];
  };
  // The bump of a rebuild hides what the snapshot that it restored still holds.
  const readAll = async (parts: readonly Revisions[]): Promise<readonly [number, T]> => {
    const own = await readFrom(parts);
    if (own[0] !== began || own[1].wants === undefined) return own;
    return (await withRestored(observer, restored, (old) => readFrom([old, ...parts]))) ?? own;
  };

  let [from, reading] = await readAll([member]);
  let why: string | undefined;
  for await (const start of inTurn(
    starts,
    () => (from > began && hosts.length > 0 ? reading.wants : undefined),
    from,
  )) {
    const replaying = { observer, member, hosts, backups, appliedIndex };
    const replayed = await withReplayed(replaying, start, (earlier) =>
      readAll([earlier, member]),
    ).catch((error: unknown) => {
      if (error instanceof Moved || error instanceof HostError) return { why: error.message };
      throw error;
    });
    if ('why' in replayed) why = replayed.why;
    else if (replayed.result[0] < from) [from, reading] = replayed.result;
  }
  if (from === 1 || reading.wants === undefined)
    return { ...reading, reach: { from, to, limit: undefined } };
  if (from <= began) return { ...reading, reach: { from, to, limit: BEFORE_REBUILD } };
  why ??=
    hosts.length === 0
      ? 'the logs are on the hosts; add --ssh [USER@]HOST'
      : (starts.doubt ?? [...starts.faults].at(-1));
  why ??= backups
    ? 'no backup is older'
    : "the hosts' logs need a backup to start from; add --backups PLACE";
  return { ...reading, reach: { from, to, limit: `etcd has compacted the rest, and ${why}` } };
}

const BEFORE_REBUILD =
  'a recovery or restore has made this cluster anew, and the log of the one before was not searched. ' +
  'To get an earlier value, restore your backups on a spare cluster, with --until a time before its deletion';

/** The shortest replay first, unless all is wanted. */
async function* inTurn(
  starts: Starts,
  wants: () => Reading['wants'],
  from: number,
): AsyncGenerator<Start> {
  const tried = new Set<Start | undefined>([undefined]);
  const newest = (): Promise<Start | undefined> => {
    const wanted = wants();
    return starts.newest(typeof wanted === 'number' ? wanted : from);
  };
  const [founding, oldest] = [() => starts.founding(), () => starts.oldest()];
  for (const find of wants() === 'all' ? [founding, oldest] : [newest, founding, oldest]) {
    const start = wants() === undefined ? undefined : await find();
    if (!start || tried.has(start)) continue;
    tried.add(start);
    yield start;
  }
}

export const describeReach = ({ from, limit }: Reach): string | undefined =>
  limit && `Only what happened after revision ${from} is known: ${limit}.`;
