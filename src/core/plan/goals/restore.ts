import { revisionOf } from '../../history/copy.ts';
import { holdersOf } from '../../history/describe.ts';
import type { Member } from '../../model/member.ts';
import { reachedHosts, type ReachedHost } from '../../model/observation.ts';
import { advertisedPeerUrls, fileSettings } from '../../model/settings.ts';
import { shareEndpoint } from '../../model/url.ts';
import { MANAGER } from '../../owners/all.ts';
import type { ClusterState } from '../../state/cluster-state.ts';
import { listed } from '../../text/words.ts';
import { leftToManager } from '../moves/admit.ts';
import { refusal, type Plan, type Planned } from '../plan.ts';
import { hostsInvolved } from '../recovery/founders.ts';
import { resolveGone, whyNotAllAccountedFor } from '../recovery/gone.ts';
import { planRebuild, revisionAfter, type RebuildOptions } from '../recovery/rebuild.ts';
import type { Tried } from '../recovery/replayed.ts';

/** A snapshot that has been read to its end and found sound. */
export interface Backup {
  readonly source: string;
  readonly sha256: string;
  readonly sizeBytes: number;
  readonly revision: number;
  readonly version: string | undefined;
  readonly members: readonly Member[];
  readonly warnings: readonly string[];
}

/** Puts a snapshot in place of whatever the hosts hold. */
export function planRestore(
  cluster: ClusterState,
  backup: Backup,
  options: RebuildOptions & { readonly again: boolean },
): Planned {
  const { source, sha256, version, sizeBytes, revision, warnings } = backup;
  const settled = beforeRestore(cluster, (plan) => restoresFile(plan, sha256), options, revision);
  if (settled) return settled;
  const notes = [
    lossOf(cluster, `the snapshot, at its revision ${revision}`),
    ...warnings,
    ...warnIfForeign(cluster, backup),
  ];
  const step = { kind: 'upload', source, sha256, version } as const;
  const from = { step, copies: [], sizeBytes, revision, notes };
  return restoreFrom(from, cluster, options);
}

/** The same, from a replay that has been tried. `members` are those of its base. */
export function planRestoreTo(
  cluster: ClusterState,
  { recipe, sizeBytes }: Tried,
  about: { readonly members: readonly Member[]; readonly notes: readonly string[] },
  options: RebuildOptions,
): Planned {
  const { revision } = recipe;
  const notes = [
    lossOf(cluster, `revision ${revision}`),
    ...about.notes,
    ...warnIfForeign(cluster, about),
  ];
  const from = {
    step: { kind: 'replay', ...recipe } as const,
    copies: [],
    sizeBytes,
    revision,
    notes,
  };
  return restoreFrom(from, cluster, options);
}

const restoreFrom = (
  from: Parameters<typeof planRebuild>[2],
  cluster: ClusterState,
  options: RebuildOptions,
): Planned =>
  planRebuild(cluster, hostsToRestoreOn(cluster), from, resolveGone(cluster, options), options);

function lossOf({ histories }: ClusterState, point: string): string {
  const holders = histories.map(holdersOf).join('; ');
  const loss = `The cluster goes back to ${point}. Every later write is given up`;
  return holders ? `${loss}, and stays in the data that is set aside (${holders}).` : `${loss}.`;
}

/** What ends a restore before it is planned. `isSame` knows an earlier plan for the same one. */
export function beforeRestore(
  cluster: ClusterState,
  isSame: (plan: Plan) => boolean,
  options: RebuildOptions & { readonly again: boolean },
  revision = 0,
): Planned | undefined {
  const managed = leftToManager(
    cluster,
    'runs only a cluster that it has founded itself, from a backup in its store',
    (manager) => MANAGER.toRestoreByName(manager),
  );
  if (managed) return managed;
  const repeat = options.again ? undefined : asRepeat(cluster, isSame, revision, options);
  return repeat ?? whyNotAllAccountedFor(cluster, resolveGone(cluster, options));
}

const restoresFile = ({ steps }: Plan, sha256: string): boolean =>
  steps.some(({ step }) => step.kind === 'upload' && step.sha256 === sha256);

/** A run that was killed just as it ended looks unfinished to whoever runs it again. */
function asRepeat(
  { main, histories, hasQuorum }: ClusterState,
  isSame: (plan: Plan) => boolean,
  revision: number,
  { past }: RebuildOptions,
): Planned | undefined {
  const made = past.find(({ plan }) => plan.recovery?.successor === main?.clusterId);
  if (!main || !hasQuorum || histories.length > 1) return undefined;
  if (!made || !isSame(made.plan)) return undefined;
  const replayed = made.plan.steps.some(({ step }) => step.kind === 'replay');
  const done = `cluster was restored ${replayed ? 'to that point' : 'from that snapshot'}, by ${made.by} (operation ${made.id})`;
  const start = revisionAfter(made.plan) || revision;
  return main.copies.some((copy) => (revisionOf(copy) ?? 0) > start)
    ? refusal(`this ${done}, and has taken writes since`, 'To give those up too, add --again.')
    : { kind: 'nothing', reason: `This ${done}, and no key has changed since.` };
}

function warnIfForeign(
  { observation }: ClusterState,
  { members }: Pick<Backup, 'members'>,
): string[] {
  const ours = reachedHosts(observation).flatMap(({ facts }) =>
    advertisedPeerUrls(fileSettings(facts) ?? {}),
  );
  const theirs = members.flatMap(({ peerUrls }) => peerUrls);
  if (theirs.length === 0 || shareEndpoint(ours, theirs)) return [];
  return [`The snapshot may be another cluster's: its members were at ${listed(theirs)}.`];
}

/** A cluster of one may be all that is left of a larger one, so its list decides nothing. */
export function hostsToRestoreOn(cluster: ClusterState): ReachedHost[] {
  const { histories, retired, observation } = cluster;
  if (histories.some(({ members }) => members.length > 1)) return hostsInvolved(cluster);
  return reachedHosts(observation).filter((host) => !retired.some((copy) => copy.host === host));
}
