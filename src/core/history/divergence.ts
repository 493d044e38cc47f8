// What is remembered of a divergence proves nothing now: it only has the members hashed again.
import type { Gap, Observation } from '../model/observation.ts';
import type { Divergence } from '../model/past.ts';
import { pairsOf } from '../text/words.ts';
import { hashesAgree } from './compare.ts';
import { summarize } from './continuity.ts';
import { findHistories, isDivergence } from './histories.ts';
import { isSameCluster, locationsOf } from './locations.ts';

export function divergenceIn(observation: Observation): Divergence | undefined {
  const { histories } = findHistories(observation);
  if (!isDivergence(histories)) return undefined;
  const copies = histories.flatMap((history) => history.copies);
  return histories.map((history) => {
    const { clusterId, revision, atMs, founding } = summarize(history, observation);
    const members = locationsOf({ ...history, copies }, observation.statefulSet?.uid);
    const holders = history.copies.map(({ memberId }) => memberId).sort((a, b) => (a < b ? -1 : 1));
    return { clusterId, revision, atMs, members, founding, holders };
  });
}

/** Clusters that were set up alike have one ID, and the hashes of one say nothing of another. */
export const wasSeenIn = (sides: Divergence, observation: Observation): boolean =>
  findHistories(observation).histories.some((history) => {
    const now = summarize(history, observation);
    return sides.some(
      (then) =>
        then.clusterId === now.clusterId &&
        isSameCluster(then, now) &&
        (!then.founding || !now.founding || then.founding.requestId === now.founding.requestId),
    );
  });

/** It takes every member: one that has joined since may have been filled from either side. */
export function allHashAlike(observation: Observation): boolean {
  const [only, ...rivals] = findHistories(observation).histories;
  if (!only || rivals.length > 0) return false;
  const serving = only.copies.filter((copy) => copy.serving);
  return (
    only.members.every(({ id }) => serving.some(({ memberId }) => memberId === id)) &&
    pairsOf(serving).every(([a, b]) => hashesAgree(a, b))
  );
}

/** For a look that shows no divergence, though two sides of an earlier one are still members. */
export function gapAfter(known: readonly Divergence[], observation: Observation): Gap | undefined {
  const [only, ...rivals] = findHistories(observation).histories;
  if (!only || rivals.length > 0) return undefined;
  const areAlike = (a: bigint, b: bigint): boolean => {
    const [ours, theirs] = [a, b].map((id) => only.copies.find(({ memberId }) => memberId === id));
    return ours !== undefined && theirs !== undefined && hashesAgree(ours, theirs);
  };
  const [pair] = known
    .flatMap((sides) =>
      pairsOf(sides.map(({ holders }) => only.members.filter(({ id }) => holders.includes(id)))),
    )
    .flatMap(([ours, theirs]) => ours.flatMap((a) => theirs.map((b) => [a, b] as const)))
    .filter(([a, b]) => !areAlike(a.id, b.id));
  return (
    pair && {
      what: `${pair[0].name} and ${pair[1].name} held different data, and may still`,
      why: 'an earlier look from this machine found that, and this one has no hash of both',
      source: 'etcd',
      advice: 'Check again once both serve, and without --no-hashes.',
      decisive: true,
    }
  );
}
