import { compare } from '../../history/compare.ts';
import type { Copy } from '../../history/copy.ts';
import { holdersOf } from '../../history/describe.ts';
import type { History } from '../../history/histories.ts';
import { reachedHosts, whyUnreached } from '../../model/observation.ts';
import type { ClusterState } from '../../state/cluster-state.ts';
import { misplacedNamed } from '../../state/hosts/misplaced.ts';
import { damageOn, lossOn } from '../../state/members/storage.ts';
import {
  AdvisedError,
  joined,
  keeping,
  oneOf,
  RESTORE,
  RESTORE_A_BACKUP,
  text,
  type Command,
  type Text,
} from '../../text/command.ts';
import { listed } from '../../text/words.ts';
import { refusal, type Refusal } from '../plan.ts';

/** One command for each group of copies that are proven to be one history. */
function toKeepOneOf(copies: readonly Copy[]): Text {
  const firsts = copies
    .toSorted((a, b) => Number(!a.host) - Number(!b.host))
    .filter((copy, _at, all) => provenWith(copy, all)[0] === copy);
  return oneOf(firsts.map(({ label }) => keeping(label)));
}

const toKeep = (commands: Text | Command): Text =>
  text`Compare the copies, then name the one to keep: ${commands}.`;

export const toKeepASide = ({ histories }: ClusterState): Text =>
  joined(
    histories.map(({ copies }) => toKeepOneOf(copies)),
    ' or ',
  );

export interface Choice {
  readonly kind: 'chosen';
  readonly history: History;
  /** The copy that the operator named. */
  readonly named: Copy | undefined;
}

/** The history to keep: the operator's choice, or the only one that is not an impostor. */
export function choose(cluster: ClusterState, keep: string | undefined): Choice | Refusal {
  const { histories, blank, observation } = cluster;
  // What is in use there is then none of the sides to choose from.
  const misplaced = misplacedNamed(cluster, keep);
  if (misplaced)
    return refusal(
      `the data to keep is in ${misplaced.folder}`,
      toKeep(keeping(misplaced.host.name)),
    );
  if (keep !== undefined) return named(cluster, keep);
  if (histories.length === 0) {
    const unseen = observation.hosts.filter(
      (host) =>
        host.kind !== 'reached' ||
        host.disk.kind === 'unreadable' ||
        host.facts.volume?.mounted === false,
    );
    const first = `First look on ${listed(unseen.map(({ name }) => name))}, which could not be read.`;
    const damage = reachedHosts(observation).flatMap((host) => {
      const cause =
        damageOn(host) ?? (host.disk.kind === 'no-log' ? lossOn(host, cluster) : undefined);
      return cause ? [`${host.name}: ${cause.detail}`] : [];
    });
    return refusal(
      'no host that could be read holds a usable copy of the data',
      unseen.length > 0 ? text`${first} Failing that: ${RESTORE_A_BACKUP}` : RESTORE_A_BACKUP,
      damage,
    );
  }
  if (histories.every(({ members }) => members.length === 1) && histories.length + blank.length > 1)
    return refusal(
      'each copy is blank, or a cluster of one that lists no other, so all may have lost their data',
      text`${RESTORE_A_BACKUP} If one of them does hold the data, name it: ${toKeepASide(cluster)}.`,
    );
  const [history, ...rivals] = histories.filter(({ impostor }) => !impostor);
  if (history && rivals.length === 0) return { kind: 'chosen', history, named: undefined };
  const sides = (history ? [history, ...rivals] : histories).map(holdersOf).join('; ');
  return refusal(
    `more than one history could be the real one (${sides})`,
    toKeep(toKeepASide(cluster)),
  );
}

function named(cluster: ClusterState, keep: string): Choice | Refusal {
  const { histories, retired, observation } = cluster;
  for (const history of histories) {
    const copy = history.copies.find(({ label }) => label === keep);
    if (copy) return { kind: 'chosen', history, named: copy };
  }
  const holders = listed(histories.flatMap(({ copies }) => copies.map(({ label }) => label)));
  const next = holders ? `The copies are on ${holders}.` : RESTORE_A_BACKUP;
  const host = observation.hosts.find(({ name }) => name === keep);
  if (!host) throw new AdvisedError(`--keep names no host: ${JSON.stringify(keep)}`, next);
  if (host.kind !== 'reached')
    return refusal(`${keep} cannot be reached: ${whyUnreached(host)}`, next);
  if (!retired.some((copy) => copy.host === host))
    return refusal(`${keep} holds no usable copy of the data`, next);
  return refusal(
    `${keep} holds the data of a member that was removed, or left behind by a recovery`,
    text`${next} To go back to that data all the same, run ${RESTORE}, where SNAPSHOT is a copy of its member/snap/db.`,
  );
}

/** The copies that are proven to be one history with this one, which is among them. */
export function provenWith(anchor: Copy, copies: readonly Copy[]): Copy[] {
  const proven = new Set([anchor]);
  for (const known of proven)
    for (const copy of copies) if (compare(known, copy).kind === 'same') proven.add(copy);
  return copies.filter((copy) => proven.has(copy));
}

/** The copies that a rebuild may start from, the freshest first. Only proven ones can be ranked. */
export function sourcesOf(
  { history, named: anchor }: Choice,
  isUsable: (copy: Copy) => boolean,
): Copy[] | Refusal {
  const proven = (copy: Copy): Copy[] => provenWith(copy, history.copies).filter(isUsable);
  const usable = history.copies.filter(isUsable);
  const first = anchor ?? usable[0];
  const sources = first ? proven(first) : [];
  if (sources.length === 0)
    return refusal(
      `a rebuild works on a host's disk, and that of ${anchor?.label ?? holdersOf(history)} cannot be used`,
      'Give access with --ssh or quorate.yaml, and do not name that host with --gone.',
    );
  const unproven = usable.filter((copy) => !sources.includes(copy));
  if (anchor || unproven.length === 0) return sources;
  const labels = (copies: Copy[]): string => listed(copies.map(({ label }) => label));
  return refusal(
    `nothing proves that ${labels(unproven)} and ${labels(sources)} hold one history, so neither can be called the fresher`,
    toKeep(toKeepOneOf(usable)),
  );
}
