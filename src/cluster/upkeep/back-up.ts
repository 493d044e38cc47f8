import { saveFromMember } from '../../backup/from-member.ts';
import type { DescribedBackup } from '../../backup/list.ts';
import { sidecarName } from '../../backup/names.ts';
import type { Place } from '../../backup/places/store.ts';
import { applyRetention, type RetentionPlan } from '../../backup/retention.ts';
import { formatSidecar, type MemberProcess, type Sidecar } from '../../backup/sidecar.ts';
import type { Copy } from '../../core/history/copy.ts';
import { InputError } from '../../core/model/input-error.ts';
import type { ClusterState } from '../../core/state/cluster-state.ts';
import { CHECK, nextAfter, text, type Text } from '../../core/text/command.ts';
import { clusterIdsOf } from '../../core/upkeep/artifacts.ts';
import { backupSources, type BackupSource } from '../../core/upkeep/backup-source.ts';
import { storedIndexOf } from '../../core/model/disk.ts';
import { EtcdError } from '../../etcd/client/outcome.ts';
import type { Progress } from '../apply/progress.ts';
import type { Observer } from '../observe/observer.ts';
import { gatherPki } from './pki.ts';

export interface BackupOptions {
  readonly gzip?: boolean | undefined;
  /** Public keys, in age's format. */
  readonly encryptTo?: readonly string[] | undefined;
  readonly keep?: number | undefined;
  readonly maxAge?: number | undefined;
  /** When this history was seen to take another's place. */
  readonly replacedAtMs?: number | undefined;
}

export interface Save extends Partial<RetentionPlan> {
  readonly name: string;
  readonly outcome: 'done' | 'refused' | 'interrupted' | 'stopped' | 'error';
  readonly changed: boolean;
  readonly reason?: string | undefined;
  readonly next?: Text | undefined;
  readonly from?: string;
  readonly backup?: DescribedBackup;
  readonly warnings?: readonly string[];
}

type Saved = Save & Required<Pick<Save, 'backup' | 'warnings'>>;

interface Job {
  readonly observer: Observer;
  readonly place: Place;
  readonly options: BackupOptions;
  readonly signal: AbortSignal;
  /** Names the archived log that a snapshot just saved is a base of. */
  readonly chainOf?: (sidecar: Sidecar) => Promise<string | undefined>;
  readonly progress?: { show(progress: Progress): void; end(): void };
}

/** Saves a snapshot from the best member that gives one, and then deletes those that have expired. */
export async function backUp(now: ClusterState, job: Job): Promise<Save> {
  const base = { name: job.observer.name, changed: false };
  const sources = backupSources(now);
  if ('reason' in sources)
    return { ...base, outcome: 'refused', reason: sources.reason, next: sources.next };
  const failures: string[] = [];
  const copies = sources.map(({ copy }) => copy);
  const earlierNames = await namesBefore(job);
  for (const source of sources) {
    try {
      const one = await saveFrom(source, await processesOf(copies, job.observer), job);
      const backup = await withChain(one.backup, job);
      const saved = { ...one, backup, warnings: [...failures, ...one.warnings] };
      return earlierNames ? await expire(saved, earlierNames, now, job) : saved;
    } catch (error) {
      if (job.signal.aborted)
        return { ...base, outcome: 'interrupted', reason: 'interrupted', next: 'Run this again.' };
      if (error instanceof InputError)
        return { ...base, outcome: 'error', reason: error.message, next: nextAfter(error) };
      if (!(error instanceof EtcdError)) throw error;
      failures.push(`${source.copy.label} gave no snapshot: ${error.message}`);
    }
  }
  const next = text`A snapshot takes etcd's root role. ${CHECK} says how the members are.`;
  return { ...base, outcome: 'error', reason: failures.join('; '), next };
}

async function saveFrom(
  { copy, warnings }: BackupSource,
  processes: readonly MemberProcess[],
  { observer, place, options, signal, progress }: Job,
): Promise<Saved> {
  const client = observer.clients.clientOf(copy);
  if (!client) throw new EtcdError('rejected', 'the connection to it was lost');
  const startedMs = performance.now();
  const text = `save a snapshot of ${observer.name} from ${copy.label}`;
  progress?.show({ kind: 'step', number: 1, of: 1, text });
  try {
    const recipients = options.encryptTo;
    const pki = recipients && (await gatherPki(observer));
    const saved = await saveFromMember(place, client, {
      cluster: observer.name,
      via: { clusterId: copy.clusterId, memberId: copy.memberId },
      gzip: options.gzip ?? false,
      encryption: recipients && { recipients, pki: pki?.files ?? [] },
      consistentIndex: storedIndexOf(copy.database),
      replacedAtMs: options.replacedAtMs,
      processes,
      report: (sofar) => progress?.show({ kind: 'waiting', text: sofar }),
      signal,
    });
    progress?.show({ kind: 'step-done', tookMs: performance.now() - startedMs });
    const { backup } = saved;
    const empty = backup.sidecar.keyCount === 0 ? ['the cluster holds no key at all'] : [];
    return {
      name: observer.name,
      outcome: 'done',
      changed: true,
      from: copy.label,
      backup,
      warnings: [...warnings, ...empty, ...(pki?.warnings ?? []), ...saved.warnings],
    };
  } finally {
    progress?.end();
  }
}

async function withChain(
  backup: DescribedBackup,
  { place, chainOf }: Job,
): Promise<DescribedBackup> {
  const chain = await chainOf?.(backup.sidecar);
  if (chain === undefined) return backup;
  const sidecar = { ...backup.sidecar, chain };
  await place.write(sidecarName(backup.name), Buffer.from(formatSidecar(sidecar)));
  return { ...backup, sidecar };
}

/** A process that ran at two backups shows that nothing was restored between. */
export async function processesOf(
  copies: readonly Copy[],
  { clients }: Observer,
): Promise<MemberProcess[]> {
  const found = await Promise.all(
    copies.map(async (copy) => {
      const startedAtSeconds = await clients.askStart(copy);
      return startedAtSeconds ? [{ memberId: copy.memberId, startedAtSeconds }] : [];
    }),
  );
  return found.flat();
}

/** Two saves at once would otherwise each delete the other's backup. */
async function namesBefore({ place, options }: Job): Promise<Set<string> | undefined> {
  if (options.keep === undefined && options.maxAge === undefined) return undefined;
  // The folder may not exist yet. Any other trouble comes up again when retention lists it.
  const files = await place.list().catch(() => []);
  return new Set(files.map(({ name }) => name));
}

async function expire(
  saved: Saved,
  earlierNames: ReadonlySet<string>,
  now: ClusterState,
  { place, options, signal }: Job,
): Promise<Save> {
  const stopped = (cause: string, next: string): Pick<Save, 'outcome' | 'reason' | 'next'> => ({
    outcome: 'stopped',
    reason: `the old backups were not all deleted: ${cause}`,
    next,
  });
  try {
    const { failure, warnings, ...done } = await applyRetention(place, {
      saved: saved.backup,
      earlierNames,
      formerIds: clusterIdsOf(now),
      keepCount: options.keep ?? Infinity,
      maxAgeMs: options.maxAge ?? Infinity,
      nowMs: Date.now(),
      signal,
    });
    return {
      ...saved,
      ...done,
      warnings: [...saved.warnings, ...warnings],
      ...(failure && stopped(failure.message, failure.next)),
    };
  } catch (error) {
    if (signal.aborted)
      return { ...saved, ...stopped('interrupted', 'Run this again.'), outcome: 'interrupted' };
    if (!(error instanceof InputError)) throw error;
    return { ...saved, ...stopped(error.message, error.next) };
  }
}
