import { setTimeout as sleep } from 'node:timers/promises';
import { rejectBadInput } from '../cluster/observe/bad-input.ts';
import { withTiming } from '../cluster/observe/timing.ts';
import { Session } from '../cluster/session.ts';
import type { Visible } from '../cluster/statefulset/visible.ts';
import { Events } from '../core/model/events.ts';
import { InputError } from '../core/model/input-error.ts';
import { Observation } from '../core/model/observation.ts';
import type { Report } from '../core/model/report.ts';
import { gatesOn, type Gate } from '../core/report/can-lose.ts';
import { combine, diagnose } from '../core/report/diagnose.ts';
import type { UpgradeVerdict, V2Remains } from '../core/report/upgrade.ts';
import { assess } from '../core/state/assess.ts';
import { labelOf } from '../core/state/cluster-state.ts';
import { listed, unique } from '../core/text/words.ts';
import { unlessAborted } from './abort.ts';
import { readStored, writeStored } from './stored.ts';
import { withSession } from './target/scopes.ts';
import { targetWords, wordsForSet, type TargetOptions } from './target/target.ts';
import * as z from 'zod/mini';

const Saved = z.object({
  clusters: z.array(
    z.object({ ignore: z.array(z.string()), observation: Observation, events: z.optional(Events) }),
  ),
});
type Saved = z.infer<typeof Saved>;

export const OBSERVATION_FILE = {
  kind: 'observation',
  version: 1,
  schema: Saved,
  madeBy: 'quorate check --save FILE',
};

export interface CheckRequest extends TargetOptions {
  readonly hashes: boolean;
  /** Of a large database too. */
  readonly fullHashes?: boolean;
  /** A saved observation, to replay in place of a look. */
  readonly from?: string;
  readonly save?: string;
  /** Findings that are not worth a wait. */
  readonly ignore?: readonly string[];
}

/** What `diagnoseAll` makes a report of. Only a timeline needs the events, so a plain check reads none. */
export async function observeAll(
  request: CheckRequest,
  withEvents = request.save !== undefined,
  onSets?: (visible: Visible) => void,
): Promise<Saved> {
  const { from, save, signal } = request;
  const saved =
    from === undefined
      ? await withSession(request, (session) => {
          const listing =
            onSets && otherSets(session, request).then((visible) => visible && onSets(visible));
          return unlessAborted(
            lookAndMeasure(session, request)
              .then((seen) => (withEvents ? addEvents(session, seen) : seen))
              .finally(() => listing),
            signal,
          );
        })
      : await replay(from, request.cluster);
  if (save !== undefined) await writeStored(save, OBSERVATION_FILE, saved);
  return saved;
}

/** Where Kubernetes alone was the target, the StatefulSets that could have been. It never throws. */
async function otherSets(
  { observers: [only] }: Session,
  { config, namespace, timeout }: CheckRequest,
): Promise<Visible | undefined> {
  if (!only || config !== undefined) return undefined;
  const { name, hosts, endpoints, reach, statefulSet } = only.scope;
  if (name !== undefined || statefulSet || reach || hosts.length + endpoints.length > 0)
    return undefined;
  const kube = await only.apiServers.given()?.catch(() => undefined);
  return (
    kube &&
    (await import('../cluster/statefulset/visible.ts')).visibleSets(kube, namespace, timeout)
  );
}

async function look(
  { observers }: Session,
  { hashes, fullHashes, timeout }: CheckRequest,
  amongOthers = observers.length > 1,
): Promise<Saved> {
  const clusters = await Promise.all(
    observers.map(async (observer) => ({
      ignore: [...observer.scope.ignore],
      observation: await observer.observe({
        depth: 'bounded',
        hashMs: hashes ? timeout : 0,
        sparesWrites: !fullHashes,
      }),
    })),
  );
  for (const { observation } of clusters) rejectBadInput(observation, amongOthers);
  return { clusters };
}

async function lookAndMeasure(session: Session, request: CheckRequest): Promise<Saved> {
  const { clusters } = await look(session, request);
  const measuring = clusters.map(async ({ ignore, observation }, at) => {
    const observer = session.observers[at];
    const ignoresDisks = [...ignore, ...(request.ignore ?? [])].includes('slow-disk');
    const reach = ignoresDisks ? 'elections' : 'likely';
    return {
      ignore,
      observation: observer ? await withTiming(observer, observation, reach) : observation,
    };
  });
  return { clusters: await Promise.all(measuring) };
}

async function addEvents({ observers }: Session, { clusters }: Saved): Promise<Saved> {
  const { readEvents } = await import('../cluster/observe/events.ts');
  const events = await Promise.all(observers.map(readEvents));
  return { clusters: clusters.map((cluster, at) => ({ ...cluster, events: events[at] })) };
}

export const diagnoseAll = (
  { clusters }: Saved,
  ignored: readonly string[] = [],
  target: Partial<TargetOptions> = {},
): Report =>
  combine(
    clusters.map(({ observation, ignore }) =>
      diagnose(
        assess(observation),
        [...ignore, ...ignored],
        (Object.keys(target).length === 0 ? wordsForSet(observation.statefulSet) : undefined) ??
          targetWords(target, clusters.length > 1 ? observation.name : undefined),
      ),
    ),
  );

async function replay(path: string, only: string | undefined): Promise<Saved> {
  const { clusters } = await readStored(path, OBSERVATION_FILE);
  const wanted = clusters.filter(
    ({ observation }) => only === undefined || observation.name === only,
  );
  if (wanted.length > 0) return { clusters: wanted };
  throw new InputError(
    `${path} has no cluster${only === undefined ? '' : ` named ${only}`}`,
    'Check the file, and --cluster.',
  );
}

const PAUSE_MS = 1000;

/** Whether every cluster on the host keeps its quorum without it. `wait` is how long to wait for a yes. */
export function canLose(
  host: string,
  request: CheckRequest & { readonly wait?: number },
  onWaiting: (gates: readonly Gate[]) => void,
): Promise<{ canLose: boolean; clusters: Gate[] }> {
  const deadlineMs = performance.now() + (request.wait ?? 0);
  return withSession(request, async (session) => {
    for (; ; await sleep(PAUSE_MS)) {
      const seen = await look(session, request, false);
      const states = seen.clusters.map(({ observation }) => assess(observation));
      const clusters = gatesOn(states, host);
      // A mistyped name must not open the gate.
      if (clusters.length === 0) {
        const known = listed(unique(states.flatMap(({ members }) => members.map(labelOf))));
        const cause = `no member is on a host named ${JSON.stringify(host)}`;
        throw new InputError(cause, `The members are ${known}.`);
      }
      const canLose = clusters.every(({ safe }) => safe);
      if (canLose || performance.now() + PAUSE_MS > deadlineMs) return { canLose, clusters };
      onWaiting(clusters);
    }
  });
}

/** Whether anything known stands in the way of that version of etcd, in any cluster. */
export async function canUpgrade(
  target: string,
  request: CheckRequest,
): Promise<{ version: string; canUpgrade: boolean; clusters: UpgradeVerdict[] }> {
  const [{ hostsLeavingV2, judgeUpgrade, parseRelease }, { readV2Remains }] = await Promise.all([
    import('../core/report/upgrade.ts'),
    import('../etcd/disk/v2-store.ts'),
  ]);
  const version = parseRelease(target);
  return withSession(request, async (session) => {
    const seen = await look(session, request);
    const clusters = await Promise.all(
      seen.clusters.map(async ({ observation, ignore }, at) => {
        const cluster = assess(observation);
        const remains = new Map<string, V2Remains>();
        await Promise.all(
          hostsLeavingV2(cluster, version).map(async ({ name, facts: { dataDir, walDir } }) => {
            const files = session.observers[at]?.reached(name)?.files;
            if (files && dataDir !== undefined)
              remains.set(name, await readV2Remains(files, { dataDir, walDir }));
          }),
        );
        return judgeUpgrade(cluster, version, remains, [...ignore, ...(request.ignore ?? [])]);
      }),
    );
    return { version, canUpgrade: clusters.every(({ safe }) => safe), clusters };
  });
}
