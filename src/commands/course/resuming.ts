import { InputError } from '../../core/model/input-error.ts';
import { isRecovery, type Request } from '../../core/model/request.ts';
import { inOurNames } from '../../core/plan/operation/host-identity.ts';
import type { Operation } from '../../core/plan/operation/operation.ts';
import { hasYetToDiscard } from '../../core/plan/operation/outline.ts';
import { filesOf, withOwnFiles, type OwnFiles } from '../../core/plan/operation/own-files.ts';
import { isOutdated, rewound } from '../../core/plan/operation/resume.ts';
import {
  differenceBetween,
  differenceFrom,
  type Difference,
} from '../../core/plan/operation/same-request.ts';
import type { Plan, Refusal } from '../../core/plan/plan.ts';
import type { ClusterChange, Planner, SnapshotRead } from './change.ts';

/** What a request is to an operation that is unfinished. */
type Relation =
  | { readonly kind: 'same'; readonly operation: Operation; readonly own: OwnFiles }
  /** The same, of an operation that has changed nothing and is best planned again. */
  | { readonly kind: 'afresh' }
  | { readonly kind: 'other'; readonly difference: Difference }
  | Refusal;

const ANOTHER: Relation = { kind: 'other', difference: { kind: 'command' } };

/** `repair` takes up whatever is unfinished and would discard no write. */
export async function relate(
  change: ClusterChange,
  planner: Planner,
  unfinished: Operation,
): Promise<Relation> {
  const { now, request, options } = change;
  const { plan } = unfinished;
  const saved = change.saved && inOurNames(change.saved, now.observation.hosts);
  const isHandOver = plan.steps.some(({ step }) => step.kind === 'publish');
  if ((isHandOver || hasYetToDiscard(unfinished)) && !isRecovery(request)) return ANOTHER;
  // The new plan may need other flags.
  if (!saved && request.kind === 'recover' && isOutdated(unfinished, now))
    return { kind: 'afresh' };
  const difference = saved
    ? differenceBetween(plan, saved)
    : request.kind === 'repair'
      ? undefined
      : differenceFrom(plan, request, now);
  if (difference) return { kind: 'other', difference };
  if (isHandOver) return { kind: 'afresh' };

  const start = rewound(unfinished, now);
  const read = await snapshotOf(request, planner, start);
  if (read?.kind === 'refused') return read;
  const approved = filesOf(plan).snapshot?.sha256;
  if (read && read.sha256 !== approved) {
    const [begun, asked] = [approved === undefined ? [] : [approved], [read.sha256]];
    return { kind: 'other', difference: { kind: 'argument', of: 'checksum', begun, asked } };
  }
  const own = saved
    ? filesOf(saved)
    : {
        snapshot: read,
        backups: backupsOf(request),
        snapshotTo: options.snapshot ? options.snapshotTo : undefined,
      };
  const operation = withOwnFiles(start, own, now);
  return operation ? { kind: 'same', operation, own } : ANOTHER;
}

/** Once the hosts have the snapshot, a machine that lacks the file can go on under its name. */
async function snapshotOf(
  request: Request,
  { readSnapshot }: Planner,
  { plan, next }: Operation,
): Promise<SnapshotRead | undefined> {
  try {
    return await readSnapshot?.();
  } catch (error) {
    const isSent = !plan.steps.slice(next).some(({ step }) => step.kind === 'upload');
    const isNamed = request.kind === 'restore' && namesOf(plan).includes(request.snapshot);
    if (error instanceof InputError && isSent && isNamed) return undefined;
    throw error;
  }
}

const namesOf = (plan: Plan): (string | undefined)[] => [
  plan.request.kind === 'restore' ? plan.request.snapshot : undefined,
  filesOf(plan).snapshot?.source,
];

const backupsOf = (request: Request): string | undefined =>
  request.kind === 'recover' || request.kind === 'undelete'
    ? request.backups
    : request.kind === 'restore'
      ? request.snapshot
      : undefined;
