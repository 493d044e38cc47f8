import type { RollForward } from './actions.ts';
import { copiesOf, revisionOf, type Copy } from '../../history/copy.ts';
import type { SettingChanges } from '../../model/instance.ts';
import { reachedHosts, type ReachedHost } from '../../model/observation.ts';
import type { LogEnd } from '../../model/past.ts';
import { clearedFlags, fileSettings } from '../../model/settings.ts';
import { reachedHost, type ClusterState } from '../../state/cluster-state.ts';
import type { Misplaced } from '../../state/hosts/nearby.ts';
import { bytes, listed, unique } from '../../text/words.ts';
import { changing, PlanBuilder, type Expected } from '../builder.ts';
import { NEW_WAL_BYTES, OLD_WAL_BYTES } from '../guards/space.ts';
import { takeSnapshot } from '../moves/snapshot.ts';
import { makeStrict } from '../moves/strict.ts';
import type { Operation } from '../operation/operation.ts';
import { FREE_SPACE, type Plan, type Planned, type PlanOptions } from '../plan.ts';
import type { Step } from '../steps/all.ts';
import { isConfigured } from '../steps/hosts/configure.ts';
import { listOf } from '../steps/recovery/rebuild.ts';
import type { Founder } from './actions.ts';
import { foundersOn } from './founders.ts';
import { canBeFenced, everyPlacement, type Gone } from './gone.ts';

/** Covers the revisions that no witness is left of: a week of 1500 writes a second. */
const BUMP = 1_000_000_000;

export interface RebuildOptions extends PlanOptions {
  /** The hosts, or members, that the operator has given up. */
  readonly gone: readonly string[];
  /** A token never used before, and the cluster ID that etcd will derive from it. */
  readonly mint: (founders: readonly Founder[]) => { token: string; clusterId: bigint };
  /** The earlier rebuilds that the hosts remember, oldest first. */
  readonly past: readonly Operation[];
}

export interface Source {
  readonly step:
    | Extract<Step, { kind: 'salvage' | 'snapshot' | 'replay' }>
    | Omit<Extract<Step, { kind: 'upload' }>, 'host'>;
  /** Follows a snapshot of a running member, once that is fenced. */
  readonly rollForward?: RollForward | undefined;
  /** The copies that it is made from. */
  readonly copies: readonly Copy[];
  /** Those of them that first have to be moved to where etcd looks. */
  readonly misplaced?: readonly Misplaced[];
  /** The clusters that it comes from, where no sound copy names them. */
  readonly supersedes?: readonly bigint[];
  /** It is replayed from the files of a member that serves, and so may yet take a write. */
  readonly isInUse?: boolean;
  /** It takes the place of a cluster that went on without it. */
  readonly goesBack?: boolean;
  readonly keptTo?: LogEnd | undefined;
  readonly sizeBytes: number;
  readonly revision: number;
  readonly notes: readonly string[];
}

/** Makes a new cluster on these hosts from one snapshot: the course of `restore`, and of `recover` at worst. */
export function planRebuild(
  cluster: ClusterState,
  hosts: readonly ReachedHost[],
  source: Source,
  gone: Gone,
  options: RebuildOptions,
): Planned {
  const builder = new PlanBuilder(cluster, options, { acceptsRivals: true });
  for (const note of source.notes) builder.note(note);
  const founders = foundersOn(builder, hosts, gone);
  const [lead] = founders;
  if (!lead) return builder.finish();
  checkSpace(builder, founders, source);

  const { token, clusterId } = options.mint(founders);
  const copies = copiesOf(cluster.observation);
  const seen = [
    source.revision,
    ...options.past.map(({ plan }) => revisionAfter(plan)),
    ...copies.map((c) => revisionOf(c) ?? 0),
  ];
  const stage: Step = {
    kind: 'stage',
    founders,
    token,
    clusterId,
    revision: Math.max(...seen) + BUMP,
  };
  const isFromFiles = source.step.kind === 'upload' || source.step.kind === 'replay';
  const isReadyEarly = isFromFiles && !source.isInUse;
  const dropsWrites = !!source.goesBack && copies.some((c) => c.serving && revisionOf(c) !== 1);
  const savesFirst =
    (isFromFiles || dropsWrites) && cluster.histories.length === 1 && cluster.hasQuorum;
  if (savesFirst) takeSnapshot(builder);
  if (isReadyEarly) {
    // Whatever is wrong with the file or the tools shows while the old cluster still runs.
    builder.add({ host: lead.host, ...source.step });
    builder.add(stage);
  }
  // Such a member's data ends with its process.
  if (source.step.kind === 'snapshot') {
    parkApiServers(builder, hosts.filter(canBeFenced));
    builder.add(source.step);
  }
  const fenced = fenceAll(builder, founders, source.copies, gone);
  for (const { host, folder, isLoose, suffix } of source.misplaced ?? []) {
    const { dataDir = '', walDir = '' } = host.facts;
    builder.add({
      kind: 'put-back',
      host: host.name,
      from: folder,
      ...(isLoose && { isLoose }),
      ...(suffix && { suffix }),
      dataDir,
      walDir,
    });
  }
  if (source.step.kind === 'salvage') builder.add(source.step);
  if (source.step.kind === 'replay' && source.isInUse) builder.add(source.step);
  if (source.rollForward) builder.add(source.rollForward);
  if (!isReadyEarly) builder.add(stage);
  // Before the swap, so that a reboot just after it can neither force nor found a cluster.
  for (const founder of founders) configure(builder, founder, founders);

  const supersedes = unique([
    ...[...copies, ...source.copies].map((copy) => copy.clusterId),
    ...(source.supersedes ?? []),
  ]);
  builder.add({ kind: 'swap', founders, clusterId, supersedes }, () => founders.map(expected));
  bringUp(builder, founders, fenced, clusterId);
  // Last, since a host that is left out may be so for a disk that takes no edit.
  for (const host of fenced)
    if (!founders.some((one) => one.host === host.name)) makeStrict(builder, host);

  const { keptTo } = source;
  const keeps = source.copies.map(({ label }) => label);
  return builder.finish({
    // A snapshot is saved only of the cluster that the plan is for.
    clusterId:
      (savesFirst ? cluster.main : (source.copies[0] ?? cluster.main))?.clusterId ??
      source.supersedes?.[0] ??
      clusterId,
    recovery: { keeps, discards: [], successor: clusterId, ...(keptTo && { keptTo }) },
  });
}

/** The revision at which a plan's new cluster starts; 0 if it is neither bumped nor replayed to. */
export const revisionAfter = ({ steps }: Plan): number =>
  Math.max(
    0,
    ...steps.map(
      ({ step }) => ((step.kind === 'stage' || step.kind === 'replay') && step.revision) || 0,
    ),
  );

const expected = ({ host, name, peerUrls }: Founder): Expected => ({
  member: { id: 0n, name, peerUrls, clientUrls: [], learner: false },
  host,
  voter: true,
  up: false,
});

function checkSpace(builder: PlanBuilder, founders: readonly Founder[], source: Source): void {
  for (const { host } of founders) {
    const { freeBytes, stateFreeBytes, stateDir, dataDir } =
      reachedHost(builder.cluster, host)?.facts ?? {};
    const { step } = source;
    const isCopied =
      step.kind === 'replay'
        ? step.host === host
        : source.copies.some(({ label }) => label === host);
    const holdsSnapshot = isCopied || (step.kind === 'upload' && host === founders[0]?.host);
    // The snapshot and the restored data; before that, a copy of the old data.
    const needs = [
      [dataDir, freeBytes, 2 * source.sizeBytes + (isCopied ? OLD_WAL_BYTES : NEW_WAL_BYTES)],
      [stateDir, stateFreeBytes, holdsSnapshot ? source.sizeBytes : 0],
    ] as const;
    for (const [folder, free, needed] of needs) {
      if (free === undefined || free >= needed) continue;
      builder.refuse(
        `${host} has ${bytes(free)} free in ${folder}, and a rebuild needs ${bytes(needed)}`,
        FREE_SPACE,
      );
    }
  }
}

/** Blank members first, as any election could let one in; then rivals; the freshest kept copy last. */
function fenceAll(
  builder: PlanBuilder,
  founders: readonly Founder[],
  kept: readonly Copy[],
  gone: Gone,
): ReachedHost[] {
  const { cluster } = builder;
  const held = cluster.histories.flatMap(({ copies }) => copies);
  const placed = everyPlacement(cluster);
  const rank = (host: ReachedHost): number => {
    const at = kept.findIndex(({ label }) => label === host.name);
    return at < 0 ? Number(held.some((copy) => copy.host === host)) : 1 + kept.length - at;
  };
  const hosts = reachedHosts(cluster.observation)
    .filter(canBeFenced)
    .filter(
      (host) =>
        gone.hasHost(host) ||
        founders.some((founder) => founder.host === host.name) ||
        [...held, ...placed].some((one) => one.host === host),
    )
    .toSorted((a, b) => rank(a) - rank(b));
  parkApiServers(builder, hosts);
  for (const { name } of hosts)
    builder.add({ kind: 'fence', host: name }, changing(name, { up: false }));
  return hosts;
}

function parkApiServers(builder: PlanBuilder, hosts: readonly ReachedHost[]): void {
  for (const { name, facts } of hosts)
    if (facts.apiServer && !builder.has('park-api-server', name))
      builder.add({ kind: 'park-api-server', host: name });
}

function configure(builder: PlanBuilder, founder: Founder, founders: readonly Founder[]): void {
  const host = reachedHost(builder.cluster, founder.host);
  const settings = host && fileSettings(host.facts);
  if (!host || !settings) return;
  const wanted: SettingChanges = {
    ...clearedFlags(settings),
    'initial-cluster': listOf(builder.options.fullList ? founders : [founder]),
    'initial-cluster-state': 'existing',
  };
  const changes = Object.entries(wanted).filter(
    ([flag, to]) => !isConfigured(host, { [flag]: to }),
  );
  if (changes.length > 0)
    builder.add({ kind: 'configure', host: host.name, changes: Object.fromEntries(changes) });
}

/** Every API server starts anew, since its caches hold revisions that the new cluster has not. */
function bringUp(
  builder: PlanBuilder,
  founders: readonly Founder[],
  fenced: readonly ReachedHost[],
  clusterId: bigint,
): void {
  const withApiServer = reachedHosts(builder.cluster.observation).filter(
    ({ facts }) => facts.apiServer,
  );
  const isFounder = ({ name }: ReachedHost): boolean => founders.some(({ host }) => host === name);
  for (const { host } of founders) builder.add({ kind: 'launch', host, clusterId });
  for (const { host } of founders)
    builder.add({ kind: 'await-member', host }, changing(host, { up: true }));
  builder.add({ kind: 'clear-alarms' });
  builder.add({ kind: 'verify' });
  for (const host of withApiServer.filter((one) => isFounder(one) || !fenced.includes(one)))
    builder.add({ kind: 'ready-api-server', host: host.name, restart: !isFounder(host) });

  const leftOut = withApiServer.filter((host) => fenced.includes(host) && !isFounder(host));
  if (leftOut.length > 0)
    builder.note(
      `The API server on ${listed(leftOut.map(({ name }) => name))} stays out of service.`,
    );
  if (withApiServer.length === 0)
    builder.note(
      'Afterwards, restart whatever caches this data, such as Kubernetes API servers: quorate sees none on these hosts.',
    );
}

/** The same plan for hosts whose tools cannot bump the revision. */
export function withoutBump(plan: Plan, hosts: readonly string[]): Plan {
  return {
    ...plan,
    steps: plan.steps.map(({ step, ...tallies }) => ({
      ...tallies,
      step: step.kind === 'stage' ? { ...step, revision: undefined } : step,
    })),
    notes: unique([
      ...plan.notes,
      `The revision is not bumped: etcd's tools on ${listed(hosts)} are too old (it takes 3.4.27 or 3.5.10). Clients may see it go back, so restart every one that watches or caches.`,
    ]),
  };
}
