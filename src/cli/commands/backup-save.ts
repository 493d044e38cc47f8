import { saveFromMember } from '../../backup/from-member.ts';
import { openPlace } from '../../backup/place.ts';
import { applyRetention } from '../../backup/retention.ts';
import type { RetentionPlan } from '../../backup/retention.ts';
import type { DescribedBackup } from '../../backup/list.ts';
import type { Place } from '../../backup/store.ts';
import { InputError } from '../../core/model/input-error.ts';
import { bytes, count } from '../../core/model/words.ts';
import { assess } from '../../core/situation/assess.ts';
import type { Situation } from '../../core/situation/situation.ts';
import { backupSources } from '../../core/upkeep/backup-source.ts';
import type { BackupSource } from '../../core/upkeep/backup-source.ts';
import { EtcdError } from '../../etcd/client/outcome.ts';
import { rejectBadInput } from '../../observe/bad-input.ts';
import type { Observer } from '../../observe/observer.ts';
import { whileInterruptible } from '../interrupt.ts';
import type { TargetOptions } from '../options.ts';
import { headline, paragraphs, remark } from '../render/facts.ts';
import { showProgress } from '../render/progress.ts';
import { paintFor, printable, sentence, wrap } from '../render/text.ts';
import { exitCodeOfChores, printChoresAsJson } from '../chores.ts';
import type { Chore } from '../chores.ts';
import { withEstate } from '../targets.ts';
import { backupJson } from './backup.ts';

interface SaveOptions extends TargetOptions {
  readonly to: string;
  readonly gzip?: boolean;
  readonly keep?: number;
  readonly maxAge?: number;
}

interface Save extends Chore, Partial<RetentionPlan> {
  readonly from?: string;
  readonly backup?: DescribedBackup;
  readonly warnings?: readonly string[];
}

interface Job {
  readonly observer: Observer;
  readonly place: Place;
  readonly options: SaveOptions;
  readonly signal: AbortSignal;
}

export async function save(options: SaveOptions): Promise<number> {
  const place = await openPlace(options.to);
  const saves = await withEstate(options, async ({ observers }) => {
    const results: Save[] = [];
    for (const observer of observers) {
      // Only hashes tell apart members that have diverged.
      const observation = await observer.observe({ depth: 'bounded', hashMs: 60_000 });
      rejectBadInput(observation, observers.length > 1);
      const result = await whileInterruptible((signal) =>
        saveCluster(assess(observation), { observer, place, options, signal }),
      );
      results.push(result);
      if (!options.json) console.log(renderSave(result));
      if (result.outcome === 'interrupted') break;
    }
    return results;
  }).finally(() => place.close());
  if (options.json) printChoresAsJson(saves.map(saveJson));
  return exitCodeOfChores(saves);
}

async function saveCluster(now: Situation, job: Job): Promise<Save> {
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
  { observer, place, options, signal }: Job,
): Promise<Save & { warnings: string[] }> {
  const client = observer.switchboard.clientOf(copy);
  if (!client) throw new EtcdError('rejected', 'the connection to it was lost');
  const progress = showProgress(process.stderr);
  const startedMs = performance.now();
  const text = `save a snapshot of ${observer.name} from ${copy.label}`;
  progress.show({ kind: 'step', number: 1, of: 1, text });
  try {
    const saved = await saveFromMember(place, client, {
      cluster: observer.name,
      via: { clusterId: copy.clusterId, memberId: copy.memberId },
      gzip: options.gzip ?? false,
      report: (sofar) => progress.show({ kind: 'waiting', text: sofar }),
      signal,
    });
    progress.show({ kind: 'step-done', tookMs: performance.now() - startedMs });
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
    progress.end();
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

function renderSave(result: Save): string {
  const {
    name,
    from,
    backup,
    reason = '',
    next = '',
    warnings = [],
    remove = [],
    spared = [],
  } = result;
  const paint = paintFor(process.stdout);
  if (!backup)
    return paragraphs(
      headline('NOT SAVED', 'red', sentence(`${name}: ${reason}`), paint),
      wrap(next, ''),
    );
  const { revision, keyCount } = backup.sidecar;
  const keys = keyCount === undefined ? '' : `${count(keyCount, 'key')}, `;
  const summary = `${name} from ${from}: revision ${revision}, ${keys}${bytes(backup.storedBytes)}`;
  return [
    headline('SAVED', 'green', summary, paint),
    // On one line however long, so that it can be pasted.
    `  ${printable(backup.location)}`,
    ...remove.map((old) => wrap(`Deleted ${old.name}.`, '  ', '')),
    ...spared.map((old) => wrap(`Kept ${old.backup.name}: ${old.reason}.`, '  ', '')),
    ...warnings.map((warning) => remark('Warning', warning, paint)),
    ...(reason ? [remark('Stopped', `${sentence(reason)} ${next}`, paint)] : []),
  ].join('\n');
}

const saveJson = ({
  backup,
  remove = [],
  spared = [],
  ...rest
}: Save): Chore & Record<string, unknown> => ({
  ...rest,
  backup: backup && backupJson(backup),
  deleted: remove.map(({ location }) => location),
  spared: spared.map(({ backup: { location }, reason }) => ({ location, reason })),
});
