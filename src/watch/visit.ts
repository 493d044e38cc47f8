import type { Lead } from '../core/situation/leads.ts';
import { Estate } from '../observe/estate.ts';
import type { Observer } from '../observe/observer.ts';
import type { Scope } from '../observe/scope.ts';
import type { Event } from './events.ts';
import type { Ledger } from './ledger.ts';
import type { Lookout } from './lookout.ts';
import type { Settings } from './settings.ts';

/** What a job that runs beside the watch, a repair or a backup, knows of its cluster. */
export interface Charge {
  readonly name: string;
  readonly settings: Settings;
  readonly ledger: Ledger;
  readonly lookout: Lookout;
  /** The daemon is stopping, or no longer watches this cluster. */
  readonly signal: AbortSignal;
  tell(event: Event): void;
}

export const newEstate = ({ timeoutMs }: Settings): Estate =>
  new Estate({ timeoutMs, interactive: false });

/**
 * Opens the cluster afresh, as a command would, so that the job and the watch cannot disturb each
 * other. A stop cuts the connections, until `work` calls `commit` to say that it will end by itself.
 */
export async function visit<T>(
  { name, settings, signal, lookout }: Charge,
  scopes: readonly Scope[],
  work: (observer: Observer, commit: () => void) => Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  const leads: Lead[] = lookout.leads;
  const estate = newEstate(settings);
  const leave = (): void => void estate.close();
  const commit = (): void => signal.removeEventListener('abort', leave);
  signal.addEventListener('abort', leave);
  try {
    await estate.open(scopes, name);
    const [observer] = estate.observers;
    if (!observer) throw new Error(`${name} was opened without an observer`);
    observer.follow(leads);
    return await work(observer, () => (signal.throwIfAborted(), commit()));
  } finally {
    commit();
    await estate.close();
  }
}
