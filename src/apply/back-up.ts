import { saveFromMember } from '../backup/from-member.ts';
import type { DescribedBackup } from '../backup/list.ts';
import { applyRetention } from '../backup/retention.ts';
import type { RetentionPlan } from '../backup/retention.ts';
import type { Place } from '../backup/store.ts';
import { InputError } from '../core/model/input-error.ts';
import type { Situation } from '../core/situation/situation.ts';
import { backupSources } from '../core/upkeep/backup-source.ts';
import type { BackupSource } from '../core/upkeep/backup-source.ts';
import { EtcdError } from '../etcd/client/outcome.ts';
import type { Observer } from '../observe/observer.ts';
import type { Progress } from './world.ts';

export interface BackupOptions {
  readonly gzip?: boolean | undefined;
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
  readonly next?: string | undefined;
  readonly from?: string;
  readonly backup?: DescribedBackup;
  readonly warnings?: readonly string[];
}

interface Job {
  readonly observer: Observer;
  readonly place: Place;
  readonly options: BackupOptions;
  readonly signal: AbortSignal;
  readonly progress?: { show(progress: Progress): void; end(): void };
}

/** Saves a snapshot from the best member that gives one, and then deletes those that have expired. */
export async function backUp(now: Situation, job: Job): Promise<Save> {
  const base = { name: job.observer.name, changed: false };
  const sources = backupSources(now);
  if ('reason' in sources)
    return { ...base, outcome: 'refused', reason: sources.reason, next: sources.next };
  const failures: string[] = [];
  for (const source of sources) {
    try {
      const saved = await saveFrom(source, job);
      return await expire({ ...saved, warnings: [...failures, ...saved.warnings] }, job);
    } catch (error) {
      if (job.signal.aborted)
        return { ...base, outcome: 'interrupted', reason: 'interrupted', next: 'Run this again.' };
      if (error instanceof InputError)
        return { ...base, outcome: 'error', reason: error.message, next: error.next };
      if (!(error instanceof EtcdError)) throw error;
      failures.push(`${source.copy.label} gave no snapshot: ${error.message}`);
    }
  }
  const next = "A snapshot takes etcd's root role. `quorate check` says how the members are.";
  return { ...base, outcome: 'error', reason: failures.join('; '), next };
}

async function saveFrom(
  { copy, warnings }: BackupSource,
  { observer, place, options, signal, progress }: Job,
): Promise<Save & { warnings: string[] }> {
  const client = observer.switchboard.clientOf(copy);
  if (!client) throw new EtcdError('rejected', 'the connection to it was lost');
  const startedMs = performance.now();
  const text = `save a snapshot of ${observer.name} from ${copy.label}`;
  progress?.show({ kind: 'step', number: 1, of: 1, text });
  try {
    const saved = await saveFromMember(place, client, {
      cluster: observer.name,
      via: { clusterId: copy.clusterId, memberId: copy.memberId },
      gzip: options.gzip ?? false,
      replacedAtMs: options.replacedAtMs,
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
      warnings: [...warnings, ...empty, ...saved.warnings],
    };
  } finally {
    progress?.end();
  }
}

async function expire(saved: Save, { place, options: { keep, maxAge } }: Job): Promise<Save> {
  if (keep === undefined && maxAge === undefined) return saved;
  const policy = { cluster: saved.name, keepCount: keep ?? Infinity, maxAgeMs: maxAge ?? Infinity };
  try {
    return { ...saved, ...(await applyRetention(place, policy, Date.now())) };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const reason = `the old backups were not all deleted: ${error.message}`;
    return { ...saved, outcome: 'stopped', reason, next: error.next };
  }
}
