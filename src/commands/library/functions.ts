import type { FindingCode } from '../../core/model/codes.ts';
import type { Report } from '../../core/model/report.ts';
import { diagnose as diagnoseCluster } from '../../core/report/diagnose.ts';
import { text } from '../../core/text/command.ts';
import { unlessAborted } from '../abort.ts';
import { diagnoseAll, OBSERVATION_FILE, observeAll } from '../check.ts';
import type { ChangeOptions, ChangeRequest, ClusterChange } from '../course/change.ts';
import { changeCluster, type ChangeResult } from '../course/course.ts';
import { observeFor, onlyCluster } from '../course/resolve.ts';
import { inWords, type Caller } from '../outcome.ts';
import { PLAN_FILE, planFile } from '../planners/saved.ts';
import { fromDocument, toDocument } from '../stored.ts';
import { withSession } from '../target/scopes.ts';
import { DEFAULT_GRACE_MS, targetWords, type TargetOptions } from '../target/target.ts';
import { asFlags, asRequest, checkArgument } from './arguments.ts';
import type * as Api from './types.ts';

/** Asks every witness that the target leads to, and changes nothing. */
export async function observe(
  target: Api.Target,
  options: Api.ObserveOptions = {},
): Promise<Api.Observation> {
  checkArgument('options of observe', options);
  const { hashes = true, signal } = options;
  const saved = await observeAll({ ...asFlags(target), hashes, signal });
  return JSON.parse(toDocument(OBSERVATION_FILE, saved));
}

/** What `check --json` prints. It does no I/O, so one observation always gives the same report. */
export function diagnose(
  observation: Api.Observation,
  options: { readonly ignore?: readonly FindingCode[] | undefined } = {},
): Report {
  checkArgument('options of diagnose', options);
  const saved = fromDocument(observation, OBSERVATION_FILE, 'the argument');
  return diagnoseAll(saved, options.ignore);
}

/** Looks at one cluster more deeply than `observe`, and works out the steps. It changes nothing. */
export async function plan(
  target: Api.Target,
  goal: Api.Goal,
  options: Api.PlanOptions = {},
): Promise<Api.Planned> {
  checkArgument('options of plan', options);
  const { graceMs: grace = DEFAULT_GRACE_MS, snapshotTo, signal, ...rest } = options;
  const how = {
    ...rest,
    grace,
    snapshot: snapshotTo !== false,
    snapshotTo: snapshotTo || undefined,
  };
  const flags = { ...asFlags(target), signal };
  const [result] = await change(flags, asRequest(goal), { ...how, dryRun: true });
  if (result.plan) return JSON.parse(toDocument(PLAN_FILE, planFile(result.plan)));
  const { reason = '', next = '' } = inWords(result, targetWords(flags));
  return result.outcome === 'refused'
    ? { kind: 'refused', reason, next }
    : { kind: 'nothing', reason };
}

/** Runs a plan if the cluster is still as it was, or resumes it. It does not ask. */
export async function apply(
  target: Api.Target,
  plan: Api.Plan,
  options: Api.ApplyOptions = {},
): Promise<Api.Result> {
  checkArgument('options of apply', options);
  const request = {
    kind: 'apply',
    plan: fromDocument(plan, PLAN_FILE, 'the argument').plan,
  } as const;
  const flags = { ...asFlags(target), signal: options.signal };
  const how = { grace: DEFAULT_GRACE_MS, snapshot: true, identity: options.identity };
  const [result, { observer, now }] = await change(flags, request, how, options.onProgress);
  const { outcome, changed, kept = [], resume } = result;
  const next = resume ? text`Apply the same plan again, or run ${resume}.` : result.next;
  return {
    outcome:
      outcome === 'done' || outcome === 'stopped' || outcome === 'interrupted'
        ? outcome
        : 'refused',
    changed,
    ...inWords({ ...result, next }, targetWords(flags)),
    remarks: result.run?.remarks ?? [],
    kept,
    report: diagnoseCluster(result.now ?? now, observer.scope.ignore),
  };
}

function change(
  target: TargetOptions,
  request: ChangeRequest,
  options: ChangeOptions,
  show: (progress: Api.Progress) => void = () => {},
): Promise<[ChangeResult, ClusterChange]> {
  const { signal } = target;
  const caller: Caller<unknown> = {
    approve: () => true,
    stoppable: (work) => work(signal),
    progress: { show, end() {} },
    signal,
  };
  return withSession(target, async (session) => {
    // A saved plan names its cluster.
    if (request.kind !== 'apply') onlyCluster(session);
    const [one] = await unlessAborted(observeFor(session, request, options), signal);
    if (!one) throw new Error('a session was opened without a cluster');
    return [await changeCluster(one, caller), one];
  });
}
