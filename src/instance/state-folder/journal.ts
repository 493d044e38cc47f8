import { posix } from 'node:path';
import { parseId } from '../../core/model/id.ts';
import { InputError } from '../../core/model/input-error.ts';
import type { InstanceFacts } from '../../core/model/instance.ts';
import { memoizeText } from '../../core/model/memoize.ts';
import { ReachedHost } from '../../core/model/observation.ts';
import { namesNow } from '../../core/plan/operation/host-identity.ts';
import { noteOf, Operation, ROLLED } from '../../core/plan/operation/operation.ts';
import { Plan } from '../../core/plan/plan.ts';
import { writeOwnFile } from '../../host/files/atomic-write.ts';
import { decodeSaved } from '../../host/files/saved-text.ts';
import type { Host } from '../../host/host.ts';
import { ifAllowed, isRefusal } from '../../host/scripts.ts';
import * as z from 'zod/mini';

const MAX_ENTRY_BYTES = 2 ** 20;
/** A host that was away for more operations than this may show an old one as unfinished. */
const ENDED_TO_REMEMBER = 200;

/** The paths in a host's state folder. An entry moves from `journal` to `history` as it ends. */
export const statePaths = (
  stateDir: string,
): Record<'lock' | 'journal' | 'history' | 'superseded' | 'snapshots' | 'kept', string> => ({
  lock: posix.join(stateDir, 'lock'),
  journal: posix.join(stateDir, 'journal'),
  history: posix.join(stateDir, 'history'),
  superseded: posix.join(stateDir, 'superseded'),
  snapshots: posix.join(stateDir, 'snapshots'),
  kept: posix.join(stateDir, 'kept'),
});

/** An operation restores at most one snapshot. */
export const snapshotPath = (
  { stateDir }: Pick<InstanceFacts, 'stateDir'>,
  operationId: string,
  restores: boolean,
): string =>
  posix.join(statePaths(stateDir).snapshots, `${operationId}${restores ? '-restored' : ''}.db`);

/** Its snapshot of a running member, with the rest of that member's log applied. */
export const rolledPath = ({ stateDir }: InstanceFacts, operationId: string): string =>
  posix.join(statePaths(stateDir).snapshots, `${operationId}${ROLLED}`);

export const heldLogPath = ({ stateDir }: InstanceFacts, operationId: string): string =>
  posix.join(statePaths(stateDir).kept, operationId, 'deleted.wal');

/** What cannot be read is unknown, and must not pass for an empty journal. */
function unlessRefused<T>(reading: Promise<T>, host: Host, path: string): Promise<T> {
  return reading.catch((cause: unknown) => {
    if (!isRefusal(cause)) throw cause;
    throw new InputError(
      `${path} (${host.label}) cannot be read: ${cause.message}`,
      'Log in as root or with sudo, or fix its owner and mode.',
      { cause },
    );
  });
}

async function namesIn(host: Host, folder: string): Promise<string[]> {
  const entries = (await unlessRefused(host.list(folder), host, folder)) ?? [];
  return entries
    .map(({ name }) => name)
    .filter((name) => !name.startsWith('.'))
    .sort();
}

/** What tells an instance's records from those of others that share its state folder. */
export type RecordKey = Pick<InstanceFacts, 'stateDir' | 'manager' | 'dataDir'>;

export const isAbout = (hosts: Plan['hosts'], facts: RecordKey): boolean =>
  hosts.some(({ dataDir, managed }) =>
    facts.manager ? managed === facts.manager.cluster : dataDir === facts.dataDir,
  );

export async function readOperations(
  host: Host,
  facts: RecordKey,
  folder: 'journal' | 'history',
): Promise<Operation[]> {
  const path = statePaths(facts.stateDir)[folder];
  const names = (await namesIn(host, path)).filter((name) => name.endsWith('.json'));
  const entries = await Promise.all(names.map((name) => readEntry(host, posix.join(path, name))));
  return entries
    .filter((entry) => entry !== undefined)
    .filter(({ plan }) => isAbout(plan.hosts, facts));
}

/** Each host has the same entries. */
const operationIn = memoizeText((text): Operation => z.decode(Operation, JSON.parse(text)));

/** The last entry that was written, which goes to every host and is read back at every look. */
let written: { readonly operation: Operation; readonly text: string } | undefined;

async function readEntry(host: Host, path: string): Promise<Operation | undefined> {
  const bytes = await unlessRefused(host.read(path, MAX_ENTRY_BYTES), host, path);
  if (!bytes) return undefined;
  try {
    const text = decodeSaved(bytes);
    return text === written?.text ? written.operation : operationIn(text);
  } catch (cause) {
    throw new InputError(
      `the journal entry ${path} (${host.label}) is damaged, or from a newer quorate`,
      'Use the quorate that wrote it. Or read it, finish its work by hand, and move it away.',
      { cause },
    );
  }
}

/** `ownHolder` is this run, while it holds the lock. */
export async function readRecords(
  host: Host,
  facts: InstanceFacts,
  name: string,
  ownHolder?: string,
): Promise<Pick<ReachedHost, 'journal' | 'journalFault' | 'lockHolder'>> {
  const paths = statePaths(facts.stateDir);
  try {
    const [open, ended, superseded] = await Promise.all([
      readOperations(host, facts, 'journal'),
      namesIn(host, paths.history),
      namesIn(host, paths.superseded),
    ]);
    const journal = {
      open: open.map((operation) =>
        noteOf(operation, [...namesNow(operation.plan, [{ name, facts }]).keys()][0]),
      ),
      endedIds: ended.slice(-ENDED_TO_REMEMBER).map((file) => file.replace(/\.json$/, '')),
      superseded: superseded.flatMap((text) => parseId(text) ?? []),
    };
    return {
      journal,
      lockHolder:
        open.length > 0 ? (ownHolder ?? (await ifAllowed(host.lockHolder(paths.lock)))) : undefined,
    };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return {
      journal: { open: [], endedIds: [], superseded: [] },
      journalFault: { reason: error.message, next: error.next },
    };
  }
}

/** Asks now for what a look will want once it has listed this entry. */
export function readOperationAhead(
  host: Host,
  { stateDir }: RecordKey,
  { id, state }: Operation,
): void {
  const folder = statePaths(stateDir)[state === 'running' ? 'journal' : 'history'];
  host.read(posix.join(folder, `${id}.json`), MAX_ENTRY_BYTES).catch(() => {});
}

export async function writeOperation(
  host: Host,
  facts: InstanceFacts,
  operation: Operation,
): Promise<void> {
  const { journal, history } = statePaths(facts.stateDir);
  const file = `${operation.id}.json`;
  if (written?.operation !== operation) {
    const stored = z.encode(Operation, { ...operation, version: 2 });
    written = { operation, text: `${JSON.stringify(stored, null, 2)}\n` };
  }
  const { text } = written;
  const [open, ended] = [posix.join(journal, file), posix.join(history, file)];
  if (operation.state === 'running') await writeOwnFile(host, open, text);
  else await writeOwnFile(host, ended, text, open);
}
