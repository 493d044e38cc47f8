import { lostConnection, type Send } from './channel.ts';
import type { Connection } from './connection.ts';
import { Maintenance } from './etcd_pb.ts';
import { statedFault } from './faults.ts';
import { EtcdError, within } from './outcome.ts';

export interface Snapshot {
  /** Of the database. The stream adds its SHA-256, as a snapshot file has it. */
  readonly sizeBytes: number;
  /** Throws an EtcdError if the stream stalls or is cut. Read it once, or close the client. */
  readonly chunks: AsyncIterable<Uint8Array>;
}

/** Waits for the first chunk, so that a refusal is the call's failure and not the stream's. */
export async function startSnapshot(
  send: Send,
  connection: Connection,
  idleMs: number,
): Promise<Snapshot> {
  const cancel = new AbortController();
  const { stream, first } = await send(Maintenance, async (maintenance, { signal, headers }) => {
    signal.addEventListener('abort', () => cancel.abort());
    const replies = maintenance.snapshot({}, { signal: cancel.signal, headers });
    const iterator = replies[Symbol.asyncIterator]();
    return { stream: iterator, first: await iterator.next() };
  });
  if (first.done) throw new EtcdError('rejected', 'it sent an empty snapshot');
  const release = connection.hold();
  const stalled = (limit: string): EtcdError => {
    connection.retire();
    return new EtcdError('hung', `the snapshot stalled: nothing more came ${limit}`);
  };

  async function* chunks(): AsyncGenerator<Uint8Array> {
    try {
      for (
        let next = first;
        !next.done;
        next = await within(idleMs, () => stream.next(), stalled)
      ) {
        yield next.value.blob;
      }
    } catch (error) {
      throw statedFault(error) ?? lostConnection(error);
    } finally {
      cancel.abort();
      release();
    }
  }
  const sizeBytes = first.value.blob.length + Number(first.value.remainingBytes);
  return { sizeBytes, chunks: chunks() };
}
