import {
  addressIn,
  definitionOf,
  isDefinition,
  isNamespace,
  keyAt,
  type Address,
} from '../../kube/stored/keys.ts';
import type { KubeObject } from '../../kube/stored/object.ts';
import { isTerminating } from '../../kube/stored/renew.ts';
import { findKeys, lastOfEach, type DeletedKey, type Search } from './find-keys.ts';
import type { ObjectReader, Read } from './object-reader.ts';
import { inBatches, type Timeline } from './timeline.ts';

export type Candidate = DeletedKey & Read & { readonly address: Address };

interface Candidates {
  readonly all: readonly Candidate[];
  /** The revision that they are taken from, where that is one for all. */
  readonly at: number | undefined;
  /** The deletion was already under way at the timeline's first revision. */
  readonly isCutShort: boolean;
}

const isEvent = ({ group, resource }: Address): boolean => !group && resource === 'events';

/** Each deleted object under a prefix, as it was before its deletion began. */
export async function findUnder(
  timeline: Timeline,
  reader: ObjectReader,
  search: Search,
): Promise<Candidates> {
  const found = await inBatches(await findKeys(timeline, search), async (kv) => {
    const address = addressIn(kv.key.toString());
    if (!address || isEvent(address)) return [];
    const at = search.at ?? (await beforeDeletion(timeline, reader, kv.key, kv.deletedAt - 1)).at;
    const last = (await timeline.valueAt(kv.key, at)) ?? kv;
    return [{ ...kv, ...last, ...(await reader.read(last)), address }];
  });
  return { all: found.flat(), at: search.at, isCutShort: false };
}

/** One object, and all that went with it: what it held, defined or owned when its deletion began. */
export async function findWith(
  timeline: Timeline,
  reader: ObjectReader,
  root: Address,
  search: Search,
): Promise<Candidates> {
  const rootKey = Buffer.from(keyAt(root));
  const mayBelong = (key: Buffer): boolean => {
    const address = addressIn(key.toString());
    return (
      address !== undefined &&
      !isEvent(address) &&
      (!root.namespace || address.namespace === root.namespace)
    );
  };
  const deletions = lastOfEach(
    await timeline.changes(
      Math.max(search.after, search.at ?? 0),
      (key, deleted) => deleted && mayBelong(key),
    ),
  );
  const deletedAt = deletions.find(({ key }) => key.equals(rootKey))?.revision;
  const underWay = await beforeDeletion(timeline, reader, rootKey, timeline.to);
  const { at, isCutShort } =
    search.at !== undefined
      ? { at: search.at, isCutShort: false }
      : deletedAt === undefined || underWay.at < timeline.to
        ? underWay
        : await beforeDeletion(timeline, reader, rootKey, deletedAt - 1);
  const later = await inBatches(
    deletions.filter(({ revision }) => revision > at),
    async ({ key, revision }): Promise<Candidate[]> => {
      const [kv, address] = [await timeline.valueAt(key, at), addressIn(key.toString())];
      return kv && address
        ? [{ ...kv, deletedAt: revision, ...(await reader.read(kv)), address }]
        : [];
    },
  );
  const own = await timeline.valueAt(rootKey, at);
  const uid = own && (await reader.read(own)).object?.metadata.uid;
  // What was on its way out already was deleted before, and not with it.
  const living = later
    .flat()
    .filter(
      ({ key, object }) => key.equals(rootKey) || isCutShort || !object || !isTerminating(object),
    );
  return { all: own ? belongingTo(root, uid, living) : [], at, isCutShort };
}

function belongingTo(
  root: Address,
  uid: string | undefined,
  candidates: readonly Candidate[],
): Candidate[] {
  const isWithin = ({ address }: Candidate): boolean =>
    keyAt(address) === keyAt(root) ||
    (isNamespace(root) && address.namespace === root.name) ||
    (isDefinition(root) && definitionOf(address)?.name === root.name);
  const members = new Set(candidates.filter(isWithin));
  const uids = new Set([uid]);
  const isOwned = (object: KubeObject | undefined): boolean =>
    object?.metadata.ownerReferences?.some(
      (owner) => owner.uid !== undefined && uids.has(owner.uid),
    ) ?? false;
  for (let size = -1; size < members.size;) {
    size = members.size;
    for (const { object } of members) uids.add(object?.metadata.uid);
    for (const one of candidates) if (isOwned(one.object)) members.add(one);
  }
  return candidates.filter((one) => members.has(one));
}

/** The last revision, up to `latest`, at which nobody had yet asked for the object's deletion. */
async function beforeDeletion(
  timeline: Timeline,
  reader: ObjectReader,
  key: Buffer,
  latest: number,
): Promise<{ at: number; isCutShort: boolean }> {
  for (let at = latest; ;) {
    const kv = await timeline.valueAt(key, at);
    const object = kv && (await reader.read(kv)).object;
    if (!kv || !object || !isTerminating(object)) return { at, isCutShort: false };
    if (kv.modRevision <= timeline.from) return { at: timeline.from, isCutShort: true };
    at = kv.modRevision - 1;
  }
}
