import { createHash, randomBytes } from 'node:crypto';
import { open, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod/mini';
import { InputError, messageOf } from '../core/model/input-error.ts';
import { Id } from '../core/model/member.ts';
import { Memory } from '../core/model/watched.ts';
import { Attempt, mergeAttempts } from '../core/upkeep/attempts.ts';
import { localFiles } from '../host/local-files.ts';
import { decodeSaved } from '../host/saved-text.ts';
import { Event } from './events.ts';

const VERSION = 1;
const MAX_BYTES = 4 * 2 ** 20;
const TIMELINE_ENTRIES = 100;
const MESSAGE_CHARS = 1000;

const Entries = z.object({
  kind: z.literal('watch'),
  schemaVersion: z.literal(VERSION),
  cluster: z.string(),
  origin: z.string(),
  memory: z.optional(Memory),
  /** When the replacement that was last accepted was first seen. */
  replacedAtMs: z.optional(z.number()),
  attempts: z.array(Attempt),
  lastBackup: z.optional(z.object({ place: z.string(), clusterId: Id, atMs: z.number() })),
  timeline: z.array(z.extend(Event, { atMs: z.number() })),
});
export type Entries = z.infer<typeof Entries>;

/** A part of a file's name that no other text shares, whatever it holds. */
export function fileStem(name: string, origin = ''): string {
  const digest = createHash('sha256').update(JSON.stringify([name, origin]));
  return `${name.replace(/[^\w-]/g, '_').slice(0, 64)}-${digest.digest('hex').slice(0, 8)}`;
}

/** What the daemon keeps of one cluster across restarts. */
export class Ledger {
  readonly path: string;
  readonly entries: Entries;
  #writing: Promise<unknown> = Promise.resolve();

  private constructor(path: string, entries: Entries) {
    this.path = path;
    this.entries = entries;
  }

  static async open(folder: string, cluster: string, origin: string): Promise<Ledger> {
    const path = join(folder, `${fileStem(cluster, origin)}.json`);
    const blank = { kind: 'watch', schemaVersion: VERSION, cluster, origin } as const;
    return new Ledger(path, (await readLedger(path)) ?? { ...blank, attempts: [], timeline: [] });
  }

  note(event: Event): void {
    const entry = { ...event, message: event.message.slice(0, MESSAGE_CHARS), atMs: Date.now() };
    this.entries.timeline = [...this.entries.timeline, entry].slice(-TIMELINE_ENTRIES);
  }

  /** Takes in the attempts of any daemon that shares the folder, so that they share one budget. */
  async catchUp(): Promise<void> {
    const stored = await readLedger(this.path);
    const all = [...(stored?.attempts ?? []), ...this.entries.attempts];
    this.entries.attempts = mergeAttempts(all, Date.now());
  }

  save(): Promise<void> {
    const saving = this.#writing.then(async () => {
      await this.catchUp();
      await replaceFile(this.path, `${JSON.stringify(z.encode(Entries, this.entries))}\n`);
    });
    this.#writing = saving.catch(() => {});
    return saving;
  }
}

/** Undefined if there is none yet. */
export async function readLedger(path: string): Promise<Entries | undefined> {
  const afresh = 'Move it away to start afresh: the daemon then forgets that cluster.';
  let document: unknown;
  try {
    const bytes = await localFiles.read(path, MAX_BYTES);
    if (!bytes) return undefined;
    document = JSON.parse(decodeSaved(bytes));
  } catch (error) {
    throw new InputError(`the daemon's state ${path} is unreadable: ${messageOf(error)}`, afresh);
  }
  const version = z.object({ schemaVersion: z.number() }).safeParse(document).data?.schemaVersion;
  if (version !== undefined && version > VERSION)
    throw new InputError(`${path} was written by a newer quorate`, 'Upgrade quorate.');
  const parsed = Entries.safeParse(document);
  if (parsed.success) return parsed.data;
  const field = parsed.error.issues[0]?.path.join('.') || 'its top level';
  throw new InputError(`the daemon's state ${path} is damaged at ${field}`, afresh);
}

/** Synced before it is renamed: a power cut is just when the memory will be needed. */
async function replaceFile(path: string, text: string): Promise<void> {
  const draft = `${path}.${randomBytes(4).toString('hex')}.part`;
  try {
    const file = await open(draft, 'wx', 0o600);
    try {
      await file.writeFile(text);
      await file.sync();
    } finally {
      await file.close();
    }
    await rename(draft, path);
  } catch (error) {
    await rm(draft, { force: true }).catch(() => {});
    throw new InputError(
      `cannot write ${path}: ${messageOf(error)}`,
      'Give --state a folder that this user may write to.',
    );
  }
}
