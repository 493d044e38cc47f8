// Second reads of the disks, for the questions that the first answers have raised.
import { findHistories } from '../../core/history/histories.ts';
import { fingerprintRequests, needsLogs } from '../../core/history/questions.ts';
import type { Disk } from '../../core/model/disk.ts';
import {
  answersOf,
  type HostObservation,
  type Observation,
  type ReachedHost,
} from '../../core/model/observation.ts';
import { hasWrites } from '../../core/state/members/storage.ts';
import { isQuick, type Instance, type LookDepth } from '../../instance/instance.ts';
import { amend } from './amend.ts';
import { withFingerprints, withRemainsCompared } from './fingerprints.ts';

const SMALL_BYTES = 64 * 2 ** 20;

/** Damage that a full read has found is still there when a lesser one passes over it. */
export class KnownDamage {
  readonly #byHost = new Map<string, Extract<Disk, { kind: 'corrupt' }>>();

  onto(host: HostObservation, wasFullRead: boolean): HostObservation {
    if (host.kind !== 'reached') return host;
    const { name, disk } = host;
    if (wasFullRead && disk.kind === 'corrupt') this.#byHost.set(name, disk);
    else if (wasFullRead && disk.kind !== 'unreadable') this.forget(name);
    const damage = this.#byHost.get(name);
    return disk.kind === 'data' && damage?.memberId === disk.memberId
      ? { ...host, disk: damage }
      : host;
  }

  forget(name: string): void {
    this.#byHost.delete(name);
  }
}

interface Reading {
  readonly instances: readonly Instance[];
  readonly depth: LookDepth;
  readonly damage: KnownDamage;
}

/** A member that was just starting may have made its log between our read and its answer. */
export function withStartedDisks(
  observation: Observation,
  { instances, depth, damage }: Reading,
): Promise<Observation> {
  return amend(observation, instances, async (instance, host) => {
    const { disk, name } = host;
    const isPartial = disk.kind === 'data' ? !disk.database : disk.kind !== 'unreadable';
    if (!isPartial || !answersOn(host, observation)) return host;
    if (!isQuick(depth)) damage.forget(name);
    return damage.onto(await instance.look(isQuick(depth) ? 'quick' : 'bounded'), false);
  });
}

const answersOn = ({ name }: ReachedHost, { clients }: Observation): boolean =>
  clients.some(({ host, result }) => host === name && result.kind === 'answered');

/** All that a look reads of the disks once it knows who answers. */
export async function withLogs(first: Observation, reading: Reading): Promise<Observation> {
  const { instances, depth, damage } = reading;
  if (isQuick(depth)) return withCopiesCompared(first, reading);
  const isInDoubt = needsLogs(first) || !answersOf(first).every(({ serving }) => serving);
  const examined = await amend(first, instances, async (instance, host) => {
    const answers = answersOn(host, first);
    const wanted = !answers && isWorthFullRead(host, first) ? 'full' : 'bounded';
    // A log that moves is held against the answers only if it was read after them.
    const isRead =
      host.facts.process.kind === 'none'
        ? (depth === 'full' || wanted === depth) && !fallsShort(host.disk, first)
        : answers && !isInDoubt && heldAgainst(host.disk, host.disk) === host.disk;
    if (isRead) return host;
    const { disk, receivedBytes } = await instance.readDisk(wanted);
    if (disk.kind === 'unreadable') return host;
    return damage.onto(
      { ...host, disk: heldAgainst(host.disk, disk), receivedBytes },
      wanted === 'full',
    );
  });
  return withRemainsCompared(await withCopiesCompared(examined, reading), instances);
}

/** Of what the leader says that it holds. It may have been started since, and have caught up. */
const fallsShort = (disk: Disk, observation: Observation): boolean =>
  disk.kind === 'data' &&
  answersOf(observation)
    .flatMap(({ acknowledged }) => acknowledged ?? [])
    .some(({ id, index }) => id === disk.memberId && index > (disk.log?.lastIndex ?? Infinity));

/** A running member's files move, so only an earlier database shows that its log falls short. */
function heldAgainst(earlier: Disk, later: Disk): Disk {
  if (earlier.kind !== 'data' || later.kind !== 'data' || earlier.memberId !== later.memberId)
    return later;
  const { clusterId, memberId, database, log } = later;
  const applied = Math.min(earlier.database?.consistentIndex ?? 0, database?.consistentIndex ?? 0);
  if (!log || applied <= log.lastIndex || !hasWrites(database)) return later;
  const reason = `its log ends at index ${log.lastIndex}, but its database has applied ${applied}`;
  return { kind: 'corrupt', reason, clusterId, memberId, database: earlier.database };
}

/** For a silent member: where it costs little, or where the advice turns on it. */
function isWorthFullRead({ disk, facts }: ReachedHost, observation: Observation): boolean {
  if (disk.kind !== 'data' && disk.kind !== 'corrupt') return false;
  const isSmall =
    (disk.database?.sizeBytes ?? 0) <= SMALL_BYTES &&
    (disk.kind === 'corrupt' || disk.log?.verified !== false);
  const hasCrashed = facts.lastWords !== undefined && !/shutting down/.test(facts.lastWords.line);
  const isNeeded =
    facts.process.kind === 'none' && !answersOf(observation).some(({ serving }) => serving);
  return (
    (isSmall && (facts.process.kind === 'none' || facts.lastWords !== undefined)) ||
    hasCrashed ||
    isNeeded
  );
}

/** A quick look reads only the logs of silent members, unless those raise a question. */
async function withCopiesCompared(
  first: Observation,
  { instances, depth }: Reading,
): Promise<Observation> {
  if (!needsLogs(first)) return first;
  let observation = first;
  if (isQuick(depth)) {
    const silent = findHistories(first).histories.flatMap(({ copies }) =>
      copies.filter(({ answer }) => !answer),
    );
    observation = await amend(first, instances, (instance, host) =>
      silent.some((copy) => copy.host === host) ? withLog(instance, host) : host,
    );
    const { blank, histories } = findHistories(observation);
    if (blank.length === 0 && histories.length < 2) return observation;
  }
  observation = await amend(observation, instances, withLog);
  const requests = fingerprintRequests(observation);
  return amend(observation, instances, (instance, host) =>
    withFingerprints(instance, host, requests.get(host.name)),
  );
}

async function withLog(instance: Instance, host: ReachedHost): Promise<ReachedHost> {
  if (host.disk.kind !== 'data' || host.disk.log) return host;
  const { disk, receivedBytes } = await instance.readDisk('bounded');
  return { ...host, disk: disk.kind === 'unreadable' ? host.disk : disk, receivedBytes };
}
