import { InputError } from '../../../core/model/input-error.ts';
import type { Action } from '../../../core/plan/action.ts';
import type { Undelete } from '../../../core/plan/steps/undelete.ts';
import { membersIn } from '../../../core/state/cluster-state.ts';
import { count, someOf } from '../../../core/text/words.ts';
import { keyAt } from '../../../kube/stored/keys.ts';
import { KubeError } from '../../../kube/transport.ts';
import { ObjectCreator } from '../../deleted/create-objects.ts';
import type { DeletedKey } from '../../deleted/find-keys.ts';
import { digestOf, endedLeases, findDeleted, itemsOf, type Found } from '../../deleted/find.ts';
import { findOutdated, findOvertaken } from '../../deleted/outdated.ts';
import { describeReach, lookBack } from '../../deleted/past.ts';
import { RunningMember } from '../../deleted/running.ts';
import { neededBy, type DeletedObject } from '../../deleted/sort-objects.ts';
import { apiOf, keyText, NO_API, objectName } from '../../deleted/subject.ts';
import type { Observer } from '../../observe/observer.ts';
import { noConnectionTo, resultOf } from './cluster-call.ts';
import type { ActionContext, ActionResult } from './result.ts';

type UndeleteAction = Extract<Action, { kind: 'undelete' }>;

/** Well within etcd's limits on one transaction. */
const [BATCH_KEYS, BATCH_BYTES] = [32, 512 * 1024];
const CALL_MS = 15_000;

const NOTHING: Found = { kind: 'keys', keys: [], at: undefined, wants: undefined };

interface Work {
  readonly found: Found;
  /** By this run, so that a second try does not take them for another's. */
  readonly created: Set<string>;
}

/** In memory only. A compaction may come while the plan awaits its yes. */
const works = new WeakMap<Observer, Work>();

export function keepFound(observer: Observer, found: Found): void {
  works.set(observer, { found, created: new Set() });
}

export async function undelete(
  observer: Observer,
  action: UndeleteAction,
  context: ActionContext,
): Promise<ActionResult> {
  const kept = works.get(observer);
  const work =
    kept && digestOf(kept.found) === action.step.digest
      ? kept
      : { found: await findAgain(observer, action.step, context), created: new Set<string>() };
  works.set(observer, work);
  const { found, created } = work;
  const member = await RunningMember.open(observer, context.now);
  const nameOf = (key: Buffer): string =>
    (found.kind === 'objects' && objectName(key)) || keyText(key);
  const outdated = await findOutdated(observer, context.now, member, action.step, itemsOf(found));
  const stale = found.kind === 'keys' ? [...outdated] : withContents(found.objects, outdated);
  if (stale.length > 0)
    context.remarks.add(
      `stayed deleted, having had a newer value since the plan, which another undelete brings back: ${someOf(stale.map(({ key }) => nameOf(key)))}`,
    );
  const leftOut = new Set(stale);
  const result = await (found.kind === 'keys'
    ? putKeys(observer, member, action, found.keys, leftOut, created, context)
    : putObjects(
        observer,
        member,
        found.objects.filter((one) => !leftOut.has(one)),
        created,
        context,
      ));
  if (result.kind === 'failed') return { ...result, isPartial: created.size > 0 };
  if (result.kind !== 'done') return result;
  const overtaken = await findOvertaken(
    await RunningMember.open(observer, context.now),
    member.to,
    itemsOf(found),
  );
  if (overtaken.length > 0)
    context.remarks.add(
      `a client wrote and deleted these during the undelete, so another undelete may find a newer value: ${someOf(overtaken.map(nameOf))}`,
    );
  return awaitMembers(observer, context);
}

async function findAgain(
  observer: Observer,
  { selection, at, after, upTo, digest, backups, trustLog }: Undelete,
  { now, identity }: ActionContext,
): Promise<Found> {
  const found = await lookBack(
    { observer, now, upTo, backups, identity, trustLog },
    async (timeline, member) => {
      const again =
        timeline.from <= upTo
          ? await findDeleted(observer, member, timeline, { selection, at, after })
          : NOTHING;
      return { ...again, wants: digestOf(again) === digest ? undefined : after };
    },
  );
  if (digestOf(found) === digest) return found;
  throw new InputError(
    'what was approved can no longer all be read',
    describeReach(found.reach) ?? 'A host that has the encryption keys may be out of reach.',
  );
}

async function putKeys(
  observer: Observer,
  member: RunningMember,
  { via, step }: UndeleteAction,
  all: readonly DeletedKey[],
  leftOut: ReadonlySet<DeletedKey>,
  created: Set<string>,
  { report, remarks }: ActionContext,
): Promise<ActionResult> {
  const client = observer.clients.clientOf(via);
  if (!client) return noConnectionTo(via);
  const ended = await endedLeases(member, all);
  const keys = all.flatMap((one) =>
    !ended.has(one.lease) ? [one] : step.selection.prefix ? [] : [{ ...one, lease: 0n }],
  );
  const present: string[] = [];
  const tooLarge: string[] = [];
  const waiting = keys.filter(
    (one) => !leftOut.has(one) && !created.has(one.key.toString('latin1')),
  );
  for (const batch of batchesOf(waiting)) {
    const reply = await client.create(batch, { timeoutMs: CALL_MS, expect: via });
    if (reply.kind === 'failed' && reply.reason.includes('request is too large')) {
      tooLarge.push(...batch.map(({ key }) => keyText(key)));
      continue;
    }
    if (reply.kind === 'failed')
      return reply.reason.includes('lease not found')
        ? { kind: 'later', reason: 'a lease has just ended' }
        : resultOf(reply);
    for (const [at, { key }] of batch.entries()) {
      if (reply.created[at]) created.add(key.toString('latin1'));
      else present.push(keyText(key));
    }
    report(`${created.size + present.length} of ${keys.length} are back`);
  }
  if (present.length > 0) remarks.add(`there already, and left as they are: ${someOf(present)}`);
  if (keys.length < step.count)
    remarks.add(
      `${count(step.count - keys.length, 'key')} stayed deleted: the lease has ended meanwhile`,
    );
  return tooLarge.length === 0
    ? { kind: 'done' }
    : {
        kind: 'failed',
        reason: `too large for one transaction under etcd's --max-request-bytes: ${someOf(tooLarge)}`,
      };
}

/** Nothing can be created in a namespace, or of a definition, that stays deleted. */
function withContents(
  objects: readonly DeletedObject[],
  outdated: ReadonlySet<DeletedKey>,
): DeletedKey[] {
  const gone = new Set([...outdated].map(({ key }) => key.toString()));
  return objects.filter(
    (one) => outdated.has(one) || neededBy(one.address).some((need) => gone.has(keyAt(need))),
  );
}

function* batchesOf(keys: readonly DeletedKey[]): Generator<DeletedKey[]> {
  let [batch, sizeBytes]: [DeletedKey[], number] = [[], 0];
  for (const one of keys) {
    const ownBytes = 2 * one.key.length + one.value.length;
    if (batch.length === BATCH_KEYS || (batch.length > 0 && sizeBytes + ownBytes > BATCH_BYTES)) {
      yield batch;
      [batch, sizeBytes] = [[], 0];
    }
    batch.push(one);
    sizeBytes += ownBytes;
  }
  if (batch.length > 0) yield batch;
}

async function putObjects(
  observer: Observer,
  member: RunningMember,
  objects: readonly DeletedObject[],
  created: Set<string>,
  { report, remarks }: ActionContext,
): Promise<ActionResult> {
  const api = await apiOf(observer, member);
  if (!api) return { kind: 'later', reason: NO_API.reason };
  const failures: string[] = [];
  try {
    await new ObjectCreator(api, observer.adapters.clock, { created, remarks, failures }).createAll(
      objects,
      report,
    );
  } catch (error) {
    if (error instanceof KubeError) return { kind: 'unknown', reason: error.message };
    throw error;
  }
  for (const failure of failures) remarks.add(`turned away: ${failure}`);
  return failures.length === 0
    ? { kind: 'done' }
    : {
        kind: 'failed',
        reason: `the API server turned ${failures.length} of ${objects.length} away`,
      };
}

/** A member answers a linearizable read only once it has applied all that was written before. */
async function awaitMembers({ clients }: Observer, { now }: ActionContext): Promise<ActionResult> {
  for (const { copy } of membersIn(now, 'healthy')) {
    if (!copy?.serving) continue;
    const reply = await clients
      .clientOf(copy)
      ?.range({ key: '\0', countOnly: true }, { timeoutMs: CALL_MS, expect: copy });
    if (reply?.kind !== 'ok')
      return { kind: 'unknown', reason: `${copy.label} has yet to show it` };
  }
  return { kind: 'done' };
}
