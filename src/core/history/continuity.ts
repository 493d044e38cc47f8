import { laterRevisions, type Observation } from '../model/observation.ts';
import type { HistorySummary, KeySample } from '../model/past.ts';
import { revisionOf } from './copy.ts';
import type { History } from './histories.ts';
import { locationsOf } from './locations.ts';

/** What shows that a history does not go on from an earlier summary. */
export type Break = 'cluster' | 'revision' | 'founding' | 'keys' | 'hash';

/** Only a revision read after a linearizable read is sure to cover every acknowledged write. */
export function servedRevision({ copies }: History): number | undefined {
  const revisions = copies.flatMap(({ answer }) => (answer?.serving ? laterRevisions(answer) : []));
  return revisions.length > 0 ? Math.max(...revisions) : undefined;
}

/** When each serving member's process started, by its own word. Undefined unless all tell. */
export function startsOf({ copies }: History): number[] | undefined {
  const starts = copies
    .filter(({ serving }) => serving)
    .map(({ answer }) => answer?.metrics?.reading?.startedAtMs ?? 0);
  return starts.includes(0) ? undefined : starts.toSorted((a, b) => a - b);
}

export function summarize(
  history: History,
  { atMs, past, statefulSet }: Observation,
): HistorySummary {
  const { clusterId, copies } = history;
  const serving = copies.filter((copy) => copy.serving);
  const witnesses = serving.length > 0 ? serving : copies;
  const { asked } = past ?? {};
  const wasAsked = serving.some(
    ({ memberId }) => memberId === asked?.memberId && clusterId === asked.clusterId,
  );
  const [hash] = serving.flatMap(({ answer }) =>
    (answer?.hashes ?? []).map((one) => ({ ...one, version: answer?.version ?? '' })),
  );
  return {
    clusterId,
    revision: servedRevision(history) ?? Math.max(...copies.map((copy) => revisionOf(copy) ?? 0)),
    atMs,
    members: locationsOf(history, statefulSet?.uid),
    founding: witnesses.map(({ host }) => host?.traces?.founding).find(Boolean),
    sample: wasAsked ? asked?.sample : undefined,
    hash: hash
      ? { ...hash, startsAtMs: startsOf(history) }
      : wasAsked
        ? asked?.latestHash
        : undefined,
  };
}

/** `now.hash` counts only if it is at the revision of `then.hash`. */
export function breakBetween(
  then: HistorySummary,
  now: HistorySummary,
  isServing: boolean,
): Break | undefined {
  if (then.clusterId !== now.clusterId) return 'cluster';
  if (isServing && now.revision < then.revision) return 'revision';
  if (then.founding && now.founding && then.founding.requestId !== now.founding.requestId)
    return 'founding';
  if (then.sample && now.sample && samplesClash(then.sample, now.sample)) return 'keys';
  const [a, b] = [then.hash, now.hash];
  const areComparable =
    a?.version === b?.version &&
    a?.revision === b?.revision &&
    a?.compactRevision === b?.compactRevision;
  return areComparable && a?.value !== b?.value ? 'hash' : undefined;
}

/** Some key was made at one revision in both, and nothing sets them apart. */
export function isShownToContinue(then: HistorySummary, now: HistorySummary): boolean {
  const isShared = then.sample?.keys.some(({ digest, createRevision }) =>
    now.sample?.keys.some((key) => key.digest === digest && key.createRevision === createRevision),
  );
  return isShared === true && breakBetween(then, now, true) === undefined;
}

/** A key that lives now, and says that it was made or written by then, must have shown so then. */
function samplesClash(a: KeySample, b: KeySample): boolean {
  const [then, now] = a.revision <= b.revision ? [a, b] : [b, a];
  const earlier = now.keys.map(({ digest }) => then.keys.find((key) => key.digest === digest));
  // What sorts before a key of the earlier sample would have been in it.
  const covered = earlier.findLastIndex(Boolean);
  const unsampled = now.keys.filter(
    (key, at) => key.createRevision <= then.revision && !earlier[at],
  );
  if (unsampled.length > then.count - then.keys.length) return true;
  return now.keys.some(({ createRevision, modRevision }, at) => {
    const was = earlier[at];
    if (createRevision > then.revision) return false;
    if (!was) return at < covered;
    if (createRevision !== was.createRevision) return true;
    return modRevision <= then.revision && modRevision !== was.modRevision;
  });
}
