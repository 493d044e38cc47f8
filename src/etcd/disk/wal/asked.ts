import { putMark, type Asked } from '../../../core/history/replay/overlap.ts';
import { unlessMalformed } from '../faults.ts';
import { Message } from '../wire.ts';
import { crc32c } from './crc32c.ts';
import { ENTRY, type Entry } from './entry.ts';

/** Fields of InternalRaftRequest. */
const [PUT, TXN, GRANT, ALARM, HEADER] = [4, 6, 8, 10, 100];
/** A member numbers its leases and its requests from one counter. */
const MAX_IDS_BETWEEN = 100_000n;
/** Field 5 of ObjectMeta, with its length. */
const UID = /\*\$[\da-f]{8}-[\da-f]{4}-/;

interface AskedPut {
  readonly key: Buffer;
  /** Undefined where it keeps the key's value. */
  readonly value: Buffer | undefined;
  readonly lease: bigint | undefined;
}

export const markOfPut = (key: Buffer, value: Buffer, lease: bigint): number =>
  putMark(crc32c(key), crc32c(value, Number(BigInt.asUintN(32, lease))));

function parse<T>({ type, data }: Entry, read: (request: Message) => T[]): T[] {
  return (type === ENTRY.normal && unlessMalformed(() => read(new Message(data)))) || [];
}

/** Those of both branches of a transaction, in their order. */
export const putsIn = (entry: Entry): AskedPut[] => parse(entry, putsOf);

function putsOf(request: Message): AskedPut[] {
  const puts = request.has(PUT) ? [request.message(PUT)] : [];
  const stepsOf = (txn: Message): Buffer[] => [...txn.repeated(2), ...txn.repeated(3)].reverse();
  const pending = stepsOf(request.message(TXN));
  for (let bytes = pending.pop(); bytes; bytes = pending.pop()) {
    const step = new Message(bytes);
    if (step.has(2)) puts.push(step.message(2));
    for (const inner of stepsOf(step.message(4))) pending.push(inner);
  }
  return puts.map((put) => ({
    key: put.bytes(1),
    value: put.flag(5) ? undefined : put.bytes(2),
    lease: put.flag(6) ? undefined : put.id(3),
  }));
}

export const askedIn = (entry: Entry): Asked[] =>
  parse(entry, (request): Asked[] => {
    const { index } = entry;
    const header = request.message(HEADER);
    if (request.has(ALARM))
      return request.message(ALARM).number(1) === 0 ? [] : [{ index, kind: 'alarm' }];
    if (request.has(GRANT)) {
      const lease = request.message(GRANT).id(2);
      const isNamedByEtcd = BigInt.asUintN(63, header.id(1) - lease) < MAX_IDS_BETWEEN;
      return isNamedByEtcd ? [{ index, kind: 'grant', lease }] : [];
    }
    // A user may have lacked the permission.
    const isPlain = request.has(PUT) && header.length(2) === 0;
    return putsOf(request).map(({ key, value, lease }) => {
      const isPartial = value === undefined || lease === undefined;
      return {
        index,
        kind: 'put',
        mark: markOfPut(key, value ?? key, lease ?? 0n),
        isPartial,
        isCertain: isPlain && !isPartial && lease === 0n,
        isUnique: !isPartial && isKubernetesObject(value),
      };
    });
  });

/** An API server gives each object a random UID, and encrypts with a random nonce. */
function isKubernetesObject(value: Buffer): boolean {
  const start = value.toString('latin1', 0, 16);
  if (start.startsWith('k8s\0')) return UID.test(value.toString('latin1', 0, 1024));
  return (
    start.startsWith('k8s:enc:') || (start.startsWith('{"apiVersion"') && value.includes('"uid":"'))
  );
}
