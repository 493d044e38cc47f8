import * as z from 'zod/mini';
import { messageOf } from '../core/model/input-error.ts';
import { Id, Member } from '../core/model/member.ts';
import { readAtMost } from '../host/files/bounded-read.ts';
import { decodeSaved } from '../host/files/saved-text.ts';
import { sidecarName } from './names.ts';
import type { Place } from './places/store.ts';

const VERSION = 1;
/** Room for comparisons with 60,000 earlier backups. */
const MAX_BYTES = 16 * 2 ** 20;

const Count = z.int().check(z.nonnegative());

const Sha256 = z.string().check(z.regex(/^[0-9a-f]{64}$/));

/** What retention found when it compared an earlier backup with the later ones. */
const Relation = z.object({
  kind: z.enum(['continued', 'emptied', 'behind', 'different', 'unproven', 'unread']),
  /** It is this cluster's, and not only one with its name and IDs. */
  own: z.boolean(),
  /** The name of the backup that continues it. */
  by: z.optional(z.string()),
});
export type Relation = z.infer<typeof Relation>;

const Comparison = z.extend(Relation, { name: z.string(), sha256: Sha256 });
export type Comparison = z.infer<typeof Comparison>;

const MemberProcess = z.object({ memberId: Id, startedAtSeconds: z.number() });
export type MemberProcess = z.infer<typeof MemberProcess>;

/** What the member said before and after its snapshot began. The snapshot lies between. */
const Bounds = z.object({ minIndex: Count, maxIndex: Count, maxRevision: Count });
export type Bounds = z.infer<typeof Bounds>;

const Encryption = z.object({
  recipients: z.array(z.string()),
  /** Of the file as stored, so that it can be checked without a key. */
  storedSha256: Sha256,
  pki: z.optional(z.object({ fileCount: Count, storedSha256: Sha256 })),
});

export const Sidecar = z.object({
  schemaVersion: z.literal(VERSION),
  cluster: z.string(),
  clusterId: Id,
  members: z.array(Member),
  etcdVersion: z.string(),
  savedAt: z.iso.datetime(),
  revision: Count,
  /** Read from the snapshot. Otherwise it is the member's just before, and the snapshot's is no lower. */
  revisionExact: z.boolean(),
  /** Missing where the member could not count them. */
  keyCount: z.optional(Count),
  /** When `watch` saw this history take another's place, which its IDs and revision may not show. */
  replacedAt: z.optional(z.iso.datetime()),
  /** Size and digest of the snapshot with its trailer, before any compression. */
  sizeBytes: Count,
  sha256: Sha256,
  storedBytes: Count,
  encryption: z.optional(Encryption),
  bounds: z.optional(Bounds),
  /** Taken of a restored copy, so its log index and members are not the cluster's. */
  ofCopy: z.optional(z.boolean()),
  /** The folder of the archived log that was seen to be of one history with it. */
  chain: z.optional(z.string()),
  /** The etcd processes that held this history just before. */
  processes: z.optional(z.array(MemberProcess)),
  compared: z.optional(z.array(Comparison)),
});
export type Sidecar = z.infer<typeof Sidecar>;

type SidecarReading =
  | { readonly kind: 'valid'; readonly sidecar: Sidecar }
  | { readonly kind: 'missing' }
  | { readonly kind: 'damaged' | 'future' | 'unreadable'; readonly reason: string };

export const formatSidecar = (sidecar: Sidecar): string =>
  `${JSON.stringify(z.encode(Sidecar, sidecar), undefined, 2)}\n`;

export function parseSidecar(text: string): SidecarReading {
  let value: unknown;
  try {
    value = JSON.parse(text.trim());
  } catch {
    return { kind: 'damaged', reason: 'its sidecar is damaged: it is not JSON' };
  }
  const version = z.object({ schemaVersion: z.int() }).safeParse(value).data?.schemaVersion ?? 0;
  if (version > VERSION) {
    return { kind: 'future', reason: `its sidecar (version ${version}) needs a newer quorate` };
  }
  const result = Sidecar.safeParse(value);
  if (result.success) return { kind: 'valid', sidecar: result.data };
  const field = result.error.issues[0]?.path.join('.') || 'its top level';
  return { kind: 'damaged', reason: `its sidecar is damaged: ${field} is missing or wrong` };
}

/** Never throws: a snapshot is worth having without its sidecar. */
export async function readSidecar(place: Place, snapshot: string): Promise<SidecarReading> {
  try {
    const stream = await place.read(sidecarName(snapshot));
    if (!stream) return { kind: 'missing' };
    const bytes = await readAtMost(stream, MAX_BYTES);
    if (bytes) return parseSidecar(decodeSaved(bytes));
    return { kind: 'damaged', reason: 'its sidecar is damaged: it is larger than 16 MiB' };
  } catch (error) {
    return { kind: 'unreadable', reason: `its sidecar is unreadable: ${messageOf(error)}` };
  }
}
