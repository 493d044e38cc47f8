import { hex } from '../model/id.ts';
import { reachedHosts, supersededOn, unfinishedWork } from '../model/observation.ts';
import type { Operation } from '../plan/operation/operation.ts';
import { refusal, type Refusal } from '../plan/plan.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import { CHECK, STATUS, text } from '../text/command.ts';

/** Something that quorate left on a disk. No host means the operator's machine. */
export interface FoundArtifact {
  readonly host: string | undefined;
  readonly path: string;
  readonly kind: 'data' | 'snapshot' | 'partial' | 'staging' | 'config' | 'parked' | 'other';
  readonly sizeBytes: number | undefined;
  /** When its operation began. */
  readonly madeAtMs: number | undefined;
  /** Why `prune` leaves it alone; undefined if it may go. */
  readonly stays: string | undefined;
}

/** What a host showed: a path with every link in its folder resolved, and where it was looked for. */
export interface ListedPath {
  readonly path: string;
  readonly place: 'data' | 'snapshots' | 'state' | 'kept' | 'parked';
  readonly sizeBytes: number | undefined;
  /** It is a symbolic link, or lies in a part of the state folder that is one. */
  readonly linked: boolean;
}

interface HostContext {
  readonly host: string;
  /** Data and WAL folders, mount points and open files, by their real paths. */
  readonly inUse: readonly string[];
  /** Of every operation in the host's state folder, whichever cluster's. */
  readonly recordedIds: readonly string[];
  /** Those that any of this cluster's hosts has recorded for it. */
  readonly operations: readonly Pick<Operation, 'id' | 'plan'>[];
  /** Its ID now, and those that it had before a recovery. */
  readonly clusterIds: readonly bigint[];
}

const ID = String.raw`\d{8}T\d{6}Z-[0-9a-f]{4}`;

/** Exactly the names that quorate makes, so that one which an operator has renamed stays. */
const NAMES: readonly (readonly [ListedPath['place'], RegExp, FoundArtifact['kind']])[] = [
  ['data', new RegExp(String.raw`(^|\.)quorate-[a-z]+-${ID}(\.\d+)?\.part$`), 'partial'],
  ['data', new RegExp(String.raw`(^|\.)quorate-aside-${ID}(\.\d+)?$`), 'data'],
  ['data', new RegExp(String.raw`(^|\.)quorate-[a-z]+-${ID}$`), 'staging'],
  ['snapshots', new RegExp(String.raw`^${ID}(-[a-z]+)?\.db$`), 'snapshot'],
  ['snapshots', new RegExp(String.raw`^${ID}(-[a-z]+)?\.db\.part$`), 'partial'],
  ['state', new RegExp(String.raw`^quorate-[a-z]+-${ID}(\.part)?$`), 'staging'],
  ['kept', /^/, 'config'],
  ['parked', /^/, 'parked'],
];

export const LINKED = 'it is reached through a symbolic link';

/** Why data or a snapshot stays, by how the running cluster stands to it. */
export const NOT_CONTINUED = {
  behind: 'its revision is higher than that of the cluster',
  different: 'it holds a history that the cluster does not continue',
  unproven: 'the cluster cannot be shown to continue its history',
  log: 'its log has writes that the cluster cannot be shown to hold',
} as const;

const NEVER_PRUNED: Readonly<Partial<Record<FoundArtifact['kind'], string>>> = {
  config: 'old configs are kept for `harden --undo`',
  parked: 'it is out of service until it is moved back',
  other: 'quorate did not give it that name',
};

/** Undefined for what belongs to another cluster that shares the state folder. */
export function judgeArtifact(entry: ListedPath, around: HostContext): FoundArtifact | undefined {
  const { path, place, sizeBytes } = entry;
  const name = path.slice(path.lastIndexOf('/') + 1);
  const kind = NAMES.find(([at, pattern]) => at === place && pattern.test(name))?.[2] ?? 'other';
  const id = new RegExp(ID).exec(name)?.[0];
  const isForeign = (one: string): boolean =>
    around.recordedIds.includes(one) && !around.operations.some((own) => own.id === one);
  if (id !== undefined && place !== 'data' && isForeign(id)) return undefined;
  const operation = around.operations.find((own) => own.id === id);
  const isUnclaimed = !operation && place !== 'data' && around.recordedIds.some(isForeign);
  const stays =
    NEVER_PRUNED[kind] ??
    whyProtected(entry, around) ??
    (isUnclaimed ? 'it may belong to another cluster on this host' : undefined) ??
    (operation && ofEarlierCluster(operation.plan, around));
  return {
    host: around.host,
    path,
    kind,
    sizeBytes,
    madeAtMs: id ? startOf(id) : undefined,
    stays,
  };
}

function whyProtected({ path, linked }: ListedPath, { inUse }: HostContext): string | undefined {
  if (linked) return LINKED;
  const used = inUse.find((one) => one === path || one.startsWith(`${path}/`));
  return used === undefined ? undefined : `${used} is in use`;
}

/** A host may have left one cluster for another, and kept its data folder. */
function ofEarlierCluster(
  { clusterId }: Operation['plan'],
  { clusterIds }: HostContext,
): string | undefined {
  const isOurs = clusterId === 0n || clusterIds.length === 0 || clusterIds.includes(clusterId);
  return isOurs ? undefined : `it is from cluster ${hex(clusterId)}, which is not this one`;
}

function startOf(id: string): number | undefined {
  const iso = id.replace(/^(....)(..)(..T..)(..)(..Z).*/, '$1-$2-$3:$4:$5');
  // oxlint-disable-next-line no-restricted-globals -- parsing reads no clock
  return Date.parse(iso) || undefined;
}

export const clusterIdsOf = ({ main, observation }: ClusterState): bigint[] =>
  main ? [main.clusterId, ...supersededOn(reachedHosts(observation))] : [];

export function whyNotPrune({
  observation,
  histories,
  hasQuorum,
}: ClusterState): Refusal | undefined {
  const [unfinished] = unfinishedWork(observation);
  if (unfinished) {
    return refusal(
      `"quorate ${unfinished.command}" is unfinished, and may need what it set aside`,
      text`Run that again to finish it; ${STATUS} shows what is left.`,
    );
  }
  if (histories.length === 1 && hasQuorum) return undefined;
  const trouble = histories.length > 1 ? `${histories.length} histories` : 'no quorum';
  return refusal(
    `the cluster has ${trouble}, so what was set aside may be the only good copy`,
    text`Fix the cluster first: ${CHECK} says how.`,
  );
}

export const isDue = ({ stays, madeAtMs }: FoundArtifact, cutOffMs: number | undefined): boolean =>
  stays === undefined && (cutOffMs === undefined || (madeAtMs ?? Infinity) < cutOffMs);

export const totalBytes = (artifacts: readonly FoundArtifact[]): number =>
  artifacts.reduce((sum, { sizeBytes = 0 }) => sum + sizeBytes, 0);
